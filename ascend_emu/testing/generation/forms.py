"""The form of a call: a dtype for each input, and how its shape follows from one leading shape."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ascend_emu.dtypes import DType, Spec

Shape = tuple[int, ...]


def _alternating(shape: Shape, kept: int) -> Shape:
    return tuple(extent if (len(shape) - axis) % 2 == kept else 1 for axis, extent in enumerate(shape))


RELATIONS: dict[str, Callable[[Shape], Shape]] = {
    "same": lambda shape: shape,
    "last": lambda shape: shape[-1:],
    "single": lambda shape: (1,),
    "column": lambda shape: (*shape[:-1], 1),
    "rows": lambda shape: shape[:-1],
    "odd axes": lambda shape: _alternating(shape, 1),
    "even axes": lambda shape: _alternating(shape, 0),
    "rank 0": lambda shape: (),
    "channels": lambda shape: shape[1:2],
}
ABSENT = "absent"


@dataclass(frozen=True)
class Form:
    dtypes: tuple[DType, ...]
    relations: tuple[str, ...]
    attrs: dict[str, Any] = field(default_factory=dict)

    def specs(self, shape: Shape) -> list[Spec | None]:
        pairs = zip(self.relations, self.dtypes, strict=True)
        return [None if relation == ABSENT else Spec(RELATIONS[relation](shape), dtype) for relation, dtype in pairs]

    def spell(self, shape: Shape) -> str:
        return " ".join(str(spec or "none") for spec in self.specs(shape))


def of_rank(shape: Shape, rank: int) -> Shape:
    """About the same shape at another rank: leading axes are added with extent 1, or merged."""
    while len(shape) > max(rank, 1):
        shape = (shape[0] * shape[1], *shape[2:])
    return (1,) * (rank - len(shape)) + shape if rank else ()
