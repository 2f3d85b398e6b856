"""The sizes at which an operator's plan changes: another key, one more core, one more tile."""

from collections.abc import Callable, Iterator
from functools import cache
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
        return dict(_flattened("", plan.to_dict())) if plan else {}

    samples = [max(limit * sevenths // 7, 1) for sevenths in (1, 3, 5)]
    steady = [name for name in fields(1) if sum(fields(n).get(name) == fields(n + 1).get(name) for n in samples) >= 2]
    found = set()
    for name in steady:
        low = 1
        for _ in range(_STEPS_OF_EACH_FIELD):
            value, high = fields(low).get(name), low
            while high < limit and fields(high).get(name) == value:
                low, high = high, min(2 * high, limit)
            if fields(high).get(name) == value:
                break
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if fields(middle).get(name) == value else (low, middle)
            found.add(low := high)
    ordered = sorted(found)
    spread = {ordered[n * (len(ordered) - 1) // (_MOST_EDGES - 1)] for n in range(_MOST_EDGES if ordered else 0)}
    return sorted(spread)


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for part, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(f"{name}.{part}", each)
    else:
        yield name, value
