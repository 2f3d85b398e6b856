// Tiling structs that the host defines by macros. They are laid out as plain structs, padded to 8 bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "ae_questions.h"
#include "graph/types.h"
#include "securec.h"

namespace optiling {

template <class Struct> class TilingDef {
public:
    std::size_t GetDataSize() const { return sizeof(Struct); }

    void SaveToBuffer(void* buffer, std::size_t capacity, ascend_emu::Place place = {}) const {
        if (capacity < sizeof(Struct)) ascend_emu::ask(place, "short_buffer", sizeof(Struct), capacity);
        std::memcpy(buffer, static_cast<const Struct*>(this), sizeof(Struct));
    }
};

}  // namespace optiling

#define BEGIN_TILING_DATA_DEF(Struct) struct alignas(8) Struct : ::optiling::TilingDef<Struct> {
#define END_TILING_DATA_DEF }

#define TILING_DATA_FIELD_DEF(Type, name)            \
    Type name##_{};                                  \
    void set_##name(Type value) { name##_ = value; } \
    Type get_##name() const { return name##_; }

#define TILING_DATA_FIELD_DEF_ARR(Type, count, name)                                       \
    Type name##_[count]{};                                                                 \
    void set_##name(const Type* values) { std::memmove(name##_, values, sizeof name##_); } \
    Type* get_##name() { return name##_; }

#define TILING_DATA_FIELD_DEF_STRUCT(Struct, name) Struct name;

#define REGISTER_TILING_DATA_CLASS(op, Struct)
