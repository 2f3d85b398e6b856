"""The headers that an operator's host code is compiled against, and the runtime that it is linked with."""

from functools import cache
from pathlib import Path

from ascend_emu.cpp import declare, store
from ascend_emu.cpp.declare.paths import KEY_FOLDERS
from ascend_emu.cpp.host.home import headers as headers_of_programs
from ascend_emu.cpp.host.system import clang, run_tool, system
from ascend_emu.cpp.host.wire import VARIABLE
from ascend_emu.cpp.operators import codes
from ascend_emu.progress import building

TILING_CAPACITY = 128 << 10  # bytes

_HERE = Path(__file__).parent
# Kernels have headers of these names too, which are the ones that a program gets.
_ALIASES = {
    "ae_slog.h": ["toolchain/slog"],
    "ae_hooks.h": ["graph/c_types"],
    "ae_keys.h": [f"{folder}/template_argument" for folder in KEY_FOLDERS.split()],
}
# The vendor builds host code with GCC, which lets more pass. Templates that nothing uses are then not even parsed.
_FLAGS = ("-std=gnu++17", "-O0", "-fPIC", "-Wno-everything", "-fdelayed-template-parsing", "-ffp-contract=off")
_CHECKS = "integer-divide-by-zero,signed-integer-overflow,unsigned-integer-overflow,implicit-integer-truncation,null"
_UNCHECKED = "src:*/include/c++/*\nsrc:*/libcxx/*\nsrc:*/operator-headers-*\nsrc:*/nlohmann/*\n"


@cache
def _headers() -> Path:
    texts = {name: text for name, text in headers_of_programs().items() if not name.startswith("acl")}
    texts |= {each.name: each.read_text("utf-8") for each in _HERE.glob("include/*.h")}
    texts["ae_key_constants.h"] = (declare.include_directories()[0] / "ae_key_constants.h").read_text("utf-8")
    texts |= {f"{alias}.h": f'#include "{real}"\n' for real, aliases in _ALIASES.items() for alias in aliases}
    texts |= {"ae_type_tables.h": codes.tables(), "unchecked.txt": _UNCHECKED}
    return store.holding("operator-headers", {name: text.encode() for name, text in sorted(texts.items())})


def _compiler() -> list[str]:
    defines = {"OPERATOR": 1, "TILING_CAPACITY": TILING_CAPACITY}
    flags = [*_FLAGS, *(f"-DAE_{name}={value}" for name, value in defines.items()), f"-isystem{_headers()}"]
    return [*clang(with_headers=True), *flags]


def compiler() -> list[str]:
    """The command for a user's source, but for `precompiled()`, which only a build needs."""
    checks = [f"-fsanitize={_CHECKS}", f"-fsanitize-ignorelist={_headers() / 'unchecked.txt'}"]
    checks.append("-ftrivial-auto-var-init=pattern")  # a variable that is never set gives the same plan each time
    return [*_compiler(), *checks, "-ffunction-sections", "-fdata-sections"]


@cache
def precompiled() -> list[str]:
    def make(folder: Path) -> None:
        flags = ["-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp", "-xc++-header"]
        with building("the headers of host code, once"):
            run_tool([*compiler(), *flags, _headers() / "ae_hooks.h", "-o", folder / "hooks.pch"])

    folder = store.made("operator-precompiled", compiler(), make)
    return ["-include-pch", str(folder / "hooks.pch"), "-Xclang", "-fno-validate-pch"]


@cache
def runtime() -> Path:
    sources = sorted(_HERE.glob("runtime/*"))

    def make(folder: Path) -> None:
        text = "".join(f'#include "{each.name}"\n' for each in sources if each.suffix == ".cpp")
        flags = [f'-DAE_CHANNEL="{VARIABLE}"', f"-I{_HERE / 'runtime'}"]
        with building("the runtime of host code, once"):
            run_tool([*_compiler(), *flags, "-c", "-xc++", "-", "-o", folder / "runtime.o"], text)

    return store.made("operator-runtime", (store.digest_of(sources), _compiler(), system()), make) / "runtime.o"
