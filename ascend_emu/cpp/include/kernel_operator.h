// The AscendC API. These headers only declare: each call names the Python that it stands for.
// Those that are not in this folder are generated from ascend_emu/cpp/declare.
#pragma once

// clang-format off
#include "ae_builtins.h"
#include "ae_std.h"
#include "ae_enums.h"
#include "ae_constants.h"
#include "ae_macros.h"
#include "ae_scalars.h"
#include "ae_tensors.h"
#include "ae_system.h"
#include "ae_vectors.h"
#include "ae_queues.h"
#include "ae_lists.h"
#include "ae_registers.h"
#include "ae_reg.h"
#include "kernel_tiling/kernel_tiling.h"
#include "ae_routines.h"
#include "ae_helpers.h"
#include "ae_raw.h"
#include "ae_intrinsics.h"
#include "ae_reg_intrinsics.h"
#if __NPU_ARCH__ == 3510
#include "ae_simt_classic.h"
#endif
#include "ae_unemulated.h"
// clang-format on
