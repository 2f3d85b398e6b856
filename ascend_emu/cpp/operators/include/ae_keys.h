// Tiling keys that stand for template arguments, on the host's side. Each argument has some bits, from the lowest up.
#pragma once

#include "ae_hooks.h"
#include "ae_key_constants.h"

namespace ascend_emu {

struct KeyField {
    const char* name;
    uint64_t bits;
    bool isIndexed;                // the key holds a value's place among those declared, and not the value
    std::vector<uint64_t> values;  // as they were written
};

// Arguments come in braces, which allow a last comma but no narrowing.
struct KeyArgument {
    template <class T> KeyArgument(T given) : value(static_cast<uint64_t>(given)) {}
    uint64_t value;
};
uint64_t encodeKey(const std::vector<KeyField>& fields, const std::vector<KeyArgument>& arguments);

}  // namespace ascend_emu

constexpr uint64_t INVALID_TILING_KEY = UINT64_MAX;

#define ASCENDC_TPL_ARGS_DECL(type, ...) \
    static const std::vector<ascend_emu::KeyField> aeKeyFields { __VA_ARGS__ }
#define ASCENDC_TPL_UINT_DECL(name, bits, ...) \
    ascend_emu::KeyField {                     \
        #name, bits, true, { __VA_ARGS__ }     \
    }
#define ASCENDC_TPL_BOOL_DECL(name, ...) ascend_emu::KeyField{#name, 1}
#define ASCENDC_TPL_DTYPE_DECL(name, ...) ascend_emu::KeyField{#name, 8}
#define ASCENDC_TPL_DATATYPE_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_FORMAT_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_KERNEL_TYPE_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_SEL(...)

#define GET_TPL_TILING_KEY(...) ascend_emu::encodeKey(aeKeyFields, {__VA_ARGS__})
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))
