"""Whole-number arithmetic on sizes."""

import ascend_emu as ae


def cdiv(size: int, step: int) -> int:
    return -(-size // step)


def up(size: int, step: int) -> int:
    return cdiv(size, step) * step


def down(size: int, step: int) -> int:
    return size // step * step


def pieces(size: int, step: int) -> tuple[int, int]:
    """How many steps cover `size`, and the length of the last."""
    count = cdiv(size, step)
    return count, size - (count - 1) * step


def capacity(chip: ae.Chip, bits: int, step: int, reserved: int = 0) -> int:
    """How many elements of `bits` each fit UB, in whole steps."""
    elements = down(8 * (chip.ub_bytes - reserved) // bits, step)
    if elements <= 0:
        raise ae.InputError(
            f"{chip.ub_bytes} bytes of UB are too few: the smallest tile takes {reserved + cdiv(step * bits, 8)}"
        )
    return elements
