"""Fitting a listed case to an operator's inputs and attributes."""

import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ascend_emu.chips import Chip
from ascend_emu.cpp.operators.folder import plain
from ascend_emu.dtypes import BF16, F16, F32, FLOATS, S32, S64, Spec
from ascend_emu.errors import InputError
from ascend_emu.runtime.lists import TensorList, map_tensors
from ascend_emu.runtime.operator import Operator
from ascend_emu.testing.casefiles.listing import Argument, Listing, flat, holding
from ascend_emu.testing.generation.probe import is_crash
from ascend_emu.testing.inputs.calls import Call, required, several
from ascend_emu.testing.inputs.files import Stored
from ascend_emu.testing.inputs.targets import Target
from ascend_emu.testing.inputs.values import Filled
from ascend_emu.testing.verdicts.case import Case
from ascend_emu.testing.verdicts.results import Result


def bind(listing: Listing, target: Target, chip: Chip, suite: str, seed: int) -> Case | Result:
    """What the operator has no place for, and can do without, is added to the listing's notes."""
    op = target.load()
    try:
        call = _call(op, listing, seed)
    except ValueError as error:
        return Result(suite, listing.title, "error", [f"{listing.where}: {error}"])
    if listing.is_refused:
        if refusal := _refusal(op, call.outline(op), call, chip):
            return Result(suite, listing.title, "passed", [f"it is refused, as it should be: {refusal!r}"])
        return Result(suite, listing.title, "failed", [f"{listing.where}: {op.name} should refuse it, and takes it"])
    if listing.is_of_api and _lacks_dtypes(op, call, chip):
        call = _promoted(call)
        if _lacks_dtypes(op, call, chip):
            dtype = call.tensors()[0].spec.dtype.name
            reason = f"{op.name} has no kernel for this call on {dtype}, which aclnn would run elsewhere"
            return Result(suite, listing.title, "skipped", [reason])
    rules = listing.rules
    if isinstance(rules, Mapping):
        refused = _refusal(op, call.outline(op), call, chip)
        outputs = () if refused else several(op.outputs(*call.outline(op), **call.attrs))
        rules = rules.get(outputs[0].dtype) if outputs else None
    stated: dict[str, Any] = {name: getattr(listing, name) for name in ("where", "expected", "lenient", "limit")}
    return Case(target, call, chip, suite, listing.title, rules=rules, declared=listing.outputs, **stated)


def _refusal(op: Operator, specs: list[Any], call: Call, chip: Chip) -> Exception | None:
    try:
        if any(each.size for each in several(op.outputs(*specs, **call.attrs))):
            op.tiling(*specs, chip=chip, **call.attrs)
    except Exception as error:  # users refuse with assert, KeyError or a failed unpacking as well
        return error
    return None


def _lacks_dtypes(op: Operator, call: Call, chip: Chip) -> bool:
    """Whether it declares other dtypes; or refuses the call, but takes the same shapes in other dtypes."""

    def retyped(dtypes: Sequence[Any]) -> list[Any]:
        return [
            map_tensors(lambda each: Spec(each.shape, dtype) if isinstance(each, Spec) else each, [given])[0]  # noqa: B023
            for given, dtype in zip(call.specs(), dtypes, strict=False)
        ]

    others = list(map(retyped, op.dtypes or [[dtype] * len(call.inputs) for dtype in (F32, F16, BF16, S32, S64)]))
    if op.dtypes and call.specs()[: len(op.inputs)] not in others:
        return True
    refusal = _refusal(op, call.specs(), call, chip)
    return bool(refusal and not is_crash(refusal)) and not all(_refusal(op, each, call, chip) for each in others)


def _promoted(call: Call) -> Call:
    """With its tensors in one dtype, which the host API chooses as PyTorch does."""
    dtypes = {each.spec.dtype for each in call.tensors()}
    dtypes = dtypes & FLOATS or dtypes
    common = np.result_type(*(F32 if each == BF16 and len(dtypes) > 1 else each for each in dtypes))
    return call.with_tensors(replace(each, spec=Spec(each.spec.shape, common)) for each in call.tensors())


