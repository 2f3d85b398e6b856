"""`ascend-emu dap`, as an editor drives it."""

import base64
import os
import shutil
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from dap.client import Editor, Refused
from debug import samples
from debug.samples import line_of

ROOT, SCRIPT = Path(__file__).parents[2], Path(__file__).with_name("script.py")
EXTENSION = ROOT / "editors" / "vscode"
needs_npm = pytest.mark.skipif(
    not (shutil.which("npm") and (EXTENSION / "node_modules").is_dir()), reason="needs `npm install` in editors/vscode"
)


@pytest.fixture
def editor():
    yield (made := Editor())
    made.close()


def break_at(editor, *marks, **details):
    wanted = [{"line": line_of(mark), **details} for mark in marks]
    return editor.ask("setBreakpoints", source={"path": samples.__file__}, breakpoints=wanted)["breakpoints"]


def test_breakpoints_steps_and_cores(editor):
    editor.launch(SCRIPT, "queued", "registers")
    here, later = break_at(editor, "muls", "helper adds", condition="i == 1")
    assert (here["verified"], later["verified"]) == (True, False)
    stop = editor.go("configurationDone")
    assert (stop["reason"], stop["threadId"], stop["hitBreakpointIds"]) == ("breakpoint", 1, [here["id"]])
    assert [each["name"] for each in editor.ask("threads")["threads"]] == ["core 0", "core 1"]
    assert (editor.line(), editor.line(2), editor.value("at")) == (line_of("muls"), line_of("allocate"), "64")
    assert editor.children(editor.scopes(2)["Locals"])["at"]["value"] == "192"

    assert (editor.go("next")["reason"], editor.line()) == ("step", line_of("enque"))
    for mark in ("muls", "exp", "two on a line"):
        assert (editor.go("stepBack")["threadId"], editor.line()) == (1, line_of(mark))
    assert (editor.go("next", threadId=2)["threadId"], editor.line(2)) == (2, line_of("copy in"))
    assert (editor.go("reverseContinue")["threadId"], editor.line()) == (1, line_of("muls"))
    assert editor.go("continue")["threadId"] == 2

    assert editor.go("continue")["hitBreakpointIds"] == [later["id"]]
    assert [each["name"] for each in editor.frames()] == ["exp_plus_one", "in_registers", "through_registers"]
    registers = editor.children(editor.scopes()["Registers"])
    assert registers["mask"]["value"].endswith("64 of 64")
    assert float(editor.children(registers["v"])["[0]"]["value"]) == pytest.approx(np.exp(64 / 1024))
    break_at(editor)
    assert (editor.go("stepOut")["reason"], editor.line()) == ("step", line_of("store"))
    lines = [(editor.go("stepIn"), editor.line())[1] for _ in range(3)]
    assert lines == [line_of("update mask"), line_of("load"), line_of("helper")]
    assert editor.go("continue") == {"event": "exited", "exitCode": 0}
    assert "queued gave 2.0\n" in editor.output and "registers gave 2.0\n" in editor.output
    editor.wait("terminated")
    editor.ask("disconnect")


def test_variables_memory_and_the_console(editor):
    editor.launch(SCRIPT, "queued", stopOnEntry=True)
    assert editor.go("configurationDone")["reason"] == "entry"
    editor.ask("setFunctionBreakpoints", breakpoints=[{"name": "Exp"}])
    assert editor.go("continue")["reason"] == "function breakpoint"
    scopes = editor.scopes()
    local, x = editor.children(scopes["Locals"]), editor.children(scopes["Launch"])["x"]
    assert {each["value"] for each in editor.children(local["dst"]).values()} == {"junk"}
    page = editor.children(x, filter="indexed", start=2048, count=2)
    assert [(each["evaluateName"], each["value"]) for each in page.values()] == [
        ("x[2048]", "2"),
        ("x[2049]", "2.0009766"),
    ]
    assert editor.children(editor.children(x)["[5000:5120]"])["[5119]"]["evaluateName"] == "x[5119]"
    assert editor.value("x[1024]", context="hover", format={"hex": True}) == "0x3f800000"
    queues = editor.children(editor.children(scopes["Core"])["queues"])
    assert "dequeued" in editor.children(queues["inq"])["buffer 1"]["value"]

    memory = editor.ask("readMemory", memoryReference=x["memoryReference"], offset=4 * 5118, count=12)
    assert np.frombuffer(base64.b64decode(memory["data"]), np.float32).tolist() == [5118 / 1024, 5119 / 1024]
    assert memory["unreadableBytes"] == 4

    watched = editor.ask("dataBreakpointInfo", variablesReference=local["y"]["variablesReference"], name="[70]")
    assert editor.ask("dataBreakpointInfo", name="tiles")["dataId"] is None
    editor.ask("setFunctionBreakpoints", breakpoints=[])
    editor.ask("setDataBreakpoints", breakpoints=[{"dataId": watched["dataId"]}])
    assert (editor.go("continue")["reason"], editor.value("i", context="repl")) == ("data breakpoint", "1")
    assert "x[70]" in editor.value("why y[70]", context="repl")
    editor.value("goto 2", context="repl")
    assert (editor.wait("stopped")["reason"], editor.line()) == ("step", line_of("muls"))
    with pytest.raises(Refused, match="no variable nothing"):
        editor.value("nothing")
    for command, arguments in [("scopes", {"frameId": 999}), ("variables", {}), ("stackTrace", {"threadId": 9})]:
        with pytest.raises(Refused):
            editor.ask(command, **arguments)


