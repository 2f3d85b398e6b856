"""Exp, Ln, Sqrt and Div against float64, and fused multiply-add against exact fractions."""

from fractions import Fraction

import numpy as np
import pytest
from harness import A910, A950, bits, on_core
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal

import ascend_emu as ae

EVERY_HALF = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
UNARY = {"Exp": np.exp, "Ln": np.log, "Sqrt": np.sqrt}


def compute(call, *sources, chip, **keywords):
    results = []
    for parts in zip(*(np.array_split(source, -(-source.nbytes // 32768)) for source in sources), strict=True):
        size = len(parts[0])
        results.append(on_core(lambda *t, n=size: call(*t, n, **keywords), parts[0], *parts, chip=chip)[0])
    return np.concatenate(results)


def flushed(values, dtype):
    with np.errstate(all="ignore"):
        return np.where(np.abs(values.astype(dtype)) < np.finfo(dtype).tiny, np.copysign(0, values), values)


def assert_within_one_ulp(actual, exact):
    with np.errstate(all="ignore"):
        rounded = exact.astype(actual.dtype)
        special = ~np.isfinite(rounded) | (exact == 0)
        error = np.abs(actual - exact) / np.spacing(np.minimum(np.abs(rounded), np.finfo(actual.dtype).max * 0.99))
    assert_array_equal(bits(actual[special]), bits(rounded[special]))
    assert error[~special].max() < 1


def exactly(function, *operands, flush_as=None):
    with np.errstate(all="ignore"):
        wide = [each.astype(np.float64) for each in operands]
        if flush_as is None:
            return function(*wide)
        return flushed(function(*(flushed(each, flush_as) for each in wide)), flush_as)


def floats(seed):
    """Every exponent, and a dense sample of where exp and ln are interesting."""
    random = np.random.default_rng(seed)
    anywhere = random.integers(0, 1 << 32, 200_000, dtype=np.uint32).view(np.float32)
    near = np.concatenate([random.uniform(-105, 90, 200_000), random.uniform(0.5, 2, 200_000)])
    return np.concatenate([anywhere, np.float32([0, -0.0, 1, np.inf, -np.inf, np.nan]), near.astype(np.float32)])


@pytest.mark.parametrize("x", [EVERY_HALF, floats(0)], ids=["every float16", "float32"])
@pytest.mark.parametrize("name", UNARY)
class TestWithinOneUlp:
    def test_with_subnormals_on_the_910b(self, name, x):
        assert_within_one_ulp(compute(getattr(ae, name), x, chip=A910), exactly(UNARY[name], x))

    def test_flushing_subnormals_on_the_950(self, name, x):
        assert_within_one_ulp(compute(getattr(ae, name), x, chip=A950), exactly(UNARY[name], x, flush_as=x.dtype))

    def test_with_subnormals_on_request(self, name, x):
        x = x[x != np.nextafter(np.finfo(x.dtype).tiny, 0)]  # which the vendor's steps miss
        config = getattr(ae, f"{name}Config")(getattr(ae, f"{name}Algo").PRECISION_1ULP_FTZ_FALSE)
        assert_within_one_ulp(compute(getattr(ae, name), x, chip=A950, config=config), exactly(UNARY[name], x))


@pytest.mark.parametrize("chip, flush_as", [(A910, None), (A950, np.float16)])
def test_div_is_correctly_rounded_for_every_pair_of_float16_significands(chip, flush_as):
    """A quotient's rounding depends only on the significands; every value is also tried on each side."""
    significands = (0x3C00 + np.arange(1024, dtype=np.uint16)).view(np.float16)
    shuffled = np.random.default_rng(0).permutation(EVERY_HALF)
    a = np.concatenate([np.repeat(significands, 1024), EVERY_HALF, shuffled])
    b = np.concatenate([np.tile(significands, 1024), shuffled, EVERY_HALF])
    with np.errstate(all="ignore"):
        expected = exactly(np.divide, a, b, flush_as=flush_as).astype(np.float16)
    assert_array_equal(bits(compute(ae.Div, a, b, chip=chip)), bits(expected))


def nearest(exact, dtype):
    guess = np.array([float(exact)]).astype(dtype).view(f"u{np.dtype(dtype).itemsize}")
    neighbours = np.concatenate([guess - 1, guess, guess + 1])
    pairs = zip(neighbours.view(dtype), neighbours, strict=True)
    return min(pairs, key=lambda pair: (abs(Fraction(float(pair[0])) - exact), pair[1] & 1))[0]


@pytest.mark.parametrize("dtype, tiniest", [(np.float16, -12), (bfloat16, -90), (np.float32, -60)])
def test_multiply_add_rounds_once_on_the_950(dtype, tiniest):
    random = np.random.default_rng(1)
    a, b = random.uniform(1, 2, (2, 3000)).astype(dtype)
    c = (random.uniform(-1, 1, 3000) * 2.0 ** random.integers(tiniest, 0, 3000)).astype(dtype)
    actual = on_core(lambda a, b, c: ae.FusedMulAdd(a, b, c, 3000), a, b, c)[0]
    exact = [Fraction(float(x)) * Fraction(float(y)) + Fraction(float(z)) for x, y, z in zip(a, b, c, strict=True)]
    assert_array_equal(bits(actual), bits(np.array([nearest(each, dtype) for each in exact], dtype)))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_multiply_add_rounds_the_product_too_on_the_910b(dtype):
    a, b, c = np.random.default_rng(2).uniform(-2, 2, (3, 1000)).astype(dtype)
    assert_array_equal(on_core(lambda a, b, c: ae.FusedMulAdd(a, b, c, 1000), a, b, c, chip=A910)[0], a * b + c)


@pytest.mark.parametrize("dtype, canonical", [(np.float16, 0x7FFF), (bfloat16, 0x7FFF), (np.float32, 0x7FFFFFFF)])
def test_arithmetic_gives_one_nan(dtype, canonical):
    unsigned = f"u{np.dtype(dtype).itemsize}"
    a = np.concatenate([np.full(8, -1).astype(unsigned).view(dtype), np.full(8, np.inf, dtype)])
    result = on_core(lambda a, b: ae.Sub(a, a, b, 16), a, np.full(16, np.inf, dtype))[0]
    assert set(result.view(unsigned)) == {canonical}
