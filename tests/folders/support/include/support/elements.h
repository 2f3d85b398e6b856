#pragma once

#include "exe_graph/runtime/shape.h"

int64_t ElementsOf(const gert::Shape& shape);
