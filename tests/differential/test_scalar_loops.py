"""Loops of C++ over integers give the same values, counts of instructions and faults when they are compiled."""

import random
from unittest import mock

import numpy as np
import pytest
from cpp.sources import ASCENDC, Source, needs_clang

import ascend_emu as ae
from ascend_emu.cpp.runtime.state import State
from ascend_emu.cpp.translate import hot_loops

pytestmark = needs_clang

TYPES = ("int8_t", "uint8_t", "int16_t", "int32_t", "uint32_t", "uint32_t", "int64_t", "uint64_t", "uint64_t")
SEEDS = range(24)


def kernel(seed):
    def term(depth):
        if not depth:
            return rng.choice(["a", "b", "c", "i", "n", "3", "1000003u", "(i - 150)", "(n >> 2)"])
        sign = rng.choice(["+", "-", "*", "^", "&", "|", "<", "==", "/", "%", "<<", ">>"])
        right = f"({term(depth - 1)} & 15)" if sign in ("<<", ">>") else term(depth - 1)
        return f"({term(depth - 1)} {sign} {f'({right} | {rng.random() < 0.8:d})' if sign in '/%' else right})"

    rng = random.Random(seed)
    steps = [
        f"a += {term(2)};",
        f"if ({term(1)} & 4) b = {term(2)}; else c ^= {term(1)};",
        f"for (int j = 0; j < (i & 3); ++j) c += {term(1)} ^ j;",
        f"switch (i % 5) {{ case 1: case 2: b--; break; case 3: a = {term(1)}; continue; }}",
        f"c = i > 200 && a != b ? {term(1)} : c;",
    ]
    return f"""
KERNEL loop{seed}(__gm__ int64_t* out, int n) {{
    {rng.choice(TYPES)} a = 1; {rng.choice(TYPES)} b = 2; {rng.choice(TYPES)} c = 3;
    for (int i = 0; i < n; ++i) {{ {" ".join(rng.sample(steps, 3))} }}
    out[0] = a, out[1] = b, out[2] = c;
}}"""


SUM = """
KERNEL sum(__gm__ int64_t* out, int n) {
    int total = 0;
    for (int i = 0; i < n; ++i) total += i;
    *out = total;
}"""
SOURCE = Source(SUM + "".join(map(kernel, SEEDS)), ASCENDC)


def outcome(kernel, turns, patience):
    def finish(state, finish=State.finish):
        seen.append((state.instructions, state.wraps))
        finish(state)

    out, seen = np.zeros(3, np.int64), []
    with mock.patch.object(hot_loops, "WORTH_COMPILING", patience), mock.patch.object(State, "finish", finish):
        try:
            ae.launch(kernel, out, turns, block_dim=1)
        except ae.KernelFault as error:
            return error.faults
    return out.tolist(), seen


@pytest.mark.parametrize("seed", SEEDS)
def test_random_loops(seed):
    loop = getattr(SOURCE, f"loop{seed}")
    assert outcome(loop, 400, 0) == outcome(loop, 400, 1 << 60)


def test_turns_are_skipped_up_to_an_overflow():
    with mock.patch.object(
        hot_loops.HotLoop, "__call__", autospec=True, side_effect=hot_loops.HotLoop.__call__
    ) as calls:
        assert outcome(SOURCE.sum, 60_000, 0)[0][0] == 60_000 * 59_999 // 2
    assert 0 < calls.call_count < 100
    (fault,) = outcome(SOURCE.sum, 70_000, 0)
    assert f"{65_536 * 65_535 // 2} + 65536" in fault.message
