import numpy as np
import pytest
from debug.samples import F32, TILE, fence, line_of, local, on_tensors, queued, ramp, registers, rotating
from harness import A910
from hypothesis import given, settings
from hypothesis import strategies as st

import ascend_emu as ae
from ascend_emu import Reg


def visits(debugger, *expressions, move="cont"):
    """The values of expressions at each stop that has a reason."""
    found = []
    while getattr(debugger, move)().reasons:
        found.append(tuple(debugger[each] for each in expressions))
    return found


def test_a_breakpoint_stops_before_its_instruction_in_both_directions():
    debugger = queued()
    debugger.break_at("Exp")
    assert debugger.cont().line == line_of("exp")
    assert debugger.execute("print dst[0]") == "dst[0] = junk"
    everywhere = [(core, i) for core in range(2) for i in range(3)]
    assert visits(debugger, "core", "i") == everywhere[1:]
    assert visits(debugger, "core", "i", move="reverse_continue") == everywhere[::-1]
    assert debugger.stop.line == line_of("allocate")


@pytest.mark.parametrize(
    "command, expected",
    [
        ("break Muls if i == 1", [(0, 1), (1, 1)]),
        ("break muls core 1", [(1, 0), (1, 1), (1, 2)]),
        ("break ae.Muls core 1 if i", [(1, 1), (1, 2)]),
        ("break Muls if i > 1 core 0", [(0, 2)]),
        ("break Exp if src[0] >= 0.6", [(1, 1), (1, 2)]),
        ("break Exp if (src > 0.9).any() and core == 1", [(1, 2)]),
        ("break DataCopy if dst.GetSize() and at == 64", [(0, 1), (0, 1)]),
        (f"break samples.py:{line_of('two on a line')} core 0", [(0, 0), (0, 1), (0, 2)]),
        (f"break debug/samples.py:{line_of('offset')} core 1", [(1, 0), (1, 1), (1, 2)]),
        ("break exp_twice", [(1, 0)]),
        ("break Ln", []),
    ],
)
def test_breakpoints_by_name_line_core_and_condition(command, expected):
    debugger = queued()
    debugger.execute(command)
    assert visits(debugger, "core", "i") == expected


@pytest.mark.parametrize(
    "where, function, count",
    [
        ("Exp", "exp_plus_one", 4),
        ("Reg.StoreAlign", "in_registers", 4),
        (line_of("helper adds"), "exp_plus_one", 4),
        (line_of("call helper"), "in_registers", 4),
        ("exp_plus_one", "exp_plus_one", 4),
        ("in_registers", "in_registers", 1),
        (line_of("call"), "through_registers", 1),
    ],
)
def test_breakpoints_inside_a_vector_function(where, function, count):
    debugger = registers()
    debugger.break_at(where)
    assert debugger.cont().function == function
    debugger.restart()
    assert visits(debugger, "i") == [(i,) for i in range(count)]


def test_steps_stop_at_a_breakpoint_on_the_way_unless_it_is_disabled():
    debugger = queued()
    debugger.break_at("Muls")
    assert debugger.step(100).instruction == "Muls"
    debugger.execute("disable 1")
    assert debugger.step(100).instruction is None


def test_a_condition_is_refused_if_it_names_a_variable_that_never_exists():
    debugger = queued()
    with pytest.raises(ae.InputError, match="no variable tile; did you mean tiles"):
        debugger.break_at("Exp", "tile == 1")
    debugger.break_at("Exp", "GetBlockIdx() == GetBlockNum() - 1 and any(each.size for each in [dst])")
    assert debugger.cont().core == 1


def test_a_condition_that_fails_stops_and_says_why():
    debugger = queued()
    debugger.break_at("Exp", "1 / i")
    assert "ZeroDivisionError" in debugger.cont().reasons[0]


