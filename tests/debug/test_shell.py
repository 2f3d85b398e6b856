import contextlib
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from debug.samples import F32, TILE, fence, line_of, local, on_tensors, queued, ramp, registers
from harness import A910
from hypothesis import given, settings
from hypothesis import strategies as st

import ascend_emu as ae
from ascend_emu import kernels
from ascend_emu.cli import main
from ascend_emu.debug import views
from ascend_emu.debug.copies import Copy
from ascend_emu.debug.info import TOPICS
from ascend_emu.debug.prompt.commands import COMMANDS


def words(text):
    return [line.split() for line in text.splitlines()]


@pytest.fixture
def at_muls():
    debugger = queued()
    debugger.break_at("Muls", "i == 1")
    debugger.cont()
    return debugger


def test_a_dollar_reaches_an_argument_that_a_variable_hides():
    def kernel(x):
        x = ub = local(0)
        ae.Duplicate(x, 7, TILE)
        ae.Duplicate(ub, 8, TILE)

    debugger = ae.debug(kernel, np.arange(4, dtype=F32))
    debugger.step()
    assert [debugger[each] for each in ("x[3]", "$x[3]", "$1[2]", "$ub.view(float32)[0]")] == [7, 3, 2, 7]
    with pytest.raises(ae.InputError, match="no argument y; it has x"):
        debugger["$y"]


def test_a_struct_shows_plain_numbers_and_no_addresses():
    short, long = Copy(eps=F32(0.5), queue=ae.TQue(ae.TPosition.VECIN, 1)), Copy(a="x" * 60, b=(F32(1), "y" * 60))
    assert [each.plain for each in views.value("s", short)] == ["s = {eps = 0.5, queue = TQue}"]
    assert [each.plain[:10] for each in views.value("s", long)] == ["s:", "  a = 'xxx", "  b = (1.0"]


def test_print_shows_types_slices_bits_and_junk():
    def body(t):
        partly = local(1024, 16, np.int16)
        ae.Duplicate(partly, -2, 3)
        fence()

    debugger = on_tensors(body, np.arange(TILE, dtype=F32).reshape(8, 8))
    debugger.break_at("body")
    debugger.cont()
    debugger.next()
    debugger.execute("frame 1")
    run = debugger.execute
    assert words(run("print t[2:8:2]")) == words("t[2:8:2]: float32[3] at UB byte 8\n[2] 2 4 6")
    assert words(run("p partly[:5]")) == words("partly[:5]: int16[5] at UB byte 1024, 2 junk\n[0] -2 -2 -2 junk junk")
    assert run("p/x t[1]") == "t[1] = 0x3f800000"
    assert run("p/t partly[0]") == "partly[0] = 1111111111111110"
    assert run("p t.view(uint32)[1] >> 23") == "t.view(uint32)[1] >> 23 = 127"
    assert run("p given[0][2, 3] + t[-1]").endswith("= 82")
    assert run("p/x top") == "top = 0x100"
    assert run("p t.max(), TILE") == "t.max(), TILE = (63.0, 64)"
    assert words(run("x/2xw 4")) == [["0x000004:", "0x3f800000", "0x40000000"]]
    assert words(run("x/2dh partly[2]")) == [["0x000404:", "-2", str(0x7B7B)]]
    assert words(run("x/9float32 given[0][62]")) == [["0x0000f8:", "62", "63"]]


def test_a_long_tensor_is_cut_short_and_an_unwritten_output_is_junk():
    debugger = ae.debug(kernels.silu, ramp(100_000))
    shown = debugger.execute("print x").splitlines()
    assert len(shown) < 30 and "[99992]" in shown[-2]
    assert debugger.execute("print y").startswith("y: float32[100000] in GM, 100000 junk")


def test_the_picture_follows_mask_repeats_and_strides():
    def body(dst, src):
        ae.Exp(dst, src, [0xF0FF, 0], 2, ae.UnaryRepeatParams(2, 1, 8, 4))

    debugger = on_tensors(body, ramp(128), ramp(128), chip=A910)
    debugger.break_at("Exp")
    lines = debugger.cont().report.splitlines()
    assert "(dst=dst, src=src, mask=[0xf0ff, 0x0], repeatTime=2, blkStrides=[2, 1], repStrides=[8, 4])" in lines[-4]
    assert words("\n".join(lines[-3:])) == words(
        "lanes ######## ----#### -------- x6 12 of 64 in each of 2 repeats\n"
        "reads src #+--#+-- -------- 96 of 512 bytes\n"
        "writes dst #-+----- #-+----- 96 of 512 bytes"
    )


