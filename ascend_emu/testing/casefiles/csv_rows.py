"""A CSV file whose cells are Python literals, as a script writes it or a spreadsheet saves it."""

import ast
import csv
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from ascend_emu.errors import InputError
from ascend_emu.testing.casefiles.listing import BadValue

T = TypeVar("T")

_WORDS = {"nan": math.nan, "inf": math.inf, "none": None, "true": True, "false": False}


class Row:
    def __init__(self, where: str, header: list[str], cells: list[str]) -> None:
        self.where, self.header, self.cells = where, header, dict(zip(header, cells, strict=False))
        self.surplus = any(cells[len(header) :])

    def read(self, column: str, convert: Callable[[Any], T], *, literal: bool = True) -> T:
        """Convert a cell's value, which is None if the cell is empty or there is no such column."""
        text = self.cells.get(column, "")
        try:
            return convert((parse_literal(text) if text else None) if literal else text)
        except (ValueError, TypeError, OverflowError) as error:
            raise BadValue(f"{self.place(column)}: {error}" + (f": {text[:200]}" if literal and text else "")) from None

    def place(self, column: str) -> str:
        number = f", column {self.header.index(column) + 1}" if column in self.header else ""
        return f"{self.where}{number} ({column})"


def read_rows(path: Path, text: str, needed: tuple[str, ...]) -> Iterator[Row]:
    lines = io.StringIO(text).readlines()
    start, delimiter, header = _header(path, lines, needed)
    while start < len(lines):
        reader = csv.reader((lines[n] for n in range(start, len(lines))), delimiter=delimiter, skipinitialspace=True)
        try:
            cells, length = [cell.strip() for cell in next(reader)], reader.line_num
        except csv.Error:
            cells, length = [], 0
        # A remark may span lines. A literal that seems to has lost a quote, and must not swallow the next row.
        if not length or any("\n" in cell and cell[0] in "([{" and not _closed(cell) for cell in cells):
            cells, length = [cell.strip() for cell in next(csv.reader([lines[start][:10_000]], delimiter=delimiter))], 1
        if any(cells) and not cells[0].startswith("#") and _names(cells) != header:
            yield Row(f"{path}, line {start + 1}", header, cells)
        start += length


def _closed(cell: str) -> bool:
    return sum(map(cell.count, "([{")) == sum(map(cell.count, ")]}")) and cell[-1] in ")]}"


def _header(path: Path, lines: list[str], needed: tuple[str, ...]) -> tuple[int, str, list[str]]:
    """The number of the header's line, its delimiter and its names."""
    for number, line in enumerate(lines[:100], 1):
        for delimiter in ",;\t|":
            names = _names(
                next(csv.reader([line[:10_000].replace("\0", "?")], delimiter=delimiter, skipinitialspace=True), [])
            )
            if len(set(names) & set(needed)) < 2:
                continue
            if missing := [name for name in needed if name not in names]:
                raise InputError(f"{path}, line {number}: the header has no column {', '.join(missing)}")
            if twice := [name for name, count in Counter(names).items() if name and count > 1]:
                raise InputError(f"{path}, line {number}: the header has the column {twice[0]} twice")
            return number, delimiter, names
    raise InputError(f"{path} is not a case file: no line names the columns {', '.join(needed)}")


def _names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.strip("\ufeff \t\n\xa0").lower()) for cell in cells]


def parse_literal(text: str) -> Any:
    """As `ast.literal_eval`, with bare words for NaN, inf and names, and `float('inf')`."""

    def value(node: ast.expr | None) -> Any:
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Tuple(items) | ast.List(items):
                return tuple(map(value, items))
            case ast.Dict(keys, values):
                return dict(zip(map(value, keys), map(value, values), strict=True))
            case ast.Name(word):
                return _WORDS.get(word.lower(), word)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return -value(operand) if isinstance(sign, ast.USub) else +value(operand)
            case ast.Call(ast.Name("float"), [ast.Constant(str(word))]):
                return float(word)
        raise ValueError("not a plain literal")

    try:
        return value(ast.parse(text.translate(_TYPED), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(getattr(error, "msg", "nested too deeply")) from None


# What autocorrect and Chinese input methods put in place of quotes, commas, brackets and the minus sign.
_TYPED = str.maketrans("\u2018\u2019\u201c\u201d\uff0c\uff08\uff09\u2212\xa0", "''\"\",()- ")
