"""Finding where a result goes wrong: against a good version, or in float64."""

import inspect
import re

import numpy as np
import pytest
from cpp.sources import ASCENDC, Source, needs_clang
from debug.samples import F32, TILE, fence, local
from harness import A910, A950
from hypothesis import given, settings
from hypothesis import strategies as st

import ascend_emu as ae
from ascend_emu import kernels
from ascend_emu.cli import main
from ascend_emu.testing import assert_matches

F16 = np.float16


def line_of(mark):
    lines = inspect.getsource(inspect.getmodule(line_of)).splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {mark}"))


def softmax(tile=TILE, slip=""):
    """Of one row. Versions may differ in how they tile the sum, and in one slip."""

    def kernel(x, y):
        count = x.GetSize()
        t, total, work = local(0, count), local(4096, 8), local(8192, count)
        ae.DataCopy(t, x, count)
        fence()
        ae.Muls(t, t, 0.25 if slip == "scale" else 0.125, count)  # scale
        if slip == "extra":
            ae.Abs(t, t, count)  # extra
        ae.Exp(t, t, count)
        ae.Duplicate(work, 0.0, tile)
        for at in range(0, count, tile):
            ae.Add(work, work, t[at], tile)  # partial sums
        ae.ReduceSum(total, work, work[tile], tile - (slip == "tail"))  # sum
        fence()
        inverse = 1 / (total.GetValue(0) + (slip == "epsilon"))
        ae.Muls(t, t, inverse, count)  # divide
        fence()
        ae.DataCopy(y, t[8] if slip == "offset" else t, count - 8 * (slip in ("offset", "short")))  # copy out

    return kernel


def against(bad, good, seed=0):
    x = np.random.default_rng(seed).normal(0, 4, 4 * TILE).astype(F32)
    return ae.debug(bad, x, np.zeros_like(x), against=good, chip=A910)


@settings(max_examples=12)
@given(
    st.sampled_from([("scale", "scale"), ("extra", "extra"), ("tail", "sum"), ("epsilon", "divide")]),
    st.integers(0, 99),
)
def test_it_stops_at_the_slip(slip, seed):
    debugger = against(softmax(slip=slip[0]), softmax(), seed)
    found = debugger.first_wrong()
    assert found.wrong.line == debugger.stop.line == line_of(slip[1])


def test_a_good_version_may_add_in_another_order():
    found = against(softmax(slip="scale"), softmax(tile=2 * TILE)).first_wrong()
    assert (found.wrong.line, found.counterpart.line) == (line_of("scale"),) * 2
    assert found.wrong.value == 2 * found.counterpart.value
    assert against(softmax(slip="epsilon"), softmax(tile=2 * TILE)).first_wrong().wrong.line == line_of("divide")


def test_results_that_agree_or_are_unwritten_say_so():
    same = against(softmax(), softmax())
    assert same.first_wrong() is None and "same as in the good version" in same.execute("wrong")
    assert "Nothing wrote it" in against(softmax(slip="short"), softmax()).execute("wrong y[255]")
    with pytest.raises(ae.InputError, match="--against"):
        against(softmax(), None).execute("wrong")


def test_both_values_are_shown_with_their_sources():
    said = against(softmax(slip="scale"), softmax()).execute("wrong")
    assert re.search(r"first wrong value: .* from t\[\d+] = (\S+), 0.25\nits counterpart: .* = \1, 0.125\n", said)


def test_a_store_to_the_wrong_place_is_named_beside_the_load():
    def halves(to):
        def kernel(x, y):
            for at in (0, TILE):
                ae.DataCopy(local(0), x[at], TILE)
                fence()
                ae.DataCopy(y[to(at)], local(0), TILE)  # misplaced
                fence()

        return kernel

    said = against(halves(lambda at: TILE - at), halves(lambda at: at)).execute("wrong y[3]")
    assert "from x[67]" in said and f":{line_of('misplaced')} goes to the wrong place" in said


def test_arrays_are_paired_by_name():
    def swapped(y, x):
        softmax()(x, y)

    bad = against(softmax(slip="scale"), None)
    good = ae.debug(swapped, np.zeros(4 * TILE, F32), bad["x"], chip=A910)
    assert bad.first_wrong(good).wrong.line == line_of("scale")


