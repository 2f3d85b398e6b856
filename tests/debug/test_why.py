import numpy as np
import pytest
from debug.samples import F32, TILE, fence, line_of, local, on_tensors, queued, ramp, registers, rotating
from harness import A910, A950
from hypothesis import given, settings
from hypothesis import strategies as st

import ascend_emu as ae
from ascend_emu import Reg, kernels


def why_at_end(debugger, element, **options):
    debugger.cont()
    assert debugger.ended and not debugger.faults
    return debugger.why(element, **options)


def test_each_link_has_its_line_core_and_value():
    x, chain = ramp(6 * TILE), why_at_end(queued(), "y[300]")
    assert [(each.instruction, each.line, each.core) for each in chain] == [
        ("DataCopy", line_of("copy out"), 1),
        ("Muls", line_of("muls"), 1),
        ("Exp", line_of("exp"), 1),
        ("DataCopy", line_of("copy in"), 1),
        (None, 0, None),
    ]
    assert [each.element for each in chain] == ["y[300]", "dst[44]", "dst[44]", "src[44]", "x[300]"]
    expected = [2 * np.exp(x[300])] * 2 + [np.exp(x[300]), x[300], x[300]]
    np.testing.assert_allclose([each.value for each in chain], expected, rtol=1e-6)


def test_it_answers_for_now_and_leaves_execution_where_it_was():
    debugger = registers()
    debugger.break_at("Adds", "i == 2")
    stop, before = debugger.cont(), debugger["v"]
    chain = debugger.why("v[5]")
    assert [each.instruction for each in chain] == ["Reg.Exp", "Reg.LoadAlign", "DataCopy", None]
    assert list(chain.inputs) == ["x[133]"]
    assert [each.instruction for each in debugger.why("y[0]")] == [None]
    np.testing.assert_array_equal(debugger["v"], before)
    assert debugger.stop is stop
    assert (debugger.goto(chain[1]).line, debugger["i"]) == (line_of("load"), 2)


@pytest.fixture(scope="module", params=[A950, A910])
def lerp(request):
    rng = np.random.default_rng(1)
    inputs = [rng.uniform(0, 1, shape).astype(np.float16) for shape in ((30, 1, 70), (10, 70), (30, 10, 1))]
    debugger = ae.debug(kernels.lerp, *inputs, chip=request.param)
    debugger.cont()
    return debugger, inputs


@settings(max_examples=10)
@given(i=st.integers(0, 29), j=st.integers(0, 9), k=st.integers(0, 69))
def test_an_operators_output_leads_to_the_elements_that_broadcast_to_it(lerp, i, j, k):
    debugger, (start, end, weight) = lerp
    assert debugger.why(f"y[{i}, {j}, {k}]").inputs == {
        f"start[{70 * i + k}]": start[i, 0, k],
        f"end[{70 * j + k}]": end[j, k],
        f"weight[{10 * i + j}]": weight[i, j, 0],
    }


def test_it_crosses_cores_through_gm():
    chain = why_at_end(rotating(), "y[70]")
    assert {each.core for each in chain if each.instruction} == {1, 2}
    assert set(chain.inputs) == {"x[70]", "x[134]"}


def test_a_reduction_names_all_its_sources_and_follows_a_few_or_all():
    x = ramp(TILE)
    x[20] = np.inf
    debugger = on_tensors(lambda t: ae.ReduceSum(t, t, local(1024), 50), x)
    assert list(why_at_end(debugger, "t[0][0]").inputs) == ["given[20]", "given[0]", "given[49]"]
    assert "47 not followed: t[1:20], t[21:49]" in repr(debugger.chain)
    assert set(debugger.why("t[0][0]", everything=True).inputs) == {f"given[{k}]" for k in range(50)}


def test_a_reduction_in_registers_leaves_out_the_lanes_that_are_masked_off():
    @ae.vector_function
    def total(pointer):
        v, mask = Reg.RegTensor(F32), Reg.UpdateMask(Reg.Counter(10), F32)
        Reg.LoadAlign(v, pointer)
        Reg.Reduce(v, v, mask)
        Reg.StoreAlign(pointer, v, mask)

    chain = why_at_end(on_tensors(lambda t: total(t.GetPhyAddr()), ramp(TILE)), "t[0][0]", everything=True)
    assert set(chain.inputs) == {f"given[{k}]" for k in range(10)}


@settings(max_examples=5)
@given(st.permutations(range(TILE)), st.integers(0, TILE - 1))
def test_a_gather_leads_to_the_element_and_to_its_offset(order, k):
    def body(out, values, offsets):
        ae.Gather(out, values, offsets, 0, TILE)

    chain = why_at_end(on_tensors(body, ramp(TILE), ramp(TILE), 4 * np.array(order, np.uint32)), f"t[0][{k}]")
    assert chain.inputs == {f"given[1][{order[k]}]": F32(order[k] / TILE), f"given[2][{k}]": 4 * order[k]}


def test_a_sort_leads_to_the_score_that_came_to_lie_there():
    scores = np.random.default_rng(2).permutation(32).astype(F32)
    debugger = on_tensors(lambda *t: ae.Sort32(*t, 1), ramp(TILE), scores, np.arange(32, dtype=np.uint32))
    assert why_at_end(debugger, "t[0][4]").inputs == {f"given[1][{np.argsort(-scores)[2]}]": 29}


