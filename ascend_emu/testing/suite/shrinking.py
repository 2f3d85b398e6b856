"""Making a failing case as small as it can be while it still fails in the same way."""

from collections.abc import Iterator
from dataclasses import replace

from ascend_emu.dtypes import Spec
from ascend_emu.testing.casefiles.goldens import GoldenFiles
from ascend_emu.testing.generation.probe import Probe
from ascend_emu.testing.inputs.values import Filled, Range
from ascend_emu.testing.verdicts.case import Case
from ascend_emu.testing.verdicts.results import Result

_MOST_RUNS = 80
_LARGE, _MOST_ELEMENTS = 1 << 20, 1 << 26  # cases that are large are tried only until so many elements have been run
_LADDER = (1, 2, 3, 8, 9, 17, 33, 65, 72, 129)


def shrink(case: Case, result: Result) -> Result | None:
    """The result of a smaller case with the same key and the same kind of failure, if there is one."""
    if isinstance(case.expected, GoldenFiles) or case.is_walk or "output_shapes" in case.call.attrs:
        return None
    search = _Search(case, result)
    found = [search.minimum()]
    for constants in _worst_element_alone(search.case, search.result):
        if search.attempt(constants):
            found.append(search.minimum())
    smallest = min(found, key=lambda each: each.size)
    return None if smallest.call.inputs == case.call.inputs else smallest.run()


class _Search:
    def __init__(self, case: Case, result: Result) -> None:
        self.case, self.result, self.runs, self.elements = case, result, 0, 0

    def minimum(self) -> Case:
        if self.case.size > _LARGE:
            self._reduce_each()
        self.attempt(_flattened(self.case))
        self._reduce_each()
        self.attempt(_squeezed(self.case))
        self.attempt(replace(self.case, cores=None))
        self.runs = 0
        return self.case

    def attempt(self, case: Case) -> bool:
        if self.runs >= _MOST_RUNS or (case.size > _LARGE and self.elements + case.size > _MOST_ELEMENTS):
            return False
        self.runs, self.elements = self.runs + 1, self.elements + case.size
        case = replace(case, call=Probe(case.target.load(), case.chip, case.call.seed).refitted(case.call))
        if _symptom(result := case.run(trace=False)) != _symptom(self.result):
            return False
        self.case, self.result = case, result
        return True

    def _reduce_each(self) -> None:
        for extent in sorted({n for each in _tensors(self.case) for n in each.spec.shape}, reverse=True):
            self._reduce(extent)

    def _reduce(self, extent: int) -> None:
        """Equal extents shrink together, which keeps the relations between the inputs' shapes."""
        start, passing, failing = self.case, 0, extent
        ragged_alike = (2**n + extent % 2**n for n in range(7, extent.bit_length() - 1))
        for small in (each for each in (*_LADDER, *ragged_alike) if each < extent):
            if self.attempt(_resized(start, extent, small)):
                failing = small
                break
            passing = small
        for unit in (64, 8, 1):  # whole repeats at a time first: that keeps a ragged tail, or an alignment rule
            while failing - passing > unit:
                middle = failing - max((failing - passing) // 2 // unit, 1) * unit
                if self.attempt(_resized(start, extent, middle)):
                    failing = middle
                else:
                    passing = middle


def _symptom(result: Result) -> object:
    faults = {fault.kind for fault in result.faults if fault.severity == "error"}
    return result.status, result.key, faults, [each.ok for each in result.outputs]


def _tensors(case: Case) -> list[Filled]:
    return [each for each in case.call.tensors() if isinstance(each, Filled)]


def _with(case: Case, tensors: list[Filled]) -> Case:
    rest = iter(tensors)
    call = case.call.with_tensors(next(rest) if isinstance(each, Filled) else each for each in case.call.tensors())
    return replace(case, call=call, title="")


def _reshaped(tensor: Filled, shape: tuple[int, ...]) -> Filled:
    return replace(tensor, spec=Spec(shape, tensor.spec.dtype))


def _resized(case: Case, old: int, new: int) -> Case:
    return _with(case, [_reshaped(t, tuple(new if n == old else n for n in t.spec.shape)) for t in _tensors(case)])


def _flattened(case: Case) -> Case:
    """Only if the shapes are alike, since an operator might not refuse a relation that it was not written for."""
    if len({t.spec.shape for t in _tensors(case) if t.spec.size > 1}) > 1:
        return case
    return _with(case, [_reshaped(t, (t.spec.size,)) for t in _tensors(case)])


def _squeezed(case: Case) -> Case:
    tensors = _tensors(case)
    while (rank := max((t.spec.ndim for t in tensors), default=0)) > 1:
        if any(t.spec.ndim == rank and t.spec.shape[0] > 1 for t in tensors):
            break
        tensors = [_reshaped(t, t.spec.shape[1 - rank :]) for t in tensors]
    return _with(case, tensors)


def _worst_element_alone(case: Case, result: Result) -> Iterator[Case]:
    """A failure that comes from values would vanish with them, so hold each input at its value there."""
    for element in (worst for output in result.outputs for worst in output.worst[:1]):
        if len(element.inputs) == len(tensors := _tensors(case)):
            pairs = zip(tensors, element.inputs.values(), strict=True)
            yield _with(case, [replace(tensor, fill=Range(value, value)) for tensor, value in pairs])
