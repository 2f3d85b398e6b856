#include "common.h"

// Adds the elements, by way of the workspace, to what the output starts as.
KERNEL total(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(data, tiling);
    Store(At(GetUserWorkspace(workspace)), Load(0, At(x), data.count), data.count);
    LocalTensor<float> values = Load(1, At(GetUserWorkspace(workspace)), data.count);
    SetAtomicAdd<float>();
    Store(At(y), values, data.count);
    SetAtomicNone();
}
