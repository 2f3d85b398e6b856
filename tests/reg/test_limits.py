"""What the device asks of register code besides its types."""

from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
from harness import on_core
from numpy.testing import assert_array_equal
from reg.registers import faults, loaded, on_registers, run, store

import ascend_emu as ae
from ascend_emu import Reg
from ascend_emu.dtypes import C32, C64, F16, F32, F64, S16, S64, U8, U16

KEEP, MEM = Reg.GatherMaskMode.STORE_REG, Reg.MemType


def loading(streams, also=lambda x: None):
    def body(x):
        held = [Reg.UnalignRegForLoad() for _ in range(streams)]
        for each in held:
            Reg.LoadUnAlignPre(each, x + 1)
        also(x)
        for each in held:
            Reg.LoadUnAlign(Reg.RegTensor(F32), each, x + 1)

    return body


def storing(streams, also=lambda x: None):
    def body(x):
        v, held = loaded(x), [(x + 16 * k, Reg.UnalignRegForStore()) for k in range(streams)]
        for _ in Reg.range(2):
            for at, each in held:
                Reg.StoreUnAlign(at, v, each, 3)
        also(x)
        for at, each in held:
            Reg.StoreUnAlignPost(at, each, 0)

    return body


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize(
    ("make", "whole"),
    [(loading, lambda x: Reg.Load(Reg.RegTensor(F32), x)), (storing, lambda x: Reg.Store(x + 96, loaded(x + 96), 1))],
)
def test_four_unaligned_streams_of_each_kind_can_be_open(make, whole, plain):
    x = np.ones(192, F32)
    run(make(4), x, plain=plain)
    run(make(3, whole), x, plain=plain)
    for body in (make(5), make(4, whole)):
        (fault,) = faults(body, x, plain=plain)
        assert (fault.kind, "5 streams" in fault.message) == ("resource", True)


def test_any_number_of_streams_can_follow_each_other():
    def body(y, x):
        for k in range(9):
            v, before, after = Reg.RegTensor(F32), Reg.UnalignRegForLoad(), Reg.UnalignRegForStore()
            Reg.LoadUnAlignPre(before, x + k)
            Reg.LoadUnAlign(v, before, x + k)
            Reg.StoreUnAlign(y, v, after, 1)
            Reg.StoreUnAlignPost(y, after, 0)

    assert_array_equal(run(body, np.zeros(16, F32), np.arange(80, dtype=F32))[0][:9], range(9))


def squeezing(steps):
    def body(y, x):
        v, waiting, some = loaded(x), Reg.UnalignRegForStore(), Reg.CreateMask(F32, Reg.MaskPattern.VL3)
        for step in steps:
            {
                "c": Reg.ClearSpr,
                "q": lambda: Reg.Squeeze(v, v, some, store=KEEP),
                "s": lambda: Reg.StoreUnAlign(y, v, waiting, postMode=Reg.PostLiteral.POST_MODE_NORMAL),
            }[step]()
        Reg.StoreUnAlignPost(y, waiting)

    return body


@pytest.mark.parametrize(("steps", "words"), [("qs", "ClearSpr"), ("cqqs", "follows another"), ("cqss", "been none")])
def test_squeezes_and_stores_take_turns_after_a_clear(steps, words):
    assert words in str(faults(squeezing(steps), np.zeros(64, F32), np.ones(64, F32))[0])


def test_a_store_after_a_squeeze_always_advances():
    found, _ = run(squeezing("cqsqs"), np.zeros(8, F32), np.arange(1, 65, dtype=F32))
    assert list(found) == [1, 2, 3, 1, 2, 3, 0, 0]


@pytest.mark.parametrize(
    "call",
    [
        lambda v, mask: Reg.MulsCast(v.ReinterpretCast(F16), v, 2, mask),
        lambda v, mask: Reg.ExpSub(v, v.ReinterpretCast(F16), v.ReinterpretCast(F16), mask),
    ],
)
def test_a_fused_cast_needs_a_register_of_its_own(call):
    assert faults(lambda x: call(loaded(x), Reg.CreateMask(F32)), np.ones(64, F32))[0].kind == "overlap"


