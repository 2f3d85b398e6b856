"""Taking a command apart."""

import re

from ascend_emu.debug.expressions import hint
from ascend_emu.dtypes import DType, as_dtype
from ascend_emu.errors import InputError

_SIZES = {"b": 8, "h": 16, "w": 32, "g": 64}


def split_command(line: str) -> tuple[str, str]:
    match = re.fullmatch(r"\s*(?:#.*|([\w-]+|\S)\s*(.*?))?\s*", line, re.DOTALL)
    return (match[1] or "", match[2] or "") if match else ("", "")


def chosen(word: str, names: list[str], others: dict[str, str], kind: str, lister: str) -> str:
    """The name that a word is, starts or stands for."""
    word = others.get(word.lower(), word.lower())
    fitting = [word] if word in names else [name for name in names if name.startswith(word)]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise InputError(f"{word!r} could be {' or '.join(fitting)}")
    raise InputError(f"there is no {kind} {word!r}{hint(word, names) or f'; `{lister}` lists them'}")


def count_in(argument: str) -> int:
    if not re.fullmatch(r"[0-9]{0,18}", argument):
        raise InputError(f"{argument!r} is not a whole number from 0 up")
    return int(argument or 1)


def needed(argument: str, example: str) -> str:
    if not argument:
        raise InputError(f"this command needs an argument, as in `{example}`")
    return argument


def split_format(argument: str) -> tuple[str, str]:
    match = re.fullmatch(r"/(\w*)\s*(.*)", argument, re.DOTALL)
    return (match[1], match[2]) if match else ("", argument)


def split_qualifiers(argument: str) -> tuple[str, str | None, int | None]:
    """Takes `core N` and `if CONDITION`, in either order, off the end."""
    core = re.search(r"(?:^|\s)(?:on\s+)?(?:core|thread)\s+(-?[0-9]{1,18})(?=\s+if\s|$)", argument)
    rest = argument[: core.start()] + argument[core.end() :] if core else argument
    what, *condition = re.split(r"(?:^|\s)if(?:\s+|$)", rest, maxsplit=1)
    return what.strip(), condition[0] if condition else None, int(core[1]) if core else None


def raw_format(letters: str) -> tuple[int, DType, str]:
    digits = letters[: len(letters) - len(letters.lstrip("0123456789"))]
    count, letters = count_in(digits or "16"), letters[len(digits) :]
    if not re.fullmatch(r"[xduftbhwg]{0,2}", letters):
        return count, as_dtype(letters), ""
    style = next((each for each in letters if each not in _SIZES), "x")
    bits = next((_SIZES[each] for each in letters if each in _SIZES), 32)
    return count, as_dtype({"d": "int", "f": "float"}.get(style, "uint") + str(bits)), style
