#include "common.h"

KERNEL accumulate(GM_ADDR total, GM_ADDR x, GM_ADDR same, GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(data, tiling);
    Add(Tile(0), Load(0, At(total), data.count), Load(1, At(x), data.count), data.count);
    Store(At(same), Tile(0), data.count);
}
