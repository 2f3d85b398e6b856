"""Tensor traits, lists of tensors, and the scalar unit's own calls."""

import numpy as np
import pytest
from harness import on_core
from hypothesis import given
from hypothesis import strategies as st
from membase.model import faults_of, same

import ascend_emu as ae

Mode = ae.RoundMode


@given(st.integers(0, 2**64 - 1) | st.sampled_from([0, 2**64 - 1, 2**63]))
def test_bits_are_counted_as_in_their_text(word):
    text = f"{word:064b}"
    for bit in (0, 1):
        assert ae.GetBitCount(word, bit) == text.count(str(bit))
        assert ae.GetSFFValue(word, bit) == text[::-1].find(str(bit))
    assert ae.CountLeadingZero(word) == 64 - len(text.lstrip("0"))
    rest = text.lstrip(text[0])
    assert ae.CountBitsCntSameAsSignBit(word - (word >> 63 << 64)) == (63 - len(rest) if rest else -1)


def test_scalar_casts():
    modes = (Mode.CAST_RINT, Mode.CAST_ROUND, Mode.CAST_FLOOR, Mode.CAST_CEIL)
    assert [ae.ScalarCast(-2.5, np.int32, mode) for mode in modes] == [-2, -3, -3, -2]
    assert [ae.ScalarCast(x, np.int32) for x in (1e30, -np.inf, np.nan)] == [2**31 - 1, -(2**31), 0]
    assert [ae.ScalarCast(x, np.float16, Mode.CAST_ODD) for x in (2048, 2048.5, 2051.9, 1e9)] == [
        2048,
        2050,
        2050,
        65504,
    ]
    assert ae.ToFloat(ae.ToBfloat16(257.0)) == ae.Cast(ae.Cast(257.0)) == ae.Cast(256.4, np.int32) == 256
    assert [ae.CeilDivision(7, 2), ae.CeilDivision(8, 2), ae.CeilDivision(7, 0)] == [4, 4, 0]


def test_sizes_and_shapes_belong_to_one_tensor_object():
    def body(x):
        view = x[8]
        view.SetSize(4)
        view.SetShapeInfo(ae.ShapeInfo(2, [2, 2, 9], ae.DataFormat.NCHW))
        assert (x.GetSize(), view.GetSize(), view.GetLength(), view[1].GetSize()) == (64, 4, 16, 3)
        assert (x.GetShapeInfo().shapeDim, view[1].GetShapeInfo().originalShape) == (0, [2, 2])
        assert ae.GetShapeSize(view.GetShapeInfo()) == ae.GetShapeSize(ae.ShapeInfo((4, 1))) == 4
        other = ae.LocalTensor(dtype=np.uint32)
        other.SetAddrWithOffset(x, 5)
        assert other.GetValue(0) == 5
        assert (x.ReinterpretCast("int4").GetSize(), x.ReinterpretCast("int4")[64].GetLength()) == (512, 224)

    on_core(body, np.arange(64, dtype="int32"))


def test_a_tag_goes_through_the_queue():
    def kernel():
        pipe, queue = ae.TPipe(), ae.TQue(ae.TPosition.VECIN, 2)
        pipe.InitBuffer(queue, 2, 64)
        for tag in (7, 8):
            tensor = queue.AllocTensor(np.float32)
            tensor.SetUserTag(tag)
            queue.EnQue(tensor)
        for tag in (7, 8):
            tensor = queue.DeQue(np.float32)
            assert (tensor.GetUserTag(), tensor.GetPosition()) == (tag, ae.TPosition.VECIN)
            queue.FreeTensor(tensor)

    ae.launch(kernel)


def measure(xs, sizes):
    tensors, desc = ae.ListTensorDesc(xs), ae.TensorDesc(np.float32)
    for k in range(tensors.GetSize()):
        tensors.GetDesc(desc, k)
        sizes.SetValue(k, desc.GetShape(desc.GetDim() - 1))
        x = ae.GlobalTensor()
        x.SetGlobalBuffer(tensors.GetDataPtr(k, np.float32))
        x.SetValue(1, desc.GetIndex() + 1)


def test_a_list_of_arrays_is_a_list_of_tensors():
    xs, sizes = [np.zeros((2, 3), "float32"), np.zeros(8, "float32")[::2]], np.zeros(2, "int32")
    ae.launch(measure, xs, sizes)
    same(sizes, [3, 4])
    assert [x.flat[1] for x in xs] == [1, 2]
    [(kind, message)] = faults_of(lambda: ae.launch(measure, [xs[0], np.zeros(1, "float32")], sizes))
    assert kind == "bounds"
    assert "xs[1]" in message
    with pytest.raises(ae.KernelFault, match="list of arrays"):
        ae.launch(measure, xs[0], sizes)


def test_workspaces():
    def kernel(workspace):
        assert ae.GetSysWorkSpacePtr() is None
        ae.SetSysWorkspace(workspace)
        ae.GetUserWorkspace(ae.GetSysWorkSpacePtr()).SetValue(0, ae.GetUBSizeInBytes())

    ae.launch(kernel, workspace := np.zeros(1, "int32"))
    assert workspace[0] == 248 * 1024
