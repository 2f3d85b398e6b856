// The graph engine's statuses, strings and helpers for dtypes and formats, with the toolkit's logging.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "graph/types.h"

#define VAR_UNUSED __attribute__((unused))
#define GE_FUNC_VISIBILITY
#define GE_FUNC_HOST_VISIBILITY
#define GE_FUNC_DEV_VISIBILITY

namespace ge {

using char_t = char;
using float32_t = float;
using float64_t = double;
using graphStatus = uint32_t;
using Status = uint32_t;

constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xFFFFFFFF, GRAPH_NOT_CHANGED = 1343242304;
constexpr graphStatus GRAPH_PARAM_INVALID = 50331649, GRAPH_PARAM_OUT_OF_RANGE = 50331644, GRAPH_NULL_PTR = 50331538;
constexpr Status SUCCESS = 0, FAILED = 0xFFFFFFFF;
constexpr int64_t UNKNOWN_DIM = -1, UNKNOWN_DIM_NUM = -2;
constexpr int32_t kDataTypeSizeBitOffset = 1000;
inline const std::vector<int64_t> UNKNOWN_SHAPE{UNKNOWN_DIM}, UNKNOWN_RANK{UNKNOWN_DIM_NUM};

class AscendString {
public:
    AscendString(const char* text = "") : text_(text ? text : "") {}
    AscendString(const char* text, std::size_t length) : text_(text, length) {}
    const char* GetString() const { return text_.c_str(); }
    std::size_t GetLength() const { return text_.size(); }
    bool operator==(const AscendString& other) const { return text_ == other.text_; }
    bool operator!=(const AscendString& other) const { return text_ != other.text_; }
    bool operator<(const AscendString& other) const { return text_ < other.text_; }

private:
    std::string text_;
};

// Only the hooks that choose among operators take one, and those are never called.
class Operator {
    struct TensorDesc {
        DataType GetDataType() const { return DT_UNDEFINED; }
        Format GetFormat() const { return FORMAT_ND; }
        Shape GetShape() const { return {}; }
    };

public:
    template <class Which> TensorDesc GetInputDesc(Which) const { return {}; }
    template <class Which> TensorDesc GetOutputDesc(Which) const { return {}; }
    TensorDesc GetInputDescByName(const char*) const { return {}; }
    TensorDesc GetOutputDescByName(const char*) const { return {}; }
    graphStatus GetName(AscendString&) const { return GRAPH_FAILED; }
    template <class T> graphStatus GetAttr(const char*, T&) const { return GRAPH_FAILED; }
};

// In bytes; or for a type of less than a byte, its bits plus kDataTypeSizeBitOffset.
int GetSizeByDataType(DataType type);
int64_t GetSizeInBytes(int64_t count, DataType type);
const char* GetFormatName(Format format);
inline int32_t GetPrimaryFormat(int32_t format) { return format & 0xFF; }
inline int32_t GetSubFormat(int32_t format) { return format >> 8 & 0xFFFF; }
inline bool HasSubFormat(int32_t format) { return GetSubFormat(format) > 0; }
inline int32_t GetC0Format(int32_t format) { return format >> 24 & 0xF; }
inline bool HasC0Format(int32_t format) { return GetC0Format(format) > 0; }
inline int64_t GetC0Value(int32_t format) { return HasC0Format(format) ? 1 << (GetC0Format(format) - 1) : -1; }

struct TypeUtils {
    static std::string DataTypeToSerialString(DataType type);
    static std::string FormatToSerialString(Format format) { return GetFormatName(format); }
    static AscendString DataTypeToAscendString(DataType type) { return DataTypeToSerialString(type).c_str(); }
    static AscendString FormatToAscendString(Format format) { return GetFormatName(format); }
    static DataType SerialStringToDataType(const std::string& name);
    static Format SerialStringToFormat(const std::string& name);
    static Format DataFormatToFormat(const std::string& name) { return SerialStringToFormat(name); }
    static bool GetDataTypeLength(DataType type, uint32_t& length);
};

template <class A, class B, class R> bool MulOverflow(A a, B b, R& result) {
    return __builtin_mul_overflow(a, b, &result);
}
template <class A, class B, class R> bool AddOverflow(A a, B b, R& result) {
    return __builtin_add_overflow(a, b, &result);
}

}  // namespace ge

// What is logged as an error becomes the message of a refusal. Other levels are off.
extern "C" {
int32_t CheckLogLevel(int32_t module, int32_t level);
void DlogRecord(int32_t module, int32_t level, const char* format, ...);
}
namespace ascend_emu {
void reportError(const char* format, ...);
void reportError(const std::vector<const char*>& keys, const std::vector<const char*>& values);
}  // namespace ascend_emu

#define REPORT_INNER_ERR_MSG(code, ...) ::ascend_emu::reportError(__VA_ARGS__)
#define REPORT_PREDEFINED_ERR_MSG(code, ...) ::ascend_emu::reportError(__VA_ARGS__)
#define REG_FORMAT_ERROR_MSG(...)
