"""The kernels that the 910B and 310B run are ones that those chips could."""

import math
from collections import Counter

import numpy as np
import pytest
from operators.judge import A310B, A910B, CHIPS, F16, F32, FLOATS, KEYS, assert_same_bits, draw

import ascend_emu as ae
from ascend_emu import kernels
from ascend_emu.api.routines.power import float_power, integer_power
from ascend_emu.core.stream.ops import records
from ascend_emu.kernels.lerp import interpolate
from ascend_emu.kernels.relu_v2 import rectify
from ascend_emu.kernels.silu_grad import gradient


def issued(name, inputs, chip):
    launch = getattr(kernels, name).prepare(*inputs, chip=chip)
    outcome = launch.attempt(keep_bytes=math.inf)
    launch.conclude(outcome)
    words = b"".join(segment.words for segment in outcome.recording.segments())
    return [(op.name, op.fields(words, at)) for op, at in records(words)]


@pytest.mark.parametrize("name", sorted(KEYS.keys() - {"silu"}))  # which gives its masks itself
def test_the_910b_counts_and_the_310b_masks_its_tail(name):
    inputs = draw(name, [200] * 3, [F32] * len(KEYS[name].inputs))
    counting, masking = issued(name, inputs, A910B), issued(name, inputs, A310B)
    modes = Counter(op for op, _ in counting)
    assert modes["SetMaskCount"] == modes["SetMaskNorm"] > 0
    assert "SetMaskCount" not in dict(masking)
    assert next(fields["low"] for op, fields in counting if op == "SetVectorMask") == 200
    assert next(fields["low"] for op, fields in masking if op == "SetVectorMask") == 200 % 64


@pytest.mark.parametrize("chip", [A910B, A310B])
def test_a_short_inner_axis_is_not_copied_row_by_row(chip):
    inputs = draw("silu_grad", [(100_000, 3), (100_000, 1)], [F16] * 2)
    tiles = kernels.silu_grad.tiling(*inputs, chip=chip).data.dimProductBeforeUbInner
    copies = [fields for op, fields in issued("silu_grad", inputs, chip) if op == "DataCopyPad"]
    assert [fields["blockCount"] for fields in copies] == [1] * 3 * tiles
    assert tiles <= 100


@pytest.mark.parametrize("name", ["silu_grad", "lerp", "pow", "relu_v2"])
def test_tiling_counts_the_scratch_that_the_arithmetic_needs(name):
    chip = ae.chip(A910B)
    for variant in (each for each in KEYS[name].variants.values() if each.runs_on(chip.arch)):
        dtypes = variant.output, *variant.inputs
        if name == "pow":
            formula, constants = (
                (float_power, {"double_float": True}) if dtypes[0] in FLOATS else (integer_power, {"rounds": 8})
            )
            needed = max(formula.scratch_bits(chip, *dtypes[:2], last, **constants) for last in (dtypes[2], None))
        elif name == "relu_v2":
            needed = rectify.scratch_bits(chip, (dtypes[0], np.uint8), dtypes[1])
        else:
            needed = {"lerp": interpolate, "silu_grad": gradient}[name].scratch_bits(chip, *dtypes)
        assert variant.scratch_bits == needed, variant


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(
    ("name", "dtype"),
    [("lerp", "float16"), ("pow", "int32"), ("pow", "int8"), ("silu", "float32"), ("relu_v2", "int8")],
)
def test_the_kernels_need_no_help_from_the_compilers_sync(name, dtype, chip):
    op, chip = getattr(kernels, name), ae.chip(chip, cores=1)
    inputs = draw(name, [(3000, 24), (3000, 1), ()], [np.dtype(dtype)] * len(op.inputs))
    expected, plan = op(*inputs, chip=chip), op.tiling(*inputs, chip=chip)
    expected = expected if isinstance(expected, tuple) else (expected,)
    outputs = [np.empty_like(each) for each in expected]
    ae.launch(op.kernels[plan.key], *inputs, *outputs, np.empty(0, np.uint8), plan.data, chip=chip, auto_sync=False)
    for actual, wanted in zip(outputs, expected, strict=True):
        assert_same_bits(actual, wanted)
