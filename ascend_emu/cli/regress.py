"""Run generated cases or the vendor's case files, and judge the results.

examples:
  ascend-emu regress                          every installed operator
  ascend-emu regress my_op/                   a C++ operator, by its own cases and golden
  ascend-emu regress lerp my_ops.py:rms_norm
  ascend-emu regress old.py:add@Ascend910B1 new.py:add@Ascend950PR
  ascend-emu regress cases.csv --junit report.xml
  ascend-emu regress atk_aclnnRmsNorm.json --operator my_ops.py:rms_norm
  ascend-emu regress --baseline baseline.json --update
"""

import argparse
import os
import re
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from ascend_emu.cli import options, settings
from ascend_emu.cli.output import print_json
from ascend_emu.errors import InputError

if TYPE_CHECKING:
    from ascend_emu.testing.suite.regression import Regression
    from ascend_emu.testing.verdicts.case import Suite
    from ascend_emu.testing.verdicts.results import Result

_MOST_WORKERS = 8  # unless asked for: each takes a second to start
_FOLDER_START = 3  # seconds that a further worker takes to load a folder, its kernels and its golden's libraries
_ERRORS_IN_FULL, _LISTED = 2, 10  # in each suite


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "targets",
        metavar="TARGET",
        nargs="*",
        default=[],
        help="a folder, an installed operator, file.py:name or a case file",
    )
    add("-k", "--match", default="", metavar="TEXT", help="only the cases whose names contain TEXT")
    add("--list", action="store_true", help="name the cases without running them")
    options.add_seed(parser)
    options.add_chip(parser)
    settings.add_settings(parser)
    options.add_tolerance(parser)

    group = parser.add_argument_group("operators' folders")
    options.add_build(group)
    options.add_reference(group)
    group.add_argument(
        "--cases", action="append", choices=("files", "generated", "large"), help="only those of this kind; repeatable"
    )

    add = parser.add_argument_group("case files").add_argument
    add(
        "--operator",
        action="append",
        default=[],
        metavar="[ALIAS=]FILE.py:NAME",
        help="for the cases of NAME, or of ALIAS",
    )
    add("--encoding", default="utf-8-sig", metavar="NAME", help="such as gbk (default UTF-8)")

    add = parser.add_argument_group("baseline").add_argument
    add("--baseline", type=Path, metavar="FILE", help="compare digests, tiling keys and estimated cycles with FILE")
    add("--update", action="store_true", help="record them there instead")
    add("--max-slowdown", type=_amount, default=5, metavar="PERCENT", help="of estimated cycles (default 5)")

    add = parser.add_argument_group("where cases run").add_argument
    add("-j", "--jobs", type=options.at_least(1), metavar="N", help="at most N processes (default: one a CPU, up to 8)")
    add("--scheduler", metavar="ADDRESS", help="of a Dask cluster to use instead")
    add("--shard", type=_shard, default=(1, 1), metavar="K/N", help="only the Kth of every N cases")
    add("--timeout", type=_amount, default=600, metavar="SECONDS", help="for one case (default 600)")

    add = parser.add_argument_group("reports").add_argument
    add("--junit", type=Path, metavar="FILE", help="write JUnit XML")
    add("-v", "--verbose", action="store_true", help="show every case, and every failure in full")
    options.add_json(parser)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError("write it as 2/8; shards count from 1")
    return int(match[1]), int(match[2])


def _amount(text: str) -> float:
    if not re.fullmatch(r"\d{1,6}(\.\d*)?%?", text):
        raise argparse.ArgumentTypeError("must be a number from 0 to 999999")
    return float(text.rstrip("%"))


