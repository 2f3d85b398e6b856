"""The runs of short vector functions and nested loops. Only their time on the vector pipe was published."""

import numpy as np

import ascend_emu as ae
from ascend_emu import Reg
from bench.hardware.schedules import loaded, placed

F32, LANES = np.float32, 64
WIDTH, PITCH = 653, 656  # of a row that is broadcast to
MERGING, SUM, MAX = Reg.MaskMergeMode.MERGING, Reg.ReduceType.SUM, Reg.ReduceType.MAX


def _pointers(count):
    return [each.GetPhyAddr() for each in placed(range(0, count << 16, 1 << 16), 1 << 14, F32)]


def _strips(width):
    """The offset and the mask of each register of a row."""
    left = Reg.Counter(width)
    for i in Reg.range(-(-width // LANES)):
        yield i * LANES, Reg.UpdateMask(left, F32)


def _filled(value):
    Reg.Duplicate(register := Reg.RegTensor(F32), value)
    return register


def _combine(instruction, y, x, other, mask):
    instruction(value := loaded(x), value, other, mask)
    Reg.StoreAlign(y, value, mask)


@ae.vector_function
def _add_number(y, x, number):
    for at, mask in _strips(WIDTH):
        _combine(Reg.Adds, y + at, x + at, number, mask)


@ae.vector_function
def _add_column(y, x, a, rows):
    for row in Reg.range(rows):
        number = loaded(a + row, dist=Reg.LoadDist.DIST_BRC_B32)
        for at, mask in _strips(WIDTH):
            _combine(Reg.Add, y + row * PITCH + at, x + row * PITCH + at, number, mask)


def _by_rows(y, x, a, rows):
    for row in Reg.range(rows):
        _one_row(y + row * PITCH, x + row * PITCH, a)


def _one_row(y, x, a, rows=1):
    for at, mask in _strips(WIDTH):
        _combine(Reg.Add, y + at, x + at, loaded(a + at), mask)


def _by_strips(y, x, a, rows):
    for at, mask in _strips(WIDTH):
        strip = loaded(a + at)
        for row in Reg.range(rows):
            _combine(Reg.Add, y + row * PITCH + at, x + row * PITCH + at, strip, mask)


def _groups(y, x, a, groups, rows, order):
    for group in Reg.range(groups):
        order(y + group * rows * PITCH, x + group * rows * PITCH, a + group * PITCH, rows)


# For each run: how many calls it makes, of what, on how many rows each, and with which further arguments.
_ADDITIONS = {
    "head_axis_1": (17, _one_row, 1),
    "head_axis_2": (1, _by_strips, 17),
    "head_axis_3": (1, _by_rows, 17),
    "mid_axis_1": (24, _one_row, 1),
    "mid_axis_2": (8, _by_strips, 3),
    "mid_axis_3": (8, _by_rows, 3),
    "mid_axis_4": (1, _groups, 8, 3, _by_rows),
    "mid_axis_5": (1, _groups, 8, 3, _by_strips),
}


@ae.kernel
def broadcast(name):
    y, x, a = _pointers(3)
    if name.startswith("tail_axis_1"):
        for at in range(0, 17 * PITCH, PITCH):
            _add_number(y + at, x + at, 1.0)
    elif name.startswith("tail_axis_2"):
        _add_column(y, x, a, 17)
    else:
        calls, order, rows, *more = next(each for start, each in _ADDITIONS.items() if name.startswith(start))
        for at in range(0, calls * rows * PITCH, rows * PITCH):
            ae.vector_function(order)(y + at, x + at, a, rows, *more)


def _reduce_rows(y, x, rows, kind, stream):
    totals = [_filled(0.0) for _ in range(rows)]
    for at, mask in _strips(250):
        for row, total in enumerate(totals):
            (Reg.Add if kind is SUM else Reg.Max)(total, total, loaded(x + 256 * row + at), mask, mode=MERGING)
    for total in totals:
        Reg.Reduce(total, total, stream[1], type=kind)
        Reg.StoreUnAlign(y, total, stream[0], 1)


@ae.vector_function
def _along_rows(y, x, kind, is_unrolled):
    stream, ways = (Reg.UnalignRegForStore(), Reg.CreateMask(F32)), 4 if is_unrolled else 1
    for group in Reg.range(78 // ways):
        _reduce_rows(y, x + 256 * ways * group, ways, kind, stream)
    for row in range(78 - 78 % ways, 78):
        _reduce_rows(y, x + 256 * row, 1, kind, stream)
    Reg.StoreUnAlignPost(y, stream[0], 0)


@ae.vector_function
def _along_columns(y, x, kind, is_unrolled):
    combine, ways = Reg.Add if kind is SUM else Reg.Max, 4 if is_unrolled else 1
    for at, mask in _strips(250):
        first, *others = totals = [_filled(0.0) for _ in range(ways)]
        for group in Reg.range(78 // ways):
            for way, total in enumerate(totals):
                combine(total, total, loaded(x + 256 * (ways * group + way) + at), mask)
        for other in [loaded(x + 256 * row + at) for row in range(78 - 78 % ways, 78)] + others:
            combine(first, first, other, mask)
        Reg.StoreAlign(y + at, first, mask)


@ae.kernel
def reduce(name):
    """Of float32 [78, 250]."""
    x, y = (each.GetPhyAddr() for each in placed([0, 1 << 17], 78 * 256, F32))
    (_along_rows if "_ar_" in name else _along_columns)(y, x, SUM if "sum" in name else MAX, "unroll" in name)


def _softmax_by_calls(y, x, exponentials, sums):
    ae.ReduceMax(exponentials, x, sums, 128)
    ae.Duplicate(exponentials, exponentials, 128)
    ae.Sub(exponentials, x, exponentials, 128)
    ae.Exp(exponentials, exponentials, 128)
    ae.ReduceSum(sums, exponentials, y, 128)
    ae.Duplicate(sums, sums, 128)
    ae.Div(y, exponentials, sums, 128)


def _pass(compute):
    for at, mask in _strips(128):
        compute(at, mask)
    Reg.LocalMemBar(Reg.MemType.VEC_ALL, Reg.MemType.VEC_ALL)


def _spread_total(y, x, combine, kind):
    """Leaves the sum or the maximum of a row in each element of another, in two passes."""
    total, every = _filled(0.0), Reg.CreateMask(F32)
    for at, _ in _strips(128):
        combine(total, total, loaded(x + at), every)
    Reg.Reduce(total, total, every, type=kind)
    Reg.StoreAlign(y, total, every, dist=Reg.StoreDist.DIST_FIRST_ELEMENT_B32)
    Reg.LocalMemBar(Reg.MemType.VEC_ALL, Reg.MemType.VEC_ALL)
    total = loaded(y, dist=Reg.LoadDist.DIST_BRC_B32)
    _pass(lambda at, mask: Reg.StoreAlign(y + at, total, mask))


def _exponentiate(x, mask):
    Reg.Exp(value := loaded(x), value, mask)
    Reg.StoreAlign(x, value, mask)


def _row_by_passes(y, x, exponentials, sums):
    _spread_total(exponentials, x, Reg.Max, MAX)
    _pass(lambda at, mask: _combine(Reg.Sub, exponentials + at, x + at, loaded(exponentials + at), mask))
    _pass(lambda at, mask: _exponentiate(exponentials + at, mask))
    _spread_total(sums, exponentials, Reg.Add, SUM)
    _pass(lambda at, mask: _combine(Reg.Div, y + at, exponentials + at, loaded(sums + at), mask))


@ae.vector_function
def _softmax_by_passes(*pointers):
    for row in Reg.range(128):
        _row_by_passes(*(each + 128 * row for each in pointers))


@ae.kernel
def softmax(name):
    """Of float32 [128, 128]."""
    if name == "0":
        for row in range(128):
            _softmax_by_calls(*(each[128 * row] for each in placed(range(0, 1 << 18, 1 << 16), 1 << 14, F32)))
    else:
        _softmax_by_passes(*_pointers(4))
