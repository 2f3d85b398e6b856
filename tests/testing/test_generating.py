import linecache
import re
import shlex

import numpy as np
import pytest
import user_ops

import ascend_emu as ae
from ascend_emu.testing import assert_matches, cases, load
from ascend_emu.testing.generation.generating import generate
from ascend_emu.testing.inputs.targets import Target
from ascend_emu.testing.suite.shrinking import shrink


def small(op, most=50_000):
    return [case for case in cases(op) if case.size <= most]


def failures(op):
    return [(case, result) for case in small(op) if (result := case.run()).bad]


@pytest.mark.parametrize("op", [user_ops.triple, user_ops.sqrt, user_ops.threshold_grad], ids=repr)
def test_a_right_kernel_that_declares_nothing_passes(op):
    assert {case.verify().status for case in small(op)} == {"passed"}


def test_cases_stand_on_both_sides_of_each_edge():
    sizes = {case.size for case in cases(user_ops.triple)}
    block, repeat, tile = 8, 64, user_ops.TILE
    assert {1, block - 1, block + 1, repeat, repeat + 1, 255 * repeat, tile, tile + 1, 3 * tile + 1} <= sizes
    assert max(user_ops.triple.tiling(*case.call.specs()).block_dim for case in cases(user_ops.triple)) >= 60


def test_an_attribute_that_stays_at_its_default_is_named():
    def notes(**declared):
        parts = {name: getattr(user_ops, f"rms_{name}") for name in ("outputs", "tiling", "reference")}
        op = ae.Operator("rms_norm", kernels=user_ops.rms_norm.kernels, **parts, **declared)
        return " ".join(generate(Target.of(op), ae.chip()).notes)

    assert "default is tested of eps" in notes()
    assert "eps" not in notes(examples=["float32:4x64 float32:64 eps=0.5"])


def test_the_dtype_and_shapes_of_an_operator_that_refuses_nothing_are_found():
    suite = generate(Target.of(user_ops.rms_norm), ae.chip())
    for case in suite.cases:
        x, gamma = case.call.specs()
        assert (x.dtype, gamma) == (np.float32, ae.Spec(x.shape[-1:], np.float32)) or gamma.size == x.shape[-1]
        case.verify()
    assert "float16" in suite.notes[0]


def test_a_wrong_rounding_mode_fails():
    assert all("all up: check the rounding mode" in result.headline for _, result in failures(user_ops.sqrt_rounded_up))
    assert len(failures(user_ops.sqrt_rounded_up)) > 10


def test_a_nan_on_the_wrong_branch_fails_and_shrinks_to_that_element():
    (case, result), *_ = failures(user_ops.threshold_grad_losing_nan)
    assert "only where x is NaN" in result.outputs[0].patterns
    assert re.fullmatch(r"float32:1:\S+ float32:1:nan", shrink(case, case.run()).name)


def test_what_the_device_does_to_any_kernel_is_excused():
    def softplus(y, x, count):
        ae.Exp(y, x, count)
        ae.Adds(y, y, 1.0, count)
        ae.Ln(y, y, count)

    assert not failures(user_ops.binary("div", ae.Div, lambda a, b: a.astype(float) / b.astype(float)))
    assert not failures(user_ops.binary("add", ae.Add, lambda a, b: a.astype(float) + b.astype(float)))
    op = user_ops.unary("softplus", "float32", softplus, lambda x: np.logaddexp(0, x.astype(float)))
    assert_matches(op, np.float32([-20, -5]))
    with pytest.raises(AssertionError, match="inf, expected 100"):
        assert_matches(op, np.float32([100]))


def test_cancellation_is_excused_but_a_moved_threshold_is_not():
    def difference(y, a, b, count):
        ae.Muls(y, a, 1.1, count)
        ae.Sub(y, y, b, count)

    op = user_ops.binary("difference", difference, lambda a, b: 1.1 * a.astype(float) - b)
    a = np.linspace(1000, 2000, 500, dtype=np.float32)
    b = (a * 1.1 + 0.01).astype(np.float32)
    assert assert_matches(op, a, b)[0].max_ulps > 1000
    with pytest.raises(AssertionError):
        assert_matches(op, a, b, tolerance=ae.Tolerance())
    moved = user_ops.binary("moved", None, lambda dy, x: np.where(x < 1, 0, dy))
    moved.kernels = user_ops.threshold_grad.kernels
    with pytest.raises(AssertionError, match=r"x=1\.0"):
        assert_matches(moved, a, np.ones_like(a))


def test_an_operator_may_declare_its_bound_domain_and_examples():
    def rough(**declared):
        compute = lambda y, x, count: ae.Muls(y, x, 3.001, count)  # noqa: E731
        return user_ops.unary("rough", "float32", compute, user_ops.tripled, domain={"x": (1, 2)}, **declared)

    assert failures(rough())
    assert not failures(rough(tolerance=ae.Tolerance(rtol=1e-3)))
    assert not failures(rough(tolerance=lambda x, *, chip: ae.Tolerance(atol=x / 900)))
    names = [case.name for case in cases(rough(examples=["float32:11x13"]))]
    assert "float32:11x13:1..2" in names
    assert all(":1..2" in name for name in names)


def test_attributes_and_optional_inputs_are_varied():
    def outputs(x, bias=None, *, scale, negate=False):
        return x

    def kernel(x, bias, y, workspace, t):
        user_ops.walk([x], y, t, user_ops.triple_tile)

    given = {"outputs": outputs, "tiling": user_ops.tiling, "kernels": {0: kernel}}
    with pytest.raises(ae.InputError, match=r"scale(.|\n)*examples="):
        cases(ae.Operator("op", **given))
    found = cases(ae.Operator("op", **given, examples=["float32:4x8 float32:8 scale=2"]))
    assert {str(case.call.attrs) for case in found} == {"{'scale': 2}", "{'scale': 2, 'negate': True}"}
    assert any(case.call.inputs[1] is None for case in found)


def test_a_tiling_that_crashes_on_some_shapes_is_a_failure_and_not_a_refusal():
    def tiling(x, *, chip):
        return user_ops.tiling(x, chip=chip) if 1 / (x.size - 65) else None

    op = user_ops.unary("op", "float32", user_ops.triple_tile, user_ops.tripled, tiling=tiling)
    assert [(case.size, result.headline[:17]) for case, result in failures(op)] == [(65, "ZeroDivisionError")]


def test_a_failure_on_ones_own_arrays_names_the_writer_and_saves_them_for_the_debugger():
    x = np.arange(1, 5001, dtype=np.float32)
    with pytest.raises(AssertionError) as failure:
        assert_matches(user_ops.bad_tail, x, chip=ae.chip(cores=2))
    text = str(failure.value)
    file, line = re.search(r"written by core 1, tile 1, at (.*):(\d+)", text).groups()
    assert "DataCopyPad" in linecache.getline(file, int(line))
    callers = re.findall(r"called from (.*):(\d+), in (\w+)", text)
    assert [function for *_, function in callers] == ["walk", "kernel"]
    assert "copy(y[" in linecache.getline(callers[0][0], int(callers[0][1]))
    command = shlex.split(text.partition("reproduce: ")[2])
    assert command[2].endswith("user_ops.py:bad_tail")
    assert load(command[3]).tolist() == x.tolist()
