"""The vendor's TTK case files: CSV whose cells are Python literals."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ascend_emu.chips import Chip
from ascend_emu.dtypes import U8, Spec
from ascend_emu.runtime.lists import TensorList, grouped, spread
from ascend_emu.testing.casefiles.csv_rows import Row, parse_literal, read_rows
from ascend_emu.testing.casefiles.goldens import GoldenFiles
from ascend_emu.testing.casefiles.listing import (
    Argument,
    BadValue,
    Layout,
    Listing,
    NoCase,
    amount,
    dtype_of,
    flat,
    locate,
    stored,
)
from ascend_emu.testing.inputs.values import Filled, Range
from ascend_emu.testing.numerics.bounds import Close

_NEEDED = ("op_name", "input_shapes", "input_dtypes")
_DEFAULT_RANGE = (-2, 2)
_OWN_ATTRIBUTES = ("!", "#", "@")  # how the names start that are meant for TTK itself


def read_ttk(path: Path, text: str, chip: Chip) -> Iterator[Listing | NoCase]:
    for number, row in enumerate(read_rows(path, text, _NEEDED), 1):
        title = row.cells.get("testcase_name") or f"row {number}"
        try:
            reason = _filtered(row, chip)
            yield NoCase(title, "skipped", reason) if reason else _listing(row, title, path.parent)
        except BadValue as error:
            yield NoCase(title, "error", str(error))


def _filtered(row: Row, chip: Chip) -> str:
    if not row.read("is_enabled", _switch, literal=False):
        return "is_enabled is off"
    series = row.read("soc_series", lambda text: re.findall(r"-?\w+", text.lower()), literal=False)
    named = {each for each in series if chip.name.lower().startswith(each.lstrip("-"))}
    wanted = [each for each in series if each[0] != "-" and each != "none"]
    excluded = any(each[0] == "-" for each in named) or (wanted and not named)
    return f"soc_series leaves out {chip}" if excluded else ""


def _listing(row: Row, title: str, folder: Path) -> Listing:
    inputs, shapes = _inputs(row, folder), row.read("output_shapes", _stated_shapes)
    outputs = row.read("output_dtypes", lambda cell: tuple(map(_output, spread(shapes), _names(cell, shapes))))
    attrs = row.read("attributes", _attributes)
    pairs = row.read("precision_tolerances", lambda cell: [_tolerance(_members(each)[0]) for each in _nested(cell)])
    atols = row.read("absolute_precision", _absolute, literal=False)
    goldens = row.read("manual_golden_binaries", lambda cell: _files(cell, folder))
    if row.surplus:
        raise BadValue(f"{row.where}, column {len(row.header) + 1}: more cells than the header has; is a quote lost?")
    count = max(len(pairs), len(atols))
    rules = tuple(Close(*pairs[min(n, len(pairs) - 1)], atols[min(n, len(atols) - 1)]) for n in range(count))
    arguments = [Argument("tensor", "", each) for each in inputs]
    arguments += [Argument("attribute", *each) for each in attrs.items() if not each[0].startswith(_OWN_ATTRIBUTES)]
    expected = GoldenFiles(goldens, outputs) if any(goldens) else None
    names, at, notes = [row.cells.get("op_name", "")], row.place("op_name"), list[str]()
    layouts = _layouts(row, "input", inputs, notes), _layouts(row, "output", shapes, notes)
    listing = Listing(title, row.where, names, arguments, outputs, *layouts, rules, expected=expected, notes=notes)
    return replace(listing, operator_where=at, in_place=row.read("output_inplace_indexes", _indices))


def _indices(cell: Any) -> tuple[int | None, ...]:
    found = tuple(flat(() if cell is None else cell))
    if not all(each is None or (type(each) is int and each >= 0) for each in found):
        raise ValueError("expected the number of an input for each output, or None")
    return found


def _layouts(row: Row, side: str, tensors: list[Any], notes: list[str]) -> tuple[Layout, ...]:
    """Few operators look at these columns, so a bad cell spoils no case."""

    def column(name: str, convert: Callable[[Any], list[Any]]) -> list[Any]:
        try:
            found = row.read(f"{side}_{name}", lambda cell: convert(cell) if cell and tensors else None)
        except BadValue as error:
            found = None
            notes.append(f"{error}; that cell is ignored")
        return found or [None] * len(spread(tensors))

    formats = (column(name, lambda cell: _names(cell, tensors)) for name in ("formats", "ori_formats"))
    shapes = column(
        "ori_shapes", lambda cell: _for_tensors(_nested(cell), tensors, _members) if _stated_shapes(cell) else []
    )
    return tuple(map(Layout.of, *formats, shapes))


def _inputs(row: Row, folder: Path) -> list[Any]:
    if row.cells.get("input_shapes") == row.cells.get("input_dtypes") == "()":
        return []
    nesting = row.read("input_shapes", _shapes)
    specs = row.read("input_dtypes", lambda cell: list(map(_input, spread(nesting), _names(cell, nesting))))
    ranges = row.read("input_data_ranges", lambda cell: _ranges(cell, nesting))

    def from_files(cell: Any) -> list[Any]:
        """A tensor without a file is left out. One that is left out needs no None in its place."""
        files, present = _files(cell, folder), [k for k, spec in enumerate(specs) if spec]
        places = present if len(files) == len(present) and all(files) else range(len(specs))
        if any(files) and not present[-1] < len(files) + (len(specs) - len(places)) <= len(specs):
            raise ValueError(f"{len(files)} files for {len(present)} tensors")
        named = dict(zip(places, files, strict=False))
        return [spec and (path := named.get(k)) and stored(path, spec) for k, spec in enumerate(specs) if any(files)]

    tensors = row.read("manual_input_binaries", from_files)
    return grouped(tensors or [spec and Filled(spec, span) for spec, span in zip(specs, ranges, strict=True)], nesting)


def _stated_shapes(cell: Any) -> list[Any]:
    """Nothing is stated by an empty cell, an extent of -1, or a keyword that asks for the shape to be inferred."""
    return _shapes(cell, least=-2) if cell and isinstance(cell, tuple) else []


def _nested(cell: Any) -> tuple[Any, ...]:
    """`((1, 2))` lacks the comma that would make it a tuple of one tuple."""
    is_flat = not isinstance(cell, tuple) or not any(isinstance(each, tuple) for each in cell)
    return (cell,) if is_flat else cell


def _each(cell: Any, count: int) -> tuple[Any, ...]:
    """One entry applies to every tensor."""
    entries = cell if isinstance(cell, tuple) else (cell,)
    if len(entries) != 1 and len(entries) < count:
        raise ValueError(f"{len(entries)} entries for {count} tensors")
    return entries * count if len(entries) == 1 else entries[:count]


def _members(entry: Any) -> tuple[Any, ...]:
    """Of an entry that is a tuple, or for a list of tensors a tuple of those."""
    return _nested(entry) if isinstance(entry, tuple) else (entry,)


def _for_tensors(entries: tuple[Any, ...], nesting: list[Any], members: Callable[[Any], Any]) -> list[Any]:
    """An entry for each tensor, from one for each argument or one for each tensor."""
    if len(entries) == len(spread(nesting)) > len(nesting) and all(len(members(each)) == 1 for each in entries):
        return [members(each)[0] for each in entries]
    pairs = zip(_each(entries, len(nesting)), nesting, strict=True)
    return [each for entry, given in pairs for each in _each(members(entry), len(spread([given])))]


def _shapes(cell: Any, least: int = 0) -> list[Any]:
    """For each argument a shape, a TensorList of them or None."""
    nesting = [TensorList(each) if _members(each)[0] is not each else each for each in _nested(cell)]
    given = [shape for shape in spread(nesting) if shape is not None]
    if not given or not all(isinstance(s, tuple) and all(type(n) is int and n >= least for n in s) for s in given):
        raise ValueError("expected a shape for each tensor, as in ((64, 1024), (1024,))")
    return nesting


def _names(cell: Any, nesting: list[Any]) -> list[Any]:
    """A dtype or a format for each tensor."""
    return _for_tensors(cell if isinstance(cell, tuple) else (cell,), nesting, lambda entry: tuple(flat(entry)))


def _input(shape: tuple[int, ...] | None, dtype: Any) -> Spec | None:
    if shape and dtype == "uint1":
        return Spec((*shape[:-1], -(-shape[-1] // 8)), U8)
    return None if shape is None else Spec(shape, dtype_of(dtype))


def _output(shape: tuple[int, ...] | None, dtype: Any) -> Spec | None:
    return None if dtype is None or min(shape or (), default=0) < 0 else _input(shape, dtype)


def _ranges(cell: Any, nesting: list[Any]) -> list[Range]:
    """Inputs past the last of several entries take the default."""
    entries = _nested(cell)
    entries += (None,) * (len(nesting) - len(entries)) * (len(entries) > 1)
    return list(map(_range, _for_tensors(entries, nesting, _members)))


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
    return amount(entry[0]), amount(entry[1])


def _absolute(text: str) -> list[float]:
    """A spreadsheet takes this cell for a number, and may save it with a decimal comma."""
    cell = parse_literal(re.sub(r"^(\d),(\d+([eE][-+]?\d+)?)$", r"\1.\2", text) or "None")
    amounts = [amount((flat(each) or [None])[0]) for each in (cell if cell and isinstance(cell, tuple) else [cell])]
    return [Close.atol if each is None else each for each in amounts]


def _switch(text: str) -> bool:
    spelled = re.sub(r"([.,]0+)?(e\+0+)?$", "", text.lower())
    if spelled not in ("", "1", "true", "yes", "0", "false", "no"):
        raise ValueError(f"expected True or False, not {text!r}")
    return spelled in ("", "1", "true", "yes")


def _files(cell: Any, folder: Path) -> list[Path | None]:
    return [locate(name, folder) if name else None for name in flat(cell or ())]
