import contextlib
import threading

import numpy as np
import pytest
from harness import A310P, A910, A950, on_core
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import ascend_emu as ae


@ae.kernel
def scale(x, y, tile, tiles, factor=2.0):
    pipe = ae.TPipe()
    inq, outq = ae.TQue(ae.TPosition.VECIN, 1), ae.TQue(ae.TPosition.VECOUT, 1)
    pipe.InitBuffer(inq, 2, tile * 4)
    pipe.InitBuffer(outq, 2, tile * 4)
    for i in range(tiles):
        at = (ae.GetBlockIdx() * tiles + i) * tile
        src = inq.AllocTensor(np.float32)
        ae.DataCopy(src, x[at], tile)
        inq.EnQue(src)
        src, dst = inq.DeQue(np.float32), outq.AllocTensor(np.float32)
        ae.Muls(dst, src, factor, tile)
        outq.EnQue(dst)
        inq.FreeTensor(src)
        dst = outq.DeQue(np.float32)
        ae.DataCopy(y[at], dst, tile)
        outq.FreeTensor(dst)


def assert_still_works():
    x, y = np.arange(128, dtype=np.float32), np.zeros(128, np.float32)
    ae.launch(scale, x, y, 32, 2, block_dim=2)
    assert_array_equal(y, 2 * x)


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("check", [True, False, "warn"])
def test_any_number_of_threads_gives_the_answer(threads, check):
    x = np.random.default_rng(0).random(1 << 19, np.float32)
    y = np.zeros_like(x)
    ae.launch(scale, x, y, 2048, 16, block_dim=16, threads=threads, check=check)
    assert_array_equal(y, 2 * x)


def test_a_stream_longer_than_a_chunk():
    x = np.arange(8 * 3000, dtype=np.float32)
    y = np.zeros_like(x)
    ae.launch(scale, x, y, 8, 3000)
    assert_array_equal(y, 2 * x)


def test_launches_from_several_threads_do_not_mix():
    x, results = np.arange(8 * 600, dtype=np.float32), np.zeros((4, 8 * 600), np.float32)
    threads = [threading.Thread(target=ae.launch, args=(scale, x, results[k], 8, 600, k)) for k in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_array_equal(results, np.arange(4)[:, None] * x)


def test_strided_arrays_are_read_and_written_in_place():
    x, y = np.arange(128, dtype=np.float32)[::-2], np.zeros((64, 2), np.float32)
    ae.launch(scale, x, y[:, 1], 64, 1)
    assert_array_equal(y, np.stack([0 * x, 2 * x], 1))


def test_a_strided_view_given_twice_is_one_piece_of_memory():
    def kernel(a, b):
        a.SetValue(0, 5)
        b.SetValue(1, b.GetValue(0) + 1)

    whole = np.zeros(8, np.int32)
    ae.launch(kernel, whole[::2], whole[::2])
    assert_array_equal(whole, [5, 0, 6, 0, 0, 0, 0, 0])


def test_a_strided_view_may_overlap_another_argument_where_nothing_is_written():
    whole = np.zeros(8, np.int32)
    ae.launch(lambda a, b: (a.SetValue(1, 5), b.SetValue(3, 6)), whole[:4], whole[::2])
    assert_array_equal(whole, [0, 5, 0, 0, 0, 0, 6, 0])


@pytest.mark.parametrize("a, b", [(np.s_[:], np.s_[::2]), (np.s_[::2], np.s_[:]), (np.s_[:6:2], np.s_[::2])])
def test_a_write_that_a_strided_view_would_miss_is_refused(a, b):
    whole = np.zeros(8, np.int32)
    with pytest.raises(ae.InputError, match="memory that b shares with a"):
        ae.launch(lambda a, b: a.SetValue(0, 5), whole[a], whole[b])


def test_a_write_to_a_view_that_repeats_an_element_is_refused():
    repeated = np.lib.stride_tricks.as_strided(np.zeros(1, np.int32), (8,), (0,))
    with pytest.raises(ae.InputError, match="a shares with itself"):
        ae.launch(lambda a: a.SetValue(0, 5), repeated)


def test_a_mask_is_not_dropped_in_silence():
    with pytest.raises(ae.InputError, match="a is a masked array"):
        ae.launch(lambda a: None, np.ma.array([1, 2], mask=[0, 1]))


def test_torch_tensors_are_written_in_place():
    torch = pytest.importorskip("torch")
    x, y = torch.arange(64.0), torch.zeros(64)
    ae.launch(scale, x, y, 64, 1)
    assert torch.equal(y, 2 * x)


def test_a_read_only_array_is_not_written():
    y = np.zeros(64, np.float32)
    y.flags.writeable = False
    with pytest.raises(ae.KernelFault, match="read-only"):
        ae.launch(scale, y + 1, y, 64, 1, check=False)
    assert not y.any()


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt, AttributeError])
def test_an_exception_in_a_kernel_comes_out_and_leaves_the_emulator_usable(error):
    def kernel():
        ae.SetMaskCount()
        ae.SyncAll()
        if ae.GetBlockIdx() == 1:
            raise error
        ae.SyncAll()

    with pytest.raises(error):
        ae.launch(kernel, block_dim=3)
    assert_still_works()


def test_fresh_ub_is_not_zeros_nor_the_last_kernels():
    def kernel(y):
        ae.DataCopy(y, ae.LocalTensor(ae.TPosition.VECOUT, 0, 32, np.float32), 32)

    first, second = np.zeros((2, 32), np.float32)
    ae.launch(kernel, first, check=False)
    assert_still_works()
    ae.launch(kernel, second, check=False)
    assert first.all()
    assert_array_equal(first, second)


