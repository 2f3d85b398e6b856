"""An operator's folder as a subject of tuning: its host code and its kernel are built again for each choice."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ascend_emu.cpp.host.flags import SOURCES
from ascend_emu.cpp.operators.compiled import Compiled
from ascend_emu.cpp.operators.folder import Folder
from ascend_emu.cpp.operators.operator import FolderOperator
from ascend_emu.errors import InputError
from ascend_emu.runtime.operator import Operator
from ascend_emu.tune.sources import Sources
from ascend_emu.tune.space import Choice
from ascend_emu.tune.subjects import FIGURES, KernelSubject, OperatorSubject, Subject

_OF_THE_BUILD = (".txt", ".cmake", ".json", ".ini", ".py")


class FolderSubject(OperatorSubject):
    def __init__(
        self, op: Any, inputs: Sequence[Any], options: Mapping[str, Any], reference: Callable[..., Any] | None = None
    ) -> None:
        self._folder: FolderOperator = op.on(op.chosen(options.get("chip")))
        self._given = reference or op.given_reference
        super().__init__(self._built(self._folder.compiled), inputs, options)
        self._fields, self._keywords = [], [each.parameter for each in self._folder.compiled.definition.attributes]
        around, path = self._folder.compiled.around, self._folder.folder
        files = [each for each in path.rglob("*") if each.is_file() and "build" not in each.relative_to(path).parts[0]]
        code = [each for each in files if each.suffix in (*SOURCES, ".h", ".hpp")]
        folders = [path / "op_host", path / "op_kernel", path, *around.includes]
        self._sources = Sources(code, folders, [each for each in files if each.suffix in _OF_THE_BUILD])

    def _built(self, compiled: Compiled) -> FolderOperator:
        return FolderOperator(compiled, self._folder.name, self._given, self._folder._declared)

    def names(self) -> list[str]:
        return [*self._keywords, *FIGURES]

    def sources(self) -> list[Sources]:
        return [self._sources]

    def _varied_op(self, choice: Choice) -> Operator:
        if not (values := self.in_sources(choice)):
            return self._op
        copies, compiled = self._sources.with_values(values), self._folder.compiled
        around = compiled.around
        includes = [*map(copies.of, around.includes), *around.includes, around.folder.repository]
        around = replace(
            around,
            folder=Folder(copies.of(around.folder.path)),
            includes=tuple(dict.fromkeys(filter(None, includes))),
            defines=tuple((dict(around.defines) | copies.defines).items()),
        )
        return self._built(Compiled(around, compiled.type, compiled.chip))


def subject_of(
    target: Any, arguments: Sequence[Any], options: Mapping[str, Any], reference: Callable[..., Any] | None = None
) -> Subject:
    if not callable(target):
        raise InputError(f"tune takes a kernel or an operator, not {target!r}")
    if isinstance(target, FolderOperator):
        return FolderSubject(target, arguments, options, reference)
    return (OperatorSubject if isinstance(target, Operator) else KernelSubject)(target, arguments, options, reference)
