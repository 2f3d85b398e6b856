// The C++ twin of the gather in threads.py.
#include "simt_api/asc_simt.h"

__global__ void gather(float* y, const float* table, const int32_t* at) {
    const uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] = table[at[i]];
}
