"""The vendor's msOpST case files: JSON in which one entry stands for each combination of what it lists."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.dtypes import BOOL, Spec
from ascend_emu.testing.casefiles.goldens import GoldenFiles, GoldenScript, Script
from ascend_emu.testing.casefiles.json_records import Record, listed, shape_of
from ascend_emu.testing.casefiles.listing import (
    Argument,
    BadValue,
    Layout,
    Listing,
    NoCase,
    amount,
    dtype_of,
    holding,
    locate,
    naming,
    stored,
)
from ascend_emu.testing.inputs.distributions import Distribution
from ascend_emu.testing.inputs.files import Stored
from ascend_emu.testing.inputs.values import Filled
from ascend_emu.testing.numerics.bounds import Close

_USUAL_ERROR, _WORST_ERROR = 0.01, 0.1
_MOST_CASES = 10_000  # of one entry
_MOST_FUZZED_VALUES = 1 << 22


class _Form(NamedTuple):
    """One of the forms that an entry lists for a tensor."""

    format: str
    shape: Any
    type: Any
    distribution: str
    span: Any


def read_msopst(entry: Record, number: int, seed: int, folder: Path) -> Iterator[Listing | NoCase]:
    title = entry.text("case_name", f"case {number}")
    try:
        entries = _fuzzed(entry, seed, folder) if entry.text("fuzz_impl", "") else [entry]
        forms = [(each, combination) for each in entries for combination in _combinations(each)]
    except BadValue as error:
        yield NoCase(title, "error", str(error))
        return
    for k, (each, combination) in enumerate(forms, 1):
        name = f"{title}_{k:03}" if len(forms) > 1 else title
        try:
            yield _listing(each, name, combination, folder)
        except BadValue as error:
            yield NoCase(name, "error", str(error))


def _combinations(entry: Record) -> list[Sequence[_Form]]:
    """The forms of the inputs, and then of the outputs. The tensors go through theirs in step."""
    inputs, outputs = entry.records("input_desc"), entry.records("output_desc", [])
    columns = [_columns(each) for each in (*inputs, *outputs)]
    for axis, key in enumerate(("format", "shape", "type", "data_distribute", "value_range")):
        most = max((len(each[axis]) for each in columns), default=1)
        for tensor, each in zip((*inputs, *outputs), columns, strict=True):
            if not each[axis] or len(each[axis]) not in (1, most):
                raise BadValue(f"{tensor.where}, {key}: it lists {len(each[axis])}, and another tensor {most}")
            each[axis] = each[axis] * (most // len(each[axis]))
    if columns and (count := math.prod(map(len, columns[0]))) > _MOST_CASES:
        raise BadValue(f"{entry.where}: it stands for {count} cases, and the limit is {_MOST_CASES}")
    return list(zip(*([_Form(*form) for form in product(*each)] for each in columns), strict=True)) or [()]


def _columns(tensor: Record) -> list[list[Any]]:
    shapes, typical = tensor.read("shape", _of_lists, None), iter(tensor.read("typical_shape", _of_lists, None))
    return [
        tensor.read("format", listed, "ND"),
        [next(typical, None) or each if _is_dynamic(each) else each for each in shapes],
        tensor.read("type data_type", listed),
        tensor.read("data_distribute", listed, "uniform"),
        tensor.read("value_range", _of_lists, [0.1, 1.0]),
    ]


def _is_dynamic(shape: Any) -> bool:
    return isinstance(shape, list) and (-1 in shape or -2 in shape)


def _of_lists(value: Any) -> list[Any]:
    return value if isinstance(value, list) and value and isinstance(value[0], list) else [value]


def _listing(entry: Record, title: str, forms: Sequence[_Form], folder: Path) -> Listing:
    operator, inputs, outputs = entry.text("op op_name"), entry.records("input_desc"), entry.records("output_desc", [])
    given, made = list(zip(inputs, forms, strict=False)), list(zip(outputs, forms[len(inputs) :], strict=True))
    attrs = {each.text("name"): each.read("value", lambda value: value) for each in entry.records("attr attr_desc", [])}
    arguments = [Argument("tensor", each.text("name", ""), _input(each, form, folder)) for each, form in given]
    arguments += [Argument("attribute", name, _frozen(value)) for name, value in attrs.items()]
    made = [(each, form) for each, form in made if _is_present(form)]
    declared = tuple(_output(*each) for each in made)

    expected: GoldenFiles | GoldenScript | None = None
    files = [each.read("golden_path", lambda name: name and locate(name, folder), None) for each in outputs]
    script = entry.read("calc_expect_func_file", lambda text: text and Script.beside(folder, text, operator), None)
    notes = []
    if any(files):
        expected = GoldenFiles(files, declared)
    elif script and script.path.is_file():
        expected = GoldenScript(script, _names(given), _names(made), attrs)
    elif script:
        notes.append(f"there is no {script.path.name} beside the case file, so the operator's reference judges")
    criterion = entry.read("error_threshold", _criterion, None)
    is_refused = entry.read("expect", _is_failure, "success")
    return Listing(
        title,
        entry.where,
        [operator],
        arguments,
        declared,
        tuple(_layout(*each) for each in given),
        tuple(_layout(*each) for each in made),
        **criterion,
        expected=expected,
        is_refused=is_refused,
        notes=notes,
    )


def _layout(tensor: Record, form: _Form) -> Layout:
    """Each original format goes with the format in the same place of its list, and each original shape likewise."""
    formats, shapes = _columns(tensor)[:2]

    def beside(key: str, split: Callable[[Any], list[Any]], place: int) -> Any:
        return tensor.read(key, lambda value: (split(value) or [None])[min(place, len(split(value)) - 1)], None)

    shape = beside("ori_shape", _of_lists, shapes.index(form.shape))
    with naming(f"{tensor.where}, ori_shape"):
        original = None if shape is None or _is_dynamic(shape) else shape_of(shape)
    return Layout.of(form.format, beside("ori_format", listed, formats.index(form.format)), original)


def _names(tensors: list[tuple[Record, _Form]]) -> list[tuple[str, str]]:
    return [(each.text("name", ""), form.format) for each, form in tensors if _is_present(form)]


def _is_present(form: _Form) -> bool:
    return str(form.type).upper() != "UNDEFINED" and str(form.format).upper() not in ("RESERVED", "UNDEFINED")


def _spec(tensor: Record, form: _Form) -> Spec:
    with naming(f"{tensor.where}, type"):
        dtype = dtype_of(form.type)
    with naming(f"{tensor.where}, shape"):
        if _is_dynamic(form.shape):
            raise ValueError("a shape with -1 or -2 needs a typical_shape")
        return Spec(shape_of(form.shape), dtype)


def _output(tensor: Record, form: _Form) -> Spec | None:
    return None if form.shape is None or _is_dynamic(form.shape) else _spec(tensor, form)


def _input(tensor: Record, form: _Form, folder: Path) -> Filled | Stored | None:
    if not _is_present(form):
        return None
    spec = _spec(tensor, form)

    def given(value: Any) -> Filled | Stored | None:
        if isinstance(value, str):
            return stored(locate(value, folder), spec)
        return None if value is None else holding(spec, value)

    if found := tensor.read("value data_path", given, None):
        return found
    with naming(f"{tensor.where}, value_range"):
        if not isinstance(form.span, list) or len(form.span) != 2:
            raise ValueError(f"expected [low, high], not {form.span!r:.60}")
        span = tuple(each if isinstance(each, int) else float(each) for each in form.span)
    with naming(f"{tensor.where}, data_distribute"):
        return Filled(spec, "" if spec.dtype == BOOL else Distribution(str(form.distribution).strip().lower(), span))


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _criterion(thresholds: Any) -> dict[str, Any]:
    """msOpST's own default would pass zeros wherever the results are below 0.01, so only its relative part is kept."""
    if thresholds is None:
        return {"rules": Close(_USUAL_ERROR, 0, 0), "lenient": True}
    if not isinstance(thresholds, list) or len(thresholds) != 2:
        raise ValueError("expected [error, fraction of the elements]")
    error, share = (amount(float(each)) or 0 for each in thresholds)
    return {"rules": Close(error, share, error), "limit": Close(max(error, _WORST_ERROR), 0, error)}


