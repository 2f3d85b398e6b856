"""Holding results to their records in a baseline, so that an upgrade of the emulator alone fails nothing.

A record names the emulator that made it. Cycles and the set of cases are that emulator's, and bind no other.
"""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from ascend_emu.errors import InputError
from ascend_emu.testing.inputs.calls import Call
from ascend_emu.testing.verdicts.baseline import Baseline, Entry, Records
from ascend_emu.testing.verdicts.case import Case, Suite
from ascend_emu.testing.verdicts.digests import emulator, generator_of
from ascend_emu.testing.verdicts.results import Result, Status

SLOWDOWN = 5.0  # per cent

_MENDED = "an instruction or a check may have been mended since"
_UNCHECKED = (
    "its cycles are not compared, and new cases are held only to the reference; "
    "record them all with --update (in pytest, --ascend-update)"
)
_FEW = 64
_ATTRIBUTE = re.compile(r" (?=[^\W\d]\w*=)")


def with_recorded(suite: Suite, records: Records) -> Suite:
    """With every recorded case, though it is no longer generated or in its file. It may load the operator."""
    present = {case.name for case in suite.cases}
    model = next((case for case in suite.cases if isinstance(case, Case) and not case.title), None)
    cases = list(suite.cases)
    for name in sorted(filter(suite.speaks_for, records.keys() - present)):
        try:
            cases.append(case_named(name, model))
        except InputError as error:
            status: Status = "error" if model or not _is_older(records[name]) else "skipped"
            problem = f"it is in the baseline, but cannot run: {error}; if that is meant, update the baseline"
            cases.append(Result(suite.name, name, status, [problem]))
    if model and records and all(map(_had_other_cases, records.values())):
        known = _Known(case for case in cases if isinstance(case, Case) and case.name in records)
        cases = [
            replace(case, provisional=True) if isinstance(case, Case) and known.lacks(case, suite.guessed) else case
            for case in cases
        ]
    return replace(suite, cases=cases)


def case_named(name: str, model: Case | None) -> Case:
    """A generated case's name says all that it takes to run it. `model` is another case of the same suite."""
    if not model:
        raise InputError("there is no such case any more")
    call, _, cores = name.partition(" --cores ")
    if cores and not cores.isdecimal():
        raise InputError(f"{cores!r} is not a number of cores")
    inputs, *attributes = _ATTRIBUTE.split(call)
    parsed = Call.parse(model.target.load(), [*inputs.split(), *attributes], model.call.seed)
    return replace(model, call=parsed, title=name, cores=int(cores) if cores else None)


def hold(result: Result, before: Entry | None, slowdown: float = SLOWDOWN, *, may_be_new: bool = False) -> None:
    """Fail a result that differs from its record, is slower, or has none."""
    if before is None:
        if result.digest and not result.bad and not may_be_new:
            result.fail("it is not in the baseline")
        return
    if result.status == "skipped" and result.digest:  # without a reference, it waited for this
        result.status, result.problems = "passed", []
    is_same = before.get("digest") in (result.digest, *(() if "emulator" in before else result.version_1_digests))
    if is_same and _is_older(before) and _fails_on_few_elements(result):
        result.defer()
    elif result.status == "skipped":
        if not _is_older(before):
            result.fail("it is in the baseline, but did not run")
    elif not result.bad:
        if result.key != before.get("key"):
            result.fail(f"the tiling key is {result.key}, but the baseline has {before.get('key')}")
        if not is_same:
            result.fail(f"the digest of the outputs is {result.digest}, but the baseline has {before.get('digest')}")
        if "cycles" in before and not _is_older(before) and (slower := _slower(result, before["cycles"], slowdown)):
            result.fail(slower)
    if result.bad and _is_older(before):
        result.problems[-1:] = ["; ".join([*result.problems[-1:], f"{_maker(before)} recorded it, and {_MENDED}"])]


def advice(records: Records) -> str:
    """What goes unchecked because another emulator made some of the records, if one did."""
    older = next(filter(_is_older, records.values()), None)
    return "" if older is None else f"{_maker(older)} recorded the baseline, so {_UNCHECKED}"


def record(baseline: Baseline, title: str, suite: Suite, results: Sequence[Result], match: str = "") -> list[str]:
    """A case that failed, or was not selected, keeps its old record. Returns those that are gone, and so dropped."""
    for result in results:
        if result.digest and not result.bad:
            result.status, result.problems = "passed", []
            baseline.record(title, result.name, entry(result))
    if any(result.bad for result in results):
        return []
    dropped = [name for name in gone(suite, baseline.sections.get(title, {})) if match in f"{suite.name} {name}"]
    for name in dropped:
        baseline.record(title, name, None)
    return dropped


def gone(suite: Suite, recorded: Iterable[str]) -> list[str]:
    runnable = {case.name for case in suite.cases if isinstance(case, Case)}
    return [name for name in recorded if name not in runnable and suite.speaks_for(name)]


def entry(result: Result) -> Entry:
    """What a baseline keeps of it."""
    fields = {"key": result.key, "digest": result.digest, "cycles": result.cycles, "emulator": emulator()}
    return {name: value for name, value in fields.items() if value is not None}


def _is_older(record: Entry) -> bool:
    return record.get("emulator") != emulator()


def _had_other_cases(record: Entry) -> bool:
    """If not, it is the operator that has changed when a case is new."""
    return generator_of(record.get("emulator", "")) != generator_of(emulator())


def _fails_on_few_elements(result: Result) -> bool:
    """A right kernel may make zeros of a few small values, which an older default bound excused."""
    failed = [each for each in result.outputs if not each.ok]
    return bool(failed) and all(0 < each.size <= _FEW for each in failed)


def _maker(record: Entry) -> str:
    return f"an older emulator or another build ({record['emulator']})" if "emulator" in record else "an older emulator"


def _slower(result: Result, cycles: int, slowdown: float) -> str:
    if result.cycles is None:
        return "its cycles can no longer be estimated"
    if result.cycles <= cycles * (1 + slowdown / 100):
        return ""
    more = result.cycles / max(cycles, 1) - 1
    return f"it takes {result.cycles:,} cycles, {more:.1%} more than the baseline's {cycles:,}"


class _Known:
    """The kinds of call that an older baseline shows to be meant.

    Many an operator accepts dtypes, widths or empty inputs that it was never written for, and a newer emulator finds
    more of them. More rows of a known kind are no such call: a failure there is a bug in a loop.
    """

    def __init__(self, cases: Iterable[Case]) -> None:
        self.extents: dict[Hashable, list[list[int]]] = {}
        self.dtypes = set()
        for case in cases:
            self.extents.setdefault(_kind(case), []).append(_extents(case))
            self.dtypes |= {each.spec.dtype for each in case.call.tensors()}

    def lacks(self, case: Case, guessed: bool) -> bool:
        if not guessed and any(each.spec.dtype not in self.dtypes for each in case.call.tensors()):
            return False  # the operator vouches for that dtype, so it is the operator that is new
        known, own = self.extents.get(_kind(case)), _extents(case)
        return not known or bool(((own < np.min(known, axis=0)) | (own > np.max(known, axis=0))).any())


def _kind(case: Case) -> Hashable:
    specs = ((each.spec, str(getattr(each, "fill", ""))) for each in case.call.tensors())
    return repr(case.call.attrs), *((spec.dtype, spec.ndim, not spec.size, fill) for spec, fill in specs)


def _extents(case: Case) -> list[int]:
    return [extent for each in case.call.tensors() for extent in each.spec.shape[1:]]
