#include "../common.h"

KERNEL affine(GM_ADDR x, GM_ADDR bias, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    if (TILING_KEY_IS(1)) {
        GET_TILING_DATA_WITH_STRUCT(Plain, data, tiling);
        Store(At(y), Load(0, At(x), data.count), data.count);
    } else if (TILING_KEY_IS(7)) {
        GET_TILING_DATA_WITH_STRUCT(Nested, data, tiling);
        LocalTensor<float> values = Load(0, At(x), data.count);
        for (float factor : data.terms.factors) {
            Muls(values, values, factor, data.count);
#ifndef UNFENCED
            PipeBarrier<PIPE_V>();
#endif
        }
        Adds(values, values, float(OFFSET), data.count);
        if (data.terms.hasBias) Add(values, values, Load(1, At(bias), data.count), data.count);
        Store(At(y), values, data.count);
    } else if (TILING_KEY_IS(9)) {
    }
}
