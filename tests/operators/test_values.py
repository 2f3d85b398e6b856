"""The arithmetic at its edges: special values, every 16-bit float, every pair of bytes."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from operators.judge import (
    A310B,
    A910B,
    A950,
    BF16,
    CHIPS,
    F16,
    F32,
    FLOATS,
    assert_same_bits,
    draw,
    fma,
    integer_power,
    lerp_bits,
    run_and_judge,
    ulps,
)

import ascend_emu as ae
from ascend_emu.kernels import lerp, pow, relu_v2, silu, silu_grad

SPECIALS = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 3, -3, 2.5, -2.5, 1000, -1001], F32)
FLOAT_RUNS = [(chip, dtype) for chip, dtype in itertools.product(CHIPS, FLOATS) if (chip, dtype) != (A310B, BF16)]


def every(dtype):
    dtype = np.dtype(dtype)
    return np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype)


def test_the_950_fuses_lerps_product_and_the_910b_rounds_it():
    start, end, weight = draw("lerp", [10_000] * 3, [F32] * 3)
    fused, unfused = (lerp_bits(start, end, weight, chip) for chip in (A950, A910B))
    assert np.any(fused != unfused)
    assert_same_bits(lerp(start, end, weight), fused)
    assert_same_bits(lerp(start, end, weight, chip=A910B), unfused)
    assert ulps(fused, lerp.reference(start, end, weight), np.float64(4)) <= 2


@pytest.mark.parametrize(("chip", "dtype"), FLOAT_RUNS)
def test_lerp_of_special_values(chip, dtype):
    run_and_judge("lerp", np.ix_(*[SPECIALS.astype(dtype)] * 3), chip)


@pytest.mark.parametrize(("chip", "dtype"), FLOAT_RUNS)
def test_relu_keeps_nan_and_gives_plus_zero_for_minus_zero(chip, dtype):
    y, mask = relu_v2(np.array([np.nan, -0.0, 0.0, -np.inf, np.inf, -1, 1e-7, 2], dtype), chip=chip)
    assert_same_bits(y, np.array([np.nan, 0, 0, 0, np.inf, 0, 1e-7, 2], dtype))
    assert mask.tolist() == [0b1101_0000]


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("chip", [A950, A910B])
@pytest.mark.parametrize("dtype", [F16, BF16, "int8", "uint8"])
def test_relu_of_every_narrow_value(chip, dtype):
    run_and_judge("relu_v2", [every(dtype)], chip)


@pytest.mark.parametrize("chip", CHIPS)
def test_silu_and_its_gradient_at_the_ends_of_the_line(chip):
    x = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 200, -200], F32)
    assert_same_bits(silu(x, chip=chip), np.array([np.nan, np.inf, np.nan, 0.0, -0.0, 200, -0.0], F32))
    assert_array_equal(silu_grad(2.0, x, chip=chip), [np.nan, np.nan, np.nan, 1, 1, 2, 0])


@pytest.mark.parametrize("chip", CHIPS)
def test_float16_silu_works_in_float16(chip):
    y = silu(np.array([-11, -11.2], F16), chip=chip)  # the exponential overflows between them
    assert y[0] < 0
    assert_same_bits(y[1:], np.array([-0.0], F16))


@pytest.mark.parametrize(("chip", "dtype"), FLOAT_RUNS)
def test_pow_has_the_special_cases_of_c(chip, dtype):
    base, exponent = np.ix_(*[SPECIALS.astype(dtype)] * 2)
    actual, expected = pow(base, exponent, chip=chip), pow.reference(base, exponent)
    assert ulps(actual, expected) <= 16
    numbers = ~np.isnan(expected)
    assert_array_equal(np.signbit(actual)[numbers], np.signbit(expected)[numbers])


@pytest.mark.parametrize(("chip", "bound"), [(A950, 3), (A910B, 16), (A310B, 16)])
def test_float32_pow_is_within_its_bound(chip, bound):
    rng = np.random.default_rng(1)
    base = np.concatenate([rng.uniform(0.1, high, 100_000) for high in (6, 0.14, 0.2)]).astype(F32)
    exponent = (rng.uniform(0, 4**4, base.size) ** 0.25 * rng.choice([-1, 1], base.size)).astype(F32)
    assert ulps(pow(base, exponent, chip=chip), pow.reference(base, exponent)) <= bound


@pytest.mark.parametrize(("chip", "bound"), [(A950, 3), (A910B, 256)])
def test_float32_pow_over_the_whole_range(chip, bound):
    rng = np.random.default_rng(2)
    base = rng.integers(1, 0x7F80_0000, 100_000, np.int32).view(F32)  # subnormals too
    exponent = (rng.uniform(-87, 88, base.size) / np.log(base.astype(float))).astype(F32)
    assert ulps(pow(base, exponent, chip=chip), pow.reference(base, exponent)) <= bound


def test_the_double_float_algorithm_has_the_vendors_overflow():
    largest = np.finfo(F32).max
    assert pow(np.array([largest, largest]), np.array([1, 0.5], F32))[0] == np.inf


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(
    ("exponent", "shortcut"),
    [
        (0, np.ones_like),
        (1, lambda x: x),
        (2, lambda x: x * x),
        (3, lambda x: x * x * x),
        (-1, lambda x: 1 / x),
        (-2, lambda x: 1 / (x * x)),
        (0.5, np.sqrt),
        (-0.5, lambda x: 1 / np.sqrt(x)),
    ],
)
def test_a_scalar_exponent_takes_its_shortcut(chip, exponent, shortcut):
    x = np.concatenate([SPECIALS, *draw("pow", [3000], [F32])])
    for dtype in (F32, F16):
        with np.errstate(all="ignore"):
            expected = shortcut(x.astype(dtype).astype(F32)).astype(dtype)
        assert_same_bits(pow(x.astype(dtype), exponent, chip=chip), expected)


@pytest.mark.parametrize("chip", CHIPS)
def test_other_scalar_exponents_give_what_tensors_give(chip):
    x = np.concatenate([SPECIALS, *draw("pow", [300], [F32])])
    for exponent in (2.5, -3, 4, np.inf, np.nan):
        assert_same_bits(pow(x, exponent, chip=chip), pow(x, np.full_like(x, exponent), chip=chip))


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_every_pair_of_bytes(chip, dtype):
    base, exponent = np.ix_(every(dtype), every(dtype))
    assert_same_bits(pow(base, exponent, chip=chip), integer_power(base, exponent))


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32"])
def test_integer_powers_wrap(chip, dtype):
    limits = np.iinfo(dtype)
    edges = np.unique(np.clip([limits.min, -3, -2, -1, 0, 1, 2, 3, 5, 64, 101, limits.max], limits.min, None)).astype(
        dtype
    )
    base = np.concatenate([edges, *draw("pow", [200], [edges.dtype])])
    expected = integer_power(base, edges[:, None])
    assert_same_bits(pow.reference(base, edges[:, None]), expected)
    assert_same_bits(pow(base, edges[:, None], chip=chip), expected)
    for exponent, row in zip(edges, expected, strict=True):
        assert_same_bits(pow(base, int(exponent), chip=chip), row)


@pytest.mark.parametrize("chip", CHIPS)
def test_the_rounds_follow_each_tile_and_each_call(chip):
    base, exponent = np.full(40_000, 3, np.int32), np.full(40_000, -1, np.int32)
    for largest in (2, 19):
        exponent[-1] = largest
        assert pow(base, exponent, chip=ae.chip(chip, cores=1))[-2:].tolist() == [0, 3**largest]


def test_the_model_of_fma_rounds_once():
    a, b, c = np.array([1 + 2**-23, 1 - 2**-23, 2**24 + 2], F32)
    assert fma(a, b, c) == 2**24 + 2  # the sum is just below a tie, which float64 would round up to
