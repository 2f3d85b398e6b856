// The registries of hooks and definitions, and what their builders write down.
#include "runtime.h"

namespace ascend_emu {
namespace {

// Globals of other files register themselves, perhaps before those of this one are made.
template <class T> std::map<std::string, T>& registry() {
    static std::map<std::string, T> made;
    return made;
}
using Configs = std::map<std::string, ops::OpAICoreConfig>;
using ConfigMakers = std::map<std::string, ops::OpAICoreConfig (*)()>;

template <class T> T& named(ops::Named<T>& all, const char* name) {
    for (auto& [known, each] : all) {
        if (known == name) return each;
    }
    return all.emplace_back(name, T()).second;
}

template <class T> std::string spelt(T value) { return json(value); }

std::string spelt(double value) {
    if (!std::isfinite(value)) return std::isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity";
    char text[32];
    return std::snprintf(text, sizeof text, "%.17e", value), text;
}
std::string spelt(float value) { return spelt(static_cast<double>(value)); }
std::string spelt(const ops::ScalarVar& scalar) { return spelt(scalar.value); }

template <class T> std::string spelt(const std::vector<T>& values) {
    Message items;
    for (const T& each : values) items.push_back(spelt(each));
    return "[" + joined(items) + "]";
}

template <class T> std::string spelt(const ops::Named<T>& all) {
    Facts facts;
    for (const auto& [name, each] : all) facts.note(name.c_str(), "{" + each.members + "}");
    return "{" + facts.members + "}";
}

Facts factsOf(const ops::Parameters& parameters, Facts facts = {}) {
    facts.note("inputs", spelt(parameters.inputs_));
    facts.note("outputs", spelt(parameters.outputs_));
    return facts;
}

std::string described(const std::string& type, const ops::OpDef& definition) {
    Facts facts = factsOf(definition), configs;
    for (const auto& [soc, make] : registry<ConfigMakers>()[type]) registry<Configs>()[type][soc] = make();
    for (const auto& [soc, config] : registry<Configs>()[type]) {
        configs.note(soc.c_str(), "{" + factsOf(config, config).members + "}");
    }
    const Hooks& hooks = hooksOf(type);
    facts.note("attributes", spelt(definition.attributes_));
    facts.note("configs", "{" + configs.members + "}");
    facts.note("tiles", json(hooks.tile != nullptr));
    facts.note("infers_shapes", json(hooks.inferShape != nullptr));
    facts.note("infers_dtypes", json(hooks.inferType != nullptr));
    facts.note("read_inputs", json(hooks.readInputs));
    facts.note("shaped_outputs", json(hooks.shapedOutputs));
    return "{" + facts.members + "}";
}

std::vector<std::pair<std::string, ops::OpDef*>> madeDefinitions() {
    std::vector<std::pair<std::string, ops::OpDef*>> made;
    for (const auto& [type, make] : registry<ops::OpDef* (*)()>()) made.emplace_back(type, make());
    return made;
}

const auto& definitions() {
    static const auto made = madeDefinitions();
    return made;
}

}  // namespace

void Facts::note(const char* name, const std::string& value) {
    members += (members.empty() ? "" : ",") + json(name) + ":" + value;
}

Hooks& hooksOf(const std::string& type) { return registry<Hooks>()[type]; }
bool addDefinition(const char* type, ops::OpDef* (*make)()) { return registry<ops::OpDef* (*)()>()[type] = make; }
bool addConfig(const char* type, const char* soc, ops::OpAICoreConfig (*make)()) {
    return registry<ConfigMakers>()[type][soc] = make;
}

void makeDefinitions() { definitions(); }

std::string description() {
    Facts all;
    for (const auto& [type, definition] : definitions()) all.note(type.c_str(), described(type, *definition));
    return "{" + all.members + "}";
}

}  // namespace ascend_emu

namespace gert {

OpImplRegisterV2& OpImplRegisterV2::InferOutDataTypeSameWithFirstInput() {
    return InferDataType([](InferDataTypeContext* context) {
        for (Tensor* each : context->node_->outputs_.tensors) each->SetDataType(context->GetInputDataType(0));
        return ge::GRAPH_SUCCESS;
    });
}

OpImplRegisterV2& OpImplRegisterV2::InputsDataDependency(Indices inputs) {
    hooks_->readInputs.insert(hooks_->readInputs.end(), inputs.begin(), inputs.end());
    return *this;
}

OpImplRegisterV2& OpImplRegisterV2::OutputShapeDependOnCompute(Indices outputs) {
    hooks_->shapedOutputs.assign(outputs.begin(), outputs.end());
    return *this;
}

}  // namespace gert

namespace ops {

using namespace ascend_emu;

#define AE_FACT(Class, call, name, value) \
    Class& Class::call { return note(name, spelt(value)), *this; }
AE_FACT(OpParamDef, ParamType(Option kind), "kind", kind)
AE_FACT(OpParamDef, DataType(const std::vector<ge::DataType>& types), "dtypes", types)
AE_FACT(OpParamDef, DataTypeList(const std::vector<ge::DataType>& types), "any_dtype", types)
AE_FACT(OpParamDef, Format(const std::vector<ge::Format>& formats), "formats", formats)
AE_FACT(OpParamDef, FormatList(const std::vector<ge::Format>& formats), "any_format", formats)
AE_FACT(OpParamDef, ValueDepend(Option, DependScope), "is_read", true)
AE_FACT(OpParamDef, Scalar(), "is_scalar", true)
AE_FACT(OpParamDef, OutputShapeDependOnCompute(), "is_shaped", true)
AE_FACT(OpParamDef, InitValue(uint64_t value), "initial", std::vector{value})
AE_FACT(OpParamDef, InitValue(const ScalarVar& value), "initial", std::vector{value})
AE_FACT(OpParamDef, InitValue(const std::vector<ScalarVar>& values), "initial", values)
AE_FACT(OpAttrDef, AttrType(Option kind), "kind", kind)
AE_FACT(OpAICoreConfig, ExtendCfgInfo(const char* name, const char* value), name, value)

OpParamDef& OpParamDef::Follow(const char* input, FollowType how) {
    if (how == FollowType::ALL || how == FollowType::DTYPE) note("dtype_of", json(input));
    if (how == FollowType::ALL || how == FollowType::FORMAT) note("format_of", json(input));
    if (how == FollowType::ALL || how == FollowType::SHAPE) note("shape_of", json(input));
    return *this;
}

#define AE_ATTRIBUTE(Name, ...)               \
    AE_FACT(OpAttrDef, Name(), "type", #Name) \
    OpAttrDef& OpAttrDef::Name(__VA_ARGS__ value) { return note("default", spelt(value)), Name(); }
AE_ATTRIBUTES

OpParamDef& Parameters::Input(const char* name) { return named(inputs_, name); }
OpParamDef& Parameters::Output(const char* name) { return named(outputs_, name); }

OpAICoreConfig::OpAICoreConfig(const char*) {}
OpAICoreConfig::OpAICoreConfig(const OpAICoreConfig&) = default;
OpAICoreConfig& OpAICoreConfig::operator=(const OpAICoreConfig&) = default;
OpAICoreConfig::~OpAICoreConfig() = default;

OpAICoreDef& OpAICoreDef::AddConfig(const char* soc, const OpAICoreConfig& config) {
    return registry<Configs>()[type_][soc] = config, *this;
}

OpDef::OpDef(const char* type) : core_{&hooksOf(type), type} {}
OpDef::~OpDef() = default;
OpAttrDef& OpDef::Attr(const char* name) { return named(attributes_, name); }

}  // namespace ops
