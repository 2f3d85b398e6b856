"""Timing and tables for the benchmarks. Every figure is a ratio of times taken within one run."""

import time
from collections.abc import Callable, Iterable, Sequence

from rich.console import Console
from rich.table import Table

Clock = Callable[[], float]


def once(work: Callable[[], object], clock: Clock = time.process_time) -> float:
    """Seconds for one call. CPU time by default, which other processes disturb least; threads need the wall clock."""
    start = clock()
    work()
    return clock() - start


def best(work: Callable[[], object], rounds: int = 5, clock: Clock = time.process_time) -> float:
    """Seconds a call in the fastest round, after a warm-up. Short calls are repeated to fill 5 ms a round."""
    work()
    first = once(work, clock)
    calls = max(1, min(1000, int(5e-3 / max(first, 1e-7))))

    def batch() -> None:
        for _ in range(calls):
            work()

    return min(once(batch, clock) for _ in range(rounds)) / calls


def show(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*columns, title=title, title_justify="left")
    for row in rows:
        table.add_row(*(f"{cell:,.2f}" if isinstance(cell, float) else str(cell) for cell in row))
    Console(markup=False, width=120).print(table)
