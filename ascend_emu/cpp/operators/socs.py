"""The chips as an operator's build names them."""

from collections.abc import Iterable

from ascend_emu.chips import CHIPS, Chip

# By architecture: the names of its family, the usual one first; and the folders that hold code for it alone.
_NAMES = {
    3510: ("ascend950", "ascend910_95"),
    2201: ("ascend910b", "ascend910_93"),
    2002: ("ascend310p",),
    3002: ("ascend310b",),
}
_FOLDERS = {3510: ("arch35",), 2201: ("arch22", "arch32"), 2002: ("arch20",), 3002: ("arch30",)}


def soc_among(socs: Iterable[str], chip: Chip) -> str | None:
    """The one of these names that stands for the chip."""
    given = {each.lower(): each for each in socs}
    return next((given[each] for each in _NAMES[chip.arch] if each in given), None)


def chips_among(socs: Iterable[str]) -> list[Chip]:
    given = list(socs)
    return [each for each in CHIPS if soc_among(given, each)]


def short_name(chip: Chip) -> str:
    """Such as Ascend910B."""
    return f"Ascend{_NAMES[chip.arch][0].removeprefix('ascend').upper()}"


def is_for_other_chips(folder: str, chip: Chip) -> bool:
    """Whether a folder is named after an architecture or a family, as `arch35` is, and not after this chip's."""
    is_special = folder.startswith(("arch", "ascend", "kirin")) and any(map(str.isdigit, folder))
    return is_special and folder not in (*_FOLDERS[chip.arch], *_NAMES[chip.arch])
