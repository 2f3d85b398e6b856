"""`asc.runtime.config` and `asc.lib.runtime`: which chip a program runs on."""

from enum import Enum

from ascend_emu import chips
from ascend_emu.pyasc.devices import map_npu_to_cpu
from ascend_emu.runtime.settings import current_settings

__all__ = [
    "Backend",
    "KernelType",
    "Platform",
    "current_device",
    "current_platform",
    "current_stream",
    "get_soc_version",
    "is_available",
    "set_platform",
    "synchronize",
]

# The Ascend910_93 parts have the 910B's cores; how many each has, and their clocks, are assumed.
_CHIPS = {
    "Ascend910B1": "Ascend910B1",
    "Ascend910B2": "Ascend910B2",
    "Ascend910B2C": "Ascend910B2",
    "Ascend910B3": "Ascend910B3",
    "Ascend910B4": "Ascend910B4",
    "Ascend910B4-1": "Ascend910B4",
    "Ascend910_9362": "Ascend910B4",
    "Ascend910_9372": "Ascend910B3",
    "Ascend910_9381": "Ascend910B2",
    "Ascend910_9382": "Ascend910B2",
    "Ascend910_9391": "Ascend910B1",
    "Ascend910_9392": "Ascend910B1",
}

Platform = Enum("Platform", {name.replace("-", "_"): name for name in _CHIPS})  # type: ignore[misc]
Backend = Enum("Backend", {"Model": "Model", "NPU": "NPU"})
KernelType = Enum(
    "KernelType",
    "AIV_ONLY AIC_ONLY MIX_AIV_HARD_SYNC MIX_AIC_HARD_SYNC MIX_AIV_1_0 MIX_AIC_1_0 MIX_AIC_1_1 MIX_AIC_1_2",
    start=0,
)

_chosen = [Platform("Ascend910B1")]


def set_platform(
    backend: Backend | str, soc_version: Platform | str | None = None, device_id: int | None = None, check: bool = True
) -> None:
    """Both backends are the emulator."""
    Backend(backend)
    _chosen[0] = Platform(soc_version or "Ascend910B1")
    map_npu_to_cpu()


def chip() -> chips.Chip:
    """The program's choice, unless the user has named another. Figures that the user has changed hold for either."""
    settings = current_settings()
    if settings.is_chip_named:
        return settings.chip
    return chips.chip(_CHIPS[current_platform()], **settings.chip.changes())


def get_soc_version() -> Platform:
    return _chosen[0]


def current_platform() -> str:
    return str(_chosen[0].value)


def current_device() -> int:
    return 0


def current_stream() -> None:
    """There are no streams: a launch finishes before it returns."""


def synchronize() -> None:
    """Nothing is ever outstanding."""


def is_available() -> bool:
    return True
