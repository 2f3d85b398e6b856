"""Expected cycles are the vendor's published figures, or plain arithmetic on its tables."""

from collections import Counter
from functools import partial

import numpy as np
import pytest
from harness import A950
from hypothesis import given
from hypothesis import strategies as st
from timed import F32, at, vector_cycles

import ascend_emu as ae
from ascend_emu import Reg
from ascend_emu.isa.instruction import INSTRUCTIONS
from ascend_emu.timing.prices import COSTS, SCALAR_CLASSES


def test_every_instruction_has_a_cost_on_each_timed_chip():
    assert ae.Add and len(INSTRUCTIONS) > 100
    unpriced = [
        (row.name, arch)
        for row in INSTRUCTIONS.values()
        for arch, costs in COSTS.items()
        if arch in row.arches and (arch == 3510 or row.dtypes or not (row.added or row.in_registers))
        if row.cost not in (*costs, *SCALAR_CLASSES)
    ]
    assert unpriced == []


@pytest.mark.parametrize(
    "src0, src1, dst, block_stride, repeat_stride, ticks",
    [
        (0, 0x10100, 0x20000, 1, 8, 2390),
        (0, 0x10100, 0x4000, 1, 8, 2390),
        (0, 0x10100, 0x10100, 1, 8, 2390),
        (0, 0x4000, 0x10000, 1, 8, 4167),
        (0, 0x10000, 0x14100, 1, 8, 4167),
        (0, 0x10100, 0x4020, 1, 8, 3751),
        (0, 0x10100, 0x10100, 0, 1, 3584),
        (0, 0x10100, 0x10100, 0, 8, 2389),
    ],
)
def test_bank_conflicts_cost_what_was_measured_on_910b(src0, src1, dst, block_stride, repeat_stride, ticks):
    params = ae.BinaryRepeatParams(1, block_stride, 1, 8, repeat_stride, 8)
    cycles = vector_cycles(lambda: ae.Add(at(dst, 4096), at(src0, 4096), at(src1, 4096), 64, 64, params))
    assert cycles == pytest.approx(ticks * 1800 / 50 / 1000, rel=0.12)  # 50 MHz ticks of 1000 calls at 1800 MHz


@given(st.integers(1, 32), st.integers(0, 15))
def test_a_repeat_takes_a_cycle_for_each_block_in_its_fullest_group(stride, offset):
    fullest = max(Counter((offset + block * stride) % 16 for block in range(8)).values())
    params = ae.UnaryRepeatParams(1, stride, 8, 8)
    cycles = vector_cycles(lambda: ae.Adds(at(0x20000, 4096), at(32 * offset, 8192), 1.0, 64, 32, params))
    assert cycles == pytest.approx(22 + 32 * fullest)


@pytest.mark.parametrize("dtype, lanes", [(np.float32, 64), (np.float16, 128)])
def test_exp_does_32_elements_a_cycle_on_910b(dtype, lanes):
    def cycles(count):
        return vector_cycles(lambda: ae.Exp(at(0x10000, count, dtype), at(0, count, dtype), count))

    assert cycles(40 * lanes) - cycles(8 * lanes) == pytest.approx(lanes)


def test_start_ups_overlap_unless_a_call_needs_the_last_result():
    def calls(step, barrier=False):
        for k in range(20):
            ae.Adds(at(step * k, 64), at(step * k, 64), 1.0, 64)
            if barrier:
                ae.PipeBarrier(ae.PIPE_V)

    assert vector_cycles(lambda: calls(0)) == pytest.approx(20 * 23)
    assert vector_cycles(lambda: calls(256, barrier=True)) == pytest.approx(20 * 23)
    assert vector_cycles(lambda: calls(256)) < 10 * 23
    assert vector_cycles(lambda: calls(0), auto_sync=False) < 10 * 23


def _cycles_a_trip(body, plainly=False):
    @ae.vector_function
    def loop(x, y, trips):
        mask, registers = Reg.CreateMask(F32), [Reg.RegTensor(F32) for _ in range(8)]
        for i in Reg.range(trips):
            if plainly and i < 0:  # a branch on the index cannot be traced
                return
            body(registers, mask, x + 64 * i, y + 64 * i)

    def cycles(trips):
        return vector_cycles(lambda: loop(at(0, 32768).GetPhyAddr(), at(1 << 17, 16384).GetPhyAddr(), trips), A950)

    return (cycles(200) - cycles(100)) / 100


def _chains(instruction, count):
    def body(registers, mask, x, y):
        for register in registers[:count]:
            instruction(register, register, register, mask)

    return body


def _load_load_add_store(registers, mask, x, y):
    Reg.LoadAlign(registers[0], x)
    Reg.LoadAlign(registers[1], y)
    Reg.Add(registers[2], registers[0], registers[1], mask)
    Reg.StoreAlign(y, registers[2], mask)


@pytest.mark.parametrize("plainly", [False, True])
@pytest.mark.parametrize(
    "body, cycles",
    [
        (_chains(Reg.Add, 1), 3),  # its latency
        (_chains(Reg.Add, 4), 3),  # which hides three more
        (_chains(partial(Reg.Max, mode=Reg.MaskMergeMode.MERGING), 8), 8),  # each takes a Select as well
        (_chains(Reg.Max, 8), 4),  # two a cycle
        (_chains(Reg.Div, 1), 14),
        (_chains(Reg.Div, 8), 16),  # each slot takes one every four cycles
        (_load_load_add_store, 2),
        (lambda registers, mask, x, y: Reg.Load(registers[0], x + 1), 2),  # two loads make an unaligned one
    ],
)
def test_a_loop_is_bound_by_its_chains_or_by_dual_issue(body, cycles, plainly):
    assert _cycles_a_trip(body, plainly) == pytest.approx(cycles, rel=0.05)


def test_blocks_that_share_a_bank_slow_a_register_load():
    def strided(stride):
        def body(registers, mask, x, y):
            Reg.LoadAlign(registers[0], x, stride, mask, dataMode=Reg.DataCopyMode.DATA_BLOCK_COPY)

        return _cycles_a_trip(body)

    assert strided(1) == pytest.approx(2)  # 32 floats a cycle
    assert strided(8) == pytest.approx(3.4 * strided(1), rel=0.2)


@pytest.mark.parametrize("step, cycles", [(64, 0.5), (128, 1)])
def test_two_registers_load_at_once_only_from_different_banks(step, cycles):
    @ae.vector_function
    def loads(x, count):
        for i in Reg.range(count):
            Reg.LoadAlign(Reg.RegTensor(F32), x + step * i)

    long, short = (vector_cycles(lambda n=n: loads(at(0, 1 << 15).GetPhyAddr(), n), A950) for n in (240, 120))
    assert (long - short) / 120 == pytest.approx(cycles, rel=0.05)


def test_a_short_call_takes_the_published_least_on_the_950():
    def chain():
        for _ in range(100):
            ae.Exp(at(0, 128), at(0, 128), 128)

    assert vector_cycles(chain, A950) / 100 == pytest.approx(44113 / 896, rel=0.02)


def test_short_inner_loops_cost_more_than_long_ones():
    @ae.vector_function
    def nest(x, outer, inner):
        for i in Reg.range(outer):
            for j in Reg.range(inner):
                Reg.LoadAlign(Reg.RegTensor(F32), x + 128 * (i * inner + j))

    many, few = (vector_cycles(lambda n=n: nest(at(0, 1 << 15).GetPhyAddr(), n, 240 // n), A950) for n in (80, 3))
    assert many > 1.5 * few
