"""The instructions that move elements within UB, against NumPy's indexing."""

import numpy as np
import pytest
from harness import A310P, A910, A950, on_core
from hypothesis import given
from hypothesis import strategies as st
from membase.model import data, faults_of, result_strides, same, seeds, source_strides, walks

import ascend_emu as ae

WORDS = st.sampled_from(["float16", "uint16", "float32", "int32"])
ANY_WIDTH = st.sampled_from(["int8", "float16", "float32", "int64"])
TO_NHWC, TO_NCHW = ae.TransposeType.TRANSPOSE_NCHW2NHWC, ae.TransposeType.TRANSPOSE_NHWC2NCHW


@given(draw=st.data(), seed=seeds, dtype=ANY_WIDTH, stride=st.integers(8, 20), base=st.integers(0, 9))
def test_gather_and_scatter_count_bytes(draw, seed, dtype, stride, base):
    width = np.dtype(dtype).itemsize
    lanes = min(256 // width, 128)
    walk = draw.draw(walks(lanes, ("count",)) if width == 1 else walks(lanes))
    x, gathered, scattered = (data(seed + k, dtype) for k in range(3))
    order = np.random.default_rng(seed).permutation(len(x) - base)[: 5 * lanes]

    def body(gathered, scattered, x, offsets):
        walk.call(ae.Gather, gathered, x, offsets, base * width, tail=[stride])
        walk.call(ae.Scatter, scattered, x, offsets, base * width, tail=[stride])

    actual = on_core(body, gathered, scattered, x, (order * width).astype("uint32"))
    for repeat, (active, dense) in enumerate(zip(walk.repeats, walk.indices(dtype, 1, stride, lanes), strict=True)):
        indexed = base + order[repeat * lanes + active]
        gathered[dense], scattered[indexed] = x[indexed], x[dense]
    same(np.stack(actual[:2]), [gathered, scattered])


@pytest.mark.parametrize(
    ("offset", "kind", "words"),
    [(6, "alignment", "leads to byte 6"), (256, "bounds", "src needs bytes 0 to 260"), (2**32 - 4, "bounds", "leaves")],
)
def test_a_bad_offset_is_a_fault(offset, kind, words):
    x, offsets = np.ones(64, "float32"), np.array([0, offset], "uint32")
    [fault] = faults_of(lambda: on_core(lambda d, x, o: ae.Gather(d, x, o, 0, 2), x, x, offsets, chip=A910))
    assert fault[0] == kind
    assert words in fault[1]


@pytest.mark.parametrize(
    "call",
    [
        lambda x, offsets: ae.Gather(x, x, offsets, 0, 8),
        lambda x, offsets: ae.Gatherb(x, x, offsets, 1),
        lambda x, offsets: ae.Brcb(x, x, 1),
        lambda x, offsets: ae.Interleave(x, x[32], x, x[64], 16),
        lambda x, offsets: ae.MrgSort(x, (x, x[64]), ([4, 4], False, 3, 1)),
    ],
)
def test_some_cannot_work_in_place(call):
    faults = faults_of(lambda: on_core(call, np.ones(128, "float32"), np.zeros(8, "uint32")))
    assert [kind for kind, _ in faults] == ["overlap"]


@given(seed=seeds, dtype=ANY_WIDTH, repeats=st.integers(1, 5), strides=result_strides)
def test_blocks_are_gathered_or_filled(seed, dtype, repeats, strides):
    x, gathered, filled = (data(seed + k, dtype) for k in range(3))
    per_block, order = 32 // x.itemsize, np.random.default_rng(seed).integers(0, 100, 40, "uint32")

    def body(gathered, filled, x, offsets):
        ae.Gatherb(gathered, x, offsets, repeats, ae.GatherRepeatParams(*strides))
        ae.Brcb(filled, x, repeats, ae.BrcbRepeatParams(*strides))

    actual = on_core(body, gathered, filled, x, order * 32)
    for k in range(8 * repeats):
        block = k // 8 * strides[1] + k % 8 * strides[0]
        gathered.reshape(-1, per_block)[block] = x.reshape(-1, per_block)[order[k]]
        filled.reshape(-1, per_block)[block] = x[k]
    same(np.stack(actual[:2]), [gathered, filled])


@given(draw=st.data(), seed=seeds, dtype=WORDS, to=result_strides, source=source_strides)
def test_copy(draw, seed, dtype, to, source):
    dst, x = data(seed, dtype), data(seed + 1, dtype)
    lanes = 256 // x.itemsize
    walk, params = draw.draw(walks(lanes, ("length", "bits", "counter"))), (to[0], source[0], to[1], source[1])
    if walk.form == "counter":  # the count is that of each repeat
        walk.mask, walk.repeatTime = min(walk.mask, 3 * lanes), 3
        walk.repeats = [np.arange(walk.mask)] * 3
    actual = on_core(lambda d, x: walk.call(ae.Copy, d, x, tail=[params]), dst, x, chip=A910)[0]
    for k, i in zip(walk.indices(dtype, *to, lanes), walk.indices(dtype, *source, lanes), strict=True):
        dst[k] = x[i]
    same(actual, dst)


def test_copy_of_bytes_by_count():
    x, expected = data(0, "uint8", 512), np.zeros(512, "uint8")
    actual = on_core(lambda d, x: ae.Copy(d, x, 300), expected, x)[0]
    expected[:300] = x[:300]
    same(actual, expected)


@given(
    draw=st.data(),
    dtype=st.sampled_from(["float16", "int16", "float32"]),
    first=st.integers(-99, 99),
    to=result_strides,
)
def test_create_vec_index(draw, dtype, first, to):
    dst = data(0, dtype)
    lanes = 256 // dst.itemsize
    walk = draw.draw(walks(lanes))
    adds_up = walk.form in ("count", "bits") or (walk.form == "length" and walk.mask >= lanes // 8)
    chip = draw.draw(st.sampled_from([A950, A910][: 1 + (adds_up and to[1] >= 8 * to[0])]))
    actual = on_core(lambda d: walk.call(ae.CreateVecIndex, d, first, tail=to), dst, chip=chip)[0]
    for repeat, (active, k) in enumerate(zip(walk.repeats, walk.indices(dtype, *to, lanes), strict=True)):
        dst[k] = first + repeat * lanes + active
    same(actual, dst)


@given(
    seed=seeds,
    dtype=WORDS,
    pattern=st.integers(0, 7),
    count=st.none() | st.integers(1, 200),
    repeats=st.integers(1, 4),
    strides=source_strides,
    apart=st.integers(0, 2),
)
def test_gather_mask(seed, dtype, pattern, count, repeats, strides, apart):
    dst, x, flags = data(seed, dtype), data(seed + 1, dtype), np.random.default_rng(seed).random(2048) < 0.4
    per_block, lanes, counts = 32 // x.itemsize, np.arange(count or 256 // x.itemsize), []

    def body(dst, x, bits):
        params = ae.GatherMaskParams(strides[0], repeats, strides[1], apart)
        counts.append(ae.GatherMask(dst, x, pattern or bits, count is not None, count or 0, params))

    actual = on_core(body, dst, x, np.packbits(flags, bitorder="little").view(f"u{x.itemsize}"), chip=A910)[0]
    fixed = lanes >= 0 if pattern == 7 else lanes % 2 == pattern - 1 if pattern < 3 else lanes % 4 == pattern - 3
    kept = []
    for repeat in range(repeats):
        chosen = lanes[fixed if pattern else flags[256 * apart * repeat + lanes]]
        kept += list(x[(repeat * strides[1] + chosen // per_block * strides[0]) * per_block + chosen % per_block])
    assert counts == [len(kept)]
    same(actual, [*kept, *dst[len(kept) :]])


def test_on_2002_gather_mask_counts_all_repeats():
    x, counts = np.arange(256, dtype="float32"), []
    actual = on_core(lambda x: counts.append(ae.GatherMask(x, x, 1, True, 151, (1, 1, 8, 0))), x, chip=A310P)[0]
    assert counts == [76]
    same(actual[:77], [*x[:151:2], 76])


@given(seed=seeds, dtype=ANY_WIDTH, half=st.integers(1, 300))
def test_interleave_and_its_inverse(seed, dtype, half):
    count = 2 * half
    a, b = data(seed, dtype, count), data(seed + 1, dtype, count)

    def body(a, b, *results):
        ae.Interleave(*results[:2], a, b, count)
        ae.DeInterleave(*results[2:4], a, b, count)
        ae.DeInterleave(*results[4:], a, count)

    actual, both = on_core(body, a, b, a, a, a, a, a[:half], a[:half])[2:], np.concatenate([a, b])
    same(np.concatenate(actual), np.concatenate([np.stack([a, b], 1).ravel(), both[::2], both[1::2], a[::2], a[1::2]]))


def test_transpose_may_work_in_place():
    x = data(0, "float16", 256).reshape(16, 16)
    same(on_core(lambda x: ae.Transpose(x, x), x, chip=A910)[0], x.T)


@given(seed=seeds, dtype=st.sampled_from(["int8", "float16", "float32"]), n=st.integers(1, 3), c=st.integers(1, 9))
def test_transpose_swaps_channels_and_pixels(seed, dtype, n, c):
    x, work = data(seed, dtype, n * c * 64).reshape(n, c, 2, 32), np.zeros(20 * 1024, "uint8")

    def body(nhwc, nchw, x, work):
        ae.Transpose(nhwc, x, work, ae.TransposeParamsExt(n, c, 2, 32, TO_NHWC))
        ae.Transpose(nchw, nhwc, work, ae.TransposeParamsExt(n, c, 2, 32, TO_NCHW))

    nhwc, nchw, *_ = on_core(body, x, np.zeros_like(x), x, work, chip=A910, check=False)
    same(nhwc.ravel(), x.transpose(0, 2, 3, 1).ravel())
    same(nchw, x)


@given(
    seed=seeds,
    dtype=st.sampled_from(["uint8", "float16", "int32"]),
    params=st.tuples(st.booleans(), st.booleans(), st.integers(1, 3), st.integers(0, 2), st.integers(0, 2)),
    way=st.sampled_from(["tensors", "pointers", "addresses", "table"]),
)
def test_trans_data_to_5hd(seed, dtype, params, way):
    rng, width = np.random.default_rng(seed), np.dtype(dtype).itemsize
    dst, x = (data(seed + k, dtype).reshape(-1, 32 // width) for k in range(2))
    to, source = rng.permutation(32)[:16] * 5, rng.integers(0, 150, 16)

    def body(dst, x, table):
        lists = [[each[int(block) * 32 // width] for block in blocks] for each, blocks in ((dst, to), (x, source))]
        if way != "tensors":
            lists = [
                [row.GetPhyAddr() if way == "pointers" else int(row.GetPhyAddr()) for row in rows] for rows in lists
            ]
        if way == "table":
            for k, address in enumerate(lists[0] + lists[1]):
                table.SetValue(k, address)
            lists = [table, table[16]]
        ae.TransDataTo5HD(*lists, params, **({"dtype": dtype} if way in ("addresses", "table") else {}))
        ae.PipeBarrier(ae.PIPE_V)
        ae.Duplicate(table.ReinterpretCast("uint32"), 0, 64)

    actual = on_core(body, dst, x, np.zeros(32, "uint64"), chip=A910)[0]
    to_high, from_high, repeats, to_stride, stride = params
    for repeat in [1] if repeats == 1 else range(repeats):
        rows = x[source + repeat * stride]
        if width == 1:
            dst[to + repeat * to_stride, 16 * to_high : 16 * to_high + 16] = rows[:, 16 * from_high :][:, :16].T
        else:
            dst[to + repeat * to_stride] = rows.T.reshape(16, -1)
    same(actual, dst)


def record_type(dtype):
    return np.dtype({"names": ["score", "index"], "formats": [dtype, "u4"], "offsets": [0, 4], "itemsize": 8})


def scores(seed, dtype, count):
    """With many ties, and no NaN."""
    return np.nan_to_num(np.rint(data(seed, dtype, count)), posinf=np.inf, neginf=-np.inf)


@given(seed=seeds, dtype=st.sampled_from(["float16", "float32"]), repeats=st.integers(1, 6))
def test_sort32_is_descending_and_stable(seed, dtype, repeats):
    x, labels = scores(seed, dtype, 32 * repeats), data(seed, "uint32", 32 * repeats)
    dst = np.zeros(len(x), record_type(dtype))
    actual = on_core(lambda *t: ae.Sort32(*t, repeats), dst.view(dtype), x, labels, chip=A910)[0].view(dst.dtype)
    order = (np.argsort(-x.reshape(-1, 32), kind="stable") + 32 * np.arange(repeats)[:, None]).ravel()
    same(actual["score"], x[order])
    same(actual["index"], labels[order])


def sorted_lists(seed, dtype, lengths):
    records = np.zeros(sum(lengths), record_type(dtype))
    records["score"] = np.concatenate([-np.sort(-scores(seed + k, dtype, n)) for k, n in enumerate(lengths)])
    records["index"] = np.arange(len(records))
    return records


@given(
    seed=seeds,
    dtype=st.sampled_from(["float16", "float32"]),
    lengths=st.lists(st.integers(1, 50), min_size=2, max_size=4),
    suspends=st.booleans(),
)
def test_mrg_sort(seed, dtype, lengths, suspends):
    records, ends, counts = sorted_lists(seed, dtype, lengths), np.cumsum(lengths), []

    def body(dst, src):
        lists = [src[int(end - n) * 8 // src.dtype.itemsize] for end, n in zip(ends, lengths, strict=True)]
        ae.MrgSort(dst, ae.MrgSortSrcList(*lists), ae.MrgSort4Info(lengths, suspends, 2 ** len(lengths) - 1, 1))
        counts.extend(ae.GetMrgSortResult() if suspends else ())

    actual = on_core(body, np.zeros_like(records.view(dtype)), records.view(dtype))[0].view(records.dtype)
    order = np.argsort(-records["score"], kind="stable")
    if suspends:
        order = order[: np.flatnonzero(np.isin(order, ends - 1))[0] + 1]
    same(actual["index"], [*order, *[0] * (len(records) - len(order))])
    assert not suspends or counts == np.bincount(np.searchsorted(ends, order, "right"), minlength=4).tolist()


def test_mrg_sort_repeats_over_adjacent_lists():
    records = sorted_lists(0, "float32", [10] * 12)

    def body(dst, src):
        ae.MrgSort(dst, [src[20 * k] for k in range(4)], ([10] * 4, False, 15, 3))

    actual = on_core(body, records.view("float32"), records.view("float32"))[0].view(records.dtype)
    same(actual["index"].reshape(3, 40), np.argsort(-records["score"].reshape(3, 40), kind="stable") + np.c_[0:120:40])


@pytest.mark.parametrize("chip", [A910, A950])
@pytest.mark.parametrize("by_block", [False, True])
@pytest.mark.parametrize("mask", [100, [2**64 - 1, 2**36 - 1]])
def test_bilinear_interpolation(chip, by_block, mask):
    x, weights = data(0, "float16", 1024, 0), data(1, "float16", 48, 0)
    order, dst = np.random.default_rng(0).integers(0, 64, 48, "uint32"), np.zeros((2, 256), "float16")

    def body(dst, x, offsets, weights, work):
        ae.BilinearInterpolation(dst, x, offsets, weights, mask, 3, by_block, 1, 256, 2, work)

    actual = on_core(body, dst, x, order * 32, weights, np.zeros(4096, "uint8"), chip=chip)[0]
    factors = weights if by_block else np.repeat(weights[:6], 8)
    terms = (x.reshape(-1, 16)[order] * factors[:, None]).reshape(2, 3, 128)
    dst[:, :100] = (terms[:, 0] + terms[:, 1] + terms[:, 2])[:, :100]
    same(actual, dst)


def test_bilinear_interpolation_in_registers_needs_no_scratch():
    def body(dst, ones, offsets):
        ae.LocalTensor(ae.TPosition.VECCALC, 32768, ae.GetChip().ub_bytes - 32768, np.uint8)
        ae.BilinearInterpolation(dst, ones, offsets, ones, 128, 150, False, 1, 128, 2, offsets)

    actual = on_core(body, np.zeros(256, "float16"), np.ones(304, "float16"), np.zeros(2400, "uint32"))[0]
    assert (actual == 150).all()


@pytest.mark.parametrize("call", [ae.Gather, ae.Scatter])
def test_a_move_in_place_names_its_source(call):
    x, offsets = np.ones(8, np.float32), np.arange(0, 32, 4, dtype=np.uint32)
    ((kind, message),) = faults_of(lambda: on_core(lambda x, at: call(x, x, at, 0, 8), x, offsets))
    assert kind == "overlap" and "the destination overlaps src" in message
