"""The tiling keys and tiling structs that a kernel names. Like the vendor's build, this reads its preprocessed text."""

import json
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

from ascend_emu.cpp import cache
from ascend_emu.cpp.diagnostics import first_error, is_ours
from ascend_emu.cpp.operators.codes import DTYPES, GRAPH_NAMES, LAYOUTS, dtype_numbered, layout_numbered
from ascend_emu.cpp.operators.folder import code_of
from ascend_emu.cpp.toolchain import Unit, command, remember, run
from ascend_emu.errors import InputError

_WRAPPED = {
    "ASCENDC_TPL_ARGS_DECL": "declared",
    "ASCENDC_TPL_SEL": "selected",
    "REGISTER_TILING_DEFAULT": "default",
    "REGISTER_TILING_FOR_TILINGKEY": "special",
}
# The last is still a number in an #if.
_MARKS = [*(f"-D{macro}(...)=__ae_{name} __VA_ARGS__ __ae_end" for macro, name in _WRAPPED.items())]
_MARKS += ["-D__global__=__ae_entry", "-DTILING_KEY_IS(...)=(__ae_key + (__VA_ARGS__) + __ae_end)"]
_MARKS += ["-DREGISTER_NONE_TILING=__ae_none __ae_end", "-DASCENDC_TPL_INPUT(x)=", "-DASCENDC_TPL_OUTPUT(x)="]
_MARKED = re.compile(r"__ae_(declared|selected|default|special|none|key)\b(.*?)__ae_end", re.DOTALL)
_ENTRY = re.compile(r"__ae_entry\b[^;{]*?\bvoid\s+(?:__\w+\s+)*(\w+)\s*\(")
_DEFINE = re.compile(r"^#define (\w+) \(?(\d+)[uUlL]*\)?\s*$", re.MULTILINE)
_FIELD = re.compile(r"ASCENDC_TPL_(\w+?)_(?:DECL|SEL)\s*\(((?:[^()]|\([^()]*\))*)\)")
_VARYING = re.compile(r"^\s*#\s*(?:el)?if(?:.*\\\n)*.*\b(?:ORIG_DTYPE|DTYPE|FORMAT)_", re.MULTILINE)
_NAMED = {"true": 1, "false": 0, **{GRAPH_NAMES[name]: k for k, name in enumerate(DTYPES) if name in GRAPH_NAMES}}
_NAMED |= {f"FORMAT_{name}": k for k, name in enumerate(LAYOUTS)}
_RANGES, _LIST = 0, 1
_MOST_KEYS = 1 << 16


class KeyField(NamedTuple):
    """One template argument of the kernel."""

    name: str
    kind: str  # as in the macro's name
    bits: int
    values: tuple[int, ...]

    def value_of(self, code: int) -> int | None:
        return code if self.kind != "UINT" else self.values[code] if code < len(self.values) else None

    def code_of(self, value: int) -> int:
        return self.values.index(value) if self.kind == "UINT" else value

    def in_cpp(self, value: int) -> str:
        return f"TypeFromId<{value}>::type" if self.kind == "DATATYPE" else str(value)

    def spelt(self, value: int) -> str:
        names = {"DATATYPE": dtype_numbered, "FORMAT": layout_numbered}
        return f"{self.name}={names.get(self.kind, str)(value)}"


class Selection(NamedTuple):
    values: dict[str, tuple[int, ...]]
    struct: str


