"""Finding out which calls an operator takes, by asking its `outputs`, `tiling` and `reference`.

An operator that refuses wrong dtypes or shapes is taken at its word. One that refuses nothing has made no promise,
so its kernel is tried on a small input, and a form on which it faults or is wholly wrong is left out with a note.
"""

import itertools
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ascend_emu.chips import Chip
from ascend_emu.dtypes import ALL, BF16, BOOL, F16, F32, F64, S32, S64, U8, DType, Spec
from ascend_emu.errors import InputError
from ascend_emu.runtime.operator import Operator
from ascend_emu.runtime.plan import Plan
from ascend_emu.testing.generation.forms import ABSENT, RELATIONS, Form, Shape, of_rank
from ascend_emu.testing.inputs.calls import Call, required, several
from ascend_emu.testing.inputs.values import Filled, Range
from ascend_emu.testing.verdicts.trial import reference

_USUAL: tuple[DType, ...] = (F32, F16, BF16, S32)
_DTYPES = (*_USUAL, *(dtype for dtype in ALL if dtype not in _USUAL))
_SHAPES: tuple[Shape, ...] = ((2, 3, 256), (6, 256), (2048,), (2, 3, 4, 64), (2, 3, 4, 5, 64), (8, 4096), (1 << 17,))
_MOST_GUESSES, _MOST_TRIALS = 40_000, 150
_WORKS = 0.6  # the share of roughly right elements above which a kernel is taken to be meant for a form


