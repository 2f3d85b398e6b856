#include "common.h"
#include "kernel_operator_list_tensor_intf.h"

KERNEL negate_each(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(data, tiling);
    ListTensorDesc from((__gm__ void*)x), to((__gm__ void*)y);
    for (uint32_t k = 0; k < data.count; ++k) {
        uint64_t extents[8], count = 1;
        TensorDesc<float> described;
        described.SetShapeAddr(extents);
        from.GetDesc(described, k);
        for (uint32_t axis = 0; axis < described.GetDim(); ++axis) count *= described.GetShape(axis);
        LocalTensor<float> values = Load(0, At((GM_ADDR)from.GetDataPtr<float>(k)), count);
        Muls(values, values, -1.0f, count);
        Store(At((GM_ADDR)to.GetDataPtr<float>(k)), values, count);
    }
}
