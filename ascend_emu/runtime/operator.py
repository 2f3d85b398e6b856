"""An operator: shapes and dtypes go to tiling, tiling gives a key, and the key picks a kernel."""

import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import count
from typing import Any, Self

import numpy as np

from ascend_emu.api.python.frames import is_debugging
from ascend_emu.api.python.keys import key_of
from ascend_emu.chips import CHIPS, Chip, whole_number
from ascend_emu.core.stream.waivers import Waiver
from ascend_emu.dtypes import U8, Spec
from ascend_emu.errors import InputError
from ascend_emu.runtime.arrays import as_global_memory, contiguous, is_torch, read_only, spec_of, to_torch
from ascend_emu.runtime.launch import INTERCEPTOR, MAX_BLOCK_DIM, Launch, bind, for_chip
from ascend_emu.runtime.lists import (
    TensorList,
    grouped,
    map_tensors,
    marking_lists,
    spread,
    spread_names,
    taking_spread,
)
from ascend_emu.runtime.numbers import Route, typed
from ascend_emu.runtime.plan import Plan
from ascend_emu.runtime.replay import Replays
from ascend_emu.runtime.settings import SETTINGS, Options, Settings, current_settings
from ascend_emu.runtime.signature import Signature
from ascend_emu.runtime.waiver_files import Files

_MOST_ROUTES = 1024
_MAY_BE_ATTRIBUTES = {"auto_sync", "deterministic", "waivers"}