def execute(args: argparse.Namespace) -> int:
    from ascend_emu.cli.progress import progress_bar
    from ascend_emu.runtime.settings import CPUS, current_settings
    from ascend_emu.saving import check_outputs
    from ascend_emu.testing.suite.junit import check_replaceable, write_junit
    from ascend_emu.testing.suite.pools import DaskPool, LocalPool
    from ascend_emu.testing.verdicts.baseline import Baseline

    start, chip = time.perf_counter(), options.chip_of(args)
    if args.update and not args.baseline:
        raise InputError("--update needs --baseline FILE")
    if args.baseline and not args.update and not args.baseline.exists():
        raise InputError(f"there is no baseline {args.baseline}; create it with --update")
    if args.junit and args.baseline and args.junit.resolve() == args.baseline.resolve():
        raise InputError(f"--junit would overwrite the baseline {args.baseline}")
    check_outputs(
        {"--junit": args.junit, "--update": args.baseline if args.update else None}, [*args.targets, *args.waivers]
    )
    if args.junit:
        check_replaceable(args.junit)
    baseline = args.baseline and Baseline(args.baseline, may_be_missing=args.update)
    workers = args.jobs or min(CPUS, _MOST_WORKERS)
    patience = _FOLDER_START * (not args.jobs and any(map(os.path.isdir, args.targets)))
    pool = DaskPool(args.scheduler, args.timeout) if args.scheduler else LocalPool(workers, args.timeout, patience)
    with closing(pool), progress_bar() as progress, settings.applied(args, chip):
        if isinstance(pool, LocalPool):
            pool.start_ahead("ascend_emu.testing.suite.regression")
        from ascend_emu.testing.suite.regression import Regression

        run = Regression(pool, current_settings(), args.seed, args.tolerance, args.match, args.shard, progress)
        run.build, run.kinds = options.build_of(args), args.cases or run.kinds
        run.gather(args.targets, args.operator, args.encoding)
        if baseline and not args.update:
            run.recall(baseline)
        if not args.list:
            run.run(cycles=bool(baseline))
    if args.list:
        return _list([f"{case.suite} {case.name}" for case in run.selected()], args.json)
    if args.update:
        run.update(baseline)
    elif baseline:
        run.hold_to(baseline, args.max_slowdown)

    counts = _counts(run.results)
    ok = counts["passed"] > 0 and not counts["failed"] + counts["error"]
    if args.junit:
        write_junit(args.junit, run.results, run.unused_waivers)
    if args.json:
        suites = [{key: value for key, value in vars(suite).items() if key != "cases"} for suite in run.suites]
        details = {"suites": suites, "unused_waivers": run.unused_waivers, "cases": run.results}
        print_json({"ok": ok, "chip": chip, "seed": args.seed, **counts, **details})
    else:
        for suite in run.suites:
            _print_suite(suite, run, args.verbose)
        for line in run.unused_waivers:
            print(line)
        if args.update:
            print(f"recorded {counts['passed']} cases in {args.baseline}")
        verdict = "PASSED" if ok else "FAILED" if counts["failed"] + counts["error"] else "FAILED, as no case ran"
        chips = " and ".join(dict.fromkeys(map(str, run.chips)))
        print(f"{verdict}: {_tally(run.results)} on {chips} in {time.perf_counter() - start:.1f} s")
    return 0 if ok else 1


def _list(names: list[str], as_json: bool) -> int:
    if as_json:
        print_json({"ok": bool(names), "cases": names})
    else:
        print("\n".join(names))
    return 0 if names else 1


def _counts(results: list["Result"]) -> dict[str, int]:
    found = Counter[str](result.status for result in results)
    return {status: found[status] for status in ("passed", "failed", "error", "skipped")}


def _tally(results: list["Result"]) -> str:
    counts = _counts(results)
    counts["in error"] = counts.pop("error")
    return ", ".join(f"{count} {status}" for status, count in counts.items() if count or status == "passed")


def _distinct_notes(results: list["Result"]) -> list[str]:
    cases: dict[str, list[str]] = {}
    for result in results:
        for note in result.notes:
            cases.setdefault(note, []).append(result.name)
    return [
        f"{note} ({names[0]}" + (f" and {len(names) - 1} more)" if names[1:] else ")") for note, names in cases.items()
    ]


def _print_suite(suite: "Suite", run: "Regression", verbose: bool) -> None:
    results = [result for result in run.results if result.suite == suite.name]
    bad = [result for result in results if result.bad]
    errors = [result for result in bad if result.status == "error"]
    in_full = set(map(id, bad if verbose else [*run.typical, *errors[:_ERRORS_IN_FULL]]))
    bad.sort(key=lambda result: id(result) not in in_full)
    # Every row of a file is listed, since each may need mending.
    listed = bad if verbose or not suite.reached else bad[:_LISTED]
    for result in listed:
        details = str(result).replace("\n", "\n  ") + "\n" if id(result) in in_full else result.headline
        print(f"{result.status.upper()} {suite.name} {result.name}\n  {details}")
    if len(bad) > len(listed):
        print(f"... and {len(bad) - len(listed)} more; -v shows them all")
    for result in results if verbose else ():
        if not result.bad:
            outputs = "; ".join(map(str, result.outputs)) or result.headline
            print(f"{result.status} {suite.name} {result.name}\n  key {result.key}, {outputs}")

    keys, reached = len(suite.reached) + len(suite.unreached), {result.key for result in results} & {*suite.reached}
    print(f"{suite.name}: {_tally(results)}" + (f"; {len(reached)} of {keys} keys reached" if keys else ""))
    for key, meaning in list(suite.unreached.items())[: None if verbose else _LISTED]:
        print(f"  never reached: key {key}  {meaning}".rstrip())
    if len(suite.unreached) > _LISTED and not verbose:
        print(f"  never reached: {len(suite.unreached) - _LISTED} more keys; -v shows them all")
    skips = Counter(result.headline for result in results if result.status == "skipped")
    for note in (
        *suite.notes,
        *_distinct_notes(results),
        *(f"{count} skipped: {reason}" for reason, count in skips.items()),
    ):
        print(f"  note: {note}")
    let_through = [fault for each in results for fault in each.faults if fault.waiver or not each.bad]
    for fault in {(fault.file, fault.line, fault.kind, fault.waiver): fault for fault in let_through}.values():
        print(fault)
