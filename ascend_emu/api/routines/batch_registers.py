"""BatchNorm, GroupNorm and the gradients of LayerNorm on chips with registers."""

from typing import Any

from ascend_emu.api import reg
from ascend_emu.api.pointer import Pointer
from ascend_emu.api.reg.function import vector_function
from ascend_emu.api.routines.lanes import Row, Term, centred, loaded, of, squared, store, then, widened
from ascend_emu.api.routines.norm_registers import by_logarithm
from ascend_emu.sizes.questions import LANES


def _down(term: Term, rows: int, pitch: int, at: Any, mask: reg.MaskReg) -> Any:
    """The sum of a register of each row, one after another."""
    total = of(reg.Duplicate, 0.0)
    for row in reg.range(rows):
        reg.Add(total, total, term(row * pitch + at, mask), mask)
    return total


def _stores_are_seen() -> None:
    reg.LocalMemBar(reg.MemType.VEC_STORE, reg.MemType.VEC_LOAD)


def _loads_are_done() -> None:
    reg.LocalMemBar(reg.MemType.VEC_LOAD, reg.MemType.VEC_STORE)


@vector_function
def batch_norm(
    y: Pointer,
    means: Pointer,
    variances: Pointer,
    x: Pointer,
    gamma: Pointer,
    beta: Pointer,
    rows: int,
    pitch: int,
    epsilon: float,
) -> None:
    along = Row(pitch)

    def columns(at: Any, mask: reg.MaskReg) -> None:
        mean = _down(then(loaded(x), reg.Muls, 1 / rows), rows, pitch, at, mask)
        variance = of(reg.Muls, _down(squared(centred(x, mean)), rows, pitch, at, mask), 1 / rows, mask)
        store(means + at, mean, mask)
        store(variances + at, variance, mask)
        normal = then(centred(x, mean), reg.Mul, by_logarithm(variance, epsilon, mask))
        for row in reg.range(rows):
            weighed = then(then(normal, reg.Mul, along.get(gamma + row)), reg.Add, along.get(beta + row))
            store(y + row * pitch + at, weighed(row * pitch + at, mask), mask)

    along.walk(columns)


def _by_levels(src: Pointer, count: int, work: Pointer) -> Any:
    """Each register is summed, then each register of those sums."""
    while count > LANES:
        along, left = Row(count), reg.Counter(count)
        for i in reg.range(count := -(-count // LANES)):
            mask = reg.UpdateMask(left, work.dtype)
            along.put(work + i, of(reg.Reduce, widened(src + i * LANES, mask), mask, type=reg.ReduceType.SUM))
        _stores_are_seen()
        src, work = work, work + -(-count // 8) * 8
    return Row(count).sum(lambda at, mask: of(reg.Muls, widened(src + at, mask), 1.0, mask))


@vector_function
def group_norm(
    y: Pointer,
    mean_at: Pointer,
    variance_at: Pointer,
    x: Pointer,
    gamma: Pointer,
    beta: Pointer,
    work: Pointer,
    channels: int,
    width: int,
    pitch: int,
    epsilon: float,
) -> None:
    """One group. Its padding counts towards the mean, and not towards the variance."""
    along, padded, count, factor = Row(width), Row(pitch), channels * pitch, 1 / (channels * width)
    mean = of(reg.Muls, _by_levels(x, count, work + count), factor, along.every)

    def keep_squares(channel: Any) -> None:
        left, square = reg.Counter(width), squared(centred(x + channel * pitch, mean))
        padded.write(work + channel * pitch, lambda at, _: square(at, reg.UpdateMask(left, work.dtype)))

    for channel in reg.range(channels):
        keep_squares(channel)
    _stores_are_seen()
    _loads_are_done()
    variance = of(reg.Muls, _by_levels(work, count, work + count), factor, along.every)
    along.put(mean_at, mean)
    along.put(variance_at, variance)
    root = of(reg.Sqrt, of(reg.Adds, variance, epsilon, along.every), along.every)
    rstd = of(reg.Div, of(reg.Duplicate, 1.0), root, along.every)

    def one(channel: Any) -> None:
        normal = then(centred(x + channel * pitch, mean), reg.Mul, rstd)
        weight, bias = along.get(gamma + channel), along.get(beta + channel)

        def term(at: Any, mask: reg.MaskReg) -> Any:
            reg.MulDstAdd(result := normal(at, mask), weight, bias, mask)
            return result

        padded.write(y + channel * pitch, term)

    for channel in reg.range(channels):
        one(channel)


@vector_function
def gradient(
    dx: Pointer,
    normals: Pointer,
    dy: Pointer,
    x: Pointer,
    variances: Pointer,
    means: Pointer,
    gamma: Pointer,
    rows: int,
    width: int,
    pitch: int,
    epsilon: float,
) -> None:
    along = Row(pitch)
    every = along.every

    def inverse_root(value: Any) -> Any:
        return of(reg.Div, of(reg.Duplicate, 1.0), of(reg.Sqrt, value, every), every)

    def one(row: Any) -> None:
        v = of(reg.Adds, along.get(variances + row), epsilon, every)
        rstd, cubed = inverse_root(v), inverse_root(of(reg.Mul, of(reg.Mul, v, v, every), v, every))
        moved, g = centred(x + row * pitch, along.get(means + row)), then(loaded(dy + row * pitch), reg.Mul, gamma)
        steep, direct = then(moved, reg.Mul, cubed), then(g, reg.Mul, rstd)
        by_variance = along.sum(then(lambda at, mask: of(reg.Mul, g(at, mask), steep(at, mask), mask), reg.Muls, -0.5))
        drift = of(reg.Muls, along.sum(then(moved, reg.Muls, -2.0)), 1 / width, every)
        by_mean = of(reg.Add, along.sum(then(direct, reg.Muls, -1.0)), of(reg.Mul, by_variance, drift, every), every)
        slope, level = of(reg.Muls, by_variance, 2 / width, every), of(reg.Muls, by_mean, 1 / width, every)

        def step(at: Any, mask: reg.MaskReg) -> None:
            offset = moved(at, mask)
            result = of(reg.Add, of(reg.Add, of(reg.Mul, slope, offset, mask), level, mask), direct(at, mask), mask)
            _loads_are_done()
            store(dx + row * pitch + at, result, mask)
            store(normals + row * pitch + at, of(reg.Mul, offset, rstd, mask), mask)

        along.walk(step)

    for row in reg.range(rows):
        one(row)


@vector_function
def weight_gradients(by_gamma: Pointer, by_beta: Pointer, normals: Pointer, dy: Pointer, rows: int, pitch: int) -> None:
    def columns(at: Any, mask: reg.MaskReg) -> None:
        sums = [_down(term, rows, pitch, at, mask) for term in (then(loaded(dy), reg.Mul, normals), loaded(dy))]
        _loads_are_done()
        for dst, total in zip((by_gamma, by_beta), sums, strict=True):
            store(dst + at, total, mask)

    Row(pitch).walk(columns)
