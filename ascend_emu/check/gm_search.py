"""The search of `gm_index` for the earlier accesses that an entry could clash with."""

from ascend_emu.check.entries import (
    ENTRY,
    ENTRY_BYTES,
    LINE,
    LINE_BYTES,
    PIPES,
    Entry,
    S,
    array_at,
    end_of,
    may_use_junk,
)
from ascend_emu.check.gm_index import (
    HIT,
    HIT_BYTES,
    HOT_LINES,
    READS,
    UPDATES,
    WRITES,
    Index,
    add_store,
    columns,
    commit,
    covers,
    node_at,
    prune,
    tree_of,
)
from ascend_emu.core.jit.intrinsics import address_of, call, copy_bytes, item
from ascend_emu.core.jit.lists import append
from ascend_emu.core.jit.native import inlined, load_all, native
from ascend_emu.core.jit.structs import Buffer
from ascend_emu.core.machine.state import COMBINE, FLUSH, NEXT_CORE, READ, WRITE

# How an earlier access stands to a later one, as far as one core's clocks and barriers between all cores can tell.
UNORDERED, ASSUMED, COMPILED, ORDERED = range(4)  # ASSUMED: by a flag that is missing; COMPILED: by `auto_sync`
_FEW_NODES = 4096  # are not worth pruning


def equip(index: Index) -> None:
    """Readies it for accesses that overlap."""
    load_all((_compare, prune))
    index.compare, index.prune = _compare.address, prune.address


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
                add_store(node_at(index, line.dirty).entry, entry)
            return line.dirty != 0 or entry.kind == READ
    return False


@native
def search(index: Index, entry: Entry) -> bool:
    """Lists the accesses that conflict with an entry. False if all come before it, and no cache is involved."""
    index.hits.count, start, stop = 0, entry.address, end_of(entry)
    for which in range(WRITES if entry.kind in (READ, LINE) else READS, UPDATES + 1):
        if which == UPDATES and entry.kind == COMBINE and not (entry.is_atomic or index.deterministic):
            continue
        tree = tree_of(index, entry, which)
        left, right = columns(entry, tree.pitch)
        number, last = tree.root, 0
        while number:
            node = node_at(index, number)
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
    node = node_at(index, number)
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
        hit, back = item(HIT, append(index.hits, HIT_BYTES), 0), other.count - 1 - run
        copy_bytes(address_of(hit), address_of(other), ENTRY_BYTES)
        hit.entry.time -= back * node.tick
        for pipe in range(PIPES):
            hit.entry.finished[pipe] -= back * node.ticks[pipe]
        hit.node, hit.run = number, other.address + run * pitch
        hit.start, hit.stop = (
            max(start, address + run * pitch),
            min(start + entry.nbytes, address + run * pitch + nbytes),
        )
        hit.order, hit.is_covered = _order(index, hit.entry, entry), covers(entry, other) and (is_even or not back)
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
