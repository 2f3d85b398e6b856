// An operator's prototype for the graph engine. It only has to compile, since the OpDef says the same.
#pragma once

#include "ae_graph.h"

namespace ascend_emu {
struct Prototype {
    constexpr Prototype ignored() const { return {}; }
};
}  // namespace ascend_emu

#define REG_OP(type) static constexpr auto aePrototypeOf##type = ::ascend_emu::Prototype()
#define OP_END_FACTORY_REG(type) ignored();

#define INPUT(...) ignored()
#define OPTIONAL_INPUT(...) ignored()
#define DYNAMIC_INPUT(...) ignored()
#define OUTPUT(...) ignored()
#define DYNAMIC_OUTPUT(...) ignored()
#define ATTR(...) ignored()
#define REQUIRED_ATTR(...) ignored()
#define DATATYPE(...) ignored()
