"""The vendor's TTK case files: CSV whose cells are Python literals."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ascend_emu.chips import Chip
from ascend_emu.dtypes import U8, Spec, as_dtype
from ascend_emu.errors import InputError
from ascend_emu.testing.casefiles.csv_rows import BadCell, Row, parse_literal, read_rows
from ascend_emu.testing.inputs.calls import Call
from ascend_emu.testing.inputs.targets import Target, installed
from ascend_emu.testing.inputs.values import Filled, Range
from ascend_emu.testing.numerics.bounds import Close
from ascend_emu.testing.verdicts.case import Case, Suite
from ascend_emu.testing.verdicts.results import Result

_NEEDED = ("op_name", "input_shapes", "input_dtypes")

_SHORT_DTYPES = {"fp16": "float16", "fp32": "float32", "bf16": "bfloat16", "double": "float64"}
_DEFAULT_RANGE = (-2, 2)


def is_case_file(name: str) -> bool:
    if name.lower().endswith((".xlsx", ".xls")):
        raise InputError(f"{name}: save the sheet as CSV UTF-8")
    return name.lower().endswith((".csv", ".tsv", ".txt"))


def read_cases(
    path: Path, chip: Chip, seed: int = 0, operators: Mapping[str, Target] | None = None, encoding: str = "utf-8-sig"
) -> Suite:
    """A case for each row, or a result for a row that is bad or filtered out. `operators` adds to those installed."""
    known = {name: Target(name, name) for name in installed()} | dict(operators or {})
    suite, times = Suite(path.name), Counter[str]()
    for row in read_rows(path, encoding, _NEEDED):
        title = row.cells.get("testcase_name") or f"row {len(suite.cases) + 1}"
        times[title] += 1
        title += f" #{times[title]}" if times[title] > 1 else ""
        try:
            if reason := _filtered(row, chip):
                suite.cases.append(Result(suite.name, title, "skipped", [reason]))
            else:
                suite.cases.append(_case(row, suite.name, title, known, chip, seed))
        except BadCell as error:
            suite.cases.append(Result(suite.name, title, "error", [str(error)]))
    return suite


def _filtered(row: Row, chip: Chip) -> str:
    if not row.read("is_enabled", _switch, literal=False):
        return "is_enabled is off"
    series = row.read("soc_series", lambda text: re.findall(r"-?\w+", text.lower()), literal=False)
    named = {each for each in series if chip.name.lower().startswith(each.lstrip("-"))}
    wanted = [each for each in series if each[0] != "-" and each != "none"]
    excluded = any(each[0] == "-" for each in named) or (wanted and not named)
    return f"soc_series leaves out {chip}" if excluded else ""


def _case(row: Row, suite: str, title: str, known: dict[str, Target], chip: Chip, seed: int) -> Case:
    target = row.read("op_name", lambda name: _operator(name, known), literal=False)
    shapes = row.read("input_shapes", _shapes)
    dtypes = row.read("input_dtypes", lambda cell: [each and _dtype(each) for each in _each(cell, len(shapes))])
    specs = row.read("input_dtypes", lambda _: _specs(shapes, dtypes))
    ranges = row.read("input_data_ranges", lambda cell: _ranges(_nested(cell), len(shapes)))
    declared = _outputs(row)
    attrs = row.read("attributes", _attributes)
    pairs = row.read("precision_tolerances", lambda cell: list(map(_tolerance, _nested(cell))))
    atols = row.read("absolute_precision", _absolute, literal=False)
    for column in ("manual_input_binaries", "manual_golden_binaries"):
        row.read(column, _no_files)
    if row.surplus:
        raise BadCell(f"{row.where}, column {len(row.header) + 1}: more cells than the header has; is a quote lost?")
    count = max(len(pairs), len(atols))
    rules = tuple(Close(*pairs[min(n, len(pairs) - 1)], atols[min(n, len(atols) - 1)]) for n in range(count))
    inputs = tuple(Filled(spec, span) if spec else None for spec, span in zip(specs, ranges, strict=True))
    return Case(
        target,
        Call(inputs, attrs, seed),
        chip,
        suite,
        title,
        rules=rules,
        where=row.where,
        declared=declared,
    )


def _outputs(row: Row) -> tuple[Spec | None, ...]:
    """Nothing is declared by an empty cell, an extent of -1, or a keyword that asks for the shape to be inferred."""
    shapes = row.read("output_shapes", lambda cell: _shapes(cell, least=-2) if isinstance(cell, tuple) else ())
    names = row.read("output_dtypes", lambda cell: _each(cell, len(shapes)))
    return row.read("output_dtypes", lambda _: tuple(map(_output, shapes, names)))


def _nested(cell: Any) -> tuple[Any, ...]:
    """`((1, 2))` lacks the comma that would make it a tuple of one tuple."""
    flat = not isinstance(cell, tuple) or not any(isinstance(each, tuple) for each in cell)
    return (cell,) if flat else cell


def _each(cell: Any, count: int) -> tuple[Any, ...]:
    """One entry applies to every tensor."""
    entries = cell if isinstance(cell, tuple) else (cell,)
    if len(entries) != 1 and len(entries) < count:
        raise ValueError(f"{len(entries)} entries for {count} tensors")
    return entries * count if len(entries) == 1 else entries[:count]


def _operator(name: str, known: dict[str, Target]) -> Target:
    for each, target in known.items():
        if each.replace("_", "").lower() == name.replace("_", "").lower():
            return target
    raise ValueError(f"unknown operator {name!r}; there are {', '.join(known)}; add one of your own with --operator")


def _shapes(cell: Any, least: int = 0) -> tuple[tuple[int, ...] | None, ...]:
    given = [shape for shape in _nested(cell) if shape is not None]
    if not given or not all(isinstance(s, tuple) and all(type(n) is int and n >= least for n in s) for s in given):
        raise ValueError("expected a shape for each tensor, as in ((64, 1024), (1024,))")
    return _nested(cell)


def _dtype(name: Any) -> Any:
    return as_dtype(_SHORT_DTYPES.get(str(name).lower(), name)).name


def _specs(shapes: tuple[Any, ...], dtypes: list[Any]) -> list[Spec | None]:
    return [None if shape is None else Spec(shape, dtype) for shape, dtype in zip(shapes, dtypes, strict=True)]


def _output(shape: tuple[int, ...] | None, dtype: Any) -> Spec | None:
    if shape is None or dtype is None or min(shape, default=0) < 0:
        return None
    return Spec((*shape[:-1], -(-shape[-1] // 8)), U8) if shape and dtype == "uint1" else Spec(shape, _dtype(dtype))


def _ranges(entries: tuple[Any, ...], count: int) -> list[Range]:
    """Inputs past the last of several entries take the default."""
    return list(map(_range, _each(entries + (None,) * count * (len(entries) > 1), count)))


def _range(entry: Any) -> Range:
    given = entry if isinstance(entry, tuple) else (entry,)
    low, high, *extras = given * 2 if len(given) == 1 else given or (None, None)
    values = [
        usual if bound is None else bound for bound, usual in zip((low, high), _DEFAULT_RANGE, strict=True)
    ] + extras
    if not all(isinstance(each, int | float) for each in values):
        raise ValueError("expected (low, high) for each input")
    low, high, *extras = (int(each) if isinstance(each, int) and abs(each) < 2**64 else float(each) for each in values)
    return Range(low, high, tuple(extras))


def _attributes(cell: Any) -> dict[str, Any]:
    if cell and not (isinstance(cell, dict) and all(isinstance(name, str) for name in cell)):
        raise ValueError("expected a dict, as in {'eps': 1e-6}")
    return cell or {}


def _tolerance(entry: Any) -> tuple[float | None, float | None]:
    if entry in (None, ()):
        return None, None
    if not isinstance(entry, tuple) or len(entry) < 2:
        raise ValueError("expected (rtol, ptol) for each output")
    return _amount(entry[0]), _amount(entry[1])


def _absolute(text: str) -> list[float]:
    """A spreadsheet takes this cell for a number, and may save it with a decimal comma."""
    cell = parse_literal(re.sub(r"^(\d),(\d+([eE][-+]?\d+)?)$", r"\1.\2", text) or "None")
    amounts = map(_amount, cell if cell and isinstance(cell, tuple) else (cell if cell != () else None,))
    return [Close.atol if each is None else each for each in amounts]


def _amount(value: Any) -> float | None:
    if value is not None and not (isinstance(value, int | float) and 0 <= value < math.inf):
        raise ValueError("a tolerance is a finite number that is not negative")
    return value


def _switch(text: str) -> bool:
    spelled = re.sub(r"([.,]0+)?(e\+0+)?$", "", text.lower())
    if spelled not in ("", "1", "true", "yes", "0", "false", "no"):
        raise ValueError(f"expected True or False, not {text!r}")
    return spelled in ("", "1", "true", "yes")


def _no_files(cell: Any) -> None:
    if cell:
        raise ValueError("a row's own files are not read; give them to `ascend-emu run`")