def test_a_stop_says_what_changed(at_muls):
    before = at_muls["dst"]
    assert at_muls.step().report.startswith(f"changed: dst[0:64]: {before[0]!s} ")
    assert f"-> {2 * before[0]!s} " in at_muls.stop.report
    assert "i 1 -> 2, at 64 -> 128" in at_muls.next(5).report


def test_info_queues_and_ub_follow_the_buffers(at_muls):
    at_muls.step(2)
    assert words(at_muls.execute("info queues"))[3:] == words(
        "outq: VECOUT, depth 1, 1 queued\n"
        f"buffer 3 256 bytes at 512 free since samples.py:{line_of('copy out') + 1}\n"
        f"buffer 4 256 bytes at 768 queued since samples.py:{line_of('enque')} dst"
    )
    at_muls.back(2)
    assert "allocated" in at_muls.execute("i q").splitlines()[-1]
    report = at_muls.execute("info ub")
    assert "buffers take 1024 of" in report and "\x1b" not in report and "color:" in report._repr_html_()
    assert "256:512 VECIN buffer dequeued 256 of 256 bytes written src" in " ".join(report.split())


def test_info_flags_mask_regs_and_tiling():
    def kernel():
        ae.SetMaskCount()
        ae.SetVectorMask(0, 300)
        ae.SetFlag(ae.HardEvent.V_MTE3, 5)
        ae.WaitFlag(ae.HardEvent.V_MTE3, 5)

    debugger = ae.debug(kernel, chip=A910)
    debugger.step(3)
    assert debugger.execute("info flags").startswith("V_MTE3 id 5  set at test_shell.py:")
    assert re.match("counter mode.*a count of 300", debugger.execute("info mask"))
    debugger = registers(count=70)
    debugger.step(9)
    assert re.search(r"v: float32\[64\].*mask: mask of 64 lanes.* 6 of 64", debugger.execute("info registers"), re.S)
    plan = kernels.silu.tiling(ramp(5000))
    shown = dict(map(tuple, words(ae.debug(kernels.silu, ramp(5000)).execute("info tiling"))))
    assert (shown["key"], shown["tiling.dim0"]) == (str(plan.key), "5000")


def test_list_bt_and_frames():
    debugger = registers()
    debugger.step(4)
    assert [row[1] for row in words(debugger.execute("bt"))] == ["exp_plus_one", "in_registers", "through_registers"]
    assert f"=> {line_of('helper')} " in debugger.execute("list")
    assert debugger.execute("l").split()[0] == str(line_of("helper") + 5)
    assert "# call" in debugger.execute("up 2")


@pytest.mark.parametrize(
    "command, hint",
    [
        ("stpe", "did you mean step"),
        ("di", "could be"),
        ("info masks", "did you mean mask"),
        ("print dts", "did you mean dst"),
        ("print dst[64]", "dst has 64 elements"),
        ("print dst[", "not a Python expression"),
        ("print exit()", "no variable exit"),
        ("break Exq", "did you mean Exp"),
        ("break other.py:3", "choose from samples.py"),
        ("break 9999", "no line of samples.py"),
        ("break Exp if i ==", "not a Python expression"),
        ("core 2", "cores 0 to 1"),
        ("step -1", "whole number"),
        ("watch i", "break ... if"),
        ("why dst", "one element"),
        ("delete 7", "no breakpoint 7"),
        ("x/4 1000000", "a byte of UB"),
        ("x/4fb 0", "unknown dtype"),
    ],
)
def test_a_mistake_gets_a_hint(at_muls, command, hint):
    with pytest.raises(ae.InputError, match=re.escape(hint)):
        at_muls.execute(command)


@pytest.fixture(scope="module")
def abused():
    return registers(count=250)


NAMES = "a b x y v mask i src ub registers[0] nan Exp 0 1 3 -1 99999999999999999999"
MARKS = "[ ] [2] [0:0] [::-3] [1,2] [None] /x /t /3dg : . .view(int64) é \0 '"


