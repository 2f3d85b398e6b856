"""The debugger's expressions: Python, with some of C++'s spellings."""

import builtins
import difflib
import dis
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np

from ascend_emu.dtypes import ALL, F16, RARE
from ascend_emu.errors import InputError

CONSTANTS: dict[str, Any] = {name: each for name, each in vars(builtins).items() if name not in ("exit", "quit")}
CONSTANTS |= {"np": np, "nan": math.nan, "inf": math.inf, "isnan": np.isnan, "isinf": np.isinf}
CONSTANTS |= {dtype.name: dtype for dtype in (*ALL, *RARE) if dtype.name != "bool"}
CONSTANTS |= {"true": True, "false": False, "nullptr": None, "half": F16}
LAUNCH = "__launch__"  # `$y` is a call of this, so that no variable can hide it
_OPERAND_START = r"(^|[-+*/%<>=(\[,.!&|^~]\s*)"
_SPELLINGS = {
    r"\$(\w+)": rf"{LAUNCH}('\1')",
    r"->": ".",
    r"\b\w+::": "",
    _OPERAND_START + r"(in|is|as|from|lambda|pass|with|del|def|global|raise|yield)\b": r"\1\2_",
    _OPERAND_START + r"\*(this\b)": r"\1\2",
    _OPERAND_START + r"\*([A-Za-z_][\w.]*|\([^()]*\))": r"\1\2[0]",
    r"&&": " and ",
    r"\|\|": " or ",
    r"!(?!=)": " not ",
    r"\b(\d+|0x[\da-fA-F]+)[uUlL]+\b|\b(\d+\.\d*(?:e-?\d+)?)f\b": r"\1\2",
}


class UnknownName(InputError):
    """No variable of that name exists at this position."""


@lru_cache(64)
def compiled(expression: str) -> CodeType:
    """What is not Python is tried with C++'s spellings, and gdb's `$`."""
    try:
        return compile(expression.strip(), "<debugger>", "eval")
    except (SyntaxError, ValueError) as error:
        python = expression.strip()
        for pattern, replacement in _SPELLINGS.items():
            python = re.sub(pattern, replacement, python)
        with suppress(SyntaxError, ValueError):
            return compile(python.strip(), "<debugger>", "eval")
        raise InputError(f"{expression.strip()!r} is not a Python expression: {error.args[0]}") from None


@lru_cache(64)
def names_in(expression: str) -> list[str]:
    """The variables that it reads."""
    return [name for name in dict.fromkeys(_loaded(compiled(expression))) if name != LAUNCH]


def _loaded(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname in ("LOAD_NAME", "LOAD_GLOBAL"))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _loaded(constant)


def hint(word: str, known: list[str]) -> str:
    close = difflib.get_close_matches(word, known, 3, 0.6)
    return f"; did you mean {' or '.join(close)}?" if close else ""