class Probe:
    def __init__(self, op: Operator, chip: Chip) -> None:
        self.op, self.chip = op, chip
        self.refusal: Exception | None = None  # the latest
        self.left_out: list[str] = []
        self.examples = [Call.parse(op, text.split()) for text in op.examples]
        if unknown := op.domain.keys() - set(op.inputs):
            raise InputError(f"the domain of {op.name} names {min(unknown)!r}, which is not one of its inputs")

    def survey(self) -> None:
        """Sets `form` and `shape`, one call that works, and the ways in which a call may differ from it."""
        self.form, self.shape = self._first_call()
        self.elementwise = self._is_elementwise()
        self.signatures = self._signatures()
        self.variants = self._variants()
        self.ranks = [rank for rank in range(9) if self._takes_rank(rank)]

    def plan(self, form: Form, shape: Shape, chip: Chip | None = None) -> Plan | None:
        return self.plan_for(form.specs(shape), form.attrs, chip or self.chip)

    def call(self, form: Form, shape: Shape, fills: Sequence[Range | str] = (), seed: int = 0) -> Call:
        each = zip(self.op.inputs, form.specs(shape), fills or [""] * len(form.dtypes), strict=True)
        return Call(
            tuple(self.filled(name, spec, fill) if spec else None for name, spec, fill in each), form.attrs, seed
        )

    def filled(self, name: str, spec: Spec, fill: Range | str) -> Filled:
        bounds = self.op.domain.get(name)
        return Filled(spec, Range(bounds[0], bounds[1], tuple(bounds[2:])) if bounds else fill)

    def plan_for(self, specs: list[Spec | None], attrs: dict[str, Any], chip: Chip) -> Plan | None:
        try:
            return self.op.tiling(*specs, chip=chip, **attrs)
        except Exception as error:  # users refuse with assert, KeyError or a failed unpacking as well
            self.refusal = error
            return None

    def takes(self, form: Form, shape: Shape) -> bool:
        """Whether the tiling takes this call, and the reference too, with outputs of the same shapes."""
        if not self.plan(form, shape):
            return False
        try:
            inputs = self.call(form, shape).arrays(self.op)
            shapes = [each.shape for each in several(self.op.outputs(*inputs, **form.attrs))]
            return not self.op.reference or [each.shape for each in reference(self.op, inputs, form.attrs)] == shapes
        except Exception:
            return False

    def _score(self, form: Form, shape: Shape) -> float:
        """The share of the first output that the kernel gets roughly right, or -1 if it does not finish."""
        try:
            inputs = self.call(form, shape).arrays(self.op)
            with warnings.catch_warnings(action="ignore"):
                got = several(self.op(*inputs, chip=self.chip, threads=1, **form.attrs))[0].astype(F64)
                wanted = reference(self.op, inputs, form.attrs)[0].astype(F64) if self.op.reference else got
                return float(np.isclose(got, wanted, 0.05, 0.01, equal_nan=True).mean())
        except Exception:
            return -1

    def _works(self, form: Form, shape: Shape) -> bool:
        if not (works := self._score(form, shape) > _WORKS):
            self.left_out.append(form.spell(shape))
        return works

    def _first_call(self) -> tuple[Form, Shape]:
        planned = (guess for guess in itertools.islice(self._guesses(), _MOST_GUESSES) if self.plan(*guess))
        first = next(planned, None)
        if not first:
            raise InputError(
                f"found no call that {self.op.name} takes on {self.chip}: {self._likeliest_refusal()}\n"
                'If its shapes are unusual, give it examples=["float16:8x128 float16:128 eps=1e-5"]'
            )
        taken = (guess for guess in itertools.islice(itertools.chain([first], planned), 2000) if self.takes(*guess))
        best, best_score = first, -2.0
        for guess in itertools.islice(taken, _MOST_TRIALS):
            if (self._checks_dtypes(*guess) and self._checks_shapes(*guess) and len(self.op.inputs) > 1) or (
                score := self._score(*guess)
            ) > _WORKS:
                return guess
            if score > best_score + 0.1:
                best, best_score = guess, score
        return best

    def _likeliest_refusal(self) -> Exception | None:
        """That of the tiling, if any guess gets so far."""
        for form, shape in itertools.islice(self._guesses(), 500):
            with suppress(Exception):
                self.op.outputs(*form.specs(shape), **form.attrs)
                self.plan(form, shape)
                break
        else:
            self.plan(*next(self._guesses()))
        return self.refusal

    def _guesses(self) -> Iterator[tuple[Form, Shape]]:
        """The forms of the examples, then all others, the likeliest first."""
        for call in self.examples:
            specs = call.specs()
            shape = max((spec.shape for spec in specs if isinstance(spec, Spec)), key=len, default=())
            relations = tuple(_relation(spec, shape) for spec in specs)
            if all(relations):
                yield Form(tuple(getattr(spec, "dtype", F32) for spec in specs), relations, call.attrs), shape
        attrs, others = self.examples[0].attrs if self.examples else {}, len(self.op.inputs) - 1
        for unusual_shapes, unusual_dtypes in ((0, 0), (1, 0), (0, 1), (1, 1)):
            for dtypes, shape in itertools.product(_dtype_guesses(others, unusual_dtypes), _SHAPES):
                for relations in _relation_guesses(others, unusual_shapes):
                    yield Form(dtypes, ("same", *relations), attrs), shape

    def _checks_dtypes(self, form: Form, shape: Shape) -> bool:
        return not all(self.plan(_retyped(form, dtype), shape) for dtype in ALL if dtype not in (F64, BOOL))

    def _checks_shapes(self, form: Form, shape: Shape) -> bool:
        specs = form.specs(shape)
        odd = ([*specs[:n], Spec((7, 11), dtype), *specs[n + 1 :]] for n, dtype in enumerate(form.dtypes) if n)
        return not any(self.plan_for(each, form.attrs, self.chip) for each in odd)

    def _signatures(self) -> list[tuple[DType, ...]]:
        form, shape, count = self.form, self.shape, len(self.form.dtypes)
        strict, found, keys = self._checks_dtypes(form, shape), [form.dtypes], {self.key(form)}
        for other in (_retyped(form, dtype) for dtype in _DTYPES if dtype != form.dtypes[0]):
            key = self.key(other)
            promised = key is not None and (strict or key not in keys)
            if promised or (other.dtypes[0] in _USUAL and self.takes(other, shape) and self._works(other, shape)):
                found.append(other.dtypes)
                keys.add(key)
        leading = [dtypes[0] for dtypes in found]
        pool = [*leading, *(dtype for dtype in (F32, S32, S64) if dtype not in leading)]
        for dtypes in itertools.islice(itertools.product(leading, *[pool] * (count - 1)), 3000):
            if (key := self.key(replace(form, dtypes=dtypes))) is not None and key not in keys:
                found.append(dtypes)
                keys.add(key)
        return found

    def _variants(self) -> list[Form]:
        """Other relations between the shapes, absent inputs, flipped switches and the examples' attributes."""
        form, shape, needed = self.form, self.shape, required(self.op)
        strict, seen, found = self._checks_shapes(form, shape), [form.specs(shape)], []
        for relations in _changed(form.relations):
            other = replace(form, relations=relations)
            if other.specs(shape) not in seen and self.takes(other, shape):
                seen.append(other.specs(shape))
                if strict or self.key(other) != self.key(form) or self._works(other, shape):
                    found.append(other)
        optional = [n for n, name in enumerate(self.op.inputs) if name not in needed]
        found += [replace(form, relations=_with(form.relations, {n}, ABSENT)) for n in optional]
        parameters = self.op.signature.parameters.items()
        switches = [{name: not each.default} for name, each in parameters if isinstance(each.default, bool)]
        changes = [form.attrs | each for each in (*switches, *(call.attrs for call in self.examples))]
        return found + [replace(form, attrs=attrs) for attrs in changes if attrs != form.attrs]

    def key(self, form: Form) -> int | None:
        plan = self.plan(form, self.shape)
        return plan.key if plan else None

    def _takes_rank(self, rank: int) -> bool:
        if rank == len(self.shape):
            return True
        shape = of_rank((2,) * (rank - 1) + self.shape[-1:], rank)
        return self.takes(self.form, shape) and (self.elementwise or self._works(self.form, shape))

    def _is_elementwise(self) -> bool:
        """Whether a change to one element of the first input changes only that element of the first output."""
        if not self.op.reference or not set(self.form.relations) <= {"same", "single", "rank 0"}:
            return False
        try:
            inputs = self.call(self.form, self.shape).arrays(self.op)
            before = reference(self.op, inputs, self.form.attrs)[0].astype(F64)
            inputs[0].flat[1] = 100
            after = reference(self.op, inputs, self.form.attrs)[0].astype(F64)
        except Exception:
            return False
        changed = np.flatnonzero((before != after) & ~(np.isnan(before) & np.isnan(after)))
        return before.shape == self.shape and set(changed) <= {1}