@settings(max_examples=300)
@given(
    st.sampled_from([name for name in COMMANDS if name != "quit"]),
    st.lists(st.sampled_from([*TOPICS, *NAMES.split(), *MARKS.split(), " ", " if ", " core "]), max_size=3),
)
def test_no_command_raises_anything_but_a_hint(abused, command, parts):
    with contextlib.suppress(ae.InputError):
        abused.execute(f"{command} {''.join(parts)}")


@pytest.fixture
def command_line(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))

    def run(*arguments, commands=()):
        status = main(["debug", *arguments, *(word for command in commands for word in ("-ex", command))])
        return status, "".join(capsys.readouterr())

    return run


def test_ex_commands_run_in_order_and_a_bad_one_does_not_end_the_session(command_line):
    arguments = ("lerp", "float16:300x70", "float16:70", "float16:1", "--seed", "3", "--cores", "4")
    status, said = command_line(*arguments, commands=("bogus", "continue", "why y[1234]"))
    assert status == 0
    assert re.search(r"no command 'bogus'.*has ended.*start\[1234\] = \S+ +input", said, re.S)


SCRIPT = """
import numpy as np
import ascend_emu as ae

def fill(y, value):
    t = ae.LocalTensor(ae.TPosition.VECCALC, 0, 8, np.float32)
    ae.Duplicate(t, value, 8)
    ae.PipeBarrier(ae.PIPE_ALL)
    ae.DataCopy(y, t, 8)

y = np.zeros(8, np.float32)
for value in (1, 2):
    ae.launch(fill, y, value)
    print("script sees", y[0])
"""


def test_a_script_stops_at_each_launch_and_gets_its_results(command_line):
    Path("script.py").write_text(SCRIPT)
    commands = ("break DataCopy", "c", "c", "c", "c", "p value", "c", "c", "why y[0]")
    status, said = command_line("script.py", commands=commands)
    assert status == 0
    assert re.search("sees 1.0.*Breakpoint 1.*value = 2.*sees 2.0.*script has ended.*Duplicate", said, re.S)
    assert "sees" not in command_line("script.py", commands=("c",))[1]


def test_a_script_without_a_launch_is_a_bad_call(command_line):
    Path("script.py").write_text("print('nothing')")
    status, said = command_line("script.py")
    assert status == 2 and "launched no kernel" in said


def test_the_manuals_transcript_is_what_the_debugger_says(command_line):
    page = (Path(__file__).parents[2] / "docs" / "debugger.md").read_text()
    Path("tail.py").write_text(re.search("```python\n(.*?)```", page, re.S)[1])
    blocks = [block for block in re.findall("```text\n(.*?)```", page, re.S) if "(ae) " in block]
    transcript = "".join(blocks).removeprefix("$ ascend-emu debug tail.py\n")
    status, said = command_line("tail.py", "--batch", commands=re.findall(r"^\(ae\) (.*)", transcript, re.M))
    assert (status, said) == (0, transcript + "(ae) quit\n")


def test_a_real_terminal_has_colour_completion_history_and_survives_ctrl_c(tmp_path):
    pexpect = pytest.importorskip("pexpect")
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = {**os.environ, "TERM": "xterm", "XDG_STATE_HOME": str(tmp_path), "NO_COLOR": ""}
    arguments = ["-m", "ascend_emu", "debug", "script.py"]
    terminal = pexpect.spawn(sys.executable, arguments, cwd=tmp_path, env=environment, encoding="utf-8", timeout=240)

    def enter(keys):
        terminal.send(keys)
        terminal.expect(r"\n(\x1b\[\?2004h)?\(ae\) ")
        return terminal.before

    assert "\x1b[32mscript.py:7" in enter("")
    assert "PipeBarrier" in enter("ste\t\r")
    assert "DataCopy" in enter("\r")  # an empty line repeats the step
    assert "value = 1" in enter("print val\t\r")
    assert "value = 1" in enter("\x1b[A\r")
    assert "did you mean" in enter("contnue\r")
    assert "Interrupted" in enter("\x03")
    assert "normal mode" in enter("info ma\t\r")
    terminal.sendeof()
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0
    assert sys.platform != "linux" or "print value" in (tmp_path / "ascend-emu" / "debug_history").read_text()
