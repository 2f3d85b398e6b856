// OpDef. Its builders only write down what they are told, as JSON, and Python gives that its meaning.
#pragma once

#include <deque>

#include "ae_hooks.h"

namespace optiling {
using OP_CHECK_FUNC = ge::graphStatus (*)(const ge::Operator&, ge::AscendString&);
struct OpCheckFuncHelper {
    OpCheckFuncHelper(const char*, const char*, OP_CHECK_FUNC) {}
};
}  // namespace optiling

#define FUNC_CHECK_SUPPORTED "check_supported"

namespace ascend_emu {

// The members of a JSON object. The last of a name counts.
struct Facts {
    void note(const char* name, const std::string& json);
    std::string members;
};

}  // namespace ascend_emu

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };
enum class DependScope : uint32_t { ALL, TILING };
enum class FollowType : uint32_t { ALL, DTYPE, FORMAT, SHAPE };
enum class FormatCheckOption : uint32_t { DEFAULT, STRICT };
enum class ScalarType : uint32_t { UINT64, INT64, UINT32, INT32, UINT16, INT16, UINT8, INT8, FLOAT32, FLOAT16 };

struct ScalarVar {
    template <class T> ScalarVar(ScalarType, T value) : value(value) {}
    double value;
};

struct OpParamDef : ascend_emu::Facts {
    OpParamDef& ParamType(Option kind);
    OpParamDef& DataType(const std::vector<ge::DataType>& types);
    OpParamDef& DataTypeList(const std::vector<ge::DataType>& types);
    OpParamDef& Format(const std::vector<ge::Format>& formats);
    OpParamDef& FormatList(const std::vector<ge::Format>& formats);
    OpParamDef& ValueDepend(Option, DependScope = DependScope::ALL);
    OpParamDef& Follow(const char* input, FollowType how = FollowType::ALL);
    OpParamDef& OutputShapeDependOnCompute();
    OpParamDef& InitValue(uint64_t value);
    OpParamDef& InitValue(const ScalarVar& value);
    OpParamDef& InitValue(const std::vector<ScalarVar>& values);
    OpParamDef& Scalar();
    auto& UnknownShapeFormat(const std::vector<ge::Format>&) { return *this; }
    auto& DataTypeForBinQuery(const std::vector<ge::DataType>&) { return *this; }
    auto& FormatForBinQuery(const std::vector<ge::Format>&) { return *this; }
    AE_IGNORED(AutoContiguous)
    AE_IGNORED(IgnoreContiguous)
    AE_IGNORED(ScalarList)
    AE_IGNORED(To)
    AE_IGNORED(Version)
    AE_IGNORED(Comment)
};

struct OpAttrDef : ascend_emu::Facts {
    OpAttrDef& AttrType(Option kind);
#define AE_ATTRIBUTE(Name, ...) \
    OpAttrDef& Name();          \
    OpAttrDef& Name(__VA_ARGS__ value);
#define AE_ATTRIBUTES                           \
    AE_ATTRIBUTE(Bool, bool)                    \
    AE_ATTRIBUTE(Int, int64_t)                  \
    AE_ATTRIBUTE(Float, float)                  \
    AE_ATTRIBUTE(String, const char*)           \
    AE_ATTRIBUTE(ListBool, std::vector<bool>)   \
    AE_ATTRIBUTE(ListInt, std::vector<int64_t>) \
    AE_ATTRIBUTE(ListFloat, std::vector<float>) \
    AE_ATTRIBUTE(ListListInt, std::vector<std::vector<int64_t>>)
    AE_ATTRIBUTES
#undef AE_ATTRIBUTE
    AE_IGNORED(Version)
    AE_IGNORED(Comment)
};

template <class T> using Named = std::deque<std::pair<std::string, T>>;

// What an OpDef says for all chips, and what a config says again for one.
struct Parameters {
    OpParamDef& Input(const char* name);
    OpParamDef& Output(const char* name);

    Named<OpParamDef> inputs_, outputs_;
};

struct OpAICoreConfig : Parameters, ascend_emu::Facts {
    OpAICoreConfig(const char* = "");
    OpAICoreConfig(const OpAICoreConfig&);
    OpAICoreConfig& operator=(const OpAICoreConfig&);
    ~OpAICoreConfig();
    OpAICoreConfig& ExtendCfgInfo(const char* name, const char* value);
    AE_IGNORED(DynamicCompileStaticFlag)
    AE_IGNORED(DynamicFormatFlag)
    AE_IGNORED(DynamicRankSupportFlag)
    AE_IGNORED(DynamicShapeSupportFlag)
    AE_IGNORED(NeedCheckSupportFlag)
    AE_IGNORED(PrecisionReduceFlag)
};

struct OpAICoreDef {
    OpAICoreDef& AddConfig(const char* soc, const OpAICoreConfig& config = {});
    auto& SetTiling(gert::OpImplRegisterV2::TilingKernelFunc hook) { return hooks_->tile = hook, *this; }
    AE_IGNORED(SetCheckSupport)
    AE_IGNORED(SetOpSelectFormat)
    AE_IGNORED(SetOpSupportInfo)
    AE_IGNORED(SetOpSpecInfo)
    AE_IGNORED(SetParamGeneralize)
    AE_IGNORED(LaunchWithZeroEleOutputTensors)
    optiling::OP_CHECK_FUNC GetCheckSupport() { return nullptr; }

    ascend_emu::Hooks* hooks_;
    std::string type_;
};

struct OpAICPUDef {
    AE_IGNORED(Engine)
    AE_IGNORED(FlagPartial)
    AE_IGNORED(FlagAsync)
    AE_IGNORED(ComputeCost)
    AE_IGNORED(OpKernelLib)
    AE_IGNORED(KernelSo)
    AE_IGNORED(FunctionName)
    AE_IGNORED(UserDefined)
    AE_IGNORED(ExtendCfgInfo)
};

class OpDef : public Parameters {
public:
    explicit OpDef(const char* type);
    ~OpDef();
    OpAttrDef& Attr(const char* name);
    OpAICoreDef& AICore() { return core_; }
    OpAICPUDef& AICPU() { return cpu_; }
    OpAICPUDef& HostCPU() { return cpu_; }
    auto& SetInferShape(gert::OpImplRegisterV2::InferShapeKernelFunc hook) {
        return core_.hooks_->inferShape = hook, *this;
    }
    auto& SetInferDataType(gert::OpImplRegisterV2::InferDataTypeKernelFunc hook) {
        return core_.hooks_->inferType = hook, *this;
    }
    AE_IGNORED(SetInferShapeRange)
    AE_IGNORED(FormatMatchMode)
    AE_IGNORED(EnableFallBack)
    AE_IGNORED(Comment)

    Named<OpAttrDef> attributes_;

private:
    OpAICoreDef core_;
    OpAICPUDef cpu_;
};

}  // namespace ops

namespace ascend_emu {
// These are made when the program has started, since they may use any file's globals.
bool addDefinition(const char* type, ops::OpDef* (*make)());
bool addConfig(const char* type, const char* soc, ops::OpAICoreConfig (*make)());
}  // namespace ascend_emu

#define OP_ADD(type, ...) \
    static bool aeAdded##type = ascend_emu::addDefinition(#type, []() -> ops::OpDef* { return new type(#type); })
#define REGISTER_OP_AICORE_CONFIG(type, soc, ...) \
    static bool AE_UNIQUE(aeConfig, __COUNTER__) = ascend_emu::addConfig(#type, #soc, __VA_ARGS__)
