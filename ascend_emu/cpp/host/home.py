"""A folder that is laid out as the vendor's toolkit: host headers, the runtime, the compiler and CMake's files."""

import hashlib
import os
import platform
import shlex
import shutil
import sys
from functools import cache
from pathlib import Path

from ascend_emu.cpp import declare, store
from ascend_emu.cpp.cache import folder as cache_folder
from ascend_emu.cpp.host.paths import ALIASES
from ascend_emu.cpp.host.system import clang, run_tool, system
from ascend_emu.cpp.host.wire import PROTOCOL, VARIABLE
from ascend_emu.cpp.toolchain import zig
from ascend_emu.errors import InputError
from ascend_emu.progress import building

_HERE = Path(__file__).parent
_SIZES = _HERE.parents[1] / "sizes"
_SHARED_WITH_KERNELS = ("ae_dtypes.h", "ae_dtypes_in_c.h", "kernel_tiling/kernel_tiling.h")
_CMAKE_PLACES = {
    "ascendc.cmake": "compiler/tikcpp/ascendc_kernel_cmake",
    "tikicpulib-config.cmake": "tools/tikicpulib/lib/cmake",
}
# The vendor's libraries that programs link. Each is the one runtime.
_LIBRARIES = """
    ascendcl acl_rt acl_rtc acl_mdl ascendc_runtime runtime runtime_camodel npu_drv npu_drv_camodel tiling_api platform
    register graph graph_base metadef unified_dlog ascendalog error_manager profapi msprofiler ge_common_base mmpa
    ascend_dump c_sec ascendc_acl_stub cpudebug cpudebug_cceprint cpudebug_npuchk cpudebug_stubreg
"""


@cache
def home() -> Path:
    sources = [*_HERE.glob("include/**/*.h"), *_HERE.glob("cmake/*"), *_HERE.glob("*.py"), *_SIZES.glob("*.py")]
    return store.made("toolkit", (store.digest_of(sources), _runtime().name, _declared().name), _lay_out)


def lasting_path() -> Path:
    """A name for `home()` that outlasts an upgrade of the emulator, since a build folder remembers it."""
    link = cache_folder() / f"home-{hashlib.sha256(os.fsencode(sys.executable)).hexdigest()[:8]}"
    if home().parent != link.parent:
        raise InputError(f"{link.parent} cannot be written; set NUMBA_CACHE_DIR to a folder that can")
    if link.resolve() != home().resolve():
        draft = link.with_name(f".{os.getpid()}.link")
        draft.symlink_to(home().name)
        draft.replace(link)
    return link


def _declared() -> Path:
    return declare.include_directories()[1]


@cache
def _runtime() -> Path:
    sources = [*_HERE.glob("runtime/*"), *_HERE.glob("include/acl/*"), *_HERE.glob("include/ae_*")]
    return store.made("runtime", (store.digest_of(sources), sys.executable, system(), PROTOCOL), _build_runtime)


def _build_runtime(folder: Path) -> None:
    """It is one object, so that a program that needs any of it gets its constructors too."""
    python = "".join(f"\\{byte:03o}" for byte in os.fsencode(sys.executable))
    defines = {
        "RUNTIME": 1,
        "PYTHON": f'"{python}"',
        "CHANNEL": f'"{VARIABLE}"',
        "PROTOCOL": PROTOCOL,
    }
    flags: list[str | Path] = [
        *(f"-DAE_{name}={value}" for name, value in defines.items()),
        "-I",
        _HERE / "include",
        "-I",
        _HERE / "runtime",
    ]
    text = "".join(f'#include "{each.name}"\n' for each in sorted(_HERE.glob("runtime/*.cpp")))
    with building("the runtime of programs, once"):
        run_tool(
            [
                *clang(with_headers=True),
                *flags,
                "-std=c++17",
                "-fPIC",
                "-c",
                "-x",
                "c++",
                "-",
                "-o",
                folder / "runtime.o",
            ],
            text,
        )
        run_tool([*zig(), "ar", "rcs", folder / "runtime.a", folder / "runtime.o"])
    if not system().library:
        with building("a C++ library, once, since there is no g++; this takes about a minute"):
            run_tool([*system().linker, "-shared", folder / "runtime.o", "-o", folder / "trial"])


def headers() -> dict[str, str]:
    """The text of each of the host's headers, by its name."""
    from ascend_emu.cpp.host import routines  # which needs NumPy, as a warm build does not

    written = _HERE / "include"
    texts = {each.relative_to(written).as_posix(): each.read_text("utf-8") for each in written.rglob("*.h")}
    texts |= {f"{alias}.h": f'#include "{real}"\n' for real, aliases in ALIASES.items() for alias in aliases}
    texts |= {name: (_declared() / name).read_text("utf-8") for name in _SHARED_WITH_KERNELS}
    return texts | {"tiling/tiling_api.h": routines.header()}


def _lay_out(folder: Path) -> None:
    for each in _HERE.glob("cmake/*"):
        shutil.copyfile(each, _placed(folder / _CMAKE_PLACES.get(each.name, "lib/cmake/ASC") / each.name))
    texts = {f"include/{name}": text for name, text in headers().items()}
    texts["bin/bisheng"] = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m ascend_emu cc "$@"\n'
    for name, text in texts.items():
        _placed(folder / name).write_text(text, "utf-8")
    (folder / "bin/bisheng").chmod(0o755)
    shutil.copyfile(_runtime() / "runtime.a", _placed(folder / "lib64/libascendcl.a"))
    machine = f"{platform.machine()}-linux"
    links = {f"lib64/lib{name}.a": "libascendcl.a" for name in _LIBRARIES.split()[1:]}
    links |= {f"{machine}/{name}": f"../{name}" for name in ("include", "lib64")}
    links |= {f"{parent}/ccec_compiler/bin": "../../bin" for parent in (machine, "compiler")}
    links["tools/tikcpp"] = "../compiler/tikcpp"
    for name, target in links.items():
        _placed(folder / name).symlink_to(target)


def _placed(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
