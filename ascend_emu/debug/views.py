"""What the debugger shows at a stop, and of values. Each function gives lines of styled text."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from rich.text import Text

from ascend_emu.core.machine.state import BLOCK, GM, REGISTERS
from ascend_emu.core.stream.regions import Array
from ascend_emu.core.stream.stacks import Frame
from ascend_emu.debug.copies import Copy
from ascend_emu.debug.elements import Elements, number
from ascend_emu.debug.scope import Scope, source_of
from ascend_emu.debug.why import Link
from ascend_emu.isa import control

Lines = Iterator[Text]

_MOST_GROUPS = 7
_WIDEST, _LONGEST = 100, 200  # characters of a struct on one line, and of a summary
_WHOLE_ROWS, _PART_ROWS = 24, 512  # shown of a whole tensor, and of a slice


def table(rows: Iterable[Sequence[object]], indent: str = "") -> Lines:
    """Columns that are as wide as their widest cell, and are never wrapped."""
    cells = [[each if isinstance(each, Text) else Text(str(each)) for each in row] for row in rows]
    widths = [max(len(row[k]) for row in cells if k < len(row)) for k in range(max(map(len, cells), default=0))]
    for row in cells:
        line = Text.assemble(
            indent, *(cell + " " * (width + 2 - len(cell)) for cell, width in zip(row, widths, strict=False))
        )
        line.rstrip()
        yield line


def picture(cells: Array) -> Text:
    """0 is `-`, 1 is `+` and 2 is `#`, in groups of eight. A group that repeats is followed by how often."""
    glyphs = np.array(list(b"-+#"), np.uint8)[cells].tobytes().decode()
    runs = [(group, len(list(same))) for group, same in groupby(glyphs[k : k + 8] for k in range(0, len(glyphs), 8))]
    groups = [" ".join([group] * count) if count < 3 else f"{group} x{count}" for group, count in runs]
    text = Text(" ".join(groups if len(groups) <= _MOST_GROUPS else [*groups[:4], "...", *groups[-2:]]))
    for pattern, style in (("#+", "green"), (r"\++", "yellow"), ("-+", "dim")):
        text.highlight_regex(pattern, style)
    return text


def lanes(active: Array) -> Text:
    return picture(2 * active.astype(int)) + f"  {int(active.sum())} of {len(active)}"


def source_line(frame: Frame, line: int = 0, marker: str = "") -> Text:
    return Text.assemble((f"{marker}{line or frame.line:<5}", "dim"), source_of(frame, line))


def frame_title(frame: Frame) -> Text:
    return Text.assemble((frame.name, "yellow"), " at ", (str(frame), "green"))


def location(scope: Scope) -> Lines:
    op, _ = scope.positions.record(scope.position) if scope.position < scope.positions.end else (None, None)
    if op and op.instruction is control.END:
        yield Text(f"core {scope.core}, at the end of the kernel")
    elif scope.frame:
        yield Text(f"core {scope.core}, {f'{scope.run.thread}, ' if scope.run else ''}") + frame_title(scope.frame)
        yield source_line(scope.frame)


def words(shown: Any, style: str = "") -> str:
    """Any value on one line."""
    if type(shown) is Copy:
        return "{" + ", ".join(f"{name} = {words(each, style)}" for name, each in vars(shown).items()) + "}"
    if isinstance(shown, Elements) and shown.is_part and not shown.ndim:
        return shown.texts(np.zeros(1, int), style)[0]
    if isinstance(shown, Elements) and shown.is_mask and not shown.is_junk().any():
        return lanes(shown.numpy()).plain
    if isinstance(shown, np.generic) or (style and isinstance(shown, int | float)):
        return str(shown) if isinstance(shown, bool | np.bool_ | np.character) else number(shown, style)
    with np.printoptions(legacy="1.25"):  # scalars without their types
        return re.sub(r"<[\w.<>]*?(\w+) object at 0x\w+>", r"\1", repr(shown))


def summary(shown: Any, style: str = "") -> str:
    text = words(shown, style)
    return text if len(text) <= _LONGEST else text[:_LONGEST] + " ..."


def value(name: str, shown: Any, style: str = "") -> Lines:
    if type(shown) is Copy and len(words(shown, style)) > _WIDEST:
        yield Text(f"{name}:")
        yield from (Text(f"  {member} = {summary(each, style)}") for member, each in vars(shown).items())
    elif not isinstance(shown, Elements):
        yield Text(f"{name} = {words(shown, style)}")
    elif shown.is_part and not shown.ndim:
        yield Text.assemble(f"{name} = ", _cell(words(shown, style)))
    else:
        yield Text(f"{name}: {_type_of(shown)}")
        if shown.is_mask and not shown.is_junk().any():
            yield Text("  ") + lanes(shown.numpy())
        else:
            yield from _rows(shown, style)


def _type_of(shown: Elements) -> str:
    place = shown.origin + shown.span()[0]
    where = "in GM" if place >= GM else "in a register" if place >= REGISTERS else f"at UB byte {place}"
    junk = int(shown.is_junk().sum())
    shape = "x".join(map(str, shown.is_junk().shape if shown.is_part else shown.full_shape))
    kind = f"mask of {shape} lanes" if shown.is_mask else f"{shown.dtype.name}[{shape}]"
    return f"{kind} {where}" + (f", {junk} junk" if junk else "")


def _cell(text: str) -> Text:
    return Text(text, "dim red" if text == "junk" else "bold red" if text in ("nan", "inf", "-inf") else "")


def _rows(shown: Elements, style: str) -> Lines:
    """A row that is like the one before it is left out, and so is the middle of a long tensor."""
    if not len(shown):
        return
    width = 4 if style == "t" else 16 if shown.dtype.itemsize == 1 or shown.is_mask else 8
    count, most = math.ceil(len(shown) / width), _PART_ROWS if shown.is_part else _WHOLE_ROWS
    junk = np.resize(shown.is_junk(), (count, width))
    values = shown.numpy()
    bits = np.where(junk, 0, np.resize(values.view(f"u{values.itemsize}"), (count, width)))
    alike = np.append(False, ((bits[1:] == bits[:-1]) & (junk[1:] == junk[:-1])).all(1))
    kept = np.flatnonzero(~(alike & np.append(alike[1:], False)))
    cut = len(kept) > most
    kept = np.append(kept[: most - 2], kept[-2:]) if cut else kept
    rows: list[list[object]] = []
    for before, row in pairwise([-1, *kept.tolist()]):
        which = np.arange(row * width, min((row + 1) * width, len(shown)))
        rows += [["..."]] * int(row > before + 1)
        rows.append([Text(f"[{shown.indices(which[:1])[0]}]", "dim"), *map(_cell, shown.texts(which, style))])
    yield from table(rows, "  ")
    if cut:
        yield Text(
            f"  a slice shows more, as in {shown.name}[{kept[most - 3] * width}:{kept[most - 3] * width + 256}]", "dim"
        )


def raw(memory: Array, address: int, dtype: Any, style: str) -> Lines:
    values = memory[: len(memory) // dtype.itemsize * dtype.itemsize].view(dtype)
    width = min(16, BLOCK // dtype.itemsize) if style != "t" else 4
    rows = (
        [
            Text(f"{address + at * dtype.itemsize:#08x}:", "dim"),
            *(number(each, style) for each in values[at : at + width]),
        ]
        for at in range(0, len(values), width)
    )
    yield from table(rows)


def chain(links: list[Link]) -> Lines:
    numbers = {link: number for number, link in enumerate(links, 1)}

    def row(link: Link) -> Sequence[object]:
        made = Text.assemble(f"{link.element} = ", _cell(link.text))
        if not link.instruction:
            return f"#{numbers[link]}", made, Text("input", "cyan") if link.is_input else Text("never written", "red")
        sources = ", ".join([*(f"#{numbers[each]}" for each in link.sources), *link.notes])
        where = Text(f"{os.path.basename(link.file)}:{link.line}", "green")
        return (
            f"#{numbers[link]}",
            made,
            Text(link.instruction, "bold"),
            where,
            str(link.thread or f"core {link.core}"),
            f"from {sources}" if sources else "",
        )

    yield from table(map(row, links))
