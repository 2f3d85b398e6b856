"""More calls like one of an operator's examples.

Where the shapes follow no known relation, equal extents are taken to be one dimension, and so change together.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ascend_emu.dtypes import BF16, F16, F32, Spec
from ascend_emu.runtime.lists import spread
from ascend_emu.testing.generation.fills import ROW_FILLS, row_fills
from ascend_emu.testing.generation.loops import LLM_WIDTHS, MOST_ELEMENTS
from ascend_emu.testing.generation.probe import Probe
from ascend_emu.testing.inputs.calls import Call
from ascend_emu.testing.inputs.values import Filled


def with_odd_values(probe: Probe, call: Call) -> Iterator[Call]:
    """As it is given, and with odd values in the inputs whose values neither it nor the domain fixes."""
    yield probe.completed(call)
    for turn in range(ROW_FILLS):
        yield probe.completed(call, lambda dtype, turn=turn: row_fills(dtype)[turn])  # type: ignore[misc]


def retyped(probe: Probe, call: Call) -> Iterator[Call]:
    """In each set of declared dtypes, or else with each usual float in place of the first dtype."""
    places = [n for n, each in enumerate(call.inputs) for t in spread([each]) if isinstance(t, Filled)]
    own = [spec.dtype for spec in _specs(call)]
    declared = [[dtypes[n] for n in places] for dtypes in probe.op.dtypes]
    guessed = [[other if each == own[0] else each for each in own] for other in (F32, F16, BF16)]
    for dtypes in dict.fromkeys(map(tuple, [own, *(declared or guessed)])):
        yield _with(call, [Spec(spec.shape, dtype) for spec, dtype in zip(_specs(call), dtypes, strict=True)])


def resized(probe: Probe, call: Call) -> Iterator[Call]:
    """With each dimension empty, 1, and one longer."""
    for extent in sorted({extent for spec in _specs(call) for extent in spec.shape} - {0, 1}):
        yield from (_replaced(probe, call, {extent: other}) for other in (0, 1, extent + 1))


def enlarged(probe: Probe, call: Call, elements: int) -> Iterator[Call]:
    """With its leading dimensions grown until its tensors have so many elements; also at an LLM's width."""
    largest = max(_specs(call), key=lambda spec: spec.size)
    wide = [_replaced(probe, call, {largest.shape[-1]: LLM_WIDTHS[-1]})] if largest.ndim > 1 else []
    rank = max(min(2, largest.ndim), 1)  # tensors of a lower rank are mostly weights

    def tensors(call: Call) -> list[Spec]:
        """The outputs too, since those of a gather grow with its indices alone."""
        return [*_specs(call), *(probe.outputs(call) or ())]

    for start in (call, *wide):
        specs, extents = tensors(start), {extent for spec in _specs(start) for extent in spec.shape} - {0, 1}
        streamed = [n for n, spec in enumerate(specs) if spec.ndim >= rank and spec.size and spec.shape[0] in extents]
        grown, factor = None, 1
        while streamed:
            more = _replaced(probe, start, {specs[n].shape[0]: specs[n].shape[0] * factor for n in streamed})
            sizes = [spec.size for spec in tensors(more)]
            if max(sizes) > MOST_ELEMENTS:
                break
            grown, factor = more, factor + factor // 4 + 1
            if min((sizes[n] for n in streamed if n < len(sizes)), default=elements) >= elements:
                break
        if grown:
            yield grown


def _specs(call: Call) -> list[Spec]:
    return [each.spec for each in call.tensors()]


def _with(call: Call, specs: list[Spec]) -> Call:
    return call.with_tensors(replace(each, spec=spec) for each, spec in zip(call.tensors(), specs, strict=True))


def _replaced(probe: Probe, call: Call, extents: Mapping[int, int]) -> Call:
    """An input whose values the host reads, such as a list of axes, stays as it is."""
    new = _with(call, [Spec([extents.get(n, n) for n in spec.shape], spec.dtype) for spec in _specs(call)])
    each = zip(probe.op.inputs, call.inputs, new.inputs, strict=False)
    return replace(new, inputs=tuple(before if name in probe.op.reads else after for name, before, after in each))
