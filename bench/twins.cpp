// The C++ twins of the kernels in cpp.py and kernels.py.
#include "kernel_operator.h"

using namespace AscendC;

__simd_vf__ void SiluLanes(__ubuf__ float* y, __ubuf__ float* x, uint32_t count, uint16_t turns) {
    Reg::RegTensor<float> v, t;
    for (uint16_t i = 0; i < turns; ++i) {
        Reg::MaskReg mask = Reg::UpdateMask<float>(count);
        Reg::LoadAlign(v, x + i * 64);
        Reg::Muls(t, v, -1.0f, mask);
        Reg::Exp(t, t, mask);
        Reg::Adds(t, t, 1.0f, mask);
        Reg::Div(v, v, t, mask);
        Reg::StoreAlign(y + i * 64, v, mask);
    }
}

enum Work { ADD, IN_REGISTERS, SILU };

template <Work WORK> class Tiles {
public:
    __aicore__ inline void Init(GM_ADDR x, GM_ADDR y, uint32_t share, uint32_t tile) {
        this->share = share;
        this->tile = tile;
        xGm.SetGlobalBuffer((__gm__ float*)x + GetBlockIdx() * share);
        yGm.SetGlobalBuffer((__gm__ float*)y + GetBlockIdx() * share);
        pipe.InitBuffer(in, 2, tile * sizeof(float));
        pipe.InitBuffer(out, 2, tile * sizeof(float));
    }
    __aicore__ inline void Process() {
        for (uint32_t at = 0; at < share; at += tile) {
            CopyIn(at);
            Compute();
            CopyOut(at);
        }
    }

private:
    __aicore__ inline void CopyIn(uint32_t at) {
        LocalTensor<float> x = in.AllocTensor<float>();
        DataCopy(x, xGm[at], tile);
        in.EnQue(x);
    }
    __aicore__ inline void Compute() {
        LocalTensor<float> x = in.DeQue<float>(), y = out.AllocTensor<float>();
        if constexpr (WORK == IN_REGISTERS) {
            asc_vf_call<SiluLanes>((__ubuf__ float*)y.GetPhyAddr(), (__ubuf__ float*)x.GetPhyAddr(), tile, tile / 64);
        } else if constexpr (WORK == SILU) {
            Muls(y, x, -1.0f, tile);
            Exp(y, y, tile);
            Adds(y, y, 1.0f, tile);
            Div(y, x, y, tile);
        } else {
            Add(y, x, x, tile);
        }
        out.EnQue(y);
        in.FreeTensor(x);
    }
    __aicore__ inline void CopyOut(uint32_t at) {
        LocalTensor<float> y = out.DeQue<float>();
        DataCopy(yGm[at], y, tile);
        out.FreeTensor(y);
    }

    TPipe pipe;
    TQue<TPosition::VECIN, 2> in;
    TQue<TPosition::VECOUT, 2> out;
    GlobalTensor<float> xGm, yGm;
    uint32_t share, tile;
};

template <Work WORK> __global__ __aicore__ void tiles(GM_ADDR x, GM_ADDR y, uint32_t share, uint32_t tile) {
    Tiles<WORK> op;
    op.Init(x, y, share, tile);
    op.Process();
}

__global__ __aicore__ void elements(GM_ADDR x, GM_ADDR y, uint32_t share, uint32_t) {
    GlobalTensor<float> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ float*)x + GetBlockIdx() * share);
    yGm.SetGlobalBuffer((__gm__ float*)y + GetBlockIdx() * share);
    for (uint32_t i = 0; i < share; ++i) yGm.SetValue(i, xGm.GetValue(share - 1 - i) * 2);
}

__global__ __aicore__ void elements_in_ub(GM_ADDR x, GM_ADDR y, uint32_t share, uint32_t) {
    GlobalTensor<float> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ float*)x + GetBlockIdx() * share);
    yGm.SetGlobalBuffer((__gm__ float*)y + GetBlockIdx() * share);
    LocalTensor<float> in(TPosition::VECIN, 0, share), out(TPosition::VECOUT, 4 * share, share);
    DataCopy(in, xGm, share);
    for (uint32_t i = 0; i < share; ++i) out.SetValue(i, in.GetValue(share - 1 - i) * 2);
    DataCopy(yGm, out, share);
}

__global__ __aicore__ void arithmetic(GM_ADDR, GM_ADDR y, uint32_t share, uint32_t tile) {
    int32_t total = 0;
    for (uint32_t i = 0; i < share; ++i) total = (total + i / tile * 3) % 1000;
    ((__gm__ float*)y)[GetBlockIdx() * share] = total;
}
