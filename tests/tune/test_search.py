import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import ascend_emu as ae
from ascend_emu.cli import main
from ascend_emu.kernels import silu

EXAMPLES = Path(__file__).parents[2] / "examples"
X = np.arange(1 << 14, dtype=np.float32)


def doubled(x, y, tile=64, waits=True, factor=2.0):
    local = ae.LocalTensor(ae.TPosition.VECCALC, 0, tile, np.float32)
    for at in range(0, x.GetSize(), tile):
        ae.DataCopy(local, x[at], tile)
        if waits:
            ae.PipeBarrier(ae.PIPE_ALL)
        if factor != 1:
            ae.Muls(local, local, factor, tile)
        ae.PipeBarrier(ae.PIPE_ALL)
        ae.DataCopy(y[at], local, tile)
        ae.PipeBarrier(ae.PIPE_ALL)


def tuned(**options):
    return ae.tune(doubled, X, np.zeros_like(X), **options)


def test_fewer_round_trips_win_and_no_array_changes():
    y = np.zeros_like(X)
    found = ae.tune(doubled, X, y, vary={"tile": [1024, 256, 4096]})
    assert [each.parameters["tile"] for each in found.ranked] == [4096, 1024, 256]
    assert found.best.task_us == found.estimates[0].task_us < found.original.task_us
    assert not y.any()


@pytest.mark.parametrize("check", [True, "warn"])
def test_a_race_is_rejected_however_fast(check):
    found = tuned(vary={"waits": [False, True]}, check=check)
    assert found.best.parameters == {"waits": True}
    assert re.search(r"test_search.py:\d+: race", found.rejected[0].problem)


@pytest.mark.parametrize("reference", [None, lambda x, y: 2 * x])
def test_a_faster_candidate_with_wrong_results_gives_way(reference):
    found = tuned(vary={"factor": [1.0, 2.0]}, reference=reference)
    assert found.best.parameters == {"factor": 2.0}
    assert found.rejected[0].task_us < found.best.task_us and "wrong result: y" in found.rejected[0].problem


def test_nothing_wins_if_all_are_wrong():
    found = tuned(vary={"tile": [1024, 4096]}, reference=lambda x, y: 3 * x)
    assert found.best is None and "No candidate" in str(found)


@pytest.mark.parametrize(
    ("vary", "words"),
    [
        ({"tiles": [8]}, "no parameter tiles; choose from tile, waits"),
        ({"cores": [0]}, "cores on"),
        ({"tile": []}, "tile needs"),
        ({"tile": [[8], [16]]}, "tuples in place of lists"),
        ([8, 16], "vary maps"),
        (None, "say what to vary"),
    ],
)
def test_a_bad_search_is_refused(vary, words):
    with pytest.raises(ae.InputError, match=words):
        tuned(vary=vary)


def test_a_bad_launch_mode_is_refused_and_not_blamed_on_the_candidates():
    with pytest.raises(ae.InputError, match="launch must be"):
        tuned(vary={"tile": [1024]}, launch="warm")


def test_an_operator_is_tried_with_fewer_cores_and_less_ub():
    found = ae.tune(silu, np.ones(1 << 20, np.float16))
    assert {*found.space} == {"cores", "ub_bytes"} and not found.rejected
    assert found.ranked[-1].parameters["cores"] == 8 and found.judged_by == "the reference"


def test_the_example_prefers_large_tiles_in_several_buffers(capsys):
    runpy.run_path(str(EXAMPLES / "tune_softplus.py"))["main"]()
    assert re.search(r"best: tile=(4096|8192) buffers=[23]", capsys.readouterr().out)


def test_a_script_takes_values_in_its_arguments(tmp_path, capsys):
    script = tmp_path / "demo.py"
    script.write_text(
        "import runpy, sys\nimport ascend_emu as ae\n"
        f"parts = runpy.run_path({__file__!r})\nprint('noise')\n"
        "ae.launch(parts['doubled'], parts['X'], 0 * parts['X'], int(sys.argv[1]))\n"
    )
    plot = tmp_path / "plot.SVG"
    assert main(["tune", str(script), "--vary", "t=512,2048", "--json", "-o", str(plot), "--", "{t}"]) == 0
    assert json.loads(capsys.readouterr().out)["best"]["parameters"] == {"t": 2048}
    assert "demo.py on" in plot.read_text()
    assert main(["tune", str(script), "--vary", "t=1000000", "--", "{t}"]) == 1
    assert main(["tune", str(script), "--vary", "t=512", "-o", "plot.bmp", "--", "{t}"]) == 2


def test_what_cannot_be_called_is_refused():
    with pytest.raises(ae.InputError, match="takes a kernel or an operator, not 'silu'"):
        ae.tune("silu", X, vary={"cores": [8]})


def cut_short(x, network, workspace, skipped=0):
    """Copies all but the last elements, and leaves their number in the workspace. The arrays may be mere bytes."""
    local, count = ae.LocalTensor(ae.TPosition.VECCALC, 0, 8192, x.dtype), x.GetSize() - skipped
    ae.DataCopy(local, x, count)
    ae.PipeBarrier(ae.PIPE_ALL)
    ae.DataCopy(network.ReinterpretCast(x.dtype), local, count)
    workspace.SetValue(0, skipped + 1)


@pytest.mark.parametrize("as_bytes", [False, True])
@pytest.mark.parametrize("x", [np.full(8192, 1e-4, np.float16), np.arange(8192, dtype=np.int32)], ids=["small", "int"])
def test_a_few_small_elements_that_differ_reject_a_candidate(x, as_bytes):
    y = np.zeros_like(x).view(np.uint8 if as_bytes else x.dtype)
    whole, short = (ae.tune(cut_short, x, y, np.zeros(1, np.int32), vary={"skipped": [n]}) for n in (0, 32))
    assert whole.best and short.rejected[0].problem.startswith("wrong result: network")


def test_bytes_that_hold_floats_may_round_otherwise_and_a_workspace_may_differ():
    def kernel(x, y, usrWorkspace, factor=2.0):
        doubled(x, y.ReinterpretCast(np.float32), 4096, factor=factor)
        usrWorkspace.SetValue(0, int(factor * 1e5))

    y, space = np.zeros(X.nbytes, np.uint8), np.zeros(1, np.int32)
    assert ae.tune(kernel, X, y, space, vary={"factor": [2.0001]}).best
    assert not ae.tune(kernel, X, y, space, vary={"factor": [2.1]}).best
