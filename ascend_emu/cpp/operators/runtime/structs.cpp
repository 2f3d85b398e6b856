// Tiling structs that are defined by macros, and keys that stand for template arguments.
#include "runtime.h"

namespace ascend_emu {
namespace {

struct Loan {
    void* buffer;
    std::size_t size;
};

struct Share {
    uintptr_t copy, original;
    std::size_t size;

    bool holds(uintptr_t at, std::size_t length) const { return copy <= at && at + length <= copy + size; }
};

struct Structs {
    std::map<std::string, Message> fields;  // by the struct's mangled name
    Facts registered;
    std::map<const void*, Loan> loans;
    std::vector<Share> shares;
};

Structs& structs() {
    static Structs& made = *new Structs;
    return made;
}

template <class Test> void dropShares(Test isOver) {
    auto& shares = structs().shares;
    shares.erase(std::remove_if(shares.begin(), shares.end(), isOver), shares.end());
}

// Where the bytes are that these stand for.
uintptr_t originalOf(const void* bytes, std::size_t size) {
    const auto at = reinterpret_cast<uintptr_t>(bytes);
    const auto& shares = structs().shares;
    const auto last = std::find_if(shares.rbegin(), shares.rend(), [&](auto& each) { return each.holds(at, size); });
    return last == shares.rend() ? at : last->original + (at - last->copy);
}

std::vector<uint64_t> declaredValues(const std::vector<uint64_t>& written) {
    const std::size_t ranges = written.at(0) == ASCENDC_TPL_UI_LIST ? 0 : written.at(1);
    std::vector<uint64_t> values;
    for (std::size_t k = 1; k <= ranges; ++k) {
        for (uint64_t each = written.at(2 * k); each <= written.at(2 * k + 1); ++each) values.push_back(each);
    }
    if (written[0] == ASCENDC_TPL_UI_RANGE) return values;
    values.insert(values.end(), written.begin() + (written[0] == ASCENDC_TPL_UI_LIST ? 1 : 2 + 2 * ranges),
                  written.end());
    return values;
}

}  // namespace

bool noteField(const Field& field) {
    const Message row{json(field.ownerName), json(field.ownerSize), json(field.name),     json(field.type),
                      json(field.typeName),  json(field.offset),    json(field.itemSize), json(field.count)};
    structs().fields[field.owner].push_back("[" + joined(row) + "]");
    return true;
}

bool noteStruct(const char* user, const char* type) { return structs().registered.note(user, json(type)), true; }

void lendStruct(const void* from, void* buffer, std::size_t size) { structs().loans[from] = {buffer, size}; }

void shareStruct(const void* copy, const void* original, std::size_t size) {
    const Share made{reinterpret_cast<uintptr_t>(copy), originalOf(original, size), size};
    dropShares([&](auto& each) { return each.size == size && each.copy == made.copy; });
    structs().shares.push_back(made);
}

void noteSet(const void* field, std::size_t size) {
    std::memmove(reinterpret_cast<void*>(originalOf(field, size)), field, size);
}

void endStruct(const void* at, std::size_t size) {
    const auto start = reinterpret_cast<uintptr_t>(at);
    dropShares([&](auto& each) { return each.size == size && (each.copy == start || each.original == start); });
    const auto found = structs().loans.find(at);
    if (found == structs().loans.end() || found->second.size != size) return;
    std::memcpy(found->second.buffer, at, size);
    structs().loans.erase(found);
}

void saveLentStructs() {
    for (const auto& [from, loan] : structs().loans) std::memcpy(loan.buffer, from, loan.size);
}

std::string structsAsJson() {
    Facts all;
    for (const auto& [type, rows] : structs().fields) all.note(type.c_str(), "[" + joined(rows) + "]");
    return "[{" + structs().registered.members + "},{" + all.members + "}]";
}

uint64_t encodeKey(const std::vector<KeyField>& fields, const std::vector<KeyArgument>& arguments) {
    uint64_t key = 0, shift = 0;
    for (std::size_t k = 0; k < std::min(fields.size(), arguments.size()); shift += fields[k++].bits) {
        uint64_t code = arguments[k].value;
        if (fields[k].isIndexed) {
            const std::vector<uint64_t> values = declaredValues(fields[k].values);
            code = std::find(values.begin(), values.end(), code) - values.begin();
            if (code == values.size()) {
                reportError("%s is %" PRIu64 ", which ASCENDC_TPL_UINT_DECL does not list", fields[k].name,
                            arguments[k].value);
                return INVALID_TILING_KEY;
            }
        }
        key |= shift < 64 ? code << shift : 0;
    }
    return key;
}

}  // namespace ascend_emu
