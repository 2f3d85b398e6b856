"""The example operators against their references, under the checker, on each chip that they are written for."""

import runpy
from functools import cache
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from harness import A310P, A910, A950

import ascend_emu as ae
from ascend_emu.cli import main
from ascend_emu.testing import assert_close
from ascend_emu.testing.generation.generating import generate
from ascend_emu.testing.inputs.targets import Target

pytestmark = pytest.mark.usefixtures("always_traced")
EXAMPLES = Path(__file__).parents[2] / "examples"
BOTH = pytest.mark.parametrize("chip", [ae.chip(A910, cores=3), ae.chip(A950, cores=3)], ids=str)
BF16 = ml_dtypes.bfloat16


@cache
def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))[name]


def normal(shape, dtype):
    return np.random.default_rng(np.prod(shape)).normal(size=shape).astype(dtype)


@BOTH
@pytest.mark.parametrize("shape, dtype, key", [((2, 50, 333), np.float16, 0), ((4, 20001), np.float32, 1)])
def test_softmax(chip, shape, dtype, key):
    softmax, x = example("softmax"), normal(shape, dtype)
    x[0, ..., : shape[-1] // 2] = -np.inf  # as an attention mask leaves it
    assert softmax.tiling(x, chip=chip).key == key
    assert_close(softmax(x, chip=chip), softmax.reference(x))


@pytest.mark.parametrize("dtype", [BF16, np.float32])
def test_rms_norm(dtype):
    rms_norm, x, gamma = example("rms_norm"), normal((2, 70, 1001), dtype), normal(1001, dtype)
    results = rms_norm(x, gamma, eps=0.5, chip=ae.chip(A950, cores=3))
    for actual, expected in zip(results, rms_norm.reference(x, gamma, eps=0.5), strict=True):
        assert_close(actual, expected)


@BOTH
@pytest.mark.parametrize("shape", [(300, 90), (3, 9002)])
def test_swiglu(chip, shape):
    swiglu, x = example("swiglu"), normal(shape, np.float16)
    assert_close(swiglu(x, beta=1.702, chip=chip), swiglu.reference(x, beta=1.702))


@BOTH
@pytest.mark.parametrize("smoothed, per_tensor", [(False, False), (True, False), (True, True)])
def test_dynamic_quant_loses_at_most_half_a_step(chip, smoothed, per_tensor):
    x, smooth = normal((10, 301), BF16), normal(301, BF16) if smoothed else None
    x[3] = 0
    y, scale = example("dynamic_quant")(x, smooth, per_tensor=per_tensor, chip=chip)
    values = x.astype(float) * (smooth.astype(float) if smoothed else 1)
    assert_close(scale, np.abs(values).max(None if per_tensor else 1, keepdims=True).ravel() / 127)
    assert (np.abs(y * scale[:, None] - values) <= 0.5001 * scale[:, None]).all()


@BOTH
@pytest.mark.parametrize("interleaved", [False, True])
def test_rotary_embedding_multiplies_by_a_complex_number(chip, interleaved):
    x, angles = normal((3, 50, 92), np.float32), normal((50, 46), np.float32)
    first, second = (np.s_[..., ::2], np.s_[..., 1::2]) if interleaved else (np.s_[..., :46], np.s_[..., 46:])
    both = angles.repeat(2, axis=1) if interleaved else np.tile(angles, 2)
    y = example("rotary_embedding")(x, np.cos(both), np.sin(both), interleaved=interleaved, chip=chip)
    np.testing.assert_allclose(y[first] + 1j * y[second], (x[first] + 1j * x[second]) * np.exp(1j * angles), 1e-6)


def test_embedding_takes_the_rows_that_its_ids_name():
    table, ids = normal((70, 333), np.float32), np.random.default_rng(0).integers(0, 70, (3, 50))
    y = example("embedding")(table, ids, scale=4, chip=ae.chip(A950, cores=3))
    np.testing.assert_array_equal(y, table[ids] * 4)


def test_inputs_on_the_command_line_keep_to_the_domain_unless_they_say_otherwise():
    command = ["run", f"{EXAMPLES / 'embedding.py'}:embedding", "float16:5x96"]
    assert (main([*command, "int32:300"]), main([*command, "int32:300:5"])) == (0, 1)


def test_no_generated_case_multiplies_its_inputs_into_a_vast_output():
    target = Target.named(f"{EXAMPLES / 'embedding.py'}:embedding")
    sizes = [example("embedding").outputs(*case.call.specs()).size for case in generate(target, ae.chip(A950)).cases]
    assert 1 << 20 < max(sizes) <= 1 << 25


@pytest.mark.parametrize(
    "name, specs, chip",
    [
        ("softmax", [((4, 8), "int32")], A910),
        ("softmax", [((4, 8), "float16")], A310P),
        ("rms_norm", [((4, 1 << 16), "float32"), (1 << 16, "float32")], A950),
        ("swiglu", [((4, 7), "float16")], A910),
        ("dynamic_quant", [((4, 8), "float16"), (4, "float16")], A910),
        ("rotary_embedding", [((4, 8), "float16"), ((2, 8), "float16"), ((2, 8), "float16")], A910),
    ],
)
def test_what_an_example_cannot_do_is_refused(name, specs, chip):
    with pytest.raises(ae.InputError):
        example(name).tiling(*(ae.Spec(*each) for each in specs), chip=chip)


def test_an_example_passes_regress():
    assert main(["regress", f"{EXAMPLES / 'swiglu.py'}:swiglu", "--chip", A910]) == 0