def _call(op: Operator, listing: Listing, seed: int) -> Call:
    parameters = op.signature.parameters
    kinds = {each.kind for each in parameters.values()}
    attributes = [name for name, each in parameters.items() if each.kind == each.KEYWORD_ONLY]
    outs = ["out"] if listing.is_of_api and "out" not in op.inputs else []  # the host API is handed its output too
    arguments = _with_lists(op, [each for each in listing.arguments if each.name not in outs])
    tensors = [each for each in arguments if each.kind == "tensor"]
    by_name = all(_named(each.name, op.inputs) for each in tensors)
    given: dict[str, Any] = {_named(each.name, op.inputs): each.value for each in tensors if by_name}
    inputs_left, tensors_left, surplus, unplaced = [n for n in op.inputs if n not in given], len(tensors), [], []

    for argument in (each for each in arguments if each.kind != "tensor" or not by_name):
        tensors_left -= argument.kind == "tensor"
        has_room = len(inputs_left) > (0 if by_name else tensors_left) and not _named(argument.name, attributes)
        if argument.kind == "tensor" and not inputs_left:
            surplus.append(argument.value)
        elif argument.kind == "tensor" or (argument.kind == "scalar" and has_room):
            name = (argument.kind == "scalar" and _named(argument.name, inputs_left)) or inputs_left[0]
            given[name] = argument.value
            inputs_left.remove(name)
        else:
            unplaced.append(argument)
    while surplus and surplus[-1] is None:
        surplus.pop()
    if surplus and inspect.Parameter.VAR_POSITIONAL not in kinds:
        raise InputError(f"{op.name} takes only the inputs {', '.join(op.inputs)}")

    names = [_named(each.name, [*attributes, *op.inputs]) for each in unplaced]
    # The host API has its own names, but the operator's order.
    spare = (n for n in (*inputs_left, *attributes) if n not in names and listing.is_of_api)
    for argument, name in zip(unplaced, names, strict=True):
        name = name or (inspect.Parameter.VAR_KEYWORD in kinds and argument.name) or next(spare, "")
        if not name and argument.value is not None:
            offer = f"its attributes are {', '.join(attributes)}" if attributes else "it has no attributes"
            problem = f"{op.name} has no place for {argument.name or argument.value!r}"
            if not (listing.is_of_api and argument.kind == "attribute" and argument.name):
                raise InputError(f"{problem}; {offer}")
            listing.notes.append(f"{problem}, which is left out; {offer}")  # some are for the vendor's golden alone
        if name in given and name in op.inputs:
            given[name] = _with_value(name, given[name], argument.value)
        elif name and (argument.value is not None or not listing.is_of_api):
            given[name] = argument.value

    if missing := [name for name in (*op.inputs, *attributes) if name in required(op) and name not in given]:
        raise InputError(f"{op.name} also needs {', '.join(missing)}")
    last = max((k + 1 for k, name in enumerate(op.inputs) if name in given), default=0)
    inputs = [_input(op, name, given.get(name, parameters[name].default)) for name in op.inputs[:last]]
    return Call((*inputs, *surplus), {name: value for name, value in given.items() if name not in op.inputs}, seed)


def _named(name: str, choices: Sequence[str]) -> str:
    wanted = plain(name), plain(re.sub("(Ref|Optional)+$", "", name))
    return name if name in choices else next((each for each in choices if plain(each) in wanted), "")


def _with_lists(op: Operator, arguments: Sequence[Argument]) -> list[Argument]:
    """msOpST spells the list `x` as `x0`, `x1` and so on."""
    joined: list[Argument] = []
    for each in arguments:
        tensors = [other for other in joined if other.kind == "tensor"]
        place = op.inputs[len(tensors)] if len(tensors) < len(op.inputs) else ""
        last = tensors[-1] if tensors else None
        if each.kind != "tensor" or isinstance(each.value, TensorList) or _named(each.name, op.inputs):
            joined.append(each)
        elif last and isinstance(last.value, TensorList) and each.name == f"{last.name}{len(last.value)}":
            last.value.append(each.value)
        elif each.name.endswith("0") and (place in op.lists or _named(each.name[:-1], op.lists)):
            joined.append(Argument("tensor", each.name[:-1], TensorList([each.value])))
        else:
            joined.append(each)
    return joined


def _with_value(name: str, given: Any, value: Any) -> Any:
    """An attribute that is named like an input is its value."""
    if isinstance(given, TensorList):
        values = value if isinstance(value, tuple) and len(value) == len(given) else [value] * len(given)
        return TensorList(_with_value(name, *pair) for pair in zip(given, values, strict=True))
    try:
        return holding(given.spec, value) if isinstance(given, Filled) and value is not None else given
    except ValueError as error:
        raise InputError(f"the attribute {name} is that input's value: {error}") from None


def _input(op: Operator, name: str, value: Any) -> Any:
    if name in op.lists:
        return TensorList([value]) if isinstance(value, Filled | Stored) else value
    if isinstance(value, TensorList):
        if len(value) != 1:
            raise InputError(f"{op.name} takes one tensor for {name}, not a list of {len(value)}")
        return value[0]
    if isinstance(value, tuple):  # the host API makes a tensor of a list of numbers
        return holding(Spec(len(flat(value)), F32 if float in map(type, flat(value)) else S64), value)
    return value
