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
