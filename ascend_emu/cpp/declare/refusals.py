"""Why a C++ name is not emulated."""

from ascend_emu.missing import NOT_YET, reason_for


def explain(name: str) -> str | None:
    """What to say of a name that the vendor has and the headers lack, with or without its namespace."""
    if name == "__ae_tiling_data":
        return "GET_TILING_DATA needs a struct: put REGISTER_TILING_DEFAULT before it, or define AE_TILING_DATA"
    *owners, last = name.split()[-1].split("::")
    owner = owners[-1].replace("MicroAPI", "Reg") if owners else ""
    found = reason_for(owner, last) or reason_for("ae", last)
    return found and f"{name} is not emulated: {found}"


def why_not(name: str) -> str:
    return explain(name) or f"{name} is not emulated: {NOT_YET}"