def test_inputs_that_differ_are_not_put_down_to_the_kernel():
    found = against(softmax(), None, seed=1).first_wrong(against(softmax(), None), "y[3]")
    assert found.wrong.is_input and "The inputs differ already: x[" in found.report


TWIN = Source(
    """
KERNEL softmax(__gm__ float* x, __gm__ float* y) {
    GlobalTensor<float> in, out;
    in.SetGlobalBuffer(x);
    out.SetGlobalBuffer(y);
    LocalTensor<float> t(TPosition::VECCALC, 0, 256), sum(TPosition::VECCALC, 1024, 8);
    LocalTensor<float> work(TPosition::VECCALC, 2048, 64);
    DataCopy(t, in, 256);
    PipeBarrier<PIPE_ALL>();
    Muls(t, t, 0.125f, 256);
    Exp(t, t, 256);
    ReduceSum(sum, t, work, 256);
    PipeBarrier<PIPE_ALL>();
    Muls(t, t, 1 / sum.GetValue(0), 256);
    Sqrt(t, t, 256);  // slip
    PipeBarrier<PIPE_ALL>();
    DataCopy(out, t, 256);
}
""",
    ASCENDC,
)


@needs_clang
def test_the_versions_may_be_in_different_languages():
    assert against(TWIN.softmax, softmax()).first_wrong().wrong.line == TWIN.line("slip")


def column_sums(x, y):
    row, total = local(0, TILE, F16), local(256, TILE, F16)
    ae.Duplicate(total, 0.0, TILE)
    for at in range(0, x.GetSize(), TILE):
        ae.DataCopy(row, x[at], TILE)
        fence()
        ae.Muls(row, row, 1.1, TILE)
        ae.Add(total, total, row, TILE)  # accumulate
        fence()
    ae.DataCopy(y, total, TILE)


def test_a_float16_accumulation_is_named():
    x = np.random.default_rng(0).uniform(0.5, 1, (600, TILE)).astype(F16)
    exact = x.astype(float).sum(0) * float(F16(1.1))
    found = ae.debug(column_sums, x, np.zeros(TILE, F16), chip=A910).errors(expected=exact)
    top = found.culprits[0]
    assert (top.cause, top.line, top.count) == ("accumulation", line_of("accumulate"), 600)
    assert found.exact == pytest.approx(found.expected, rel=1e-12) and found.is_explained
    assert top.error == pytest.approx(abs(float(found.element.value) - found.expected), rel=0.05)


def on_elements(body, *inputs):
    def kernel(*arrays):
        *given, y = arrays
        t = [local(512 * k, TILE, each.dtype) for k, each in enumerate(given)]
        for each, source in zip(t, given, strict=True):
            ae.DataCopy(each, source, TILE)
        fence()
        body(*t)
        fence()
        ae.DataCopy(y, t[0], TILE)

    return ae.debug(kernel, *inputs, np.zeros_like(inputs[0]), chip=A910)


def test_a_cancellation_is_named_and_not_the_roundings_that_it_exposes():
    def body(a, b):
        ae.Mul(a, a, a, TILE)
        ae.Mul(b, b, b, TILE)
        ae.Sub(a, a, b, TILE)  # cancel
        ae.Sqrt(a, a, TILE)

    b = np.random.default_rng(0).uniform(900, 1000, TILE).astype(F32)
    a = b + F32(0.01)
    found = on_elements(body, a, b).errors(expected=np.sqrt(a.astype(float) ** 2 - b.astype(float) ** 2))
    assert (found.culprits[0].cause, found.culprits[0].line) == ("cancellation", line_of("cancel"))


def test_an_overflow_is_named_only_if_it_does_harm():
    def body(t, harmless):
        ae.Exp(harmless, t, TILE)
        ae.Div(harmless, t, harmless, TILE)
        ae.Mul(t, t, t, TILE)  # overflow
        ae.Sqrt(t, t, TILE)
        ae.Add(t, t, harmless, TILE)

    x = np.full(TILE, 300, F16)
    debugger = on_elements(body, x, x)
    found = debugger.errors(expected=x)
    assert (found.culprits[0].cause, found.culprits[0].line, found.exact) == ("overflow", line_of("overflow"), 300)
    assert debugger.execute("goto 1") and debugger.stop.line == line_of("overflow")


