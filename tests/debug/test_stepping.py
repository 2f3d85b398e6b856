import subprocess
import sys

import numpy as np
import pytest
from debug import samples
from debug.samples import F32, TILE, fence, line_of, local, queued, ramp, registers, rotating
from harness import A910, A950, bits
from hypothesis import given, settings
from hypothesis import strategies as st

import ascend_emu as ae
from ascend_emu import Reg, kernels
from ascend_emu.core.machine.state import STAGING
from ascend_emu.debug import checkpoints, memory


def state(debugger):
    """All that a core and GM hold, as bytes."""
    session = debugger.session
    session.checkpoints.seek(session.position)
    machine = session.checkpoints.machine
    memory = [*session.checkpoints.bytes_at(0, STAGING), *session.history.heap.arrays]
    return hash((*(each.tobytes() for each in memory), machine.mask_low, machine.mask_high, bytes(machine.flags)))


@pytest.mark.parametrize("chip", [A950, A910])
def test_stepping_through_an_operator_gives_the_bits_of_a_normal_run(chip):
    rng = np.random.default_rng(0)
    inputs = [rng.normal(size=shape).astype(np.float16) for shape in ((5, 70), (70,), (1,))]
    debugger, steps = ae.debug(kernels.lerp, *inputs, chip=chip), 0
    while not debugger.ended:
        debugger.step(3)
        debugger.back(2)
        debugger.step(2)
        steps += 3
    assert steps > 40
    np.testing.assert_array_equal(bits(debugger["y"]), bits(kernels.lerp(*inputs, chip=chip)))


@pytest.fixture(scope="module", params=[queued, registers, rotating])
def history(request):
    debugger = request.param()
    states = [state(debugger)]
    while not debugger.ended:
        debugger.step()
        states.append(state(debugger))
    return request.param, states


@settings(max_examples=8)
@given(st.lists(st.integers(-40, 40), max_size=8))
def test_any_walk_arrives_at_the_state_that_plain_steps_do(history, moves):
    make, states = history
    debugger, at = make(), 0
    for move in moves:
        debugger.step(move) if move > 0 else debugger.back(-move)
        at = min(max(at + move, 0), len(states) - 1)
        assert state(debugger) == states[at]


def test_back_restores_ub_gm_and_the_mask():
    def kernel(x):
        t = local(0)
        ae.DataCopy(t, x, TILE)
        fence()
        ae.Muls(t, t, 3.0, 40, 1, ae.UnaryRepeatParams())
        fence()
        ae.DataCopy(x, t, TILE)

    x = ramp(TILE)
    debugger = ae.debug(kernel, x, chip=A910)
    debugger.cont()
    np.testing.assert_array_equal(debugger["x"], np.where(np.arange(TILE) < 40, 3 * x, x))
    assert "first 40 lanes" in debugger.execute("info mask")
    assert debugger.back(4).instruction == "Muls"
    np.testing.assert_array_equal([debugger["x"], debugger["t"]], [ramp(TILE)] * 2)
    assert "all lanes" in debugger.execute("info mask")


def test_the_callers_arrays_are_left_alone_but_may_overlap():
    def shift(source, target):
        t = local(0)
        ae.DataCopy(t, source, TILE)
        fence()
        ae.DataCopy(target, t, TILE)

    x = ramp(2 * TILE)
    debugger = ae.debug(shift, x, x[8:])
    debugger.cont()
    np.testing.assert_array_equal(x, ramp(2 * TILE))
    np.testing.assert_array_equal(debugger["source[8:72]"], x[:TILE])
    assert debugger.why("source[20]").inputs == {"source[12]": x[12]}


def test_history_is_thinned_to_its_budget(monkeypatch):
    monkeypatch.setattr(checkpoints, "HISTORY_BYTES", 1 << 20)
    debugger = queued(cores=1, tiles=6)
    seen = [state(debugger)]
    for _ in range(60):
        debugger.step()
        seen.append(state(debugger))
    saved = debugger.session.checkpoints.saved
    pages = {id(page): page for each in saved for held in (each.heap, *each.machines.values()) for page in held}
    assert sum(map(len, pages.values())) < 1.2 * checkpoints.HISTORY_BYTES
    for expected in seen[-2::-1]:
        debugger.back()
        assert state(debugger) == expected