def test_doubles_can_be_selected():
    def body(x):
        Reg.Select(v := loaded(x), v, loaded(x + 32), Reg.CreateMask(F64, Reg.MaskPattern.H))
        store(x, v)

    assert_array_equal(run(body, np.arange(64, dtype=F64))[0][:32], [*range(16), *range(48, 64)])


@pytest.mark.parametrize(
    ("dtype", "left", "right", "is_sound"),
    [(U16, 8, 8, True), (U16, 7, 7, True), (U16, 0, 1, False), (U16, 8, 15, True), (S16, 7, 9, False)],
)
def test_junk_moves_with_shifted_bits(dtype, left, right, is_sound):
    """The high bytes start as junk, and only the low ones are stored."""

    def body(y, x):
        v, every = Reg.RegTensor(dtype), Reg.CreateMask(dtype)
        Reg.Move(v.ReinterpretCast(U8), loaded(x), every)
        Reg.ShiftLefts(v, v, left, every)
        Reg.ShiftRights(v, v, right, every)
        Reg.StoreAlign(y, v.ReinterpretCast(U8), every, dist=Reg.StoreDist.DIST_PACK_B16)

    x = np.arange(256).astype(U8)
    if is_sound:
        expected = (x[::2].astype(U16) << left >> right).astype(U8)
        assert_array_equal(run(body, np.zeros(128, U8), x)[0], expected)
    else:
        assert faults(body, np.zeros(128, U8), x)[0].kind == "uninitialized"


def test_the_least_int64_is_no_divisor():
    """The quotient is estimated with 2 ** 63 - 2 for the reciprocal, and corrected by a remainder that has wrapped."""

    def model(a):
        guess = abs(a) * (2**63 - 2) >> 64
        size = guess + ((abs(a) - (guess << 63)) % 2**64 >= 2**63)
        return size if a < 0 else -size

    a = np.resize([0, 1, 2, 3, 4, 5, 6, -13, 2**62, 2**62 + 1, 2**62 + 3, 2**63 - 1, -(2**63)], 32)
    (found,) = on_registers(lambda *all: Reg.Div(*all, Reg.CreateMask(S64)), [S64], a, np.full(32, -(2**63)))
    assert found.tolist() == [*map(model, a.tolist())]


def test_inactive_lanes_that_are_not_cleared():
    low = np.arange(256) < 128
    (sizes,) = on_registers(Reg.Abs, [S64], -np.arange(32), low)
    assert list(sizes) == [*range(16), *range(-16, -32, -1)]
    (quotients,) = on_registers(Reg.Div, [C64], np.full(32, 4 + 8j, C64), np.resize(np.array([2j, 2], C64), 32), low)
    assert_array_equal(quotients, [4 - 2j, 2 + 4j] * 8 + [4 - 2j, complex(np.nan, np.nan)] * 8)


@pytest.mark.parametrize("call", [Reg.Select, partial(Reg.Add, mode=Reg.MaskMergeMode.MERGING)])
def test_complex32_in_two_registers_is_not_merged(call):
    def body(x):
        Reg.LoadAlign(z := Reg.RegTensor(C32, Reg.RegTraitNumTwo), x)
        call(z, z, z, Reg.CreateMask(F16))

    assert "only the real parts" in faults(body, np.ones(128, C32))[0].message


def through_a_scalar(first, second):
    """y[64:] = y[3], after a store to y; then x[0] = 7, and y[:64] = x."""

    def kernel(y, x):
        def body(to, source):
            store(to, v := loaded(source + 64))
            Reg.LocalMemBar(*first)
            Reg.Duplicate(v, y.GetValue(3))
            store(to + 64, v)
            x.SetValue(0, 7)
            Reg.LocalMemBar(*second)
            store(to + 128, loaded(source))

        ae.asc_vf_call(body, y.GetPhyAddr(), x.GetPhyAddr())

    return kernel


