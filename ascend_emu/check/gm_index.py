"""The accesses to GM that a later one could still clash with, and the search for those that it does.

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
    ENTRY,
    ENTRY_BYTES,
    LINE,
    LINE_BYTES,
    NEVER,
    PIPES,
    Clock,
    Entry,
    S,
    Tree,
    array_at,
    end_of,
    may_use_junk,
)
from ascend_emu.core.jit.intrinsics import address_of, call, copy_bytes, item, set_bytes
from ascend_emu.core.jit.lists import List, append
from ascend_emu.core.jit.native import inlined, load_all, native
from ascend_emu.core.jit.structs import Buffer, address_in, numba_type, numpy_type, struct
from ascend_emu.core.machine.state import BLOCK, COMBINE, FLUSH, NEXT_CORE, READ, WRITE

# How an earlier access stands to a later one, as far as one core's clocks and barriers between all cores can tell.
UNORDERED, ASSUMED, COMPILED, ORDERED = range(4)  # ASSUMED: by a flag that is missing; COMPILED: by `auto_sync`
_READS, _WRITES, _UPDATES = range(3)
_RECENT = 8  # nodes that a new entry may carry on
_SALT_BITS = 20
HOT_LINES = 4
_FEW_NODES = 4096  # are not worth pruning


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
    compare: int  # `_compare` and `_prune`, or 0: launches whose accesses lie apart need neither compiled
    prune: int
    hot: Annotated[Any, HotLine * HOT_LINES]
    has_outdated: int  # see `nddma_cache`
    filed: int
    recent: Annotated[Any, c_int64 * _RECENT]


NODE, HIT = numba_type(Node), numba_type(Hit)
_NODE_BYTES, _HIT_BYTES = ctypes.sizeof(Node), ctypes.sizeof(Hit)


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

    def equip(self) -> None:
        """Readies it for accesses that overlap."""
        load_all((_compare, _prune))
        self.state.compare, self.state.prune = _compare.address, _prune.address

    def hits(self) -> list[Hit]:
        """Those of the last search, in an order that does not depend on the shape of a tree."""
        hits = self.state.hits
        if not hits.count:
            return []
        if hits.is_exhausted:
            raise MemoryError
        data = ctypes.string_at(hits.address, hits.count * _HIT_BYTES)
        copies = (Hit.from_buffer_copy(data, at) for at in range(0, len(data), _HIT_BYTES))
        return sorted(copies, key=attrgetter("entry.epoch", "entry.core", "entry.time", "run", "entry.kind"))

    def entry(self, number: int) -> Entry:
        return Entry.from_address(self.state.nodes + number * _NODE_BYTES)

    def nodes(self) -> np.ndarray[Any, Any]:
        """A view, with those that are not live."""
        self.reserve(0)
        return self._space[_NODE_BYTES : self.state.count * _NODE_BYTES].view(numpy_type(Node))


@native
def advance(index: Index, log: Buffer, at: int, count: int) -> int:
    """Files entries up to one that needs a look, which it has searched for and not filed. Returns its position.

    An index that is not equipped also stops where it must be, and that entry is to be given again.
    """
    for k in range(at, count):
        entry = item(ENTRY, log, k)
        if entry.kind == NEXT_CORE and not index.compare:
            continue
        if entry.kind >= FLUSH or (index.count > _FEW_NODES and not index.compare):
            return k
        array = array_at(index.arrays, entry.region)
        if search(index, entry) or array.is_watched or may_use_junk(array, entry):
            return k
        if entry.pipe == S and (index.hits.count or not _is_served(index, entry)):
            return k
        commit(index, entry)
    return count


@inlined
def _is_served(index: Index, entry: Entry) -> bool:
    for k in range(HOT_LINES if entry.is_cached else 0):
        line = index.hot[k]
        if line.core == entry.core and line.number == entry.address // LINE_BYTES:
            if line.dirty and entry.kind == WRITE:
                add_store(_node(index, line.dirty).entry, entry)
            return line.dirty != 0 or entry.kind == READ
    return False


@inlined
def add_store(line: Entry, store: Entry) -> None:
    """To a LINE that is dirty."""
    offset = store.address % LINE_BYTES
    stop, line.local = max(line.local + line.burst, offset + store.nbytes), min(line.local, offset)
    line.burst = stop - line.local
    for pipe in range(PIPES):
        line.finished[pipe] = store.finished[pipe]


@inlined
def _node(index: Index, number: int) -> Node:
    return item(NODE, index.nodes, number)


@inlined
def _tree(index: Index, entry: Entry, which: int) -> Tree:
    return array_at(index.arrays, array_at(index.arrays, entry.region).leader).trees[which]


@inlined
def _home(index: Index, entry: Entry) -> Tree:
    return _tree(index, entry, _READS if entry.kind == READ else _UPDATES if entry.kind == COMBINE else _WRITES)


@inlined
def _columns(entry: Entry, pitch: int) -> tuple[int, int]:
    """Those that it touches, if GM is taken as rows of this pitch."""
    if pitch and (entry.count == 1 or entry.pitch % pitch == 0) and entry.address % pitch + entry.nbytes <= pitch:
        return entry.address % pitch, entry.address % pitch + entry.nbytes
    return 0, 1 << 62


@native
def search(index: Index, entry: Entry) -> bool:
    """Lists the accesses that conflict with an entry. False if all come before it, and no cache is involved."""
    index.hits.count, start, stop = 0, entry.address, end_of(entry)
    for which in range(_WRITES if entry.kind in (READ, LINE) else _READS, _UPDATES + 1):
        if which == _UPDATES and entry.kind == COMBINE and not (entry.is_atomic or index.deterministic):
            continue
        tree = _tree(index, entry, which)
        left, right = _columns(entry, tree.pitch)
        number, last = tree.root, 0
        while number:
            node = _node(index, number)
            following = node.parent
            if last == node.parent:
                if node.low < stop and start < node.high and node.left < right and left < node.right:
                    if node.entry.address < stop and start < end_of(node.entry):
                        if not index.compare:
                            return True
                        call(index.compare, index, entry, number)
                    following = node.children[0] or node.children[1] or node.parent
            elif last == node.children[0]:
                following = node.children[1] or node.parent
            number, last = following, number
    for k in range(index.hits.count):
        hit = item(HIT, index.hits.address, k)
        if hit.order < COMPILED or hit.entry.filling or (entry.filling and index.has_outdated):
            return True
    return False


@native
def _compare(index: Index, entry: Entry, number: int) -> None:
    """Of several runs, lists the first and the last that overlap the entry."""
    node = _node(index, number)
    other = node.entry
    address, nbytes, pitch = other.address, other.nbytes, other.pitch
    if entry.kind == COMBINE and not entry.is_atomic and other.commutes == entry.commutes != 0:
        return
    if other.kind == LINE and entry.kind == READ:
        address, nbytes = address + other.local, other.burst
    if entry.count > 1 and entry.pitch == pitch and entry.nbytes <= (address - entry.address) % pitch <= pitch - nbytes:
        return
    is_even = node.tick == 0  # its runs are all of one time
    first = last = first_start = last_start = -1
    for run in range(max(0, (address - entry.address - entry.nbytes) // entry.pitch + 1), entry.count):
        start = entry.address + run * entry.pitch
        low, high = max(0, (start - address - nbytes) // pitch + 1), (start + entry.nbytes - 1 - address) // pitch
        if low >= other.count:
            break
        if low <= high:
            if first < 0:
                first, first_start = low, start
            last, last_start = min(high, other.count - 1), start
            if is_even:
                break
    if first < 0:
        return
    array = array_at(index.arrays, entry.region)
    array.is_rewritten |= entry.kind == WRITE and other.kind in (WRITE, COMBINE)
    if entry.is_cached and other.is_cached and entry.core == other.core:
        return
    for turn in range(1 if is_even or first == last else 2):
        run, start = (last, last_start) if turn else (first, first_start)
        hit, back = item(HIT, append(index.hits, _HIT_BYTES), 0), other.count - 1 - run
        copy_bytes(address_of(hit), address_of(other), ENTRY_BYTES)
        hit.entry.time -= back * node.tick
        for pipe in range(PIPES):
            hit.entry.finished[pipe] -= back * node.ticks[pipe]
        hit.node, hit.run = number, other.address + run * pitch
        hit.start, hit.stop = (
            max(start, address + run * pitch),
            min(start + entry.nbytes, address + run * pitch + nbytes),
        )
        hit.order, hit.is_covered = _order(index, hit.entry, entry), _covers(entry, other) and (is_even or not back)
        hit.is_spent = hit.order == ORDERED and hit.is_covered and entry.kind == WRITE and not entry.is_cached


@inlined
def _order(index: Index, earlier: Entry, later: Entry) -> int:
    if earlier.epoch < later.epoch:
        return ORDERED
    if earlier.core != later.core or earlier.epoch > later.epoch:
        return UNORDERED
    has_returned = earlier.pipe == S and (later.pipe == S or earlier.kind in (READ, COMBINE))
    if has_returned or earlier.time <= later.finished[earlier.pipe]:
        return ORDERED
    if index.auto_sync and (earlier.pipe == S or (later.pipe == S and not later.is_atomic)):
        return COMPILED
    return ASSUMED if earlier.time <= later.assumed[earlier.pipe] else UNORDERED


@inlined
def _covers(entry: Entry, other: Entry) -> bool:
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
        node = _node(index, number)
        if node.is_live and _is_like(entry, node.entry):
            gap = entry.address - (end_of(node.entry) - node.entry.nbytes)
            break
    if not (gap > 0 and _carry_on(index, _node(index, number), entry, gap)):
        number = _insert(index, entry)
        _node(index, number).gap = gap
    index.recent[index.filed % _RECENT], index.filed = number, index.filed + 1
    node, tree = _node(index, number), _home(index, entry)
    if node.entry.pitch > node.entry.nbytes:
        tree.pitch = tree.pitch or node.entry.pitch
    left, right = _columns(node.entry, tree.pitch)
    above, start, stop = number, node.entry.address, end_of(node.entry)
    while above:
        node = _node(index, above)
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
            other, last = _node(index, number).entry, _node(index, newest).entry
            if other.address == entry.address and _is_like(entry, other):
                if _covers(entry, other) or (turn and number != newest and _covers(last, other)):
                    return number
                newest = number if not newest or other.time > last.time else newest
            number, bits = _node(index, number).children[bits >> 62 & 1], bits << 1
    return 0


@native
def _prune(index: Index, entry: Entry, is_new_node: int) -> None:
    """Forgets the hits that are spent; or the nodes that give way to a new one."""
    for k in range(0 if is_new_node else index.hits.count):
        hit = item(HIT, index.hits.address, k)
        if hit.is_spent and _node(index, hit.node).is_live:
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
        number = _node(index, number).children[side]
    number = index.free or index.count
    node = _node(index, number)
    index.free, index.count = node.parent if index.free else 0, max(index.count, number + 1)
    set_bytes(address_of(node), 0, _NODE_BYTES)
    copy_bytes(address_of(node), address_of(entry), ENTRY_BYTES)
    node.entry.knowledge, node.is_live, node.parent, node.low, node.left = index.knowledge, 1, parent, 1 << 62, 1 << 62
    if parent:
        _node(index, parent).children[side] = number
    else:
        tree.root = number
    return number


@native
def forget(index: Index, number: int) -> None:
    """Any leaf below a node may take its place, since their keys start alike."""
    node, heir = _node(index, number), number
    while _node(index, heir).children[0] or _node(index, heir).children[1]:
        heir = _node(index, heir).children[0] or _node(index, heir).children[1]
    _relink(index, heir, 0)
    if heir != number:
        leaf = _node(index, heir)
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
            _node(index, node.children[side]).parent = heir
    node.is_live, node.parent, index.free = 0, index.free, number


@inlined
def _relink(index: Index, number: int, other: int) -> None:
    """Puts another node, or none, where this one hangs."""
    node = _node(index, number)
    if node.parent:
        parent = _node(index, node.parent)
        parent.children[int(parent.children[1] == number)] = other
    else:
        _home(index, node.entry).root = other
