"""Register instructions that work lane by lane, under masks, against NumPy."""

import operator
from functools import partial

import numpy as np
import pytest
from reg.registers import active, assert_same, faults, loaded, masks, on_registers, random_lanes, run, with_specials

import ascend_emu as ae
from ascend_emu import Reg
from ascend_emu.dtypes import BF16, F16, F32, S8, S16, S32, S64, U8, U16, U32, U64

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
MERGING = Reg.MaskMergeMode.MERGING


def operands(rng, dtype, count):
    return [with_specials(rng, random_lanes(rng, dtype)) for _ in range(count)]


def fused(a, b, c):
    return a.astype(float) * b + c


def larger(a, b):
    return np.where((a == 0) & (b == 0), a + b, np.maximum(a, b))


def with_scalar(call, scalar):
    return lambda dst, src, mask: call(dst, src, scalar, mask)


def starting_from(call, **keywords):
    def into(dst, old, *rest):
        Reg.Move(dst, old)
        call(dst, *rest, **keywords)

    return into


PLAIN = {
    "Add": (Reg.Add, BF16, 2, operator.add),
    "Sub": (Reg.Sub, S8, 2, operator.sub),
    "Mul": (Reg.Mul, U64, 2, operator.mul),
    "Div": (Reg.Div, F32, 2, operator.truediv),
    "Max": (Reg.Max, F16, 2, larger),
    "Min": (Reg.Min, U16, 2, np.minimum),
    "And": (Reg.And, U8, 2, operator.and_),
    "Or": (Reg.Or, S32, 2, operator.or_),
    "Xor": (Reg.Xor, S64, 2, operator.xor),
    "AbsSub": (Reg.AbsSub, F16, 2, lambda a, b: abs(a - b)),
    "Prelu": (Reg.Prelu, F32, 2, lambda a, b: np.where(np.signbit(a), a * b, a)),
    "Abs": (Reg.Abs, S16, 1, abs),
    "Neg": (Reg.Neg, F32, 1, operator.neg),
    "Not": (Reg.Not, U32, 1, operator.invert),
    "Relu": (Reg.Relu, S32, 1, lambda x: np.maximum(x, 0)),
    "Sqrt": (Reg.Sqrt, F32, 1, np.sqrt),
    "Truncate": (partial(Reg.Truncate, roundMode=ae.RoundMode.CAST_FLOOR), F32, 1, np.floor),
    "Adds": (with_scalar(Reg.Adds, 0.1), F16, 1, lambda x: x + np.float16(0.1)),
    "Muls": (with_scalar(Reg.Muls, -3), S32, 1, lambda x: x * -3),
    "Maxs": (with_scalar(Reg.Maxs, 0.5), F32, 1, lambda x: np.maximum(x, 0.5)),
    "Mins": (with_scalar(Reg.Mins, 9), U8, 1, lambda x: np.minimum(x, 9)),
    "LeakyRelu": (with_scalar(Reg.LeakyRelu, 0.25), F32, 1, lambda x: np.where(x > 0, x, x / 4)),
    "ShiftLefts": (with_scalar(Reg.ShiftLefts, 5), U16, 1, lambda x: x << 5),
    "ShiftRights": (with_scalar(Reg.ShiftRights, 5), S32, 1, lambda x: x >> 5),
    "MulAddDst": (starting_from(Reg.MulAddDst), F16, 3, lambda old, a, b: fused(a, b, old)),
    "MulDstAdd": (starting_from(Reg.MulDstAdd), F32, 3, fused),
    "Axpy": (starting_from(with_scalar(Reg.Axpy, 1.5)), F32, 2, lambda old, x: fused(x, 1.5, old)),
}


@pytest.mark.parametrize(("call", "dtype", "count", "model"), PLAIN.values(), ids=PLAIN)
def test_inactive_lanes_become_zero(rng, call, dtype, count, model):
    for mask in masks(rng):
        sources = operands(rng, dtype, count)
        expected = np.where(active(mask, dtype), model(*sources).astype(dtype), dtype.type(0))
        assert_same(*on_registers(call, [dtype], *sources, mask), expected)


def test_merging_keeps_them(rng):
    for mask in masks(rng):
        (old, a, b), on = operands(rng, F32, 3), active(mask, F32)
        assert_same(
            *on_registers(starting_from(Reg.Add, mode=MERGING), [F32], old, a, b, mask), np.where(on, a + b, old)
        )
        assert_same(*on_registers(starting_from(Reg.Move), [F32], old, a, mask), np.where(on, a, old))
        assert_same(*on_registers(Reg.Select, [F32], a, b, mask), np.where(on, a, b))


