"""Inputs for the operators, and what their results must be: worked out here in NumPy, step by step."""

from importlib import import_module

import ml_dtypes
import numpy as np
from numpy.testing import assert_array_equal

from ascend_emu import kernels

F16, BF16, F32 = map(np.dtype, (np.float16, ml_dtypes.bfloat16, np.float32))
FLOATS = [F16, BF16, F32]
A950, A910B, A310B = CHIPS = ["Ascend950PR", "Ascend910B1", "Ascend310B1"]
KEYS = {name: import_module(f"ascend_emu.tiling.{name}").KEYS for name in kernels.__all__}


def draw(name, shapes, dtypes, seed=0):
    rng = np.random.default_rng(seed)
    if dtypes[0].kind in "iu":
        limits = np.iinfo(dtypes[0])
        ranges = [(limits.min, limits.max), (max(limits.min, -2), 12)]
        return [
            np.asarray(rng.integers(*limits, shape, dtype, endpoint=True))
            for limits, shape, dtype in zip(ranges, shapes, dtypes, strict=False)
        ]
    ranges = {"pow": [(0.1, 6), (-4, 4)], "lerp": [(-4, 4), (-4, 4), (-0.5, 1.5)]}.get(name, [(-6, 6)] * 2)
    return [
        np.asarray(rng.uniform(*limits, shape)).astype(dtype)
        for limits, shape, dtype in zip(ranges, shapes, dtypes, strict=False)
    ]


def fma(a, b, c):
    """Rounded once: the float64 sum is made odd where it is inexact, so that rounding it again is harmless."""
    product, c = np.broadcast_arrays(np.float64(a) * np.float64(b), np.float64(c))
    total = np.asarray(product + c)
    part = total - product
    error = (product - (total - part)) + (c - part)
    nudged = np.nextafter(total, np.where(error > 0, np.inf, -np.inf))
    return np.where((abs(error) > 0) & (total.view(np.int64) % 2 == 0), nudged, total).astype(F32)


@np.errstate(all="ignore")
def lerp_bits(start, end, weight, chip):
    a, b, w = (each.astype(F32) for each in (start, end, weight))
    multiply_add = fma if chip == A950 else lambda x, y, z: x * y + z
    return np.where(w < 0.5, multiply_add(w, b - a, a), multiply_add(w - 1, b - a, b)).astype(start.dtype)


def integer_power(base, exponent):
    def power(x, b):
        return pow(x, b, 2**64) if b >= 0 or abs(x) == 1 else 0

    return np.asarray(np.frompyfunc(power, 2, 1)(base.astype(object), exponent.astype(object)), np.uint64).astype(
        base.dtype
    )


@np.errstate(all="ignore")
def ulps(actual, expected, scale=None):
    """The largest error, in units of the last place of `scale`. NaN and infinity must match."""
    actual, limits = np.asarray(actual), ml_dtypes.finfo(actual.dtype)
    wide, rounded = actual.astype(np.float64), expected.astype(actual.dtype).astype(np.float64)
    finite = np.isfinite(rounded)
    assert_array_equal(wide[~finite], rounded[~finite])
    size = np.maximum(abs(expected if scale is None else scale), float(limits.smallest_normal))
    return np.max(abs(wide - expected) / (2 ** np.floor(np.log2(size)) * float(limits.eps)), where=finite, initial=0)


def assert_same_bits(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    a, b = (
        np.where(each != each, np.full((), "nan", float).astype(each.dtype), each) if each.dtype in FLOATS else each
        for each in (actual, expected)
    )
    assert_array_equal(a.view(f"u{a.itemsize}"), b.view(f"u{b.itemsize}"))


def run_and_judge(name, inputs, chip):
    op = getattr(kernels, name)
    actual, expected, chip = op(*inputs, chip=chip), op.reference(*inputs), str(chip)
    if name == "relu_v2":
        assert_same_bits(actual[0], expected[0].astype(inputs[0].dtype))
        assert_same_bits(actual[1], expected[1])
        return
    assert actual.shape == np.broadcast_shapes(*(each.shape for each in inputs))
    assert actual.dtype == (F32 if name == "silu_grad" and inputs[0].dtype != inputs[1].dtype else inputs[0].dtype)
    rounded_once = 0.51  # a 16-bit result that was computed in float32
    if name == "lerp":
        assert_same_bits(actual, lerp_bits(*inputs, chip))
    elif name == "silu":
        assert ulps(actual, expected) <= (rounded_once if actual.dtype == BF16 else 4)
    elif name == "silu_grad":  # the gradient crosses zero, so its error is measured against dy
        assert ulps(actual, expected, abs(inputs[0].astype(float)) + abs(expected)) <= (
            16 if actual.dtype == F32 else rounded_once
        )
    elif actual.dtype in FLOATS:
        assert ulps(actual, expected) <= (rounded_once if actual.dtype != F32 else 3.5 if chip == A950 else 16)
    else:
        assert_same_bits(actual, expected)
