"""A file of what each case gave last time: its tiling key, a digest of its outputs, and its estimated cycles."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ascend_emu.chips import Chip, chip
from ascend_emu.dtypes import Spec
from ascend_emu.errors import InputError
from ascend_emu.saving import replacing
from ascend_emu.testing.inputs.values import Array

VERSION = 1
SLOWDOWN = 5.0  # per cent

Entry = dict[str, Any]
_FIELDS = {"key": int, "digest": str, "cycles": int}


def digest(outputs: Iterable[Array]) -> str:
    """Of the dtypes, the shapes and every bit."""
    state = hashlib.sha256()
    for array in outputs:
        state.update(f"{Spec(array.shape, array.dtype)};".encode())
        state.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return state.hexdigest()[:16]


def section(suite: str, on: Chip, seed: int) -> str:
    """Results on other chips, or from other seeds, stand beside each other in one file."""
    changed = [f", {name} {value}" for name, value in vars(on).items() if value != getattr(chip(on.name), name)]
    return f"{suite} on {on}{''.join(changed)}" + (f", seed {seed}" if seed else "")


class Baseline:
    def __init__(self, path: Path, *, may_be_missing: bool = False) -> None:
        self.path = path
        self.sections: dict[str, dict[str, Entry]] = {} if may_be_missing and not path.exists() else self._read()

    def drift(self, section: str, name: str, now: Entry, slowdown: float = SLOWDOWN) -> list[str]:
        """The ways in which a result is worse than its record, or just different."""
        before = self.sections.get(section, {}).get(name)
        if before is None:
            return [f"it is not in the baseline {self.path}"]
        found = [
            f"the {what} is {now.get(field)}, but the baseline has {before.get(field)}"
            for field, what in (("key", "tiling key"), ("digest", "digest of the outputs"))
            if now.get(field) != before.get(field)
        ]
        if "cycles" in before and "cycles" not in now:
            found.append("its cycles can no longer be estimated")
        elif "cycles" in before and now["cycles"] > before["cycles"] * (1 + slowdown / 100):
            more = now["cycles"] / max(before["cycles"], 1) - 1
            found.append(f"it takes {now['cycles']:,} cycles, {more:.1%} more than the baseline's {before['cycles']:,}")
        return found

    def record(self, section: str, name: str, now: Entry) -> None:
        self.sections.setdefault(section, {})[name] = now

    def save(self) -> None:
        """One case to a line, in order, so that a change is a small diff."""
        sections = []
        for title, cases in sorted(self.sections.items()):
            lines = (f"  {json.dumps(name)}: {json.dumps(each)}" for name, each in sorted(cases.items()))
            sections.append(f" {json.dumps(title)}: {{\n" + ",\n".join(lines) + "\n }")
        with replacing(self.path) as draft:
            draft.write_bytes((f'{{"version": {VERSION}, "suites": {{\n' + ",\n".join(sections) + "\n}}\n").encode())

    def _read(self) -> dict[str, dict[str, Entry]]:
        try:
            content = json.loads(self.path.read_bytes(), object_pairs_hook=_without_repeats)
        except OSError as error:
            raise InputError(f"the baseline {self.path} cannot be read: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"the baseline {self.path} is damaged: {error}; mend it or delete it") from None
        if not isinstance(content, dict) or not isinstance(sections := content.get("suites"), dict):
            raise InputError(f'{self.path} is not a baseline: it has no "suites"')
        if content.get("version") != VERSION:
            raise InputError(f"the baseline {self.path} has version {content.get('version')!r}, not {VERSION}")
        for title, cases in sections.items():
            for name, each in cases.items() if isinstance(cases, dict) else [("its cases", None)]:
                if not isinstance(each, dict) or any(type(each[key]) is not _FIELDS.get(key) for key in each):
                    raise InputError(f"the baseline {self.path} is damaged at {title}: {name}: {each!r}")
        return sections


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if name in found and found[name] != value:
            raise ValueError(f"{name!r} stands twice, as after a bad merge")
        found[name] = value
    return found
