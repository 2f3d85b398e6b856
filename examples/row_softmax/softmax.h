// What the host's code and the kernel share.
#pragma once

#include <cstdint>

#include "kernel_tiling/kernel_tiling.h"

// Each core takes `routine.srcM` rows of `routine.srcK` elements.
struct RowsTiling {
    SoftMaxTiling routine;
    uint32_t scratchBytes;
};

void launchSoftmax(uint32_t blocks, void* stream, float* x, float* y, const RowsTiling& tiling);
