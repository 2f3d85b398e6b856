// What an operator's hooks are handed. An index counts only the tensors that are present; an `ir` counts the OpDef's.
#pragma once

#include <cstring>

#include "ae_operands.h"
#include "platform/platform_ascendc.h"

#ifndef AE_TILING_CAPACITY  // which an operator's build sets; elsewhere no context is ever made
#define AE_TILING_CAPACITY 8
#endif

namespace fe {

enum class LocalMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, RESERVED };

class PlatFormInfos {
public:
    uint32_t GetCoreNum() const;
    uint32_t GetCoreNumByType(const std::string& type) const;
    void GetLocalMemSize(const LocalMemType& memory, uint64_t& size) const;
    bool GetPlatformRes(const std::string& section, const std::string& key, std::string& value) const;
    bool GetPlatformResWithLock(const std::string& section, const std::string& key, std::string& value) const {
        return GetPlatformRes(section, key, value);
    }
};

struct PlatformInfo {
    struct {
        std::string short_soc_version;
    } str_info;
    struct {
        uint32_t ai_core_cnt, vector_core_cnt;
    } soc_info;
    struct {
        uint64_t ub_size;
    } ai_core_spec;
};
struct OptionalInfo {
    std::string soc_version;
};
struct PlatformInfoManager {
    static PlatformInfoManager& Instance();
    uint32_t GetPlatformInfoWithOutSocVersion(PlatformInfo& platform, OptionalInfo& optional);
};

}  // namespace fe

namespace gert {

struct AnchorInstanceInfo {
    std::size_t GetInstanceStart() const { return start_; }
    std::size_t GetInstanceNum() const { return count_; }

    std::size_t start_, count_;
};

}  // namespace gert

namespace ascend_emu {

// An operator's inputs, or its outputs.
struct Operands {
    gert::Tensor* at(std::size_t index) const;
    gert::Tensor* at(std::size_t ir, std::size_t member) const;
    const gert::AnchorInstanceInfo* anchor(std::size_t ir) const;

    std::vector<gert::Tensor*> tensors;
    std::vector<gert::AnchorInstanceInfo> anchors;
};

}  // namespace ascend_emu

namespace gert {

struct ComputeNodeInfo {
    const char* GetNodeType() const { return type_.c_str(); }
    const char* GetNodeName() const { return type_.c_str(); }
    std::size_t GetIrInputsNum() const { return inputs_.anchors.size(); }
    std::size_t GetIrOutputsNum() const { return outputs_.anchors.size(); }
    std::size_t GetInputsNum() const { return inputs_.tensors.size(); }
    std::size_t GetOutputsNum() const { return outputs_.tensors.size(); }
    const AnchorInstanceInfo* GetInputInstanceInfo(std::size_t ir) const { return inputs_.anchor(ir); }
    const AnchorInstanceInfo* GetOutputInstanceInfo(std::size_t ir) const { return outputs_.anchor(ir); }
    const CompileTimeTensorDesc* GetInputTdInfo(std::size_t index) const { return inputs_.at(index); }
    const CompileTimeTensorDesc* GetOutputTdInfo(std::size_t index) const { return outputs_.at(index); }
    const RuntimeAttrs* GetAttrs() const { return &attrs_; }

    std::string type_;
    ascend_emu::Operands inputs_, outputs_;
    RuntimeAttrs attrs_;
};

// Each thing that a context tells of an input can be asked for in four ways.
#define AE_OF_INPUTS(Result, What, of)                                                           \
    Result GetInput##What(std::size_t index) const { return of(node_->inputs_.at(index)); }      \
    Result GetRequiredInput##What(std::size_t ir) const { return of(node_->inputs_.at(ir, 0)); } \
    Result GetOptionalInput##What(std::size_t ir) const { return of(node_->inputs_.at(ir, 0)); } \
    Result GetDynamicInput##What(std::size_t ir, std::size_t member) const { return of(node_->inputs_.at(ir, member)); }

struct KernelContext {};

struct ExtendedKernelContext : KernelContext {
    AE_OF_INPUTS(const CompileTimeTensorDesc*, Desc, )
    AE_OF_INPUTS(const Tensor*, Tensor, )
    const CompileTimeTensorDesc* GetOutputDesc(std::size_t index) const { return node_->outputs_.at(index); }
    const AnchorInstanceInfo* GetIrInputInstanceInfo(std::size_t ir) const { return node_->inputs_.anchor(ir); }
    const AnchorInstanceInfo* GetIrOutputInstanceInfo(std::size_t ir) const { return node_->outputs_.anchor(ir); }
    std::size_t GetComputeNodeInputNum() const { return node_->GetInputsNum(); }
    std::size_t GetComputeNodeOutputNum() const { return node_->GetOutputsNum(); }
    const ComputeNodeInfo* GetComputeNodeInfo() const { return node_; }
    const RuntimeAttrs* GetAttrs() const { return node_->GetAttrs(); }
    const char* GetNodeType() const { return node_->GetNodeType(); }
    const char* GetNodeName() const { return node_->GetNodeName(); }
    fe::PlatFormInfos* GetPlatformInfo() const;

