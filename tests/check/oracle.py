"""Happens-before by brute force: for each instruction, the set of all those that have finished when it starts."""

from dataclasses import dataclass
from functools import reduce
from operator import or_

S, V, MTE2, MTE3, ALL = range(5)
GM_BIT = 1 << 18


@dataclass(eq=False)
class Event:
    pipe: int
    role: str = "work"  # or signal, wait, barrier, or SyncAll
    channel: object = None
    reads: int = 0  # see `cells`
    writes: int = 0
    atomic: bool = False
    lines: int = 0  # the cache lines that it dirties


def cells(space, start, count, rows=1, pitch=0):
    """A set of elements or bytes, as the bits of an integer."""
    return reduce(or_, ((1 << count) - 1 << start + row * pitch for row in range(rows))) << GM_BIT * (space == "GM")


def conflict(a, b):
    return a.reads & b.writes | a.writes & b.reads | (0 if a.atomic and b.atomic else a.writes & b.writes)


def races_within(events, *, auto_sync, orders_v):
    """The pairs of one core's events that conflict in no fixed order."""
    done = [set() for _ in range(ALL)]  # what has finished when each pipe's next instruction starts
    issued, posted, races = [set() for _ in range(ALL)], {}, []

    def await_(pipe, finished):
        for waiter in range(ALL) if pipe == S else [pipe]:
            done[waiter] |= finished

    for event in events:
        pipe = event.pipe
        if event.role == "signal":
            posted[event.channel] = done[pipe] | issued[pipe]
        elif event.role == "wait":
            await_(pipe, posted.get(event.channel, set()))
        elif event.role != "work":
            await_(S if pipe == ALL else pipe, set().union(*issued) if pipe == ALL else issued[pipe])
        else:
            for other in [each for work in issued for each in work - done[pipe] if conflict(each, event)]:
                if other.pipe == pipe and (pipe == S or (pipe == V and (orders_v or auto_sync))):
                    continue
                if not (auto_sync and S in (pipe, other.pipe)):
                    races.append((other, event))
                elif conflict(other, event) % (1 << GM_BIT):
                    await_(pipe, done[other.pipe] | issued[other.pipe])
            issued[pipe].add(event)
            if pipe == S and not event.writes:
                await_(S, {event})
    return races


def races_between(cores):
    placed = []
    for core, events in enumerate(cores):
        epoch = 0
        for event in events:
            epoch += event.role == "SyncAll"
            placed += [(core, epoch, event)] if (event.reads | event.writes) >> GM_BIT else []
    return [
        (a, b)
        for core, epoch, a in placed
        for other, same, b in placed
        if core < other and epoch == same and (conflict(a, b) >> GM_BIT or a.lines & b.writes or b.lines & a.writes)
    ]
