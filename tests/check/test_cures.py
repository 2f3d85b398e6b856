"""A fault's advice fits its cause."""

import numpy as np
import pytest

import ascend_emu as ae
from ascend_emu import Reg

F32 = np.float32


def at(address, count, dtype=F32):
    return ae.LocalTensor(ae.TPosition.VECCALC, address, count, dtype)


def fault_of(kernel, *arguments, **options):
    with pytest.raises(ae.KernelFault) as caught:
        ae.launch(kernel, *arguments, **options)
    return caught.value.faults[0]


@ae.vector_function
def _packs(pointer):
    Reg.Duplicate(halves := Reg.RegTensor(np.float16), 1.0)
    Reg.StoreAlign(pointer + 3, halves, Reg.CreateMask(F32), dist=Reg.StoreDist.DIST_PACK_B32)


@ae.vector_function
def _loads(pointer):
    Reg.LoadAlign(Reg.RegTensor(np.float16), pointer + 3)


@pytest.mark.parametrize("function, call", [(_packs, "Reg.StoreUnAlign"), (_loads, "Reg.LoadUnAlign")])
def test_a_register_at_a_bad_offset_is_sent_to_the_unaligned_calls(function, call):
    assert call in fault_of(lambda: function(at(0, 256, np.float16).GetPhyAddr())).cure


@ae.vector_function
def _counts_twice(pointer):
    left, ones = Reg.Counter(256), Reg.RegTensor(F32)
    Reg.Duplicate(ones, 1.0)
    for i in Reg.range(4):
        Reg.UpdateMask(left, F32)
        Reg.StoreAlign(pointer + 64 * i, ones, Reg.UpdateMask(left, F32))


def test_a_counter_that_is_counted_down_twice():
    def kernel(y):
        _counts_twice(at(0, 256).GetPhyAddr())
        ae.PipeBarrier(ae.PIPE_ALL)
        ae.DataCopy(y, at(0, 256), 256)

    assert "once for each register" in fault_of(kernel, np.zeros(256, F32)).cure


def test_an_overrun_is_cured_by_what_was_overrun():
    def copies(workspace):
        ae.DataCopy(at(0, 64), workspace, 64)

    assert "larger workspace" in fault_of(copies, np.zeros(8, F32)).cure
    assert "DataCopyPad" in fault_of(lambda x: copies(x), np.zeros(8, F32)).cure
    assert "index" in fault_of(lambda x: x.GetValue(8), np.zeros(8, F32)).cure


def test_a_race_within_one_pipe_names_an_earlier_instruction():
    def kernel():
        ae.Duplicate(at(0, 64), 1.0, 64)
        ae.Muls(at(0, 64), at(0, 64), 2.0, 64)

    assert "on V, where an earlier instruction" in fault_of(kernel, chip="Ascend910B1", auto_sync=False).message


def test_a_routine_that_refuses_shows_none_of_its_own_lines():
    fault = fault_of(lambda: ae.Tanh(at(2048, 256), at(0, 256), at(4096, 8, np.uint8), 256), chip="Ascend910B1")
    assert (fault.kind, fault.file, fault.notes) == ("resource", __file__, ())
