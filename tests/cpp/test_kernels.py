"""`ae.cpp.kernel`, on headers that the tests write with the markers alone."""

import numpy as np
from cpp.sources import Source, needs_clang

import ascend_emu as ae

pytestmark = needs_clang

ADD = Source("""
using __ae::call, __ae::pure, __ae::Object;
struct Adder {
    Object x, y, z, a, b;
    void Init(float* xs, float* ys, float* zs, uint32_t count) {
        int64_t start = call<int64_t>("ae.GetBlockIdx()") * count;
        x = pure("tensor(ae.GlobalTensor, {}, np.dtype('f'))", Object{xs + start});
        y = pure("tensor(ae.GlobalTensor, {}, np.dtype('f'))", Object{ys + start});
        z = pure("tensor(ae.GlobalTensor, {}, np.dtype('f'))", Object{zs + start});
        a = call<Object>("ae.LocalTensor(addr=0, tileSize=64, dtype='float32')");
        b = call<Object>("ae.LocalTensor(addr=256, tileSize=64, dtype='float32')");
    }
    void Tile(uint32_t at) {
        call("ae.DataCopy({}, {}[{}], 64)", a, x, at);
        call("ae.DataCopy({}, {}[{}], 64)", b, y, at);
        call("ae.PipeBarrier(ae.PIPE_ALL)");
        call("ae.Add({0}, {0}, {1}, 64)", a, b);
        call("ae.PipeBarrier(ae.PIPE_ALL)");
        call("ae.DataCopy({}[{}], {}, 64)", z, at, a);  // copy out
        call("ae.PipeBarrier(ae.PIPE_ALL)");
    }
};
KERNEL add(float* x, float* y, float* z, uint32_t count) {
    Adder op;
    op.Init(x, y, z, count);
    for (uint32_t at = 0; at < count; at += 64) op.Tile(at);  // loop
}
""")


def test_a_kernel_runs_on_every_core():
    x, y, z = np.random.default_rng(0).random((3, 1024), np.float32)
    ae.launch(ADD.add, x, y, z, 256, block_dim=4)
    np.testing.assert_array_equal(z, x + y)
