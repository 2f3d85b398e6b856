"""Inputs as users have them, and the ones that are refused."""

import numpy as np
import pytest
from operators.judge import A310B, A910B, BF16, CHIPS, F16, F32, KEYS, assert_same_bits, draw, lerp_bits, run_and_judge

import ascend_emu as ae
from ascend_emu import kernels
from ascend_emu.kernels import lerp, pow, relu_v2, silu, silu_grad


@pytest.mark.parametrize("chip", CHIPS)
def test_views_and_read_only_arrays_are_read_and_left_alone(chip):
    start, end, weight = draw("lerp", [(30, 40), (40, 60), (30,)], [F32] * 3)
    inputs = [start.T, end[::-1, ::2], np.broadcast_to(weight, (40, 30))]
    before = [each.copy() for each in inputs]
    start.flags.writeable = False
    run_and_judge("lerp", inputs, chip)
    assert all(map(np.array_equal, inputs, before))


def test_python_numbers_take_the_dtype_of_the_arrays_unless_a_wider_one_has_a_kernel():
    start, end = draw("lerp", [100, 100], [F16] * 2)
    assert_same_bits(lerp(start, end, 0.3), lerp_bits(start, end, np.array(0.3, F32), CHIPS[0]))
    assert lerp.operands(start, end, 0.5)[2].dtype == pow.operands(start, 0.3)[1].dtype == F16
    assert lerp(np.float16([0, 1]), np.float16([2**-10, 1]), 2.0**17).tolist() == [128, 1]
    for number in (1e5, 1e-9):
        with pytest.raises(ValueError, match=r"exponent is taken as float16.* cannot hold"):
            pow(start, number)
    assert_same_bits(pow(2, np.arange(5, dtype=np.int16)), np.array([1, 2, 4, 8, 16], np.int16))


@pytest.mark.parametrize(
    "declared, numbers, taken",
    [
        ("float16 float16, float32 float32", (0.5, 3), "float16 float16"),
        ("float16 float16, float32 float32", (0.5, 2049), "float32 float32"),
        ("float16 float16, float16 int32", (0.1, 2049), "float16 int32"),
        ("float32 int32, float32 int64", (0.5, 3), "float32 int32"),
        ("float32 int32, float32 float32, float32 int64", (0.1, 2**40 + 1), "float32 int64"),
        ("float16 float16", (0.1, 2049), "float16 float16"),
    ],
)
def test_each_number_takes_the_kernel_that_loses_least(declared, numbers, taken):
    op = ae.Operator(
        "step",
        outputs=lambda x, rate, step: x,
        tiling=lambda x, rate, step, *, chip: ae.Plan(0, 1),
        kernels={0: print},
        dtypes=[("float16", *each.split()) for each in declared.split(",")],
    )
    assert [each.dtype.name for each in op.operands(np.ones(8, F16), *numbers)[1:]] == taken.split()


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("name", ["silu", "silu_grad", "lerp", "pow"])
def test_rank_zero(name, chip):
    run_and_judge(name, draw(name, [()] * 3, [F32] * len(KEYS[name].inputs)), chip)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_torch_tensors_give_what_torch_gives(dtype):
    torch = pytest.importorskip("torch")
    a, b, w = (torch.from_numpy(each).to(getattr(torch, dtype)).T for each in draw("lerp", [(64, 9)] * 3, [F32] * 3))
    close = {"rtol": 4 * torch.finfo(a.dtype).eps, "atol": 1e-5}
    torch.testing.assert_close(lerp(a, b, w), torch.lerp(a.float(), b.float(), w.float()).to(a.dtype), **close)
    torch.testing.assert_close(pow(a.abs(), b), torch.pow(a.abs(), b), **close)
    torch.testing.assert_close(silu(a), torch.nn.functional.silu(a), **close)
    torch.testing.assert_close(silu_grad(a, b), torch.ops.aten.silu_backward(a, b), **close)
    y, mask = relu_v2(a)
    assert torch.equal(y, torch.relu(a))
    assert (mask.dtype, mask.shape) == (torch.uint8, (9, 8))


@pytest.mark.parametrize("chip", CHIPS)
def test_empty_tensors_give_empty_results_and_have_no_tiling(chip):
    empty, row = np.zeros((0, 8), F32), np.ones(8, F32)
    for result in silu(empty, chip=chip), silu_grad(row, empty, chip=chip), lerp(row, empty, 0.5, chip=chip):
        assert (result.shape, result.dtype) == ((0, 8), F32)
    assert pow(empty, 2, chip=chip).shape == (0, 8)
    assert [each.shape for each in relu_v2(empty, chip=chip)] == [(0, 8), (0, 1)]
    with pytest.raises(ae.InputError, match="empty tensor"):
        pow.tiling(empty, row[:1], chip=chip)


def zeros(shape, dtype=F32):
    return np.zeros(shape, dtype)


@pytest.mark.parametrize(
    ("op", "inputs", "chip", "message"),
    [
        (silu, [zeros(8, "float64")], CHIPS[0], "x float64; it takes float16, bfloat16, float32"),
        (lerp, [zeros(8), zeros(8, F16), zeros(8)], CHIPS[0], r"it takes \(float16, float16, float16\)"),
        (pow, [zeros(8), zeros(1, F16)], CHIPS[0], "base float32, exponent float16"),
        (pow, [zeros(8, "int64")] * 2, CHIPS[0], "int32"),
        (silu_grad, [zeros((2, 3)), zeros(4)], CHIPS[0], r"cannot broadcast dy \(2, 3\), x \(4,\)"),
        (silu_grad, [zeros((2, 1) * 5), zeros((1, 2) * 5)], A910B, "10 axes .* at most 8"),
        (relu_v2, [zeros((8, 12))], CHIPS[0], "multiple of 8"),
        (relu_v2, [zeros(())], CHIPS[0], "multiple of 8"),
        (relu_v2, [zeros(8, "int64")], A910B, "int64 on Ascend910B1; use Ascend950PR$"),
        (silu, [zeros(8, BF16)], A310B, "bfloat16 on Ascend310B1; use Ascend950PR, Ascend910B1 to Ascend910B4$"),
    ],
)
def test_a_refusal_says_what_is_accepted(op, inputs, chip, message):
    with pytest.raises(ae.InputError, match=message):
        op(*inputs, chip=chip)


@pytest.mark.parametrize("name", KEYS)
def test_the_310p_is_refused_and_the_chips_that_work_are_named(name):
    with pytest.raises(ae.InputError, match=r"DataCopyPad.*Ascend950PR.*Ascend910B1.*Ascend310B1"):
        getattr(kernels, name)(*[zeros(8)] * len(KEYS[name].inputs), chip="Ascend310P3")


def test_the_vendors_overflowing_pow_tiling_is_a_fault():
    x = np.ones(665_280, np.int32)
    plan = pow.tiling(x, x)
    vendors = plan.data.replace(elemNum=10_624, ubFormer=10_624, ubOuter=63, ubTail=6592, dimProductBeforeUbInner=63)
    with pytest.raises(ae.KernelFault) as caught:
        ae.launch(pow.kernels[plan.key], x, x, np.empty_like(x), np.empty(32, np.uint8), vendors, block_dim=63)
    assert {fault.kind for fault in caught.value.faults} == {"resource"}