def test_values_read_back_steer_the_kernel():
    def body(counts, y):
        assert type(counts.GetValue(0)) is int
        ae.Duplicate(y, 1.5, counts.GetValue(1))
        assert type(y.GetValue(0)) is np.float16
        y.SetValue(15, y.GetValue(0) * 2)

    y = on_core(body, np.int32([0, 3]), np.zeros(16, np.float16))[1]
    assert_array_equal(y, [1.5] * 3 + [0] * 12 + [3])


WILD = st.one_of(
    st.integers(-70, 300), st.sampled_from([2**k + d for k in (15, 16, 18, 31, 32, 42, 62, 64) for d in (-1, 0)])
)
WILD = st.one_of(st.integers(0, 8), WILD, WILD.map(lambda n: -n))
STRAY_CALLS = [
    lambda t, g, a, b, c, d: ae.Adds(t[a], t[b], 1, c),
    lambda t, g, a, b, c, d: ae.Adds(t[a], t, 1, 64, b, (c, 1, d, 8)),
    lambda t, g, a, b, c, d: ae.DataCopy(t[a], g[b], c),
    lambda t, g, a, b, c, d: ae.DataCopy(g[a], t, (b, c, 0, d)),
    lambda t, g, a, b, c, d: ae.DataCopyPad(g[a], t[b], (2, c, 0, d)),
    lambda t, g, a, b, c, d: ae.DataCopyPad(t, g[a], (b, c, d, 0)),
    lambda t, g, a, b, c, d: ae.DataCopy(t[a], g, ae.NdDmaParams(([b, 1], [1, c], [c, d]))),
    lambda t, g, a, b, c, d: (g.SetValue(a, 1), t.SetValue(b, 1), g.GetValue(c), t.GetValue(d)),
    lambda t, g, a, b, c, d: ae.Silu(t[a], t[b], c),
]


@pytest.mark.filterwarnings("ignore::ascend_emu.KernelWarning")
@settings(max_examples=600)
@given(st.sampled_from(STRAY_CALLS), st.tuples(WILD, WILD, WILD, WILD), st.sampled_from([True, False, "warn"]))
def test_no_address_escapes_into_the_process(call, numbers, check):
    around = np.zeros(3 * 256, np.float32)

    def kernel(g):
        t = ae.LocalTensor(ae.TPosition.VECCALC, 1024, 256, np.float32)
        ae.Duplicate(t, 1, 256)
        ae.PipeBarrier(ae.PIPE_ALL)
        call(t, g, *numbers)

    with contextlib.suppress(ae.KernelFault):
        ae.launch(kernel, around[256:512], check=check)
    assert not around[:256].any()
    assert not around[512:].any()


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize(
    "stray",
    [
        lambda t, g: ae.DataCopy(g[60], t, 8),
        lambda t, g: ae.DataCopy(t, g[-8], 8),
        lambda t, g: ae.Duplicate(t[1 << 20], 0, 8),
        lambda t, g: ae.Duplicate(t, 0, 1 << 20),
    ],
)
def test_leaving_ub_or_an_array_is_a_fault_even_unchecked(stray, check):
    def kernel(g):
        t = ae.LocalTensor(ae.TPosition.VECCALC, 0, 64, np.float32)
        ae.Duplicate(t, 0, 64)
        ae.PipeBarrier(ae.PIPE_ALL)
        stray(t, g)

    with pytest.raises(ae.KernelFault) as raised:
        ae.launch(kernel, np.zeros(64, np.float32), check=check)
    [fault] = raised.value.faults
    assert (fault.kind, fault.file, fault.line) == ("bounds", __file__, stray.__code__.co_firstlineno)


@pytest.mark.parametrize(
    "chip, body, words",
    [
        (A950, lambda t: t.__setitem__(0, 1), "SetValue"),
        (A950, lambda t: bool(t[0]), "GetValue"),
        (A950, lambda t: t[0:8], "only a start"),
        (A950, lambda t: ae.Abs(t, np.zeros(8, np.float32), 8), "not this ndarray"),
        (A950, lambda t: ae.Abs(t, t, 7.5), "whole number"),
        (A950, lambda t: ae.Abs(t, t.ReinterpretCast(np.float16), 8), "one type"),
        (A910, lambda t: ae.Neg(t, t, 8), "2201 has no Neg"),
        (A910, lambda t: ae.vector_function(lambda: None)(), "no vector registers"),
        (A310P, lambda t: ae.DataCopyPad(t, t, (1, 4, 0, 0)), "2002 has no DataCopyPad"),
    ],
)
def test_misuse_says_what_is_wrong(chip, body, words):
    with pytest.raises(ae.KernelFault, match=words):
        on_core(body, np.zeros(8, np.float32), chip=chip)


@pytest.mark.parametrize(
    "options, words",
    [
        ({"chip": "Ascend1"}, "choose from Ascend950PR"),
        ({"block_dim": 0}, "block_dim"),
        ({"threads": 0}, "threads"),
        ({"check": "yes"}, "check must be"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(ae.InputError, match=words):
        ae.launch(lambda: None, **options)


def test_the_wrong_number_of_arguments():
    with pytest.raises(ae.InputError, match="scale cannot take"):
        ae.launch(scale, 1)


def test_a_primitive_outside_a_kernel():
    with pytest.raises(ae.EmulatorError, match="inside a kernel"):
        ae.GetBlockIdx()


def test_chips_by_any_letter_case_with_overrides():
    chip = ae.chip("ascend950pr", cores=56)
    assert (chip.name, chip.cores, chip.ub_bytes, chip.arch) == ("Ascend950PR", 56, 253952, 3510)
