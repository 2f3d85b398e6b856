"""An operator's kernel, compiled for one tiling key and one set of dtypes as the vendor's build would."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property

from ascend_emu.chips import Chip
from ascend_emu.cpp.diagnostics import CompileError
from ascend_emu.cpp.kernels import CppKernel, emit_kernels
from ascend_emu.cpp.operators.codes import ELEMENTS, GRAPH_NAMES
from ascend_emu.cpp.operators.definition import Column, Definition
from ascend_emu.cpp.operators.folder import plain, snake_case
from ascend_emu.cpp.operators.keys import Keys, survey
from ascend_emu.cpp.operators.nodes import Node
from ascend_emu.cpp.operators.structs import HostStructs
from ascend_emu.cpp.operators.surroundings import Surroundings
from ascend_emu.cpp.toolchain import Unit
from ascend_emu.errors import EmulatorError, InputError
from ascend_emu.ir import Module, read

Variant = tuple[tuple[str, str] | None, ...]  # the dtype and format of each input and output that is present

_MOST_SURVEYS = 24
_MOST_SHOWN = 12


def variant_of(node: Node) -> Variant:
    return tuple((group[0].dtype, group[0].format) if group else None for group in (*node.inputs, *node.outputs))


class Kernel:
    def __init__(self, around: Surroundings, definition: Definition, structs: HostStructs, chip: Chip) -> None:
        self._around, self._definition, self._structs, self._chip = around, definition, structs, chip
        self.options = around.folder.kernel_options(definition.type, chip)
        self._varies = True
        self._surveyed: Variant = ()
        self._unasserted: set[CppKernel] = set()

    @cached_property
    def _file(self) -> CppKernel:
        definition, around = self._definition, self._around
        path = around.folder.kernel_file(definition.type, definition.config.get("opFile.value"), self._chip)
        flags = self.options.flags
        includes = [*map(str, around.kernel_includes), *(each[2:] for each in flags if each[1] == "I")]
        defines = [
            (name, value or "1") for name, _, value in (each[2:].partition("=") for each in flags if each[1] == "D")
        ]
        return CppKernel(path, None, tuple(includes), (("AE_USERS_WORKSPACE", "1"), *defines, *around.defines))

    def _typed(self, variant: Variant) -> CppKernel:
        inputs, defines = {each.name for each in self._definition.inputs}, list[tuple[str, str]]()
        for k, (operand, given) in enumerate(
            zip(self._definition.inputs + self._definition.outputs, variant, strict=True)
        ):
            name = operand.name.upper() + "_REF" * (k >= len(inputs) and operand.name in inputs)
            if given:
                defines.append((f"DTYPE_{name}", ELEMENTS.get(given[0], (0, "void"))[1]))
                defines += [(f"ORIG_DTYPE_{name}", GRAPH_NAMES[given[0]]), (f"FORMAT_{name}", f"FORMAT_{given[1]}")]
        return replace(self._file, defines=(*defines, *self._file.defines))

    @contextmanager
    def _advising(self) -> Iterator[None]:
        try:
            yield
        except CompileError as error:
            raise self._around.with_advice(error) from None

    def keys(self, variant: Variant) -> Keys:
        """One survey serves all dtypes, unless the kernel's files test them in an #if."""
        kernel = self._typed(variant if self._varies else self._surveyed)
        with self._advising():
            found = survey(Unit(kernel.path, self._chip, kernel.includes, kernel.defines))
        if self._varies and not found.varies:
            self._varies, self._surveyed = False, variant
        return found

    def meanings(self) -> dict[int, str]:
        """Of all the keys that the kernel is built for."""
        columns = {each.dtypes: each for each in self._definition.columns if all(x in ELEMENTS for x in each.dtypes)}
        found: dict[int, str] = {}
        for column in list(columns.values())[:_MOST_SURVEYS]:
            keys = self.keys(_variant(column))
            found |= {key: keys.meaning(key) for key in keys.listed if key not in found}
            if not self._varies:
                break
        return found

    def _instance(self, variant: Variant, key: int) -> CppKernel:
        definition, keys = self._definition, self.keys(variant)
        wanted = definition.config.get("opInterface.value") or snake_case(definition.type)
        alike = [each for each in keys.entries if plain(each) in (plain(wanted), plain(self._around.folder.path.name))]
        name = (
            wanted
            if wanted in keys.entries
            else next(iter(alike or keys.entries[: len(set(keys.entries)) == 1]), wanted)
        )
        arguments = keys.arguments(key) if keys.fields else []
        if arguments is None or (keys.listed and key not in keys.listed and not keys.fields):
            more = " ..." * (len(keys.listed) > _MOST_SHOWN)
            has = f"its keys are {', '.join(map(str, keys.listed[:_MOST_SHOWN]))}{more}"
            raise EmulatorError(
                f"the tiling of {definition.type} chose the key {key}, which {self._file.path} lacks; {has}"
            )
        if arguments:
            name += f"<{', '.join(field.in_cpp(each) for field, each in zip(keys.fields, arguments, strict=True))}>"
        before = "" if keys.has_own_structs else self._structs.declared(definition.type, key)
        if struct := keys.struct(key):
            before += f"\n#undef AE_TILING_DATA\n#define AE_TILING_DATA {struct}"
        return replace(self._typed(variant), name=name, before=before)

    def function(self, variant: Variant, key: int, chip: Chip) -> Callable[..., None]:
        """The device's build drops each ASSERT unread, so one that does not compile must not stop the kernel."""
        kernel = self._instance(variant, key)
        with self._advising():
            if kernel not in self._unasserted:
                with suppress(CompileError):
                    return kernel.__for_chip__(chip, key)
            found = replace(kernel, defines=(("ASSERT(...)", ""), *kernel.defines)).__for_chip__(chip, key)
        self._unasserted.add(kernel)
        return found

    def module(self, variant: Variant, key: int, chip: Chip) -> Module | None:
        """Clang's own IR, if there can be any."""
        with suppress(EmulatorError, InputError):
            return read(emit_kernels(self._instance(variant, key).unit(chip, key)).text)
        return None


def _variant(column: Column) -> Variant:
    return tuple(zip(column.dtypes, column.formats, strict=True))
