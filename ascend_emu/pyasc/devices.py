"""Makes torch's `npu` device mean the CPU."""

import sys
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any

_mappings: list[ExitStack] = []


def _on_cpu(value: Any) -> Any:
    return "cpu" if isinstance(value, str) and value.partition(":")[0] == "npu" else value


def map_npu_to_cpu() -> None:
    """Does nothing until the program has imported torch, so it is called at each point where that may be so."""
    torch = sys.modules.get("torch")
    if _mappings or torch is None:
        return

    class NpuIsCpu(torch.overrides.TorchFunctionMode):  # type: ignore[name-defined]
        def __torch_function__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
            return function(*map(_on_cpu, arguments), **{key: _on_cpu(each) for key, each in (keywords or {}).items()})

    def ignore(*_: Any) -> None:
        """There is one device, and launches finish before they return."""

    stack = ExitStack()
    stack.enter_context(NpuIsCpu())
    npu = SimpleNamespace(is_available=lambda: True, synchronize=ignore, set_device=ignore)
    for owner, value in ((torch, npu), (torch.Tensor, lambda tensor, *_, **__: tensor)):
        if not hasattr(owner, "npu"):
            setattr(owner, "npu", value)  # noqa: B010
            stack.callback(delattr, owner, "npu")
    _mappings.append(stack)


def unmap() -> None:
    while _mappings:
        _mappings.pop().close()
