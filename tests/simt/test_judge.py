"""The stamps find a race exactly when a comparison of all pairs of accesses does."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pytest
from check.kit import S32, faults

import ascend_emu as ae
from ascend_emu import Simt, blockIdx, threadIdx

BLOCKS, THREADS, STEPS, WORDS = 3, 96, 6, 3
LOAD, STORE, ATOMIC, LOAD_BYTE, STORE_BYTE = range(1, 6)


@ae.simt_function
def obey(memory, script, barriers):
    """The first half of the addresses is in GM, and the second in the block's UB."""
    tile = Simt.shared(WORDS, S32)
    if threadIdx.x < WORDS:
        tile[threadIdx.x] = 0
    Simt.asc_syncthreads()
    for step in range(STEPS):
        row = script + ((blockIdx.x * THREADS + threadIdx.x) * STEPS + step) * 3
        base, byte = (memory, row[1]) if row[1] < 4 * WORDS else (tile, row[1] - 4 * WORDS)
        if row[0] == LOAD:
            base[byte // 4]
        elif row[0] == STORE:
            base[byte // 4] = row[2] * 0x01010101
        elif row[0] == ATOMIC:
            Simt.asc_atomic_add(base + byte // 4, 0x40404040)
        elif row[0] == LOAD_BYTE:
            base.ReinterpretCast(np.int8)[byte]
        elif row[0] == STORE_BYTE:
            base.ReinterpretCast(np.int8)[byte] = row[2]
        if barriers[blockIdx.x * STEPS + step]:
            Simt.asc_syncthreads()


class Access(NamedTuple):
    block: int
    thread: int
    phase: int
    kind: int
    bytes: set


def verdict_of(a, b):
    """0 for none, 1 for a warning and 2 for an error."""
    is_ordered = a.block == b.block and (a.thread == b.thread or a.phase != b.phase)
    if is_ordered or not a.bytes & b.bytes or a.kind == b.kind != STORE:
        return 0
    return 1 if a.block == b.block and a.thread // 32 == b.thread // 32 and a.kind != b.kind else 2


def case(rng):
    """Few threads and few addresses, so that about half of the cases are sound. Each store has a value of its own."""
    script, barriers = np.zeros((BLOCKS, THREADS, STEPS, 3), S32), rng.random((BLOCKS, STEPS)) < rng.random()
    blocks, threads = rng.choice(BLOCKS, rng.integers(1, 4)), rng.choice([0, 1, 2, 31, 32, 33, 95], rng.integers(2, 5))
    addresses, odds = rng.choice(8 * WORDS, rng.integers(1, 7)), rng.dirichlet([2, 0.4, 1, 1, 0.3])
    for value in range(1, rng.integers(3, 16)):
        kind = rng.choice(5, p=odds) + 1
        script[rng.choice(blocks), rng.choice(threads), rng.integers(STEPS)] = kind, rng.choice(addresses), value
    accesses = []
    for block, thread, step in np.argwhere(script[..., 0]):
        kind, byte, _ = script[block, thread, step]
        span = [byte] if kind > ATOMIC else range(byte // 4 * 4, byte // 4 * 4 + 4)
        places = {(block if each >= 4 * WORDS else -1, each) for each in span}
        accesses.append(Access(block, thread, barriers[block, :step].sum(), (kind - 1) % 3 + 1, places))
    script.flags.writeable = False
    return script, barriers, max((verdict_of(*pair) for pair in combinations(accesses, 2)), default=0)


@pytest.mark.parametrize("seed", range(2))
def test_the_verdict_is_that_of_all_pairs(seed, count=600):
    rng, verdicts = np.random.default_rng(seed), []
    for number in range(count):
        script, barriers, expected = case(rng)
        found = faults(obey, np.zeros(WORDS, S32), script, barriers, block_dim=BLOCKS, block_threads=THREADS)
        assert {each.kind for each in found} <= {"race"}
        assert max((1 + (each.severity == "error") for each in found), default=0) == expected, (number, found)
        verdicts.append(expected)
    assert min(np.bincount(verdicts, minlength=3)) > count // 40


@ae.simt_function
def sweep(memory, script, is_whole):
    """Each row has a warp, a kind, a first byte and a stride. Only whole warps take the path for even spacing."""
    lane, warp = Simt.laneid(), blockIdx.x * THREADS // 32 + threadIdx.x // 32
    for step in range(STEPS):
        row = script + 4 * step
        at = memory + row[2] + row[3] * lane
        for turn in range(1 if is_whole else 2):
            if row[0] == warp and (is_whole or lane // 16 == turn):
                if row[1] == LOAD:
                    at.ReinterpretCast(S32)[0]
                elif row[1] == STORE:
                    at.ReinterpretCast(S32)[0] = (1 + step) * 0x01010101
                elif row[1] == ATOMIC:
                    Simt.asc_atomic_add(at.ReinterpretCast(S32), 0x40404040)
                else:
                    at[0] = 1 + step
        if row[2] % 3 == 0:
            Simt.asc_syncthreads()


def test_a_whole_warp_gets_the_verdict_of_its_halves():
    rng, verdicts = np.random.default_rng(0), set()
    for _ in range(300):
        warps, starts = rng.choice(6, rng.integers(1, 4)), 4 * rng.choice(300, rng.integers(1, 4))
        columns = warps, [LOAD, LOAD, STORE, ATOMIC, STORE_BYTE], starts, rng.choice([4, 4, 8, 12], 2)
        script, answers = np.column_stack([rng.choice(each, STEPS) for each in columns]).astype(S32), []
        for is_whole in (True, False):
            found = faults(
                sweep, memory := np.zeros(2048, np.int8), script, is_whole, block_dim=2, block_threads=THREADS
            )
            answers.append((memory.tobytes(), {(each.severity, each.line, each.notes[0].line) for each in found}))
        assert answers[0] == answers[1], script
        verdicts.add(max((each[0] for each in answers[0][1]), default=""))
    assert verdicts == {"", "warning", "error"}