def test_step_enters_a_vector_function_and_its_iterations():
    debugger = registers(count=200)
    debugger.step(2)
    lanes = []
    for i in range(4):
        assert (debugger.stop.instruction, debugger.stop.line) == ("Reg.UpdateMask", line_of("update mask"))
        debugger.step(2)
        np.testing.assert_array_equal(debugger["v"], ramp(256)[64 * i :][:64])
        assert (debugger["i"], debugger["left"], debugger["count"]) == (i, max(200 - 64 * (i + 1), 0), 200)
        lanes.append(debugger["mask"].sum())
        debugger.step(3)
    assert lanes == [64, 64, 64, 8]
    assert debugger.stop.function == "fence"


def test_next_runs_a_line_with_all_that_it_calls():
    debugger = queued()
    assert debugger.next(3).line == line_of("two on a line")
    assert debugger.next().line == line_of("exp")
    debugger = registers()
    assert [debugger.next().line for _ in range(3)][1:] == [line_of("call"), line_of("after call")]


@pytest.mark.parametrize("plainly", [False, True])
def test_next_and_finish_follow_a_loop_of_one_line(plainly):
    def body(v, mask):
        Reg.Adds(v, v, 1.0, mask)
        Reg.Muls(v, v, 2.0, mask)

    @ae.vector_function
    def function(count):
        if plainly:
            list(Reg.range(1))  # no trace can stand for this
        v, mask = Reg.RegTensor(F32), Reg.CreateMask(F32)
        Reg.Duplicate(v, 0.0)
        for _ in Reg.range(count):
            body(v, mask)

    debugger = ae.debug(lambda: function(4))
    assert debugger.session.positions.is_call.any() != plainly
    debugger.next(2)
    assert [(debugger.next(), debugger["v[0]"])[1] for _ in range(2)] == [2, 6]
    debugger.execute("down")
    debugger.finish()
    assert debugger["v[0]"] == 14


def test_finish_returns_to_the_caller():
    debugger = registers()
    assert debugger.step(4).function == "exp_plus_one"
    assert debugger.finish().line == line_of("store")
    assert debugger.finish().line == line_of("after call")
    np.testing.assert_allclose(debugger["b"], np.exp(ramp(256)) + 1, rtol=1e-6)


def test_next_stays_on_its_core_across_a_barrier():
    debugger = rotating()
    debugger.break_at(line_of("barrier"), core=0)
    debugger.cont()
    stop = debugger.next()
    assert (stop.core, stop.line) == (0, line_of("fetch"))
    np.testing.assert_array_equal(debugger["staging"], 2 * ramp(3 * TILE))


def test_each_core_is_found_where_it_was_left():
    debugger = queued(cores=3)
    line = debugger.step(5).line
    assert (debugger.core(2).line, debugger["at"]) == (line_of("allocate"), 6 * TILE)
    debugger.step()
    assert debugger.core(0).line == line
    assert debugger.core(2).line == line_of("copy in")
    debugger.cont()
    assert "end of the kernel" in debugger.core(1).report
    np.testing.assert_allclose(debugger["dst"], 2 * np.exp(ramp(9 * TILE)[5 * TILE : 6 * TILE]), rtol=1e-6)


def test_variables_are_as_they_were_at_each_instruction():
    class Kernel:
        def __init__(self):
            self.t, self.done, self.params = local(0), [], ae.UnaryRepeatParams()

        def run(self):
            for self.turn in range(3):
                ae.Duplicate(self.t, self.turn, TILE)
                self.done.append(self.turn)
                self.params.dstRepStride += 1

    debugger = ae.debug(lambda: Kernel().run())
    debugger.step(2)
    assert [debugger[name] for name in ("self.turn", "self.done", "self.params.dstRepStride")] == [2, [0, 1], 10]
    debugger.back()
    assert [debugger[name] for name in ("self.turn", "self.done", "self.t[3]")] == [1, [0], 0]


def test_a_front_ends_wrappers_show_as_what_they_wrap():
    class Wrapped:
        def __init__(self, tensor):
            self.inner = tensor

        def __debugged__(self):
            return self.inner

    class Number(int):
        pass

    def kernel():
        t, n = Wrapped(local(0)), Number(7)
        ae.Duplicate(t.inner, n, TILE)

    debugger = ae.debug(kernel)
    assert "dst=t," in debugger.stop.report
    debugger.step()
    assert (debugger["t[1]"], type(debugger["n"])) == (7, int)