def _relation(spec: Any, shape: Shape) -> str:
    if spec is None:
        return ABSENT
    return next((name for name, follow in RELATIONS.items() if follow(shape) == getattr(spec, "shape", (1,))), "")


def _retyped(form: Form, dtype: DType) -> Form:
    return replace(form, dtypes=tuple(dtype if each == form.dtypes[0] else each for each in form.dtypes))


def _dtype_guesses(others: int, unusual: int) -> Iterator[tuple[DType, ...]]:
    for first in _USUAL if unusual else _DTYPES:
        mixed = itertools.product(dict.fromkeys((first, F32, S32, S64, BOOL, U8)), repeat=others)
        yield from ((first, *rest) for rest in itertools.islice(mixed, unusual, 200 if unusual else 1))


def _relation_guesses(others: int, unusual: int) -> Iterator[tuple[str, ...]]:
    usual = ("same", "last")
    choices = itertools.product(RELATIONS if unusual else usual, repeat=others)
    return (each for each in itertools.islice(choices, 100) if unusual != (set(each) <= set(usual)))


def _with(relations: tuple[str, ...], places: set[int], relation: str) -> tuple[str, ...]:
    return tuple(relation if n in places else each for n, each in enumerate(relations))


def _changed(relations: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """One input at a time, then all but the first; never all, so that the leading shape stays."""
    if rest := set(range(1, len(relations))):
        for places in (*({n} for n in reversed(range(len(relations)))), rest):
            yield from (_with(relations, places, relation) for relation in RELATIONS)
        yield ("even axes", *["odd axes"] * len(rest))
