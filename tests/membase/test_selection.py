"""Compare, Select and the compare register."""

import operator

import numpy as np
import pytest
from harness import A910, A950, on_core
from hypothesis import assume, given
from hypothesis import strategies as st
from membase.model import data, faults_of, result_strides, same, seeds, source_strides, walks

import ascend_emu as ae

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
LT, MODES, DENSE = ae.CMPMODE.LT, ae.SELMODE, ae.BinaryRepeatParams()


def pack(flags):
    return np.packbits(flags, bitorder="little")


@pytest.mark.parametrize("relation", ae.CMPMODE)
@pytest.mark.parametrize(("chip", "dtype"), [(A910, "float16"), (A950, "float32"), (A950, "uint8"), (A950, "float64")])
def test_a_bit_for_each_pair(relation, chip, dtype):
    a, b = data(0, dtype, 512, 0.6), data(1, dtype, 512, 0.6)
    expected = getattr(operator, relation.name.lower())(a, b)
    if chip == A910:  # even NE is false of a NaN
        expected &= ~np.isnan(a) & ~np.isnan(b)
    same(on_core(lambda d, a, b: ae.Compare(d, a, b, relation, 512), pack(a < a), a, b, chip=chip)[0], pack(expected))


@pytest.mark.parametrize("chip", [A910, A950])
@given(walk=walks(64, ("length", "bits")), seed=seeds, strides=source_strides)
def test_only_3510_heeds_the_mask_of_a_compare(chip, walk, seed, strides):
    x, ones, params = data(seed, "float32"), np.full(64, 255, "uint8"), (1, strides[0], 8, strides[1])
    actual = on_core(lambda d, x: walk.call(ae.Compares, d, x, 0.5, LT, tail=[params]), ones, x, chip=chip)[0]
    if chip == A910:
        walk.repeats = [np.arange(64)] * walk.repeatTime
    expected = np.zeros((walk.repeatTime, 64), bool)
    for row, lanes, source in zip(expected, walk.repeats, walk.indices("float32", *strides, 64), strict=True):
        row[lanes] = x[source] < 0.5
    same(actual, [*pack(expected), *ones[8 * walk.repeatTime :]])


@pytest.mark.parametrize("chip", [A910, A950])
@pytest.mark.parametrize("mode", MODES)
@given(walk=walks(128), seed=seeds, to=result_strides, left=source_strides, right=source_strides)
def test_select(chip, mode, walk, seed, to, left, right):
    assume(chip == A950 or mode == MODES.VSEL_CMPMASK_SPR or walk.form != "counter")  # which is a fault
    dst, a, b = (data(seed + k, "float16") for k in range(3))
    flags, by_scalar = np.random.default_rng(seed).random((5, 128)) < 0.5, mode == MODES.VSEL_TENSOR_SCALAR_MODE
    params = (to[0], left[0], right[0], to[1], left[1], right[1])

    def body(dst, bits, a, b):
        walk.call(ae.Select, dst, bits, a, 2.0 if by_scalar else b, mode, tail=[params])

    actual = on_core(body, dst, pack(flags), a, b, chip=chip)[0]
    places = zip(walk.repeats, *(walk.indices("float16", *each, 128) for each in (to, left, right)), strict=True)
    for repeat, (lanes, k, i, j) in enumerate(places):
        dst[k] = np.where(flags[0 if mode == MODES.VSEL_CMPMASK_SPR else repeat, lanes], a[i], 2 if by_scalar else b[j])
    same(actual, dst)


def test_the_scalar_may_come_first_on_3510():
    x = data(0, "float32", 128)

    def body(dst, bits, x):
        ae.Compares(bits, 0.5, x, LT, 128)
        ae.Select(dst, bits, 9.0, x, MODES.VSEL_TENSOR_SCALAR_MODE, 64, 2, (1, 0, 1, 8, 0, 8))

    same(on_core(body, x, pack(x < x), x)[0], np.where(x > 0.5, 9, x))


@pytest.mark.parametrize("chip", [A910, A950])
@given(seed=seeds, repeats=st.integers(1, 3))
def test_the_compare_register(chip, seed, repeats):
    a, b = (data(seed + k, "float16", 128 * repeats) for k in range(2))
    flags, zeros = np.random.default_rng(seed).random(len(a)) < 0.5, np.zeros_like(a)

    def body(copy, by_register, by_scalar, by_address, a, b, bits, address):
        ae.Compare(a, b, LT, 128, DENSE)
        ae.GetCmpMask(copy)
        ae.Select(by_register, a, b, repeats, DENSE)
        ae.SetCmpMask(b)
        ae.Select(by_scalar, bits, a, repeats, DENSE)
        address.SetValue(0, int(bits.GetPhyAddr()))
        ae.SetCmpMask(address)
        ae.Select(by_address, a, b, repeatTime=repeats, repeatParams=DENSE, selMode=MODES.VSEL_TENSOR_TENSOR_MODE)

    actual = on_core(
        body, np.zeros(16, "uint8"), zeros, zeros, zeros, a, b, pack(flags), np.zeros(8, "uint32"), chip=chip
    )
    less = a[:128] < b[:128]
    same(actual[0], pack(less))
    same(
        np.stack(actual[1:4]), [np.where(np.tile(less, repeats), a, b), np.where(flags, a, b[0]), np.where(flags, a, b)]
    )


def test_the_compare_register_starts_unset():
    assert [kind for kind, _ in faults_of(lambda: on_core(ae.GetCmpMask, np.zeros(32, "uint8")))] == ["uninitialized"]
