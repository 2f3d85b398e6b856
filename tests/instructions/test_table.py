"""Each row of the instruction table executes, is checked, can be stepped and traced by `why`, and has a cost."""

from functools import cache, partial
from unittest import mock

import numpy as np
import pytest
from instructions.samples import IN_REGISTERS, OVER_UB, WITHOUT_RESULT

import ascend_emu as ae
from ascend_emu import Reg
from ascend_emu.core.program import shortcuts
from ascend_emu.dtypes import S32, U8, U32
from ascend_emu.isa.instruction import INSTRUCTIONS
from ascend_emu.isa.registers import name_of
from ascend_emu.timing.prices import COSTS, SCALAR_CLASSES

SIZE, SOURCES = 1024, 3
CALC = ae.TPosition.VECCALC


class Kit:
    """Hands out operands over UB. A `flaw` plants a bug in them."""

    def __init__(self, x, flaw):
        self.x, self.flaw, self.taken = x, flaw, []
        self.target = ae.LocalTensor(CALC, 4 * SIZE, SIZE, U8)
        self.sources = [ae.LocalTensor(CALC, (k + 5) * SIZE, SIZE, U8) for k in range(SOURCES)]

    def dst(self, dtype):
        if self.flaw == "bounds":  # the same bytes, but beyond the tensor that names them
            return ae.LocalTensor(CALC, 4 * SIZE - 32, 32, U8)[32].ReinterpretCast(dtype)
        return self.target.ReinterpretCast(dtype)

    def src(self, dtype):
        self.taken.append(dtype)
        return self.sources[len(self.taken) - 1].ReinterpretCast(dtype)

    def gm(self, dtype):
        return self.x.ReinterpretCast(dtype)

    def spare(self, dtype):
        return ae.LocalTensor(CALC, 16 * SIZE, 8 * SIZE, U8).ReinterpretCast(dtype)

    def ramp(self, step):
        indices = ae.LocalTensor(CALC, 2 * SIZE, 128, S32)
        ae.CreateVecIndex(indices, 0, 128)
        ae.Muls(indices, indices, step, 128)
        return indices.ReinterpretCast(U32)


class RegisterKit:
    def __init__(self, target, *sources):
        self.target, self.sources, self.taken, self.result = target, sources, 0, None
        self.mask = Reg.CreateMask(U8)

    def dst_pointer(self, dtype):
        return self.target.ReinterpretCast(dtype)

    def src_pointer(self, dtype):
        self.taken += 1
        return self.sources[self.taken - 1].ReinterpretCast(dtype)

    def _loaded(self, dtype, pointer):
        lanes = Reg.MaskReg() if dtype is bool else Reg.RegTensor(dtype)
        Reg.LoadAlign(lanes, pointer.ReinterpretCast(lanes.dtype))
        return lanes

    def dst(self, dtype):
        self.result = self._loaded(dtype, self.sources[-1])
        return self.result

    def src(self, dtype):
        return self._loaded(dtype, self.src_pointer(U8))

    def ramp(self, step):
        indices = Reg.RegTensor(S32)
        Reg.Arange(indices, 0)
        Reg.Muls(indices, indices, step, self.mask)
        return indices.ReinterpretCast(U32)


def in_a_vector_function(sample, kit):
    def body(*pointers):
        registers = RegisterKit(*pointers)
        sample(registers)
        if result := registers.result:
            mask = [] if isinstance(result, Reg.MaskReg) else [registers.mask]
            Reg.StoreAlign(registers.dst_pointer(result.dtype), result, *mask)

    ae.asc_vf_call(body, kit.dst(U8).GetPhyAddr(), *(each.GetPhyAddr() for each in kit.sources))


def kernel(x, y, sample, flaw=None):
    kit = Kit(x, flaw)
    ae.DataCopy(kit.target, y, SIZE)
    for k, source in enumerate(kit.sources):
        if flaw != "uninitialized" or k == SOURCES - 1:
            ae.DataCopy(source, x[k * SIZE], SIZE)
    if flaw != "race":
        ae.PipeBarrier(ae.PIPE_ALL)
    sample(kit)
    ae.PipeBarrier(ae.PIPE_ALL)
    ae.DataCopy(y, kit.target, SIZE)


def arrays():
    """Bytes that are modest numbers as any type."""
    return np.random.default_rng(0).integers(0x38, 0x40, SOURCES * SIZE, U8), np.full(SIZE, 0x41, U8)


