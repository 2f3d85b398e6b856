"""Kernels written in a test as C++ text."""

import hashlib
from importlib.util import find_spec

import pytest

import ascend_emu as ae
from ascend_emu.cpp import cache
from ascend_emu.cpp.kernels import load
from ascend_emu.cpp.toolchain import Unit

needs_clang = pytest.mark.skipif(not find_spec("ziglang"), reason="needs the extra ascend-emu[cpp]")

BARE = '#define KERNEL extern "C" __global__ __aicore__ void\n'
ASCENDC = f'#include "kernel_operator.h"\nusing namespace AscendC;\n{BARE}'
OVER = """
#include "c_api/asc_simd.h"
using namespace Reg;

// Runs a vector function of two pointers and a count, from x into y.
#define OVER(name, Y, X)                                                      \\
    __simd_vf__ void name##_vf(__ubuf__ Y* y, __ubuf__ X* x, uint32_t n);     \\
    KERNEL name(__gm__ uint8_t* x, __gm__ uint8_t* y, uint32_t n) {           \\
        GlobalTensor<uint8_t> xs, ys;                                         \\
        xs.SetGlobalBuffer(x), ys.SetGlobalBuffer(y);                         \\
        LocalTensor<uint8_t> in(TPosition::VECIN, 0, 2048), out(TPosition::VECOUT, 2048, 2048); \\
        DataCopy(in, xs, 2048), DataCopy(out, ys, 2048);                      \\
        PipeBarrier<PIPE_ALL>();                                              \\
        asc_vf_call<name##_vf>((__ubuf__ Y*)out.GetPhyAddr(), (__ubuf__ X*)in.GetPhyAddr(), n); \\
        PipeBarrier<PIPE_ALL>();                                              \\
        DataCopy(ys, out, 2048);                                              \\
    }                                                                         \\
    __simd_vf__ void name##_vf(__ubuf__ Y* y, __ubuf__ X* x, uint32_t n)
"""


def saved(text):
    """The same text has the same path, so that it is compiled only once."""
    path = cache.folder().with_name("test-sources") / hashlib.sha256(text.encode()).hexdigest()[:16] / "kernel.cpp"
    if not path.is_file() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return path


class Source:
    """A file of kernels, in which a comment such as `// here` names a line."""

    def __init__(self, text, prelude=BARE):
        self.text = prelude + text

    def __getattr__(self, name):
        return ae.cpp.kernel(saved(self.text), name)

    def regions(self, chip="Ascend950PR"):
        """Those that have been reached, in that order."""
        return load(Unit(saved(self.text), ae.chip(chip))).program.translation.regions

    def line(self, comment):
        (number,) = [k for k, line in enumerate(self.text.split("\n"), 1) if line.endswith(f"// {comment}")]
        return number


def fault_of(kernel, *arguments, **options):
    with pytest.raises(ae.KernelFault) as caught:
        ae.launch(kernel, *arguments, **options)
    return caught.value.faults[0]
