"""Runs register code on arrays."""

import contextlib
from dataclasses import replace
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
from ascend_emu.core.jit import hot as hot_loops
from ascend_emu.core.jit.hot import LOOPS, WORTH_COMPILING
from ascend_emu.core.program import shortcuts
from ascend_emu.core.stream.runner import Execution

UPDATE = Reg.PostLiteral.POST_MODE_UPDATE


def plainly():
    return mock.patch.object(function, "_traced", side_effect=Untraceable(""))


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
    faults: list
    how: str  # "plain", "traced", "compiled unchecked", or "compiled checked" if a loop ran so with checks on too


def on_copies(kernel, *arrays, **options):
    ae.launch(kernel, *(copies := [each.copy() for each in arrays]), **options)
    return copies


def _outcome(launch, kernel, arrays, **options):
    try:
        return [each.view(np.uint8).tolist() for each in launch(kernel, *arrays, **options)], []
    except ae.KernelFault as caught:
        return None, [replace(fault, step=0) for fault in caught.faults]


def cold():
    return mock.patch.object(Execution, "fusing", False)


@contextlib.contextmanager
def hot(run):
    """Within it, the loops that `run` meets are compiled at once, and shortcuts are taken however small the launch."""
    with cold():
        run()
    with (
        mock.patch.object(hot_loops, "WORTH_COMPILING", 0),
        mock.patch.object(shortcuts, "WORTH_SHORTCUTS", 0),
        contextlib.ExitStack() as stack,
    ):
        stack.callback(_set_patience, WORTH_COMPILING, shortcuts.WORTH_STUDYING)
        _set_patience(0, 0)
        yield


def _set_patience(of_loops, of_runs):
    shortcuts.SHORTCUTS.table.worth_studying = of_runs
    for loop, _ in LOOPS:
        loop.patience = of_loops


def compiled_iterations():
    return sum(loop.iterations for loop, _ in LOOPS)


def every_way(make_kernel, *arrays, fuse=True, launch=on_core):
    """Runs a fresh kernel plainly, traced, and compiled with and without checks, and asserts that they agree."""
    with plainly():
        expected = {check: _outcome(launch, make_kernel(), arrays, check=check) for check in (True, False)}

    def agrees(check=True):
        before = compiled_iterations()
        values, faults = _outcome(launch, make_kernel(), arrays, check=check)
        assert faults == expected[check][1], "\n".join(map(str, [*faults, "but plainly:", *expected[check][1]]))
        assert values == expected[check][0]
        return compiled_iterations() > before

    with mock.patch.object(function, "PlainScope", wraps=function.PlainScope) as refused, hot(agrees):
        ran = {
            how: fuse and sum(agrees(check) for _ in range(4 if check else 2))
            for how, check in (("checked", True), ("unchecked", False))
        }
    values, faults = expected[True]
    found = values and [np.uint8(each).view(like.dtype) for each, like in zip(values, arrays, strict=True)]
    how = "plain" if refused.called else next((f"compiled {how}" for how in ran if ran[how]), "traced")
    return Ways(found, faults, how)


def calling(body, *scalars):
    """What makes a kernel that calls `body` once."""
    call = ae.vector_function(body)
    return lambda: lambda *tensors: call(*(each.GetPhyAddr() for each in tensors), *scalars)
