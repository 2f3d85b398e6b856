"""Happens-before by brute force: for each instruction, the set of all those that have finished when it starts."""

from dataclasses import dataclass, field
from functools import reduce
from operator import or_

S, V, MTE2, MTE3, ALL = range(5)
GM_BIT = 1 << 18


@dataclass(eq=False)
class Event:
    pipe: int
    role: str = "work"  # or signal, wait, barrier, flush or SyncAll
    channel: object = None
    reads: int = 0  # see `cells`
    writes: int = 0
    atomic: bool = False
    lines: int = 0  # of the scalar cache, that it uses or that it flushes
    after: frozenset = frozenset()  # the events of its core that have finished when it starts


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
        elif event.role == "flush":
            issued[S].add(event)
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
            event.after = frozenset(done[pipe])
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
        if core < other and epoch == same and conflict(a, b) >> GM_BIT
    ]


@dataclass
class Stay:
    """Of one line in one core's scalar cache. The first of its uses fetches it."""

    line: int
    uses: list = field(default_factory=list)
    flush: Event | None = None


def cache_races(cores, lines, *, auto_sync):
    """The accesses that a cache may keep from seeing a write, or whose write it may undo. Call `races_within` first."""
    where, stays = {}, []
    for core, events in enumerate(cores):
        epoch, held = 0, {}
        for k, event in enumerate([*events, Event(S, "flush", lines=-1)]):
            epoch += event.role == "SyncAll"
            where[event] = core, epoch, k
            for line in [each for each in lines if each & event.lines]:
                if event.role == "work":
                    held.setdefault(line, Stay(line)).uses.append(event)
                elif line in held:
                    held[line].flush = event
                    stays.append(held.pop(line))

    def before(a, b):
        (core, epoch, k), (other, later, j) = where[a], where[b]
        if epoch != later or core != other:
            return epoch < later
        is_by_value = a.pipe == b.pipe == S or (auto_sync and S in (a.pipe, b.pipe))
        return a in b.after or (k < j and is_by_value)

    copies = [event for event in where if event.role == "work" and event.pipe != S]
    races = []
    for stay in stays:
        fetch, stores = stay.uses[0], [use for use in stay.uses if use.writes]
        # Each foreign write: when it starts, when it is in GM, what it stores, and what it puts back besides.
        writes = [(each, each, each.writes, each.writes) for each in copies]
        others = [each for each in stays if where[each.flush][0] != where[fetch][0]]
        writes += [(use, each.flush, use.writes, each.line) for each in others for use in each.uses if use.writes]
        for start, end, stored, whole in writes:
            if not before(end, fetch):
                races += [use for use in stay.uses if use.reads & stored and not before(use, start)]
                races += stores if whole & stay.line and not before(stay.flush, start) else []
        for store in stores:
            races += [c for c in copies if c.reads & store.writes and not (before(c, store) or before(stay.flush, c))]
    return races
