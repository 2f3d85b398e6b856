"""Sizes at which each core must go round its loop at least three times, whatever its tiles are.

A race between iterations needs a second one, and with double buffering a third. No tile is larger than UB, so a core
that is given more than three times that much must loop.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from ascend_emu.chips import Chip
from ascend_emu.dtypes import DType
from ascend_emu.testing.generation.edges import changes

NARROW, LLM_WIDTHS = 200, (4096, 7168)  # the first of those fills a tile exactly, and the second does not
MOST_ELEMENTS = 1 << 23  # reached only by a tiling that ignores the chip's number of cores

_UBS = 3.5  # so that even the last core gets three tiles, where the others' shares are rounded up
_LEAST_ROWS = 4
_MOST_CHANGES = 12


def elements(chip: Chip, cores: int, streamed: Iterable[DType]) -> int:
    """`streamed` has the dtypes of the inputs that are as large as the work. Two of those need a buffer each."""
    itemsize = sum(sorted(dtype.itemsize for dtype in streamed)[-2:])
    return min(int(_UBS * cores * chip.ub_bytes / itemsize), MOST_ELEMENTS) + 77


def rows(count: int, width: int, cores: int) -> int:
    """For `count` elements. The last core gets one less than the others."""
    return cores * max(_LEAST_ROWS, -(-count // (cores * width))) - 1


def widths(key_at: Callable[[int], int | None], unit: int, limit: int, edges: Sequence[int]) -> list[int]:
    """A narrow row, those of LLMs, the widest for each key, and one that is cut into three parts, if any is.

    `key_at` gives None for a width that is refused. `edges` are the widths at which the plan changes.
    """
    steps = [n * unit for n in islice(changes(lambda n: key_at(n * unit), limit // unit), _MOST_CHANGES)]
    widest = {key_at(step - unit): step - unit for step in steps}
    cut = [2 * edge + 5 * unit for edge in sorted([*steps, *edges])[-1:] if edge > LLM_WIDTHS[0]]
    found = {-(-width // unit) * unit for width in (NARROW, *LLM_WIDTHS, *widest.values(), *cut)}
    return sorted(width for width in found if key_at(width) is not None)
