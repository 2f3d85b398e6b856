"""The vendor's ATK case files: JSON that calls an operator through its aclnn function.

ATK's source is not published. What a value means is inferred from the vendor's own files.
"""

import math
import random
import re
from collections.abc import Iterator
from typing import Any

from ascend_emu.dtypes import BF16, BOOL, F16, F32, INTEGERS, DType, Spec
from ascend_emu.errors import InputError
from ascend_emu.runtime.lists import TensorList
from ascend_emu.testing.casefiles.csv_rows import parse_literal
from ascend_emu.testing.casefiles.json_records import Record, listed, shape_of
from ascend_emu.testing.casefiles.listing import Argument, BadValue, Listing, NoCase, amount, dtype_of, holding
from ascend_emu.testing.inputs.distributions import Distribution
from ascend_emu.testing.inputs.values import Filled, Range, limits, number
from ascend_emu.tolerance import Tolerance

_EXACT = ("equal", "md5", "binary_standard_v2")
_CRITERIA = {"default": "relative", "single_bm": "relative", "mixed_tolerance_bm": "mixed"}
_STATED_ERRORS = {"fp16_error": F16, "bf16_error": BF16, "fp32_error": F32}
_USUAL_RANGE = [-5, 5]
_TEXTS = ("string", "torch_dtype")


class _LeftOut(Exception):
    pass


def read_atk(case: Record, number: int, seed: int) -> Iterator[Listing | NoCase]:
    title = case.text("case_name", "") or f"case {case.text('id', number).removesuffix('.0')}"
    draws = random.Random(f"{seed} {title}")
    try:
        name = case.text("aclnn_name name").split()[0].rpartition(".")[2]
        if case.read("backward", bool, False):
            raise _LeftOut("it tests a gradient through PyTorch")
        standard = case.read("standard", lambda fields: _standard(Record(case.where, fields).fields.get("acc")), {})
        given = [*case.read("tensor_input", listed, []), *case.read("inputs", listed)]
        arguments = [_argument(f"{case.where}, inputs[{k}]", each, draws) for k, each in enumerate(given)]
        is_refused = case.read("expected_error_msg", bool, False)
    except _LeftOut as reason:
        yield NoCase(title, "skipped", str(reason))
    except BadValue as error:
        yield NoCase(title, "error", str(error))
    else:
        passed = list(filter(None, arguments))
        yield Listing(title, case.where, _operators(name), passed, is_refused=is_refused, is_of_api=True, **standard)


def _operators(name: str) -> list[str]:
    """`aclnnPowTensorScalar` is a form of `pow`, and `aclnnSiluBackward` runs `silu_grad`."""
    names = [re.sub("(?i)^aclnn_?", "", name)]
    for pattern, instead in (("Backward", "Grad"), ("^Inplace|Inplace$", ""), ("(_?Tensor|_?Scalar)+$", "")):
        names.append(re.sub(pattern, instead, names[-1], flags=re.IGNORECASE))
    return list(dict.fromkeys([*names, name]))


def _standard(accuracy: Any) -> dict[str, Any]:
    name, stated = next(iter(accuracy.items())) if isinstance(accuracy, dict) and accuracy else (accuracy, {})
    name = str(name or "default").strip().lower()
    if name == "random_bm":
        raise _LeftOut("its result is random, and ATK judges it by statistics")
    if name in _EXACT:
        return {"rules": Tolerance(ulps=0)}
    errors = {_STATED_ERRORS[key]: _power(value) for key, value in dict(stated or {}).items() if key in _STATED_ERRORS}
    bounds = {dtype: Tolerance(rtol=error, atol=error, bias=False) for dtype, error in errors.items()}
    return {"rules": dict.fromkeys(_STATED_ERRORS.values(), _CRITERIA.get(name)) | bounds, "lenient": True}


def _power(value: Any) -> float | None:
    match = re.fullmatch(r"\s*2\s*\*\*\s*(-\d+)\s*", str(value))
    return amount(2.0 ** int(match[1]) if match else float(value))