WITH_RESULT = {name: (name, sample) for name, sample in OVER_UB.items()} | {
    name_of(INSTRUCTIONS[name]): (name, partial(in_a_vector_function, sample)) for name, sample in IN_REGISTERS.items()
}
EVERY = WITH_RESULT | {name: (name, sample) for name, sample in WITHOUT_RESULT.items()}
NO_SOURCE = {
    "Duplicate",
    "CreateVecIndex",
    "SetValue",
    "Reg.Arange",
    "Reg.MoveMask",
    "Reg.CreateMask",
    "Reg.UpdateMask",
}
READ_DATA = {"GetValue", "GetSpr", "GatherMask", "AtomicAdd"}
OLDER_CHIPS = {"FreeAllEvent", "MrgSort4", "ProposalConcat", "ProposalExtract", "RpSort16", "VectorPadding"}
FROM_GM = {"DataCopyPad", "DataCopy.NdDma"}


def each_of(samples):
    return pytest.mark.parametrize(("name", "sample"), samples.values(), ids=samples)


def test_every_row_has_a_sample():
    rows = [row for row in INSTRUCTIONS.values() if row.cost != "none" and row.name not in OLDER_CHIPS]
    only_in_registers = {row.name for row in rows if row.in_registers and not row.dtypes_on(3510)}
    assert {row.name for row in rows} - only_in_registers <= {*OVER_UB, *WITHOUT_RESULT}
    assert {row.name for row in rows if row.in_registers} <= {*IN_REGISTERS, *WITHOUT_RESULT}


@each_of(WITH_RESULT)
def test_it_executes_alike_with_and_without_checks(name, sample):
    (x, before), checked, unchecked = arrays(), arrays()[1], arrays()[1]
    ae.launch(kernel, x, checked, sample)
    ae.launch(kernel, x, unchecked, sample, check=False)
    assert checked.tobytes() == unchecked.tobytes() != before.tobytes()


@each_of(EVERY)
def test_it_sees_copies_that_were_put_off(name, sample):
    (x, expected), found = arrays(), arrays()[1]
    ae.launch(kernel, x, expected, sample)
    with mock.patch.object(shortcuts, "WORTH_SHORTCUTS", 0):
        ae.launch(kernel, x, found, sample, check=False)
    assert found.tobytes() == expected.tobytes()


@each_of(WITH_RESULT)
def test_it_is_checked(name, sample):
    for flaw in ("bounds", "race", "uninitialized")[: 2 if name in NO_SOURCE | FROM_GM else 3]:
        if (name, flaw) == ("GetCmpMask", "race"):  # it drains all pipes
            continue
        with pytest.raises(ae.KernelFault) as caught:
            ae.launch(kernel, *arrays(), sample, flaw, auto_sync=False)
        assert flaw in {fault.kind for fault in caught.value.faults}


def row_at(debugger, position):
    return debugger.session.positions.record(position)[0].instruction.name


@each_of(EVERY)
def test_it_can_be_stepped(name, sample):
    debugger, passed = ae.debug(kernel, *arrays(), sample), []
    while not debugger.ended:
        assert debugger.stop.instruction
        passed.append(row_at(debugger, debugger.session.position))
        debugger.step()
    assert name in passed
    assert debugger.faults == []


@each_of(WITH_RESULT)
def test_why_leads_through_it_to_the_input(name, sample):
    debugger = ae.debug(kernel, *arrays(), sample)
    debugger.cont()
    chain = debugger.why("y[0]", everything=True)
    links = [link for link in chain if link.position and row_at(debugger, link.position) == name]
    assert links
    assert name in NO_SOURCE or any(element.startswith(("x[", "x.view(")) for element in chain.inputs)
    assert name in NO_SOURCE or any(link.sources for link in links)


def nothing(kit):
    pass


@cache
def time_of(sample):
    """Work that hides behind other work still keeps a pipe busy, and a wait still lengthens the task."""
    times = ae.estimate(kernel, *arrays(), sample)
    return times.task_us + sum(times.pipe_us.values())


@each_of(EVERY)
def test_it_takes_time(name, sample):
    price = INSTRUCTIONS[name].cost
    assert price in SCALAR_CLASSES or price == "transfer" or COSTS[3510][price].cycles > 0
    assert time_of(sample) > time_of(nothing)


@each_of({key: each for key, each in EVERY.items() if key not in READ_DATA})
def test_an_estimate_needs_no_data(name, sample):
    specs = (ae.Spec(each.shape, each.dtype) for each in arrays())
    assert ae.estimate(kernel, *specs, sample).task_us > 0
