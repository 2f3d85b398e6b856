"""A file of what each case gave last time: its tiling key, a digest of its outputs, and its estimated cycles.

Each record names the emulator that made it. A record of version 1 names none, and keeps standing in a newer file.
"""

import json
from pathlib import Path
from typing import Any

from filelock import SoftFileLock, Timeout

from ascend_emu.chips import Chip
from ascend_emu.errors import InputError
from ascend_emu.saving import check_writable, replacing
from ascend_emu.testing.inputs.strict_json import parse_json

VERSION = 2

Entry = dict[str, Any]
Records = dict[str, Entry]  # by name
Sections = dict[str, Records]

_FIELDS = {"key": int, "digest": str, "cycles": int, "emulator": str}
_LOCK_SECONDS = 60


def section(suite: str, on: Chip, seed: int) -> str:
    """Results on other chips, or from other seeds, stand beside each other in one file."""
    changed = [f", {name} {value}" for name, value in on.changes().items()]
    return f"{suite} on {on}{''.join(changed)}" + (f", seed {seed}" if seed else "")


class Baseline:
    def __init__(self, path: Path, *, may_be_missing: bool = False) -> None:
        self.path = path
        self.sections: Sections = {} if may_be_missing and not path.exists() else self._read()
        self._changes: dict[tuple[str, str], Entry | None] = {}

    def record(self, section: str, name: str, entry: Entry | None) -> None:
        """None removes the record."""
        self._changes[section, name] = entry

    def save(self) -> None:
        """Make the changes to the file as it is now, since another shard may have written since it was read."""
        check_writable(self.path)
        final = self.path.resolve()
        lock = SoftFileLock(final.with_name(f".{final.name}.lock"), _LOCK_SECONDS)  # this kind leaves no file behind
        try:
            with lock:
                self.sections = self._read() if self.path.exists() else {}
                for (section, name), entry in self._changes.items():
                    if entry is None:
                        self.sections.get(section, {}).pop(name, None)
                    else:
                        self.sections.setdefault(section, {})[name] = entry
                self._write()
        except Timeout:
            raise InputError(f"{self.path} is locked; if nothing is updating it, delete {lock.lock_file}") from None
        except OSError as error:
            raise InputError(f"{self.path} cannot be written: {error.strerror}") from None
        self._changes.clear()

    def _write(self) -> None:
        """One case to a line, in order, so that a change is a small diff."""
        sections = []
        for title, cases in sorted(self.sections.items()):
            lines = (f"  {json.dumps(name)}: {json.dumps(each)}" for name, each in sorted(cases.items()))
            sections.append(f" {json.dumps(title)}: {{\n" + ",\n".join(lines) + "\n }")
        with replacing(self.path) as draft:
            draft.write_bytes((f'{{"version": {VERSION}, "suites": {{\n' + ",\n".join(sections) + "\n}}\n").encode())

    def _read(self) -> Sections:
        try:
            content = parse_json(self.path.read_bytes())
        except OSError as error:
            raise InputError(f"the baseline {self.path} cannot be read: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"the baseline {self.path} is damaged: {error}; mend it or delete it") from None
        if not isinstance(content, dict) or not isinstance(sections := content.get("suites"), dict):
            raise InputError(f'{self.path} is not a baseline: it has no "suites"')
        if content.get("version") not in (1, VERSION):
            raise InputError(
                f"the baseline {self.path} has version {content.get('version')!r}, but only 1 to {VERSION} are known"
            )
        for title, cases in sections.items():
            for name, each in cases.items() if isinstance(cases, dict) else [("its cases", None)]:
                if not isinstance(each, dict) or any(type(each[key]) is not _FIELDS.get(key) for key in each):
                    raise InputError(f"the baseline {self.path} is damaged at {title}: {name}: {each!r}")
        return sections
