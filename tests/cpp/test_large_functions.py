"""Functions of shapes that Python's own compiler has limits on, and the count of scalar instructions."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cpp.sources import Source, fault_of, needs_clang

import ascend_emu as ae
from ascend_emu.cpp.runtime.pointers import STATE
from ascend_emu.errors import NotEmulated

pytestmark = needs_clang
MANY = range(400)


def nest(depth):
    return "".join(f"for (int i{k} = 0; i{k} < 1 + ({k} < 3); ++i{k})" for k in range(depth)) + " n++;"


# The body of a function of n, and its value.
BODIES = {
    "chain": (" else ".join(f"if (n == {k}) n = {3 * k};" for k in MANY), lambda n: 3 * n),
    "returns": ("".join(f"if (n <= {k}) return {k * k};" for k in MANY), lambda n: n * n),
    "cases": (f"switch (n) {{ {''.join(f'case {k}: n += {k};' for k in MANY)} }}", lambda n: n + sum(MANY[n:])),
    "nested_ifs": ("".join(f"if (n > {k}) {{ n ^= 1024; " for k in range(120)) + "}" * 120, lambda n: n and n & 1023),
    "conjunction": (f"n = {' && '.join(f'n != {k + 1000}' for k in MANY)};", lambda n: 1),
    "long_sum": (f"n = {' ^ '.join(f'(n | {k})' for k in MANY)};", lambda n: np.bitwise_xor.reduce(np.array(MANY) | n)),
    "loops": (nest(18), lambda n: n + 8),
    "array": (
        "int a[8000] = {}, b[8000]; a[n] = 5; __builtin_memcpy(b, a, sizeof a); n = b[n] + b[7999];",
        lambda n: 5,
    ),
}
OTHERS = {
    "too_deep": nest(19),
    "into_loop": "if (n) goto in; while (n < 5) { n += 2; in: n++; }",
    "variable_length": "int a[n + 1]; a[0] = 1; n = a[0];",
    "huge": "int a[1 << 20]; a[n] = 1; n = a[n];",
    "counted": "for (int k = n; k > 0; --k) n += 2;",
}
SOURCE = Source(
    "".join(
        f"int {name}_of(int n) {{ {body} return n; }}\nKERNEL {name}(int* out, int n) {{ *out = {name}_of(n); }}\n"
        for name, body in ({name: body for name, (body, _) in BODIES.items()} | OTHERS).items()
    )
)


def run(name, n):
    ae.launch(getattr(SOURCE, name), out := np.zeros(1, np.int32), n)
    return out[0]


@pytest.mark.parametrize("name", BODIES)
def test_long_and_deep_functions_are_translated(name):
    assert [run(name, n) for n in (0, 150, 399)] == [BODIES[name][1](n) for n in (0, 150, 399)]


@pytest.mark.parametrize("name, words", [("too_deep", "18 deep"), ("into_loop", "goto"), ("variable_length", "length")])
def test_what_has_no_form_in_python_is_refused(name, words):
    with pytest.raises(NotEmulated, match=words):
        run(name, 1)


def test_a_huge_variable_is_refused():
    assert "`a` has 4194304 bytes" in fault_of(SOURCE.huge, np.zeros(1, np.int32), 1).message


def test_scalar_instructions_are_counted():
    counts = []

    def kernel(out, n):
        SOURCE.counted(out, n)
        counts.append(STATE.get().instructions)

    for n in (0, 1000, 100_000):
        ae.launch(kernel, np.zeros(1, np.int32), n)
    each_turn = 6  # a comparison, two additions and three branches
    assert [count - counts[0] for count in counts[1:]] == [1000 * each_turn, 100_000 * each_turn]


def test_threads_may_launch_one_kernel_at_once():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, ["counted"] * 8, range(20_000, 20_008))) == list(range(60_000, 60_024, 3))
