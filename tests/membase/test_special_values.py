"""Infinities, NaN and zeros, with and without saturation."""

import numpy as np
import pytest
from harness import A910, A950, on_core
from membase.model import same
from ml_dtypes import bfloat16

import ascend_emu as ae

TOP = 65504


def saturating(call, x, dtype=np.float16, chip=A950):
    def body(y, x):
        ae.SetSaturationFlag(ae.SaturationMode.FLOAT, True)
        call(y, x)

    return on_core(body, np.zeros(len(x), dtype), x, chip=chip)[0]


@pytest.mark.parametrize(
    "call, expected",
    [
        (lambda y, x: ae.Abs(y, x, 3), [TOP, TOP, 0]),
        (lambda y, x: ae.Neg(y, x, 3), [-TOP, TOP, 0]),
        (lambda y, x: ae.Relu(y, x, 3), [TOP, 0, 0]),
        (lambda y, x: ae.Maxs(y, x, 1, 3), [TOP, 1, 0]),
        (lambda y, x: ae.Min(y, x, x, 3), [TOP, -TOP, 0]),
        (lambda y, x: ae.LeakyRelu(y, x, 0.5, 3), [TOP, -TOP, 0]),
        (lambda y, x: ae.Truncate(y, x, 3), [np.inf, -np.inf, np.nan]),
    ],
)
def test_float16_saturates_even_where_nothing_is_rounded(call, expected):
    same(saturating(call, np.float16([np.inf, -np.inf, np.nan])), np.float16(expected))


def test_bfloat16_saturates_only_when_it_is_narrowed_to():
    x = np.float16([np.inf, np.nan])
    same(saturating(lambda y, x: ae.Cast(y, x, ae.RoundMode.CAST_RINT, 2), x, bfloat16), x.astype(bfloat16))
    same(saturating(lambda y, x: ae.Add(y, x, x, 2), x.astype(bfloat16), bfloat16), x.astype(bfloat16))


def test_a_maximum_saturates_once_it_is_found():
    x = np.ones(128, np.float16)
    x[[5, 20]], x[32:48] = [np.nan, np.inf], -np.inf
    found = saturating(lambda y, x: ae.BlockReduceMax(y, x, 1, 128, 1, 1, 8), x, chip=A910)
    assert list(found[:4]) == [0, TOP, -TOP, 1]


@pytest.mark.parametrize("slope", [-1, np.inf, np.nan])
def test_leaky_relu_passes_plus_zero(slope):
    zeros = np.zeros(8, np.float32)
    same(on_core(lambda x: ae.LeakyRelu(x, x, slope, 8), zeros)[0], zeros)


def test_add_relu_cast_neither_wraps_nor_keeps_nan_on_the_910b():
    def body(y, x, z, n):
        ae.AddReluCast(y, x, x, 2)
        ae.AddReluCast(z, n, n, 2)

    x, n = np.float32([np.nan, np.inf]), np.int16([30000, -30000])
    y, _, z, _ = on_core(body, np.ones(2, np.float16), x, np.ones(2, np.int8), n, chip=A910)
    assert (list(y), list(z)) == ([0, np.inf], [127, 0])
