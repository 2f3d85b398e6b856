"""Runs register code on arrays."""

import contextlib
import ctypes
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest
from harness import bits, on_core
from numpy.testing import assert_array_equal

import ascend_emu as ae
from ascend_emu import Reg
from ascend_emu.api.python.symbols import Untraceable
from ascend_emu.api.reg import function
from ascend_emu.core.program import dataflow
from ascend_emu.core.program.guards import run_nest

UPDATE = Reg.PostLiteral.POST_MODE_UPDATE


def plainly():
    return mock.patch.object(function.Traces, "find", side_effect=Untraceable(""))


def run(body, *arrays, scalars=(), plain=False, **options):
    """Calls `body` as a vector function with a pointer to each array, and returns what each holds afterwards."""
    call = ae.vector_function(body)
    with plainly() if plain else contextlib.nullcontext():
        return on_core(lambda *tensors: call(*(each.GetPhyAddr() for each in tensors), *scalars), *arrays, **options)


def faults(body, *arrays, **options):
    with pytest.raises(ae.KernelFault) as caught:
        run(body, *arrays, **options)
    return caught.value.faults


def loaded(pointer):
    lanes = Reg.RegTensor(pointer.dtype)
    Reg.LoadAlign(lanes, pointer)
    return lanes


def loaded_mask(pointer):
    mask = Reg.MaskReg()
    Reg.LoadAlign(mask, pointer)
    return mask


def store(pointer, lanes):
    Reg.StoreAlign(pointer, lanes, *[] if isinstance(lanes, Reg.MaskReg) else [Reg.CreateMask(np.uint8)])


def packed(mask):
    return np.packbits(mask, bitorder="little")


def unpacked(mask):
    return np.unpackbits(mask.view(np.uint8), bitorder="little").astype(bool)


def on_registers(instruction, results, *sources, **options):
    """Calls `instruction(*results, *sources)` on registers. The dtype bool, and arrays of it, stand for masks."""

    def body(*pointers):
        made = [Reg.MaskReg() if kind is bool else Reg.RegTensor(kind) for kind in results]
        given = [(loaded_mask if mask else loaded)(at) for mask, at in zip(masks, pointers[len(made) :], strict=True)]
        instruction(*made, *given)
        for pointer, lanes in zip(pointers, made, strict=False):
            store(pointer, lanes)

    masks = [each.dtype == bool for each in sources]
    outputs = [np.zeros(32, np.uint8) if kind is bool else np.zeros(256, np.uint8).view(kind) for kind in results]
    inputs = [packed(each) if each.dtype == bool else each for each in sources]
    found = run(body, *outputs, *inputs, **options)
    return [unpacked(each) if kind is bool else each for kind, each in zip(results, found, strict=False)]


def lanes_of(dtype):
    return 256 // np.dtype(dtype).itemsize


def random_lanes(rng, dtype, count=None):
    dtype = np.dtype(dtype)
    count = count or lanes_of(dtype)
    if dtype.kind in "iu":
        return np.frombuffer(rng.bytes(count * dtype.itemsize), dtype).copy()
    return (rng.standard_normal(count) * 10.0 ** rng.integers(-1, 2, count)).astype(dtype)


def with_specials(rng, values):
    if values.dtype.kind not in "iu":
        values[rng.choice(len(values), 10, replace=False)] = [0.0, -0.0, np.inf, -np.inf, np.nan] * 2
    return values


def masks(rng):
    """Masks of 256 bits: random, sparse, a tail, full and empty."""
    return [rng.random(256) < 0.5, rng.random(256) < 0.05, np.arange(256) < 72, np.ones(256, bool), np.zeros(256, bool)]


def active(mask, dtype):
    return mask[:: np.dtype(dtype).itemsize]


def assert_same(found, expected):
    assert_array_equal(bits(found), bits(np.asarray(expected).astype(found.dtype)))


class Ways(NamedTuple):
    """What came of a kernel, which was the same whichever way its vector functions ran."""

    arrays: list | None
    faults: list  # kind and line
    how: str  # "plain" if a trace was refused, else which of "fused" and "nest" ran, else "traced"


def _outcome(kernel, arrays, **options):
    try:
        return [each.view(np.uint8).tolist() for each in on_core(kernel, *arrays, **options)], []
    except ae.KernelFault as caught:
        return None, [(fault.kind, fault.line) for fault in caught.faults]


@contextlib.contextmanager
def _compiled(loops):
    """Compiles loops however cold they are, and gives a list that grows whenever one runs."""
    runs, kind = [], ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 3)

    def counted(op, loop):
        def call(arguments, *rest):
            loop(arguments, *rest)
            if op.handler is not run_nest:
                runs.append("fused")
            elif ctypes.c_int64.from_address(ctypes.c_int64.from_address(arguments).value).value:  # iterations done
                runs.append("nest")

        return kind(call)

    callbacks = [counted(op, kind(loop.address("a test"))) for op, loop in loops]
    for (op, _), callback in zip(loops, callbacks, strict=True):
        op.row.loop = ctypes.cast(callback, ctypes.c_void_p).value
    try:
        yield runs
    finally:
        for op, _ in loops:
            op.row.loop = 0


@contextlib.contextmanager
def hot(run):
    """Within it, the loops that `run` meets are fused, however cold they are."""
    for traces in function._traces.values():
        traces.clear()
    with mock.patch.object(dataflow, "_waiting", []) as loops:
        run()
        with _compiled(loops):
            yield


def every_way(make_kernel, *arrays, fuse=True):
    """Runs a fresh kernel plainly, traced, and fused with and without checks, and asserts that they agree."""
    with plainly():
        expected, unchecked = (_outcome(make_kernel(), arrays, check=check) for check in (True, False))
    for traces in function._traces.values():
        traces.clear()
    with (
        mock.patch.object(function, "_run_plainly", wraps=function._run_plainly) as refused,
        mock.patch.object(dataflow, "_waiting", []) as loops,
    ):
        assert _outcome(make_kernel(), arrays) == expected
        with _compiled(loops if fuse else []) as runs:
            assert _outcome(make_kernel(), arrays) == expected
            assert _outcome(make_kernel(), arrays, check=False) == unchecked
    found = expected[0] and [np.uint8(each).view(like.dtype) for each, like in zip(expected[0], arrays, strict=True)]
    return Ways(found, expected[1], "plain" if refused.called else " ".join(sorted(set(runs))) or "traced")


def calling(body, *scalars):
    """What makes a kernel that calls `body` once."""
    call = ae.vector_function(body)
    return lambda: lambda *tensors: call(*(each.GetPhyAddr() for each in tensors), *scalars)
