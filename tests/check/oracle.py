"""Happens-before by brute force: for each instruction, the set of all those that have finished when it starts."""

from dataclasses import dataclass, field

S, V, MTE2, MTE3, ALL = range(5)


@dataclass(eq=False)
class Event:
    pipe: int
    role: str = "work"  # or signal, wait, barrier, or SyncAll
    channel: object = None
    reads: set = field(default_factory=set)  # of (space, byte)
    writes: set = field(default_factory=set)
    atomic: bool = False
    lines: set = field(default_factory=set)  # the bytes in the cache lines that it dirties


def conflict(a, b):
    return a.reads & b.writes | a.writes & b.reads | (set() if a.atomic and b.atomic else a.writes & b.writes)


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
                elif any(space == "UB" for space, _ in conflict(other, event)):
                    await_(pipe, done[other.pipe] | issued[other.pipe])
            issued[pipe].add(event)
            if pipe == S and not event.writes:
                await_(S, {event})
    return races


def races_between(cores):
    def in_gm(touched):
        return {byte for byte in touched if byte[0] != "UB"}

    placed = []
    for core, events in enumerate(cores):
        epoch = 0
        for event in events:
            epoch += event.role == "SyncAll"
            placed += [(core, epoch, event)] if in_gm(event.reads | event.writes) else []
    return [
        (a, b)
        for core, epoch, a in placed
        for other, same, b in placed
        if core < other and epoch == same and (in_gm(conflict(a, b)) or a.lines & b.writes or b.lines & a.writes)
    ]
