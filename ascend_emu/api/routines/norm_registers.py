"""The normalisations of rows on chips with registers."""

import math
from typing import Any

from ascend_emu.api import reg
from ascend_emu.api.pointer import Pointer
from ascend_emu.api.reg.function import vector_function
from ascend_emu.api.routines.lanes import Row, Term, centred, loaded, of, squared, then, widened
from ascend_emu.dtypes import S32
from ascend_emu.isa.enums import CMPMODE, RoundMode
from ascend_emu.sizes.questions import LANES, floor_power

Optional = Pointer | None


def _where(x: Any, relation: CMPMODE, number: Any, every: reg.MaskReg) -> reg.MaskReg:
    reg.Compares(chosen := reg.MaskReg(), x, number, every, mode=relation)
    return chosen


def _folded_sum(along: Row, term: Term, ways: int, factor: float) -> Any:
    """The row's tail meets its head, each `ways` registers of that are summed, and then those sums. The terms are first
    scaled by a power of two, so that the sum cannot overflow."""
    every, head, whole = along.every, floor_power(along.width), 2 * floor_power(along.width - 1) or 1

    def scaled(at: Any, mask: reg.MaskReg) -> Any:
        return of(reg.Muls, term(at, mask), 1 / whole, mask)

    if along.width <= ways * LANES:
        return of(reg.Muls, along.sum(scaled), factor * whole, every)
    sums, left, place = of(reg.Duplicate, 0.0), reg.Counter(along.width - head), reg.RegTensor(S32)
    reg.Arange(place, 0)

    def group(i: Any, has_tail: bool) -> None:
        parts = [scaled((i * ways + k) * LANES, every) for k in range(ways)]
        for k, part in enumerate(parts if has_tail else ()):
            reg.Add(part, part, scaled(head + (i * ways + k) * LANES, reg.UpdateMask(left, S32)), every)
        total = along.everywhere(of(reg.Add, *parts, every) if ways > 1 else parts[0])
        reg.Select(sums, of(reg.Add, sums, total, every), sums, _where(place, CMPMODE.EQ, i % LANES, every))

    tailed = -(-(along.width - head) // (ways * LANES))
    for i in reg.range(tailed):
        group(i, True)
    for k in reg.range(head // (ways * LANES) - tailed):
        group(tailed + k, False)
    return of(reg.Muls, along.everywhere(sums), factor * whole, every)


def _inverse_root(x: Any, every: reg.MaskReg) -> Any:
    """One step of Newton's, and one that makes up for the errors of the quotient and the root."""

    def plus(start: Any, a: Any, b: Any) -> Any:
        reg.MulAddDst(start, a, b, every)
        return start

    def number(value: float) -> Any:
        return of(reg.Duplicate, value)

    quotient = of(reg.Div, number(1.0), x, every)
    y = of(reg.Sqrt, quotient, every)
    y = of(reg.Mul, y, plus(number(1.5), of(reg.Mul, of(reg.Muls, x, -0.5, every), y, every), y), every)
    residue = plus(number(1.0), of(reg.Muls, x, -1.0, every), quotient)
    residue = plus(residue, x, plus(quotient, of(reg.Muls, y, -1.0, every), y))
    y = plus(y, of(reg.Mul, residue, y, every), number(0.5))
    y = of(reg.Select, number(0.0), y, _where(x, CMPMODE.EQ, math.inf, every))
    return of(reg.Select, number(math.inf), y, _where(x, CMPMODE.EQ, 0.0, every))


@vector_function
def normalize(
    y: Pointer,
    x: Pointer,
    gamma: Optional,
    beta: Optional,
    means: Pointer,
    variances: Optional,
    rstds: Optional,
    rows: int,
    width: int,
    pitch: int,
    epsilon: float,
    measures: bool,
) -> None:
    """If it `measures`, it writes the means and the variances, and otherwise reads them."""
    along = Row(width)

    def one(row: Any) -> None:
        src = x + row * pitch
        if measures:
            along.put(means + row, mean := _folded_sum(along, loaded(src), 2, 1 / width))
            variance = _folded_sum(along, squared(centred(src, mean)), 2, 1 / width)
        elif variances is not None:
            mean, variance = along.get(means + row), along.get(variances + row)
        rstd = _inverse_root(of(reg.Adds, variance, epsilon, along.every), along.every)
        if rstds is not None:
            along.put(rstds + row, rstd)
        elif variances is not None:
            along.put(variances + row, variance)
        normal = then(centred(src, mean), reg.Mul, rstd)

        def term(at: Any, mask: reg.MaskReg) -> Any:
            if gamma is None or beta is None:
                return then(then(normal, reg.Mul, gamma), reg.Add, beta)(at, mask)
            reg.MulDstAdd(result := normal(at, mask), widened(gamma + at, mask), widened(beta + at, mask), mask)
            return result

        along.write(y + row * pitch, term)

    for row in reg.range(rows):
        one(row)


@vector_function
def layer_norm(
    y: Pointer,
    x: Pointer,
    gamma: Pointer,
    beta: Pointer,
    means: Pointer,
    variances: Pointer,
    residual: Optional,
    rows: int,
    pitch: int,
    epsilon: float,
    alpha: float,
) -> None:
    """Of x; or, for DeepNorm, of alpha * x + residual."""
    along, count = Row(pitch), of(reg.Duplicate, float(pitch))

    def one(row: Any) -> None:
        def given(at: Any, mask: reg.MaskReg) -> Any:
            value = widened(x + row * pitch + at, mask)
            if residual is not None:
                reg.Axpy(total := widened(residual + row * pitch + at, mask), value, alpha, mask)
            return value if residual is None else total

        along.put(means + row, mean := along.sum(then(given, reg.Div, count)))
        moved = then(given, reg.Sub, mean)
        along.put(variances + row, variance := along.sum(then(squared(moved), reg.Div, count)))
        root = of(reg.Sqrt, of(reg.Adds, variance, epsilon, along.every), along.every)
        along.write(y + row * pitch, then(then(then(moved, reg.Div, root), reg.Mul, gamma), reg.Add, beta))

    for row in reg.range(rows):
        one(row)


def by_logarithm(x: Any, epsilon: float, every: reg.MaskReg) -> Any:
    """1 / sqrt(x + epsilon)."""
    return of(reg.Exp, of(reg.Muls, of(reg.Ln, of(reg.Adds, x, epsilon, every), every), -0.5, every), every)


@vector_function
def rms_norm(y: Pointer, x: Pointer, gamma: Pointer, rows: int, width: int, pitch: int, epsilon: float) -> None:
    along = Row(width)

    def one(row: Any) -> None:
        term = loaded(x + row * pitch)
        rstd = by_logarithm(of(reg.Muls, along.sum(squared(term)), 1 / width, along.every), epsilon, along.every)
        along.write(y + row * pitch, then(then(term, reg.Mul, rstd), reg.Mul, gamma))

    for row in reg.range(rows):
        one(row)


@vector_function
def merge_lanes(
    mean: Pointer,
    variance: Pointer,
    means: Pointer,
    squares: Pointer,
    counts: Optional,
    width: int,
    heads: int,
    weight: float,
    ratio: float,
    weighs_means: bool,
    mean_factor: float,
    factor: float,
) -> None:
    """WelfordFinalize. Without `counts`, each lane has `weight`, and the first `heads` lanes `ratio` times that."""
    along = Row(width)

    def weighed(term: Term) -> Term:
        def product(at: Any, mask: reg.MaskReg) -> Any:
            whole = reg.RegTensor(S32)
            if counts is not None:
                reg.LoadAlign(whole, counts + at)
                trait = reg.CastTrait(mrgMode=reg.MaskMergeMode.ZEROING, roundMode=RoundMode.CAST_ROUND)
                return of(reg.Mul, term(at, mask), of(reg.Cast, whole, mask, trait), mask)
            reg.Arange(whole, at)
            x = of(reg.Muls, term(at, mask), weight, mask)
            return of(reg.Select, of(reg.Muls, x, ratio, mask), x, _where(whole, CMPMODE.LT, heads, mask))

        return product

    along.put(
        mean, centre := _folded_sum(along, weighed(loaded(means)) if weighs_means else loaded(means), 1, mean_factor)
    )
    along.put(variance, _folded_sum(along, then(weighed(squared(centred(means, centre))), reg.Add, squares), 1, factor))
