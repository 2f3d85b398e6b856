"""However Python reaches a value, a change to it is seen by tracing, recall, relocation and replay."""

import builtins
import collections
import contextvars
import dataclasses
import functools
import os
import types

import numpy as np
import pytest
from check.kit import F32, store, ub
from reg.registers import loaded, run
from reg.registers import store as store_register

import ascend_emu as ae
from ascend_emu import Reg


def ways_to_read(box):
    """Each reads `box[0]`; or comes with what must be done to change it."""

    class Described:
        def __get__(self, owner, kind):
            return box[0]

        def __set__(self, owner, value):
            raise AttributeError

    @dataclasses.dataclass
    class Made:
        value: int = dataclasses.field(default_factory=lambda: box[0])

    holder, changeling = type("Holder", (), {"value": Described()})(), type("First", (), {"value": 0})()
    dispatched, ufunc = functools.singledispatch(lambda _: 0), np.frompyfunc(lambda k: box[k], 1, 1)
    variable, queue, module = contextvars.ContextVar("value"), collections.deque([0]), types.ModuleType("settings")
    return {
        "descriptor": (lambda: holder.value, None),
        "default factory": (lambda: Made().value, None),
        "ufunc": (lambda: ufunc(0), None),
        "dispatch": (lambda: dispatched(0), lambda _, n: dispatched.register(int, lambda _: n)),
        "class": (lambda: changeling.value, lambda _, n: setattr(changeling, "__class__", type("N", (), {"value": n}))),
        "builtin": (lambda: SOME_VALUE, lambda patch, n: patch.setattr(builtins, "SOME_VALUE", n, False)),  # noqa: F821
        "environment": (lambda: os.environ["SOME_VALUE"], lambda patch, n: patch.setenv("SOME_VALUE", str(n))),
        "context": (lambda: variable.get(), lambda _, n: variable.set(n)),
        "deque": (lambda: queue[-1], lambda _, n: queue.append(n)),
        "module": (lambda: module.value, lambda _, n: setattr(module, "value", n)),
    }


@pytest.mark.parametrize("way", ways_to_read([]))
def test_a_change_is_seen(way, monkeypatch):
    read, write = ways_to_read(box := [0])[way]
    formula = ae.Formula(lambda v, a: a * float(read()))

    def change(n):
        box[0] = n
        write and write(monkeypatch, n)

    def fill(y):
        ae.Duplicate(ub(0, 64), float(read()), 64)
        store(y, ub(0, 64), 64)

    @ae.vector_function
    def in_registers(pointer):
        Reg.Duplicate(v := Reg.RegTensor(F32), float(read()))
        store_register(pointer, v)

    def traced(y):
        in_registers(ub(0, 64).GetPhyAddr())
        store(y, ub(0, 64), 64)

    def recalled(y):
        ae.Duplicate(ub(256, 64), 1, 64)
        formula(ub(0, 64), ub(256, 64), count=64)
        store(y, ub(0, 64), 64)

    def kernel(y, share):
        change(expected[ae.GetBlockIdx()])
        share(y[64 * ae.GetBlockIdx()])

    expected, kernels = [1, 1, 2, 3], {0: lambda x, y, workspace, tiling: fill(y)}
    for share in (ae.relocatable(fill), traced, recalled):
        ae.launch(kernel, y := np.zeros(256, F32), share, block_dim=4)
        assert y[::64].tolist() == expected
    op = ae.Operator("fill", outputs=lambda x: x, tiling=lambda x, chip: ae.Plan(0, 1), kernels=kernels, replay=True)
    assert [change(n) or op(np.ones(64, F32))[0] for n in expected] == expected


@pytest.mark.parametrize("ramp", [lambda t: ae.Arange(t, 0.5, 1.0, 256), lambda t: ae.CreateVecIndex(t, 0.5, 256)])
def test_a_recalled_call_takes_the_flag_that_is_free_now(ramp):
    def kernel(y):
        pipe, event = ae.TPipe(), ae.HardEvent.S_V
        for is_taken in (False, False, True):
            ae.SetFlag(event, id := pipe.AllocEventID(event) if is_taken else 5)
            ramp(ub(0, 256))
            ae.WaitFlag(event, id)
            ae.PipeBarrier(ae.PIPE_ALL)
        store(y, ub(0, 256), 256)

    ae.launch(kernel, y := np.zeros(256, F32), chip="Ascend910B1")
    assert (y == np.arange(256) + 0.5).all()


def test_a_kind_of_int_keeps_its_own_arithmetic_in_a_trace():
    class Wrapping(int):
        def __rmul__(self, other):
            return other * int(self) % 128

    def copies(y, x):
        for i in Reg.range(4):
            Reg.StoreAlign(y + 64 * i, loaded(x + i * Wrapping(64)), Reg.CreateMask(np.float32))

    x = np.arange(256, dtype=np.float32)
    assert (run(copies, x * 0, x)[0] == x % 128).all()
