"""The chip as host code and the vendor's build tools name and see it."""

import re

from ascend_emu.chips import CHIPS, Chip, chip
from ascend_emu.errors import InputError

# Each family's usual chip, and the other names of it: of chips, of architectures, and values of __CCE_AICORE__.
_FAMILIES = {
    "Ascend950PR": r"ascend(950|910_95).*|(dav-)?(3510|3101|c?310(-vec)?)",
    "Ascend910B1": r"ascend910(b|_93).*|(dav-)?(2201|c?220(-vec)?)",
    "Ascend310P3": r"ascend310p.*|(dav-)?(2002|m?200(-vec)?)",
    "Ascend310B1": r"ascend310b.*|(dav-)?(3002|m?300)",
}
_SOC_VERSIONS = {2201: 1, 2002: 2, 3002: 3, 3510: 4}
_SPLIT = (2201, 3510)  # these have a cube core for every two vector cores
_KEPT_BY_910B = 256  # bytes of UB


def chip_called(name: str) -> Chip:
    """The chip of that name, or else the usual one of its family or architecture."""
    name = name.strip().lower()
    if any(name == each.name.lower() for each in CHIPS):
        return chip(name)
    for usual, names in _FAMILIES.items():
        if re.fullmatch(names, name):
            return chip(usual)
    known = ", ".join([*sorted({f"dav-{each.arch}" for each in CHIPS}), *(each.name for each in CHIPS)])
    raise InputError(f"{name} is not emulated; choose from {known}")


def chip_meant(name: str, running_on: Chip) -> Chip:
    """Host code that names no chip, or any of this architecture, is planning for the one that it runs on."""
    return running_on if not name or chip_called(name).arch == running_on.arch else chip_called(name)


def figures(on: Chip) -> dict[str, int]:
    """What `PlatformAscendC` reports."""
    return {
        "arch": on.arch,
        "soc_version": _SOC_VERSIONS[on.arch],
        "vector_cores": on.cores,
        "cube_cores": max(1, on.cores // 2) if on.arch in _SPLIT else on.cores,
        "ub_bytes": on.ub_bytes - _KEPT_BY_910B * (on.arch == 2201),
        "l2_bytes": int((on.l2_mib or 0) * 2**20),
        "register_bytes": 256 * (on.arch == 3510),
        "workspace_bytes": (16 if on.arch in _SPLIT else 2) << 20,
    }
