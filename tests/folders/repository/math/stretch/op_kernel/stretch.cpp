#include "../inc/ceiling.h"
#include "kernel_operator.h"
#include "stretch_key.h"
using namespace AscendC;

template <uint32_t TILE, bool IS_COPY>
__global__ __aicore__ void stretch(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    REGISTER_TILING_DEFAULT(StretchTiling);
    GET_TILING_DATA(data, tiling);
    GlobalTensor<DTYPE_X> from, to;
    from.SetGlobalBuffer((__gm__ DTYPE_X*)x), to.SetGlobalBuffer((__gm__ DTYPE_Y*)y);
    LocalTensor<DTYPE_X> values(TPosition::VECCALC, 0, TILE);
    for (int64_t k = GetBlockIdx(); k < Ceiling<int64_t>(data.count, TILE); k += GetBlockNum()) {
        const uint32_t count = min<int64_t>(TILE, data.count - k * TILE);
        const DataCopyExtParams burst{1, static_cast<uint32_t>(count * sizeof(DTYPE_X)), 0, 0, 0};
        DataCopyPad(values, from[k * TILE], burst, DataCopyPadExtParams<DTYPE_X>{});
        PipeBarrier<PIPE_ALL>();
#if ORIG_DTYPE_X == DT_INT32
        Muls(values, values, -static_cast<int32_t>(data.factor), count);
#else
        if constexpr (!IS_COPY) Muls(values, values, static_cast<DTYPE_X>(data.factor), count);
#endif
        PipeBarrier<PIPE_ALL>();
        DataCopyPad(to[k * TILE], values, burst);
        PipeBarrier<PIPE_ALL>();
    }
}
