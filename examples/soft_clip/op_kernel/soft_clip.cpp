// y = x / (1 + |x| / limit), worked out in float32.
#include "kernel_operator.h"
using namespace AscendC;

#define IN_FLOAT32 1
#define BY_WAY_OF_FLOAT32 2

template <class T> class SoftClip {
public:
    __aicore__ SoftClip(GM_ADDR x, GM_ADDR y, const SoftClipTiling& tiling) : tiling(tiling) {
        const uint64_t start = GetBlockIdx() * tiling.share;
        length = min(tiling.share, tiling.count - start);
        xGm.SetGlobalBuffer((__gm__ T*)x + start);
        yGm.SetGlobalBuffer((__gm__ T*)y + start);
        pipe.InitBuffer(inQueue, 2, tiling.tile * sizeof(T));
        pipe.InitBuffer(outQueue, 2, tiling.tile * sizeof(T));
        pipe.InitBuffer(wide, tiling.tile * sizeof(float));
        pipe.InitBuffer(divisors, tiling.tile * sizeof(float));
    }

    __aicore__ void Process() {
        for (uint64_t at = 0; at < length; at += tiling.tile) {
            const uint32_t count = min(tiling.tile, length - at);
            const DataCopyExtParams burst{1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
            LocalTensor<T> x = inQueue.template AllocTensor<T>();
            DataCopyPad(x, xGm[at], burst, DataCopyPadExtParams<T>{false, 0, 0, 0});
            inQueue.EnQue(x);
            Compute(count);
            LocalTensor<T> y = outQueue.template DeQue<T>();
            DataCopyPad(yGm[at], y, burst);
            outQueue.FreeTensor(y);
        }
    }

private:
    __aicore__ void Compute(uint32_t count) {
        LocalTensor<T> x = inQueue.template DeQue<T>(), y = outQueue.template AllocTensor<T>();
        if constexpr (IsSameType<T, float>::value) {
            Clip(y, x, count);
        } else {
            LocalTensor<float> values = wide.template Get<float>();
            Cast(values, x, RoundMode::CAST_NONE, count);
            Clip(values, values, count);
            Cast(y, values, RoundMode::CAST_RINT, count);
        }
        outQueue.EnQue(y);
        inQueue.FreeTensor(x);
    }

    __aicore__ void Clip(const LocalTensor<float>& y, const LocalTensor<float>& x, uint32_t count) {
        LocalTensor<float> divisor = divisors.template Get<float>();
        Abs(divisor, x, count);
        Muls(divisor, divisor, tiling.slope, count);
        Adds(divisor, divisor, 1.0f, count);
        Div(y, x, divisor, count);
    }

    const SoftClipTiling& tiling;
    uint64_t length;
    GlobalTensor<T> xGm, yGm;
    TPipe pipe;
    TQue<TPosition::VECIN, 2> inQueue;
    TQue<TPosition::VECOUT, 2> outQueue;
    TBuf<TPosition::VECCALC> wide, divisors;
};

extern "C" __global__ __aicore__ void soft_clip(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(data, tiling);
    if (TILING_KEY_IS(IN_FLOAT32)) {
        SoftClip<float>(x, y, data).Process();
    } else if (TILING_KEY_IS(BY_WAY_OF_FLOAT32)) {
        SoftClip<DTYPE_X>(x, y, data).Process();
    }
}
