"""Every cast in every rounding mode: over all values of a source of up to 16 bits, else over hard ones."""

import ml_dtypes
import numpy as np
import pytest
from harness import A910, A950, on_core
from membase.model import BF16, data, faults_of, is_float, same

import ascend_emu as ae
from ascend_emu.dtypes import C64, E1M2, E2M1, HIF8
from ascend_emu.isa.casts import casts_on

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
Mode, INT4 = ae.RoundMode, np.dtype(ml_dtypes.int4)
FLOAT8 = [np.dtype(ml_dtypes.float8_e4m3fn), np.dtype(ml_dtypes.float8_e5m2)]
PAIRS = {
    (source.name, target.name): sorted(modes)
    for (source, target), modes in casts_on(3510).items()
    if not {source, target} & {HIF8, E2M1, E1M2, C64}
}
PIECE = 8192


def values_of(dtype):
    dtype, rng = np.dtype(dtype), np.random.default_rng(0)
    if dtype == INT4:
        return np.arange(-8, 8).astype(INT4)
    if dtype.itemsize <= 2:
        return np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype)
    # Random leading bits and then a run of zeros, give or take one: ties and near-ties at every precision.
    width = 8 * dtype.itemsize
    raw = rng.integers(0, 2**width, 6000, f"u{dtype.itemsize}")
    cut = rng.integers(0, width - 8, 6000).astype(raw.dtype)
    raw = (raw >> cut << cut) + rng.integers(-1, 2, 6000).astype(raw.dtype)
    if not is_float(dtype):
        return np.concatenate([raw.view(dtype) >> rng.integers(0, width, 6000).astype(dtype), data(0, dtype, 400, 0.5)])
    moderate = np.ldexp(np.frexp(raw.view(dtype))[0], rng.integers(-27, 34, 6000))
    return np.concatenate([raw.view(dtype), moderate, data(0, dtype, 400, 0.5), np.arange(-300, 300, dtype=dtype) / 2])


def choose(mode, x, below, above, below_is_even):
    """Rounds x, given the neighbours of the result's type that it lies between."""
    lean = np.where(below == above, 0, (x - below) - (above - x))
    up = {
        Mode.CAST_FLOOR: False,
        Mode.CAST_CEIL: True,
        Mode.CAST_TRUNC: x < 0,
        Mode.CAST_ROUND: (lean > 0) | ((lean == 0) & (x > 0)),
        Mode.CAST_ODD: below_is_even,
    }.get(mode, (lean > 0) | ((lean == 0) & ~below_is_even))
    return np.where(up, above, below)


def to_whole(x, mode):
    return choose(mode, x, np.floor(x), np.ceil(x), np.floor(x) % 2 == 0)


