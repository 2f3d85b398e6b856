"""Every overload can be called, on every architecture."""

import subprocess
import sys

import pytest

from ascend_emu.chips import chip
from ascend_emu.cpp import declare
from ascend_emu.cpp.declare import functions, headers
from ascend_emu.cpp.declare.rows import overloads

pytest.importorskip("ziglang", reason="C++ needs the cpp extra")


def argument_for(given, overload):
    """One of a template."""
    if given.default and given.type:
        return given.default
    if given.type in headers.STRUCTS:
        return f"any_config<{given.type}>"
    if given.type.startswith("Constant<"):
        return f"any_config<{given.type.removeprefix('Constant<')}"
    if given.type:
        return "1" if "int" in given.type else f"{given.type}(0)"
    if given.name in ("R", "S") and any(each.name == "R" for each in overload.template):
        return "vector_float"
    if given.name == "V" and overload.name.startswith("Shift"):
        return "int16_t"
    return "Pattern::Reduce::AR" if given.name == "Axes" else "float"


def caller_of(overload, namespace, number):
    """A template with the overload's own signature that calls it, and an instance of that."""
    template, parameters = (
        functions.declared([each._replace(default="") for each in part], headers.STRUCTS)
        for part in (overload.template, overload.parameters)
    )
    names, values = (", ".join(each.name for each in part) for part in (overload.template, overload.parameters))
    instance = ", ".join(argument_for(each, overload) for each in overload.template)
    return (
        f"namespace {namespace} {{ template <{template or 'class = void'}> void use{number}({parameters}) "
        f"{{ {namespace}::{overload.name}<{names}>({values}); }} auto* used{number} = &use{number}<{instance}>; }}"
    )


@pytest.mark.parametrize("name", ["Ascend950PR", "Ascend910B1", "Ascend310P3", "Ascend310B1"])
def test_each_overload_is_chosen_and_compiles(name, tmp_path):
    target, lines = chip(name), ['#include "c_api/asc_simd.h"', "template <class T> inline constexpr T any_config{};"]
    for space in headers.NAMESPACES:
        # Rows that do not depend on the architecture need no second look.
        for row in (row for row in space.rows if target.arch in (row.arches or [3510])):
            lines += [caller_of(each, space.name, f"{len(lines)}_{k}") for k, each in enumerate(overloads(row))]
    (source := tmp_path / "all.cpp").write_text("\n".join(lines))
    command = [
        sys.executable,
        "-m",
        "ziglang",
        "c++",
        "-std=c++17",
        "-w",
        "-S",
        "-emit-llvm",
        "-o",
        tmp_path / "all.ll",
    ]
    done = subprocess.run([*command, *declare.flags(target), source], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
