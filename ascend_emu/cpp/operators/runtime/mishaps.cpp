// What Clang's checks of arithmetic and pointers call. They give the line of a crash, or of a size that lost its top.
#include "runtime.h"

namespace {

struct Location {
    const char* file;
    uint32_t line, column;
};

struct Type {
    uint16_t kind, info;  // info is the logarithm of the bits, and then a bit for a sign

    int bits() const { return 1 << (info >> 1); }
    std::string spelt(uint64_t value) const {
        const int spare = 64 - std::min(bits(), 64);
        return info & 1 ? std::to_string(static_cast<int64_t>(value << spare) >> spare) : std::to_string(value);
    }
};

struct Check {
    Location at;
    const Type *type, *result;
};

// Each place tells once.
void tell(const char* topic, Check* check, const std::string& what) {
    if (check->at.column == UINT32_MAX) return;
    check->at.column = UINT32_MAX;
    ascend_emu::send({topic, check->at.file, std::to_string(check->at.line), what});
}

void wrap(Check* check, uint64_t a, const char* sign, uint64_t b) {
    const Type& type = *check->type;
    if (type.bits() == 32) tell("wrap", check, type.spelt(a) + sign + type.spelt(b) + " does not fit in 32 bits");
}

}  // namespace

extern "C" {

void __ubsan_handle_add_overflow(Check* check, uint64_t a, uint64_t b) { wrap(check, a, " + ", b); }
void __ubsan_handle_sub_overflow(Check* check, uint64_t a, uint64_t b) { wrap(check, a, " - ", b); }
void __ubsan_handle_mul_overflow(Check* check, uint64_t a, uint64_t b) { wrap(check, a, " * ", b); }
void __ubsan_handle_negate_overflow(Check*, uint64_t) {}

void __ubsan_handle_implicit_conversion(Check* check, uint64_t from, uint64_t to) {
    if (check->type->bits() > 64) return;
    const std::string bits = std::to_string(check->result->bits());
    tell("wrap", check,
         check->type->spelt(from) + " is narrowed to " + bits + " bits, and becomes " + check->result->spelt(to));
}

// An Arm host would carry on with 0, and an x86 host would crash.
void __ubsan_handle_divrem_overflow(Check* check, uint64_t, uint64_t divisor) {
    tell("crash", check, divisor ? "a division overflows" : "division by zero");
    std::abort();
}

void __ubsan_handle_type_mismatch_v1(Check* check, uint64_t) { tell("crash", check, "a null pointer is used"); }
}
