"""`ae.cpp.kernel`: finding, compiling and calling a kernel."""

import pickle
import struct
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from cpp.sources import ASCENDC, BARE, Source, fault_of, needs_clang, saved

import ascend_emu as ae
from ascend_emu.core.machine.state import JUNK_BYTE
from ascend_emu.cpp import cache, toolchain
from ascend_emu.cpp.program import Program

pytestmark = needs_clang

SOURCE = Source(
    """
template <class T, int TILE> __global__ __aicore__ void add(GM_ADDR x, GM_ADDR y, GM_ADDR z, GM_ADDR, GM_ADDR tiling) {
    uint32_t count = *(__gm__ uint32_t*)tiling;
    GlobalTensor<T> xs, ys, zs;
    xs.SetGlobalBuffer((__gm__ T*)x + block_idx * count);
    ys.SetGlobalBuffer((__gm__ T*)y + block_idx * count);
    zs.SetGlobalBuffer((__gm__ T*)z + block_idx * count);
    __ubuf__ T spare[8];
    LocalMemAllocator<> memory;
    LocalTensor<T> a = memory.Alloc<T, TILE>(), b = memory.Alloc<T, TILE>();
    ASSERT(a.GetPhyAddr() - (uint64_t)spare == 32 && b.GetPhyAddr() % 32 == 0);
    for (uint32_t at = 0; at < count; at += TILE) {
        DataCopy(a, xs[at], TILE); DataCopy(b, ys[at], TILE); PipeBarrier<PIPE_ALL>();
        Add(a, a, b, TILE); PipeBarrier<PIPE_ALL>();
        DataCopy(zs[at], a, TILE); PipeBarrier<PIPE_ALL>();
    }
}
struct Small { float a, b; int16_t c; };
struct Large { int64_t a[3]; half b; };
struct Empty {};
KERNEL mixed(__gm__ double* out, bool t, uint8_t u, Empty, Small s, half h, Large l,
             bfloat16_t g, uint64_t w, GM_ADDR no) {
    double all[] = {double(t), double(u), s.b, double(s.c), h, double(l.a[2]), l.b, float(g), double(w), double(!no)};
    for (double each : all) *out++ = each;
}
KERNEL rounding(__gm__ float* x) {
    half h = x[0];
    bfloat16_t g = x[0];
    x[1] = h + h * h;
    x[2] = float(g * g);
    union { uint32_t bits; float value; } pun{0x7f800001};
    x[3] = pun.value;
}
template <class T, class U = T> struct Powers {
    void Run(LocalTensor<T> x) { Power<T, false, config>(x[8], x, T(2), 8); }
    static constexpr PowerConfig config{PowerAlgo::DOUBLE_FLOAT_TECH};
};
KERNEL configured(__gm__ float* out) {
    LocalTensor<float> x(TPosition::VECCALC, 0, 16);
    Duplicate(x, 3.0f, 8);
    Powers<float>().Run(x);
    PipeBarrier<PIPE_ALL>();
    *out = x(8);
}
KERNEL odd_bytes(GM_ADDR x, GM_ADDR y, uint32_t count) {
    GlobalTensor<uint8_t> in, out;
    in.SetGlobalBuffer(x);
    out.SetGlobalBuffer(y);
    LocalTensor<uint8_t> a(TPosition::VECCALC, 0, 32), b(TPosition::VECCALC, 32, 32);
    DataCopyPad(a, in, {1, 3, 0, 0, 0}, {}); PipeBarrier<PIPE_ALL>();
    ShiftLeft(b.ReinterpretCast<uint16_t>(), a.ReinterpretCast<uint16_t>(), uint16_t(0), 2); PipeBarrier<PIPE_ALL>();
    DataCopyPad(out, b, {1, count, 0, 0, 0});
}
int seed() { return 40; }
int made = seed() + 1, calls;
KERNEL globals(__gm__ int* out) {
    static int own = made;
    out[16 * block_idx] = ++calls + own++;
}
KERNEL lists(GM_ADDR list, __gm__ int64_t* out) {
    ListTensorDesc all(list);
    TensorDesc<int64_t> one;
    uint64_t shape[8];
    one.SetShapeAddr(shape);
    for (uint32_t k = 0; k < all.GetSize(); ++k) {
        all.GetDesc(one, k);
        out[k] = 100 * one.GetShape(1) + one.GetDataObj().GetValue(1);
    }
}
""",
    ASCENDC,
)
X, Y = np.random.default_rng(0).random((2, 1024), np.float32)


