"""Each elementwise primitive against NumPy, and the walk that they share."""

import operator
from fractions import Fraction

import numpy as np
import pytest
from harness import A310P, A910, A950, on_core
from hypothesis import given
from hypothesis import strategies as st
from membase.model import data, faults_of, is_float, result_strides, same, seeds, source_strides, walks

import ascend_emu as ae
from ascend_emu.isa.instruction import INSTRUCTIONS
from ascend_emu.isa.types import COMPLEX

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
CHIPS = {2201: A910, 3510: A950}


def maximum(a, b):
    return np.where((a == 0) & (b == 0), np.where(np.signbit(a), b, a), np.maximum(a, b))


def minimum(a, b):
    return np.where((a == 0) & (b == 0), np.where(np.signbit(a), a, b), np.minimum(a, b))


def relu(x):
    return maximum(x, np.zeros_like(x))


def leaky(x, slope):
    return np.where(np.signbit(x), x * slope, x)


def invert(x):
    return (~x.view(f"u{x.itemsize}")).view(x.dtype)


BINARY = {
    "Add": operator.add, "Sub": operator.sub, "Mul": operator.mul, "Max": maximum, "Min": minimum,
    "And": operator.and_, "Or": operator.or_, "AddRelu": lambda a, b: relu(a + b), "SubRelu": lambda a, b: relu(a - b),
    "AbsSub": lambda a, b: abs(a - b), "Prelu": leaky,
}  # fmt: skip
WITH_SCALAR = {
    "Adds": operator.add, "Subs": operator.sub, "Muls": operator.mul, "Maxs": maximum, "Mins": minimum,
    "Ands": operator.and_, "Ors": operator.or_, "LeakyRelu": leaky,
}  # fmt: skip
UNARY = {"Abs": abs, "Neg": operator.neg, "Relu": relu, "Not": invert}


def rows(names):
    """Each call with each type, on the oldest architecture that has the pair."""
    pairs = {
        (name, t.name): arch
        for name in names
        for arch in (3510, 2201)
        for t in INSTRUCTIONS[name].dtypes_on(arch) - COMPLEX
    }
    return sorted((name, dtype, CHIPS[arch]) for (name, dtype), arch in pairs.items())


@pytest.mark.parametrize(("name", "dtype", "chip"), rows([*BINARY, *WITH_SCALAR, *UNARY]))
def test_each_lane_is_what_numpy_computes(name, dtype, chip):
    dst, a, b = (data(seed, dtype, 700, special=0.4) for seed in range(3))
    scalar = np.full(700, 3 if not is_float(dtype) else -0.375, dtype)

    def body(dst, a, b):
        rest = (b,) if name in BINARY else (scalar[0].item(),) if name in WITH_SCALAR else ()
        getattr(ae, name)(dst, a, *rest, 650)

    model = {**BINARY, **WITH_SCALAR, **UNARY}[name]
    expected = model(a) if name in UNARY else model(a, b if name in BINARY else scalar)
    same(on_core(body, dst, a, b, chip=chip)[0], np.concatenate([expected[:650], dst[650:]]))


@pytest.mark.parametrize("chip", [A910, A950])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
@given(draw=st.data(), seed=seeds, to=result_strides, left=source_strides, right=source_strides)
def test_masks_and_strides_choose_the_elements(chip, dtype, draw, seed, to, left, right):
    lanes = 256 // np.dtype(dtype).itemsize
    walk, (dst, a, b) = draw.draw(walks(lanes)), (data(seed + k, dtype) for k in range(3))
    params = ae.BinaryRepeatParams(to[0], left[0], right[0], to[1], left[1], right[1])
    unary = ae.UnaryRepeatParams(to[0], left[0], to[1], left[1])

    def body(difference, product, filled, a, b):
        walk.call(ae.Sub, difference, a, b, tail=[params])
        walk.call(ae.Muls, product, a, 3.0, tail=[unary])
        walk.call(ae.Duplicate, filled, 7.0, tail=to)

    expected = [dst.copy() for _ in range(3)]
    for k, i, j in zip(*(walk.indices(dtype, *strides, lanes) for strides in (to, left, right)), strict=True):
        expected[0][k], expected[1][k], expected[2][k] = a[i] - b[j], a[i] * a.dtype.type(3), 7
    same(np.stack(on_core(body, dst, dst, dst, a, b, chip=chip)[:3]), expected)


