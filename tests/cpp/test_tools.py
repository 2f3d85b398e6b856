"""Faults, the debugger and estimates speak of C++."""

import struct

import numpy as np
import pytest
from cpp.sources import ASCENDC, Source, fault_of, needs_clang

import ascend_emu as ae
from ascend_emu.cpp.source.spelling import call_at, in_cpp
from ascend_emu.debug import info

pytestmark = needs_clang

SOURCE = Source(
    """
constexpr uint32_t TILE = 128;
enum class Mode : uint8_t { Plain, Scaled };
struct Tiling { uint32_t tiles; float scale; };

__simd_callee__ inline void Twice(Reg::RegTensor<float>& v, Reg::MaskReg& mask) {
    Reg::Add(v, v, v, mask);  // twice
}

template <class T, int DEPTH> class Scaler {
public:
    __aicore__ void Init(GM_ADDR x, GM_ADDR y, const Tiling* given) {
        tiling = given;
        xGm.SetGlobalBuffer((__gm__ T*)x + GetBlockIdx() * TILE * tiling->tiles);
        yGm.SetGlobalBuffer((__gm__ T*)y + GetBlockIdx() * TILE * tiling->tiles);
        pipe.InitBuffer(in, DEPTH, TILE * sizeof(T));
        pipe.InitBuffer(out, DEPTH, TILE * sizeof(T));
    }
    __aicore__ void Process() {
        for (uint32_t tile = 0; tile < tiling->tiles; ++tile) {
            done = tile * TILE;
            LocalTensor<T> xLocal = in.template AllocTensor<T>();
            DataCopy(xLocal, xGm[done], TILE);  // copy in
            in.EnQue(xLocal);
            Compute(tile);  // call
        }
    }

private:
    __aicore__ void Compute(uint32_t tile) {
        LocalTensor<T> xLocal = in.template DeQue<T>(), yLocal = out.template AllocTensor<T>();
        int later;
        {
            struct { uint16_t low, high; half third; } parts{7, uint16_t(40000 + tile), half(0.5)};
            int64_t shape[3] = {2, -3, tile}, *rest = shape + 1;
            __ubuf__ int32_t* words = (__ubuf__ int32_t*)xLocal.GetPhyAddr();
            Muls(yLocal, xLocal, tiling->scale, TILE);  // scale
        }
        PipeBarrier<PIPE_V>();  // barrier
        __ubuf__ T* y = (__ubuf__ T*)yLocal.GetPhyAddr();
        __VEC_SCOPE__ {  // scope
            Reg::RegTensor<T> lanes;
            uint32_t left = TILE;
            for (uint16_t i = 0; i < TILE / 64; ++i) {
                Reg::MaskReg mask = Reg::UpdateMask<T>(left);
                Reg::LoadAlign(lanes, y + i * 64);
                Twice(lanes, mask);  // callee
                Reg::StoreAlign(y + i * 64, lanes, mask);  // store
            }
        }
        out.EnQue(yLocal);
        in.FreeTensor(xLocal);
        yLocal = out.template DeQue<T>();
        DataCopy(yGm[done], yLocal, TILE);
        out.FreeTensor(yLocal);
    }

    TPipe pipe;
    TQue<TPosition::VECIN, DEPTH> in;
    TQue<TPosition::VECOUT, DEPTH> out;
    GlobalTensor<T> xGm, yGm;
    const Tiling* tiling;
    uint32_t done;
    Mode mode = Mode::Scaled;
};

KERNEL scale(GM_ADDR x, GM_ADDR y, Tiling tiling) {
    Scaler<float, 2> op;
    op.Init(x, y, &tiling);
    op.Process();  // process
}

struct Racer {
    LocalTensor<float> first{TPosition::VECCALC, 0, 64};
    void Run(GlobalTensor<float> in) {
        DataCopy(first, in, 64);  // write
        AscendC::Adds<float>(this->first[8], /* in, place */ first[8],  // read
                             1.0f, 8);
    }
};
KERNEL race(GM_ADDR x) {
    GlobalTensor<float> in;
    in.SetGlobalBuffer((__gm__ float*)x);
    Racer().Run(in);  // run
}
#include <algorithm>
struct Split { uint32_t total, share; float slope; };
KERNEL partly_in_memory(GM_ADDR x, Split split) {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> queue;
    pipe.InitBuffer(queue, 1, 32);
    for (uint32_t turn = 0; turn < 3; turn++) {
        split.total -= std::min(split.share + 0, split.total);
        PipeBarrier<PIPE_ALL>();  // counted down
    }
}
KERNEL waived(GM_ADDR x) {
    race(x);  // ascend-emu: waive race: it is only a test
}
KERNEL relay(__gm__ volatile int32_t* flags) {
    if (GetBlockIdx() == 0) {
        while (flags[0] == 0) {}  // poll
    }
}
""",
    ASCENDC,
)
X = np.arange(1024, dtype=np.float32)


class Tiling(ae.TilingData):
    tiles: np.uint32
    scale: np.float32


@pytest.fixture
def debugger():
    return ae.debug(SOURCE.scale, X, np.zeros_like(X), Tiling(4, 3), block_dim=2)


def stop_at(debugger, comment, condition=None):
    debugger.break_at(f"kernel.cpp:{SOURCE.line(comment)}", condition)
    return debugger.cont()


