"""NDDMA may miss a write to bytes that it has read before, until NdDmaDci."""

import random

import numpy as np
import pytest
from check.kit import faults, line, ramp, ub

import ascend_emu as ae


def fetch(x, step=1, count=8):
    ae.DataCopy(ub(0, 64), x, ae.NdDmaParams(ae.NdDmaLoopInfo([step], [1], [count]), 0))  # <- race
    ae.PipeBarrier(ae.PIPE_ALL)


def overwrite(x, step=1, count=8):
    ae.Duplicate(ub(1024, 512), 1.0, 512)
    ae.PipeBarrier(ae.PIPE_ALL)
    ae.DataCopyPad(x, ub(1024, 512), (count, 4, 0, 4 * step - 4))  # <- write
    ae.PipeBarrier(ae.PIPE_ALL)


def in_phases(*phases):
    """Each is a core, and what it does."""

    def kernel(x):
        for core, act in phases:
            if ae.GetBlockIdx() == core:
                act(x)
            ae.SyncAll()

    return faults(kernel, ramp(256), block_dim=3)


def empty(x):
    ae.NdDmaDci()


@pytest.mark.parametrize(("writer", "severity"), [(0, "error"), (1, "warning"), (2, "error")])
def test_a_second_read_may_miss_a_write(writer, severity):
    (fault,) = in_phases((1, empty), (1, fetch), (writer, lambda x: overwrite(x[6])), (0, empty), (1, fetch))
    assert (fault.kind, fault.severity, fault.core, fault.bytes) == ("race", severity, 1, (24, 32))
    assert (fault.line, fault.notes[0].line) == (line(fetch, "race"), line(overwrite, "write"))
    assert "NdDmaDci" in fault.cure


def test_random_phases_agree_with_a_cache_of_elements():
    struck = 0
    for seed in range(300):
        rng, phases, cached, outdated, is_stale = random.Random(seed), [], [set(), set()], [set(), set()], False
        for _ in range(8):
            core, act = rng.randrange(2), rng.choice([fetch] * 4 + [overwrite] * 2 + [empty])
            start, step, count = rng.randrange(8), rng.choice([1, 2, 3, 7]), rng.choice([1, 3, 8])
            touched = set(start + step * np.arange(count))
            if act is fetch:
                is_stale |= bool(touched & outdated[core])
                cached[core] |= touched
            elif act is overwrite:
                outdated = [old | (touched & held) for old, held in zip(outdated, cached, strict=True)]
            else:
                cached[core], outdated[core] = set(), set()
            phases.append((core, act if act is empty else lambda x, f=act, at=start, n=(step, count): f(x[at], *n)))
        assert bool(in_phases(*phases)) == is_stale, seed
        struck += is_stale
    assert 50 < struck < 250


@pytest.mark.parametrize(("again", "count"), [(32, 0), (40, 1)])
def test_a_loop_keeps_only_what_it_has_read_since_it_last_emptied_the_cache(again, count):
    def walk(x):
        for at in range(0, 48, 8):
            ae.NdDmaDci()
            fetch(x[at])

    assert len(in_phases((0, walk), (1, lambda x: overwrite(x, 1, 48)), (0, lambda x: fetch(x[again])))) == count
