"""The vendor's names for the host's headers. Each just includes one of ours."""

from ascend_emu.cpp.declare.paths import ROUTINES

_CONTEXTS = (
    "shape stride storage_shape storage_format tensor runtime_tensor range continuous_vector runtime_attrs tiling_data "
    "compute_node_info kernel_context kernel_run_context extended_kernel_context tiling_context tiling_parse_context "
    "infer_shape_context infer_shape_range_context infer_datatype_context"
)
ALIASES = {
    "acl/acl.h": ["acl/acl_base", "acl/acl_rt", "acl/acl_mdl", "acl/acl_op", "cpu_debug_launch", "aclrt_launcher"],
    "graph/types.h": ["graph/tensor"],
    "platform/platform_ascendc.h": ["tiling/platform/platform_ascendc", "platform/soc_spec", "platform_ascendc"],
    "tiling/tiling_api.h": [
        *("tiling_api", "adv_api/tiling_api"),
        *(
            f"{root}/{group}/{name}_tiling"
            for root in ("tiling", "lib", "adv_api")
            for group, names in (ROUTINES | {"broadcast": "broadcast"}).items()
            for name in names.split()
        ),
    ],
    # A kernel's test may include its operator's host headers, for the tiling struct.
    "ae_hooks.h": [
        *(f"{folder}runtime/{name}" for folder in ("exe_graph/", "") for name in _CONTEXTS.split()),
        *(f"graph/{name}" for name in ("ascend_string", "error_codes", "ge_error_codes", "operator")),
        *(f"register/{name}" for name in ("op_impl_registry", "device_op_impl_registry", "register_types")),
        *(f"platform/{name}" for name in ("platform_info", "platform_info_def", "platform_infos_def")),
        *("graph/utils/type_utils", "base/err_msg", "utils/extern_math_util"),
    ],
    "ae_definitions.h": [f"register/{name}" for name in ("op_def", "op_def_registry", "op_config_registry")],
    "ae_slog.h": ["slog", "dlog_pub", "base/dlog_pub"],
}