@pytest.mark.parametrize("frame", ["Launch", "the caller"])
def test_an_array_is_watched_although_a_local_has_its_name(editor, frame):
    editor.launch(SCRIPT, "hiding", "-ex", "nonsense", stopOnEntry=True)
    editor.go("configurationDone")
    assert "no command 'nonsense'" in editor.output
    caller = editor.ask("scopes", frameId=editor.frames()[1]["id"])["scopes"][0]
    y = editor.children(editor.scopes()["Launch"] if frame == "Launch" else caller)["y"]
    watched = editor.ask("dataBreakpointInfo", variablesReference=y["variablesReference"], name="[3]")
    editor.ask("setDataBreakpoints", breakpoints=[{"dataId": watched["dataId"]}])
    assert "hiding at" in editor.value("up", context="repl")
    assert (editor.wait("stopped")["reason"], editor.frames()[0]["name"]) == ("step", "hiding")
    assert "by DataCopy" in editor.go("continue")["text"]


def test_a_long_command_can_be_paused(editor):
    editor.launch(SCRIPT, "queued", stopOnEntry=True)
    editor.go("configurationDone")
    editor.send("evaluate", expression="p print('asleep') or __import__('time').sleep(1000)", context="repl")
    while "asleep" not in editor.output:
        editor.receive()
    editor.ask("pause", threadId=1)
    editor.wait("stopped")
    assert editor.go("continue") == {"event": "exited", "exitCode": 0}


def test_a_fault_stops_and_fails_the_script(editor):
    editor.launch(SCRIPT, "racing")
    assert editor.go("configurationDone")["reason"] == "exception"
    assert editor.ask("exceptionInfo", threadId=1)["exceptionId"] == "race"
    assert "{loaded}\n" in editor.output
    line = editor.line()
    editor.value("other", context="repl")
    editor.wait("stopped")
    assert editor.line() == line - 2
    editor.value("other", context="repl")
    editor.wait("stopped")
    assert editor.go("continue") == {"event": "exited", "exitCode": 1}


def test_a_kernel_that_raises_stops_there(editor):
    editor.launch(SCRIPT, "raising")
    assert editor.go("configurationDone")["reason"] == "exception"
    assert editor.ask("exceptionInfo", threadId=1)["description"] == "no such tile"


def test_an_operator_can_be_looked_at_once_it_has_ended(editor):
    editor.launch("silu", "float32:5000:2", "--chip", "Ascend910B1")
    editor.ask("setExceptionBreakpoints", filters=["end"])
    thread = editor.go("configurationDone")["threadId"]
    launch = editor.children(editor.scopes(thread)["Launch"])
    assert launch["chip"]["value"] == "Ascend910B1" and "elemNum" in editor.children(launch["tiling"])
    assert float(editor.value("y[4999]")) == pytest.approx(2 / (1 + np.exp(-2)))


def test_a_pyasc_script_runs_to_its_end(editor):
    editor.launch(ROOT / "examples" / "pyasc_add.py", stopOnEntry=True)
    editor.go("configurationDone")
    assert editor.frames()[0]["source"]["name"] == "pyasc_add.py"
    assert editor.go("continue") == {"event": "exited", "exitCode": 0}


def test_leaving_ends_a_script_that_is_busy(editor):
    editor.ask("initialize", adapterID="ascend-emu")
    editor.send("launch", program=str(SCRIPT), args=["sleeping"])
    while "asleep" not in editor.output:
        editor.receive()
    editor.ask("disconnect")
    assert editor.process.wait(60) == 0


@pytest.mark.parametrize(
    "asked, said",
    [({}, "needs `program`"), ({"program": "silu", "args": ["--chp"]}, "unrecognized arguments: --chp")],
)
def test_a_launch_that_cannot_start_says_why(editor, asked, said):
    editor.ask("initialize", adapterID="ascend-emu")
    with pytest.raises(Refused, match="not supported"):
        editor.ask("attach")
    with pytest.raises(Refused, match=said):
        editor.ask("launch", **asked)
    editor.write(b"Content-Length: 3\r\n\r\n{{{")
    assert editor.process.wait(60) == 0


@needs_npm
@pytest.mark.skipif(not find_spec("ziglang"), reason="needs the cpp extra")
def test_microsofts_client_and_the_extension():
    environment = os.environ | {"ASCEND_EMU": str(Path(sys.executable).with_name("ascend-emu"))}
    done = subprocess.run(["npm", "test"], cwd=EXTENSION, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@needs_npm
def test_the_extension_packs(tmp_path):
    subprocess.run(["npm", "run", "package", "--", "-o", tmp_path / "a.vsix"], cwd=EXTENSION, check=True)
    assert "extension/extension.js" in zipfile.ZipFile(tmp_path / "a.vsix").namelist()
