"""A JSON file that lists cases, each an object."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from ascend_emu.errors import InputError
from ascend_emu.testing.casefiles.listing import BadValue, naming
from ascend_emu.testing.inputs.strict_json import parse_json

T = TypeVar("T")

_NEEDED: Any = object()
_WHOLE = re.compile(r"\s*(\d{1,20})(\.0*)?\s*")


class Record:
    def __init__(self, where: str, fields: Any) -> None:
        if not isinstance(fields, dict):
            raise BadValue(f"{where}: expected an object, not {fields!r:.60}")
        self.where, self.fields = where, {key.strip().lower(): value for key, value in fields.items()}

    def read(self, keys: str, convert: Callable[[Any], T], default: Any = _NEEDED) -> T:
        """Converts a field. `keys` are its spellings, and one that is null or empty counts as absent."""
        key = next((each for each in keys.split() if not _is_blank(self.fields.get(each))), None)
        if key is None and default is _NEEDED:
            raise BadValue(f"{self.where}: it has no {keys.split()[0]}")
        with naming(f"{self.where}, {key}"):
            return convert(self.fields[key] if key else default)

    def text(self, keys: str, default: Any = _NEEDED) -> str:
        return self.read(keys, lambda value: str(value).strip(), default)

    def records(self, keys: str, default: Any = _NEEDED) -> list["Record"]:
        members = self.read(keys, listed, default)
        return [Record(f"{self.where}, {keys.split()[0]}[{k}]", each) for k, each in enumerate(members)]


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def shape_of(value: Any) -> tuple[int, ...]:
    extents = [_WHOLE.fullmatch(str(each)) for each in value] if isinstance(value, list) else [None]
    if not all(extents):
        raise ValueError(f"expected a shape, as in [64, 1024], not {value!r:.60}")
    return tuple(int(extent[1]) for extent in extents if extent)


def parse_cases(path: Path, text: str) -> list[Any]:
    try:
        return listed(parse_json(text))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}, column {error.colno}: not JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} cannot be read: {error}") from None
