"""The pytest plugin. It is loaded in every run, so it imports the emulator only when a test or an option asks."""

from collections.abc import Callable, Generator
from contextlib import ExitStack
from dataclasses import astuple
from itertools import count
from pathlib import Path
from typing import Any

import pytest

from ascend_emu.chips import DEFAULT_CHIP, Chip, chip
from ascend_emu.core.stream import waivers
from ascend_emu.errors import Fault, InputError
from ascend_emu.runtime.settings import current_settings, process_settings

_CHECKS: dict[str, Any] = {"on": True, "warn": "warn", "off": False}
_RECORDS = pytest.StashKey[list[tuple[str, str, str, dict[str, Any] | None]]]()  # file, section, name and entry
_GONE = pytest.StashKey[dict[str, list[str]]]()  # for each test function, its records whose cases are no more
_BASELINES = pytest.StashKey[dict[Path, Any]]()
_ADVICE = "ascend-emu baseline"


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("ascend-emu").addoption
    add("--ascend-chip", metavar="NAME", help=f"the chip of launches that name none (default {DEFAULT_CHIP})")
    add("--ascend-check", choices=tuple(_CHECKS), help="the checking of launches that do not say (default on)")
    add("--ascend-auto-sync", choices=("on", "off"), help="assume the ordering that the vendor's compiler inserts")
    add("--ascend-deterministic", action="store_true", help="a result that depends on an unpromised order is a race")
    add("--ascend-waivers", action="append", metavar="FILE", help="faults that are accepted, in TOML")
    add("--ascend-pyasc", action="store_true", help="make `import asc` give the emulator")
    add("--ascend-seed", type=int, default=0, metavar="N", help="the seed of generated cases (default 0)")
    add("--ascend-update", action="store_true", help="record what ascend_baseline is given, instead of comparing")
    add("--ascend-max-slowdown", type=float, default=5, metavar="PERCENT", help="against the baseline (default 5)")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """This early, because a conftest.py may import asc."""
    if early_config.known_args_namespace.ascend_pyasc:
        from ascend_emu import pyasc

        pyasc.install()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "ascend_cases(*targets, chip=None, operators=()): run the test for each ascend_case of these targets",
    )
    defaults: dict[str, Any] = {}
    if config.option.ascend_chip:
        defaults["chip"] = _chip(config)
    if config.option.ascend_check:
        defaults["check"] = _CHECKS[config.option.ascend_check]
    if config.option.ascend_auto_sync:
        defaults["auto_sync"] = config.option.ascend_auto_sync == "on"
    if config.option.ascend_deterministic:
        defaults["deterministic"] = True
    stack = ExitStack()
    config.add_cleanup(stack.close)
    try:
        stack.enter_context(process_settings(**defaults, waivers=config.option.ascend_waivers))
    except InputError as error:
        raise pytest.UsageError(f"--ascend-waivers: {error}") from None
    config.pluginmanager.register(_Waivers(stack))
    if config.option.ascend_update:
        config.pluginmanager.register(_Recorder(config))


def _chip(config: pytest.Config) -> Chip:
    try:
        return chip(config.option.ascend_chip or DEFAULT_CHIP)
    except InputError as error:
        raise pytest.UsageError(f"--ascend-chip: {error}") from None


def _chip_of_test(test: pytest.Item) -> Chip:
    mark = test.get_closest_marker("ascend_cases")
    return chip(mark.kwargs["chip"]) if mark and mark.kwargs.get("chip") else _chip(test.config)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "ascend_case" not in metafunc.fixturenames or not (
        mark := metafunc.definition.get_closest_marker("ascend_cases")
    ):
        return
    from ascend_emu.testing.suite.library import suite_of
    from ascend_emu.testing.verdicts.results import Result

    if unknown := mark.kwargs.keys() - {"chip", "operators"}:
        raise InputError(f"ascend_cases takes chip= and operators=, not {min(unknown)}=")
    option, parameters, on = metafunc.config.option, [], _chip_of_test(metafunc.definition)
    for target in mark.args:
        try:
            suite = suite_of(
                target, on, option.ascend_seed, _CHECKS[option.ascend_check or "on"], mark.kwargs.get("operators", ())
            )
            if "ascend_baseline" in metafunc.fixturenames:
                suite = _with_baseline(suite, metafunc.definition)
        except InputError as error:  # one test fails, where an error in collection would stop them all
            name = getattr(target, "name", str(target))
            parameters.append(pytest.param(Result(name, "", "error", [str(error)]), id=name))
            continue
        parameters += [pytest.param(case, id=f"{suite.name} {case.name}") for case in suite.cases]
        gaps = [*suite.notes, *(f"key {key} is never reached" for key in suite.unreached)]
        parameters += [
            pytest.param(None, id=suite.name, marks=pytest.mark.skip(f"{suite.name}: {gap}")) for gap in gaps
        ]
    metafunc.parametrize("ascend_case", parameters, indirect=True)


def _with_baseline(suite: Any, test: pytest.Item) -> Any:
    """A comparison runs every recorded case. An update drops the records of those that are gone."""
    from ascend_emu.testing.suite.library import cases_of_tests
    from ascend_emu.testing.verdicts import drift

    records = _baseline_of(test)[2]
    names = cases_of_tests(suite, _name_of(test), records)
    if not test.config.option.ascend_update:
        return drift.with_recorded(suite, {name: records[title] for title, name in names.items()})
    gone, titles = set(drift.gone(suite, names.values())), test.config.stash.setdefault(_GONE, {})
    titles.setdefault(test.nodeid, []).extend(title for title, name in names.items() if name in gone)
    return suite


