"""Every key of every operator is reached, passes the checks and gives the right result."""

import pytest
from operators.judge import A310B, A910B, A950, KEYS, draw, run_and_judge

import ascend_emu as ae
from ascend_emu import kernels
from ascend_emu.tiling.keys import Route

CONTIGUOUS, SCALAR = [(25, 2008)] * 3, [(50_021,), (1,)]
BROADCAST = [(37, 1, 51), (1, 29, 51), (37, 29, 1)]
SHAPES = {
    Route.NDDMA: BROADCAST,
    Route.NDDMA_LOOPS: [(99, 1, 3, 1, 3, 1, 3), (1, 2, 1, 2, 1, 2, 3), (99, 2, 3, 2, 3, 2, 1)],
    Route.SCALAR: SCALAR,
    Route.ELEMENTWISE: CONTIGUOUS,
    Route.CONTIGUOUS: CONTIGUOUS,
    Route.CONTIGUOUS_GATHER: BROADCAST,
    Route.CONTIGUOUS_SCALAR: SCALAR,
}
RUNS = [
    (name, key, chip)
    for name, keys in KEYS.items()
    for key, (route, variant) in keys.table.items()
    for chip in ([A950] if route.on_950 else [A910B, A310B])
    if variant.runs_on(ae.chip(chip).arch)
]


def test_the_runs_cover_every_kernel():
    dispatched = {(name, key) for name in KEYS for key in getattr(kernels, name).kernels}
    assert {(name, key) for name, key, _ in RUNS} == dispatched
    assert sum(chip == A950 and name != "silu" for name, _, chip in RUNS) == 56


@pytest.mark.parametrize(("name", "key", "chip"), RUNS)
def test_a_key_is_reached_and_right(name, key, chip):
    route, variant = KEYS[name].table[key]
    inputs = draw(name, SHAPES[route], variant.inputs)
    chip = ae.chip(chip, cores=2)  # so that a core reuses its buffers
    assert getattr(kernels, name).tiling(*inputs, chip=chip).key == key
    run_and_judge(name, inputs, chip)