@settings(max_examples=10)
@given(st.integers(1, 6 * TILE - 1))
def test_a_watch_on_gm_finds_the_one_writer(index):
    debugger = queued()
    debugger.watch(f"y[{index}]")
    stop = debugger.cont()
    assert (stop.core, debugger["i"]) == divmod(index // TILE, 3)
    assert f"by DataCopy at samples.py:{line_of('copy out')}" in stop.reasons[0]
    assert debugger[f"y[{index}]"] == pytest.approx(2 * np.exp(index / (6 * TILE)), 1e-6)
    assert not debugger.cont().reasons
    assert debugger.reverse_continue().line == line_of("copy out")
    assert debugger[f"y[{index}]"] == 0


def test_a_watch_on_ub_may_come_before_its_variable_and_keeps_to_its_core():
    debugger = queued()
    debugger.watch("dst[5]")
    x = ramp(6 * TILE)
    expected = [factor * np.exp(x[tile * TILE + 5]) for tile in (0, 2) for factor in (1, 2)]  # two buffers take turns
    np.testing.assert_allclose(np.ravel(visits(debugger, "dst[5]")), expected, rtol=1e-6)


def test_a_watch_ignores_writes_that_change_nothing():
    def kernel():
        t = local(0)
        for value in (1, 1, 1, 2, 2):
            ae.Duplicate(t, value, TILE)

    debugger = ae.debug(kernel)
    debugger.watch("t[3:6]")
    assert visits(debugger, "t[4]") == [(1,), (2,)]


def test_a_watch_follows_a_register_and_survives_a_barrier():
    debugger = registers()
    debugger.watch("v[1]", "v[1] > 2")
    np.testing.assert_allclose(np.ravel(visits(debugger, "v[1]"))[:2], np.exp(ramp(256)[[1, 65]]) + 1, rtol=1e-6)
    debugger = rotating()
    debugger.watch("t[1]", core=1)
    x = ramp(3 * TILE)
    assert visits(debugger, "core", "t[1]") == [(1, x[65]), (1, 2 * x[65]), (1, 2 * x[65] + 2 * x[129])]


@pytest.mark.parametrize("make", [queued, registers])
def test_break_nan_stops_where_one_arises_and_not_where_one_passes(make):
    x = ramp(6 * TILE if make is queued else 256)
    x[[3, 130, 200]], x[140] = (np.nan, np.inf, -np.inf), 100
    debugger = make(x)
    debugger.break_at("nan")
    stop = debugger.cont()
    assert (stop.instruction.removeprefix("Reg."), debugger["i"]) == ("Exp", 2)
    assert "[12] = inf from" in stop.reasons[0] and "[12] = 100" in stop.reasons[0]
    assert not debugger.cont().reasons
    assert debugger.reverse_continue().reasons == stop.reasons


def test_break_nan_passes_over_junk_and_lanes_that_are_masked_off():
    def body(t):
        ae.Exp(local(4096), local(8192), TILE)
        ae.Exp(t, t, 10, 1, ae.UnaryRepeatParams())

    debugger = on_tensors(body, np.where(np.arange(TILE) < 10, 1, 1000).astype(F32))
    debugger.break_at("nan")
    assert not debugger.cont().reasons


def narrow(t):
    @ae.vector_function
    def function(source):
        wide, half, mask = Reg.RegTensor(F32), Reg.RegTensor(np.float16), Reg.CreateMask(F32)
        Reg.LoadAlign(wide, source)
        trait = Reg.CastTrait(Reg.RegLayout.ONE, Reg.SatMode.NO_SAT, Reg.MaskMergeMode.ZEROING, ae.RoundMode.CAST_RINT)
        Reg.Cast(half, wide, mask, trait)

    function(t.GetPhyAddr())


@pytest.mark.parametrize(
    "body, message",
    [
        (narrow, "half[15] = inf from wide[7] = 3e+38"),
        (lambda t: ae.ReduceSum(local(512), t, local(1024), TILE), "ReduceSum will make"),
        (lambda t: ae.Div(t, t, t, TILE), "t[0] = nan from t[0] = 0"),
    ],
)
def test_break_nan_knows_casts_and_reductions(body, message):
    debugger = on_tensors(body, np.array([0] * 7 + [3e38] * 57, F32))
    debugger.break_at("nan")
    assert message in debugger.cont().reasons[0]


def test_a_fault_stops_at_its_instruction_with_the_state_before_it():
    def kernel(x):
        t = local(0)
        ae.DataCopy(t, x, TILE)
        fence()
        for count in (TILE, TILE + 8 * ae.GetBlockIdx()):
            ae.Adds(t, t, 1.0, count)

    debugger = ae.debug(kernel, ramp(TILE), block_dim=3)
    stop = debugger.cont()
    assert (stop.core, stop.instruction, debugger["count"]) == (1, "Adds", 72)
    assert {fault.kind for fault in stop.faults} == {"bounds"}
    assert "32 outside the tensor" in stop.report
    np.testing.assert_array_equal(debugger["t"], ramp(TILE) + 1)
    assert "ended with" in debugger.cont().report


def test_a_fault_inside_a_vector_function_stops_in_its_iteration():
    debugger = registers(count=300)
    stop = debugger.cont()
    assert (stop.line, debugger["i"], stop.faults[0].kind) == (line_of("store"), 4, "bounds")


def test_a_race_stops_at_its_later_access():
    def kernel(x):
        t = local(0)
        ae.DataCopy(t, x, TILE)
        ae.Exp(t, t, TILE)

    stop = ae.debug(kernel, ramp(TILE), chip=A910).step(5)
    assert (stop.instruction, stop.faults[0].kind) == ("Exp", "race")
    assert not ae.debug(kernel, ramp(TILE), chip=A910, check=False).cont().faults


@pytest.mark.parametrize(
    "trouble, said",
    [
        (lambda t: 1 / 0, "raised ZeroDivisionError"),
        (lambda t: ae.Exp(t, t, "many"), "must be a whole number"),
        (lambda t: [ae.Adds(t, t, 0.0, TILE) for _ in iter(int, 1)], "issued 50 instructions without ending"),
        (lambda t: (_ for _ in ()).throw(KeyboardInterrupt), "stopped by KeyboardInterrupt"),
    ],
)
def test_a_kernel_that_breaks_down_can_be_debugged_up_to_there(trouble, said):
    def kernel():
        t, secret = local(0), 40 + ae.GetBlockIdx()
        ae.Duplicate(t, secret, TILE)
        if secret == 41:
            trouble(t)

    debugger = ae.debug(kernel, block_dim=3, limit=50)
    assert said in debugger.cont().report
    assert (debugger.stop.core, debugger["secret"], debugger["t[0]"]) == (1, 41, 41)
    assert debugger.why("t[0]")[-1].instruction == "Duplicate"


def test_prints_appear_as_execution_passes_them_and_breakpoint_stops(capsys):
    def kernel():
        t = local(0)
        ae.Duplicate(t, 1, TILE)
        ae.printf("after %d\n", 1)
        ae.Duplicate(t, 2, TILE)
        breakpoint()
        print("plain")
        ae.Duplicate(t, 3, TILE)

    debugger = ae.debug(kernel)
    assert not capsys.readouterr().out and "Block" not in debugger.stop.report
    assert debugger.step().report.startswith("[AIV Block 0/1] after 1\n")
    assert debugger.cont().reasons == ("breakpoint() was called",)
    assert (debugger["t[0]"], debugger.stop.report.splitlines()[0]) == (2, "plain")


def test_run_starts_again_and_stops_even_at_the_first_instruction():
    debugger = queued()
    debugger.cont()
    debugger.break_at("AllocTensor")
    debugger.execute("run")
    assert (debugger.stop.core, debugger["i"], debugger.stop.line) == (0, 0, line_of("allocate"))


def test_an_unwritten_output_is_reported_at_the_end_and_shown_as_junk():
    def kernel(x, y, workspace, tiling):
        y.SetValue(0, 1)

    op = ae.Operator("op", outputs=lambda x: x, tiling=lambda x, chip: ae.Plan(0, 1), kernels={0: kernel})
    debugger = ae.debug(op, ramp(2))
    assert debugger.cont().faults[0].kind == "uninitialized"
    debugger.cont()
    assert debugger.execute("print y").split()[-2:] == ["1", "junk"]
    assert "never written" in repr(debugger.why("y[1]"))


def test_cores_that_wait_for_ever_can_be_looked_at():
    def kernel():
        ae.Duplicate(t := local(0), 5 + ae.GetBlockIdx(), TILE)
        if ae.GetBlockIdx():
            ae.SyncAll()
        ae.Adds(t, t, 1.0, TILE)

    debugger = ae.debug(kernel, block_dim=3)
    stop = debugger.cont()
    assert "deadlock" in stop.faults[0].message
    assert (stop.core, stop.instruction, debugger["t[0]"]) == (1, "SyncAll", 6)
    assert debugger.cont().instruction is None
    assert (debugger.core(1).instruction, debugger["t[0]"]) == ("SyncAll", 6)
