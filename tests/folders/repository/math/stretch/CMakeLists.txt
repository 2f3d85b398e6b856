set(UNITS "ascend950" "ascend910b")
set(FOLDERS "arch35" "arch22")
add_modules_sources(OPTYPE stretch COMPUTE_UNIT ${UNITS} TILING_DIR ${FOLDERS} DEPENDENCIES stretch_common)
