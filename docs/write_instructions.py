"""Writes instructions.md from the instruction table: python docs/write_instructions.py"""

import inspect
import re
from collections import defaultdict
from pathlib import Path

import ascend_emu as ae
from ascend_emu.api import routines
from ascend_emu.isa.casts import casts_on
from ascend_emu.isa.enums import RoundMode
from ascend_emu.isa.instruction import INSTRUCTIONS
from ascend_emu.isa.registers import name_of

PAGE = Path(__file__).with_name("instructions.md")
CHIPS = {"910B": 2201, "310P3": 2002, "310B1": 3002, "950PR": 3510}

HEAD = """# Instructions

Names and arguments are the vendor's, so its manual applies; `help(ae.Brcb)` gives a call's signature.
`docs/write_instructions.py` writes this page from the table that execution, checks, `why` and timing all read.

Types and rounding modes are those of the vendor's source and manual. `f`, `bf`, `c`, `i` and `u` stand for
float, bfloat, complex, int and uint, and `e4m3fn` and its kin for the [narrow floats](types.md).
A call or type that a chip lacks is refused on that chip. A name that only the vendor has, such as
`ae.Matmul` or `ae.TPosition.A1`, raises `NotEmulated` with the reason.
"""


def short(dtype):
    name = (
        dtype.name.replace("float8_", "")
        .replace("float4_", "")
        .replace("complex", "c")
        .replace("float", "f")
        .replace("uint", "u")
    )
    return name.replace("int", "i")


def order(dtype):
    return dtype.kind in "iub", dtype.kind == "b", dtype.itemsize, dtype.name


def listed(dtypes):
    return " ".join(map(short, sorted(dtypes, key=order))) or "-"


def table(columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    return "".join(
        "| " + " | ".join(re.sub(r"([|*~])", r"\\\1", str(cell)) for cell in line) + " |\n" for line in lines
    )


def meaning(row):
    return row.summary.replace("<", "&lt;")


def on_chips(row):
    if row.dtypes or row.added:
        return [listed(row.dtypes_on(arch)) for arch in CHIPS.values()]
    return ["yes" if arch in row.arches else "-" for arch in CHIPS.values()]


def casts():
    targets = defaultdict(lambda: defaultdict(list))
    for chip, arch in CHIPS.items():
        for (source, target), modes in casts_on(arch).items():
            targets[source][chip].append((order(target), short(target) + "*" * (modes != {RoundMode.CAST_NONE})))
    return [
        [short(source), *(" ".join(name for _, name in sorted(targets[source][chip])) or "-" for chip in CHIPS)]
        for source in sorted(targets, key=order)
    ]


def calls_in(namespace):
    names = (name for name, value in vars(namespace).items() if inspect.isfunction(value) and name[0].isupper())
    return sorted(names, key=str.lower)


def older_names():
    current = {name_of(row).removeprefix("Reg.") for row in INSTRUCTIONS.values() if row.in_registers}
    return ", ".join(f"`{name}`" for name in calls_in(ae.Reg) if name not in current | {"CreateAddrReg"})


def page():
    rows = sorted((row for row in INSTRUCTIONS.values() if row.cost != "none"), key=lambda row: row.name.lower())
    over_ub = [row for row in rows if row.dtypes or row.added or not row.in_registers]
    in_registers = sorted((row for row in rows if row.in_registers), key=lambda row: name_of(row).lower())
    return "\n".join(
        [
            HEAD,
            "## On tensors\n",
            table(
                ["Instruction", "What it does", *CHIPS], [[row.name, meaning(row), *on_chips(row)] for row in over_ub]
            ),
            "## Casts\n",
            "The targets of each source type. `*` marks those that take a rounding mode.\n",
            table(["From", *CHIPS], casts()),
            "## On registers\n",
            "These are for 950PR, inside a [vector function](vector-functions.md).\n",
            table(
                ["Instruction", "What it does", "Types"],
                [[name_of(row), meaning(row), listed(row.in_registers)] for row in in_registers],
            ),
            f"Other and older names work too: {older_names()}.\n",
            "## Routines\n",
            "Each routine is a sequence of the instructions above.\n",
            ", ".join(f"`{name}`" for name in calls_in(routines)) + ".\n",
        ]
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
