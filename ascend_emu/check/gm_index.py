"""The accesses to GM that a later one could still clash with. `gm_search` finds those that it does.

An access is forgotten once another stands for it, and the turns of a loop that marches through an array share one
node. So the index grows with the stretches of GM that are touched, not with how often they are.

Each array has a digital search tree for its reads, its writes and its atomic updates. A node's place follows from the
bits of its address, so no tree needs balancing. Each node bounds all below it: by address, and by column if the array
is walked in rows, so that tiles which lie side by side are told apart.
"""

import ctypes
from ctypes import Structure, c_int64
from operator import attrgetter
from typing import Annotated, Any

import numpy as np

from ascend_emu.check.entries import (
    ENTRY_BYTES,
    LINE,
    LINE_BYTES,
    NEVER,
    PIPES,
    Clock,
    Entry,
    Tree,
    array_at,
    end_of,
)
from ascend_emu.core.jit.intrinsics import address_of, call, copy_bytes, item, set_bytes
from ascend_emu.core.jit.lists import List
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import address_in, numba_type, numpy_type, struct
from ascend_emu.core.machine.state import BLOCK, COMBINE, READ, WRITE

READS, WRITES, UPDATES = range(3)
_RECENT = 8  # nodes that a new entry may carry on
_SALT_BITS = 20
HOT_LINES = 4


@struct
class Node(Structure):
    """An entry; or several that follow at even steps, as the runs of one. The clocks are those of the last."""

    entry: Annotated[Any, Entry]
    tick: int  # the time from each run to the next
    ticks: Annotated[Any, Clock]  # the same for `finished`
    gap: int  # from the address of the entry before it that was like it
    is_live: int
    parent: int
    children: Annotated[Any, c_int64 * 2]
    low: int
    high: int
    left: int
    right: int


@struct
class Hit(Structure):
    """An earlier access that shares bytes with the one in hand. Its clocks are those of the run that does."""

    entry: Annotated[Any, Entry]
    node: int
    run: int  # that run's address
    start: int  # the first bytes that they share
    stop: int
    order: int
    is_covered: int  # the one in hand touches all of its bytes
    is_spent: int  # it will be forgotten


@struct
class HotLine(Structure):
    """A line of a core's scalar cache that Python knows of, so that more accesses to it need no look. See `cache`."""

    core: int
    number: int  # or 0
    dirty: int  # its node, or 0


@struct
class Index(Structure):
    arrays: int
    deterministic: int
    auto_sync: int
    knowledge: int  # of the core whose entries are being filed
    nodes: int  # an array, whose item 0 is no node
    count: int
    free: int  # a chain of nodes, by `parent`
    hits: Annotated[Any, List]
    compare: int  # `gm_search._compare` and `prune`, or 0: launches whose accesses lie apart need neither compiled
    prune: int
    hot: Annotated[Any, HotLine * HOT_LINES]
    has_outdated: int  # see `nddma_cache`
    filed: int
    recent: Annotated[Any, c_int64 * _RECENT]


NODE, HIT = numba_type(Node), numba_type(Hit)
_NODE_BYTES, HIT_BYTES = ctypes.sizeof(Node), ctypes.sizeof(Hit)


class GmIndex:
    def __init__(self, arrays: int, deterministic: bool, auto_sync: bool) -> None:
        self.state = Index(arrays, deterministic, auto_sync, count=1)
        self.state.hits.open()
        self._room = 0

    def __del__(self) -> None:
        self.state.hits.close()

    def reserve(self, count: int) -> None:
        """Makes room for so many more nodes."""
        state = self.state
        if state.count + count > self._room:
            self._room = 2 * (state.count + count)
            space = np.empty(self._room * _NODE_BYTES, np.uint8)
            address = address_in(space)
            if state.nodes:
                ctypes.memmove(address, state.nodes, state.count * _NODE_BYTES)
            self._space, state.nodes = space, address

    def hits(self) -> list[Hit]:
        """Those of the last search, in an order that does not depend on the shape of a tree."""
        hits = self.state.hits
        if not hits.count:
            return []
        if hits.is_exhausted:
            raise MemoryError
        data = ctypes.string_at(hits.address, hits.count * HIT_BYTES)
        copies = (Hit.from_buffer_copy(data, at) for at in range(0, len(data), HIT_BYTES))
        return sorted(copies, key=attrgetter("entry.epoch", "entry.core", "entry.time", "run", "entry.kind"))

    def entry(self, number: int) -> Entry:
        return Entry.from_address(self.state.nodes + number * _NODE_BYTES)

    def nodes(self) -> np.ndarray[Any, Any]:
        """A view, with those that are not live."""
        self.reserve(0)
        return self._space[_NODE_BYTES : self.state.count * _NODE_BYTES].view(numpy_type(Node))


