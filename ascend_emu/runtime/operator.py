"""An operator: shapes and dtypes go to tiling, tiling gives a key, and the key picks a kernel."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ascend_emu.chips import Chip, whole_number
from ascend_emu.core.stream.scalar_unit import is_debugging
from ascend_emu.dtypes import U8, Spec
from ascend_emu.errors import InputError
from ascend_emu.runtime.arrays import is_torch, operands, read_only, spec_of, to_torch
from ascend_emu.runtime.launch import MAX_BLOCK_DIM, Check, Launch, Settings, bind, defaults, interceptors
from ascend_emu.runtime.plan import Plan
from ascend_emu.runtime.replay import Replays, replay_key

if TYPE_CHECKING:
    from ascend_emu.timing.result import Estimate


class Operator:
    """Call it with arrays, CPU torch tensors or numbers; it returns its output, or a tuple of them.

    `outputs(*specs, **attributes)` gives the Spec of each output, and refuses bad inputs with an InputError.
    `tiling(*specs, chip=, **attributes)` gives a Plan. `kernels[plan.key]` is then launched with the inputs, the
    outputs, the workspace and `plan.data`. An optional input that is left out is None throughout.

    With `replay`, a call like an earlier one reruns that call's instructions without running the kernel's Python.
    That would hide an edit to the kernel made since, so it is off by default. A replay is checked again if values
    in UB chose addresses or lanes; `recheck=False` promises that those values come from the shapes alone.

    The rest is for regression tests. `tolerance` is a Tolerance, a tuple of one for each output, or a function
    `(*arrays, chip=, **attributes)` that gives either. `domain` gives the (low, high) of inputs that may not take
    any value. `examples` are calls as the command line spells them, for shapes and attributes that cannot be guessed.
    """

    def __init__(
        self,
        name: str,
        *,
        outputs: Callable[..., Any],
        tiling: Callable[..., Plan],
        kernels: Mapping[int, Callable[..., None]],
        reference: Callable[..., Any] | None = None,
        meanings: Mapping[int, str] | None = None,
        replay: bool = False,
        recheck: bool = True,
        tolerance: Any = None,
        domain: Mapping[str, Sequence[float]] | None = None,
        examples: Sequence[str] = (),
    ) -> None:
        self.name, self.kernels, self.meanings = name, kernels, meanings or {}
        self._outputs, self._tiling, self._reference = outputs, tiling, reference
        self.tolerance, self.domain, self.examples = tolerance, domain or {}, examples
        self._replays = Replays(recheck) if replay else None
        self.signature = inspect.signature(outputs)
        parameters = self.signature.parameters.values()
        self.inputs = tuple(each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD)
        self.__doc__ = outputs.__doc__ or Operator.__doc__

    def __repr__(self) -> str:
        return f"<Operator {self.name}({', '.join(self.inputs)})>"

    def __call__(
        self,
        *inputs: Any,
        chip: str | Chip | None = None,
        check: Check | None = None,
        threads: int | None = None,
        **attributes: Any,
    ) -> Any:
        settings, (arrays, attributes) = defaults[-1].override(chip, check, threads), self._bind(inputs, attributes)
        if Spec in map(type, arrays):
            raise InputError("a Spec holds no data to run on; pass an array, or ask for the tiling or an estimate")
        replays = None if interceptors or is_debugging() else self._replays
        key = replays and replay_key(arrays, attributes, settings)
        results = replays.run(key, arrays, settings.threads) if replays and key else None
        if results is None:
            specs = self._output_specs(arrays, attributes)
            results = [_allocate(spec) for spec in specs]
            if any(spec.size for spec in specs):
                launch = self._launch(arrays, results, attributes, settings)
                replays.record(key, launch) if replays and key else launch.start()
        if any(map(is_torch, inputs)):
            results = [to_torch(each) for each in results]
        return results[0] if len(results) == 1 else tuple(results)

    def outputs(self, *inputs: Any, **attributes: Any) -> Any:
        """The Spec of the output, or a tuple of them."""
        specs = self._output_specs(*self._bind(inputs, attributes))
        return specs[0] if len(specs) == 1 else specs

    def tiling(self, *inputs: Any, chip: str | Chip | None = None, **attributes: Any) -> Plan:
        """The key, the number of cores and the tiling data for these arrays or Specs."""
        arrays, attributes = self._bind(inputs, attributes)
        self._output_specs(arrays, attributes)
        return self._plan(arrays, attributes, defaults[-1].override(chip, None, None).chip)

    @property
    def reference(self) -> Callable[..., Any] | None:
        """The independent NumPy formula, taking inputs as the operator does; or None."""
        return self._reference and self._call_reference

    def prepare(
        self,
        *inputs: Any,
        chip: str | Chip | None = None,
        check: Check | None = None,
        threads: int | None = None,
        **attributes: Any,
    ) -> Launch:
        """The launch that a call would make. If any input is a Spec, so are the outputs, and nothing is computed."""
        arrays, attributes = self._bind(inputs, attributes)
        specs, dry = self._output_specs(arrays, attributes), any(isinstance(each, Spec) for each in arrays)
        results = specs if dry else [_allocate(spec) for spec in specs]
        return self._launch(arrays, results, attributes, defaults[-1].override(chip, check, threads))

    def estimate(
        self, *inputs: Any, chip: str | Chip | None = None, launch: Any = "op_profiler", **attributes: Any
    ) -> "Estimate":
        """How long a call would take on the device, as `ascend_emu.estimate` tells it. Specs can stand for arrays."""
        from ascend_emu.timing.estimate import estimate_launch

        return estimate_launch(self.prepare(*inputs, chip=chip, **attributes), launch)

    def _call_reference(self, *inputs: Any, **attributes: Any) -> Any:
        arrays, attributes = self._bind(inputs, attributes)
        assert self._reference
        return self._reference(*arrays, **attributes)

    def _bind(self, inputs: Sequence[Any], attributes: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """One operand for each input, whether given by position, by name or not at all; and the attributes."""
        if attributes or len(inputs) != len(self.inputs):
            given = bind(self.name, self.signature, *inputs, **attributes).arguments
            defaults = self.signature.parameters
            inputs = [*(given.get(name, defaults[name].default) for name in self.inputs), *inputs[len(self.inputs) :]]
            attributes = {name: value for name, value in attributes.items() if name not in self.inputs}
        for name, each in zip(self.inputs, inputs, strict=False):
            if each is None and self.signature.parameters[name].default is not None:
                raise InputError(f"{self.name} needs an array for {name}, not None")
        return operands(inputs), attributes

    def _output_specs(self, arrays: Sequence[Any], attributes: dict[str, Any]) -> tuple[Spec, ...]:
        given = self._outputs(*map(spec_of, arrays), **attributes)
        specs = tuple(given) if isinstance(given, tuple | list) else (given,)
        if not all(isinstance(each, Spec) for each in specs):
            raise InputError(f"{self.name}: `outputs` must return a Spec or a tuple of them, not {given!r}")
        return specs

    def _plan(self, arrays: Sequence[Any], attributes: dict[str, Any], chip: Chip) -> Plan:
        bind(f"{self.name}'s tiling", self._tiling, *arrays, chip=chip, **attributes)
        plan = self._tiling(*map(spec_of, arrays), chip=chip, **attributes)
        if not isinstance(plan, Plan):
            raise InputError(f"{self.name}: `tiling` must return a Plan, not {plan!r}")
        return plan

    def _launch(
        self, arrays: Sequence[Any], results: Sequence[Any], attributes: dict[str, Any], settings: Settings
    ) -> Launch:
        plan = self._plan(arrays, attributes, settings.chip)
        if plan.key not in self.kernels:
            raise InputError(
                f"{self.name} has no kernel for tiling key {plan.key}; its keys are {sorted(self.kernels)}"
            )
        workspace = Spec(plan.workspace, U8)
        inputs = [read_only(each) if isinstance(each, np.ndarray) else each for each in arrays]
        arguments = [*inputs, *results, workspace if isinstance(results[0], Spec) else _allocate(workspace), plan.data]
        bind(f"{self.name}'s kernel for key {plan.key}", self.kernels[plan.key], *arguments)
        names = [*self.inputs, *(f"input {k}" for k in range(len(self.inputs), len(inputs)))]
        names += [*_output_names(self.kernels[plan.key], names, len(results)), "workspace", "tiling"]
        block_dim = whole_number(f"{self.name}: the plan's block_dim", plan.block_dim, 1, MAX_BLOCK_DIM)
        outputs = range(len(inputs), len(inputs) + len(results))
        return Launch(
            self.name, self.kernels[plan.key], arguments, names, block_dim, settings, True, outputs, outputs.stop, plan
        )


def _output_names(kernel: Callable[..., None], inputs: Sequence[str], count: int) -> Sequence[str]:
    """The kernel's own names for the outputs, if it spells them out."""
    code = getattr(getattr(kernel, "func", kernel), "__code__", None)
    skipped = len(inputs) + len(getattr(kernel, "args", ()))
    names = code.co_varnames[: code.co_argcount][skipped : skipped + count] if code else ()
    return names if len(names) == count else ["y", *(f"y{k}" for k in range(1, count))]


def _allocate(spec: Spec) -> Any:
    try:
        return np.empty(spec.shape, spec.dtype)
    except (MemoryError, ValueError):
        raise InputError(f"an array of {spec} needs {spec.nbytes} bytes, which this machine does not have") from None
