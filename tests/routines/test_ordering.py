"""Sorting against NumPy's stable sort, and Philox against its published answers."""

import ml_dtypes
import numpy as np
import pytest
from harness import A910, A950, bits, on_core

import ascend_emu as ae

BOTH = pytest.mark.parametrize("chip", [A910, A950])
FLOATS = pytest.mark.parametrize("dtype", [np.float16, np.float32])


def with_ties(shape, dtype):
    return np.random.default_rng(0).integers(1, 200, shape).astype(dtype) - dtype(100.5)


@BOTH
@FLOATS
@pytest.mark.parametrize("repeats, whole", [(1, True), (2, True), (5, True), (16, True), (87, True), (3, False)])
def test_concat_sort_extract(chip, dtype, repeats, whole):
    x, index = with_ties(32 * repeats, dtype), np.arange(32 * repeats, dtype=np.uint32)
    records = np.zeros(8 * len(x) // x.itemsize, dtype)

    def body(values, order, src, indices, merged, tmp):
        assert ae.GetSortLen(len(x), dtype) == merged.GetSize()
        ae.Concat(concat := tmp[0], src, tmp, 2 * repeats)
        ae.Sort(merged, concat, indices, tmp, repeats, isFullSort=whole)
        ae.Extract(values, order, merged, repeats)

    values, order, *_ = on_core(body, x, index, x, index, records, records, chip=chip)
    expected = np.lexsort((-x, index // (len(x) if whole else 32)))
    np.testing.assert_array_equal(order, expected)
    np.testing.assert_array_equal(values, x[expected])


@BOTH
def test_a_suspended_merge_says_what_it_took(chip):
    first, second, taken = np.float32([9, 0, 7, 0, 5, 0, 3, 0]), np.float32([8, 0, 2, 0, 1, 0, 0, 0]), [0] * 4

    def body(dst, a, b):
        ae.MrgSort(dst, ae.MrgSortSrcList(a, b), [4, 4, 0, 0], taken, 0b11, 1, isExhaustedSuspension=True)

    merged, *_ = on_core(body, np.zeros(16, np.float32), first, second, chip=chip)
    assert (merged[:10:2].tolist(), taken) == ([9, 8, 7, 5, 3], [4, 1, 0, 0])


@pytest.mark.parametrize("descends", [False, True])
@pytest.mark.parametrize("dtype", [np.int8, np.uint16, ml_dtypes.bfloat16, np.float32, np.int64])
def test_sort_of_any_type_is_stable(dtype, descends):
    random, width = np.random.default_rng(1), np.dtype(dtype).itemsize
    x = random.choice(np.frombuffer(random.bytes(90 * width), dtype), 333)
    x[[each != each for each in x.tolist()]] = 1
    x[:4] = np.array([0, -0.0, 0, -0.0]).astype(dtype)
    labels, config = random.integers(0, 2**40, 333), ae.SortConfig(ae.SortType.RADIX_SORT, descends)

    def body(alone, values, positions, relabelled, src, given, tmp):
        ae.Sort(alone, src, 333, config=config)
        ae.Sort(values, positions, src, tmp, 333, config=config)
        ae.Sort(values, relabelled, src, given, 333, config=config)

    arrays = x, x, np.zeros(333, np.uint32), labels, x, labels, np.zeros(8192, np.uint8)
    alone, values, positions, relabelled, *_ = on_core(body, *arrays)
    expected = sorted(range(333), key=x.tolist().__getitem__, reverse=descends)
    np.testing.assert_array_equal([positions, relabelled], [expected, labels[expected]])
    np.testing.assert_array_equal([bits(alone), bits(values)], [bits(x[expected])] * 2)


@BOTH
@FLOATS
@pytest.mark.parametrize("largest, small", [(True, False), (False, False), (True, True)])
def test_top_k_sorts_the_padding_too(chip, dtype, largest, small):
    inner, n = (32, 30) if small else (160, 150)
    x, finished = with_ties((3, inner), dtype), np.array([False, not small, False])
    values = np.zeros((3, 5 if small else 32 // x.itemsize), dtype)

    def body(best, where, src, done):
        info, mode = ae.TopKInfo(3, inner, n), ae.TopKMode(small)
        ae.TopK(best, where, src, None, done, 5, ae.TopkTiling(), info, largest, isHasfinish=True, topkMode=mode)

    best, where, *_ = on_core(body, values, np.zeros((3, 5 if small else 8), np.int32), x, finished, chip=chip)
    expected = np.argsort(-x if largest else x, kind="stable")[:, :5]
    np.testing.assert_array_equal(best[:, :5], np.take_along_axis(x, expected, 1))
    np.testing.assert_array_equal(where[:, :5], np.where(finished[:, None], n, expected))


def philox(key, counter, count, dtype=np.uint32, size=None, rounds=10):
    words = [counter >> 32 * k & 0xFFFFFFFF for k in range(4)]
    return on_core(lambda dst: ae.PhiloxRandom(dst, key, words, count, Rounds=rounds), np.zeros(size or count, dtype))[
        0
    ]


@pytest.mark.parametrize(
    "rounds, word, expected",
    [
        (10, 0, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        (10, 0xFFFFFFFF, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
        (7, 0, [0x5F6FB709, 0x0D893F64, 0x4F121F81, 0x4F730A48]),
    ],
)
def test_philox_gives_the_known_answers_of_random123(rounds, word, expected):
    assert philox([word] * 2, (2**128 - 1) * bool(word), 4, rounds=rounds).tolist() == expected


def test_philox_floats_are_those_of_the_manual():
    y = philox([0, 0], 0, 1024, np.float32)
    np.testing.assert_array_equal(
        y[[0, 1, 2, -2, -1]], np.float32([0.31179297, 0.8263413, 0.6849456, 0.29894042, 0.96700084])
    )


def test_the_philox_counter_carries_and_strides():
    start = 2**96 - 70
    stream = philox([1, 2], start, 1001)
    for step in (69, 70, 200):
        np.testing.assert_array_equal(stream[4 * step :][:4], philox([1, 2], start + step, 4))
    strided = philox([1, 2], start, ae.PhiloxRandomParams(20, 50, 12), size=600)
    np.testing.assert_array_equal(strided.reshape(50, 12), stream[:1000].reshape(50, 20)[:, :12])
