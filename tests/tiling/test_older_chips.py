import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ascend_emu as ae
from ascend_emu.tiling import lerp, pow, relu_v2, silu, silu_grad

MODULES = [silu, silu_grad, lerp, pow, relu_v2]
OLDER = ["Ascend910B1", "Ascend910B4", "Ascend310B1"]
VENDOR_KEYS = {key for module in MODULES for key, (route, _) in module.KEYS.table.items() if route.on_950}


@st.composite
def calls(draw):
    module, chip = draw(st.sampled_from(MODULES)), ae.chip(draw(st.sampled_from(OLDER)))
    dtypes = draw(st.sampled_from([d for d, variant in module.KEYS.variants.items() if variant.runs_on(chip.arch)]))
    shape = draw(st.lists(st.integers(1, 12) | st.integers(1, 100_000), min_size=1, max_size=3))
    if module is relu_v2:
        return module, chip, [ae.Spec([*shape, 8], *dtypes)]
    shapes = [[draw(st.sampled_from([extent, 1])) for extent in shape] for _ in dtypes]
    return module, chip, list(map(ae.Spec, shapes, dtypes))


@settings(max_examples=300)
@given(calls())
def test_tiles_cover_the_output_and_large_tensors_use_every_core(call):
    module, chip, specs = call
    plan = module.tiling(*specs, chip=chip)
    data, size = plan.data, module.KEYS.broadcast_output(*specs).size
    inner = data.outputStrides[data.ubSplitAxis]
    along_axis = (data.ubOuter - 1) * data.ubFormer + data.ubTail
    assert data.dimProductBeforeUbInner // data.ubOuter * along_axis * inner == size
    assert size == math.prod(data.outputDims[: data.shapeLen])
    assert 0 < data.ubTail <= data.ubFormer and data.ubFormer * inner <= data.elemNum
    assert 2 * data.elemNum * sum(spec.dtype.itemsize for spec in specs[:1]) * 2 + data.scratchBytes < chip.ub_bytes
    assert plan.key in module.KEYS.table and plan.key not in VENDOR_KEYS
    assert plan.block_dim == chip.cores or size < 1024 * chip.cores


@pytest.mark.parametrize("size", [49_152, 49_153, 100_001, 1_000_003, 4_000_000])
def test_cores_get_nearly_equal_work(size):
    plan = silu.tiling(ae.Spec(size, "float32"), chip=ae.chip("Ascend910B1"))
    busiest = math.ceil(plan.data.dimProductBeforeUbInner / plan.block_dim) * plan.data.ubFormer
    assert plan.block_dim == 48
    assert busiest < 1.05 * size / 48


@pytest.mark.parametrize("chip", [*OLDER, "Ascend950PR"])
def test_a_ub_too_small_for_one_tile_is_refused(chip):
    spec = ae.Spec(64, "float32")
    with pytest.raises(ae.InputError, match="1024 bytes of UB are too few"):
        lerp.tiling(spec, spec, spec, chip=ae.chip(chip, ub_bytes=1024))
