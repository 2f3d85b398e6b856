"""The chips that can be emulated. Figures are from the vendor's platform configuration files."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

from ascend_emu.errors import InputError

DEFAULT_CHIP = "Ascend950PR"
MAX_UB_BYTES = 512 * 1024
MAX_CORES = 1024


@dataclass(frozen=True)
class Chip:
    name: str
    arch: int
    cores: int
    ub_bytes: int
    clock_mhz: float
    l2_mib: float | None = None

    def __str__(self) -> str:
        return self.name

    @property
    def whole_ub_bytes(self) -> int:
        """With the 8 KiB that the 950's compiler keeps, for registers that it spills and for some calls."""
        return max(self.ub_bytes, 256 * 1024) if self.arch == 3510 and self.ub_bytes >= 248 * 1024 else self.ub_bytes

    def changes(self) -> dict[str, Any]:
        """The figures in which it differs from the usual chip of its name."""
        return {name: value for name, value in vars(self).items() if value != getattr(chip(self.name), name)}


CHIPS = (
    Chip("Ascend950PR", 3510, 64, 253952, 1650, 128),
    Chip("Ascend910B1", 2201, 48, 196608, 1850, 192),
    Chip("Ascend910B2", 2201, 48, 196608, 1800, 192),
    Chip("Ascend910B3", 2201, 40, 196608, 1800, 192),
    Chip("Ascend910B4", 2201, 40, 196608, 1500, 96),
    Chip("Ascend310P3", 2002, 8, 262144, 1080),
    Chip("Ascend310B1", 3002, 1, 253952, 1224),
)
_BY_NAME = {known.name.lower(): known for known in CHIPS}


def chip(
    name: str | Chip = DEFAULT_CHIP,
    *,
    cores: int | None = None,
    ub_bytes: int | None = None,
    clock_mhz: float | None = None,
    l2_mib: float | None = None,
) -> Chip:
    """The chip of that name, in any letter case, with any of its figures overridden."""
    found = name if isinstance(name, Chip) else _BY_NAME.get(str(name).strip().lower())
    if found is None:
        raise InputError(f"unknown chip {name!r}; choose from {', '.join(known.name for known in CHIPS)}")
    if cores is not None:
        found = replace(found, cores=whole_number("cores", cores, 1, MAX_CORES))
    if ub_bytes is not None:
        found = replace(found, ub_bytes=whole_number("ub_bytes", ub_bytes, 32, MAX_UB_BYTES))
    if clock_mhz is not None:
        found = replace(found, clock_mhz=_positive("clock_mhz", clock_mhz))
    if l2_mib is not None:
        found = replace(found, l2_mib=_positive("l2_mib", l2_mib))
    return found


def whole_number(name: str, value: object, low: int, high: int) -> int:
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
    return int(value)


def _positive(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < float("inf"):
        raise InputError(f"{name} must be a positive number, not {value!r}")
    return float(value)
