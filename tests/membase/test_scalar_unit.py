"""Turns between cores, uncached accesses, and calls that only mark a run."""

import numpy as np
import pytest

import ascend_emu as ae


def append_in_turn(log, flags, rounds, ready=True):
    allocator = ae.LocalMemAllocator()
    scratch, row = allocator.Alloc(np.int32, 32), allocator.Alloc(np.int32, 8)
    if ready:
        ae.InitDetermineComputeWorkspace(flags, scratch)
    for _ in range(rounds):
        ae.WaitPreBlock(flags, scratch)
        ae.DataCopy(row, log, 8)
        ae.PipeBarrier(ae.PIPE_ALL)
        row.SetValue(0, row.GetValue(0) * 10 + ae.GetBlockIdx() + 1)
        ae.PipeBarrier(ae.PIPE_ALL)
        ae.DataCopy(log, row, 8)
        ae.NotifyNextBlock(flags, scratch)


def test_cores_take_turns_in_order_and_do_not_race():
    log = np.zeros(8, np.int32)
    ae.launch(append_in_turn, log, np.zeros(24, np.int32), 2, block_dim=3)
    assert log[0] == 123123


def test_turns_need_their_workspace():
    with pytest.raises(ae.KernelFault, match="call InitDetermineComputeWorkspace"):
        ae.launch(append_in_turn, np.zeros(8, np.int32), np.zeros(24, np.int32), 1, False, block_dim=3)
    with pytest.raises(ae.KernelFault, match="needs 96 bytes"):
        ae.launch(append_in_turn, np.zeros(8, np.int32), np.zeros(8, np.int32), 1, block_dim=3)


def hand_over(parts, totals, flags, waits=True):
    """Twice, cores 1 and 2 each write a row, and core 0 adds them up."""
    barrier, row, core = ae.GroupBarrier(flags, 2, 1), ae.LocalMemAllocator().Alloc(np.int32, 16), ae.GetBlockIdx()
    for turn in range(2):
        if core:
            ae.Duplicate(row, core + 10 * turn, 8)
            ae.PipeBarrier(ae.PIPE_ALL)
            ae.DataCopy(parts[16 * turn + 8 * (core - 1)], row, 8)
            barrier.Arrive(core - 1)
        else:
            if waits:
                barrier.Wait(0)
            ae.DataCopy(row, parts[16 * turn], 16)
            ae.PipeBarrier(ae.PIPE_ALL)
            totals.SetValue(turn, row.GetValue(0) + row.GetValue(8))
        ae.PipeBarrier(ae.PIPE_ALL)


def test_a_group_waits_for_another():
    parts, totals, flags = np.zeros(32, np.int32), np.zeros(2, np.int32), np.zeros(1024, np.uint8)
    ae.launch(hand_over, parts, totals, flags, block_dim=3)
    assert totals.tolist() == [3, 23]
    with pytest.raises(ae.KernelFault, match="deadlock"):
        ae.launch(hand_over, parts, totals, flags, False, block_dim=3)


@pytest.mark.parametrize("chip", ["Ascend950PR", "Ascend910B1"])
def test_an_uncached_flag_reaches_a_core_that_polls_it(chip):
    def kernel(words):
        if ae.GetBlockIdx():
            ae.WriteGmByPassDCache(words, -7)
        else:
            while not (seen := ae.ReadGmByPassDCache(words)):
                pass
            ae.WriteGmByPassDCache(words[1], seen * 2)

    words = np.zeros(2, np.int16)
    ae.launch(kernel, words, block_dim=2, chip=chip)
    assert words.tolist() == [-7, -14]


def test_trap_is_a_fault():
    with pytest.raises(ae.KernelFault, match="calls Trap"):
        ae.launch(ae.Trap)


def test_the_clock_goes_forward():
    def kernel():
        start = ae.GetSystemCycle()
        ae.ICachePreLoad(2)
        assert ae.GetSystemCycle() > start

    ae.launch(kernel)
