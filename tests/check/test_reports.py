"""What a report says, and what is left of a run that goes wrong."""

import json

import numpy as np
import pytest
from check.kit import F32, VECIN, faults, line, load, only, order, queue, ramp, store, ub
from numpy.testing import assert_array_equal

import ascend_emu as ae


def forgetful(x, y):
    for at in range(0, 800, 8):
        tile = ub(64, 8)
        ae.DataCopy(tile, x[at], 8)  # <- first
        ae.Adds(tile, tile, 1, 8)  # <- race
        ae.Muls(tile, tile, 2, 8)
        store(y[800 * ae.GetBlockIdx() + at], tile, 8)


def test_a_report_reads_like_a_compilers():
    (fault,) = faults(forgetful, ramp(800), ramp(2400), block_dim=3)
    assert str(fault).splitlines() == [
        f"{__file__}:{line(forgetful, 'race')}: error: race: read after write: Adds reads bytes 0 to 32 of `tile` "
        "[VECCALC tensor at 64] on V, while MTE2 may still be at work there (core 0, 300 times)",
        "    ae.Adds(tile, tile, 1, 8)  # <- race",
        f"{__file__}:{line(forgetful, 'first')}: note: DataCopy writes them on MTE2, and nothing orders the two",
        "    ae.DataCopy(tile, x[at], 8)  # <- first",
        "  fix: put SetFlag and WaitFlag for HardEvent.MTE2_V between the two, or hand the buffer over through a queue "
        "between these pipes",
    ]


def test_faults_are_plain_data():
    def clash(y):
        y.SetValue(0, 1)

    for fault in (*faults(forgetful, ramp(800), ramp(800)), *faults(clash, ramp(8), block_dim=2)):
        data = json.loads(json.dumps(fault.to_dict()))
        assert (data["kind"], data["line"], data["bytes"]) == ("race", fault.line, list(fault.bytes))
        assert data["step"] == (1 if data["core"] == 0 else 0)


def test_warn_carries_on_and_false_looks_away():
    for check, count in (("warn", 1), (False, 0)):
        y = np.zeros(800, F32)
        assert len(faults(forgetful, ramp(800), y, check=check)) == count
        assert_array_equal(y, 2 * (ramp(800) + 1))


@pytest.mark.parametrize("offset", [-8, 4, 1 << 30])
def test_stray_accesses_stay_out_of_host_memory(offset):
    def kernel(y):
        ae.Duplicate(ub(0, 16), 1, 16)
        order("V_MTE3")
        ae.DataCopy(y[offset], ub(0, 16), 16)  # <- bounds

    whole = np.zeros(40, F32)
    only(faults(kernel, whole[16:24], check="warn"), kernel, "bounds")
    assert not whole[:16].any()
    assert not whole[24:].any()


def test_one_cause_is_one_fault_whatever_the_buffer():
    def kernel(x):
        inbound = queue(ae.TPipe(), VECIN, 2, 32)
        for _ in range(10):
            tile = inbound.AllocTensor(F32)
            ae.DataCopy(tile, x, 16)  # <- bounds
            inbound.EnQue(tile)
            inbound.FreeTensor(inbound.DeQue(F32))

    assert only(faults(kernel, ramp(16), block_dim=4), kernel, "bounds").count == 40


def test_a_kernel_without_source_is_reported_too():
    namespace = {"ae": ae, "ub": ub, "load": load}
    exec("def kernel(x):\n    ae.Adds(ub(0, 8), load(ub(32, 8), x, 8), 1, 16)", namespace)
    assert {(fault.kind, fault.line) for fault in faults(namespace["kernel"], ramp(8))} == {("bounds", 2)}


def test_a_gather_in_place_is_said_to_overlap_its_source():
    def kernel():
        values = ae.LocalTensor(ae.TPosition.VECCALC, 0, 8, np.float32)
        offsets = ae.LocalTensor(ae.TPosition.VECCALC, 32, 8, np.uint32)
        ae.Duplicate(values, 1.0, 8)
        ae.Duplicate(offsets, 0, 8)
        ae.Gather(values, values, offsets, 0, 8)

    with pytest.raises(ae.KernelFault, match=r"the destination overlaps src \(`values`"):
        ae.launch(kernel, chip="Ascend910B1")
