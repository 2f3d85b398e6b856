"""Laying UB out without a TPipe."""

import numpy as np
import pytest
from membase.model import faults_of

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


def refused(kernel):
    return [message for _, message in faults_of(lambda: ae.launch(kernel, chip="Ascend910B1"))]


def test_a_pool_has_room_for_bufIDSize_buffers():
    def kernel(*size):
        ae.TPipe().InitBufPool(pool := ae.TBufPool(ae.TPosition.VECCALC, *size), 4096)
        pool.InitBuffer(ae.TQue(ae.TPosition.VECIN, 1), 4, 32)
        pool.InitBuffer(ae.TBuf(), 32)

    assert (refused(lambda: kernel()), refused(lambda: kernel(5))) == (["this pool has room for 4 buffers"], [])


@pytest.mark.parametrize(
    "depth, call, words",
    [
        (0, lambda pipe, queue: queue.AllocTensor(np.float32), "AllocTensor(dtype) is for queues with a depth"),
        (0, lambda pipe, queue: queue.HasIdleBuffer(), "HasIdleBuffer is for queues with a depth"),
        (0, lambda pipe, queue: pipe.AllocEventID(ae.HardEvent.MTE2_V), "event ids are exhausted"),
        (1, lambda pipe, queue: queue.AllocTensor(ae.LocalTensor(dtype=np.float32)), "is for queues of depth 0"),
    ],
)
def test_a_queue_of_depth_0_has_calls_and_ids_of_its_own(depth, call, words):
    def kernel():
        (pipe := ae.TPipe()).InitBuffer(queue := ae.TQue(ae.TPosition.VECIN, depth), 8, 32)
        call(pipe, queue)

    assert words in refused(kernel)[0]


def test_a_queue_at_veccalc_orders_a_copy_in_before_a_copy_out_from_given_addresses():
    def kernel(x, y):
        (pipe := ae.TPipe()).InitBuffer(queue := ae.TQue(ae.TPosition.VECCALC, 1), (1024, 32), (64, 32))
        for at, address in ((0, 1024), (8, 64), (16, 1024)):
            ae.DataCopy(tile := queue.AllocTensor(np.float32), x[at], 8)
            assert int(tile.GetPhyAddr()) == address
            queue.EnQue(tile)
            ae.DataCopy(y[at], queue.DeQue(np.float32), 8)
            queue.FreeTensor(tile)
        pipe.DestroyWithoutPipeAll()

    ae.launch(kernel, x := np.arange(24, dtype=np.float32), y := np.zeros(24, np.float32))
    assert list(y) == list(x)