@inlined
def add_store(line: Entry, store: Entry) -> None:
    """To a LINE that is dirty."""
    offset = store.address % LINE_BYTES
    stop, line.local = max(line.local + line.burst, offset + store.nbytes), min(line.local, offset)
    line.burst = stop - line.local
    for pipe in range(PIPES):
        line.finished[pipe] = store.finished[pipe]


@inlined
def node_at(index: Index, number: int) -> Node:
    return item(NODE, index.nodes, number)


@inlined
def tree_of(index: Index, entry: Entry, which: int) -> Tree:
    return array_at(index.arrays, array_at(index.arrays, entry.region).leader).trees[which]


@inlined
def _home(index: Index, entry: Entry) -> Tree:
    return tree_of(index, entry, READS if entry.kind == READ else UPDATES if entry.kind == COMBINE else WRITES)


@inlined
def columns(entry: Entry, pitch: int) -> tuple[int, int]:
    """Those that it touches, if GM is taken as rows of this pitch."""
    if pitch and (entry.count == 1 or entry.pitch % pitch == 0) and entry.address % pitch + entry.nbytes <= pitch:
        return entry.address % pitch, entry.address % pitch + entry.nbytes
    return 0, 1 << 62


@inlined
def covers(entry: Entry, other: Entry) -> bool:
    if entry.address > other.address or end_of(entry) < end_of(other):
        return False
    in_step = other.count == 1 or other.pitch == entry.pitch
    return entry.pitch == entry.nbytes or (
        in_step and (other.address - entry.address) % entry.pitch + other.nbytes <= entry.nbytes
    )


@inlined
def _is_like(entry: Entry, other: Entry) -> bool:
    """Whether one instruction of one core made both."""
    return (
        (entry.site == other.site) & (entry.core == other.core) & (entry.op == other.op) & (entry.kind == other.kind)
        & (entry.region == other.region) & (entry.zeros == other.zeros) & (entry.commutes == other.commutes)
    )  # fmt: skip


@native
def commit(index: Index, entry: Entry) -> None:
    """Files the entry of the last search, and forgets what it stands for."""
    if index.hits.count:
        call(index.prune, index, entry, 0)
    array_at(index.arrays, entry.region).written += entry.count * entry.nbytes if entry.kind == WRITE else 0
    file(index, entry)


@native
def file(index: Index, entry: Entry) -> int:
    """Returns its node."""
    number, gap = 0, 0
    for back in range(min(index.filed, _RECENT)):
        number = index.recent[(index.filed - 1 - back) % _RECENT]
        node = node_at(index, number)
        if node.is_live and _is_like(entry, node.entry):
            gap = entry.address - (end_of(node.entry) - node.entry.nbytes)
            break
    if not (gap > 0 and _carry_on(index, node_at(index, number), entry, gap)):
        number = _insert(index, entry)
        node_at(index, number).gap = gap
    index.recent[index.filed % _RECENT], index.filed = number, index.filed + 1
    node, tree = node_at(index, number), _home(index, entry)
    if node.entry.pitch > node.entry.nbytes:
        tree.pitch = tree.pitch or node.entry.pitch
    left, right = columns(node.entry, tree.pitch)
    above, start, stop = number, node.entry.address, end_of(node.entry)
    while above:
        node = node_at(index, above)
        if node.low <= start and stop <= node.high and node.left <= left and right <= node.right:
            break
        node.low, node.high = min(node.low, start), max(node.high, stop)
        node.left, node.right, above = min(node.left, left), max(node.right, right), node.parent
    return number


