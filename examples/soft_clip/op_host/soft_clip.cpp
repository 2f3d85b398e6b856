// The host's side of y = x / (1 + |x| / limit).
#include "register/op_def_registry.h"
#include "soft_clip_tiling.h"
#include "tiling/platform/platform_ascendc.h"
#include "toolchain/slog.h"

namespace optiling {

constexpr uint64_t LEAST_SHARE = 1024;
constexpr uint64_t FLOAT_BUFFERS = 6;  // two in, two out and two to work in

static uint64_t CeilDiv(uint64_t a, uint64_t b) { return (a + b - 1) / b; }

static ge::graphStatus Tile(gert::TilingContext* context) {
    const float limit = *context->GetAttrs()->GetFloat(0);
    if (!(limit >= 1)) {
        dlog_error(OP, "limit must be at least 1, not %g", limit);
        return ge::GRAPH_FAILED;
    }
    const platform_ascendc::PlatformAscendC chip(context->GetPlatformInfo());
    uint64_t ubBytes = 0;
    chip.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ubBytes);

    const uint64_t count = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    const uint64_t share = CeilDiv(CeilDiv(count, chip.GetCoreNumAiv()), LEAST_SHARE) * LEAST_SHARE;
    SoftClipTiling tiling;
    tiling.set_count(count);
    tiling.set_share(share);
    tiling.set_tile(ubBytes / FLOAT_BUFFERS / sizeof(float) / LEAST_SHARE * LEAST_SHARE);
    tiling.set_slope(1 / limit);
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());

    context->SetTilingKey(context->GetInputDesc(0)->GetDataType() == ge::DT_FLOAT ? 1 : 2);
    context->SetBlockDim(CeilDiv(count, share));
    context->GetWorkspaceSizes(1)[0] = 0;
    return ge::GRAPH_SUCCESS;
}

}  // namespace optiling

namespace ops {

static ge::graphStatus InferShape(gert::InferShapeContext* context) {
    *context->GetOutputShape(0) = *context->GetInputShape(0);
    return ge::GRAPH_SUCCESS;
}

class SoftClip : public OpDef {
public:
    explicit SoftClip(const char* name) : OpDef(name) {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_FLOAT16}).FormatList({ge::FORMAT_ND});
        Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_FLOAT16}).FormatList({ge::FORMAT_ND});
        Attr("limit").AttrType(OPTIONAL).Float(6);
        SetInferShape(InferShape);
        AICore().SetTiling(optiling::Tile).AddConfig("ascend910b").AddConfig("ascend950");
    }
};

OP_ADD(SoftClip);

}  // namespace ops
