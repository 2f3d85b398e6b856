// The C API. Its names are many, so only a file that includes this reads them.
#pragma once

// clang-format off
#include "kernel_operator.h"
#include "ae_c_api.h"
#if __NPU_ARCH__ == 3510
#include "ae_c_reg.h"
#endif
// clang-format on
