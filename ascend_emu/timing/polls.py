"""Makes a core that polls GM wait for the core that writes there.

How often it has read in the emulator says nothing of time. But a read that has seen another core's write came after it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ascend_emu.core.dma.scalar import set_value
from ascend_emu.core.stream.ops import OPS
from ascend_emu.core.stream.regions import Array
from ascend_emu.timing.events import Kind, S

_LINE = 64  # bytes by which writes are filed
_MOST_BYTES = 2048  # of a copy that carries a flag


class Turn(NamedTuple):
    """The events that a block ran in one go."""

    block: int
    first: int
    stop: int


Turns = Sequence[Turn | None]  # in the order in which they ran; None is a barrier between all cores


def with_waits(events: Array, bounds: Array, turns: Turns, *, all_at_once: bool) -> tuple[Array, Array]:
    """The events and their bounds, with a signal after each such write and a wait before each such read.

    Unless all blocks run at once, a later one may have to start after the reader, and so is not waited for.
    """
    pairs = [(write, read) for write, read, is_earlier in _handovers(events, turns) if all_at_once or is_earlier]
    if not pairs:
        return events, bounds
    awaited, reads = np.array(pairs).T
    writes = np.unique(awaited)
    sources = events[np.concatenate([writes, reads])]
    added: Array = np.zeros_like(sources)
    added["op"], added["site"], added["bypass"] = sources["op"], sources["site"], True
    added["place"] = np.concatenate([writes, awaited]) + 1 + max(events["place"].max(), 0)  # meetings of their own
    posts, takes = np.split(added, [len(writes)])
    posts["kind"], posts["pipe"], takes["kind"], takes["pipe"] = Kind.POST, events["pipe"][writes], Kind.TAKE, S
    before = np.concatenate([writes + 1, reads])

    def moved(index: Array) -> Array:
        return np.asarray(index + np.searchsorted(np.sort(before), index, "right"))

    waiting = np.flatnonzero(events["after"])
    events["after"][waiting] = moved(waiting) - moved(waiting - events["after"][waiting])
    return np.insert(events, before, added), moved(bounds)


def _handovers(events: Array, turns: Turns) -> Iterator[tuple[int, int, bool]]:
    """Each write with the first read of it by each other block, and whether the writer is the earlier block."""
    starts, sites = events["place"], events["site"]
    stops = starts + np.maximum((events["count"] - 1) * events["pitch"] + events["nbytes"], 1)
    is_read, is_write = _flags(events, starts, stops)
    chosen, seen = np.flatnonzero(is_read | is_write), set[tuple[int, int]]()
    lines = defaultdict[int, dict[tuple[int, int], int]](dict)  # the last write of each block to each address
    for turn in turns:
        if turn is None:
            lines.clear()
            continue
        for at in chosen[slice(*chosen.searchsorted(turn[1:]))].tolist():
            for line in range(starts[at] // _LINE, (stops[at] - 1) // _LINE + 1):
                if is_write[at]:
                    lines[line][turn.block, starts[at]] = at
                    continue
                for (block, _), write in lines[line].items():
                    is_new = block != turn.block and (write, turn.block) not in seen
                    # Cores that draw tickets by one atomic call do not wait for each other.
                    if is_new and starts[write] < stops[at] and starts[at] < stops[write] and sites[write] != sites[at]:
                        seen.add((write, turn.block))
                        yield write, at, block < turn.block


def _flags(events: Array, starts: Array, stops: Array) -> tuple[Array, Array]:
    """Which events are short reads that reach the scalar unit, and which are short writes near those."""
    kinds, is_short = events["kind"], stops - starts <= _MOST_BYTES
    is_set = (kinds == Kind.FETCH) & np.isin(events["op"], [op.id for op in OPS if op.handler is set_value])
    moves = np.flatnonzero(np.isin(kinds, [Kind.LOAD, Kind.STORE, Kind.ACCESS]))
    is_read = (kinds == Kind.FETCH) & ~is_set
    is_read[moves[:-1][(kinds[moves[:-1]] == Kind.LOAD) & (kinds[moves[1:]] == Kind.ACCESS)]] = True
    is_write = is_short & (is_set | (kinds == Kind.STORE))
    read = np.sort(starts[is_read & is_short])
    is_write[is_write] = read.searchsorted(starts[is_write] - _MOST_BYTES) < read.searchsorted(stops[is_write])
    return is_read & is_short & is_write.any(), is_write
