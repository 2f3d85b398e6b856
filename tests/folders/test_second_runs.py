"""A result that is right by luck shows only in a second run, for which a folder's kernel must run again."""

import numpy as np
import pytest

import ascend_emu as ae

KERNEL = """
#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __aicore__ void soft_clip(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(data, tiling);
    GlobalTensor<float> from, to;
    from.SetGlobalBuffer((__gm__ float*)x), to.SetGlobalBuffer((__gm__ float*)y);
    const LocalTensor<float> tile(TPosition::VECCALC, 0, data.count);
    const auto fill = [&](uint64_t first, uint64_t count, float value) {
        Duplicate(tile, value, count);
        PipeBarrier<PIPE_ALL>();
        DataCopy(to[first], tile, count);
    };
    %s;
}
"""
ONES = np.ones(2048, np.float32)  # for two cores


def operator(copy, body):
    (copy.path / "op_kernel/soft_clip.cpp").write_text(KERNEL % body)
    return ae.cpp.operator(copy.path)


def test_cores_that_each_write_the_whole_output_must_agree_by_design(copy):
    assert (operator(copy, "fill(0, data.count, from.GetValue(0))")(ONES) == 1).all()
    with pytest.raises(ae.KernelFault, match="race"):
        operator(copy, "fill(0, data.count, from.GetValue(GetBlockIdx()))")(ONES)


def test_a_result_must_not_depend_on_which_core_draws_which_ticket(copy):
    copy.edit(
        "op_host/soft_clip.cpp", "[0] = 0;", "[0] = chip.GetLibApiWorkSpaceSize() + 32, context->SetNeedAtomic(true);"
    )
    draw = (
        "const uint32_t ticket = AtomicAdd((__gm__ uint32_t*)workspace, 1u); fill(ticket * data.share, data.share, %s)"
    )
    assert operator(copy, draw % "ticket")(ONES, deterministic=True)[::1024].tolist() == [0, 1]
    with pytest.raises(ae.KernelFault, match="race"):
        operator(copy, draw % "GetBlockIdx()")(ONES, deterministic=True)
