"""The translator against a native build of the same random programs."""

import ctypes
import os
import random
import shutil
import subprocess

import numpy as np
import pytest
from cpp.random_programs import EDGES, program
from cpp.sources import Source, needs_clang

import ascend_emu as ae

pytestmark = [needs_clang, pytest.mark.skipif(not shutil.which("g++"), reason="needs g++ for the native build")]
BATCHES, FUNCTIONS, CASES = int(os.environ.get("RANDOM_BATCHES", 2)), 20, 12


@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_programs_give_what_a_native_build_gives(batch, tmp_path):
    text, rng = program(range(batch * FUNCTIONS, (batch + 1) * FUNCTIONS)), random.Random(batch)
    words = np.array([rng.choice([rng.choice(EDGES), rng.getrandbits(64)]) for _ in range(3 * CASES)], np.uint64)
    expected, got = np.zeros((2, CASES, FUNCTIONS), np.uint64)

    native = f'#include <stdint.h>\n#define KERNEL extern "C" void\n{text}'
    build = [
        "g++",
        "-std=c++17",
        "-w",
        "-ffp-contract=off",
        "-shared",
        "-fPIC",
        "-xc++",
        "-",
        "-o",
        tmp_path / "native.so",
    ]
    subprocess.run(build, input=native, text=True, check=True)
    ctypes.CDLL(tmp_path / "native.so").run(*(ctypes.c_void_p(each.ctypes.data) for each in (words, expected)), CASES)

    ae.launch(Source(text).run, words, got, CASES)
    assert len(np.unique(expected)) > expected.size // 3
    assert np.argwhere(got != expected).tolist() == []
