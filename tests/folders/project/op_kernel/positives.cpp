#include "common.h"

KERNEL positives(GM_ADDR x, GM_ADDR y, GM_ADDR shapes, GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(data, tiling);
    LocalTensor<float> values = Load(0, At(x), data.count);
    uint32_t kept = 0;
    for (uint32_t k = 0; k < data.count; ++k) {
        if (values.GetValue(k) > 0) values.SetValue(kept++, values.GetValue(k));
    }
    Store(At(y), values, kept);
    LocalTensor<uint64_t> words = Tile(1).ReinterpretCast<uint64_t>();
    words.SetValue(0, 0x80000001), words.SetValue(1, kept);
    Store(At(shapes), Tile(1), 4);
}