@pytest.mark.parametrize(("dtype", "layout"), [(F32, 0), (F16, 0), (F16, 1)])
def test_exp_sub_works_in_float32(rng, dtype, layout):
    (a, b), mask = operands(rng, dtype, 2), masks(rng)[0]
    (found,) = on_registers(partial(Reg.ExpSub, layout=Reg.RegLayout(layout)), [F32], a, b, mask)
    expected = np.where(active(mask, dtype), np.exp((a.astype(F32) - b).astype(float)), 0)
    np.testing.assert_allclose(found, expected[layout :: 4 // dtype.itemsize], rtol=2**-23)


def test_shifts_by_a_register(rng):
    x, by, full = random_lanes(rng, U32), rng.integers(0, 40, 64, S32), np.ones(256, bool)
    assert_same(*on_registers(Reg.ShiftLeft, [U32], x, by, full), x.astype(S64) << by)
    assert_same(*on_registers(Reg.ShiftRight, [S32], x.view(S32), by, full), x.view(S32).astype(S64) >> by)


@pytest.mark.parametrize("dtype", [S32, U32])
def test_mull_in_place(rng, dtype):
    def call(low, high, a, b, mask):
        Reg.Mull(b, a, a, b, mask)
        Reg.Move(low, b)
        Reg.Move(high, a)

    (a, b), mask = operands(rng, dtype, 2), masks(rng)[0]
    product = np.where(active(mask, dtype), a.astype(S64) * b, 0)
    assert_same(np.stack(on_registers(call, [dtype] * 2, a, b, mask)), [product, product >> 32])


@pytest.mark.parametrize(("call", "flip"), [(Reg.AddC, 0), (Reg.SubC, 0xFFFFFFFF)])
def test_carries(rng, call, flip):
    (a, b), (carry_in, mask) = operands(rng, U32, 2), rng.random((2, 256)) < 0.7
    total = np.where(active(mask, U32), a.astype(S64) + (b ^ flip) + active(carry_in, U32), 0)
    carry, low = on_registers(call, [bool, U32], a, b, carry_in, mask)
    assert_same(low, total)
    assert_same(carry, np.kron(total >> 32, [1, 0, 0, 0]))


def test_add_and_sub_leave_a_carry_in_a_mask_that_comes_first(rng):
    (a, b), every = operands(rng, U32, 2), np.ones(256, bool)
    for call, low, carried in ((Reg.Add, a + b, a + b < a), (Reg.Sub, a - b, a >= b)):
        carry, found = on_registers(call, [bool, U32], a, b, every)
        assert_same(found, low)
        assert_same(carry, np.kron(carried, [1, 0, 0, 0]))


@pytest.mark.parametrize(("relation", "dtype"), [("LT", F32), ("NE", F16), ("GE", S8), ("EQ", U64)])
def test_compare_writes_a_bit_for_each_lane(rng, relation, dtype):
    (a, b), mask = operands(rng, dtype, 2), masks(rng)[0]
    b[::3] = a[::3]
    expected = getattr(operator, relation.lower())(a, b) & active(mask, dtype)
    (found,) = on_registers(partial(Reg.Compare, mode=ae.CMPMODE[relation]), [bool], a, b, mask)
    assert_same(found, np.kron(expected, np.arange(dtype.itemsize) == 0))


def test_logic_on_masks(rng):
    a, b, mask = rng.random((3, 256)) < 0.5
    assert_same(*on_registers(Reg.MaskXor, [bool], a, b, mask), (a ^ b) & mask)
    assert_same(*on_registers(Reg.MaskNot, [bool], a, mask), ~a & mask)
    assert_same(*on_registers(Reg.MaskMov, [bool], a, mask), a & mask)
    assert_same(*on_registers(Reg.MaskSel, [bool], a, b, mask), np.where(mask, a, b))


@pytest.mark.parametrize(
    ("src", "dst", "layout"), [(F16, F32, 0), (BF16, F32, 1), (U8, U32, 3), (F32, F16, 1), (U32, U8, 2), (S32, F32, 0)]
)
def test_casts_do_not_compact(rng, src, dst, layout):
    trait = Reg.CastTrait(Reg.RegLayout(layout), Reg.SatMode.SAT, Reg.MaskMergeMode.ZEROING, ae.RoundMode.CAST_NONE)
    for mask in masks(rng):
        x = random_lanes(rng, src) % 251
        converted, expected = np.where(active(mask, src), x.astype(dst), 0), np.zeros(256 // dst.itemsize, dst)
        if dst.itemsize >= src.itemsize:
            expected[:] = converted[layout :: dst.itemsize // src.itemsize]
        else:
            expected[layout :: src.itemsize // dst.itemsize] = converted
        assert_same(*on_registers(partial(Reg.Cast, trait=trait), [dst], x.astype(src), mask), expected)


def test_junk_in_inactive_lanes_is_dropped():
    def body(y, x, count):
        v = loaded(x)
        Reg.Abs(v, v, Reg.UpdateMask(Reg.Counter(count), F32))
        Reg.StoreAlign(y, v, Reg.CreateMask(F32))

    arrays = np.ones(64, F32), np.ones(16, F32)
    assert run(body, *arrays, scalars=[16])[0].sum() == 16
    assert [fault.kind for fault in faults(body, *arrays, scalars=[17])] == ["bounds"]
