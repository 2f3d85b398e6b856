#pragma once

#include "register/op_impl_registry.h"

ge::graphStatus Share(gert::TilingContext* context, uint32_t cores);
