// What the operators of this project share. Each works on float32, and on few enough elements for one tile.
#pragma once

#include "register/op_def_registry.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(Plain)
TILING_DATA_FIELD_DEF(uint64_t, count);
TILING_DATA_FIELD_DEF(uint64_t, share);
END_TILING_DATA_DEF;

template <class Struct> ge::graphStatus Save(gert::TilingContext* context, Struct& data, uint32_t cores = 1) {
    data.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(data.GetDataSize());
    return context->SetBlockDim(cores);
}

inline uint64_t CountOf(gert::TilingContext* context) {
    return context->GetInputShape(0)->GetStorageShape().GetShapeSize();
}

inline ge::graphStatus TilePlainly(gert::TilingContext* context) {
    Plain data;
    data.set_count(CountOf(context));
    return Save(context, data);
}

}  // namespace optiling

inline ops::OpParamDef& Floats(ops::OpParamDef& operand, ops::Option kind = ops::REQUIRED) {
    return operand.ParamType(kind).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
}
