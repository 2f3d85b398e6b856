"""Floats of 8 and 4 bits, int4 and complex numbers, in tensors and in a launch's arrays."""

import ml_dtypes
import numpy as np
import pytest
from harness import on_core
from membase.test_casts import values_of
from narrow import FLOAT4, every, needs_en_dtypes, pairs, quotient, to_float4, to_hifloat8
from numpy.testing import assert_array_equal

import ascend_emu as ae
from ascend_emu.dtypes import BF16, C32, C64, E2M1, E8M0, F16, F32, HIF8, PARTS, RARE, S4, as_dtype

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
Mode = ae.RoundMode
ROUNDINGS = [Mode.CAST_RINT, Mode.CAST_ROUND, Mode.CAST_FLOOR, Mode.CAST_CEIL, Mode.CAST_TRUNC]


def cast(x, target, mode, saturate=False):
    """The bytes of the result."""
    source = pairs(x) if "4_" in x.dtype.name else x

    def body(dst, src):
        ae.SetSaturationFlag(ae.SaturationMode.FLOAT, saturate)
        ae.Cast(dst.ReinterpretCast(target), src.ReinterpretCast(x.dtype), mode, len(x))

    nbytes = len(x) // 2 if "4_" in target.name else len(x) * target.itemsize
    return on_core(body, np.zeros(nbytes, np.uint8), source)[0]


@pytest.mark.parametrize("name", FLOAT4)
def test_float4_in_every_mode(name):
    dtype, x = as_dtype(name), every(BF16)
    for mode in ROUNDINGS:
        assert_array_equal(cast(x, dtype, mode), pairs(to_float4(x, dtype, mode)))
    numbers = x[~np.isnan(x)]
    assert_array_equal(pairs(to_float4(numbers, dtype, Mode.CAST_RINT)), pairs(numbers.astype(F32).astype(dtype)))
    widened = every(dtype).astype(F32).astype(BF16)
    assert_array_equal(cast(every(dtype), BF16, Mode.CAST_NONE), widened.view(np.uint8))


@needs_en_dtypes
@pytest.mark.parametrize("source", [F16, F32])
def test_hifloat8_in_both_modes(source):
    x = values_of(source)
    for mode in (Mode.CAST_ROUND, Mode.CAST_HYBRID):
        assert_array_equal(cast(x, HIF8, mode), to_hifloat8(x, mode).view(np.uint8))
    assert_array_equal(cast(every(HIF8), source, Mode.CAST_NONE).view(source), every(HIF8).astype(F32))
    edges = np.array([50000, -np.inf, np.nan, 1], source)
    assert list(cast(edges, HIF8, Mode.CAST_ROUND, saturate=True).view(HIF8).astype(F32)) == [2**15, -(2**15), 0, 1]


@pytest.mark.parametrize("dtype", [each for each in RARE if each != S4], ids=str)
def test_duplicate(dtype):
    value, per_byte = 1 - 2j if dtype in PARTS else 1, 2 if "4_" in dtype.name else 1

    def kernel(y):
        tile = ae.LocalTensor(ae.TPosition.VECOUT, 0, 64 * per_byte, dtype)
        ae.Duplicate(tile, value, 64)
        ae.PipeBarrier(ae.PIPE_ALL)
        ae.DataCopy(y, tile, 64 * per_byte)

    ae.launch(kernel, y := np.zeros(64 * per_byte, dtype))
    assert y.tobytes() == np.full(len(y), value, dtype).tobytes()


def test_a_scale_of_zero_is_its_bits():
    assert not on_core(lambda x: ae.Duplicate(x, 0, 32), np.ones(32, E8M0))[0].view(np.uint8).any()


@pytest.mark.parametrize("dtype", [C32, C64], ids=str)
def test_complex_arithmetic_rounds_at_each_step(dtype):
    part = PARTS[dtype].type
    a, b, c, d = np.random.default_rng(0).uniform(1, 4, (4, 100)).astype(part) * np.array([[1], [-1], [1], [1]], part)
    x, y = (np.stack(each, -1).view(dtype).ravel() for each in ((a, b), (c, d)))
    for call, expected in [
        (ae.Add, (a + c, b + d)),
        (ae.Sub, (a - c, b - d)),
        (ae.Mul, (a * c - b * d, b * c + a * d)),
        (ae.Div, quotient(x, y, part)),
        (lambda z, x, y, n: ae.Muls(z, x, 2j, n), (-2 * b, 2 * a)),
        (lambda z, x, y, n: ae.Adds(z, x, 1, n), (a + 1, b)),
    ]:
        found = on_core(lambda z, x, y, call=call: call(z, x, y, 100), x, x, y)[0]
        assert_array_equal(found.view(part).reshape(-1, 2).T, expected)
    assert_array_equal(on_core(lambda z, x: ae.Abs(z, x, 100), a, x)[0], np.sqrt(a * a + b * b))


def test_complex_casts_go_part_by_part():
    x = np.random.default_rng(0).standard_normal(80).astype(F32)
    assert_array_equal(cast(x.view(C64), C32, Mode.CAST_RINT).view(F16), x.astype(F16))
    assert_array_equal(cast(x.astype(F16).view(C32), C64, Mode.CAST_NONE).view(F32), x.astype(F16))
    assert_array_equal(cast(x.view(C64), C64, Mode.CAST_FLOOR).view(F32), np.floor(x))


@pytest.mark.parametrize("dtype", [S4, E2M1], ids=str)
def test_a_launch_packs_its_4_bit_arrays(dtype, capsys):
    x = np.resize([1, -2, 3, 4, -6], (3, 21)).astype(dtype)
    raw, y = np.zeros(32, np.uint8), np.zeros((21, 3), dtype)

    def kernel(x, raw, y):
        tile = ae.LocalTensor(ae.TPosition.VECIN, 0, 64, dtype)
        ae.DataCopyPad(tile, x, (1, 32, 0, 0))
        ae.PipeBarrier(ae.PIPE_ALL)
        tile.SetValue(3, tile.GetValue(1))
        ae.DumpTensor(tile, 0, 5)
        ae.PipeBarrier(ae.PIPE_ALL)
        ae.DataCopy(raw, tile.ReinterpretCast(np.uint8), 32)
        ae.DataCopyPad(y, tile, (1, 32, 0, 0))

    ae.launch(kernel, x, raw, y.T)
    x[0, 3] = -2
    assert_array_equal(y.T.astype(F32), x.astype(F32))
    assert_array_equal(raw[:31], pairs(x.ravel()[:62]))
    assert [float(each) for each in capsys.readouterr().out.split("[")[1][:-2].split(",")] == [1, -2, 3, -2, -6]


def test_torch_tensors_keep_their_types():
    torch = pytest.importorskip("torch")
    x, z = torch.tensor([1.5, -448.0]).to(torch.float8_e4m3fn), torch.zeros(2, dtype=torch.complex64)

    def kernel(x, z):
        assert x.dtype == ml_dtypes.float8_e4m3fn
        z.SetValue(1, complex(x.GetValue(0), x.GetValue(1)))

    ae.launch(kernel, x, z)
    assert z.tolist() == [0, 1.5 - 448j]
