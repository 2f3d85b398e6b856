"""Ctrl-C, and a compile cache in a bad state."""

import os
import signal
import subprocess
import sys

import pytest

from ascend_emu.core.jit import cache
from ascend_emu.interrupts import deferred

COMPILES = """
import signal
from numba.core import event
from ascend_emu.core.jit.native import native

signal.signal(signal.SIGINT, signal.default_int_handler)
passes = []

class Interrupter(event.Listener):
    def on_start(self, _):
        passes.append(None)
        if len(passes) == 3:
            signal.raise_signal(signal.SIGINT)

    def on_end(self, _):
        pass

@native
def twice(x: int) -> int:
    return 2 * x

event.register("numba:run_pass", Interrupter())
try:
    twice(1)
except KeyboardInterrupt:
    print(len(passes) < 6, twice(21), len(passes) > 20)
"""


def test_a_deferred_interrupt_acts_at_the_end_or_when_it_is_asked_for():
    before, steps = signal.signal(signal.SIGINT, signal.default_int_handler), []
    try:
        for early in (False, True):
            with pytest.raises(KeyboardInterrupt), deferred() as deliver:
                signal.raise_signal(signal.SIGINT)
                steps.append("held")
                if early:
                    deliver()
                steps.append("ended")
        assert (steps, signal.getsignal(signal.SIGINT)) == (["held", "ended", "held"], signal.default_int_handler)
    finally:
        signal.signal(signal.SIGINT, before)


def test_an_interrupt_ends_a_compile_at_its_next_pass_and_it_can_be_made_again(tmp_path):
    (script := tmp_path / "compiles.py").write_text(COMPILES)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert done.stdout.split() == ["True", "42", "True"], done.stderr


def test_a_damaged_entry_is_no_entry(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    cache.store("f", code := cache.ObjectCode("entry", b"some\ncode"))
    assert cache.load("f") == code
    for file in cache.cache_folder().iterdir():
        whole = file.read_bytes()
        for k in range(len(whole)):
            for damaged in (whole[:k], whole[:k] + bytes([whole[k] ^ 0x80]) + whole[k + 1 :]):
                file.write_bytes(damaged)
                assert cache.load("f") is None
        file.write_bytes(whole)


@pytest.mark.parametrize("obstacle", ["ascend-emu", "ascend-emu/f.nbc/inner"])
def test_a_cache_that_cannot_be_written_keeps_nothing(tmp_path, monkeypatch, obstacle):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    (tmp_path / obstacle).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / obstacle).touch()
    cache.store("f", cache.ObjectCode("entry", b"code"))
    assert cache.load("f") is None