@given(draw=st.data(), seed=seeds, wide=source_strides, narrow=result_strides)
def test_the_wider_type_sets_the_lanes_of_a_repeat(draw, seed, wide, narrow):
    walk, dst, src = draw.draw(walks(64)), data(seed, "float16"), data(seed + 1, "float32")
    params = (narrow[0], wide[0], narrow[1], wide[1])
    actual = on_core(lambda d, s: walk.call(ae.Cast, d, s, ae.RoundMode.CAST_RINT, tail=[params]), dst, src)[0]
    for k, i in zip(walk.indices("float16", *narrow, 64), walk.indices("float32", *wide, 64), strict=True):
        dst[k] = src[i]
    same(actual, dst)


@given(seed=seeds, mask=st.integers(1, 64), repeats=st.integers(1, 20))
def test_repeats_accumulate_in_order(seed, mask, repeats):
    total, src = data(seed, "float32", 64, 0), data(seed + 1, "float32", 64 * repeats, 0)
    actual = on_core(lambda t, s: ae.Add(t, s, t, mask, repeats, (1, 1, 1, 0, 8, 0)), total, src, chip=A910)[0]
    for row in src.reshape(-1, 64):
        total[:mask] += row[:mask]
    same(actual, total)


def fused(a, b, c):
    """Exact in fractions; float32 would be rounded twice only in cases far too rare for these few."""
    exact = [Fraction(float(x)) * Fraction(float(y)) + Fraction(float(z)) for x, y, z in zip(a, b, c, strict=True)]
    return np.array([float(each) for each in exact]).astype(c.dtype)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize(("chip", "model"), [(A910, lambda a, b, c: a * b + c), (A950, fused)])
def test_only_3510_fuses_products_and_sums(dtype, chip, model):
    d, a, b = (data(seed, dtype, 300, 0) for seed in range(3))

    def body(a, b, *results):
        ae.MulAddDst(results[0], a, b, 300)
        ae.FusedMulAdd(results[1], a, b, 300)
        ae.MulAddRelu(results[2], a, b, 64, 2, (1, 1, 1, 8, 8, 8))
        ae.Axpy(results[3], a, 1.375, 300)

    actual = on_core(body, a, b, d, d, d, d, chip=chip)[2:]
    same(actual[0], model(a, b, d))
    same(actual[1], model(d, a, b))
    same(actual[2][:64], relu(model(d, a, b))[:64])
    same(actual[3], model(a, np.full_like(a, 1.375), d))


@pytest.mark.parametrize("dtype", ["int16", "uint16", "int32", "uint32", "int64", "uint8"])
def test_shifts_are_those_of_twos_complement(dtype):
    x, width = data(0, dtype, 256), 8 * np.dtype(dtype).itemsize
    by = (np.arange(256) % width).astype(f"i{width // 8}")

    def left(by):
        return x << by.astype(dtype)

    def body(x, by, *results):
        for result, shift, distance in zip(results, [ae.ShiftLeft, ae.ShiftRight] * 2, (3, 3, by, by), strict=True):
            shift(result, x, distance, 256)

    same(np.stack(on_core(body, x, by, x, x, x, x)[2:]), [left(np.array(3)), x >> 3, left(by), x >> by.astype(dtype)])


@pytest.mark.parametrize("dtype", ["int16", "uint32", "int64"])
def test_integers_divide_towards_zero(dtype):
    a, b = data(0, dtype, 200), data(1, dtype, 200) >> 9
    b[(b == 0) | (b == -1 if dtype[0] == "i" else False)] = 7
    expected = [int(Fraction(int(x), int(y))) for x, y in zip(a, b, strict=True)]
    same(on_core(lambda d, a, b: ae.Div(d, a, b, 200), a, a, b)[0], expected)


def test_on_3510_the_scalar_may_come_first_or_be_an_element():
    x, s = data(0, "float32", 100, 0), np.array([9, 2.5, 4], "float32")

    def body(x, s, *results):
        ae.Subs(results[0], 2.5, x, 100)
        ae.Divs(results[1], x, s[1], 100)
        ae.Divs(results[2], s[1], x, 100, config=ae.BinaryConfig(0))
        ae.Duplicate(results[3], s[2], 100)

    same(np.stack(on_core(body, x, s, x, x, x, x)[2:]), [2.5 - x, x / 2.5, 2.5 / x, np.full(100, 4)])
    [(kind, message)] = faults_of(lambda: on_core(lambda x: ae.Adds(x, 1.0, x, 8), x, chip=A910))
    assert (kind, message) == ("parameter", "Adds takes a tensor and then a number")


