"""Small edits to the five operators' source, each of which the generated cases must catch."""

import sys
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path

import pytest

from ascend_emu import kernels
from ascend_emu.testing import cases
from ascend_emu.testing.inputs.targets import Target

SELECT = "v.Select(is_nearer_start, from_start, from_end)"

# The operator, the file, and pairs of what is there and what takes its place.
MUTANTS = {
    "silu rounds bfloat16 down": (
        "silu",
        "silu",
        "    return x\n",
        "    return v.Cast(x, 'bfloat16', ae.RoundMode.CAST_FLOOR) if x.dtype == 'float32' else x\n",
    ),
    "silu drops the last element": ("silu", "silu", "form(y, x, count)", "form(y, x, max(count - 1, 1))"),
    "silu overlaps its scratch": ("silu", "silu", "wide_x[x.GetSize()]", "wide_x[x.GetSize() - 64]"),
    "silu_grad clamps x": ("silu_grad", "silu_grad", "v.Mul(x, -1)", "v.Mul(v.Max(x, -60), -1)"),
    "silu_grad is 1e-6 off": ("silu_grad", "silu_grad", "v.Add(exponential, 1)", "v.Add(exponential, 1.000001)"),
    "silu_grad swaps its inputs": ("silu_grad", "silu_grad", "[dy, x]", "[x, dy]"),
    "silu_grad saturates": (
        "silu_grad",
        "silu_grad",
        "v.Mul(v.Widen(dy), slope)",
        "v.Min(v.Mul(v.Widen(dy), slope), 3.4e38)",
    ),
    "silu_grad keeps s in float16": (
        "silu_grad",
        "silu_grad",
        "v.Mul(sigmoid, factor)",
        "v.Mul(v.Widen(v.Cast(sigmoid, 'float16')), factor)",
    ),
    "lerp takes the wrong end at 0.5": ("lerp", "lerp", "weight < 0.5", "weight <= 0.5"),
    "lerp always measures from the start": ("lerp", "lerp", SELECT, "from_start"),
    "lerp does not fuse": ("lerp", "lerp", "v.Fma(weight, span, start)", "v.Add(v.Mul(weight, span), start)"),
    "lerp clamps the weight": ("lerp", "lerp", "v.Sub(weight, 1)", "v.Sub(v.Min(weight, 1000), 1)"),
    **{
        f"lerp narrows with {mode}": (
            "lerp",
            "lerp",
            "    start, end, weight = v.Widen",
            "    narrow = start.dtype\n    start, end, weight = v.Widen",
            f"return {SELECT}",
            f"y = {SELECT}\n    return v.Cast(y, narrow, ae.RoundMode.{mode}) if narrow.itemsize == 2 else y",
        )
        for mode in ("CAST_CEIL", "CAST_TRUNC", "CAST_ROUND")
    },
    "pow loses a cube's sign": ("pow", "pow", "v.Mul(v.Mul(x, x), x)", "v.Mul(v.Mul(x, x), v.Max(x, 0))"),
    "pow's root of a negative is no NaN": (
        "pow",
        "pow",
        "0.5: lambda v, x: v.Sqrt(x)",
        "0.5: lambda v, x: v.Sqrt(v.Abs(x))",
    ),
    "pow takes -2 for -1": ("pow", "pow", "v.Div(1, v.Mul(x, x), exact=True)", "v.Div(1, x, exact=True)"),
    "pow takes NaN for 0": ("pow", "pow", "if b == 0:", "if not (b < 0 or b > 0):"),
    "pow takes -1 for 1": ("pow", "pow", "if exponent == 1 else", "if abs(exponent) == 1 else"),
    "pow truncates its exponent": ("pow", "pow", "x[0], b, **extent", "x[0], type(b)(float(b) // 1), **extent"),
    "relu_v2 counts 0 as positive": ("relu_v2", "relu_v2", "= x > 0", "= x >= 0"),
    "relu_v2 loses NaN": ("relu_v2", "relu_v2", "v.Relu(x),", "v.Select(is_positive, x, 0),"),
    "relu_v2 keeps -0": ("relu_v2", "relu_v2", "v.Relu(x),", "v.Select(x < 0, 0, x),"),
    "relu_v2 flushes subnormals": ("relu_v2", "relu_v2", "= x > 0", "= x > (1e-38 if x.dtype == 'float32' else 0)"),
    "a whole last tile is left out": (
        "relu_v2",
        "tiles",
        "range(0, stop - first, step)",
        "range(0, stop - first - (stop - first > step) * 8, step)",
    ),
    "the last core takes one tile": ("lerp", "tiles", "tiling.blockTail if", "1 if"),
    "outer axes start at the wrong place": ("pow", "tiles", "strides[outer]", "strides[axis - 1]"),
    "a reload is skipped one tile early": ("silu_grad", "streams", "tile.along >= 2", "tile.along >= 1"),
    "a reload is skipped in the next row": ("lerp", "tiles", "min(done, position)", "done"),
    "only the first NDDMA loop runs": (
        "silu_grad",
        "streams",
        "sizes[:-NDDMA_AXES]))",
        "[1] * len(sizes[:-NDDMA_AXES])))",
    ),
}

cases_of = cache(lambda name: sorted(cases(name), key=lambda case: case.size))


@pytest.fixture
def mutate(tmp_path, monkeypatch):
    def mutate(name, file, *edits):
        (tmp_path / "mutant").mkdir()
        for path in Path(kernels.__file__).parent.glob("*.py"):
            source = path.read_text()
            for old, new in zip(edits[::2], edits[1::2], strict=True) if path.stem == file else ():
                assert old in source, f"{path.name} has changed: update this mutant"
                source = source.replace(old, new, 1)
            (tmp_path / "mutant" / path.name).write_text(source.replace("ascend_emu.kernels", "mutant"))
        monkeypatch.syspath_prepend(tmp_path)
        return Target.of(getattr(import_module("mutant"), name))

    yield mutate
    for module in [name for name in sys.modules if name.partition(".")[0] == "mutant"]:
        del sys.modules[module]


@pytest.mark.parametrize("edit", MUTANTS.values(), ids=MUTANTS)
def test_a_mutant_fails(mutate, edit):
    target = mutate(*edit)
    results = (replace(case, target=target).run(trace=False) for case in cases_of(edit[0]))
    caught = next((result for result in results if result.bad), None)
    assert caught, "it survived"
    print("CAUGHT", caught.name, caught.headline)
    assert caught.status == "failed", caught
    # An edit that the emulator cannot even encode would prove nothing about the cases.
    assert all(fault.kind != "parameter" for fault in caught.faults), caught


def test_an_unedited_copy_passes(mutate):
    target = mutate("silu", "silu")
    assert not any(replace(case, target=target).run().bad for case in cases_of("silu"))
