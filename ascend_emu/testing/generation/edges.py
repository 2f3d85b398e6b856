"""The sizes at which an operator's plan changes: another key, one more core, one more tile."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice
from typing import Any

from ascend_emu.runtime.plan import Plan

_STEPS_OF_EACH_FIELD = 2
_MOST_EDGES = 7


def edges(plan_at: Callable[[int], Plan | None], limit: int) -> list[int]:
    """Sizes n, up to `limit`, whose plan differs from that of n - 1 in a field that seldom changes.

    Totals and tails change with every size. Counts of cores and tiles, whatever they are called, change in steps.
    """

    @cache
    def fields(size: int) -> dict[str, Any]:
        plan = plan_at(size)
        return dict(_flattened("", plan.figures())) if plan else {}

    def field(name: str, size: int) -> Any:
        return fields(size).get(name)

    samples = [max(limit * sevenths // 7, 1) for sevenths in (1, 3, 5)]
    steady = [name for name in fields(1) if sum(field(name, n) == field(name, n + 1) for n in samples) >= 2]
    found = {size for name in steady for size in islice(changes(partial(field, name), limit), _STEPS_OF_EACH_FIELD)}
    ordered = sorted(found)
    spread = {ordered[n * (len(ordered) - 1) // (_MOST_EDGES - 1)] for n in range(_MOST_EDGES if ordered else 0)}
    return sorted(spread)


def changes(value_at: Callable[[int], Any], limit: int) -> Iterator[int]:
    """Ascending sizes n, up to `limit`, whose value differs from that of n - 1. Doubling may step over some."""
    low = 1
    while True:
        value, high = value_at(low), low
        while high < limit and value_at(high) == value:
            low, high = high, min(2 * high, limit)
        if value_at(high) == value:
            return
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if value_at(middle) == value else (low, middle)
        yield (low := high)


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for part, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(f"{name}.{part}", each)
    else:
        yield name, value
