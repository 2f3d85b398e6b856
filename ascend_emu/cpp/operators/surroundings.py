"""What an operator's code may use besides its own folder: its repository, and the folders that the user names."""

import os
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ascend_emu.cpp import store
from ascend_emu.cpp.diagnostics import CompileError
from ascend_emu.cpp.operators.folder import Folder, folders_under

_MISSING_HEADER = re.compile(r"'([^']+)' file not found")
_MOST_SEARCHED = 20_000  # folders
_NOT_SEARCHED = {"tests", "stub", "docs", "examples", "node_modules", "site-packages"}
_DEEPEST = 3  # `../` in an include


@dataclass(frozen=True)
class Surroundings:
    folder: Folder
    includes: tuple[Path, ...] = ()
    libraries: tuple[Path, ...] = ()
    defines: tuple[tuple[str, str], ...] = ()

    @cached_property
    def _repositories(self) -> list[Path]:
        """A copy of a folder has left its repository behind, and the user then names that."""
        named = [each for each in self.includes if (each / "common/inc").is_dir()]
        return list(dict.fromkeys(filter(None, [self.folder.repository, *named])))

    @cached_property
    def neighbours(self) -> dict[str, Folder]:
        """By name. Of two with one name, the nearer counts."""
        found = [each for root in self._repositories for each in folders_under(root)]
        found.sort(key=lambda each: -len(Path(os.path.commonpath([each, self.folder.path])).parts))
        found.sort(key=lambda each: "experimental" in each.parts and "experimental" not in self.folder.path.parts)
        return {each.name: Folder(each) for each in reversed([self.folder.path, *found])}

    def folder_of(self, file: str) -> Folder | None:
        """The neighbour whose host code has this file."""
        owner, found, _ = os.path.realpath(file).rpartition(f"{os.sep}op_host{os.sep}")
        return Folder(Path(owner)) if found and os.path.basename(owner) in self.neighbours else None

    def host_includes(self, folder: Folder) -> list[Path]:
        """For the sources of this folder, which may be a neighbour."""
        own = [folder.path / "op_host", folder.path, folder.path / "op_kernel"]
        shared = [root / each for root in self._repositories for each in ("", "common/inc", "common/inc/op_host")]
        return [*own, *self.includes, *shared, *[folder.path.parent] * bool(self._repositories)]

    @cached_property
    def kernel_includes(self) -> list[Path]:
        """The vendor's build puts each operator's kernels side by side, with the shared headers in `inc`."""
        own = [self.folder.path / "op_kernel", *self.includes]
        shared = [root / "common/inc" for root in self._repositories] + [*self.includes]
        links = {name: each.path / "op_kernel" for name, each in self.neighbours.items() if name != "inc"}
        for each in reversed([root if root.name == "op_kernel" else root / "op_kernel" for root in shared]):
            links |= {f"inc/{file.name}": file for file in each.glob("*")}
        below = ["/".join([".below"] * depth) for depth in range(1, _DEEPEST + 1)]

        def link(root: Path) -> None:
            for each in (below[-1], "inc"):
                (root / each).mkdir(parents=True)
            for name, target in links.items():
                (root / name).symlink_to(target)
            # The toolkit has folders just below this header on the include path.
            (root / "kernel_operator.h").write_text("#include <kernel_operator.h>\n")

        root = store.made("kernel-folders", sorted(links.items()), link)
        return [*own, *(root / each for each in below), *(root / "common/inc" for root in self._repositories)]

    def with_advice(self, error: CompileError) -> CompileError:
        """A missing header says which option to give."""
        if not (missing := _MISSING_HEADER.search(str(error))):
            return error
        name = re.sub(r"^(\.\./)+", "", missing[1])
        found = next((each for each in self._nearby() if (each / name).is_file()), None) if name == missing[1] else None
        advice = f"give -I {found}" if found else f"give -I with the folder that has {name}"
        if name != missing[1]:
            advice = "give -I with the root of the repository that has it"
        message = f"{error}\n  note: headers of other projects come only from folders that you name; {advice}"
        return CompileError(f"{message} (in Python, includes=)", error.file, error.line, error.output)

    def _nearby(self) -> Iterator[Path]:
        """Under the folders that are named, and then beside the repository; the shallower first."""
        beside = [each.parent for each in self._repositories]
        for root in (*self.includes, *self.libraries, *beside):
            waiting = deque([root])
            for _ in range(_MOST_SEARCHED):
                if not waiting:
                    break
                yield (folder := waiting.popleft())
                names = next(os.walk(folder), ("", [], []))[1]
                waiting += (folder / each for each in sorted(names) if each not in _NOT_SEARCHED and each[0] != ".")
