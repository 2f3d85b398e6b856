#pragma once

#include "../kernel_operator.h"  // as the toolkit's include path allows
using namespace AscendC;

#define KERNEL extern "C" __global__ __aicore__ void

template <class T = float> __aicore__ GlobalTensor<T> At(GM_ADDR address) {
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer((__gm__ T*)address);
    return tensor;
}

__aicore__ inline LocalTensor<float> Tile(uint32_t number) { return {TPosition::VECCALC, number << 16, 1 << 14}; }

__aicore__ inline LocalTensor<float> Load(uint32_t number, const GlobalTensor<float>& from, uint32_t count) {
    DataCopyPad(Tile(number), from, DataCopyExtParams{1, count * 4, 0, 0, 0}, DataCopyPadExtParams<float>{});
    PipeBarrier<PIPE_ALL>();
    return Tile(number);
}

__aicore__ inline void Store(const GlobalTensor<float>& to, const LocalTensor<float>& from, uint32_t count) {
    PipeBarrier<PIPE_ALL>();
    DataCopyPad(to, from, DataCopyExtParams{1, count * 4, 0, 0, 0});
    PipeBarrier<PIPE_ALL>();
}
