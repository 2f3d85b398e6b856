"""Seeded cases for an operator: every tiling key, the edges of blocks, repeats, tiles and cores, and odd values."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import ml_dtypes
import numpy as np

from ascend_emu.chips import CHIPS, Chip
from ascend_emu.dtypes import F16, FLOATS, DType
from ascend_emu.errors import InputError
from ascend_emu.testing.generation.edges import edges
from ascend_emu.testing.generation.forms import Form, Shape, of_rank
from ascend_emu.testing.generation.signatures import Probe
from ascend_emu.testing.inputs.calls import Call, Input
from ascend_emu.testing.inputs.targets import Target
from ascend_emu.testing.inputs.values import Filled, Range
from ascend_emu.testing.verdicts.case import Case, Suite

_FEW_CORES = 3  # a first, a middle and a last core show every edge, on a twentieth of the elements
_MOST_ELEMENTS = 1 << 22
_ROW = 200
_HUNTS = 2500
_EVERY_TRIPLE = 24**3 + 3  # of special values
_BROADCASTS: tuple[Shape, ...] = ((3, 5, 37), (5, 31, 773))
_HIGH_RANKS: tuple[Shape, ...] = ((2, 3, 2, 2, 2, 3, 2, 3), (23, 11, 5, 2, 2, 3, 2, 3))
_LONG_ROWS = (3, 2, 3, 33_001)  # each is several tiles, so that the axes outside it must be walked
_SCALARS = (0, 1, 2, 3, -1, -2, 0.5, -0.5, 4, 7, -3, 2.5, 100, -0.0, math.inf, -math.inf, math.nan)
_REFUSALS = (ValueError, AssertionError, NotImplementedError)  # any other error in a tiling is a case that fails


def generate(target: Target, chip: Chip, seed: int = 0) -> Suite:
    return _Generator(target, chip, seed).run()


class _Generator:
    def __init__(self, target: Target, chip: Chip, seed: int) -> None:
        self.target, self.op, self.chip, self.seed = target, target.load(), chip, seed
        self.probe = Probe(self.op, chip)
        self.cases: dict[str, Case] = {}
        self.keys: set[int] = set()
        self.refused: dict[str, str] = {}

    def run(self) -> Suite:
        notes = []
        for call in self.probe.examples:
            self._example(replace(call, seed=self.seed))
        try:
            self.probe.survey()
        except InputError:
            if not self.cases:
                raise
            notes.append("only its examples are run: their shapes follow no known relation")
        else:
            self._cover()
        if left_out := self.probe.left_out:
            notes.append(
                f"not tested: it does not refuse these calls, but faults or is wholly wrong on them: "
                f"{'; '.join(left_out[:4])}{f' and {len(left_out) - 4} more' if len(left_out) > 4 else ''}"
            )
        if self.refused:
            spelled, reason = next(iter(self.refused.items()))
            notes.append(f"it refused {len(self.refused)} generated calls, such as {spelled} ({reason})")
        if untried := self._untried():
            notes.append(f"only the default is tested of {', '.join(untried)}; give other values in examples=")
        unreached = {key: self.op.meanings.get(key, "") for key in self._missing()}
        reached = [key for key in self.op.kernels if key in self.keys]
        return Suite(self.op.name, list(self.cases.values()), notes, reached, unreached, True)

    def _untried(self) -> list[str]:
        """A kernel could ignore these attributes, and pass."""
        return [
            name
            for name, each in self.op.signature.parameters.items()
            if each.kind is each.KEYWORD_ONLY
            and all(case.call.attrs.get(name, each.default) == each.default for case in self.cases.values())
        ]

    def _missing(self) -> list[int]:
        """The keys that no case reaches, but for those that the same cases reach on another kind of chip."""
        others = {each.arch: each for each in CHIPS if each.arch != self.chip.arch}.values()
        missing = self.op.kernels.keys() - self.keys
        for case, other in itertools.product(self.cases.values(), others):
            if missing and (plan := self.probe.plan_for(case.call.specs(), case.call.attrs, other)):
                missing.discard(plan.key)
        return sorted(missing)

    def _cover(self) -> None:
        probe = self.probe
        self.few = replace(self.chip, cores=min(self.chip.cores, _FEW_CORES))
        large = self._grown(probe.form, _MOST_ELEMENTS // 4)
        if not (plan := probe.plan(probe.form, large, self.few)) or plan.block_dim > self.few.cores:
            self.few = self.chip
        for turn, dtypes in enumerate(probe.signatures):
            form = replace(probe.form, dtypes=dtypes)
            self._thoroughly(form)
            if turn < 2:
                self._add(form, self._every_core(form), chip=self.chip)
                self._add(form, (), chip=self.chip)
            self._vary(dtypes, turn)
        self._hunt()

    def _thoroughly(self, form: Form) -> None:
        self._values(form)
        for itemsize in {form.dtypes[0].itemsize, max(dtype.itemsize for dtype in form.dtypes)}:
            block, repeat = 32 // itemsize, 256 // itemsize
            for length in (1, block - 1, block, block + 1, repeat, repeat + 1, 2 * repeat - 1):
                self._add(form, (length,) if self.probe.elementwise else (4, length))
        unit, limit = self._unit(form), self._deep(form)
        if self.probe.elementwise:
            for size in (255 * repeat, 256 * repeat + 1):  # one instruction takes at most 255 repeats
                self._add(form, (size,), chip=replace(self.few, cores=1) if self.few != self.chip else None)
        else:
            self._add(form, (2, 2049))
            for edge in edges(lambda n: self.probe.plan(form, self._fit(form, (n, _ROW)), self.few), limit // _ROW):
                self._add(form, (edge - 1, _ROW))
                self._add(form, (edge, _ROW))
        rows = () if self.probe.elementwise else (2,)
        for edge in edges(lambda n: self.probe.plan(form, self._ranked((*rows, n * unit)), self.few), limit // unit):
            self._add(form, (*rows, (edge - 1) * unit))
            self._add(form, (*rows, edge * unit))
        self._add(form, self._grown(form, limit))

    def _values(self, form: Form) -> None:
        count = len(form.dtypes)
        self._add(form, self._grown(form, 4099), chip=self.chip)
        if self.probe.elementwise:
            self._add(form, (_EVERY_TRIPLE,), ["wide"] * count)
            self._add(form, (_EVERY_TRIPLE,), ["special"] * count)
            self._add(form, (4099,), [Range(-100, 100) if dtype in FLOATS else "" for dtype in form.dtypes])
        else:
            for fills in zip(*map(_row_fills, form.dtypes), strict=True):
                self._add(form, (67, 9), fills)
        # A kernel may read a lone element and branch on it.
        for place in (n for n, relation in enumerate(form.relations) if relation in ("single", "rank 0")):
            dtype = form.dtypes[place]
            for value in _SCALARS if dtype in FLOATS else (*(v for v in _SCALARS if type(v) is int), *_extremes(dtype)):
                others = ["wide" if self.probe.elementwise else ""] * count
                self._add(form, self._grown(form, 2053), [*others[:place], Range(value, value), *others[place + 1 :]])

    def _vary(self, dtypes: tuple[DType, ...], turn: int) -> None:
        """Each variant goes to one signature in turn, and to any other for which it leads to another kernel."""
        probe, looped = self.probe, False
        keys = {probe.key(replace(probe.form, dtypes=dtypes)), None}
        for number, variant in enumerate(probe.variants):
            form = replace(variant, dtypes=dtypes)
            if (key := probe.key(form)) not in keys:
                keys.add(key)
                self._thoroughly(form)
            shapes: tuple[Shape, ...] = _BROADCASTS if number % len(probe.signatures) == turn else ()
            if not looped and any("axes" in relation for relation in form.relations):
                looped, shapes = True, (*_BROADCASTS, *_HIGH_RANKS)
                shapes += (_LONG_ROWS,) if turn == 0 and probe.elementwise else ()
            elif shapes and any("axes" in relation for relation in form.relations):
                shapes = (*shapes, *_HIGH_RANKS)
            for shape in shapes:
                self._add(form, shape)
        if turn == 0:
            for shape in (_BROADCASTS[0], _HIGH_RANKS[0]):
                self._add(probe.form, shape)

    def _hunt(self) -> None:
        """Look for the keys that are still missing among shapes of every rank and size."""
        forms, missing = [self.probe.form, *self.probe.variants], self._missing()
        signatures = self.probe.signatures
        for n, bits in enumerate(np.random.PCG64(0).random_raw((_HUNTS, 11)).tolist()):
            if self.keys.issuperset(missing):
                return
            form = replace(forms[bits[0] % len(forms)], dtypes=signatures[bits[1] % len(signatures)])
            rank, width = 1 + bits[2] % (2 if n % 2 else 8), min(8 + n // 50, _MOST_ELEMENTS.bit_length() - 1)
            shape = self._fit(form, tuple(_extent(each, width // rank) for each in bits[3 : 3 + rank]))
            if (plan := self.probe.plan(form, shape)) and plan.key not in self.keys:
                self._add(form, shape, chip=self.chip)

    def _example(self, call: Call) -> None:
        """As it is given, and with odd values in the inputs whose values neither it nor the domain fixes."""
        if plan := self.probe.plan_for(call.specs(), call.attrs, self.chip):
            self.keys.add(plan.key)
        choices: list[Sequence[Input]] = [
            [self.probe.filled(name, each.spec, fill) for fill in ("", *_row_fills(each.spec.dtype))]
            if isinstance(each, Filled) and not each.fill
            else [each] * (1 + len(_row_fills(F16)))
            for name, each in zip(self.op.inputs, call.inputs, strict=True)
        ]
        for inputs in zip(*choices, strict=True):
            self._keep(replace(call, inputs=inputs), self.chip)

    def _add(self, form: Form, shape: Shape, fills: Sequence[Range | str] = (), chip: Chip | None = None) -> None:
        chip, shape = chip or self.few, self._fit(form, shape)
        if plan := self.probe.plan(form, shape, chip):
            self.keys.add(plan.key)
            if plan.block_dim == 1 and plan == self.probe.plan(form, shape):
                chip = self.chip
        elif isinstance(self.probe.refusal, _REFUSALS):
            self.refused[form.spell(shape)] = str(self.probe.refusal)
            return
        self._keep(self.probe.call(form, shape, fills, self.seed), chip)

    def _keep(self, call: Call, chip: Chip) -> None:
        case = Case(self.target, call, self.chip, self.op.name, cores=None if chip == self.chip else chip.cores)
        self.cases.setdefault(case.name, case)

    def _ranked(self, shape: Shape) -> Shape:
        ranks = [rank for rank in self.probe.ranks if rank or not shape]
        return of_rank(shape, min(ranks, key=lambda rank: (abs(rank - len(shape)), -rank)))

    def _fit(self, form: Form, shape: Shape) -> Shape:
        """The nearest shape that the operator takes: of another rank, or with another last extent."""
        shape = self._ranked(shape)
        rounded = ((*shape[:-1], -(-shape[-1] // 2**n) * 2**n) for n in range(18 if shape else 0))
        for each in (*rounded, shape[:-1] + self.probe.shape[-1:]):
            if self.probe.plan(form, each) or not isinstance(self.probe.refusal, _REFUSALS):
                return each
        return shape

    def _unit(self, form: Form) -> int:
        """What the last extent must be a multiple of."""
        return self._fit(form, (2, 1))[-1]

    def _grown(self, form: Form, size: int) -> Shape:
        return self._fit(form, (size,) if self.probe.elementwise else (size // _ROW + 1, _ROW))

    def _deep(self, form: Form) -> int:
        """A size at which one input alone fills each core's UB, so that every buffer is used again."""
        return min(self.few.cores * self.chip.ub_bytes // form.dtypes[0].itemsize, _MOST_ELEMENTS // 4) + 77

    def _every_core(self, form: Form) -> Shape:
        shapes = [self._grown(form, 3**n + 8) for n in range(7, 14)]
        return max(shapes, key=lambda shape: getattr(self.probe.plan(form, shape), "block_dim", 0))


def _row_fills(dtype: DType) -> list[Range | str]:
    """Odd values for an operator that combines elements: one kind at a time, and none whose square overflows."""
    if dtype not in FLOATS:
        return ["", "", "", "wide", "special"]
    least, large = float(ml_dtypes.finfo(dtype).smallest_subnormal), 100.0 if dtype == F16 else 1e12
    with_extras = [(0.0, -0.0, least, -least), (math.nan,), (math.inf, -math.inf)]
    return [*(Range(-4, 4, extras) for extras in with_extras), Range(-large, large), Range(-1 / large, 1 / large)]


def _extremes(dtype: DType) -> tuple[int, ...]:
    return (int(np.iinfo(dtype).max),) if dtype.kind in "iu" else ()


def _extent(bits: int, width: int) -> int:
    """A power of two, or any number, of at most `width` bits."""
    power = 1 << (bits >> 1) % (max(width, 2) + 1)
    return power if bits & 1 else 1 + (bits >> 20) % power
