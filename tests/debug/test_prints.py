import numpy as np
import pytest
from debug.samples import F32, fence, local
from hypothesis import given
from hypothesis import strategies as st

import ascend_emu as ae


def test_printf_names_the_core_except_in_a_vector_function(capsys):
    @ae.vector_function
    def function(count):
        for i in ae.Reg.range(count):
            ae.printf("turn %d\n", i)

    def kernel():
        ae.PRINTF("tile %u\n", 3)
        function(2)

    ae.launch(kernel, block_dim=2)
    assert capsys.readouterr().out == "".join(f"[AIV Block {k}/2] tile 3\nturn 0\nturn 1\n" for k in range(2))


@pytest.mark.parametrize(
    "arguments, expected",
    [
        (("%d %i %ld %lld", -1, 0x123, 2**40, np.int8(-3)), "-1 291 1099511627776 -3"),
        (("%u %x %lx %llu", -1, -2, -1, 7), "4294967295 fffffffe ffffffffffffffff 7"),
        (("%f %F %.2f", F32(3.14), np.float16(0.5), 2), "3.140000 0.500000 2.00"),
        (("%s is 100%% %4d", "it", 5), "it is 100%    5"),
    ],
)
def test_printf_converts_as_c_does(capsys, arguments, expected):
    ae.launch(lambda: ae.printf(*arguments))
    assert capsys.readouterr().out == f"[AIV Block 0/1] {expected}"


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: ae.printf("%d %d", 1), "takes 2 values, and 1 were given"),
        (lambda: ae.printf("%d", 1.5), "%d cannot print a float"),
        (lambda: ae.printf("%f", "1"), "%f cannot print a str"),
        (lambda: ae.printf("%q", 1), "no conversion %q"),
        (lambda: ae.printf(3), "takes a format first"),
        (lambda: ae.DumpTensor(local(0, 8), 0, 9), "holds 8 elements"),
        (lambda: ae.DumpTensor(local(0, 8), -1, 8), "desc is -1"),
        (lambda: ae.DumpTensor(local(0, 8), 0, 8, (10**9, 4)), "does not suit"),
    ],
)
def test_a_bad_print_is_a_fault(call, message):
    with pytest.raises(ae.KernelFault, match=message):
        ae.launch(call)


def dumped(capsys, values, *arguments):
    def kernel(x):
        t = local(256, x.GetSize(), x.dtype)
        ae.DataCopy(t, x, x.GetSize())
        fence()
        ae.DumpTensor(t, 7, *arguments)

    ae.launch(kernel, values)
    return capsys.readouterr().out.splitlines()


def test_a_dump_has_the_vendors_head_and_breaks_its_line_after_31_elements(capsys):
    lines = dumped(capsys, np.arange(32, dtype=np.float16), 32)
    assert lines[0] == "DumpTensor: desc=7, addr=0x100, data_type=float16, position=UB, dump_size=32"
    assert lines[1:] == ["[" + ", ".join(f"{k}.000000" for k in range(31)) + ",", "31.000000]"]


@pytest.mark.parametrize(
    "shape, expected",
    [
        ((2, 2), ["[[0,1],", "[2,3]]"]),
        ((1, 3), ["shape is [1, 3], dumpSize is 4, dumpSize is greater than shapeSize.", "[[0,1,2]]"]),
        ((2, 3), ["shape is [2, 3], dumpSize is 4, data is not enough.", "[[0,1,2],", "[3,-,-]]"]),
    ],
)
def test_a_dump_with_a_shape_is_nested(capsys, shape, expected):
    assert dumped(capsys, np.arange(8, dtype=np.int32), 4, ae.ShapeInfo(2, shape))[1:] == expected


@given(st.integers(0, 8), st.integers(0, 8))
def test_a_dump_of_gm_can_be_read_back(capsys, offset, count):
    ae.launch(lambda x: ae.DumpAccChkPoint(x, 1, offset, count), np.arange(16, dtype=np.int64))
    head, values = capsys.readouterr().out.splitlines()
    assert f"addr={8 * offset:#x}, data_type=int64, position=GM" in head
    assert values == str(list(range(offset, offset + count)))


def test_a_dump_too_large_for_the_device_is_printed_with_a_warning(capsys):
    with pytest.warns(ae.KernelWarning, match="30 KB"):
        ae.launch(lambda x: ae.DumpTensor(x, 0, 8000), np.ones(8000, F32))
    assert capsys.readouterr().out.count("1.000000") == 8000


def test_prints_can_be_switched_off_and_are_never_replayed_away(capsys, monkeypatch):
    def kernel(x, y, workspace, tiling):
        ae.printf("here\n")
        y.SetValue(0, 1)

    spec, plan = ae.Spec(1, F32), ae.Plan(0, 1)
    op = ae.Operator("op", outputs=lambda x: spec, tiling=lambda x, chip: plan, kernels={0: kernel}, replay=True)
    op(1.0), op(1.0), op.estimate(spec)
    monkeypatch.setenv("ASCENDC_DUMP", "0")
    op(1.0)
    assert capsys.readouterr().out.count("here") == 2
