"""Run-time scalars follow C. Expected values are C's, worked out by hand or with ctypes."""

import ctypes

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ascend_emu as ae


def evaluate(asc, formula, *arguments):
    """What a compile-time function gives for run-time arguments."""
    results = []

    @asc.jit
    def kernel(a, b):
        results.append(formula(a, b).native)

    kernel[1](*arguments)
    return results[0]


@pytest.mark.parametrize(
    "formula, a, b, expected",
    [
        (lambda n, _: n / 2, -7, 0, -3),
        (lambda n, _: n // 2, -7, 0, -3),
        (lambda n, _: n % 3, -7, 0, -1),
        (lambda n, _: 7 // n, -2, 0, -3),
        (lambda f, _: f // 2, 3.0, 0, 1.5),
        (lambda n, _: n * 1.5, 10, 0, 10),
        (lambda n, _: 1.5 * n, 10, 0, 10),
        (lambda n, f: n * f, 10, 2.9, 20),
        (lambda n, f: f * n, 10, 2.5, 25.0),
        (lambda n, _: n < 2.5, 2, 0, False),
        (lambda n, _: n + 1, 2**31 - 1, 0, -(2**31)),
        (lambda n, wide: n + wide, 1, np.int64(2**32), 1),
        (lambda n, wide: wide + n, 1, np.int64(2**32), 2**32 + 1),
        (lambda f, _: f + 1, 2.0**24, 0, 2.0**24),
        (lambda f, _: f != f, float("nan"), 0, False),
        (lambda f, _: 1 / f, -0.0, 0, -np.inf),
        (lambda n, _: n.ceildiv(4), 9, 0, 3),
        (lambda flag, _: flag * 100 * 2, True, 0, -56),
    ],
)
def test_arithmetic(asc, formula, a, b, expected):
    assert evaluate(asc, formula, a, b) == expected


INT32 = st.integers(-(2**31), 2**31 - 1)


@given(INT32, INT32.filter(bool))
def test_division_and_products_are_c_s(asc, a, b):
    quotient, remainder = (evaluate(asc, formula, a, b) for formula in (lambda a, b: a / b, lambda a, b: a % b))
    assert ctypes.c_int32(quotient * b + remainder).value == a
    assert abs(remainder) < abs(b)
    assert remainder * a >= 0
    assert evaluate(asc, lambda a, b: a * b, a, b) == ctypes.c_int32(a * b).value


def test_where_a_constant_becomes_a_run_time_value(asc):
    @asc.jit
    def halve(n):
        return n / 2

    @asc.jit
    def halve_constant(n: asc.ConstExpr[int]):
        return n // 2

    @asc.jit
    def minus_seven():
        return -7

    @asc.jit
    def kernel(out, n, constant: asc.ConstExpr[int]):
        y = asc.GlobalTensor()
        y.set_global_buffer(out)
        y.set_value(0, constant // 2)
        y.set_value(1, halve(constant))
        y.set_value(2, halve_constant(constant))
        y.set_value(3, minus_seven() // 2)
        y.set_value(4, (-7 if n > 0 else 0) // 2)
        y.set_value(5, n and 5)
        for i in range(-7, -6):
            y.set_value(6, i // 2)
        for i in asc.static_range(-7, -6):
            y.set_value(7, i // 2)
        for _ in range(4, 0, -1):
            y.set_value(8, 1)
        values = asc.array(asc.int8, 4, fill_value=100)
        values[n] = values[0] + 100
        y.set_value(9, values[n])

    out = np.zeros(10, np.int32)
    kernel[1](out, 3, -7)
    assert list(out) == [-4, -3, -4, -3, -3, 1, -3, -4, 0, -56]


def test_not_gives_a_run_time_value_and_a_lone_result_is_unpacked(asc):
    results = []

    @asc.jit
    def negated(n):
        return (not n,)

    @asc.jit
    def kernel(n):
        results.extend([(not n).cast(asc.int32).native, negated(n + 1).native])

    kernel[1](0)
    assert results == [1, False]


def test_dividing_by_zero_is_a_fault_at_its_line(asc):
    with pytest.raises(ae.KernelFault, match="divided by zero"):
        evaluate(asc, lambda a, b: a // b, 1, 0)


def test_each_core_has_its_own_copy_of_a_struct(asc):
    from asc.language.core.struct import Field, Struct, StructField

    class Inner(Struct):
        step = Field(dtype=asc.int16, default=0)

    class Outer(Struct):
        inner = StructField(Inner)
        start = Field(dtype=asc.int32)

    @asc.jit
    def kernel(out, config):
        config.start = config.start + config.inner.step / 2
        y = asc.GlobalTensor()
        y.set_global_buffer(out + asc.get_block_idx() * 16)
        y.set_value(0, config.start)

    config, out = Outer(start=100), np.zeros((2, 16), np.int32)
    config.inner.step = -7
    kernel[2](out, config)
    assert list(out[:, 0]) == [97, 97]
    assert (config.start, Outer(start=0).inner.step) == (100, 0)