def table_entry(x, root):
    """The estimate, worked in integers: 9 bits of the result from the leading bits of x."""
    fraction, exponent = np.frexp(x)
    if not root:
        return np.ldexp((2**19 // (2 * int(fraction * 512) + 1) + 1) // 2 / 256, -exponent)
    middle = (2 * int(fraction * 256) + 1) * (1 if exponent % 2 else 2)
    return np.ldexp((int((2**28 / middle) ** 0.5) + 1) // 2 / 256, -((exponent + 1) // 2))


@pytest.mark.parametrize("chip", [A910, A310P])
def test_the_older_chips_only_estimate_reciprocals(chip):
    x = np.concatenate([np.linspace(1, 4, 2048), 2.0 ** np.linspace(-126, 127.9, 500), [1e-40]]).astype("float32")

    def body(x, inverse, root):
        ae.Reciprocal(inverse, x, 2549)
        ae.Rsqrt(root, x, 2549)

    _, inverse, root = on_core(body, x, x, x, chip=chip)
    same(inverse, [table_entry(float(each), False) for each in x])
    same(root, [table_entry(float(each), True) for each in x])


def test_the_estimates_are_those_that_the_manual_prints():
    x = np.array([-7.152, -7.24, 1.771, -1.339, 4.473, 0, 0, 0], "float16")
    y = np.array([0.8335, 2.2, 2.672, 2.312, 5.36], "float16")
    same(on_core(lambda x: ae.Reciprocal(x, x, 5), x, chip=A910)[0][:5], [-0.1396, -0.1382, 0.5645, -0.748, 0.2231])
    same(on_core(lambda y: ae.Rsqrt(y, y, 5), y, chip=A910)[0], [1.094, 0.676, 0.6113, 0.6562, 0.4316])


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_3510_divides_for_its_reciprocals(dtype):
    x = abs(data(0, dtype, 300, 0)) + np.dtype(dtype).type(0.01)

    def body(x, inverse, root):
        ae.Reciprocal(inverse, x, 300)
        ae.Rsqrt(root, x, 300)

    same(np.stack(on_core(body, x, x, x)[1:]), [1 / x, 1 / np.sqrt(x)])


def test_compounds_that_convert():
    a, b, wide = data(0, "float16", 256, 0), data(1, "float16", 256, 0), data(2, "float32", 256, 0)
    small = np.zeros(256, "int8")

    def body(a, b, wide, product, total, difference, grown):
        ae.MulCast(product, a, b, 256)
        ae.AddReluCast(total, a, b, 128, 2, (1, 1, 1, 4, 8, 8))
        ae.SubReluCast(difference, wide, wide[8], 200)
        ae.ExpSub(grown, a, b, 256)

    product, total, difference, grown = on_core(body, a, b, wide, small, small, a, wide)[3:]
    same(product, np.rint(a * b).clip(-128, 127))
    same(total, np.rint(a + b).clip(0, 127))
    same(difference[:200], relu(wide[:200] - wide[8:208]))
    np.testing.assert_allclose(grown, np.exp(a.astype("float32") - b), 3e-7, 1e-37)
    [(_, message)] = faults_of(lambda: on_core(lambda a: ae.MulCast(a, a, a, 8), a))
    assert message == "MulCast of float16 gives int8, uint8, not float16"


def test_saturation_flags():
    x, n = np.array([60000, -60000, np.nan], "float16"), np.array([30000, -30000], "int16")

    def body(x, n):
        assert [ae.GetSaturationFlag(mode) for mode in (ae.SaturationMode.FLOAT, ae.SaturationMode.CAST)] == [0, 1]
        ae.SetSaturationFlag(ae.SaturationMode.FLOAT, True)
        ae.SetSaturationFlag(ae.SaturationMode.INT, True)
        ae.Add(x, x, x, 3)
        ae.Add(n, n, n, 2)
        ae.InitSocState()
        assert [ae.GetSaturationFlag(mode) for mode in (ae.SaturationMode.FLOAT, ae.SaturationMode.INT)] == [1, 0]

    assert [each.tolist() for each in on_core(body, x, n)] == [[65504, -65504, 0], [32767, -32768]]


def test_resetting_bit_48_of_ctrl_turns_saturation_on():
    def body(x):
        ae.ResetCtrlSpr(48, 48)
        ae.Add(x, x, x, 1)

    assert np.ravel(on_core(body, np.array([60000], "float16"))).tolist() == [65504]