class Operator:
    """All of an operator that needs no timing model. `ascend_emu.Operator` adds the rest, and describes both."""

    _Signature = Signature
    maker: object = None  # whatever `made_inputs` asks

    def __init__(
        self,
        name: str,
        *,
        outputs: Callable[..., Any],
        tiling: Callable[..., Plan],
        kernels: Mapping[int, Callable[..., None]],
        reference: Callable[..., Any] | None = None,
        meanings: Mapping[int, str] | None = None,
        lists: Iterable[str] = (),
        in_place: Mapping[str, int] | Iterable[str] = (),
        reads: Iterable[str] = (),
        auto_sync: bool | None = None,
        deterministic: bool | None = None,
        waivers: Files | None = None,
        replay: bool = False,
        recheck: bool = True,
        dtypes: Any = (),
        tolerance: Any = None,
        domain: Mapping[str, Sequence[float] | str | Callable[..., Sequence[float] | str]] | None = None,
        examples: Sequence[str] = (),
    ) -> None:
        self.name, self.kernels, self.meanings = name, kernels, meanings or {}
        self._tiling, self._reference = tiling, reference
        self.tolerance, self.domain, self.examples = tolerance, domain or {}, examples
        self._signature = signature = self._Signature(name, outputs, lists, in_place, reads)
        self.signature, self.inputs = signature.python, signature.inputs
        self.lists, self.in_place, self.reads = signature.lists, signature.in_place, signature.reads
        self.chips: Sequence[Chip] = CHIPS  # that `kernels` are for
        self.dtypes = signature.expand_dtypes(dtypes)
        declared = Settings().override(auto_sync=auto_sync, deterministic=deterministic, waivers=waivers)
        self.auto_sync, self.deterministic, self.waivers = declared.auto_sync, declared.deterministic, declared.waivers
        self._options = Options.__optional_keys__ - (_MAY_BE_ATTRIBUTES & self.signature.parameters.keys())
        self._replays = None
        if replay and not (self.lists or self.in_place or self.reads):
            self._replays = Replays((outputs, tiling), kernels, recheck)
        self._routes: dict[Hashable, Any] = {}
        self._signatures: dict[int, tuple[inspect.Signature, Any]] = {}  # by id, with the function that has it
        self.__doc__ = outputs.__doc__ or type(self).__doc__

    def __repr__(self) -> str:
        return f"<Operator {self.name}({', '.join(self.inputs)})>"

    def __call__(self, *inputs: Any, **attributes: Any) -> Any:
        settings = self.take_settings(attributes)
        given, attributes = self._signature.bind(inputs, attributes)
        operands = self._operands(given, attributes, settings.chip)
        if Spec in map(type, spread(operands) if self.lists else operands):
            raise InputError("a Spec holds no data to run on; pass an array, or ask for the tiling or an estimate")
        replays = None if INTERCEPTOR.get() or is_debugging() else self._replays
        key = replays and replays.key(operands, attributes, settings)
        results: Any = replays.run(key, operands, settings.threads) if replays and key else None
        updates = self._signature.updates(operands, attributes) if results is None else {}
        if results is None:
            self._signature.check_writable(operands, attributes)
            results = self._results(operands, attributes, _allocate)
            if any(each.size for each in spread(results)):
                launch = self._launch(operands, results, attributes, settings)
                if replays and key and TensorList not in map(type, results):
                    replays.record(key, launch)
                elif updates:
                    originals = [each for each in spread(operands) if each is not None]
                    launch.start_on([*originals, *launch.arrays[len(originals) :]])
                else:
                    launch.start()
                results = grouped(launch.results(), results) if launch.trim else results
        if any(map(is_torch, _members(given) if self.lists else given)):
            results = map_tensors(to_torch, results)
        for number, place in updates.items():
            results[number] = given[place]
        return _unpacked(results)

    def operands(self, *inputs: Any, chip: str | Chip | None = None, **attributes: Any) -> list[Any]:
        """The inputs as the operator takes them: an array, a Spec, a list of those or None for each."""
        return self._bind(inputs, attributes, current_settings(chip=chip).chip if chip else None)[0]

    def outputs(self, *inputs: Any, **attributes: Any) -> Any:
        """The Spec of the output, or a tuple of them."""
        return _unpacked(self._signature.outputs(*self._bind(inputs, attributes, None)))

    def tiling(self, *inputs: Any, chip: str | Chip | None = None, **attributes: Any) -> Plan:
        """The key, the number of cores and the tiling data for these arrays or Specs."""
        on = current_settings(chip=chip).chip
        operands, attributes = self._bind(inputs, attributes, on)
        self._signature.outputs(operands, attributes)
        return self._plan(operands, attributes, on)

    @property
    def reference(self) -> Callable[..., Any] | None:
        """The independent NumPy formula, taking inputs as the operator does; or None. It changes no input."""
        return self._reference and self._call_reference

    def prepare(self, *inputs: Any, **attributes: Any) -> Launch:
        """The launch that a call would make, but on copies of what it updates in place.

        If any input is a Spec, so are the outputs, and nothing is computed.
        """
        settings = self.take_settings(attributes)
        originals, attributes = self._bind(inputs, attributes, settings.chip)
        operands, dry = self._with_copies(originals, attributes), Spec in map(type, spread(originals))
        results = self._results(operands, attributes, spec_of if dry else _allocate)
        launch = self._launch(operands, results, attributes, settings)
        launch.in_place = {k: spread(originals)[k] for k in launch.in_place}
        return launch

    def _call_reference(self, *inputs: Any, **attributes: Any) -> Any:
        operands, attributes = self._bind(inputs, attributes, None)
        assert self._reference
        return self._reference(*self._with_copies(operands, attributes), **attributes)

    def on(self, chip: Chip) -> Self:
        """The operator as it is defined for that chip."""
        return self

    def meaning(self, plan: Plan) -> str:
        return self.meanings.get(plan.key, "")

    def expect_reference(self) -> None:
        """Says that the reference will soon be called."""

    def made_inputs(self, inputs: Sequence[Any], attributes: Mapping[str, Any], ranges: Sequence[Any]) -> list[Any]:
        """Inputs that were drawn for a test, as the operator wants them. `ranges` has the bounds of each, or None."""
        return list(inputs)

    def take_settings(self, keywords: dict[str, Any]) -> Settings:
        """Takes them out of a call's keywords. What the operator declares holds where nobody has chosen."""
        options = keywords and {name: keywords.pop(name) for name in self._options & keywords.keys()}
        chosen = current_settings(**options) if options else SETTINGS.get()
        if self.auto_sync is None and self.deterministic is None and not self.waivers:
            return chosen
        return _filled_in(chosen, self.auto_sync, self.deterministic, self.waivers)

    def _bind(
        self, inputs: Sequence[Any], attributes: dict[str, Any], chip: Chip | None
    ) -> tuple[list[Any], dict[str, Any]]:
        given, attributes = self._signature.bind(inputs, attributes)
        return self._operands(given, attributes, chip), attributes

    def _operands(self, given: list[Any], attributes: dict[str, Any], chip: Chip | None) -> list[Any]:
        if not self.lists and all(type(each) is np.ndarray for each in given):
            return given
        operands = self._signature.operands(given)
        return typed(operands, self._signature.names(operands), partial(self._route, attributes, chip))

    def _route(self, attributes: dict[str, Any], chip: Chip | None, specs: list[Any]) -> Route | None:
        """Where no chip is named, that of the settings is asked first, and then the others."""
        chips = (chip,) if chip else (current_settings().chip, *CHIPS)
        known = key_of((self._tiling, attributes))
        call = (chips[0], len(chips), known, *(tuple(s) if type(s) is TensorList else s for s in specs))
        route: Any = self._routes.get(call, call) if known else call
        if route is call:
            if len(self._routes) > _MOST_ROUTES:
                self._routes.clear()
            route = self._routes[call] = next(filter(None, (self._try(specs, attributes, on) for on in chips)), None)
        return route

    def _try(self, specs: list[Any], attributes: dict[str, Any], chip: Chip) -> Route | None:
        try:
            outputs, key = self._signature.outputs(specs, attributes), self._plan(specs, attributes, chip).key
        except Exception:  # users refuse with assert, KeyError or a failed unpacking as well
            return None
        declared = [
            dtypes
            for dtypes in self.dtypes
            if all(spec.dtype == dtypes[k] for k, each in enumerate(specs) for spec in spread([each]) if spec)
        ]
        return Route(outputs, (key, declared), bool(declared or not self.dtypes)) if key in self.kernels else None

    def _with_copies(self, operands: list[Any], attributes: dict[str, Any]) -> list[Any]:
        updated = spread(operands[place] for place in self._signature.updates(operands, attributes).values())
        copies = {id(each): np.array(contiguous(each)) for each in updated if isinstance(each, np.ndarray)}
        return map_tensors(lambda each: copies.get(id(each), each), operands)

    def _results(self, operands: list[Any], attributes: dict[str, Any], make: Callable[[Spec], Any]) -> list[Any]:
        updates, specs = self._signature.updates(operands, attributes), self._signature.outputs(operands, attributes)
        return [operands[updates[n]] if n in updates else map_tensors(make, [each])[0] for n, each in enumerate(specs)]

    def _signature_of(self, function: Callable[..., Any]) -> inspect.Signature:
        if id(function) not in self._signatures:
            if len(self._signatures) > _MOST_ROUTES:
                self._signatures.clear()
            self._signatures[id(function)] = inspect.signature(function), function
        return self._signatures[id(function)][0]

    def _plan(self, operands: Sequence[Any], attributes: dict[str, Any], chip: Chip) -> Plan:
        bind(f"{self.name}'s tiling", self._signature_of(self._tiling), *operands, chip=chip, **attributes)
        plan = self._tiling(*self._signature.outline(operands), chip=chip, **attributes)
        if not isinstance(plan, Plan):
            raise InputError(f"{self.name}: `tiling` must return a Plan, not {plan!r}")
        return plan

    def _kernel(self, plan: Plan, chip: Chip, results: int) -> Callable[..., None]:
        """It takes the inputs, so many results, the scratch and the plan's data."""
        if plan.key not in self.kernels:
            raise InputError(
                f"{self.name} has no kernel for tiling key {plan.key}; its keys are {sorted(self.kernels)}"
            )
        return for_chip(self.kernels[plan.key], chip, plan.key)

    def _scratch(self, plan: Plan, chip: Chip) -> dict[str, Spec]:
        """The arrays that a kernel gets after its outputs. The workspace is the last."""
        return {"workspace": Spec(plan.workspace, U8)}

    def _launch(self, operands: list[Any], results: list[Any], attributes: dict[str, Any], chosen: Settings) -> Launch:
        plan, updates = self._plan(operands, attributes, chosen.chip), self._signature.updates(operands, attributes)
        kernel, scratch = self._kernel(plan, chosen.chip, len(results)), self._scratch(plan, chosen.chip)
        signature = self._signature_of(kernel)
        bind(f"{self.name}'s kernel for key {plan.key}", signature, *operands, *results, *scratch, None)
        block_dim = whole_number(f"{self.name}: the plan's block_dim", plan.block_dim, 1, MAX_BLOCK_DIM)

        # An output that is an input is one argument of the launch, which the kernel is handed twice.
        counter = count()
        places = grouped(counter, operands)
        places += [
            places[updates[n]] if n in updates else grouped(counter, [each])[0] for n, each in enumerate(results)
        ]
        outputs, last = spread(places[len(operands) :]), [next(counter) for _ in (*scratch, plan.data)]
        inputs = as_global_memory(spread(operands))
        in_place = {k: inputs[k] for k in outputs if k < len(inputs)}
        arguments = [
            read_only(x) if isinstance(x, np.ndarray) and k not in in_place else x for k, x in enumerate(inputs)
        ]
        blank = {n: each for n, each in enumerate(results) if n not in updates}
        arguments += spread(blank.values())
        arguments += [*map(spec_of if Spec in map(type, arguments) else _allocate, scratch.values()), plan.data]
        names = self._signature.names(operands)
        names += [name for n, name in enumerate(_output_names(signature, len(names), len(results))) if n in blank]
        names = [*spread_names(names, [*operands, *blank.values()]), *scratch, "tiling"]
        kernel = taking_spread(kernel, [*places, *last])
        return Launch(self.name, kernel, arguments, names, block_dim, chosen, outputs, in_place, last[-2], plan)