def _is_failure(expect: Any) -> bool:
    if (word := str(expect).strip().lower()) not in ("success", "failed"):
        raise ValueError(f"expected success or failed, not {expect!r}")
    return word == "failed"


def _fuzzed(entry: Record, seed: int, folder: Path) -> list[Record]:
    """The entry as often as it asks, each time with what its script gives in place of the word "fuzz"."""
    draw = entry.read("fuzz_impl", lambda text: Script.beside(folder, text, "fuzz_branch").load())
    entries: list[Record] = []
    values, states = 0, (random.getstate(), np.random.get_state())
    random.seed(seed)
    np.random.seed(seed % 2**32)
    try:
        with naming(f"{entry.where}, fuzz_impl"):
            for _ in range(min(entry.read("fuzz_case_num", int), _MOST_CASES + 1)):
                for drawn in listed(draw()):
                    inputs = drawn.get("input_desc", {}).values()
                    values += sum(np.size(each.get("value", ())) for each in inputs)
                    if values > _MOST_FUZZED_VALUES or len(entries) == _MOST_CASES:
                        raise ValueError(f"it gives over {_MOST_CASES} cases or {_MOST_FUZZED_VALUES} values in all")
                    entries.append(Record(entry.where, _filled_in(entry, drawn)))
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
    return entries


def _filled_in(entry: Record, drawn: dict[str, Any]) -> dict[str, Any]:
    def part(group: str, member: Record) -> dict[str, Any]:
        given = drawn.get(group, {}).get(member.text("name", ""), {})
        fuzzed = [key for key, value in member.fields.items() if value in ("fuzz", ["fuzz"])]
        if missing := [key for key in fuzzed if key not in given]:
            raise ValueError(f"it gives no {missing[0]} for {member.text('name', 'a tensor without a name')}")
        return member.fields | {key: np.asarray(given[key]).tolist() for key in fuzzed}

    groups = ("input_desc", "output_desc", "attr")
    return entry.fields | {group: [part(group, each) for each in entry.records(group, [])] for group in groups}
