#include "common.h"
#include "graph/operator_reg.h"
#include "tiling/tiling_api.h"

namespace ge {
REG_OP(Total).INPUT(x, TensorType({DT_FLOAT, DT_BF16})).OUTPUT(y, "T").ATTR(n, Int, 1).OP_END_FACTORY_REG(Total)
}

namespace optiling {

BEGIN_TILING_DATA_DEF(Terms)
TILING_DATA_FIELD_DEF(uint8_t, hasBias);
TILING_DATA_FIELD_DEF_ARR(float, 3, factors);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(TermsOp, Terms)

BEGIN_TILING_DATA_DEF(Nested)
TILING_DATA_FIELD_DEF(int16_t, count);
TILING_DATA_FIELD_DEF_STRUCT(Terms, terms);
END_TILING_DATA_DEF;

REGISTER_TILING_DATA_CLASS(Affine, Plain)
REGISTER_TILING_DATA_CLASS(Affine_7, Nested)
REGISTER_TILING_DATA_CLASS(NegateEach, Plain)
REGISTER_TILING_DATA_CLASS(Accumulate, Plain)
REGISTER_TILING_DATA_CLASS(Head, Plain)
REGISTER_TILING_DATA_CLASS(Positives, Plain)
REGISTER_TILING_DATA_CLASS(Total, Plain)

static ge::graphStatus TileAffine(gert::TilingContext* context) {
    const auto* factors = context->GetAttrs()->GetListFloat(0);
    if (!std::strcmp(context->GetAttrs()->GetStr(1), "copy")) return context->SetTilingKey(1), TilePlainly(context);
    Nested data;
    data.set_count(CountOf(context));
    auto terms = data.terms;  // a copy, which shares the original's bytes
    terms.set_hasBias(context->GetOptionalInputShape(1) != nullptr);
    std::copy_n(factors->GetData(), 3, data.terms.get_factors());
    return context->SetTilingKey(7), Save(context, data);
}

// A routine's host function is found by way of its arguments.
using Found = decltype(GetSortMaxMinTmpSize(ge::Shape(), ge::DT_FLOAT, ge::DT_UINT32, false, AscendC::SortConfig(),
                                            std::declval<uint32_t&>(), std::declval<uint32_t&>()));

static ge::graphStatus TileList(gert::TilingContext* context) {
    Plain data;
    data.set_count(context->GetIrInputInstanceInfo(0)->GetInstanceNum());
    return Save(context, data);
}

static ge::graphStatus TileHead(gert::TilingContext* context) {
    Plain data;
    data.set_count(*context->GetInputTensor(1)->GetData<int64_t>());
    return Save(context, data);
}

static ge::graphStatus TileTotal(gert::TilingContext* context) {
    platform_ascendc::PlatformAscendC chip(context->GetPlatformInfo());
    context->GetWorkspaceSizes(1)[0] = chip.GetLibApiWorkSpaceSize() + (CountOf(context) > 32 ? 16 << 20 : 64);
    return TilePlainly(context);
}

}  // namespace optiling

namespace ops {

struct Affine : OpDef {
    explicit Affine(const char* name) : OpDef(name) {
        Floats(Input("x")), Floats(Input("bias"), OPTIONAL), Floats(Output("y"));
        Attr("factors").AttrType(OPTIONAL).ListFloat({1, 2, 3});
        Attr("mode").AttrType(OPTIONAL).String("scale");
        AICore().SetTiling(optiling::TileAffine).AddConfig("ascend910b");
    }
};
OP_ADD(Affine);

struct NegateEach : OpDef {
    explicit NegateEach(const char* name) : OpDef(name) {
        Floats(Input("x"), DYNAMIC), Floats(Output("y"), DYNAMIC);
        AICore().SetTiling(optiling::TileList).AddConfig("ascend910b");
    }
};
OP_ADD(NegateEach);

struct Accumulate : OpDef {
    explicit Accumulate(const char* name) : OpDef(name) {
        Floats(Input("total")), Floats(Input("x")), Floats(Output("total"));
        AICore().SetTiling(optiling::TilePlainly).AddConfig("ascend910b");
        AICore().SetCheckSupport([](const ge::Operator& op, ge::AscendString&) {  // which only has to compile
            const bool isAlike = op.GetInputDesc(0).GetDataType() == op.GetInputDescByName("x").GetDataType();
            return isAlike && op.GetOutputDesc(0).GetShape().GetDimNum() ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
        });
    }
};
OP_ADD(Accumulate);
static const optiling::OpCheckFuncHelper check(FUNC_CHECK_SUPPORTED, "Accumulate",
                                               Accumulate("Accumulate").AICore().GetCheckSupport());

struct Head : OpDef {
    explicit Head(const char* name) : OpDef(name) {
        Floats(Input("x")), Floats(Output("y"));
        Input("count").ParamType(REQUIRED).DataType({ge::DT_INT64}).ValueDepend(REQUIRED);
        SetInferShape([](gert::InferShapeContext* context) {
            *context->GetOutputShape(0) = {*context->GetInputTensor(1)->GetData<int64_t>()};
            return ge::GRAPH_SUCCESS;
        });
        AICore().SetTiling(optiling::TileHead).AddConfig("ascend910b");
    }
};
OP_ADD(Head);

struct Positives : OpDef {
    explicit Positives(const char* name) : OpDef(name) {
        Floats(Input("x")), Floats(Output("y")).OutputShapeDependOnCompute();
        AICore().SetTiling(optiling::TilePlainly).AddConfig("ascend910b");
    }
};
OP_ADD(Positives);

struct Total : OpDef {
    explicit Total(const char* name) : OpDef(name) {
        Floats(Input("x")), Floats(Output("y")).InitValue({ScalarType::FLOAT32, 0.5});
        AICore().SetTiling(optiling::TileTotal).AddConfig("ascend910b");
    }
};
OP_ADD(Total);

}  // namespace ops
