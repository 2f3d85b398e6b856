"""pdb stands for any debugger that traces."""

import io
import pdb
import sys

import pytest
from debug.samples import F32, TILE, fence, local, ramp

import ascend_emu as ae
from ascend_emu import Reg


@pytest.fixture
def session(monkeypatch):
    """Launches a kernel whose `breakpoint()` opens pdb on these commands, and returns what pdb said."""

    def run(kernel, *commands):
        said, tracer = io.StringIO(), sys.gettrace()
        debugger = pdb.Pdb(stdin=io.StringIO("\n".join(commands)), stdout=said, nosigint=True, readrc=False)
        monkeypatch.setattr(sys, "breakpointhook", lambda: debugger.set_trace(sys._getframe(1)))
        try:
            ae.launch(kernel, ramp(TILE) * TILE)
        except ae.KernelFault as fault:
            said.write(f"raised {fault.faults[0].kind}")
        finally:
            sys.settrace(tracer)
        return said.getvalue()

    return run


def test_tensors_print_their_current_values(session):
    def kernel(x):
        t = local(0)
        ae.DataCopy(t, x, TILE)
        fence()
        breakpoint()
        ae.Muls(t, t, -1.0, TILE)
        fence()

    before, after = session(kernel, "p t", "next", "p t", "continue").split("fence()")
    assert " 1.,  2.,  3." in before and "-1.,  -2.,  -3." in after


@ae.vector_function
def stopping(pointer):
    v, mask = Reg.RegTensor(F32), Reg.UpdateMask(Reg.Counter(2), F32)
    for i in Reg.range(1):
        Reg.Duplicate(v, 7.0 + i, mask)
        breakpoint()
        Reg.StoreAlign(pointer, v, mask)


def test_registers_print_theirs(session):
    said = session(lambda x: stopping(local(0).GetPhyAddr()), "p v", "p mask", "p i", "continue")
    assert "[7., 7., 0.," in said and "<MaskReg 100010000" in said and "(Pdb) 0\n" in said


def test_stepping_into_a_vector_function_runs_its_body_although_it_has_been_traced(session):
    @ae.vector_function
    def function():
        v = Reg.RegTensor(F32)
        Reg.Duplicate(v, 5.0)
        Reg.Duplicate(v, 6.0)

    def kernel(x):
        function()
        breakpoint()
        function()

    code = function.__wrapped__.__code__
    try:
        said = session(kernel, f"break {code.co_filename}:{code.co_firstlineno + 4}", "continue", "p v", "continue")
    finally:
        pdb.Pdb().clear_all_breaks()
    assert "[5., 5.," in said


def test_once_a_debugger_attaches_a_fault_is_raised_at_its_line(session):
    reached = []

    def kernel(x):
        t = local(0)
        ae.DataCopy(t, x, TILE)
        fence()
        breakpoint()
        ae.Adds(t, t, 1.0, 2 * TILE)
        reached.append(True)

    said = session(kernel, "next", "p t", "continue")
    assert "KernelFault" in said and "[ 1.,  2.,  3." in said and said.endswith("raised bounds")
    assert not reached
