"""What can be tuned, and what each name of a parameter means to it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ascend_emu.chips import Chip, chip
from ascend_emu.core.stream.regions import Array
from ascend_emu.cpp.kernels import CppKernel
from ascend_emu.dtypes import Spec
from ascend_emu.errors import InputError
from ascend_emu.runtime.arrays import as_array, is_tensor
from ascend_emu.runtime.launch import launch
from ascend_emu.runtime.lists import spread
from ascend_emu.runtime.operator import Operator
from ascend_emu.runtime.plan import Plan, TilingData
from ascend_emu.runtime.settings import current_settings
from ascend_emu.testing.inputs.calls import several
from ascend_emu.testing.numerics.compare import compare
from ascend_emu.testing.numerics.report import Comparison
from ascend_emu.testing.verdicts.trial import Trial
from ascend_emu.tune.sources import Sources, sources_of, with_values
from ascend_emu.tune.space import Choice, Space

FIGURES = ("cores", "ub_bytes")  # of the chip that the host code is told of


class Subject:
    name: str
    chip: Chip
    has_reference = False

    def names(self) -> list[str]:
        """Of its parameters."""
        raise NotImplementedError

    def sources(self) -> list[Sources]:
        """Of its C++, where any other name is a constant or a macro."""
        raise NotImplementedError

    def in_sources(self, choice: Choice) -> Choice:
        return {name: each for name, each in choice.items() if name not in self.names()}

    def run(self, choice: Choice) -> None:
        """Makes its launches."""
        raise NotImplementedError

    def judge(self, choice: Choice) -> list[Comparison]:
        """Against its reference."""
        raise NotImplementedError

    def usual_space(self) -> Space:
        raise InputError(f"say what to vary in {self.name}, as in --vary TILE=1024..8192x2, or with vary=")

    def chip_for(self, choice: Choice) -> Chip:
        return chip(self.chip, **{name: choice[name] for name in FIGURES if name in choice})


def _with_values(kernel: Any, values: Choice) -> Any:
    return with_values(kernel, values) if values and isinstance(kernel, CppKernel) else kernel


def _refuse_specs(arguments: Sequence[Any]) -> None:
    if any(isinstance(each, Spec) for each in spread(arguments)):
        raise InputError("a candidate is checked on data, so tuning needs arrays in place of Specs")


class KernelSubject(Subject):
    def __init__(
        self, kernel: Any, arguments: Sequence[Any], options: Mapping[str, Any], reference: Callable[..., Any] | None
    ) -> None:
        _refuse_specs(arguments)
        self._kernel, self._arguments, self._options, self._reference = kernel, arguments, dict(options), reference
        self.name, self.has_reference = getattr(kernel, "__name__", "kernel"), reference is not None
        self.chip = current_settings(chip=self._options.pop("chip", None)).chip
        function = kernel.__for_chip__(self.chip) if isinstance(kernel, CppKernel) else kernel
        self._parameters = inspect.signature(function).parameters
        self._fields = [name for each in arguments if isinstance(each, TilingData) for name in each.to_dict()]

    def sources(self) -> list[Sources]:
        return [sources_of(self._kernel)] if isinstance(self._kernel, CppKernel) else []

    def names(self) -> list[str]:
        arrays = {name for name, each in zip(self._parameters, self._arguments, strict=False) if is_tensor(each)}
        return [*(name for name in self._parameters if name not in arrays), *self._fields, "block_dim", *FIGURES]

    def run(self, choice: Choice) -> None:
        self._launch(choice)

    def judge(self, choice: Choice) -> list[Comparison]:
        assert self._reference
        wanted, got = several(self._reference(*self._arguments)), self._launch(choice)
        if len(wanted) > len(got):
            raise InputError(f"the reference gives {len(wanted)} arrays, and {self.name} takes only {len(got)}")
        return [
            compare(array, each, name=name) for (name, array), each in zip(got[-len(wanted) :], wanted, strict=True)
        ]

    def _launch(self, choice: Choice) -> list[tuple[str, Array]]:
        """Returns its arrays, which are copies."""
        names = list(self._parameters)
        arguments = [_varied(each, choice) for each in self._arguments]
        for name, parameter in list(self._parameters.items())[len(arguments) :]:
            if name not in choice and parameter.default is parameter.empty:
                break
            arguments.append(parameter.default)
        arguments = [choice.get(names[k], each) if k < len(names) else each for k, each in enumerate(arguments)]
        blocks = choice.get("block_dim", choice.get("cores", self._options.get("block_dim", 1)))
        kernel = _with_values(self._kernel, self.in_sources(choice))
        options: dict[str, Any] = self._options | {"block_dim": blocks, "chip": self.chip_for(choice)}
        launch(kernel, *arguments, **options)
        named = zip([*names, *["an array"] * len(arguments)], arguments, strict=False)
        return [(name, each) for name, each in named if isinstance(each, np.ndarray)]


def _varied(argument: Any, choice: Choice) -> Any:
    """A copy of an array or a list of them; or tiling data with the chosen fields."""
    if isinstance(argument, TilingData):
        return argument.replace(**{name: choice[name] for name in argument.to_dict() if name in choice})
    if type(argument) is list:
        return [_varied(each, choice) for each in argument]
    return np.array(as_array(argument, "an argument")) if is_tensor(argument) else argument


class OperatorSubject(Subject):
    def __init__(
        self, op: Any, inputs: Sequence[Any], options: Mapping[str, Any], reference: Callable[..., Any] | None = None
    ) -> None:
        _refuse_specs(inputs)
        self._op: Operator = copy(op)
        self._op._reference = reference or op._reference
        self._inputs, self._attributes = inputs, dict(options)
        self._settings = {name: each for name, each in options.items() if name not in op.signature.parameters}
        self.chip = op.take_settings(self._attributes).chip
        self.name, self.has_reference = op.name, self._op.reference is not None
        plan = op.tiling(*inputs, chip=self.chip, **self._attributes)
        self._fields = list(plan.data.to_dict()) if isinstance(plan.data, TilingData) else []
        self._keywords = [name for name in inspect.signature(op._tiling).parameters if name not in ("chip", *op.inputs)]

    def sources(self) -> list[Sources]:
        return [sources_of(each) for each in self._op.kernels.values() if isinstance(each, CppKernel)]

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self._keywords, *self._fields, "block_dim", *FIGURES]))

    def usual_space(self) -> Space:
        """Tilings size their tiles by UB, and share the work among the cores."""
        cores, ub = self.chip.cores, self.chip.ub_bytes
        fewer = sorted({max(1, cores * eighths // 8) for eighths in (1, 2, 4, 6, 8)})
        return {"cores": fewer, "ub_bytes": [ub * sixteenths // 16 // 1024 * 1024 for sixteenths in (2, 4, 8, 12, 16)]}

    def run(self, choice: Choice) -> None:
        op, attributes, settings = self._variant(choice)
        op.prepare(*self._inputs, **settings, **attributes).start()

    def judge(self, choice: Choice) -> list[Comparison]:
        op, attributes, settings = self._variant(choice)
        trial = Trial(op, self._inputs, attributes, **settings)
        trial.run()
        return trial.judge(trace=False)

    def _variant(self, choice: Choice) -> tuple[Operator, dict[str, Any], dict[str, Any]]:
        attributes = {name: each for name, each in choice.items() if name in self._op.signature.parameters}
        return self._varied_op(choice), self._attributes | attributes, self._settings | {"chip": self.chip_for(choice)}

    def _varied_op(self, choice: Choice) -> Operator:
        op = copy(self._op)
        keywords = {name: choice[name] for name in choice.keys() - op.signature.parameters if name in self._keywords}
        changes = {name: each for name, each in choice.items() if name not in (*self._keywords, *FIGURES)}
        op._tiling, op._routes = partial(_tiling, self._op._tiling, keywords, changes), {}
        op.kernels = {key: _with_values(each, self.in_sources(choice)) for key, each in op.kernels.items()}
        return op


def _tiling(tiling: Callable[..., Plan], keywords: Choice, changes: Choice, /, *specs: Any, **attributes: Any) -> Plan:
    plan = tiling(*specs, **attributes | keywords)
    with suppress(AttributeError):  # the operator says what is wrong with a plan that is none
        plan = replace(plan, block_dim=changes.get("block_dim", plan.block_dim), data=_varied(plan.data, changes))
    return plan
