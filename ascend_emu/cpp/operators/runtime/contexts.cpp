// The parts of shapes, contexts and the platform that need not be compiled with every file.
#include "ae_type_tables.h"
#include "runtime.h"

namespace ascend_emu {

gert::Tensor* Operands::at(std::size_t index) const { return index < tensors.size() ? tensors[index] : nullptr; }

gert::Tensor* Operands::at(std::size_t ir, std::size_t member) const {
    return ir < anchors.size() && member < anchors[ir].count_ ? tensors[anchors[ir].start_ + member] : nullptr;
}

const gert::AnchorInstanceInfo* Operands::anchor(std::size_t ir) const {
    return ir < anchors.size() ? &anchors[ir] : nullptr;
}

}  // namespace ascend_emu

using namespace ascend_emu;

namespace gert {

fe::PlatFormInfos* ExtendedKernelContext::GetPlatformInfo() const {
    static fe::PlatFormInfos platform;
    return &platform;
}

ge::graphStatus InferDataTypeContext::SetOutputDataType(std::size_t index, ge::DataType type) {
    Tensor* output = node_->outputs_.at(index);
    return output ? (output->SetDataType(type), ge::GRAPH_SUCCESS) : ge::GRAPH_FAILED;
}

}  // namespace gert

namespace ge {

int GetSizeByDataType(DataType type) {
    const int bits = type < std::size(TYPE_BITS) ? TYPE_BITS[type] : 0;
    return !bits ? -1 : bits % 8 ? kDataTypeSizeBitOffset + bits : bits / 8;
}

int64_t GetSizeInBytes(int64_t count, DataType type) {
    return count < 0 || GetSizeByDataType(type) < 0 ? -1 : (count * TYPE_BITS[type] + 7) / 8;
}

const char* GetFormatName(Format format) {
    return GetPrimaryFormat(format) < std::size(FORMAT_NAMES) ? FORMAT_NAMES[GetPrimaryFormat(format)] : "UNKNOWN";
}

std::string TypeUtils::DataTypeToSerialString(DataType type) {
    return type < std::size(TYPE_NAMES) ? TYPE_NAMES[type] : "UNDEFINED";
}

DataType TypeUtils::SerialStringToDataType(const std::string& name) {
    const auto found = std::find(std::begin(TYPE_NAMES), std::end(TYPE_NAMES), name);
    return found == std::end(TYPE_NAMES) ? DT_UNDEFINED : static_cast<DataType>(found - TYPE_NAMES);
}

Format TypeUtils::SerialStringToFormat(const std::string& name) {
    const auto found = std::find(std::begin(FORMAT_NAMES), std::end(FORMAT_NAMES), name);
    return found == std::end(FORMAT_NAMES) ? FORMAT_RESERVED : static_cast<Format>(found - FORMAT_NAMES);
}

bool TypeUtils::GetDataTypeLength(DataType type, uint32_t& length) {
    return GetSizeByDataType(type) > 0 && (length = GetSizeByDataType(type));
}

}  // namespace ge

namespace fe {

uint32_t PlatFormInfos::GetCoreNum() const { return GetCoreNumByType("VectorCore"); }

uint32_t PlatFormInfos::GetCoreNumByType(const std::string& type) const {
    return std::stoul(chipFact(type == "VectorCore" ? "vector_core_cnt" : "ai_core_cnt"));
}

void PlatFormInfos::GetLocalMemSize(const LocalMemType& memory, uint64_t& size) const {
    size = memory == LocalMemType::UB   ? std::stoull(chipFact("ub_size"))
           : memory == LocalMemType::L2 ? std::stoull(chipFact("l2_size"))
                                        : 0;
}

bool PlatFormInfos::GetPlatformRes(const std::string&, const std::string& key, std::string& value) const {
    return !(value = chipFact(key.c_str())).empty();
}

PlatformInfoManager& PlatformInfoManager::Instance() {
    static PlatformInfoManager manager;
    return manager;
}

uint32_t PlatformInfoManager::GetPlatformInfoWithOutSocVersion(PlatformInfo& platform, OptionalInfo& optional) {
    const PlatFormInfos chip;
    platform.str_info.short_soc_version = chipFact("Short_SoC_version");
    platform.soc_info = {chip.GetCoreNumByType("AiCore"), chip.GetCoreNum()};
    chip.GetLocalMemSize(LocalMemType::UB, platform.ai_core_spec.ub_size);
    optional.soc_version = chipFact("SoC_version");
    return ge::GRAPH_SUCCESS;
}

}  // namespace fe
