"""The vendor's header names. Each just includes the header that has everything."""

_BASIC = (
    "kernel_basic_intf kernel_vec_intf kernel_cube_intf kernel_operator_intf kernel_common kernel_tensor kernel_tpipe "
    "kernel_type kernel_base_types kernel_utils kernel_log kernel_event kernel_macros kernel_prof_trace_intf"
)
_STRUCTS = "binary brcb data_copy gather proposal transpose unary vdeq"
_INTERFACES = (
    "atomic block_sync cache common data_copy determine_compute_sync dump_tensor limits list_tensor proposal scalar "
    "set_atomic swap_mem sys_var utils vec_bilinearinterpolation vec_binary vec_binary_scalar vec_brcb vec_cmpsel "
    "vec_createvecindex vec_duplicate vec_gather vec_gather_mask vec_mulcast vec_reduce vec_scatter "
    "vec_ternary_scalar vec_transpose vec_unary vec_vconv vec_vpadding"
)
ROUTINES = {
    "activation": "geglu gelu logsoftmax reglu sigmoid silu simplesoftmax softmax softmaxflash softmaxflashv2 "
    "softmaxflashv3 softmaxgrad swiglu swish",
    "filter": "dropout",
    "index": "arithprogression",
    "math": "acos acosh asin asinh atan atanh axpy bitwise_and bitwise_not bitwise_or bitwise_xor ceil clamp cos cosh "
    "cumsum digamma erf erfc exp floor fma fmod frac hypot is_finite is_inf is_nan lgamma log logical_and logical_ands "
    "logical_not logical_or logical_ors logical_xor philox power rint round sign sin sincos sinh tan tanh trunc where "
    "xor",
    "normalization": "batchnorm deepnorm groupnorm layernorm layernormgrad layernormgradbeta normalize rmsnorm "
    "welfordfinalize",
    "pad": "broadcast pad",
    "quantization": "antiquantize ascend_antiquant ascend_dequant ascend_quant dequantize quantize",
    "reduce": "mean reduce reduce_common reduce_xor_sum sum",
    "select": "selectwithbytesmask",
    "sort": "sort topk",
    "transpose": "confusion_transpose transdata",
    "utils": "init_global_memory",
}
_OTHERS = (
    "adv_api/kernel_api lib/kernel_api micro_api/kernel_micro_intf impl/dav_c220/kernel_operator_reg_others_impl "
    "utils/std/algorithm utils/std/cmath utils/std/tuple utils/std/type_traits utils/std/utility "
    "utils/base/sys_constants utils/base/sys_macros utils/debug/asc_assert utils/debug/asc_dump utils/debug/asc_printf "
    "utils/debug/asc_time lib/matmul_intf lib/matmul/matmul adv_api/matmul/matmul adv_api/matmul/matmul_intf "
    "kernel_fp16 kernel_bf16 stub_def stub_fun toolchain/slog"
)
_SIMT = (
    "asc_bf16 asc_fp16 asc_fp8 asc_simt common_functions device_atomic_functions device_functions "
    "device_sync_functions device_types device_warp_functions math_constants math_functions vector_functions"
)
_OLDER_SIMT = "atomic bessel cast cmp common math print transcendental warp_level"
_C_API = (
    "atomic/atomic cache_ctrl/cache_ctrl misc/misc reg_compute/reg_convert reg_compute/reg_load reg_compute/reg_store "
    "reg_compute/reg_vector scalar_compute/scalar_compute sync/sync sys_var/sys_var utils_intf "
    "vector_compute/vector_compute vector_datamove/vector_datamove"
)
KEY_FOLDERS = "ascendc/host_api/tiling tiling utils/tiling"


def aliases() -> dict[str, str]:
    """Each path, with the header that it includes."""
    basic = [
        *_BASIC.split(),
        *(f"kernel_struct_{name}" for name in _STRUCTS.split()),
        *(f"kernel_operator_{name}_intf" for name in _INTERFACES.split()),
        *(f"reg_compute/kernel_reg_compute_{name}" for name in ("intf", "utils", "struct_intf", "common_intf")),
    ]
    routines = [
        f"{root}/{group}/{spelling}"
        for group, names in ROUTINES.items()
        for name in names.split()
        for root, spelling in (("adv_api", name), ("lib", name), ("lib", f"kernel_operator_{name}_intf"))
    ]
    names = [*basic, *(f"basic_api/{name}" for name in basic), *routines, *_OTHERS.split()]
    names += [f"lib/{name}/kernel_operator_{name}_intf" for name in ROUTINES["activation"].split()]
    names += [f"simt_api/{name}" for name in _SIMT.split()]
    names += [
        f"simt_api/cpp/kernel_simt_{name}" for name in ("intf", "utils", *(f"{x}_intf" for x in _OLDER_SIMT.split()))
    ]
    return {
        **{f"{name}.h": "kernel_operator.h" for name in names},
        **{f"c_api/{name}.h": "c_api/asc_simd.h" for name in _C_API.split()},
        "graph/c_types.h": "ae_dtypes_in_c.h",
        **{f"{folder}/template_argument.h": "ae_template_keys.h" for folder in KEY_FOLDERS.split()},
    }
