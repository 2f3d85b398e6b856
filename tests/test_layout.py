"""Imports point one way, as docs/architecture.md lays them out. Late imports and those for type checkers count too."""

import ast
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "ascend_emu"

# From the bottom up. A part may import its own layer and those below.
LAYERS = [
    "errors chips dtypes interrupts missing packing progress saving tolerance ir",
    "isa",
    "core.jit",
    "core.machine",
    "core.stream",
    "core.sync core.ub core.dma core.reg",
    "core.program core.simt",
    "check",
    "api sizes",
    "runtime",
    "debug timing",
    "public Reg cpp pyasc",
    "testing",
    "tune",
    "cli __main__",
]
RANKS = {part: rank for rank, layer in enumerate(LAYERS) for part in layer.split()}


def name_of(path):
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix("__init__").rstrip(".")


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{each.name}" for each in node.names)
            yield from (name if name.removeprefix("ascend_emu.") in FILES else node.module for name in names)


FILES = {name_of(path): path for path in PACKAGE.rglob("*.py")}
IMPORTS = {name: set(imported_by(path)) for name, path in FILES.items()}
OWN = {
    name: {each.removeprefix("ascend_emu.") for each in imports if each.startswith("ascend_emu.")}
    for name, imports in IMPORTS.items()
    if name not in ("", "core")
}


def rank_of(module):
    return next(RANKS[part] for part in (".".join(module.split(".")[:2]), module.split(".")[0]) if part in RANKS)


def test_no_import_runs_in_a_circle():
    assert len([*TopologicalSorter(OWN).static_order()]) >= len(OWN)


def test_no_import_runs_upward():
    assert not [(name, each) for name, imports in OWN.items() for each in imports if rank_of(each) > rank_of(name)]


@pytest.mark.parametrize(
    "libraries, parts",
    [(("numba",), ("core.jit",)), (("ascend_emu.kernels", "ascend_emu.tiling"), ())],
)
def test_only_some_parts_import_some_libraries(libraries, parts):
    users = [name for name, imports in IMPORTS.items() if any(each.startswith(libraries) for each in imports)]
    assert not [name for name in users if not name.startswith(parts)]


def test_the_core_does_not_know_that_its_caller_is_python():
    below = {name: path for name, path in FILES.items() if name.startswith(("isa", "core", "check"))}
    assert not [name for name in below if IMPORTS[name] & {"ast", "dis", "traceback"}]
    assert not [name for name, path in below.items() if "_getframe" in path.read_text(encoding="utf-8")]


def test_every_package_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {f"ascend_emu.{name_of(path)}".rstrip(".") for path in PACKAGE.rglob("__init__.py")}
    assert found | {"ascend_emu.kernels", "ascend_emu.tiling"} == set(listed)
