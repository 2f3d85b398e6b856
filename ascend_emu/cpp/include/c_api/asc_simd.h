// The C API. Its names are many, so only a file that includes this reads them.
#pragma once

// clang-format off
#include "kernel_operator.h"
#include "ae_c_api.h"
#if __NPU_ARCH__ == 3510
#include "ae_c_reg.h"
#endif
// clang-format on

#define ASC_IS_AIV ASCEND_IS_AIV
#define ASC_IS_AIC ASCEND_IS_AIC
#define ASC_IS_NOT_AIV ASCEND_IS_NOT_AIV
#define ASC_IS_NOT_AIC ASCEND_IS_NOT_AIC
