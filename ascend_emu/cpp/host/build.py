"""Does what a compiler's command line asks: objects, a library or an executable."""

import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ascend_emu.cpp.diagnostics import CompileError
from ascend_emu.cpp.host.compiling import compile_source
from ascend_emu.cpp.host.flags import Options, Source
from ascend_emu.cpp.host.home import home
from ascend_emu.cpp.host.system import run_tool, system
from ascend_emu.cpp.toolchain import zig
from ascend_emu.errors import InputError
from ascend_emu.saving import check_outputs, replacing

_AT_ONCE = 4
_MISSING = re.compile(r"undefined (?:reference to [`']|symbol: )(.*?)'?$", re.MULTILINE)
_MOST_MISSING = 5


def build(options: Options, on_kernels: Callable[[str], object] = lambda ir: None) -> str:
    """Gives what the linker has to say. An output is written whole or not at all, and never over an input."""
    sources, outputs = options.sources, _outputs(options)
    depfiles = _depfiles(options, outputs)
    given = [each.path if isinstance(each, Source) else each for each in options.inputs]
    check_outputs({"-o": outputs, "-MF": depfiles}, [*given, *options.forced])
    home()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(_AT_ONCE) as pool:
        objects = {each: Path(scratch, f"{k}-{each.path.stem}.o") for k, each in enumerate(sources)}
        included = list(pool.map(lambda each: compile_source(each, options, objects[each], on_kernels), objects))
        everything = [path for each in included for path in each]
        check_outputs({"-o": outputs, "-MF": depfiles}, everything)
        said, made = "", list(objects.values())
        if options.product not in ("object", "nothing"):
            words = [str(objects[each]) if isinstance(each, Source) else each for each in options.inputs]
            made, included = [Path(scratch, outputs[0].name)], [everything]
            said = _link(options, words, made[0])
        for path, output in zip(made, outputs, strict=False):
            with replacing(output) as draft:
                shutil.copy(path, draft)
    for depfile, output, files in zip(depfiles, outputs, included, strict=False):
        with replacing(depfile) as draft:
            draft.write_text(_rule(options.targets or [_escaped(str(output))], files), "utf-8")
    return said


def _outputs(options: Options) -> list[Path]:
    if all(isinstance(each, str) and each.startswith("-") for each in options.inputs):
        raise InputError("no input files; `ascend-emu cc --help` shows examples")
    if options.product == "nothing":
        return []
    if options.product != "object":
        return [options.output or Path("a.out")]
    if options.output and len(options.sources) != 1:
        raise InputError(f"-c with -o takes one source file, not {len(options.sources)}")
    return [options.output or Path(f"{each.path.stem}.o") for each in options.sources]


def _depfiles(options: Options, outputs: Sequence[Path]) -> list[Path]:
    if isinstance(options.depfile, Path):
        return [options.depfile]
    return [each.with_suffix(".d") for each in outputs if options.depfile]


def _rule(targets: Sequence[str], files: Sequence[str]) -> str:
    """Each file is a target too, so that make goes on when a header has been removed."""
    names = [_escaped(each) for each in dict.fromkeys(files)]
    return f"{' '.join(targets)}: " + " \\\n  ".join(names) + "\n" + "".join(f"{each}:\n" for each in names[1:])


def _escaped(path: str) -> str:
    return re.sub(r"([ #])", r"\\\1", path).replace("$", "$$")


def _link(options: Options, words: Sequence[str], output: Path) -> str:
    if options.product == "static":
        return run_tool([*zig(), "ar", "qcs", output, *(each for each in words if each.endswith(".o"))])
    kind = ["-shared"] * (options.product == "shared")
    try:
        return run_tool(
            [*system().linker, *kind, *words, f"-L{home() / 'lib64'}", "-lascendcl", "-pthread", "-o", output]
        )
    except CompileError as error:
        raise _shortened(error) from None


def undefined_in(said: str) -> list[str]:
    """The names that a linker has missed."""
    return list(dict.fromkeys(_MISSING.findall(said)))


def _shortened(error: CompileError) -> CompileError:
    missing = undefined_in(str(error))
    if any(each.startswith("testing::") for each in missing):
        return CompileError("GoogleTest is not linked; add -lgtest_main -lgtest")
    if "main" in missing:
        return CompileError("there is no main(); add the file that has one, or launch the kernel with ae.cpp.kernel")
    if not missing:
        return error
    names = [re.sub(r"^aeKernel_(\w+)", r'the extern "C" kernel \1', each) for each in missing]
    lines = ["nothing defines:", *names[:_MOST_MISSING]]
    lines += [f"and {len(names) - _MOST_MISSING} more"] * (len(names) > _MOST_MISSING)
    return CompileError("\n  ".join(lines), output=str(error))