@pytest.mark.parametrize("chip", [A950, A910])
def test_a_formula_shows_its_own_lines_and_variables_in_every_tile(chip):
    @ae.Formula
    def gap(v, a, b):
        span = v.Sub(b, a)
        return v.Mul(span, span)

    def kernel(x):
        a, b, out = local(0), local(256), local(512)
        for tile in range(3):
            ae.DataCopy(a, x[tile * TILE], TILE)
            ae.Duplicate(b, 1.0, TILE)
            fence()
            gap(out, a, b, count=TILE)
            fence()

    debugger = ae.debug(kernel, x := ramp(3 * TILE), chip=chip)
    debugger.break_at("Mul")
    for tile in range(3):
        assert (debugger.cont().function, debugger["tile"]) == ("gap", tile)
        assert "return v.Mul(span, span)" in debugger.stop.report
        np.testing.assert_array_equal(debugger["span"], 1 - x[tile * TILE :][:TILE])


def test_instructions_that_wait_for_a_later_flag_keep_their_lines():
    def kernel(x):
        t = local(0)
        ae.WaitFlag(ae.HardEvent.MTE2_V, 0)
        ae.Exp(t, t, TILE)
        ae.DataCopy(t, x, TILE)
        ae.SetFlag(ae.HardEvent.MTE2_V, 0)

    debugger = ae.debug(kernel, ramp(TILE))
    first = kernel.__code__.co_firstlineno
    stops = [debugger.stop, *(debugger.step() for _ in range(3))]
    assert [(each.instruction[:4], each.line - first) for each in stops] == [
        ("Data", 4),
        ("SetF", 5),
        ("Wait", 2),
        ("Exp", 3),
    ]


def test_a_kernel_without_instructions_can_be_debugged():
    debugger = ae.debug(lambda x: None, ramp(8))
    for command in ("bt", "info ub", "info locals", "next", "back", "continue", "step", "info cores"):
        debugger.execute(command)
    assert debugger.why("x[3]").inputs == {"x[3]": F32(3 / 8)}


def test_specs_are_refused():
    with pytest.raises(ae.InputError, match="holds no data"):
        ae.debug(kernels.silu, ae.Spec(8, F32))
    with pytest.raises(ae.InputError, match="holds no data"):
        ae.debug(samples.exp_twice, ae.Spec(8, F32), ramp(8), 1)


@pytest.mark.parametrize("first", ["import ascend_emu.debug.memory", "from ascend_emu import debug"])
def test_debug_is_callable_whichever_is_imported_first(first):
    code = f"{first}; import ascend_emu as ae; assert callable(ae.debug)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_reverse_next_retraces_the_lines_of_next():
    debugger = registers(count=128)
    forward = [debugger.stop.line, *(debugger.next().line for _ in range(4))]
    assert forward[2:4] == [line_of("call"), line_of("after call")]
    assert [debugger.reverse_next().line for _ in range(4)] == forward[-2::-1]


def test_until_leaves_a_loop_or_runs_to_a_place():
    debugger = registers()
    debugger.break_at(line_of("store"), temporary=True)
    assert debugger.cont().reasons and not debugger.session.points
    assert (debugger.until(line_of("load")).line, debugger["i"]) == (line_of("load"), 1)
    assert [debugger.until().line for _ in range(3)] == [
        line_of(each) for each in ("call helper", "store", "after call")
    ]


def test_a_race_between_cores_leads_to_the_other_cores_copy():
    def kernel(y):
        ae.Duplicate(t := local(0), ae.GetBlockIdx(), TILE)
        fence()
        for at in (0, TILE):
            ae.DataCopy(y[at + ae.GetBlockIdx() * (2 * TILE - 8)], t, TILE)

    debugger = ae.debug(kernel, np.zeros(4 * TILE, np.float32), block_dim=2)
    assert (debugger.cont().core, debugger["at"]) == (1, 0)
    assert (debugger.other_access().core, debugger["at"]) == (0, TILE)
    assert debugger.other_access().core == 1


def test_a_large_launch_is_debugged_from_a_file(monkeypatch):
    monkeypatch.setattr(memory, "_MOST_IN_MEMORY", memory.PAGE)
    x = ramp(4 * 64 * TILE)
    debugger = queued(x, cores=4, tiles=64)
    debugger.cont()
    np.testing.assert_allclose(debugger["y"], 2 * np.exp(x), rtol=1e-6)
    debugger.reverse_continue()
    assert not debugger["y"].any()
