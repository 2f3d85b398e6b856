"""The checks that go by what a core does, and so need nothing of a kernel's language."""

import numpy as np
import pytest
from check.kit import faults
from cpp.sources import ASCENDC, Source, needs_clang

import ascend_emu as ae

pytestmark = needs_clang

SOURCE = Source(
    """
template <class T> __aicore__ GlobalTensor<T> In(GM_ADDR at) {
    GlobalTensor<T> made;
    made.SetGlobalBuffer((__gm__ T*)at);
    return made;
}
__aicore__ void Flush(GlobalTensor<int32_t> line) {
    DataCacheCleanAndInvalid<int32_t, CacheLine::SINGLE_CACHE_LINE, DcciDst::CACHELINE_OUT>(line);
}

KERNEL hand_over(GM_ADDR data, GM_ADDR flag, GM_ADDR out, int writer, int turns) {
    LocalTensor<float> tile(TPosition::VECCALC, 0, 8);
    auto flags = In<int32_t>(flag);
    if (GetBlockIdx() == writer) {
        Duplicate(tile, 7.0f, 8);
        PipeBarrier<PIPE_ALL>();
        DataCopy(In<float>(data), tile, 8);
        PipeBarrier<PIPE_ALL>();
        flags.SetValue(0, 1);
        Flush(flags);
        return;
    }
    for (int turn = 0; turn != turns && *(volatile __gm__ int32_t*)flag == 0; ++turn) Flush(flags);
    DataCopy(tile, In<float>(data), 8);
    PipeBarrier<PIPE_ALL>();
    DataCopy(In<float>(out), tile, 8);
}

KERNEL scalar_tail(GM_ADDR x, GM_ADDR y, int slip) {
    LocalTensor<float> whole(TPosition::VECCALC, 0, 16), tail(TPosition::VECCALC, 64, 8);
    DataCopy(whole, In<float>(x), 16);
    PipeBarrier<PIPE_ALL>();
    for (int k = 0; k < 8; ++k) tail.SetValue(k, whole.GetValue(3 - slip + k));
    DataCopy(In<float>(y), whole, 8);
    DataCopy(In<float>(y)[3], tail, 8); // tail
    printf("done");
}

__simd_vf__ void Hash(__ubuf__ uint32_t* dst, uint64_t seed) {
    Reg::RegTensor<uint32_t> v;
    Reg::MaskReg all = Reg::CreateMask<uint32_t>();
    for (uint16_t i = 0; i < 4; ++i) {
        Reg::Duplicate(v, uint32_t((seed + i) * seed & 0xFFFFFF));
        Reg::StoreAlign(dst + 64 * i, v, all);
    }
}
KERNEL hashes(GM_ADDR y, uint64_t seed) {
    LocalTensor<uint32_t> tile(TPosition::VECCALC, 0, 256);
    asc_vf_call<Hash>((__ubuf__ uint32_t*)tile.GetPhyAddr(), seed);
    PipeBarrier<PIPE_ALL>();
    DataCopy(In<uint32_t>(y), tile, 256);
}
""",
    ASCENDC,
)


@pytest.mark.parametrize("writer", [0, 1])
@pytest.mark.parametrize(("turns", "kinds"), [(-1, set()), (1, {"race"})])
def test_a_read_is_a_poll_only_if_the_core_waits(writer, turns, kinds):
    data, out = np.zeros((2, 8), np.float32)
    found = faults(SOURCE.hand_over, data.copy(), np.zeros(16, np.int32), out, writer, turns, block_dim=2)
    assert {each.kind for each in found} == kinds
    assert kinds or (out == 7).all()


@pytest.mark.parametrize("slip", [0, 1])
def test_a_tail_must_agree_on_any_data(slip, capsys):
    found = faults(SOURCE.scalar_tail, np.ones(16, np.float32), np.ones(11, np.float32), slip)
    assert [each.line for each in found] == [SOURCE.line("tail")] * slip
    assert capsys.readouterr().out.count("done") == 1


def test_an_unsigned_product_in_a_vector_function_wraps():
    seed = 0x123456789ABCDEF
    ae.launch(SOURCE.hashes, y := np.zeros(256, np.uint32), seed)
    assert y[::64].tolist() == [(seed + i) * seed & 0xFFFFFF for i in range(4)]
