"""What holds across processes: one compile cache filled by several at once, and the same bits on any CPU."""

import os
import runpy
import shutil
import subprocess
import sys
from enum import IntEnum
from pathlib import Path

import ascend_emu as ae
from ascend_emu.core.jit.native import Native

PRELUDE = f"""
import hashlib, sys
import numpy as np
from ml_dtypes import bfloat16
import ascend_emu as ae
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
from harness import on_core
"""

MANY_LOOPS = """
random = np.random.default_rng(int(sys.argv[1]))
cases = [(name, dtype) for name in ("Add", "Sub", "Mul", "Max", "Min") for dtype in ("f2", "f4", "i2", "i4")]
formulas = dict(Add=np.add, Sub=np.subtract, Mul=np.multiply, Max=np.maximum, Min=np.minimum)
for k in random.permutation(len(cases)):
    name, dtype = cases[k]
    a, b = random.integers(1, 40, (2, 128)).astype(dtype)
    result = on_core(lambda a, b: getattr(ae, name)(a, a, b, 128), a, b, check=False)[0]
    assert (result == formulas[name](a, b)).all(), (name, dtype)
"""

DIGEST = """
from ascend_emu.kernels import lerp, pow, silu_grad
digest, random = hashlib.sha256(), np.random.default_rng(0)
halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16).reshape(4, -1)
for part in halves:
    def body(half, wide):
        ae.Cast(wide, half, ae.RoundMode.CAST_NONE, 16384)
        ae.Muls(wide, wide, 0.7, 16384)
        ae.Cast(half, wide, ae.RoundMode.CAST_RINT, 16384)
    for result in on_core(body, part, np.zeros(16384, np.float32), check=False):
        digest.update(result.tobytes())
anything = random.integers(0, 1 << 16, (3, 200_000), np.uint16)
digest.update(lerp(*anything.view(np.float16), check=False).tobytes())
digest.update(silu_grad(*anything[:2].view(bfloat16), check=False).tobytes())
digest.update(pow(*random.uniform(0, 9, (2, 50_000)).astype(np.float32), check=False).tobytes())
print(digest.hexdigest())
"""


def start(script, *arguments, first="", **environment):
    command = [sys.executable, "-c", first + PRELUDE + script, *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.PIPE, text=True)


def output_of(process):
    printed = process.communicate(timeout=600)[0]
    assert process.returncode == 0
    return printed


def test_processes_that_fill_a_cold_cache_at_once_get_right_results(tmp_path):
    for process in [start(MANY_LOOPS, seed, NUMBA_CACHE_DIR=str(tmp_path)) for seed in range(3)]:
        output_of(process)
    compiled = set(tmp_path.rglob("*.nbc"))
    output_of(start(MANY_LOOPS, 3, NUMBA_CACHE_DIR=str(tmp_path)))
    assert len(compiled) > 20
    assert set(tmp_path.rglob("*.nbc")) == compiled


def test_a_generic_cpu_gives_the_same_bits():
    native, generic = output_of(start(DIGEST)), output_of(start(DIGEST, NUMBA_CPU_NAME="generic"))
    assert len(native) > 60
    assert native == generic


SYMBOLS = """
import gc
from ascend_emu.core.jit.native import Native
ae.launch, ae.estimate, ae.debug
print(ae.__file__, *sorted(each.symbol for each in gc.get_objects() if type(each) is Native))
"""


def test_a_moved_install_finds_its_compiled_code(tmp_path):
    shutil.copytree(Path(ae.__file__).parent, tmp_path / "ascend_emu", ignore=shutil.ignore_patterns("__pycache__"))
    moved = f"import sys; sys.path.insert(0, {str(tmp_path)!r})\n"
    here, there = (output_of(each).split() for each in [start(SYMBOLS), start(SYMBOLS, first=moved)])
    assert there[0].startswith(str(tmp_path))
    assert len(here) > 100
    assert here[1:] == there[1:]


def test_a_name_in_the_cache_stands_for_the_source_as_it_was_imported(tmp_path):
    def imported(name, number):
        (file := tmp_path / name).write_text(f"def answer() -> int:\n    return {number}\n")
        return Native(runpy.run_path(str(file))["answer"])

    old = imported("edited.py", 1)
    (tmp_path / "edited.py").write_text("def answer() -> int:\n    return 2\n")
    assert old.symbol != imported("fresh.py", 2).symbol


class Signal(IntEnum):
    STOP = 1


def _stops(signal: int) -> int:
    return signal == Signal.STOP


def test_code_is_compiled_again_when_an_enum_from_elsewhere_is_renumbered(monkeypatch):
    assert Native(_stops)(1)
    monkeypatch.setitem(globals(), "Signal", IntEnum("Signal", {"GO": 1, "STOP": 2}))
    assert [Native(_stops)(signal) for signal in (1, 2)] == [0, 1]
