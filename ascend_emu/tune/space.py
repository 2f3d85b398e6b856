"""The values that parameters may take, and the order in which choices of them are tried."""

import math
import random
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import product
from typing import Any

from ascend_emu.errors import InputError

MOST_VALUES = 10_000  # of one parameter

Choice = dict[str, Any]
Space = dict[str, list[Any]]

_RANGE = re.compile(r"(-?\d+)\s*\.\.\s*(-?\d+)\s*(?:([x*+])\s*(\d+))?", re.IGNORECASE)


def parse(words: Iterable[str]) -> Space:
    """Each word is such as `tile=1024,4096`, `buffers=1..3`, `cores=8..48+8` or `tile=512..16384x2`."""
    space: Space = {}
    for word in words:
        name, _, listed = (each.strip() for each in word.partition("="))
        items = [each.strip() for each in re.split(r"[,;]|(?<=\d)\s+(?=\d)", listed) if each.strip()]
        if not name.isidentifier() or not items:
            raise InputError(f"--vary takes a name and its values, as in tile=1024,2048; not {word!r}")
        space.setdefault(name, []).extend(value for item in items for value in _values(name, item))
    return space


def _values(name: str, item: str) -> list[Any]:
    if ".." not in item:
        for kind in (int, float):
            with suppress(ValueError):
                return [kind(item)]
        return [{"true": True, "false": False}.get(item.lower(), item)]
    if not (found := _RANGE.fullmatch(item)):
        raise InputError(f"{name}={item} is no range; write 1..4, 8..48+8 or 512..16384x2")
    values, last, step, adds = [int(found[1])], int(found[2]), int(found[4] or 1), found[3] in (None, "+")
    while values[-1] <= last and len(values) <= MOST_VALUES + 1:
        values.append(values[-1] + step if adds else values[-1] * step)
    if len(values) < 2 or values[1] <= values[0]:
        raise InputError(f"{name}={item} does not rise from its first value to its last")
    return values[:-1]


def checked(vary: Mapping[str, Iterable[Any]]) -> Space:
    if not isinstance(vary, Mapping):
        raise InputError(f"vary maps each name to its values, as in {{'tile': [1024, 2048]}}; it cannot be {vary!r}")
    space = {}
    for name, values in vary.items():
        listed = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
        taken = [each for each, _ in zip(listed, range(MOST_VALUES + 1), strict=False)]
        if not 0 < len(taken) <= MOST_VALUES:
            raise InputError(f"{name} needs from 1 to {MOST_VALUES} values")
        try:
            space[name] = list(dict.fromkeys(taken))
        except TypeError:
            raise InputError(f"the values of {name} must be hashable; give tuples in place of lists") from None
    return space


def size(space: Space) -> int:
    return math.prod(map(len, space.values()))


def explore(space: Space, budget: int, cost: Callable[[Choice], float]) -> None:
    """Asks for the cost of every choice; or if those are too many, of those along the axes through the best so far."""
    costs: dict[tuple[Any, ...], float] = {}

    def cost_of(point: tuple[Any, ...]) -> float:
        if point not in costs and len(costs) < budget:
            costs[point] = cost(dict(zip(space, point, strict=True)))
        return costs.get(point, math.inf)

    for point in product(*space.values()) if size(space) <= budget else ():
        cost_of(point)
    draws, most = random.Random(0), max(2, budget // (4 * len(space) or 1))  # values along one axis at a time
    while len(costs) < min(budget, size(space)):
        best, last = tuple(map(draws.choice, space.values())), None
        while best != last:
            last = best
            for axis, values in enumerate(space.values()):
                some = values if len(values) <= most else draws.sample(values, most)
                best = min([best, *((*best[:axis], each, *best[axis + 1 :]) for each in some)], key=cost_of)
