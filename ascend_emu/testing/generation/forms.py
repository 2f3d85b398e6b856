"""The form of a call: a dtype for each input, and how its shape follows from one leading shape."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ascend_emu.dtypes import DType, Spec
from ascend_emu.runtime.lists import TensorList, spread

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
ABSENT, EACH_MEMBER = "absent", "one for each member"

# The members of a list, as the numbers that the leading extent is divided by; 0 stands for an empty member.
RAGGED, ALIKE = (1, 3, 2), (1, 1, 1)
MEMBERS = (RAGGED, ALIKE, (1,), (2, 0, 1), tuple(range(9, 0, -1)) * 2)


@dataclass(frozen=True)
class Form:
    dtypes: tuple[DType, ...]
    relations: tuple[str, ...]
    attrs: dict[str, Any] = field(default_factory=dict)
    lists: frozenset[int] = frozenset()  # the inputs that are lists
    members: tuple[int, ...] = ()

    def specs(self, shape: Shape) -> list[Any]:
        """A Spec, a list of them or None for each input."""
        return [self._spec(n, shape) for n in range(len(self.dtypes))]

    def _spec(self, n: int, shape: Shape) -> Any:
        relation, dtype = self.relations[n], self.dtypes[n]
        if relation == ABSENT:
            return None
        if relation == EACH_MEMBER:
            return Spec(len(self.members), dtype)
        if n not in self.lists:
            return Spec(RELATIONS[relation](shape), dtype)
        shapes = ((parts and -(-shape[0] // parts), *shape[1:]) if shape else () for parts in self.members)
        return TensorList(Spec(RELATIONS[relation](each), dtype) for each in shapes)


def relation_of(given: Any, shape: Shape) -> str:
    """How an input, or a list's first member, follows from the leading shape; "" if in no known way."""
    if given is None:
        return ABSENT
    own = next((each.shape for each in spread([given]) if isinstance(each, Spec)), (1,))
    return next((name for name, follow in RELATIONS.items() if follow(shape) == own), "")


def of_rank(shape: Shape, rank: int) -> Shape:
    """About the same shape at another rank: leading axes are added with extent 1, or merged."""
    while len(shape) > max(rank, 1):
        shape = (shape[0] * shape[1], *shape[2:])
    return (1,) * (rank - len(shape)) + shape if rank else ()