    const ComputeNodeInfo* node_;
};

struct InferShapeContext : ExtendedKernelContext {
    static Shape* shapeOf(Tensor* tensor) { return tensor ? &tensor->MutableOriginShape() : nullptr; }
    AE_OF_INPUTS(const Shape*, Shape, shapeOf)
    Shape* GetOutputShape(std::size_t index) { return shapeOf(node_->outputs_.at(index)); }
};

struct InferDataTypeContext : ExtendedKernelContext {
    static ge::DataType typeOf(Tensor* tensor) { return tensor ? tensor->GetDataType() : ge::DT_UNDEFINED; }
    AE_OF_INPUTS(ge::DataType, DataType, typeOf)
    ge::DataType GetOutputDataType(std::size_t index) const { return typeOf(node_->outputs_.at(index)); }
    ge::graphStatus SetOutputDataType(std::size_t index, ge::DataType type);
};

// Shapes are always known here, so the hooks that take this are never called.
struct InferShapeRangeContext : ExtendedKernelContext {
    static std::nullptr_t none(Tensor*) { return nullptr; }
    AE_OF_INPUTS(const Range<Shape>*, ShapeRange, none)
    AE_OF_INPUTS(const TensorRange*, TensorRange, none)
    Range<Shape>* GetOutputShapeRange(std::size_t) { return nullptr; }
};

struct TilingParseContext : ExtendedKernelContext {
    const char* GetCompiledJson() const { return "{}"; }
    template <class T> T* GetCompiledInfo() { return static_cast<T*>(info_); }

    void* info_;
};

struct TilingData {
    std::size_t GetCapacity() const { return sizeof bytes_; }
    std::size_t GetDataSize() const { return size_; }
    void SetDataSize(std::size_t size) { size_ = size; }
    void* GetData() { return bytes_; }
    const void* GetData() const { return bytes_; }
    void* Expand(std::size_t size) { return size > sizeof bytes_ - size_ ? nullptr : bytes_ + (size_ += size) - size; }

    template <class T> ge::graphStatus Append(const T& value) { return Append(&value, 1); }
    template <class T> ge::graphStatus Append(const T* values, std::size_t count) {
        void* end = Expand(count * sizeof(T));
        return end && std::memcpy(end, values, count * sizeof(T)) ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
    }
    template <class T> TilingData& operator<<(const T& value) { return Append(value), *this; }

    std::size_t size_;
    alignas(64) uint8_t bytes_[AE_TILING_CAPACITY];
};

struct Dim3 {
    Dim3(uint32_t x = 0, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
    uint32_t x, y, z;
};

#define AE_SETTING(Type, Name, field)                                                  \
    ge::graphStatus Set##Name(Type value) { return field = value, ge::GRAPH_SUCCESS; } \
    Type Get##Name() const { return field; }

struct TilingContext : ExtendedKernelContext {
    static const StorageShape* shapeOf(Tensor* tensor) { return tensor ? &tensor->GetShape() : nullptr; }
    AE_OF_INPUTS(const StorageShape*, Shape, shapeOf)
    const StorageShape* GetOutputShape(std::size_t index) const { return shapeOf(node_->outputs_.at(index)); }

    const void* GetCompileInfo() const { return info_; }
    template <class T> const T* GetCompileInfo() const { return static_cast<const T*>(info_); }
    int32_t GetDeterministic() const { return deterministic_; }
    int32_t GetDeterministicLevel() const { return deterministic_; }

    TilingData* GetRawTilingData() { return &data_; }
    template <class T> T* GetTilingData() {
        data_.SetDataSize(sizeof(T));
        return sizeof(T) <= data_.GetCapacity() ? static_cast<T*>(data_.GetData()) : nullptr;
    }
    std::size_t* GetWorkspaceSizes(std::size_t count) {
        return count <= std::size(workspaces_) ? (workspaceCount_ = count, workspaces_) : nullptr;
    }
    std::size_t GetWorkspaceNum() const { return workspaceCount_; }

    AE_SETTING(uint64_t, TilingKey, key_)
    AE_SETTING(uint32_t, BlockDim, blocks_)
    AE_SETTING(uint32_t, SimdNumBlocks, blocks_)
    AE_SETTING(uint32_t, AicpuBlockDim, aicpuBlocks_)
    AE_SETTING(uint32_t, AicpuNumBlocks, aicpuBlocks_)
    AE_SETTING(uint32_t, ScheduleMode, scheduleMode_)
    AE_SETTING(int32_t, TilingCond, condition_)
    AE_SETTING(uint32_t, LocalMemorySize, ubBytes_)
    AE_SETTING(uint32_t, DynUBufSize, ubBytes_)
    AE_SETTING(bool, NeedAtomic, clears_)
    bool NeedAtomic() const { return clears_; }
    ge::graphStatus SetSimtGridDim(const Dim3& grid) { return grid_ = grid, ge::GRAPH_SUCCESS; }
    ge::graphStatus SetSimtBlockDim(const Dim3& threads) { return threads_ = threads, ge::GRAPH_SUCCESS; }
    const Dim3* GetSimtGridDim() const { return &grid_; }
    const Dim3* GetSimtBlockDim() const { return &threads_; }

    // No tensor is a view.
    static std::nullptr_t none(Tensor*) { return nullptr; }
    static int64_t unknown(Tensor*) { return -1; }
    AE_OF_INPUTS(const Stride*, Stride, none)
    AE_OF_INPUTS(int64_t, Offset, unknown)
    const Stride* GetOutputStride(std::size_t) const { return nullptr; }
    int64_t GetOutputOffset(std::size_t) const { return -1; }
    bool InputIsView(std::size_t) const { return false; }
    bool RequiredInputIsView(std::size_t) const { return false; }
    bool OptionalInputIsView(std::size_t) const { return false; }
    bool DynamicInputIsView(std::size_t, std::size_t) const { return false; }
    bool OutputIsView(std::size_t) const { return false; }

    void* info_;
    uint64_t key_;
    uint32_t blocks_, aicpuBlocks_, scheduleMode_, ubBytes_;
    int32_t condition_, deterministic_;
    bool clears_;
    Dim3 grid_, threads_;
    std::size_t workspaceCount_, workspaces_[16];
    TilingData data_;
};

#undef AE_OF_INPUTS
#undef AE_SETTING

}  // namespace gert
