#include "sharing.h"

#include "../../stretch/op_kernel/stretch_key.h"
#include "support/elements.h"

ge::graphStatus Share(gert::TilingContext* context, uint32_t cores) {
    auto* data = context->GetTilingData<StretchTiling>();
    *data = {ElementsOf(context->GetInputShape(0)->GetStorageShape()), *context->GetAttrs()->GetFloat(0)};
    const uint64_t isCopy = data->factor == 1, tile = data->count > 4096 ? 2048 : 256;
    context->SetTilingKey(GET_TPL_TILING_KEY(tile, isCopy));
    return context->SetBlockDim(cores);
}
