"""Regression from Python, for tests of one's own."""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ascend_emu import chips
from ascend_emu.errors import InputError
from ascend_emu.runtime.lists import grouped, spread, spread_names
from ascend_emu.runtime.settings import SETTINGS, Check, current_settings
from ascend_emu.testing.casefiles.reading import CaseFile, is_case_file
from ascend_emu.testing.folders.rows import bind_row
from ascend_emu.testing.folders.suites import suite_for
from ascend_emu.testing.inputs.calls import Call, several
from ascend_emu.testing.inputs.files import as_array, open_tensor, save
from ascend_emu.testing.inputs.targets import Target
from ascend_emu.testing.numerics.report import Comparison
from ascend_emu.testing.verdicts.case import Case, Suite, debug_command
from ascend_emu.testing.verdicts.digests import digest, version_1_digests
from ascend_emu.testing.verdicts.drift import case_named
from ascend_emu.testing.verdicts.results import Result
from ascend_emu.testing.verdicts.trial import Rules, Trial
from ascend_emu.timing.operator import Operator

Source = Operator | str | os.PathLike[str]  # an operator, its name or a case file
Operators = Mapping[str, Operator | str] | Sequence[Operator | str]


def assert_matches(op: Operator, *inputs: Any, tolerance: Rules = None, **options: Any) -> list[Comparison]:
    """Run an operator and hold it to its reference, under its own tolerance unless one is given.

    A failure names the core, tile and line that wrote the worst elements, and saves the inputs for the debugger.
    """
    __tracebackhide__ = True
    if not op.reference:
        raise InputError(f"{op.name} has no reference to be compared with")
    with SETTINGS.holding(op.take_settings(options)):
        trial = Trial(op, inputs, options)
        trial.run()
        found = trial.judge(tolerance)
        if all(each.ok for each in found):
            return found
        folder = Path(tempfile.mkdtemp(prefix="ascend-emu-"))
        named = zip(spread_names(op.inputs, trial.inputs), spread(trial.inputs), strict=False)
        saved = grouped((_saved(folder / f"{name}.npy", each) for name, each in named), trial.inputs[: len(op.inputs)])
        command = debug_command(Target.of(op), Call(tuple(saved), options), trial.chip, found)
    raise AssertionError(str(Result(op.name, "", "failed", outputs=found, command=command)))


def _saved(path: Path, value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    save(path, value)
    return open_tensor(str(path))


def cases(
    op: Source, *, chip: str | chips.Chip | None = None, seed: int = 0, operators: Operators = ()
) -> list[Case | Result]:
    """The cases that `ascend-emu regress` runs. Each has `verify()`, which raises, and `run()`, which does not.

    A row of a case file that is bad or left out is among them, as its result.
    """
    settings = current_settings(chip=chip)
    return suite_of(op, settings.chip, seed, settings.check, operators).cases


def suite_of(source: Source, chip: chips.Chip, seed: int, check: Check, operators: Operators = ()) -> Suite:
    """`operators` are for a case file's rows, perhaps by the names that it gives them."""
    source = os.fspath(source) if isinstance(source, os.PathLike) else source
    if isinstance(source, str) and is_case_file(source):
        targets = list(map(Target.of, operators.values() if isinstance(operators, Mapping) else operators))
        names = operators if isinstance(operators, Mapping) else [target.name for target in targets]
        suite = CaseFile.open(Path(source)).suite(chip, seed, dict(zip(names, targets, strict=True)), bind_row)
    else:
        suite = suite_for(Target.of(source), chip, seed, is_chosen=SETTINGS.get().is_chip_named or chip != chips.chip())
    if not suite.cases:
        raise InputError(f"{suite.name} has no cases")
    suite.cases = [replace(case, check=check) if isinstance(case, Case) else case for case in suite.cases]
    return suite


def result_of(given: Sequence[Any], cycles: float | None) -> Result:
    """Of a case, or of some arrays, for a baseline."""
    if len(given) == 1 and isinstance(given[0], Case | Result):
        return given[0].run(cycles=True)
    if not given:
        raise InputError("give the baseline a case, or arrays")
    arrays = [as_array(array) for each in given for array in (several(each) if _holds_arrays(each) else (each,))]
    estimate = None if cycles is None else round(cycles)
    return Result("", "", digest=digest(arrays), cycles=estimate, version_1_digests=version_1_digests(arrays))


def _holds_arrays(value: Any) -> bool:
    return isinstance(value, tuple) or (isinstance(value, list) and len({np.shape(each) for each in value}) > 1)


def cases_of_tests(suite: Suite, test: str, titles: Iterable[str]) -> dict[str, str]:
    """The name of the case behind each of `titles` that is the id of this test, which other parameters may extend."""
    model = next((case for case in suite.cases if isinstance(case, Case) and not case.title), None)
    known, named = {_as_id(case.name): case.name for case in suite.cases}, {}
    for title in titles:
        if found := re.fullmatch(rf"{re.escape(test)}\[(?:.*-)?{re.escape(_as_id(suite.name))} (.*)\]", title):
            names = [found[1].rsplit("-", cut)[0] for cut in range(found[1].count("-") + 1)]
            present = (known[name] for name in names if name in known)
            named[title] = next(present, None) or next((name for name in names if _is_case(name, model)), names[0])
    return named


def _as_id(text: str) -> str:
    """As pytest escapes it."""
    return text.encode("unicode_escape").decode()


def _is_case(name: str, model: Case | None) -> bool:
    with suppress(InputError):
        return bool(case_named(name, model))
    return False