def _name_of(test: pytest.Item) -> str:
    return test.nodeid.partition("::")[2]


@pytest.fixture
def ascend_case(request: pytest.FixtureRequest) -> Any:
    """Each case of the test's `ascend_cases` mark in turn. Call its `verify()`."""
    from ascend_emu.testing.verdicts.results import Result

    if not hasattr(request, "param"):
        pytest.fail("ascend_case needs @pytest.mark.ascend_cases(OPERATOR) on the test", pytrace=False)
    if isinstance(row := request.param, Result) and row.status != "passed":
        if row.bad:
            pytest.fail(str(row), pytrace=False)
        pytest.skip(str(row))
    return row


@pytest.fixture(scope="session")
def ascend_chip(pytestconfig: pytest.Config) -> Chip:
    """The chip that --ascend-chip chose."""
    return _chip(pytestconfig)


def _baseline_of(test: pytest.Item) -> tuple[Path, str, dict[str, Any]]:
    """Its file, its section there, and the records of that."""
    from ascend_emu.testing.verdicts.baseline import Baseline, section

    path, read = test.path.with_suffix(".baseline.json"), test.config.stash.setdefault(_BASELINES, {})
    if path not in read:
        read[path] = Baseline(path, may_be_missing=True)
    title = section(test.path.name, _chip_of_test(test), test.config.option.ascend_seed)
    return path, title, read[path].sections.get(title, {})


@pytest.fixture
def ascend_baseline(request: pytest.FixtureRequest) -> Callable[..., None]:
    """Holds a case, or arrays, to their record in `<test file>.baseline.json`. --ascend-update writes it."""
    from ascend_emu.testing.suite.library import result_of
    from ascend_emu.testing.verdicts import drift

    test, option, (path, title, recorded) = request.node, request.config.option, _baseline_of(request.node)
    function, records = _name_of(test).partition("[")[0], test.stash.setdefault(_RECORDS, [])
    gone = request.config.stash.get(_GONE, {}).get(f"{test.nodeid.partition('::')[0]}::{function}", ())
    records += [(str(path), title, name, None) for name in gone]
    numbers = count(1)

    def hold(*results: Any, cycles: float | None = None) -> None:
        __tracebackhide__ = True
        name = _name_of(test) + (f" #{number}" if (number := next(numbers)) > 1 else "")
        result, hint = result_of(results, cycles), ""
        if result.digest:
            records.append((str(path), title, name, drift.entry(result)))
        if not option.ascend_update:
            hint = "" if result.bad else f"\nIf that is meant, run pytest --ascend-update to record it in {path}"
            own = {each: recorded[each] for each in recorded if each == name or each.startswith(f"{function}[")}
            if advice := drift.advice(own):
                test.add_report_section("call", _ADVICE, f"{path.name}: {advice}")
            is_new_case = bool(advice and result.operator)
            drift.hold(result, recorded.get(name), option.ascend_max_slowdown, may_be_new=is_new_case)
        if result.bad:
            raise AssertionError(f"{result.suite} {result.name}\n{result}{hint}".lstrip())
        if result.status == "skipped" and not option.ascend_update:
            pytest.skip("; ".join([*result.notes, *result.problems]))

    return hold


def pytest_terminal_summary(terminalreporter: Any) -> None:
    sections = (section for report in terminalreporter.getreports("passed") for section in report.sections)
    for advice in sorted({text for title, text in sections if _ADVICE in title}):
        terminalreporter.write_line(advice, yellow=True)


class _Waivers:
    """Gives each test its waived and warned faults as properties, and at the end names the waivers that none needed."""

    def __init__(self, stack: ExitStack) -> None:
        self.faults: list[Fault] = []
        self.sent: set[object] = set()
        self.known = list(current_settings().waivers)
        self.used: list[tuple[str, str]] = []
        self.checks = current_settings().check
        stack.enter_context(waivers.listening(self.faults.append))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        """Reports carry it all as plain data, from xdist's workers too."""
        item.user_properties += dict.fromkeys((waivers.label(each), waivers.brief(each)) for each in self.faults)
        report = yield
        new = {*waivers.known(), *((f.kind, f.waiver) for f in self.faults if f.waiver)} - self.sent
        if new:
            report.ascend_waivers = [astuple(each) for each in new if isinstance(each, waivers.Waiver)]
            report.ascend_waived = [each for each in new if isinstance(each, tuple)]
        self.sent |= new
        self.faults.clear()
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.known += [waivers.Waiver(*each) for each in getattr(report, "ascend_waivers", ())]
        self.used += map(tuple, getattr(report, "ascend_waived", ()))

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.used:
            terminalreporter.write_line(f"ascend-emu: waivers in use: {len(set(self.used))}")
        for line in waivers.unused(self.known, self.used) if self.checks else ():
            terminalreporter.write_line(line, yellow=True)


class _Recorder:
    """Records travel with the tests' reports, so that under xdist one process writes each file, once."""

    def __init__(self, config: pytest.Config) -> None:
        self.writes = not hasattr(config, "workerinput")
        self.records: list[Any] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if report.when == "call" and report.passed:
            report.ascend_records = item.stash.get(_RECORDS, [])
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.records += getattr(report, "ascend_records", [])

    def pytest_sessionfinish(self) -> None:
        from ascend_emu.testing.verdicts.baseline import Baseline

        for path in {record[0] for record in self.records} if self.writes else ():
            baseline = Baseline(Path(path), may_be_missing=True)
            for _, *record in (each for each in self.records if each[0] == path):
                baseline.record(*record)
            baseline.save()