def _argument(where: str, given: Any, draws: random.Random) -> Argument | None:
    """None for what is not passed on, such as the tensors' format."""
    members = [Record(where, each) for each in listed(given)]
    if not members:
        return Argument("tensor", "", TensorList())
    kind, name = members[0].text("type").lower(), members[0].text("name", "")
    if members[0].text("dtype", "") == "non_param":
        return None
    if kind.startswith("tensor"):
        tensors = [_tensor(each, draws) for each in members]
        return Argument("tensor", name, TensorList(filter(None, tensors)) if isinstance(given, list) else tensors[0])
    if not kind.startswith(("scalar", "attr")):
        raise BadValue(f"{where}, type: expected tensor, scalar or attr, not {kind!r}")
    values = tuple(_scalar(each, draws) for each in members)
    value = values if isinstance(given, list) else values[0]
    return Argument("scalar" if kind.startswith("scalar") else "attribute", name, value)


def _dtype(given: Record, name: str) -> DType:
    if re.match(r"complex128|hf32|uint4|fp[48]$", name):
        raise _LeftOut(f"the emulator cannot draw {name}")
    return given.read("dtype", lambda _: dtype_of(name))


def _tensor(given: Record, draws: random.Random) -> Filled | None:
    values = given.read("range_values", listed, _USUAL_RANGE)
    if values == ["default"]:
        return None
    dtype = _dtype(given, given.text("dtype").lower())
    if values in (["null"], [None]):
        return Filled(Spec(0, dtype))
    spec = Spec(given.read("shape", shape_of, []), dtype)
    return given.read("range_values", lambda values: _filled(spec, values, draws), _USUAL_RANGE)


def _filled(spec: Spec, given: Any, draws: random.Random) -> Filled:
    if isinstance(given, dict):
        return Filled(spec, Distribution("normal", _normal(given, draws)))
    numbers = _numbers(given)
    if len(numbers) > 2:
        return Filled(spec, Distribution("values", tuple(numbers)))
    low, high = min(numbers), max(numbers)
    if len(numbers) == 1 or low == high:
        return holding(spec, low)
    if spec.dtype == BOOL:
        return Filled(spec)
    # The upper bound of integers is left out: the vendor's indices into 17 elements have [0, 17].
    return Filled(spec, Distribution("uniform", (low, high)) if math.isfinite(high - low) else Range(low, high))


def _normal(given: dict[str, Any], draws: random.Random) -> tuple[float, ...]:
    """Its mean and its deviation are drawn from ranges."""
    if given.get("name", "nd") != "nd":
        raise InputError(f"unknown distribution {given['name']!r}; there is only nd")
    spans = _numbers(given.get("mean", [-100, 100])), _numbers(given.get("std", [1, 25]))
    return tuple(float(f"{draws.uniform(span[0], span[-1]):.6g}") if span[1:] else span[0] for span in spans)


def _numbers(given: Any) -> list[float]:
    """From a number, a list of them, their text, or an interval such as `(0, 1]`."""
    if isinstance(given, str) and "," in given:
        given = list(parse_literal(f"({given.strip('([]) ')})"))
    numbers = [number(each.strip()) if isinstance(each, str) else each for each in listed(given)]
    if not numbers or not all(isinstance(each, int | float) for each in numbers):
        raise ValueError(f"expected a number or [low, high], not {given!r:.60}")
    return [+each for each in numbers]


def _scalar(given: Record, draws: random.Random) -> Any:
    name = given.text("dtype").lower().removeprefix("attr_").removesuffix("_t")
    if given.read("range_values", listed, None) in (["default"], ["null"], [None]):
        return None
    if name in _TEXTS:
        return given.read("range_values", lambda values: _one_of(listed(values), draws))
    dtype = _dtype(given, "int64" if name == "int" else name)
    return given.read("range_values", lambda values: _number(dtype, values, draws))


def _one_of(values: list[Any], draws: random.Random) -> Any:
    """Only `random()` is the same in every version of Python."""
    if not values:
        raise ValueError("it is empty")
    return values[int(draws.random() * len(values))]


def _number(dtype: DType, given: Any, draws: random.Random) -> float:
    if isinstance(given, dict):
        mean, deviation = _normal(given, draws)
        value = mean + deviation * (sum(draws.random() for _ in range(12)) - 6)
    elif len(numbers := _numbers(given)) == 2 and dtype != BOOL and math.isfinite(numbers[1] - numbers[0]):
        value = draws.uniform(*numbers) if numbers[0] != numbers[1] else numbers[0]
    else:
        value = _one_of(numbers, draws)
    if dtype in INTEGERS:
        low, high = limits(dtype)
        return 0 if math.isnan(value) else int(min(max(value, low), high))
    return bool(value) if dtype == BOOL else float(value)
