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

// An operator's build learns the fields, to declare the same struct to its kernel.
#ifdef AE_OPERATOR
#include <typeinfo>

namespace ascend_emu {
struct Field {
    const char *owner, *ownerName, *name, *type, *typeName;
    std::size_t ownerSize, offset, itemSize, count;
};
bool noteField(const Field& field);
bool noteStruct(const char* user, const char* type);
// A struct that has been given a buffer is copied there when it ends, or when the tiling does.
void lendStruct(const void* from, void* buffer, std::size_t size);
// The vendor's struct points to its bytes, so what is set in a copy of it is set in the original too.
void shareStruct(const void* copy, const void* original, std::size_t size);
void noteSet(const void* field, std::size_t size);
void endStruct(const void* at, std::size_t size);
}  // namespace ascend_emu

#define AE_NOTE_STRUCT(Struct) \
    using AeSelf = Struct;     \
    static constexpr const char* aeName = #Struct;
#define AE_NOTE_FIELD(Type, field, member, count)                                                          \
    static bool aeNote_##field() {                                                                         \
        return ::ascend_emu::noteField({typeid(AeSelf).name(), aeName, #field, typeid(Type).name(), #Type, \
                                        sizeof(AeSelf), offsetof(AeSelf, member), sizeof(Type), count});   \
    }                                                                                                      \
    static inline const bool aeNoted_##field = aeNote_##field();
#define AE_NOTE_SET(member) ::ascend_emu::noteSet(&member, sizeof member)
#define REGISTER_TILING_DATA_CLASS(op, Struct) \
    static const bool aeNoted_##op##_##Struct = ::ascend_emu::noteStruct(#op, typeid(Struct).name());
#else
#define AE_NOTE_STRUCT(Struct)
#define AE_NOTE_FIELD(Type, name, member, count)
#define AE_NOTE_SET(member) void()
#define REGISTER_TILING_DATA_CLASS(op, Struct)
#endif

namespace optiling {

template <class Struct> class TilingDef {
public:
    TilingDef() { std::memset(static_cast<void*>(this), 0, sizeof(Struct)); }  // the padding too

    std::size_t GetDataSize() const { return sizeof(Struct); }

    void SaveToBuffer(void* buffer, std::size_t capacity, ascend_emu::Place place = {}) const {
        if (capacity < sizeof(Struct)) ascend_emu::ask(place, "short_buffer", sizeof(Struct), capacity);
        std::memcpy(buffer, static_cast<const Struct*>(this), sizeof(Struct));
    }

#ifdef AE_OPERATOR
    TilingDef(const TilingDef& other) : TilingDef() { *this = other; }
    TilingDef& operator=(const TilingDef& other) {
        return ascend_emu::shareStruct(this, &other, sizeof(Struct)), *this;
    }
    void SetDataPtr(void* buffer) { ascend_emu::lendStruct(this, buffer, sizeof(Struct)); }
    ~TilingDef() { ascend_emu::endStruct(this, sizeof(Struct)); }
#endif
};

}  // namespace optiling

#define BEGIN_TILING_DATA_DEF(Struct)                          \
    struct alignas(8) Struct : ::optiling::TilingDef<Struct> { \
        AE_NOTE_STRUCT(Struct)
#define END_TILING_DATA_DEF \
    }                       \
    ;

#define TILING_DATA_FIELD_DEF(Type, name)                                  \
    AE_NOTE_FIELD(Type, name, name##_, 0)                                  \
    Type name##_{};                                                        \
    void set_##name(Type value) { name##_ = value, AE_NOTE_SET(name##_); } \
    Type get_##name() const { return name##_; }

#define TILING_DATA_FIELD_DEF_ARR(Type, count, name)                                                             \
    AE_NOTE_FIELD(Type, name, name##_, count)                                                                    \
    Type name##_[count]{};                                                                                       \
    void set_##name(const Type* values) { std::memmove(name##_, values, sizeof name##_), AE_NOTE_SET(name##_); } \
    Type* get_##name() { return name##_; }

#define TILING_DATA_FIELD_DEF_STRUCT(Struct, name) AE_NOTE_FIELD(Struct, name, name, 0) Struct name;
