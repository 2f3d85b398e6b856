"""Any shapes, on any chip, with UB and the number of cores varied so that small tensors meet every edge of tiling."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from operators.judge import A910B, A950, CHIPS, F32, KEYS, assert_same_bits, draw, run_and_judge

import ascend_emu as ae
from ascend_emu.kernels import lerp, pow, relu_v2

EXTENTS = st.integers(1, 5) | st.sampled_from([7, 8, 31, 63, 64, 65, 127, 129, 255, 257, 1025, 4099])


@st.composite
def shapes(draw, inputs):
    output = []
    for extent in draw(st.lists(EXTENTS, max_size=8)):
        output.append(extent if math.prod(output) * extent <= 60_000 else 1)
    repeated = [[draw(st.sampled_from([extent, extent, 1])) for extent in output] for _ in range(inputs)]
    return [tuple(shape[draw(st.sampled_from([0, 0, 0, 1, 3])) :]) for shape in repeated]


def chips(name):
    return st.builds(
        ae.chip, st.just(name), cores=st.sampled_from([1, 3, None]), ub_bytes=st.sampled_from([65536, 100_000, None])
    )


@pytest.mark.parametrize("chip_name", CHIPS)
@pytest.mark.parametrize("name", KEYS)
@given(data=st.data())
def test_any_shapes_give_the_right_result(name, chip_name, data):
    chip = data.draw(chips(chip_name))
    dtypes = data.draw(st.sampled_from([d for d, variant in KEYS[name].variants.items() if variant.runs_on(chip.arch)]))
    drawn = data.draw(shapes(len(dtypes)))
    run_and_judge(name, draw(name, [(*drawn[0], 8)] if name == "relu_v2" else drawn, dtypes), chip)


@settings(max_examples=20)
@given(shapes(2), st.sampled_from(["int8", "uint8", "int16", "int32"]))
def test_integer_powers_are_the_same_on_every_chip(shapes, dtype):
    inputs = draw("pow", shapes, [np.dtype(dtype)] * 2)
    first, *others = (pow(*inputs, chip=chip) for chip in CHIPS)
    for other in others:
        assert_same_bits(other, first)


@settings(max_examples=20)
@given(shapes(1), st.sampled_from(["float16", "float32", "int8", "uint8", "int32"]))
def test_relu_and_its_mask_are_the_same_on_every_chip(shapes, dtype):
    inputs = draw("relu_v2", [(*shapes[0], 8)], [np.dtype(dtype)])
    first, *others = (relu_v2(*inputs, chip=chip) for chip in CHIPS)
    for y, mask in others:
        assert_same_bits(y, first[0])
        assert_same_bits(mask, first[1])


@settings(max_examples=20)
@given(shapes(3))
def test_lerp_differs_between_chips_by_the_rounding_of_one_product(shapes):
    start, end, weight = draw("lerp", shapes, [F32] * 3)
    fused, unfused = (lerp(start, end, weight, chip=chip) for chip in (A950, A910B))
    assert np.all(abs(fused - unfused) <= np.spacing(abs(end - start)) + np.spacing(abs(fused)))


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(
    "shapes",
    [
        [(100_000, 3), (100_000, 1), (3,)],
        [(3, 1), (1, 70_001), ()],  # inputs that stay in UB from tile to tile
        [(4, 1, 300), (4, 150, 1), (1, 150, 300)],
        [(5, 1, 3, 1, 3, 1, 7, 1), (1, 4, 1, 5, 1, 6, 1, 9), (5, 4, 1, 1, 3, 6, 1, 1)],
    ],
)
def test_awkward_broadcasts(shapes, chip):
    run_and_judge("lerp", draw("lerp", shapes, [F32] * 3), ae.chip(chip, cores=2))