def model(x, target, mode):
    """In Python's own integers where the source has more digits than float64."""
    exact = x.astype(object) if x.dtype == np.int64 else x.astype(np.float64)
    if not is_float(target) or target == INT4:
        limits = ml_dtypes.iinfo(target)
        whole = np.nan_to_num(to_whole(exact, mode)) if is_float(x.dtype) else exact
        return np.array([min(max(int(each), limits.min), limits.max) for each in whole]).astype(target)
    if x.dtype == target:
        return np.copysign(to_whole(exact, mode), exact).astype(target)
    info, rough = ml_dtypes.finfo(target), x.astype(np.float64)
    if x.dtype == np.int64:
        step = np.array([1 << max(0, abs(each).bit_length() - 1 - info.nmant) for each in exact], object)
    else:
        step = np.ldexp(1.0, np.maximum(np.frexp(rough)[1] - 1, info.minexp) - info.nmant)
    below, above = exact // step * step, -(-exact // step) * step
    result = choose(mode, exact, below, above, exact // step % 2 == 0).astype(np.float64)
    inward = {Mode.CAST_TRUNC: True, Mode.CAST_ODD: True, Mode.CAST_FLOOR: rough > 0, Mode.CAST_CEIL: rough < 0}
    result = np.where(abs(result) > float(info.max), np.where(inward.get(mode, False), float(info.max), np.inf), result)
    return np.where(np.isfinite(rough), np.copysign(result, rough), rough).astype(target)


def packed(x):
    nibbles = x.astype(np.int8).view(np.uint8) & 15
    return nibbles[::2] | nibbles[1::2] << 4


def cast(x, target, mode, chip=A950):
    def piece(x):
        source, result = packed(x) if x.dtype == INT4 else x, np.zeros(len(x), target)
        result = packed(result) if target == INT4 else result

        def body(dst, src):
            ae.Cast(dst.ReinterpretCast(target), src.ReinterpretCast(x.dtype), mode, len(x))

        return on_core(body, result, source, chip=chip)[0]

    return np.concatenate([piece(x[start : start + PIECE]) for start in range(0, len(x), PIECE)])


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_cast_in_every_mode(source, target):
    x, target = values_of(source), np.dtype(target)
    for mode in PAIRS[source, target.name]:
        expected = model(x, target, mode)
        same(cast(x, target, mode), packed(expected) if target == INT4 else expected)


def test_2201_loses_the_sign_of_a_rounded_zero():
    same(cast(np.array([-0.25, 2.5], "float32"), np.dtype("float32"), Mode.CAST_RINT, A910), [0.0, 2])


@pytest.mark.parametrize("target, expected", [("int8", [32, -32]), ("int16", [-32768, 32767])])
def test_without_saturation_float16_wraps_to_int8_but_not_to_int16(target, expected):
    def body(dst, src):
        ae.SetSaturationFlag(ae.SaturationMode.CAST, False)
        ae.Cast(dst, src, Mode.CAST_RINT, 2)

    same(on_core(body, np.zeros(2, target), np.float16([-65504, 65504]))[0], expected)


@pytest.mark.parametrize("isSetMask", [True, False])
@pytest.mark.parametrize("chip, count, is_right", [(A950, 32, True), (A950, 33, False), (A910, 33, True)])
def test_3510_counts_only_one_repeat_of_int64(chip, count, is_right, isSetMask):
    def body(dst, src):
        ae.SetMaskCount()
        ae.SetVectorMask(0, count)
        mask = [count if isSetMask else 0, 0]
        ae.Cast(dst, src, Mode.CAST_NONE, mask, 1, ae.UnaryRepeatParams(1, 1, 8, 4), isSetMask=isSetMask)
        ae.SetMaskNorm()
        ae.ResetMask()

    def run():
        return on_core(body, np.zeros(count, np.int64), np.arange(count, dtype=np.int32), chip=chip)[0]

    if is_right:
        same(run(), np.arange(count))
    else:
        assert "leaves some out" in faults_of(run)[0][1]


@pytest.mark.parametrize("target", FLOAT8)
def test_float8_saturates_when_asked(target):
    x, top = np.array([1e9, -np.inf, np.nan, 1.0], "float32"), float(ml_dtypes.finfo(target).max)

    def body(dst, src):
        ae.SetSaturationFlag(ae.SaturationMode.FLOAT, True)
        ae.Cast(dst, src, Mode.CAST_RINT, 4)

    same(on_core(body, np.zeros(4, target), x)[0], [top, -top, 0, 1])


def test_int32_to_float16_is_scaled():
    x, y = np.random.default_rng(0).integers(-(2**22), 2**22, (2, 300), "int32")
    scale, zeros = float(np.float16(0.0123)), np.zeros(300, "float16")

    def body(scaled, clipped, x, y):
        ae.SetDeqScale(0.0123)
        ae.Cast(scaled, x, Mode.CAST_NONE, 300)
        ae.AddDeqRelu(clipped, x, y, 300)
        for source in (x, y):  # which it leaves undefined
            ae.Duplicate(source, 0, 300)

    scaled, clipped, *_ = on_core(body, zeros, zeros, x, y, chip=A910)
    same(scaled, x * scale)
    same(clipped, np.maximum((x + y) * scale, 0))
    with pytest.warns(ae.KernelWarning, match="SetDeqScale"):
        on_core(lambda d, s: ae.Cast(d, s, Mode.CAST_NONE, 8), zeros, x, chip=A910)


@pytest.mark.parametrize("mode", [Mode.CAST_RINT, Mode.CAST_FLOOR, Mode.CAST_CEIL, Mode.CAST_ROUND, Mode.CAST_TRUNC])
def test_truncate_keeps_the_type(mode):
    x = values_of(BF16)[::8]
    same(on_core(lambda x: ae.Truncate(x, x, 8192, roundMode=mode), x)[0], model(x, BF16, mode))


@pytest.mark.parametrize(
    ("target", "mode", "count", "words"),
    [
        ("bfloat16", Mode.CAST_RINT, 8, "arch 2201 has no Cast from float16 to bfloat16"),
        ("int8", Mode.CAST_ODD, 8, "does not take CAST_ODD"),
        ("int4", Mode.CAST_RINT, 7, "in pairs"),
    ],
)
def test_what_a_chip_lacks_is_refused(target, mode, count, words):
    x = np.zeros(16, "float16")

    def body(dst, src):
        ae.Cast(dst.ReinterpretCast(target), src, mode, count)

    [(kind, message)] = faults_of(lambda: on_core(body, x, x, chip=A910))
    assert kind == "parameter"
    assert words in message
