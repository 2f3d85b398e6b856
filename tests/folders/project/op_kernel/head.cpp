#include "common.h"

KERNEL head(GM_ADDR x, GM_ADDR count, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(data, tiling);
    Store(At(y), Load(0, At(x), data.count), data.count);
}
