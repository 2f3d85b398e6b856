"""Judges a launch's accesses to GM, in the order of the cores. Most never get here: see `gm_search.advance`."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

from ascend_emu.check.agreement import Doubts, agree, are_twins
from ascend_emu.check.cache import Caches
from ascend_emu.check.coverage import Coverage
from ascend_emu.check.entries import ENTRY_BYTES, LINE, Entry, end_of, is_idle
from ascend_emu.check.findings import Finding, Findings, Tally, Why
from ascend_emu.check.gm_index import GmIndex, Hit, commit, forget
from ascend_emu.check.gm_search import ASSUMED, COMPILED, advance, equip
from ascend_emu.check.messages import race_in_gm
from ascend_emu.check.nddma_cache import NdDmaCaches
from ascend_emu.check.polls import Polls
from ascend_emu.check.signals import Signals
from ascend_emu.core.machine.state import ARRIVE, COMBINE, FLUSH, NEXT_CORE, READ, THREADS, WRITE
from ascend_emu.core.stream.ops import OPS
from ascend_emu.core.stream.runner import Execution


class GmJudge:
    def __init__(
        self,
        execution: Execution,
        arrays: Any,
        deterministic: bool,
        auto_sync: bool,
        judge_of_threads: Callable[..., Any],
    ) -> None:
        """`arrays` is the table of `entries.Array`."""
        self.threads: Any = None  # a `ThreadJudge`, from the first call of a SIMT function
        self._judge_of_threads = judge_of_threads
        self._arrays = arrays
        self.index = index = GmIndex(ctypes.addressof(arrays), deterministic, auto_sync)
        self.findings = Findings(execution.faults, partial(race_in_gm, execution.regions, arrays))
        self.signals, self.coverage = Signals(index), Coverage(index, arrays)
        self.caches, self._nddma = Caches(index, self.signals), NdDmaCaches(index)
        self.polls = Polls(self.signals, self.caches, self.findings)
        self.doubts = Doubts()
        self.consequences = Tally()  # of races in UB
        self.blind_uses = Tally()
        self.tickets = Tally()  # scalar atomics that may come in any order, but return other values if they do
        self._claims: dict[tuple[int, bytes], Entry] = {}  # by address and old value

    def judge(self, log: bytes, overwritten: bytes) -> None:
        if overwritten:
            self.polls.journal.extend(overwritten)
        index, at, count = self.index, 0, len(log) // ENTRY_BYTES
        while at < count:
            index.reserve(count - at + 1)
            if index.state.compare:
                index.state.knowledge = self.signals.number_of(Entry.from_buffer_copy(log, at * ENTRY_BYTES).core)
            at = advance.entry(index.state, log, at, count) + 1
            if at <= count and not index.state.compare:
                equip(index.state)
                at -= 1
            elif at <= count:
                self._look_at(Entry.from_buffer_copy(log, (at - 1) * ENTRY_BYTES))

    def end(self, core: int, time: int, epoch: int) -> None:
        if self.index.state.compare:  # or else no entry has needed a look
            self.polls.conclude(core)
            self.index.state.knowledge = self.signals.number_of(core)
            self.caches.end(core, time, epoch)
            self.signals.forget(core)
        if self.threads:
            self.threads.end(core)

    def barrier(self) -> None:
        for core in self.polls.readers:
            self.polls.conclude(core)
        self.polls.readers.clear()
        self._claims.clear()
        if self.threads:
            self.threads.barrier()

    def _look_at(self, entry: Entry) -> None:
        if entry.kind == THREADS:
            self.threads = self.threads or self._judge_of_threads(self)
            self.threads.attend(entry)
            return
        if self.threads and entry.kind < FLUSH:
            self.threads.meet(entry)
        if entry.kind == NEXT_CORE:
            self.end(entry.core, entry.time, entry.epoch)
            return
        if entry.kind >= FLUSH:
            act = self.caches.flush if entry.kind == FLUSH else self.signals.arrive
            (act if entry.kind <= ARRIVE else self.signals.leave)(entry)
            return
        hits = self.index.hits()
        if entry.is_atomic and entry.kind == READ:  # its other half is filed
            self._read(entry, [hit for hit in hits if hit.entry.kind != COMBINE])
            return
        if junk := self.coverage.follow(entry):
            self.blind_uses.add(junk)
        if entry.kind != READ:
            self._nddma.note(entry, hits)
        elif entry.filling and not self._rivals(entry, hits):
            self.findings.file(*self._nddma.stale(entry))
        if entry.kind == COMBINE:
            self._update(entry, [hit for hit in hits if hit.entry.kind == COMBINE])
            hits = [hit for hit in hits if hit.entry.kind == READ or not (entry.is_atomic or hit.entry.kind == COMBINE)]
        raced = self._read(entry, hits) if entry.kind == READ else self._write(entry, hits)
        self.index.state.knowledge = self.signals.number_of(entry.core)
        commit.entry(self.index.state, entry)
        if entry.is_cached and entry.kind == WRITE:
            undone = [hit for hit in self.caches.store(entry) if hit.entry.core not in raced]
            self.findings.file(*(Finding.of(Why.SHARED_LINE, hit, entry) for hit in undone))
        if entry.is_cached:
            self.caches.trim(entry)
            self.caches.make_hot(entry)

    def _rivals(self, entry: Entry, hits: list[Hit]) -> list[Hit]:
        """Those that nothing orders before it."""
        knowledge, covers = self.signals.of(entry.core), self.signals.covers
        return [hit for hit in hits if hit.order < COMPILED and not covers(knowledge, hit.entry)]

    def _report(self, entry: Entry, rivals: list[Hit]) -> None:
        self.consequences.add(*Finding.races([hit for hit in rivals if hit.order == ASSUMED], entry))
        self.findings.file(*Finding.races([hit for hit in rivals if hit.order != ASSUMED], entry))

    def _read(self, entry: Entry, hits: list[Hit]) -> set[int]:
        line = self.caches.line_of(entry) if entry.is_cached else None
        if hits or self.polls.is_undecided(entry.core):
            rivals = [hit for hit in self._rivals(entry, hits) if not is_idle(hit.entry)]
            line = line if line and line.fetch is not entry else None
            raced = {hit.entry.core for hit in rivals}
            missed = [hit for hit in self.caches.missed(line, hits) if hit.entry.core not in raced] if line else []
            self._report(entry, [hit for hit in rivals if hit.entry.core == entry.core])
            rivals = [hit for hit in rivals if hit.entry.core != entry.core]
            if rivals or missed or self.polls.is_undecided(entry.core):
                self.polls.suspect(entry, rivals, line, missed)
        return set()

    def _write(self, entry: Entry, hits: list[Hit]) -> set[int]:
        """Returns the cores that it races with."""
        if not hits:
            return set()
        rivals = self._rivals(entry, hits)
        if entry.is_cached:  # `Caches.store` looks at the other lines
            rivals = [hit for hit in rivals if hit.entry.kind != LINE]
        races = [hit for hit in reversed(rivals) if not self._is_excused(hit, entry)][::-1]
        self._report(entry, races)
        if entry.kind == WRITE:
            self._thin_out(hits, rivals)
        return {hit.entry.core for hit in races}

    def _is_excused(self, hit: Hit, write: Entry) -> bool:
        other = hit.entry
        if other.kind == READ and is_idle(write):
            return True
        if other.kind == READ or other.is_atomic:
            return other.core != write.core and self.polls.excuses(hit, write)
        return other.kind == write.kind and self._agree(hit, write)

    def _agree(self, hit: Hit, store: Entry) -> bool:
        if is_agreed := agree(hit.entry, store) or are_twins(hit.entry, store, self._arrays[store.region].size):
            self.doubts.add(Finding.of(Why.LUCK if store.kind == WRITE else Why.SUM, hit, store))
        return is_agreed

    def _update(self, entry: Entry, hits: list[Hit]) -> None:
        """Atomic updates need no order, unless the result is to be repeatable. A scalar one sees those before it."""
        if self.index.state.deterministic and not is_idle(entry):
            rivals = [hit for hit in self._rivals(entry, hits) if not is_idle(hit.entry)]
            free = [hit for hit in rivals if 0 != entry.commutes == hit.entry.commutes]
            self.tickets.add(*(Finding.of(Why.SUM, hit, entry) for hit in free if entry.is_atomic))
            rivals = [hit for hit in rivals if hit not in free]
            self.findings.file(*(Finding.of(Why.SUM, hit, entry) for hit in rivals if not self._agree(hit, entry)))
            self._thin_out(rivals, rivals)
            self._note_claim(entry)
        for hit in hits if entry.is_atomic else ():
            if hit.entry.core != entry.core and hit.entry.epoch == entry.epoch:
                self.signals.observe(entry.core, hit.entry)
            if hit.is_covered and hit.entry.is_atomic and entry.zeros <= hit.entry.zeros:
                self._forget(hit)

    def _note_claim(self, entry: Entry) -> None:
        """Cores that exchange the same value for their own, as in taking a lock, could have come in either order."""
        if OPS[entry.op].name in ("AtomicCas", "AtomicExch"):
            first = self._claims.setdefault((entry.address, bytes(entry.edges)), entry)
            if first.core != entry.core:
                self.findings.file(Finding(Why.SUM, first, entry, entry.address, end_of(entry)))

    def _thin_out(self, hits: list[Hit], rivals: list[Hit]) -> None:
        """Of the accesses that one line makes to the bytes of a write, on however many cores, two may stand for all."""
        alike: dict[tuple[int, ...], list[Hit]] = {}
        racing = set(map(id, rivals))
        for hit in hits:
            if hit.is_covered and hit.entry.kind != LINE:
                key = hit.entry.site, hit.entry.kind, hit.entry.address, hit.entry.nbytes, id(hit) in racing
                alike.setdefault(key, []).append(hit)
        for (*_, races), group in alike.items():
            for hit in group[races:-1]:
                self._forget(hit)

    def _forget(self, hit: Hit) -> None:
        forget.entry(self.index.state, hit.node)
