"""Laying UB out without a TPipe."""

import numpy as np
import pytest

import ascend_emu as ae


def test_tensors_follow_each_other_without_padding():
    def kernel():
        allocator = ae.LocalMemAllocator()
        tensors = [allocator.Alloc(np.float16, 48), allocator.Alloc("int4", 10), allocator.Alloc(np.int32, 8)]
        assert [int(each.GetPhyAddr()) for each in tensors] == [0, 96, 101]
        assert [each.GetSize() for each in tensors] == [48, 10, 8]
        assert allocator.GetCurAddr() == 133

    ae.launch(kernel)


def test_each_tensor_has_its_own_bounds():
    def kernel():
        allocator = ae.LocalMemAllocator()
        first, _ = allocator.Alloc(np.float32, 8, ae.TPosition.VECIN), allocator.Alloc(np.float32, 8)
        ae.Duplicate(first, 0, 16)

    with pytest.raises(ae.KernelFault, match=r"bounds.*VECIN"):
        ae.launch(kernel)


def test_it_ends_with_ub():
    with pytest.raises(ae.KernelFault, match="leaves the 196608 bytes of UB"):
        ae.launch(lambda: ae.LocalMemAllocator().Alloc(np.uint8, 196609), chip="Ascend910B1")


def test_a_pool_may_be_made_before_its_pipe():
    def kernel():
        pool, buffer, pipe = ae.TBufPool(), ae.TBuf(), ae.TPipe()
        pipe.InitBufPool(pool, 64)
        pool.InitBuffer(buffer, 64)
        assert buffer.Get(np.float32).GetSize() == 16

    ae.launch(kernel)
