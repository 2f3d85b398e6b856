"""Dtypes and formats as the graph engine numbers them. Here a dtype goes by NumPy's name, where NumPy has one."""

from ascend_emu.cpp.declare.tables.enums import DATA_TYPES, FORMATS

_RENAMED = {"float": "float32", "double": "float64", "bf16": "bfloat16"}
_RENAMED |= {"float8_e8m0": "float8_e8m0fnu", "float4_e2m1": "float4_e2m1fn"}

GRAPH_NAMES = {_RENAMED.get(each.lower(), each.lower()): f"DT_{each}" for each in DATA_TYPES.split() if each != "-"}
DTYPES = [_RENAMED.get(each, each) for each in DATA_TYPES.lower().split()]  # by number
LAYOUTS = FORMATS.split()

# The bits of each, and its name in a kernel.
ELEMENTS = {
    **{f"{sign}int{bits}": (bits, f"{sign}int{bits}_t") for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "float16": (16, "half"),
    "bfloat16": (16, "bfloat16_t"),
    "float32": (32, "float"),
    "float64": (64, "double"),
    "bool": (8, "bool"),
    "complex32": (32, "complex32"),
    "complex64": (64, "complex64"),
    "complex128": (128, "void"),
    "hifloat8": (8, "hifloat8_t"),
    "float8_e5m2": (8, "fp8_e5m2_t"),
    "float8_e4m3fn": (8, "fp8_e4m3fn_t"),
    "float8_e8m0fnu": (8, "fp8_e8m0_t"),
    "float4_e2m1fn": (4, "fp4x2_e2m1_t"),
    "float4_e1m2": (4, "fp4x2_e1m2_t"),
    "int4": (4, "int4b_t"),
    "int2": (2, "int2b_t"),
    "uint1": (1, "uint1b_t"),
}


def dtype_numbered(number: int) -> str:
    return DTYPES[number] if 0 <= number < len(DTYPES) else "undefined"


def layout_numbered(number: int) -> str:
    return LAYOUTS[number] if 0 <= number < len(LAYOUTS) else "RESERVED"


def tables() -> str:
    """For the host's runtime."""
    bits = ", ".join(str(ELEMENTS.get(each, [0])[0]) for each in DTYPES)
    types, formats = (
        ", ".join(f'"{each}"' for each in row) for row in ([GRAPH_NAMES.get(x, "") for x in DTYPES], LAYOUTS)
    )
    return (
        f"constexpr int TYPE_BITS[]{{{bits}}};\n"
        f"constexpr const char* TYPE_NAMES[]{{{types}}};\n"
        f"constexpr const char* FORMAT_NAMES[]{{{formats}}};\n"
    )