@inlined
def _carry_on(index: Index, node: Node, entry: Entry, gap: int) -> bool:
    """Makes an entry the next run of a node, if nothing is lost by that."""
    other, tick = node.entry, entry.time - node.entry.time
    if entry.count > 1 or entry.nbytes != other.nbytes or gap < entry.nbytes or gap != node.gap:
        return False
    if entry.epoch != other.epoch or entry.epoch == NEVER or other.knowledge != index.knowledge:
        return False
    if entry.filling != other.filling or entry.has_edges != other.has_edges or (entry.has_edges and gap > entry.nbytes):
        return False
    if entry.kind == LINE and (entry.local != other.local or entry.burst != other.burst):
        return False
    is_in_step = other.count == 1 or (gap == other.pitch and tick == node.tick)
    for pipe in range(PIPES if other.count > 1 else 0):
        is_in_step &= entry.finished[pipe] - other.finished[pipe] == node.ticks[pipe]
    if not is_in_step:
        return False
    for pipe in range(PIPES):
        node.ticks[pipe], other.finished[pipe] = entry.finished[pipe] - other.finished[pipe], entry.finished[pipe]
    held, new = min(other.count * other.nbytes, BLOCK), min(entry.nbytes, BLOCK)
    head, tail = address_of(other.edges), address_of(other.edges) + BLOCK
    copy_bytes(head + held, address_of(entry.edges), min(new, BLOCK - held))
    copy_bytes(tail, tail + new, BLOCK - new)
    copy_bytes(tail + BLOCK - new, address_of(entry.edges) + 2 * BLOCK - new, new)
    node.tick, other.time, other.step, other.pitch, other.count = tick, entry.time, entry.step, gap, other.count + 1
    return True


@inlined
def _key(index: Index, entry: Entry) -> int:
    """From the top: the bits of its address, and then some that tell apart the cores and lines that touch it."""
    leader = array_at(index.arrays, array_at(index.arrays, entry.region).leader)
    salt = (entry.core * 40503 + entry.site * 9973) & (1 << _SALT_BITS) - 1
    return ((entry.address - leader.base) << _SALT_BITS | salt) << 63 - _SALT_BITS - leader.bits


@native
def _superseded(index: Index, entry: Entry) -> int:
    """A node for an earlier turn of the instruction from the same address, if it or the last such turn covers that."""
    newest = 0
    for turn in range(2):
        number, bits = _home(index, entry).root, _key(index, entry)
        while number and (newest or not turn):
            other, last = node_at(index, number).entry, node_at(index, newest).entry
            if other.address == entry.address and _is_like(entry, other):
                if covers(entry, other) or (turn and number != newest and covers(last, other)):
                    return number
                newest = number if not newest or other.time > last.time else newest
            number, bits = node_at(index, number).children[bits >> 62 & 1], bits << 1
    return 0


@native
def prune(index: Index, entry: Entry, is_new_node: int) -> None:
    """Forgets the hits that are spent; or the nodes that give way to a new one."""
    for k in range(0 if is_new_node else index.hits.count):
        hit = item(HIT, index.hits.address, k)
        if hit.is_spent and node_at(index, hit.node).is_live:
            forget(index, hit.node)
    spent = _superseded(index, entry) if is_new_node else 0
    while spent:
        forget(index, spent)
        spent = _superseded(index, entry)


@native
def _insert(index: Index, entry: Entry) -> int:
    if index.prune:
        call(index.prune, index, entry, 1)
    tree = _home(index, entry)
    parent, side, number, bits = 0, 0, tree.root, _key(index, entry)
    while number:
        parent, side, bits = number, bits >> 62 & 1, bits << 1
        number = node_at(index, number).children[side]
    number = index.free or index.count
    node = node_at(index, number)
    index.free, index.count = node.parent if index.free else 0, max(index.count, number + 1)
    set_bytes(address_of(node), 0, _NODE_BYTES)
    copy_bytes(address_of(node), address_of(entry), ENTRY_BYTES)
    node.entry.knowledge, node.is_live, node.parent, node.low, node.left = index.knowledge, 1, parent, 1 << 62, 1 << 62
    if parent:
        node_at(index, parent).children[side] = number
    else:
        tree.root = number
    return number


@native
def forget(index: Index, number: int) -> None:
    """Any leaf below a node may take its place, since their keys start alike."""
    node, heir = node_at(index, number), number
    while node_at(index, heir).children[0] or node_at(index, heir).children[1]:
        heir = node_at(index, heir).children[0] or node_at(index, heir).children[1]
    _relink(index, heir, 0)
    if heir != number:
        leaf = node_at(index, heir)
        _relink(index, number, heir)
        leaf.parent, leaf.low, leaf.high, leaf.left, leaf.right = (
            node.parent,
            node.low,
            node.high,
            node.left,
            node.right,
        )
        for side in range(2):
            leaf.children[side] = node.children[side]
            node_at(index, node.children[side]).parent = heir
    node.is_live, node.parent, index.free = 0, index.free, number


@inlined
def _relink(index: Index, number: int, other: int) -> None:
    """Puts another node, or none, where this one hangs."""
    node = node_at(index, number)
    if node.parent:
        parent = node_at(index, node.parent)
        parent.children[int(parent.children[1] == number)] = other
    else:
        _home(index, node.entry).root = other