@dataclass(frozen=True)
class Keys:
    marked: Sequence[Sequence[str]]  # each macro of interest, with its arguments
    entries: Sequence[str]
    names: dict[str, str]  # of the keys that have one
    varies: bool  # whether other dtypes might give another text

    def _all(self, macro: str) -> list[str]:
        return list(dict.fromkeys(text for name, text in self.marked if name == macro))

    @cached_property
    def fields(self) -> list[KeyField]:
        found = []
        for kind, name, words in _fields_in("".join(self._all("declared")[:1])):
            values = _listed(words[1:]) if kind == "UINT" else _numbers(words)
            found.append(
                KeyField(name, kind, _numbers(words)[0] if kind == "UINT" else 1 if kind == "BOOL" else 8, values)
            )
        return found

    @cached_property
    def _selections(self) -> list[Selection]:
        found, declared = [], {each.name: each for each in self.fields}
        for text in "".join(self._all("selected")[:1]).split("ASCENDC_TPL_ARGS_SEL")[1:]:
            # A name that nothing defines selects nothing.
            parts = [
                (kind, name, [x for x in words if _number(x) is not None]) for kind, name, words in _fields_in(text)
            ]
            values = {
                name: _listed(x) if kind == "UINT" else _numbers(x) for kind, name, x in parts if name in declared
            }
            found.append(Selection(values, next((name for kind, name, _ in parts if kind == "TILING_STRUCT"), "")))
        return found

    def arguments(self, key: int) -> list[int] | None:
        """None unless the build makes a kernel for the key."""
        values = []
        for each in self.fields:
            key, code = divmod(key, 1 << each.bits)
            values.append(each.value_of(code))
        found = [each for each in values if each is not None]
        is_built = not key and found == values and (not self._selections or self._selection(found))
        return found if is_built else None

    def _selection(self, arguments: Sequence[int]) -> Selection | None:
        pairs = list(zip(self.fields, arguments, strict=True))
        return next(
            (each for each in self._selections if all(v in each.values.get(x.name, [v]) for x, v in pairs)), None
        )

    @cached_property
    def listed(self) -> list[int]:
        """Empty if the kernel takes any key, or names one by something other than a number."""
        if not self.fields:
            keys = [_number(each.strip(" +\n")) for each in self._all("key")]
            return [] if None in keys else list(dict.fromkeys(each or 0 for each in keys))
        choices = (
            [
                [value for value in each.values.get(x.name, x.values) if x.kind != "UINT" or value in x.values]
                for x in self.fields
            ]
            for each in self._selections
        )
        return list(
            dict.fromkeys(islice((self._key_of(row) for each in choices for row in product(*each)), _MOST_KEYS))
        )

    def _key_of(self, arguments: Sequence[int]) -> int:
        key = 0
        for field, value in reversed(list(zip(self.fields, arguments, strict=True))):
            key = key << field.bits | field.code_of(value)
        return key

    def meaning(self, key: int) -> str:
        if self.fields and (arguments := self.arguments(key)) is not None:
            return ", ".join(field.spelt(value) for field, value in zip(self.fields, arguments, strict=True))
        return self.names.get(str(key), "")

    @property
    def has_own_structs(self) -> bool:
        return bool(self._all("default") or self._all("none"))

    def struct(self, key: int) -> str:
        """What GET_TILING_DATA reads, if the kernel says so in one place."""
        arguments = self.arguments(key) if self.fields else None
        if arguments is not None and (selection := self._selection(arguments)) and selection.struct:
            return selection.struct
        if len(defaults := self._all("default")) != 1:
            return ""
        struct = defaults[0]
        for condition, special in re.findall(r'^"([^"]*)"\s*,(.*)$', "\n".join(self._all("special")), re.MULTILINE):
            struct = f"::std::conditional_t<({condition}), {special}, {struct}>"
        return struct


def survey(unit: Unit) -> Keys:
    arguments = [*command(replace(unit, builtins=False)), *_MARKS, "-E", "-P", "-dD", "-xc++", str(unit.path)]
    arguments = [each for each in arguments if each not in ("-S", "-emit-llvm")]
    if not (entry := cache.load(key := cache.key_of([*arguments, str(cache.digest_of(__file__))]))):
        with tempfile.TemporaryDirectory() as scratch:
            started, listing = time.time_ns(), Path(scratch, "files")
            done = run([*arguments, "-MD", f"-MF{listing}", "-MTfiles"])
            if done.returncode:
                raise first_error(done.stderr)
            entry = remember(key, "", listing, arguments, started)
            files = [Path(path) for path, digest in entry.files.items() if digest and not is_ours(path)]
            text = _digest(done.stdout, "\n".join(map(code_of, files)))
            entry = remember(key, text, listing, arguments, started)
    return Keys(*json.loads(entry.text))


def _digest(text: str, sources: str) -> str:
    code = re.sub(r"^#.*", "", text, flags=re.MULTILINE)
    used = set(re.findall(r"TILING_KEY_IS\s*\(\s*(\w+)", sources))
    names = {str(int(number)): name for name, number in _DEFINE.findall(text) if name in used}
    marked = [(name, " ".join(words.split())) for name, words in _MARKED.findall(code)]
    return json.dumps([marked, _ENTRY.findall(code), names, bool(_VARYING.search(sources))])


def _fields_in(text: str) -> Iterator[tuple[str, str, list[str]]]:
    for kind, inside in _FIELD.findall(text):
        name, *words = [each.strip() for each in inside.split(",") if each.strip()] or [""]
        yield kind, name, words


def _number(word: str) -> int | None:
    word = re.sub(r"[\s()']", "", word)
    if found := re.fullmatch(r"(?:(0[xXbB]\w+?)|(0\d+)|(\d+))[uUlL]*", word):
        return int(found[2], 8) if found[2] else int(found[1] or found[3], 0)
    return _NAMED.get(word.rpartition("::")[2].removeprefix("C_"))


def _numbers(words: Sequence[str]) -> tuple[int, ...]:
    if unread := [each for each in words if _number(each) is None]:
        raise InputError(f"a template key lists {unread[0]}, where the vendor's build takes only numbers and macros")
    return tuple(_number(each) or 0 for each in words)


def _listed(words: Sequence[str]) -> tuple[int, ...]:
    """Ranges, single values, or ranges and then single values."""
    how, *rest = _numbers(words)
    if how == _LIST:
        return tuple(rest)
    bounds, singles = rest[1 : 1 + 2 * rest[0]], rest[1 + 2 * rest[0] :]
    spans = (range(low, min(high, low + _MOST_KEYS) + 1) for low, high in zip(bounds[::2], bounds[1::2], strict=False))
    return (*(each for span in spans for each in span), *(() if how == _RANGES else singles))