class Count(ae.TilingData):
    count: np.uint32


def adder(**options):
    return ae.Operator(
        "add",
        outputs=lambda x, y: x,
        tiling=lambda x, y, chip: ae.Plan(x.dtype.itemsize, 4, 0, Count(x.size // 4)),
        kernels={4: getattr(SOURCE, "add<float, 64>"), 2: getattr(SOURCE, "add<half, 128>")},
        **options,
    )


@pytest.mark.parametrize("chip", ["Ascend950PR", "Ascend910B1"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_an_operator_takes_instances_of_a_template(chip, dtype):
    add, x, y = adder(replay=True), X.astype(dtype), Y.astype(dtype)
    np.testing.assert_array_equal(add(x, y, chip=chip), x + y)
    np.testing.assert_array_equal(add(y, y, chip=chip), y + y)


def test_an_operators_key_and_tiling_class_reach_the_file():
    class Axis(ae.TilingData):
        size: np.int16

    class Tiling(ae.TilingData):
        flag: np.bool_
        axes: (Axis, 2)
        scale: np.float64

    text = """KERNEL k(GM_ADDR x, __gm__ float* y, GM_ADDR workspace, GM_ADDR tiling) {
        GET_TILING_DATA(data, tiling);
        const Sizes& named = data;
        if (TILING_KEY_IS(7)) *y = named.axes[1].size * named.scale;
    }"""
    kernel, data = ae.cpp.kernel(saved(ASCENDC + text), tiling={"Sizes": Tiling}), Tiling(True, [(1,), (6,)], 0.5)
    op = ae.Operator("k", outputs=lambda x: x, tiling=lambda x, chip: ae.Plan(7, 1, 0, data), kernels={7: kernel})
    assert op(X[:1]) == 3


def test_a_workspace_holds_junk_once_it_is_used():
    text = "KERNEL k(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR) { *y = workspace[5]; }"
    kernels = {0: ae.cpp.kernel(saved(ASCENDC + text))}
    op = ae.Operator("k", outputs=lambda x: x, tiling=lambda x, chip: ae.Plan(0, 1, 64), kernels=kernels)
    assert op(np.zeros(1, np.uint8), check=False) == JUNK_BYTE


def test_a_python_kernel_may_call_one_with_other_arguments_on_each_core():
    ae.launch(lambda x: SOURCE.rounding(x[16 * ae.GetBlockIdx()]), x := np.full(32, 2, np.float32), block_dim=2)
    assert x[[1, 17]].tolist() == [6, 6]


def test_arguments_arrive_as_cpp_passes_them():
    small, large = struct.pack("ffh2x", 1, 2.5, -3), struct.pack("qqqe6x", 1, 2, -9, 0.25)
    ae.launch(SOURCE.mixed, out := np.zeros(10), True, 200, b"", small, 0.1, large, 0.1, 2**63, None)
    assert out.tolist() == [1, 200, 2.5, -3, np.float16(0.1), -9, 0.25, float(ml_dtypes.bfloat16(0.1)), 2**63, 1]


@pytest.mark.parametrize(
    "place, value, words",
    [(0, 5, "out is a pointer"), (2, 256, "u is an integer from 0 to 255"), (2, 1.5, "u is an"), (4, b"x", "12 bytes")],
)
def test_a_wrong_argument_is_refused_by_name(place, value, words):
    arguments = [np.zeros(10), True, 0, b"", bytes(12), 0, bytes(32), 0, 0, None]
    arguments[place] = value
    with pytest.raises(ae.InputError, match=words):
        ae.launch(SOURCE.mixed, *arguments)


def test_narrow_floats_round_at_each_operation_and_a_nan_keeps_its_bits():
    ae.launch(SOURCE.rounding, x := np.array([1.337, 0, 0, 0], np.float32))
    h, g = np.float16(x[0]), ml_dtypes.bfloat16(x[0])
    assert (x[1], x[2], x.view(np.uint32)[3]) == (h + h * h, g * g, 0x7F800001)


def test_a_config_may_be_a_static_member_of_a_template():
    ae.launch(SOURCE.configured, out := np.zeros(1, np.float32))
    assert out[0] == 9


def test_a_shift_by_zero_copies_an_odd_number_of_bytes():
    x, y = np.array([7, 8, 9], np.uint8), np.zeros(4, np.uint8)
    ae.launch(SOURCE.odd_bytes, x, y, 3)
    assert y.tolist() == [7, 8, 9, 0]
    assert fault_of(SOURCE.odd_bytes, x, y, 4).kind == "uninitialized"


@pytest.mark.parametrize("target", ["x86_64-linux-gnu", "aarch64-linux-gnu"])
def test_tensors_are_passed_by_value_as_each_host_does(target):
    text = """
        struct Two { LocalTensor<float> a; __ubuf__ float* p; };
        Two Second(LocalTensor<float> a) { return {a[8], (__ubuf__ float*)a.GetPhyAddr()}; }
        void Fill(const Two& two) { two.a.SetValue(0, 2); two.p[0] = 3; }
        void Pass(Two two) { Fill(two); }
        KERNEL k(__gm__ float* out) {
            LocalTensor<float> all(TPosition::VECCALC, 64, 16);
            Pass(Second(all));
            *out = 10 * all(8) + all(0);
        }"""
    program = Program(toolchain.emit(toolchain.Unit(saved(ASCENDC + text), ae.chip(), target=target)).text)
    ae.launch(program.function("k"), out := np.zeros(1, np.float32))
    assert out[0] == 23


def test_each_core_has_its_own_globals():
    for _ in range(2):
        ae.launch(SOURCE.globals, out := np.zeros(48, np.int32), block_dim=3)
        assert out[::16].tolist() == [42] * 3


def test_a_list_of_arrays_is_a_tensor_list():
    ae.launch(SOURCE.lists, [np.arange(6).reshape(2, 3), np.arange(5, 9)], out := np.zeros(3, np.int64))
    assert out.tolist() == [301, 406, 0]


def test_a_kernel_can_be_sent_to_another_process():
    code = "import pickle, sys, numpy as np, ascend_emu as ae\n"
    code += "ae.launch(pickle.load(sys.stdin.buffer), out := np.zeros(1, np.int32)); print(out[0])"
    done = subprocess.run([sys.executable, "-c", code], input=pickle.dumps(SOURCE.globals), capture_output=True)
    assert done.stdout == b"42\n"


def test_an_edit_to_any_included_file_is_noticed(tmp_path):
    for folder in ("first", "second"):
        (tmp_path / folder).mkdir()
    (tmp_path / "a b.cpp").write_bytes(
        f'{BARE}#include "n.h"\nKERNEL k(int* out) {{ *out = N * M; }}'.encode() + b"// \xb2\xe2"
    )
    kernel = ae.cpp.kernel(tmp_path / "a b.cpp", includes=[tmp_path / "first", tmp_path / "second"], defines={"M": 10})
    for folder, number in [("second", 1), ("second", 2), ("first", 3)]:
        (tmp_path / folder / "n.h").write_text(f"#define N {number}")
        ae.launch(kernel, out := np.zeros(1, np.int32))
        assert out[0] == 10 * number


def test_a_new_header_is_noticed_beside_the_one_that_includes_it_or_asks_for_it(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "k.cpp").write_text(f'{BARE}#include "sub/a.h"\nKERNEL k(int* out) {{ *out = N; }}')
    (tmp_path / "sub/a.h").write_text('#if __has_include("own.h")\n#include "own.h"\n#else\n#include "n.h"\n#endif')
    kernel = ae.cpp.kernel(tmp_path / "k.cpp", includes=[tmp_path])
    for number, name in enumerate(["n.h", "sub/n.h", "own.h"], 1):
        (tmp_path / name).write_text(f"#define N {number}")
        ae.launch(kernel, out := np.zeros(1, np.int32))
        assert out[0] == number


@pytest.mark.parametrize(
    "host", ['#include "host.h"', "void start(void* stream) { k<<<1, nullptr, stream>>>(nullptr, nullptr); }"]
)
def test_host_code_is_left_out_wherever_it_is(tmp_path, host):
    class Tiling(ae.TilingData):
        count: np.int32

    kernel = "KERNEL k(int* out, GM_ADDR from) { GET_TILING_DATA(tiling, from); *out = tiling.count; }"
    (tmp_path / "host.h").write_text('#include "acl/acl.h"\nint main() { return aclInit(nullptr); }')
    (tmp_path / "k.cpp").write_text(f'#include "kernel_operator.h"\n{BARE}{kernel}\n{host}')
    ae.launch(ae.cpp.kernel(tmp_path / "k.cpp", tiling=Tiling), out := np.zeros(1, np.int32), Tiling(count=7))
    assert out[0] == 7


def test_members_that_were_never_set_reach_gm_as_junk():
    text = "struct S { int a, b[4], c; };\nKERNEL k(__gm__ S* out) { S s; s.a = 1, s.b[2] = 0; *out = s; }"
    ae.launch(Source(text).k, out := np.zeros(6, np.int32))
    assert out[0] == 1 and (out != 0).tolist() == [True, True, True, False, True, True]


def test_a_damaged_cache_only_costs_time():
    cache.store("test-damaged", cache.Entry("text", {}))
    assert cache.load("test-damaged").text == "text"
    path = cache.folder() / "test-damaged.z"
    path.write_bytes(path.read_bytes()[:-3])
    assert cache.load("test-damaged") is None


@pytest.mark.parametrize(
    "body, words",
    [
        ("LocalTensor<float> a; LocalTensor<half> b; Add(a, a, b, 8);", "no matching function for call to 'Add'"),
        ("TQue<TPosition::VECIN, 1> q; q.AllocTensor<Nothing>();", "Nothing"),
        ("struct Odd {}; TBuf<> b; b.Get<Odd>();", "no matching function"),
        ("int x = 1 int y;", "expected ';'"),
    ],
)
def test_a_compile_error_is_short_and_names_the_users_line(body, words):
    source = Source(f"KERNEL k() {{\n{body}  // wrong\n}}", ASCENDC)
    with pytest.raises(ae.cpp.CompileError, match=words) as caught:
        ae.launch(source.k)
    assert (caught.value.file, caught.value.line) == (str(saved(source.text)), source.line("wrong"))
    assert str(caught.value).count("\n") < 6


def test_a_missing_kernel_file_or_compiler_is_named(monkeypatch):
    with pytest.raises(ae.InputError, match=r"no kernel absent; it has .*rounding"):
        ae.launch(SOURCE.absent)
    with pytest.raises(ae.InputError, match=r"no file absent\.cpp"):
        ae.cpp.kernel("absent.cpp")
    monkeypatch.setattr(toolchain, "zig_folder", lambda: None)
    with pytest.raises(ae.InputError, match=r"pip install 'ascend-emu\[cpp\]'"):
        ae.cpp.kernel(__file__)


def test_the_compiler_accepts_a_trait_that_the_vendors_libraries_rely_on():
    """Clang 22 finds these two ambiguous, which is why the extra pins an older one."""
    source = Source("""
        template <class> struct Box {};
        template <class> struct Pick;
        template <class X> struct Pick<Box<X>> { static constexpr int value = 1; };
        template <template <class, int...> class B, class X> struct Pick<B<X>> { static constexpr int value = 2; };
        KERNEL pow(int* out) { *out = Pick<Box<int>>::value; }
    """)
    ae.launch(source.pow, out := np.zeros(1, np.int32))
    assert out[0] == 1


def test_clang_may_have_inlined_a_function_twice(tmp_path):
    (path := tmp_path / "twice.cpp").write_text("""
__attribute__((always_inline)) inline int square(int x) { int y = x * x; return y; }
extern "C" __global__ __aicore__ void twice(__gm__ int* x) { x[0] = square(x[0]) + square(x[1]); }
""")
    ae.launch(ae.cpp.kernel(path), x := np.int32([3, 4]))
    assert x[0] == 25
