"""Copies to GM that overlap with the same bytes may land in either order, as a tail that steps back does.

That must be so by design, and not by the luck of this data. So the cores that made them run once more, on noise in
place of the arrays, and the copies must agree again. Their streams serve for that, unless the kernel has read values,
which no stream could follow, or has issued too much to keep. The kernel itself then runs again.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

from ascend_emu.check.entries import Entry, end_of
from ascend_emu.check.findings import Finding, Tally, Why
from ascend_emu.check.trials import Ints, Rerun, Trial
from ascend_emu.core.machine.state import BLOCK, COMBINE, WRITE
from ascend_emu.core.stream.ops import records
from ascend_emu.core.stream.runner import Execution
from ascend_emu.isa.control import SET_VALUE

MOST_BYTES = 16 << 20  # of the streams that are kept for a second run
_SEGMENT_BYTES = 128  # what keeping one costs besides its words


def agree(earlier: Entry, later: Entry) -> bool:
    """Whether two copies write the same where they overlap; or of two atomic ones, whether one adds nothing."""
    start, stop = max(earlier.address, later.address), min(end_of(earlier), end_of(later))
    ours, theirs = (_edge(entry, start, stop) for entry in (earlier, later))
    if later.kind == COMBINE:
        return not (earlier.commutes or later.commutes) and bytes(min(stop - start, BLOCK)) in (ours, theirs)
    if (later.repeated == earlier.time and later.core == earlier.core) or (earlier.zeros and later.zeros):
        return True
    return stop - start < BLOCK and ours is not None and ours == theirs


def are_twins(earlier: Entry, later: Entry, size: int) -> bool:
    """Whether two cores each copy a whole array, and begin and end alike. Only a trial can compare the rest."""
    is_whole = all(each.has_edges and each.kind == WRITE and each.nbytes == size for each in (earlier, later))
    is_alike = earlier.address == later.address and bytes(earlier.edges) == bytes(later.edges)
    return is_whole and is_alike and earlier.core != later.core


def _edge(entry: Entry, start: int, stop: int) -> bytes | None:
    """What a copy wrote to these bytes, if they lie within a block of either end; or a block of it, if all is zeros."""
    if entry.zeros and entry.has_edges:
        return bytes(min(stop - start, BLOCK))
    head, tail = start - entry.address, start - (end_of(entry) - BLOCK)
    at = head if stop - entry.address <= BLOCK else BLOCK + tail if tail >= 0 else None
    return bytes(entry.edges)[at : at + stop - start] if entry.has_edges and at is not None else None


class Doubts:
    """The overlaps that agree on this data, and the streams that made them."""

    def __init__(self) -> None:
        self._findings: dict[Hashable, list[Finding]] = {}  # the first and the last that are alike
        self._streams: list[tuple[int, bytes, bool]] = []
        self._nbytes = 0

    def __bool__(self) -> bool:
        return bool(self._findings)

    def keep(self, segments: Sequence[tuple[int, bytes, bool]]) -> None:
        """Each is a core, its words, and whether it ends with them."""
        if self._nbytes <= MOST_BYTES:
            self._streams += segments
            for _, words, _ in segments:
                self._nbytes += len(words) + _SEGMENT_BYTES

    def add(self, finding: Finding) -> None:
        key = finding.cause, finding.earlier.core, finding.later.core, finding.stop - finding.start
        self._findings.setdefault(key, [])[1:] = [finding]

    def settle(self, execution: Execution, arrays: Any, rerun: Rerun) -> Tally:
        """Those that were luck."""
        findings = [each for alike in self._findings.values() for each in alike]
        trial = partial(Trial, execution, arrays, [entry for each in findings for entry in (each.earlier, each.later)])
        has_ints = any(each.dtype.kind in "iu" for each in execution.arrays if each.nbytes)
        if execution.has_read or self._nbytes > MOST_BYTES:
            for ints in (Ints.NUDGED, Ints.REAL)[: 1 + has_ints]:
                attempt = trial(ints)
                if rerun(attempt.execution, False) and attempt.is_complete():
                    return _lucky(findings, attempt)
        streams = self._samples(findings)
        # A value that went from UB through the scalar unit and back is fixed in the stream, and would seem to differ.
        if execution.has_read and any(op.instruction is SET_VALUE for _, each in streams for op, _ in records(each)):
            return _lucky(findings, trial(Ints.REAL))
        for ints in (Ints.NOISE, Ints.REAL)[: 1 + has_ints]:
            attempt = trial(ints)
            attempt.play(streams)
            if not attempt.execution.faulted:
                break
        return _lucky(findings, attempt)

    def _samples(self, findings: list[Finding]) -> list[tuple[int, bytes]]:
        """Cores that are alike stand for each other."""
        lengths = Counter[int]()
        for core, words, _ in self._streams:
            lengths[core] += len(words)
        samples = {
            (each.cause, each.stop - each.start, lengths[each.earlier.core], lengths[each.later.core]): each
            for each in reversed(findings)
        }
        twins = [each for each in findings if not agree(each.earlier, each.later)]
        cores = {entry.core for each in (*samples.values(), *twins) for entry in (each.earlier, each.later)}
        return [(core, words) for core, words, _ in self._streams if core in cores]


def _lucky(findings: list[Finding], trial: Trial) -> Tally:
    lucky = Tally()
    for each in findings:
        earlier, later = trial.counterpart(each.earlier), trial.counterpart(each.later)
        if agree(each.earlier, each.later):
            if earlier and later and not agree(earlier, later):
                lucky.add(each)
        elif not (earlier and later and trial.digest_after(earlier) == trial.digest_after(later)):
            lucky.add(each._replace(why=Why.RACE))
    return lucky
