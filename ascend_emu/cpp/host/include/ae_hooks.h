// Registers an operator's hooks. It is compiled once and forced into every file, with the standard headers that the
// vendor's own bring along.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cinttypes>
#include <climits>
#include <cmath>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <numeric>
#include <set>
#include <sstream>
#include <tuple>
#include <typeinfo>
#include <unordered_map>
#include <unordered_set>

#include "ae_contexts.h"
#include "ae_dtypes_in_c.h"
#include "register/tilingdata_base.h"

using std::map, std::string, std::vector;  // operators count on the vendor's headers for this

namespace ascend_emu {

struct Hooks {
    uint32_t (*inferShape)(gert::InferShapeContext*);
    uint32_t (*inferType)(gert::InferDataTypeContext*);
    uint32_t (*parse)(gert::TilingParseContext*);
    uint32_t (*tile)(gert::TilingContext*);
    void* (*newInfo)();
    std::vector<int64_t> readInputs, shapedOutputs;
};
Hooks& hooksOf(const std::string& type);

}  // namespace ascend_emu

// A call of a builder that changes nothing which the emulator does.
#define AE_IGNORED(Name) \
    template <class... A> auto& Name(A&&...) { return *this; }

namespace gert {

enum TilingPlacement { TILING_ON_HOST, TILING_ON_AICPU };

class OpImplRegisterV2 {
public:
    using InferShapeKernelFunc = uint32_t (*)(InferShapeContext*);
    using InferShapeRangeKernelFunc = uint32_t (*)(InferShapeRangeContext*);
    using InferDataTypeKernelFunc = uint32_t (*)(InferDataTypeContext*);
    using TilingKernelFunc = uint32_t (*)(TilingContext*);
    using TilingParseFunc = uint32_t (*)(TilingParseContext*);
    using KernelFunc = uint32_t (*)(KernelContext*);
    using Indices = std::initializer_list<int32_t>;

    explicit OpImplRegisterV2(const char* type) : hooks_(&ascend_emu::hooksOf(type)) {}

    auto& InferShape(InferShapeKernelFunc hook) { return hooks_->inferShape = hook, *this; }
    auto& InferDataType(InferDataTypeKernelFunc hook) { return hooks_->inferType = hook, *this; }
    auto& Tiling(TilingKernelFunc hook, std::size_t = 0) { return hooks_->tile = hook, *this; }
    template <class T> OpImplRegisterV2& TilingParse(TilingParseFunc hook) {
        hooks_->newInfo = []() -> void* { return new T(); };
        return hooks_->parse = hook, *this;
    }
    template <class T> OpImplRegisterV2& TilingParse(KernelFunc hook) {
        return TilingParse<T>(reinterpret_cast<TilingParseFunc>(hook));
    }
    template <class T> OpImplRegisterV2& TilingParse(std::nullptr_t) { return TilingParse<T>(TilingParseFunc()); }
    OpImplRegisterV2& InferOutDataTypeSameWithFirstInput();
    OpImplRegisterV2& InputsDataDependency(Indices inputs);
    OpImplRegisterV2& TilingInputsDataDependency(Indices inputs, std::initializer_list<TilingPlacement> = {}) {
        return InputsDataDependency(inputs);
    }
    OpImplRegisterV2& OutputShapeDependOnCompute(Indices outputs);
    auto& HostInputs(Indices) { return *this; }
    auto& NullableOutputs(Indices) { return *this; }
    AE_IGNORED(InferShapeRange)
    AE_IGNORED(InferFormat)
    AE_IGNORED(GenSimplifiedKey)
    AE_IGNORED(PrivateAttr)
    AE_IGNORED(CheckSupport)
    AE_IGNORED(OpSelectFormat)
    AE_IGNORED(ExceptionDumpParseFunc)

private:
    ascend_emu::Hooks* hooks_;
};

}  // namespace gert

#define AE_PASTE(a, b) a##b
#define AE_UNIQUE(name, number) AE_PASTE(name, number)
#define IMPL_OP(type) static gert::OpImplRegisterV2 AE_UNIQUE(aeHooks, __COUNTER__) = gert::OpImplRegisterV2(#type)
#define IMPL_OP_INFERSHAPE(type) IMPL_OP(type)
#define IMPL_OP_OPTILING(type) IMPL_OP(type)
#define DEVICE_IMPL_OP_OPTILING(type) IMPL_OP(type)
