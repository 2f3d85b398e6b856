"""Compiles one source file of a program, once, for both the host and the device."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from ascend_emu.chips import Chip, chip
from ascend_emu.cpp import declare, store
from ascend_emu.cpp.cache import Entry, key_of
from ascend_emu.cpp.diagnostics import CompileError
from ascend_emu.cpp.host import chevrons, stubs, twins
from ascend_emu.cpp.host.binary import Binary
from ascend_emu.cpp.host.entries import with_entries
from ascend_emu.cpp.host.flags import Options, Source, parse
from ascend_emu.cpp.host.home import home
from ascend_emu.cpp.host.slots import slots_of
from ascend_emu.cpp.host.system import clang, run_tool, system
from ascend_emu.cpp.toolchain import Unit, emit, files_in
from ascend_emu.errors import InputError
from ascend_emu.ir import Module, read
from ascend_emu.saving import replacing

_RELOCATABLE = f"""
extern "C" const char {stubs.UNIT}[];
extern "C" void aeAddRelocatable(const char*);
__attribute__((constructor)) static void __ae_add_unit() {{ aeAddRelocatable({stubs.UNIT}); }}
"""
_NAMED = "__ae_named_"


@cache
def headers_version() -> str:
    written, generated = declare.include_directories()
    return key_of([store.digest_of(written.rglob("*.h")), generated.name])


def compile_source(source: Source, options: Options, output: Path, on_kernels: Callable[[str], object]) -> list[str]:
    """Writes an object, and gives the files that went into it. `on_kernels` is handed the IR, if that has any."""
    if source.language == "c":
        return _compile_c(source, options, output)
    entry = _emit(source, options, _RELOCATABLE if options.relocatable else "")
    module = with_entries(read(entry.text))
    kernels = stubs.kernels_of(module)
    if kernels:
        on_kernels(module.text)
    ir = stubs.host_half(
        module,
        lambda: _binary(module, options).packed(),
        (options.chip or chip()).name if options.chip or kernels else None,
        str(source.path.absolute()),
        optimise=options.optimise,
    )
    level = "-O2" if options.optimise else "-O1"
    run_tool([*clang(), level, "-fPIC", "-w", "-c", "-x", "ir", "-", "-o", output], ir)
    if folder := options.defines.get("GEN_ACLRT"):
        for name, text in _launchers([each for each in kernels if not each.startswith("_Z")]).items():
            with replacing(Path(folder, name)) as draft:
                draft.write_bytes(text)
    return [path for path, digest in entry.files.items() if digest]


def _compile_c(source: Source, options: Options, output: Path) -> list[str]:
    defines = [f"-D{name}={value}" for name, value in options.defines.items()]
    flags = [
        *defines,
        *options.flags,
        "-isystem",
        home() / "include",
        "-fPIC",
        "-w",
        "-g",
        "-O2" if options.optimise else "-O0",
    ]
    run_tool([*clang(with_headers=True), *flags, "-MD", "-c", "-x", "c", source.path, "-o", output])
    return files_in(output.with_suffix(".d").read_text("utf-8", "surrogateescape"))


def _emit(source: Source, options: Options, after: str, before: str = "") -> Entry:
    survey, names = chevrons.survey([source.path, *options.forced], options.folders), set[str]()
    while True:
        try:
            entry = _emit_changed(source, options, after, before, survey)
        except CompileError as error:
            if not (name := twins.set_apart(error, survey)):
                raise
            names.add(name)
        else:
            twins.refuse_crossing(entry.text, names)
            return entry


def _emit_changed(source: Source, options: Options, after: str, before: str, survey: chevrons.Survey) -> Entry:
    changed, launchers, has_device_code, _ = survey
    flags = [*options.flags, "-isystem", str(home() / "include")]
    if source.path.suffix.lower() == ".asc":
        flags.append("-DAE_GRAPH_TYPES")  # DT_FLOAT and its kin are then no macros, as in the vendor's build
    if changed or launchers:
        texts = {str(number): text for number, text in enumerate(changed.values())} | _launchers(sorted(launchers))
        folder = store.holding("sources", texts)
        flags = ["-include", "ae_host.h", *flags, "-isystem", str(folder)]
        for number, path in enumerate(changed):
            flags += ["-Xclang", "-remap-file", "-Xclang", f"{path};{folder / str(number)}"]
    unit = Unit(source.path, options.chip or chip(), (), tuple(options.defines.items()), flags, before, after)
    builtins = source.language == "asc" or has_device_code
    return emit(replace(unit, target=None, library=system().library, builtins=builtins))


def emit_with_host_code(unit: Unit) -> Entry:
    """The IR of a program's source, of which only a kernel is wanted."""
    options = parse([f"-I{each}" for each in unit.includes])
    options.chip, options.defines = unit.chip, dict(unit.defines)
    return _emit(Source(unit.path, "asc"), options, unit.after, unit.before)


def _launchers(kernels: Sequence[str]) -> dict[str, bytes]:
    text = '#pragma once\n#include "ae_host.h"\nAE_DECLARE_LAUNCHER({})\n'
    return {f"aclrtlaunch_{name}.h": text.format(name).encode() for name in kernels}


def _binary(module: Module, options: Options) -> Binary:
    on = options.chip or chip()
    slots = {symbol: slots_of(module.functions[symbol]) for symbol in stubs.kernels_of(module)}
    return Binary(
        module.text, slots, on.name, options.auto_sync, options.freed_ub * (on.arch == 3510), headers_version()
    )


def compile_text(files: Mapping[str, bytes], words: list[str], names: list[str], on: Chip) -> tuple[Binary, list[str]]:
    """For a running program: the device code of the first file, and the symbol of each kernel that `names` spells."""
    if outside := [name for name in files if Path(name).is_absolute() or ".." in Path(name).parts]:
        raise InputError(f"{outside[0]} must be a plain relative name")
    options, folder = parse(words), store.holding("sources", files)
    options.chip = options.chip or on
    after = "".join(
        f'extern "C" {{ void* {_NAMED}{k} = (void*)&{name.lstrip("& ")}; }}\n' for k, name in enumerate(names)
    )
    entry = _emit(Source(folder / next(iter(files)), "asc"), options, after)
    module = read(entry.text)
    return _binary(module, options), [module.mentions(f"{_NAMED}{k}")[-1] for k in range(len(names))]