def test_atomic_sums_lead_to_every_core_and_to_the_old_value():
    def kernel(x, y):
        t = local(0)
        ae.DataCopy(t, x[ae.GetBlockIdx() * TILE], TILE)
        fence()
        ae.SetAtomicAdd(F32)
        ae.DataCopy(y, t, TILE)
        ae.DisableDmaAtomic()

    chain = why_at_end(ae.debug(kernel, ramp(3 * TILE), np.ones(TILE, F32), block_dim=3), "y[2]")
    assert set(chain.inputs) == {"y[2]", "x[2]", "x[66]", "x[130]"}


def test_bytes_that_change_type_lead_to_all_their_parts():
    def body(t):
        halves = t.ReinterpretCast(np.int16)
        ae.Adds(halves, halves, 1, 2 * TILE)

    chain = why_at_end(on_tensors(body, ramp(TILE)), "t[0][3]")
    assert [each.instruction for each in chain].count("Adds") == 2
    assert chain.inputs == {"given[3]": F32(3 / TILE)}


def test_junk_scalars_and_inactive_lanes_end_a_chain():
    debugger = registers(count=250)
    debugger.break_at("StoreAlign", "i == 3")
    debugger.cont()
    assert "the mask leaves this lane out" in repr(debugger.why("v[60]"))
    debugger.cont()
    debugger.cont()
    assert repr(debugger.why("y[253]")).splitlines()[-1].split()[1:] == ["b[253]", "=", "junk", "never", "written"]
    debugger = on_tensors(lambda t: t.SetValue(3, 2.5), ramp(TILE))
    assert [(each.instruction, each.value) for each in why_at_end(debugger, "t[0][3]")] == [("SetValue", 2.5)]


def test_a_depth_limits_the_chain():
    chain = why_at_end(queued(), "y[300]", depth=2)
    assert [each.instruction for each in chain] == ["DataCopy", "Muls"]
    assert "1 not followed: dst[44]" in repr(chain)


def test_the_branch_with_a_nan_comes_first():
    def body(a, b):
        ae.Ln(a, a, TILE)
        ae.Exp(b, b, TILE)
        ae.Add(a, a, b, TILE)

    chain = why_at_end(on_tensors(body, -ramp(TILE), ramp(TILE)), "t[0][3]")
    assert [each.instruction for each in chain[:3]] == ["Add", "Ln", "Exp"]


@pytest.mark.parametrize("tail", [lambda t: ae.Exp(t, t, 60), lambda t: ae.Exp(t, t, 60, 1, ae.UnaryRepeatParams())])
def test_it_names_a_mask_that_has_left_an_element_as_it_was(tail):
    debugger = on_tensors(tail, ramp(TILE))
    assert "the mask of Exp at test_why.py" in repr(why_at_end(debugger, "t[0][61]"))
    assert "mask" not in repr(debugger.why("t[0][59]"))


def test_what_a_finished_loop_made_is_out_of_scope():
    @ae.vector_function
    def body(pointer):
        v = Reg.RegTensor(F32)
        for i in Reg.range(2):
            lanes, there = Reg.CreateMask(F32), pointer + 8 * i
            Reg.LoadAlign(v, there)
            Reg.Abs(v, v, lanes)
        Reg.Neg(v, v, Reg.CreateMask(F32))

    debugger = on_tensors(lambda t: body(t.GetPhyAddr()), ramp(2 * TILE))
    debugger.break_at("Abs", "i == 1")
    debugger.cont()
    assert debugger["there[0:2]"].tolist() == [8 / 128, 9 / 128]
    debugger.break_at("Neg")
    debugger.cont()
    assert [debugger.execute(f"p {name}") for name in ("lanes", "there")] == [
        "lanes = <out of scope>",
        "there = <out of scope>",
    ]


def test_repeats_that_add_to_one_result_all_lead_to_it():
    def body(total, rows):
        ae.Add(total, rows, total, 64, 4, ae.BinaryRepeatParams(1, 1, 1, 0, 8, 0))

    debugger = on_tensors(body, 1 + ramp(TILE), 1 + ramp(4 * TILE), chip=A910)
    assert set(why_at_end(debugger, "t[0][3]").inputs) == {
        "given[0][3]",
        *(f"given[1][{3 + 64 * k}]" for k in range(4)),
    }
    assert debugger.errors("t[0][3]").exact == 5 + 3 / 64 + sum(3 + 64 * k for k in range(4)) / 256


def test_a_choice_is_followed_through_the_compare_register():
    def body(a, b, chosen):
        ae.Compare(a, b, ae.CMPMODE.LT, TILE, ae.BinaryRepeatParams())
        ae.GetCmpMask(chosen.ReinterpretCast(np.uint8))

    debugger = on_tensors(body, ramp(TILE), np.full(TILE, 0.5, F32), np.zeros(8, F32), chip=A910)
    debugger.cont()
    assert "Compare" in [each.instruction for each in debugger.why("t[2].view(uint8)[0]")]
