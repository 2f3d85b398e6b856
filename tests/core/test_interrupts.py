"""Ctrl-C, and a compile cache in a bad state."""

import os
import signal
import subprocess
import sys
import threading

import pytest

from ascend_emu.core.jit import ahead, cache
from ascend_emu.core.machine.memory import locate
from ascend_emu.interrupts import abandonable, deferred

COMPILES = """
import signal
from numba.core.lowering import Lower
from ascend_emu.core.jit.native import native

signal.signal(signal.SIGINT, signal.default_int_handler)
lower, lowered = Lower.lower, []

def interrupted(self):
    signal.raise_signal(signal.SIGINT)
    lowered.append(lower(self))

@native
def twice(x: int) -> int:
    return 2 * x

@native
def more(x: int) -> int:
    return twice(x) + 1

Lower.lower = interrupted
try:
    more(1)
except KeyboardInterrupt:
    Lower.lower = lower
    print(len(lowered), more(21))
"""


def test_a_deferred_interrupt_acts_at_the_end():
    before, steps = signal.signal(signal.SIGINT, signal.default_int_handler), []
    try:
        with pytest.raises(KeyboardInterrupt), deferred():
            signal.raise_signal(signal.SIGINT)
            steps.append("ended")
        assert (steps, signal.getsignal(signal.SIGINT)) == (["ended"], signal.default_int_handler)
    finally:
        signal.signal(signal.SIGINT, before)


def test_work_that_can_be_abandoned_gives_its_value_or_error_and_is_not_waited_for():
    assert abandonable(lambda: 7) == 7
    with pytest.raises(ZeroDivisionError):
        abandonable(lambda: 1 // 0)
    before, release, ended = signal.signal(signal.SIGINT, signal.default_int_handler), threading.Event(), []

    def work():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        ended.append(release.wait(60))

    try:
        with pytest.raises(KeyboardInterrupt):
            abandonable(work)
        assert not ended
    finally:
        release.set()
        signal.signal(signal.SIGINT, before)


def test_an_interrupt_ends_a_compile_after_the_function_in_hand_and_it_can_go_on(tmp_path):
    (script := tmp_path / "compiles.py").write_text(COMPILES)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert done.stdout.split() == ["1", "43"], done.stderr


def test_a_damaged_entry_is_no_entry(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    cache.store("f", code := b"some\ncode")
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
    cache.store("f", b"code")
    assert cache.load("f") is None


def test_a_helper_stores_what_this_process_would_look_for(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(ahead, "_idle_cpus", lambda: 1)
    monkeypatch.setattr(ahead, "_helpers", [])
    ahead.share_out(["ascend_emu.core.machine.memory:locate"], may_start=True)
    (helper,) = ahead._helpers
    assert helper.wait(120) == 0  # once it is idle
    ahead.share_out([], may_start=False)
    assert cache.load(locate.symbol) and not ahead._helpers