@lru_cache(64)
def _filled_in(
    chosen: Settings, auto_sync: bool | None, deterministic: bool | None, waivers: tuple[Waiver, ...]
) -> Settings:
    waivers = tuple(dict.fromkeys(chosen.waivers + waivers))
    declared = replace(chosen, auto_sync=auto_sync, deterministic=deterministic, waivers=waivers)
    return declared.override(auto_sync=chosen.auto_sync, deterministic=chosen.deterministic)


def _members(given: Sequence[Any]) -> list[Any]:
    return spread(marking_lists(given))


def _unpacked(results: list[Any]) -> Any:
    plain = [list(each) if type(each) is TensorList else each for each in results]
    return plain[0] if len(plain) == 1 else tuple(plain)


def _output_names(kernel: inspect.Signature, inputs: int, outputs: int) -> Sequence[str]:
    """The kernel's own names for the outputs, if it spells them out."""
    parameters = kernel.parameters.values()
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD][inputs : inputs + outputs]
    return names if len(names) == outputs else [f"y{k or ''}" for k in range(outputs)]


def _allocate(spec: Spec) -> Any:
    try:
        return np.empty(spec.shape, spec.dtype)
    except (MemoryError, ValueError):
        raise InputError(f"an array of {spec} needs {spec.nbytes} bytes, which this machine does not have") from None