def normalise(x, y):
    count = x.GetSize()
    t, squares, work = (local(4096 * k, count, x.dtype) for k in range(3))
    ae.DataCopy(t, x, count)
    fence()
    ae.ReduceSum(work, t, work, count)  # plain sum
    fence()
    mean = work.GetValue(0) / count
    ae.Mul(squares, t, t, count)
    ae.ReduceSum(work, squares, work, count)  # sum of squares
    fence()
    with np.errstate(all="ignore"):
        variance = work.GetValue(0) / count - mean * mean  # variance
        scale = 1 / np.sqrt(variance + 1e-5)  # root
    ae.Adds(t, t, -mean, count)
    ae.Muls(t, t, scale, count)
    fence()
    ae.DataCopy(y, t, count)


def errors_of_normalising(x):
    exact = (x - x.mean(dtype=float)) / np.sqrt(x.astype(float).var() + 1e-5)
    return ae.debug(normalise, x, np.zeros_like(x), chip=A910).errors(expected=exact)


@pytest.mark.parametrize(("mean", "mark"), [(20, "sum of squares"), (200, "plain sum")])
def test_an_overflow_that_the_scalar_unit_reads_is_named(mean, mark):
    found = errors_of_normalising(np.random.default_rng(0).normal(mean, 1, 512).astype(F16))
    assert found.exact is None and f":{line_of(mark)}: ReduceSum, overflow in float16" in found.headline


def test_a_variance_that_cancels_wholly_is_not_put_down_to_the_formula():
    blamed = set()
    for seed in range(8):
        top = (found := errors_of_normalising(np.random.default_rng(seed).normal(1e4, 1, 512).astype(F32))).culprits[0]
        assert "enters at" in found.headline
        blamed.add((top.cause, top.line))
    assert blamed == {("cancellation", line_of("variance")), ("invalid operation", line_of("root"))}


def test_another_formula_is_not_put_down_to_rounding():
    x = np.random.default_rng(0).uniform(1, 2, TILE).astype(F16)
    found = on_elements(lambda t: ae.Exp(t, t, TILE), x).errors(expected=np.exp2(x.astype(float)))
    assert not found.is_explained and "rounding is not the cause" in found.headline


@pytest.mark.parametrize("chip", [A950, A910])
@pytest.mark.parametrize(("name", "count"), [("silu", 1), ("silu_grad", 2), ("lerp", 3)])
def test_a_right_operator_gives_its_reference_in_float64(chip, name, count):
    op, inputs = getattr(kernels, name), np.random.default_rng(0).uniform(0.1, 1, (count, 100)).astype(F16)
    found = ae.debug(op, *inputs, chip=chip).errors(expected=op.reference(*inputs.astype(float)))
    assert found.exact == pytest.approx(found.expected, rel=1e-6)
    assert found.culprits[0].cause == "rounding"


def test_a_failing_comparison_names_where_the_error_enters():
    op = ae.Operator(
        "sums",
        outputs=lambda x: ae.Spec(TILE, F16),
        tiling=lambda x, chip: ae.Plan(key=0, block_dim=1, data=None),
        reference=lambda x: x.astype(float).sum(0) * float(F16(1.1)),
        kernels={0: lambda x, y, workspace, tiling: column_sums(x, y)},
    )
    with pytest.raises(AssertionError, match=rf"cause .*:{line_of('accumulate')}: Add, accumulation in float16"):
        assert_matches(op, np.full((900, TILE), 0.1, F16))


SCRIPT = """
import numpy as np
from debug.test_wrong_values import softmax
import ascend_emu as ae
for slip in ("", "{}"):
    ae.launch(softmax(slip=slip), np.linspace(-9, 9, 256, dtype="f"), np.zeros(256, "f"), chip="Ascend910B1")
"""


def test_the_command_pairs_the_launches_of_two_scripts(tmp_path, capfd):
    for name, slip in (("old", ""), ("new", "extra")):
        (tmp_path / f"{name}.py").write_text(SCRIPT.format(slip))
    commands = [word for each in ("wrong", "c", "c", "wrong") for word in ("-ex", each)]
    assert main(["debug", f"{tmp_path}/new.py", "--against", f"{tmp_path}/old.py", *commands, "--batch"]) == 0
    said = capfd.readouterr().out
    assert re.search(
        rf"Every result is the same.*first wrong value: .* Abs +test_wrong_values.py:{line_of('extra')}", said, re.S
    )
