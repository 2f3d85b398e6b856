"""The command line of the vendor's compiler."""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ascend_emu.chips import Chip
from ascend_emu.cpp.host.platform import chip_called
from ascend_emu.errors import InputError

SOURCES = (".asc", ".cpp", ".cc", ".cxx", ".c++", ".cce", ".c")

Product = Literal["executable", "object", "shared", "static", "nothing"]
_PRODUCTS: dict[str, Product] = {
    "-c": "object",
    "-dc": "object",
    "-shared": "shared",
    "--shared": "shared",
    "-lib": "static",
    "--cce-build-static-lib": "static",
    "-fsyntax-only": "nothing",
}
_FOLDERS = ("-I", "-isystem", "-iquote", "-idirafter")
_FORCED = ("-include", "-imacros")
_VALUED = re.compile(
    r"(--(?:npu-arch|npu-soc|chip|cce-aicore-arch|cce-soc-version|run-mode))(?:=|$)"
    rf"|({'|'.join((*_FOLDERS, *_FORCED))}|-M[FTQ]|-Xlinker|-Xclang|-mllvm|-[DULlxo]|-u$)"
)
_CHIPS = (
    "--chip",
    "--npu-soc",
    "--cce-soc-version",
    "--npu-arch",
    "--cce-aicore-arch",
    "__NPU_ARCH__",
    "__CCE_AICORE__",
)
# Tuning for the device; warnings, which are another compiler's; and instruments, which would reach into kernels.
_IGNORED = re.compile(
    r"--(cce|asc)-.*|--enable-simt|--sanitizer|--gcc-toolchain=.*|-X(aicore|host)-(start|end)|-g.*|-W.*|-w|-pedantic.*"
    r"|-M[MP]?D?|-pipe|--coverage|-f(no-)?(PIC|pic|PIE|pie|lto.*|(stack-protector|sanitize|profile|test-coverage).*)"
)
_LINKING = re.compile(r"-Wl,.*|-rdynamic|-static.*|-(no-)?pie|-s|-v|-fuse-ld=.*")
_FREED_UB = {"--cce-disable-vf-stack-reserved-ubuf": 6 << 10, "--cce-disable-asc-reserved-ubuf": 2 << 10}  # on 3510


@dataclass(frozen=True)
class Source:
    path: Path
    language: Literal["asc", "c++", "c"]


@dataclass
class Options:
    inputs: list[Source | str] = field(default_factory=list)  # among the linker's words, whose order matters
    output: Path | None = None
    product: Product = "executable"
    chip: Chip | None = None
    flags: list[str] = field(default_factory=list)  # for Clang
    folders: list[Path] = field(default_factory=list)  # that the flags name, to include from
    forced: list[Path] = field(default_factory=list)  # files that they include
    defines: dict[str, str] = field(default_factory=dict)
    optimise: bool = False
    relocatable: bool = False  # its kernels may call device code of other files
    auto_sync: bool = True
    freed_ub: int = 0
    depfile: Path | Literal["beside"] | None = None
    targets: list[str] = field(default_factory=list)  # of the depfile's rule

    @property
    def sources(self) -> list[Source]:
        return [each for each in self.inputs if isinstance(each, Source)]


def parse(words: Iterable[str]) -> Options:
    options, language = Options(), "none"
    chips: dict[str, str] = {}
    for flag, value in _paired(_expanded(words)):
        if not flag.startswith("-"):
            options.inputs.append(_input(flag, language))
        elif flag == "-x" or flag == "--asc-aicore-lang":
            language = value or "asc"
        elif flag in _CHIPS:
            chips[flag] = value
        else:
            _apply(options, flag, value)
    if not chips:
        chips = {name: options.defines[name] for name in _CHIPS if name in options.defines}
    named = {flag: chip_called(chips[flag]) for flag in _CHIPS if flag in chips}
    arch = named.get("--npu-arch")  # it outranks a chip of another architecture
    options.chip = next((each for each in named.values() if not arch or each.arch == arch.arch), None)
    if "--chip" in named and options.chip is not named["--chip"]:
        raise InputError(f"--chip {chips['--chip']} is not of --npu-arch={chips['--npu-arch']}")
    return options


def _expanded(words: Iterable[str]) -> Iterator[str]:
    """Build tools put a long command line in a file, and name it as @FILE."""
    for word in words:
        if word.startswith("@") and Path(word[1:]).is_file():
            yield from shlex.split(Path(word[1:]).read_text(encoding="utf-8"))
        else:
            yield word


def _paired(words: Iterator[str]) -> Iterator[tuple[str, str]]:
    for word in words:
        if word in _PRODUCTS or not (match := _VALUED.match(word)):
            yield word, ""
        elif value := word[match.end() :] or next(words, ""):
            yield match[1] or match[2], value
        else:
            raise InputError(f"{word} needs a value")


def _input(name: str, language: str) -> Source | str:
    path = Path(name)
    if not path.is_file():
        raise InputError(f"{name}: no such file")
    suffix = path.suffix.lower()
    if language == "none" and suffix not in SOURCES:
        return name
    if language in ("asc", "cce") or (language == "none" and suffix in (".asc", ".cce")):
        return Source(path, "asc")
    return Source(path, "c" if language == "c" or (language == "none" and path.suffix == ".c") else "c++")


def _apply(options: Options, flag: str, value: str) -> None:
    if flag in _PRODUCTS:
        options.product = _PRODUCTS[flag]
        options.relocatable |= flag == "-dc"
    elif flag in _FOLDERS or flag in _FORCED:
        path = Path(value).absolute() if flag in _FOLDERS or Path(value).exists() else Path(value)
        (options.folders if flag in _FOLDERS else options.forced).append(path)
        options.flags += [flag, str(path)]
    elif flag == "-D":
        name, is_given, meaning = value.partition("=")
        options.defines[name] = meaning if is_given else "1"
    elif flag == "-U":
        options.defines.pop(value, None)
    elif flag == "-o":
        options.output = Path(value)
    elif flag in ("-MD", "-MMD", "-MF"):
        options.depfile = Path(value) if value else options.depfile or "beside"
    elif flag in ("-MT", "-MQ"):
        options.targets.append(value)
    elif flag in ("-l", "-L") or _LINKING.fullmatch(flag):
        options.inputs.append(flag + value)
    elif flag in ("-Xlinker", "-u"):
        options.inputs += [flag, value]
    elif flag.startswith("-O"):
        options.optimise = flag not in ("-O0", "-Og")
    elif flag == "--run-mode" and value == "cpu":
        options.defines["ASCENDC_CPU_DEBUG"] = "1"
    elif flag.partition("=")[0] == "--cce-auto-sync":
        options.auto_sync = flag.partition("=")[2] not in ("off", "false")
    elif flag in _FREED_UB:
        options.freed_ub += _FREED_UB[flag]
    elif flag in ("-E", "-S", "-M", "-MM", "--aicore-only"):
        raise InputError(f"{flag} is not supported: cc makes objects, libraries and executables for the host")
    elif flag not in ("--run-mode", "-mllvm") and not _IGNORED.fullmatch(flag):
        options.flags += [flag, value] if value else [flag]
