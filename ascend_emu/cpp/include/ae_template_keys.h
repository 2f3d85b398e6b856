// Tiling keys that are template arguments. In a kernel the declarations say nothing: its build picks the instance.
#pragma once

#include "ae_dtypes_in_c.h"
#include "ae_key_constants.h"
#include "kernel_operator.h"

// A build that wants to read the declarations defines these first.
#ifndef ASCENDC_TPL_ARGS_DECL
#define ASCENDC_TPL_ARGS_DECL(...)
#endif
#ifndef ASCENDC_TPL_SEL
#define ASCENDC_TPL_SEL(...)
#endif

template <int id> struct TypeFromId {
    using type = void;
};
#ifndef AE_GRAPH_TYPES
#define AE_TYPE_ID(name, T)               \
    template <> struct TypeFromId<name> { \
        using type = T;                   \
    };
AE_TYPE_ID(DT_FLOAT, float)
AE_TYPE_ID(DT_FLOAT16, half)
AE_TYPE_ID(DT_BF16, bfloat16_t)
AE_TYPE_ID(DT_DOUBLE, double)
AE_TYPE_ID(DT_BOOL, bool)
AE_TYPE_ID(DT_INT8, int8_t)
AE_TYPE_ID(DT_INT16, int16_t)
AE_TYPE_ID(DT_INT32, int32_t)
AE_TYPE_ID(DT_INT64, int64_t)
AE_TYPE_ID(DT_UINT8, uint8_t)
AE_TYPE_ID(DT_UINT16, uint16_t)
AE_TYPE_ID(DT_UINT32, uint32_t)
AE_TYPE_ID(DT_UINT64, uint64_t)
AE_TYPE_ID(DT_INT4, int4b_t)
AE_TYPE_ID(DT_COMPLEX32, AscendC::Complex<half>)
AE_TYPE_ID(DT_COMPLEX64, AscendC::Complex<float>)
AE_TYPE_ID(DT_HIFLOAT8, hifloat8_t)
AE_TYPE_ID(DT_FLOAT8_E5M2, fp8_e5m2_t)
AE_TYPE_ID(DT_FLOAT8_E4M3FN, fp8_e4m3fn_t)
AE_TYPE_ID(DT_FLOAT8_E8M0, fp8_e8m0_t)
AE_TYPE_ID(DT_FLOAT4_E2M1, fp4x2_e2m1_t)
AE_TYPE_ID(DT_FLOAT4_E1M2, fp4x2_e1m2_t)
#undef AE_TYPE_ID
#endif
