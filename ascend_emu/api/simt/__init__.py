"""SIMT functions, and all that their threads can call. It is public as `ae.Simt`."""

from typing import Any

from ascend_emu.api.simt.calls import NAMES
from ascend_emu.api.simt.function import asc_vf_call, simt_function
from ascend_emu.api.simt.starting import dim3
from ascend_emu.missing import explain_missing

globals().update(NAMES)
VF_CALL, Dim3 = asc_vf_call, dim3

# Those that `ae` has too.
OUTER = {
    name: value
    for name, value in NAMES.items()
    if name.startswith("asc_") or name.endswith(("Idx", "Dim", "Size")) or name in ("shared", "local", "laneid")
}


def __getattr__(name: str) -> Any:
    raise explain_missing("Simt", name, NAMES)