BEFORE_READ, AFTER_WRITE = (MEM.VEC_STORE, MEM.SCALAR_LOAD), (MEM.SCALAR_STORE, MEM.VEC_LOAD)
OF_NO_USE = (MEM.VEC_LOAD, MEM.SCALAR_STORE)


@pytest.mark.parametrize("auto_sync", [False, True])
def test_scalar_accesses_need_their_barriers(auto_sync):
    arrays = np.zeros(192, F32), np.arange(128, dtype=F32)
    for barriers in ((BEFORE_READ, AFTER_WRITE), ((MEM.VEC_ALL, MEM.SCALAR_ALL), (MEM.SCALAR_ALL, MEM.VEC_ALL))):
        found, _ = on_core(through_a_scalar(*barriers), *arrays, auto_sync=auto_sync)
        assert list(found[[64, 128, 129]]) == [67, 7, 1]
    for barriers, missing in (((OF_NO_USE, AFTER_WRITE), BEFORE_READ), ((BEFORE_READ, OF_NO_USE), AFTER_WRITE)):
        with pytest.raises(ae.KernelFault, match=f"MemType.{missing[0].name}, MemType.{missing[1].name}"):
            on_core(through_a_scalar(*barriers), *arrays, auto_sync=auto_sync)


def test_a_barrier_for_registers_does_not_order_scalars():
    arrays, of_registers = (np.zeros(192, F32), np.arange(128, dtype=F32)), (MEM.VEC_ALL, MEM.VEC_ALL)
    for barriers, missing in (((of_registers, AFTER_WRITE), BEFORE_READ), ((BEFORE_READ, of_registers), AFTER_WRITE)):
        with pytest.raises(ae.KernelFault, match=f"MemType.{missing[0].name}, MemType.{missing[1].name}"):
            on_core(through_a_scalar(*barriers), *arrays)


@pytest.mark.parametrize("has_both", [False, True])
def test_registers_are_ordered_through_scalar_accesses_only_by_a_whole_chain(has_both):
    def kernel(y, x):
        def body(to):
            store(to, loaded(to + 64))
            Reg.LocalMemBar(*(BEFORE_READ if has_both else OF_NO_USE))
            x.SetValue(0, x.GetValue(1))
            Reg.LocalMemBar(*AFTER_WRITE)
            store(to + 128, loaded(to))

        ae.asc_vf_call(body, y.GetPhyAddr())

    with nullcontext() if has_both else pytest.raises(ae.KernelFault, match=r"VEC_STORE, MemType\.VEC_LOAD"):
        on_core(kernel, np.zeros(192, F32), np.ones(8, F32))


def test_a_barrier_for_scalars_does_not_order_registers():
    def body(x):
        store(x, loaded(x + 64))
        Reg.LocalMemBar(*BEFORE_READ)
        Reg.LocalMemBar(*AFTER_WRITE)
        store(x + 128, loaded(x))

    for plain in (False, True):
        assert "VEC_STORE, MemType.VEC_LOAD" in str(faults(body, np.ones(192, F32), plain=plain)[0])


def test_a_cast_that_can_saturate_must_say_whether():
    trait = Reg.CastTrait(Reg.RegLayout.ZERO, Reg.SatMode.UNKNOWN, Reg.MaskMergeMode.ZEROING, ae.RoundMode.CAST_RINT)
    (whole,) = on_registers(partial(Reg.Cast, trait=trait), [np.int32], np.full(128, 2.5, F16), np.ones(256, bool))
    assert set(whole) == {2}
    with pytest.raises(ae.KernelFault, match="needs a satMode"):
        on_registers(partial(Reg.Cast, trait=trait), [F16], np.ones(64, F32), np.ones(256, bool))
