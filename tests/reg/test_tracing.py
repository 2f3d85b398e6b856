"""A trace gives the bits of a plain run, or is refused."""

import dataclasses
import functools
import math
import sys
import types
from typing import NamedTuple

import numpy as np
import pytest
from reg.registers import UPDATE, calling, every_way, loaded, run, store

import ascend_emu as ae
from ascend_emu import Reg
from ascend_emu.api.registers import scope
from ascend_emu.dtypes import F32, S32

Y = np.zeros(64 * 40, S32)
CASES = []


def case(how):
    """A function of a pointer and a count, with how it must run when the count is 5."""

    def add(body):
        CASES.append(pytest.param(body, how, id=body.__name__))
        return body

    return add


def put(y, slot, value):
    v = Reg.RegTensor(S32)
    Reg.Duplicate(v, value)
    store(y + 64 * slot, v)


def append(y, value):
    v = Reg.RegTensor(S32)
    Reg.Duplicate(v, value)
    Reg.StoreAlign(y, v, 64, Reg.CreateMask(S32), postMode=UPDATE)


@case("traced")
def arithmetic(y, n):
    for i in Reg.range(n):
        put(y, i, ((i - 7) // 3 + (i - n) % 4 + (-i >> 1) + (i << 3 | n) - (i & 2) ^ 5) * (2 - n) + 1 + 2)


@case("traced")
def nested_and_triangular(y, n):
    for i in Reg.range(n):
        for j in Reg.range(i):
            put(y, i * n + j, i - j)
        put(y, 30 + i, n)


@case("traced")
def python_loops_inside_and_outside(y, n):
    for k in range(2):
        for i in Reg.range(n):
            for offset, value in enumerate([3, 4]):
                put(y, 20 * k + 2 * i + offset, value * k)


@case("traced")
def comprehension_in_the_body(y, n):
    for i in Reg.range(n):
        put(y, i, sum([i * a * b for a in (1, 2) for b in (3, 4)]))


@case("traced")
def branch_on_an_argument(y, n):
    for i in Reg.range(min(n, 3) if n % 2 else max(n, 4)):
        put(y, i, math.isqrt(n))


@case("plain")
def branch_on_the_index(y, n):
    for i in Reg.range(n):
        put(y, i, 1 if i == 3 else 2)


@case("plain")
def minimum_of_the_index(y, n):
    for i in Reg.range(n):
        put(y, i, min(i, 2))


@case("plain")
def table_by_index(y, n):
    for i in Reg.range(n):
        put(y, i, {2: 9}.get(i, 1) + [5, 6, 7, 8, 9][i])


@case("plain")
def carried_offset(y, n):
    slot = 0
    for _ in Reg.range(n):
        put(y, slot // 2, slot // 2)
        slot += 1  # noqa: SIM113


@case("plain")
def carried_index(y, n):
    previous = 0
    for i in Reg.range(n):
        put(y, i, previous)
        previous = i


@case("plain")
def carried_pointer(y, n):
    for i in Reg.range(n):
        put(y, 0, i)
        y += 64


@case("plain")
def carried_through_a_list(y, n):
    seen = []
    for i in Reg.range(n):
        seen.append(0)
        put(y, i, len(seen) // 3)


@case("plain")
def carried_through_an_iterator(y, n):
    values = iter([1, 1, 2, 3, 5])
    for i in Reg.range(n):
        put(y, i, next(values))


@case("plain")
def swapped_registers(y, n):
    a, b = Reg.RegTensor(S32), Reg.RegTensor(S32)
    Reg.Duplicate(a, 1)
    Reg.Duplicate(b, 2)
    for i in Reg.range(n):
        store(y + 64 * i, a)
        a, b = b, a


@case("plain")
def first_iteration_flag(y, n):
    first = True
    for i in Reg.range(n):
        put(y, i, int(first))
        first = False


@case("plain")
def index_after_the_loop(y, n):
    i = 9
    for i in Reg.range(n):
        put(y, i, 1)
    put(y, 10, i)


@case("plain")
def did_it_run(y, n):
    last = None
    for i in Reg.range(n):
        last = i
    put(y, 0, int(last is None))


@case("plain")
def constant_beside_an_index(y, n):
    pair = (0, 1)
    for i in Reg.range(n):
        pair = (i, 2)
    put(y, 0, pair[1])


@case("plain")
def early_exit(y, n):
    for i in Reg.range(n):
        put(y, i, 1)
        break


@case("plain")
def enumerated(y, n):
    for k, i in enumerate(Reg.range(n)):
        put(y, i, k)


@case("plain")
def zipped_generator(y, n):
    def slots():
        for i in Reg.range(n):
            yield i + 1

    for slot, value in zip(slots(), [1, 1, 2, 3, 5], strict=False):
        put(y, slot, value)


@case("plain")
def counted_by_a_comprehension(y, n):
    put(y, 0, len([0 for _ in (1,) for _ in Reg.range(n)]))


@case("plain")
def swallowed_refusal(y, n):
    for i in Reg.range(n):
        try:
            value = int(i)
        except:  # noqa: E722
            value = -1
        put(y, i, value)


@case("traced")
def asks_for_a_type(y, n):
    put(y, 0, int(type(n) is int) + 2 * isinstance(n, int))


@case("traced")
def wide_arithmetic(y, n):
    put(y, 0, (n * 0xD2511F53 * 0xCD9E8D57 * 7 >> 40) & 0xFFFFFF)


@case("traced")
def long_chain(y, n):
    total = n
    for _ in range(100):
        total = (total + total) % 1001
    put(y, 0, total)


@case("traced")
def counter_values(y, n):
    left = Reg.Counter(n * 50)
    for i in Reg.range(n):
        before = left.value
        Reg.UpdateMask(left, S32)
        put(y, i, 1000 * before + left.value)
    put(y, 10, left.value)


@case("traced")
def index_as_a_float(y, n):
    v = Reg.RegTensor(F32)
    for i in Reg.range(n):
        Reg.Duplicate(v, i * n)
        store(y + 64 * i, v)


@case("traced")
def advancing(y, n):
    append(y, -1)
    start = y + 64 * 20
    for i in Reg.range(n):
        put(y, 10, i)
        append(y, i)
        append(start, i + n)
    append(y, -2)
    append(start, -3)


@case("traced")
def advancing_in_nested_loops(y, n):
    for i in Reg.range(3):
        row = y + 64 * 20
        for j in Reg.range(n):
            append(y, 10 * i + j)
            append(row, j - i)
        append(y, -1)
    append(y, -2)


@case("traced")
def advancing_an_alias(y, n):
    both = {"same": y, "copy": y + 64 * 20}
    for i in Reg.range(n):
        append(y, i)
        for pointer in both.values():
            append(pointer, -i)


@case("plain")
def advancing_unevenly(y, n):
    for i in Reg.range(n):
        for j in Reg.range(i):
            append(y, j)


@ae.vector_function
def inner(y, value):
    append(y, value)


@case("traced")
def calling_another_by_value(y, n):
    for i in Reg.range(n):
        inner(y + 64 * i, value=i)
        Reg.LocalMemBar(Reg.MemType.VEC_STORE, Reg.MemType.VEC_STORE)
        inner(y, i + 1)
        Reg.LocalMemBar(Reg.MemType.VEC_STORE, Reg.MemType.VEC_STORE)


@case("traced")
def register_made_anew(y, n):
    left = Reg.Counter(64)
    for i in Reg.range(n):
        v = Reg.RegTensor(S32)
        Reg.Duplicate(v, 3, Reg.UpdateMask(left, S32), mode=Reg.MaskMergeMode.MERGING)
        store(y + 64 * i, v)


@pytest.mark.parametrize(("body", "how"), CASES)
def test_a_trace_agrees_or_is_refused(body, how):
    ways = [every_way(calling(body, n), Y, fuse=False) for n in (0, 1, 5)]
    assert ways[-1].how == how
    assert bool(ways[-1].faults) == (body is register_made_anew)


def test_a_post_update_advances_after_the_access():
    assert run(advancing, Y, scalars=[2])[0][::64][:5].tolist() == [-1, 0, 1, -2, 0]


SCALE = 1
config = sys.modules["tracing_test_config"] = types.ModuleType("tracing_test_config")


class Settings:
    _hidden = 1
    __slots__ = ("shown",)

    def __getitem__(self, key):
        return SCALE


class Pair(NamedTuple):
    first: int

    def scaled(self):
        return self.first * SCALE


@dataclasses.dataclass
class Box:
    value: int = 1


def scale():
    return SCALE


def imported():
    import tracing_test_config

    return tracing_test_config.value


def set_scale(value):
    globals()["SCALE"] = value


def states():
    """Each gives a function that reads a value, and one that changes it."""
    box, settings, array, table, pair = Box(), Settings(), np.zeros(3, int), {}, Pair(1)
    cell, holder = 0, [config]

    def set_cell(value):
        nonlocal cell
        cell = value

    return {
        "global": (lambda: SCALE, set_scale),
        "helper": (functools.partial(scale), set_scale),
        "cell": (lambda: cell, set_cell),
        "dataclass": (lambda: box.value, lambda value: setattr(box, "value", value)),
        "slot": (lambda: settings.shown, lambda value: setattr(settings, "shown", value)),
        "private class member": (lambda: Settings._hidden, lambda value: setattr(Settings, "_hidden", value)),
        "special method": (lambda: settings[0], set_scale),
        "named tuple's method": (lambda: pair.scaled(), set_scale),
        "array": (lambda: int(np.sum(array)), lambda value: array.put(1, value)),
        "dict": (lambda: table["key"], lambda value: table.update(key=value)),
        "function's attribute": (lambda: scale.value, lambda value: setattr(scale, "value", value)),
        "module": (lambda: config.value, lambda value: setattr(config, "value", value)),
        "module in a list": (lambda: getattr(holder[0], "value", 0), lambda value: setattr(config, "value", value)),
        "local import": (imported, lambda value: setattr(config, "value", value)),
    }


@pytest.mark.parametrize("state", states())
def test_captured_values_are_part_of_the_key(state):
    read, write = states()[state]

    @ae.vector_function
    def body(y):
        put(y, 0, read())

    def kernel(y):
        for slot, value in enumerate((3, 4, 3, 5)):
            write(value)
            body(y[64 * slot].GetPhyAddr())

    ways = every_way(lambda: kernel, Y, fuse=False)
    assert (ways.arrays[0][:256:64].tolist(), ways.how) == ([3, 4, 3, 5], "traced")


def test_a_refused_trace_leaves_captured_objects_as_they_were():
    def make_kernel():
        queue, box, array, calls = [1, 2, 3], Box(), np.zeros(1, int), 0

        def kernel(y):
            cursor = y.GetPhyAddr()

            @ae.vector_function
            def body():
                nonlocal calls
                calls, box.value, array[0] = calls + 10, box.value + 100, array[0] + 1000
                append(cursor, queue.pop() + calls + box.value + int(array[0]))

            body()
            body()

        return kernel

    ways = every_way(make_kernel, Y, fuse=False)
    assert (ways.arrays[0][:192:64].tolist(), ways.how) == ([1114, 2223, 0], "plain")


def test_state_that_is_changed_in_a_loop_and_put_back():
    def body(y, n):
        global SCALE
        for i in Reg.range(n):
            put(y, i, SCALE // 4)
            SCALE += 1
        SCALE = 1

    set_scale(1)
    assert every_way(calling(body, 5), Y, fuse=False).how == "plain"


def test_random_numbers_are_not_frozen():
    def kernel(y):
        np.random.seed(1)
        for slot in range(2):
            ae.asc_vf_call(lambda y: put(y, 0, np.random.randint(1000)), y[64 * slot].GetPhyAddr())

    assert every_way(lambda: kernel, Y, fuse=False).how == "plain"


def load(y):
    return np.int32(3)


@pytest.mark.parametrize("how", ["helper", "method", "by module", "by name"])
def test_only_numpys_own_load_is_taken_to_read_a_file(how, tmp_path):
    path, holder, read = str(tmp_path / "n.npy"), type("Holder", (), {"load": staticmethod(load)}), np.load
    np.save(path, 3)
    body = {
        "helper": lambda y: put(y, 0, np.int32(load(y))),
        "method": lambda y: put(y, 0, np.int32(holder.load(y))),
        "by module": lambda y: put(y, 0, int(np.load(path))),
        "by name": lambda y: put(y, 0, int(read(path))),
    }[how]
    assert every_way(calling(body), Y, fuse=False).how == ("plain" if how.startswith("by") else "traced")


def test_functions_defined_in_kernels_and_lists_of_pointers():
    def kernel(y):
        for k in range(3):
            here = y[64 * k].GetPhyAddr()

            @ae.vector_function
            def body(pointers, *, last):
                for pointer in (here, *pointers, last):  # noqa: B023
                    put(pointer, 0, k + 1)  # noqa: B023

            body([here + 64 * 3, here + 64 * 6], last=here + 64 * 9)

    ways = every_way(lambda: kernel, Y, fuse=False)
    assert (ways.arrays[0][: 64 * 12 : 64].tolist(), ways.how) == ([1, 2, 3] * 4, "traced")


@pytest.mark.parametrize("value", [2**63 + 5, 2**40, np.uint64(2**64 - 1), np.int8(100), -(2**63), True])
def test_integers_of_any_size(value):
    def body(y, n):
        put(y, 0, n * 3 >> 36 & 0xFFFFFFF)
        put(y, 1, n * 3 % 1000)

    assert every_way(calling(body, value), Y, fuse=False).how == "traced"


@pytest.mark.parametrize("value", [0.1, np.float32(0.1), np.float16(0.1), -0.0, math.nan])
def test_floats_keep_their_types(value):
    def body(y, x):
        v = Reg.RegTensor(F32)
        Reg.Duplicate(v, x * 3 if isinstance(x, np.floating) else x)
        store(y, v)

    assert every_way(calling(body, value), Y, fuse=False).how == "traced"


@pytest.mark.parametrize("count", [-1, 65536])
def test_a_loop_count_has_16_bits(count):
    assert [each.kind for each in every_way(calling(arithmetic, count), Y, fuse=False).faults] == ["parameter"]


def test_an_address_that_overflows_is_a_fault():
    def body(y, n):
        store(y, loaded(y + n * n))

    assert "64 bits" in every_way(calling(body, 2**21), Y, fuse=False).faults[0].message


@pytest.mark.parametrize(("n", "how"), [(1000, "traced"), (2**30, "plain"), (-(2**31), "plain"), (2**70, "plain")])
def test_products_and_sums_are_exact_beyond_64_bits(n, how):
    def body(y, n):
        put(y, 0, n * n * n % 1009)
        for i in Reg.range(9):
            square = (n + i) * (n + i)
            put(y, 1 + i, sum([square] * 9) % 1009)

    ways = every_way(calling(body, n), Y, fuse=False)
    assert ways.arrays[0][: 64 * 10 : 64].tolist() == [n**3 % 1009, *(9 * (n + i) ** 2 % 1009 for i in range(9))]
    assert ways.how == how


def test_slow_functions_are_pointed_out():
    def body(y, n):
        for i in Reg.range(n):
            int(i)

    with pytest.warns(ae.KernelWarning, match="loop index"):
        run(body, Y, scalars=[20_000])


def test_the_cores_of_a_launch_count_their_plain_iterations_together():
    @ae.vector_function
    def body():
        for i in Reg.range(3000):
            int(i)

    with pytest.warns(ae.KernelWarning, match="loop index"):
        ae.launch(lambda: body(), block_dim=4)


def test_a_loop_that_is_traced_once_may_advance_pointers():
    @ae.vector_function
    def body(y, n):
        for i in scope().loop(2, once=True):
            for j in scope().loop(n, once=True):
                append(y, 10 * i + j)
        append(y, -1)

    ways = every_way(lambda: lambda y: body(y.GetPhyAddr(), 2), Y, fuse=False)
    assert (ways.arrays[0][: 64 * 6 : 64].tolist(), ways.how) == ([0, 1, 10, 11, -1, 0], "traced")