def test_a_race_names_cpp_lines_tensors_and_cures():
    fault = fault_of(SOURCE.race, X, auto_sync=False)
    assert (fault.line, fault.function) == (SOURCE.line("read"), "Racer::Run")
    assert [(each.line, each.function) for each in fault.stack] == [(SOURCE.line("run"), "race")]
    assert fault.notes[0].line == SOURCE.line("write")
    assert "first` [" in fault.message
    assert "SetFlag<HardEvent::MTE2_V>" in fault.cure


def test_a_comment_waives_a_fault():
    ae.launch(SOURCE.waived, X, auto_sync=False)


def test_a_poll_that_nothing_ends_is_a_deadlock():
    fault = fault_of(SOURCE.relay, np.zeros(16, np.int32), block_dim=2)
    assert (fault.kind, fault.line) == ("sync", SOURCE.line("poll"))


def test_variables_members_and_pointers_are_shown(debugger):
    stop_at(debugger, "scale", "tile == 2 && !(this->done < 5u)")
    assert [frame.site.function for frame in debugger.session.scope.stack] == [
        "scale",
        "Scaler::Process",
        "Scaler::Compute",
    ]
    assert debugger["done, this->tiling->tiles, tiling->scale, TILE, DEPTH"] == (256, 4, 3, 128, 2)
    assert debugger["parts.low, parts.high, parts.third, shape, *rest"] == (7, 40002, 0.5, (2, -3, 2), -3)
    assert repr(debugger["mode"]) + repr(debugger["later"]) == "Scaled<never set>"
    np.testing.assert_array_equal(debugger["xLocal[0:4]"], X[256:260])
    np.testing.assert_array_equal(debugger["this->xGm[0:4]"], X[:4])
    np.testing.assert_array_equal(debugger["words[0:4]"], X[256:260].view(np.int32))


def test_a_struct_is_shown_though_only_some_members_have_addresses():
    debugger = ae.debug(SOURCE.partly_in_memory, X, struct.pack("IIf", 10, 4, 0.5))
    for total in (6, 2, 0):
        assert debugger["split.total, split.share, split.slope"] == (total, 4, 0.5)
        assert "__" not in repr(debugger["queue"])
        debugger.step()


def test_a_variable_ends_with_its_block(debugger):
    stop_at(debugger, "barrier")
    shown = [line.plain.partition(" = ")[0] for line in info.variables(debugger.session)]
    assert shown == ["this", "tile", "xLocal", "yLocal", "later"]


def test_vector_code_shows_its_registers_indices_and_inlined_calls(debugger):
    stop_at(debugger, "twice", "i == 1 && tile == 1")
    lines = [frame.line for frame in debugger.session.scope.stack]
    assert lines == [SOURCE.line(each) for each in ("process", "call", "scope", "callee", "twice")]
    np.testing.assert_array_equal(debugger["v[0:4]"], 3 * X[192:196])
    assert debugger["left, done"] == (0, 128)
    debugger.step()
    np.testing.assert_array_equal(debugger["lanes[0:4]"], 6 * X[192:196])


def test_why_leads_through_cpp_lines_to_the_input(debugger):
    debugger.cont()
    chain = str(debugger.why("y.view(float32)[700]"))
    assert all(f"kernel.cpp:{SOURCE.line(each)}" in chain for each in ("store", "twice", "scale", "copy in"))
    assert "x[700]" in chain


def test_next_goes_over_a_call(debugger):
    stop_at(debugger, "call")
    debugger.next()
    assert (debugger.session.scope.frame.name, debugger["tile"]) == ("Process", 1)


def test_an_estimate_has_cpp_lines_and_needs_no_data():
    estimate = ae.estimate(SOURCE.scale, *[ae.Spec(1024, "float32")] * 2, Tiling(4, 3), block_dim=2)
    assert {SOURCE.line("copy in"), SOURCE.line("scale")} <= {each.line for each in estimate.lines}


@pytest.mark.parametrize(
    "call, names",
    [
        ("Add(z, x[2 * (i + 1)], this->y, n);", ("z", "x", "this->y", "n")),
        ("::AscendC::Cast<half, float>(a.b, c.ReinterpretCast<Pair<1, 2>>(), f(1, 2));", ("a.b", "c", "")),
        ("Reg::StoreAlign<T, Mode(1)>((__ubuf__ T*)out + i, v, mask);", ("out", "v", "mask")),
    ],
)
def test_operands_are_named_as_the_call_spells_them(call, names, tmp_path):
    (tmp_path / "call.cpp").write_text(f"  {call}\n")
    assert call_at(str(tmp_path / "call.cpp"), 1, 3)[1] == names


def test_only_the_emulators_words_are_respelt():
    said = in_cpp("Reg.Add reads `Own.X`; put Reg.LocalMemBar(MemType.VEC_STORE, MemType.VEC_LOAD) at 1.5")
    assert said == "Reg::Add reads `Own.X`; put Reg::LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>() at 1.5"


def test_a_member_may_be_named_as_a_keyword_of_python():
    text = """struct Range { int from = 3, in = 4; void run() { PipeBarrier<PIPE_ALL>(); } };
        KERNEL k() { Range().run(); }"""
    debugger = ae.debug(Source(text, ASCENDC).k)
    assert (debugger["from"], debugger["this->in"]) == (3, 4)
