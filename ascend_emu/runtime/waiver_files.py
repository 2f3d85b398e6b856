"""Waivers for code that must stay untouched, in TOML."""

import os
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ascend_emu.core.stream.waivers import KINDS, Waiver
from ascend_emu.errors import InputError

VERSION = 1
Files = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_FIELDS: dict[str, Any] = {"kind": str, "file": str, "function": str, "code": str, "occurrence": int, "reason": str}
_MOST_BYTES = 4 << 20


def read_waivers(files: Files) -> tuple[Waiver, ...]:
    paths = files if isinstance(files, Iterable) and not isinstance(files, str) else [files]
    return tuple(waiver for path in paths for waiver in _read(path))


def _read(path: Any) -> list[Waiver]:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"waivers must name a file or several, not {path!r}")
    try:
        if os.stat(path).st_size > _MOST_BYTES:
            raise ValueError(f"it is larger than {_MOST_BYTES >> 20} MiB")
        content = _lowered(tomllib.loads(Path(path).read_text("utf-8-sig")))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeError as error:
        raise InputError(f"{path}: {error}; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as TOML: {error}") from None
    if (version := content.pop("version", VERSION)) != VERSION:
        raise InputError(f"{path} has version {version!r}, not {VERSION}")
    tables = content.pop("waive", [])
    if content:
        raise InputError(f"{path}: unknown key {next(iter(content))!r}; each waiver starts with [[waive]]")
    tables = tables if isinstance(tables, list) else [tables]
    return [_waiver(os.fspath(path), f"{path}, waiver {number}", table) for number, table in enumerate(tables, 1)]


def _lowered(table: dict[str, Any]) -> dict[str, Any]:
    lowered = {key.lower(): value for key, value in table.items()}
    return lowered if len(lowered) == len(table) else table


def _waiver(origin: str, where: str, table: Any) -> Waiver:
    if not isinstance(table, dict):
        raise InputError(f"{where}: each waiver starts with [[waive]]")
    for key, value in _lowered(table).items():
        if key not in _FIELDS:
            hint = "; name a line by its `code`, which stays when lines move" * (key == "line")
            raise InputError(f"{where}: unknown key {key!r}; there are {', '.join(_FIELDS)}{hint}")
        if type(value) is not _FIELDS[key] or (key == "occurrence" and value < 1):
            raise InputError(f"{where}: {key} must be {'a number from 1' if key == 'occurrence' else 'text in quotes'}")
    fields: dict[str, Any] = {
        key: value.strip() if isinstance(value, str) else value for key, value in _lowered(table).items()
    }
    fields["kind"] = fields.get("kind", "").lower()
    if fields["kind"] not in KINDS:
        raise InputError(f"{where}: kind must be one of {', '.join(KINDS)}, not {fields['kind']!r}")
    if not fields.get("file") or not (fields.get("code") or fields.get("function")):
        raise InputError(f"{where}: give its place as `file`, with `code` or `function`")
    if blank := [key for key in ("code", "function") if fields.get(key) == ""]:
        raise InputError(f"{where}: {blank[0]} is empty; fill it in, or leave it out to waive more")
    if "occurrence" in fields and not fields.get("code"):
        raise InputError(f"{where}: occurrence counts `code`, which it lacks")
    fields["file"] = re.sub(r"^(\.{0,2}/)+", "", fields["file"].replace("\\", "/"))
    return Waiver(where=where, origin=origin, **fields)
