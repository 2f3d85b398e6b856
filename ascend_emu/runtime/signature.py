"""What an operator takes and gives: its inputs, attributes and outputs."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ascend_emu.dtypes import DType, Spec, as_dtype
from ascend_emu.errors import InputError
from ascend_emu.runtime.arrays import as_array, is_tensor, spec_of
from ascend_emu.runtime.launch import bind
from ascend_emu.runtime.lists import TensorList, map_tensors, spread
from ascend_emu.runtime.numbers import is_number


class Signature:
    """Read from the operator's `outputs` function: positional parameters are inputs, and keywords are attributes."""

    def __init__(
        self,
        name: str,
        outputs: Callable[..., Any],
        lists: Iterable[str],
        in_place: Mapping[str, int] | Iterable[str],
        reads: Iterable[str],
    ) -> None:
        self.name, self._outputs, self.python = name, outputs, inspect.signature(outputs)
        parameters = self.python.parameters.values()
        self.inputs = tuple(each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD)
        self.lists, self.reads = self._among_inputs("lists", lists), self._among_inputs("reads", reads)
        updated = self._among_inputs("in_place", in_place)
        self.in_place = dict(in_place) if isinstance(in_place, Mapping) else {n: k for k, n in enumerate(updated)}
        numbers = list(self.in_place.values())
        if not all(type(each) is int and each >= 0 for each in numbers) or len(set(numbers)) < len(numbers):
            raise InputError(f"{name}: `in_place` must give each input the number of an output of its own")

    def _among_inputs(self, argument: str, names: Iterable[str]) -> tuple[str, ...]:
        given = (names,) if isinstance(names, str) else tuple(names)
        for each in given:
            if each not in self.inputs:
                raise InputError(f"{self.name}: `{argument}` names {each!r}; its inputs are {', '.join(self.inputs)}")
        return given

    def expand_dtypes(self, declared: Any) -> tuple[tuple[DType, ...], ...]:
        """Each entry is one dtype for all the inputs, or a tuple with one for each."""
        entries = declared if isinstance(declared, list | tuple) else [declared]
        rows = [each if isinstance(each, list | tuple) else [each] * len(self.inputs) for each in entries]
        for row in rows:
            if len(row) != len(self.inputs):
                raise InputError(
                    f"{self.name}: {row} in `dtypes` must have a dtype for each of {', '.join(self.inputs)}"
                )
        return tuple(tuple(map(as_dtype, row)) for row in rows)

    def names(self, operands: Sequence[Any]) -> list[str]:
        return [*self.inputs, *(f"input {k}" for k in range(len(self.inputs), len(operands)))]

    def bind(self, inputs: Sequence[Any], attributes: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """One value for each input, whether given by position, by name or not at all; and the attributes."""
        if attributes or len(inputs) != len(self.inputs):
            given = bind(self.name, self.python, *inputs, **attributes).arguments
            defaults = self.python.parameters
            inputs = [*(given.get(name, defaults[name].default) for name in self.inputs), *inputs[len(self.inputs) :]]
            attributes = {name: value for name, value in attributes.items() if name not in self.inputs}
        return list(inputs), attributes

    def operands(self, inputs: Sequence[Any]) -> list[Any]:
        """Each bound input as an array, a Spec, a TensorList of those, a Python number or None."""
        return [self._operand(name, each) for name, each in zip(self.names(inputs), inputs, strict=True)]

    def _operand(self, name: str, value: Any) -> Any:
        if value is None:
            if name in self.inputs and self.python.parameters[name].default is not None:
                raise InputError(f"{self.name} needs an array for {name}, not None")
            return None
        if name in self.lists:
            members = value if isinstance(value, list | tuple) else [value]
            return TensorList(self._tensor(f"{name}[{k}]", each) for k, each in enumerate(members))
        if name in self.in_place:
            return self._tensor(name, value)
        return value if isinstance(value, Spec) or is_number(value) else as_array(value, name)

    def _tensor(self, name: str, value: Any) -> Any:
        if not isinstance(value, Spec) and not is_tensor(value):
            raise InputError(f"{self.name} needs an array for {name}, not {type(value).__name__}")
        return value if isinstance(value, Spec) else as_array(value, name)

    def outline(self, operands: Sequence[Any]) -> list[Any]:
        """What `outputs` and `tiling` are given: Specs, but for the inputs whose values they read."""
        specs = map_tensors(spec_of, operands)
        for place in map(self.inputs.index, self.reads):
            specs[place] = operands[place]
        return specs

    def outputs(self, operands: Sequence[Any], attributes: dict[str, Any]) -> list[Any]:
        """A Spec, or a TensorList of them, for each output."""
        try:
            inputs = self.outline(operands)
        except InputError:
            self.operands(operands)  # names the input; plain arrays have skipped it
            raise
        given = self._outputs(*inputs, **attributes)
        members = given if isinstance(given, tuple) else (given,)
        specs = [TensorList(each) if isinstance(each, list) else each for each in members]
        if not all(isinstance(each, Spec) for each in spread(specs)):
            raise InputError(f"{self.name}: `outputs` must return a Spec, a list of Specs or a tuple, not {given!r}")
        for number, place in self.updates(operands, attributes).items():
            if specs[number : number + 1] != map_tensors(spec_of, [inputs[place]]):
                name = self.inputs[place]
                raise InputError(f"{self.name} updates {name} in place, so output {number} needs its shape and dtype")
        return specs

    def updated(self, attributes: Mapping[str, Any]) -> Mapping[str, int]:
        """`in_place`, for a call with these attributes."""
        return self.in_place

    def updates(self, operands: Sequence[Any], attributes: Mapping[str, Any]) -> dict[int, int]:
        """For each output that is an input, that input's number."""
        places = {number: self.inputs.index(name) for name, number in self.updated(attributes).items()}
        return {number: place for number, place in places.items() if operands[place] is not None}

    def check_writable(self, operands: Sequence[Any], attributes: Mapping[str, Any]) -> None:
        for place in self.updates(operands, attributes).values():
            if not all(isinstance(each, np.ndarray) and each.flags.writeable for each in spread([operands[place]])):
                raise InputError(f"{self.name} updates {self.inputs[place]} in place, but it is read-only; pass a copy")
