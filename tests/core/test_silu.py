import importlib
from functools import partial

import numpy as np
import pytest
from harness import A310B, A310P, A910, A950, bits, issued, on_core
from numpy.testing import assert_allclose, assert_array_equal

import ascend_emu as ae
from ascend_emu.core.program.ir import issues_in

CHIPS = [A950, A910, A310B, A310P]
STEPS = ["Muls", "PipeBarrier", "Exp", "PipeBarrier", "Adds", "PipeBarrier", "Div", "PipeBarrier"]


def boundaries(lanes):
    group = 255 * lanes
    return [1, lanes - 1, lanes, lanes + 1, group - 1, group, group + 1, group + lanes, group + lanes + 1]


def records_of(count, dtype, chip):
    x = np.ones(count, dtype)
    return issued(lambda y, x: ae.Silu(y, x, count), x, x, chip=chip)


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("dtype, rtol", [(np.float16, 2e-3), (np.float32, 3e-7)])
def test_values_around_each_boundary_and_nothing_past_the_count(chip, dtype, rtol):
    for count in boundaries(256 // np.dtype(dtype).itemsize):
        x = np.random.default_rng(count).uniform(-8, 8, count + 40).astype(dtype)
        y = on_core(lambda y, x, count=count: ae.Silu(y, x, count), np.full_like(x, 7), x, chip=chip)[0]
        wide = x[:count].astype(np.float64)
        assert_allclose(y[:count], wide / (1 + np.exp(-wide)), rtol, atol=np.finfo(dtype).tiny)
        assert_array_equal(y[count:], 7)


@pytest.mark.parametrize("chip", CHIPS)
def test_float16_is_computed_in_float16(chip):
    x = np.float16([-12, -np.inf, np.inf, np.nan])
    y = on_core(lambda y, x: ae.Silu(y, x, 4), x, x, chip=chip)[0]
    assert_array_equal(bits(y), bits(np.float16([-0.0, np.nan, np.inf, np.nan])))


@pytest.mark.parametrize("chip", [A910, A310P])
@pytest.mark.parametrize("count", boundaries(64))
def test_counter_form(chip, count):
    records = records_of(count, np.float32, chip)
    assert [op.name for op, _ in records] == ["SetMaskCount", "SetVectorMask", *STEPS, "SetMaskNorm", "ResetMask"]
    assert records[1][1]["low"] == count


@pytest.mark.parametrize(
    "dtype, count, repeats, tail",
    [
        (np.float32, 63, [], 63),
        (np.float32, 64, [1], 0),
        (np.float32, 65, [1], 1),
        (np.float32, 16319, [254], 63),
        (np.float32, 16320, [255], 0),
        (np.float32, 16321, [255], 1),
        (np.float32, 16384, [255, 1], 0),
        (np.float32, 16450, [255, 2], 2),
        (np.float16, 127, [], 127),
        (np.float16, 32640, [255], 0),
        (np.float16, 32769, [255, 1], 1),
    ],
)
def test_repeat_form(dtype, count, repeats, tail):
    records = records_of(count, dtype, A310B)
    under_tail_mask = ["SetVectorMask", *STEPS] if tail else []
    assert [op.name for op, _ in records] == ["ResetMask", *STEPS * len(repeats), *under_tail_mask, "ResetMask"]
    assert [fields["repeatTime"] for op, fields in records if op.name == "Exp"] == repeats + [1] * bool(tail)
    assert [fields["low"] for op, fields in records if op.name == "SetVectorMask"] == [tail] * bool(tail)


def test_register_form():
    [(call, _)] = records_of(65, np.float32, A950)
    names = [record.op.name.removeprefix("Reg.") for record in issues_in(call.statements)]
    assert names == ["range", "UpdateMask", "LoadAlign", "Muls", "Exp", "Adds", "Div", "StoreAlign"]


@pytest.mark.parametrize("chip", CHIPS)
def test_the_mask_is_whole_afterwards(chip):
    def body(y, x):
        ae.Silu(y, x, 3)
        ae.Duplicate(y, 5, [0, 0], 1, 1, 8, isSetMask=False)

    assert_array_equal(on_core(body, np.zeros(64, np.float32), np.ones(64, np.float32), chip=chip)[0], 5)


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(
    "kind, body",
    [
        ("bounds", lambda y, x: ae.Silu(y[8], x, 64)),
        ("bounds", lambda y, x: ae.Silu(y, x[8], 64)),
        ("overlap", lambda y, x: ae.Silu(x[8], x, 56)),
        ("parameter", lambda y, x: ae.Silu(y, x, -1)),
        ("parameter", lambda y, x: ae.Silu(y.ReinterpretCast(np.int32), x.ReinterpretCast(np.int32), 64)),
    ],
)
def test_faults_name_the_callers_line(chip, kind, body):
    with pytest.raises(ae.KernelFault) as raised:
        on_core(body, np.zeros(64, np.float32), np.ones(64, np.float32), chip=chip)
    fault = raised.value.faults[0]
    assert (fault.kind, fault.file, fault.line) == (kind, __file__, body.__code__.co_firstlineno)


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_the_written_out_kernel_gives_the_bits_of_the_routine(chip, dtype):
    written = importlib.import_module("ascend_emu.kernels.silu")
    form = written.in_registers if chip == A950 else written.over_ub
    for count in boundaries(256 // np.dtype(dtype).itemsize):
        x = np.random.default_rng(count).normal(0, 6, count + 40).astype(dtype)
        x[:4] = np.inf, -np.inf, np.nan, -0.0
        ours, vendors = (
            on_core(partial(lambda y, x, run, n: run(y, x, n), run=each, n=count), np.full_like(x, 7), x, chip=chip)[0]
            for each in (form, ae.Silu)
        )
        assert ours.tobytes() == vendors.tobytes()
