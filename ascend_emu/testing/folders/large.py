"""Cases beyond 2^31 and 2^32 elements, in which a size or an offset of 32 bits overflows."""

from collections.abc import Sequence
from dataclasses import replace

from ascend_emu.cpp.operators.host import HostCrash, HostHang
from ascend_emu.cpp.operators.operator import FolderOperator
from ascend_emu.dtypes import Spec
from ascend_emu.errors import EmulatorError
from ascend_emu.runtime.lists import TensorList, grouped, spread
from ascend_emu.testing.inputs.calls import Call
from ascend_emu.testing.inputs.values import Filled
from ascend_emu.testing.verdicts.case import Case

# Several cores must start beyond each limit, since a core's own offsets mostly count from its start.
_SIZES = (5 << 29, 5 << 30)
_MOST_KEYS, _MOST_MODELS = 3, 200
_WIDE = 4096  # longer rows save a walk no more steps


def large_cases(op: FolderOperator, models: Sequence[Case]) -> list[Case]:
    """At each size, one for each of the first few keys that such shapes lead to, and for a crash of the tiling."""
    usable = [each for each in models if each.size and "output_shapes" not in each.call.attrs and not each.call.files()]
    ordered = sorted(usable, key=_promise, reverse=True)
    calls = {repr((each.call.specs(), each.call.attrs)): each for each in ordered}
    found: list[Case] = []
    for size in _SIZES:
        by_key: dict[int | None, Case] = {}
        crashes: list[Case] = []
        for model in list(calls.values())[:_MOST_MODELS]:
            if len(by_key.keys() - {None}) < _MOST_KEYS and (call := _grown(op, model.call, size)):
                case = Case(
                    model.target, call, model.chip, model.suite, " ".join([*call.words(), "--walk"]), is_walk=True
                )
                try:
                    by_key.setdefault(op.tiling(*call.outline(op), chip=case.chip, **call.attrs).key, case)
                except HostHang:
                    return [*found, *by_key.values(), case]
                except HostCrash:
                    crashes = crashes or [case]
                except EmulatorError:
                    by_key.setdefault(None, case)
        found += [case for key, case in by_key.items() if key is not None] or by_key.values()
        found += crashes
    return found


def _promise(model: Case) -> tuple[int, int]:
    largest = max((each.spec for each in model.call.tensors()), key=lambda spec: spec.size)
    return _WIDE if largest.ndim < 2 else min(largest.shape[-1], _WIDE), largest.size


def _grown(op: FolderOperator, call: Call, size: int) -> Call | None:
    """The first long axis of the largest input grows, in each tensor that shares it. Of a list, one member does."""
    free = [
        [x for x in spread([each])[:1] if isinstance(x, Filled)] * (name not in op.reads)
        for name, each in zip(op.inputs, call.inputs, strict=False)
    ]
    largest = max((x.spec for each in free for x in each), key=lambda spec: spec.size, default=None)
    if not largest or largest.size < 2:
        return None
    axis = next(k for k, extent in enumerate(largest.shape) if extent > 1)
    extent = -(-size * largest.shape[axis] // largest.size) // 64 * 64 + 64 + largest.shape[axis] % 64

    def grown(tensor: Filled) -> Filled:
        shape = list(tensor.spec.shape)
        is_trailing = tensor.spec.shape == largest.shape[largest.ndim - len(shape) :]
        at = axis - (largest.ndim - len(shape)) * is_trailing
        if at >= 0 and shape[at : at + 1] == [largest.shape[axis]]:
            shape[at] = extent
        return Filled(Spec(shape, tensor.spec.dtype), tensor.fill if tuple(shape) == tensor.spec.shape else "")

    inputs = [
        (TensorList([grown(first[0]), *each[1:]]) if isinstance(each, TensorList) else grown(first[0]))
        if first
        else each
        for each, first in zip(call.inputs, free, strict=True)
    ]
    attrs = {name: each for name, each in call.attrs.items() if not name.endswith(("ori_shapes", "testcase_name"))}
    return replace(call, inputs=tuple(grouped(spread(inputs), inputs)), attrs=attrs)
