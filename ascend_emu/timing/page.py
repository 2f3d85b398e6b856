"""An estimate as one HTML page that needs no other file. Its script puts all text in as text, never as markup."""

import json
import linecache
from collections import defaultdict
from importlib.resources import files
from typing import Any

from ascend_emu.timing import timeline
from ascend_emu.timing.result import Result
from ascend_emu.timing.summary import balance, headline, verdict

MOST_DRAWN = 100_000
_CONTEXT = 4  # lines of source on each side of one that issued an instruction


def _sources(places: set[tuple[str, int]], order: list[str]) -> list[dict[str, Any]]:
    wanted: dict[str, set[int]] = defaultdict(set, {file: set() for file in order})
    for file, line in sorted(places):
        wanted[file].update(range(max(1, line - _CONTEXT), line + _CONTEXT + 1))
    texts = {file: [(n, linecache.getline(file, n)) for n in sorted(lines)] for file, lines in wanted.items()}
    found = {file: [(n, text.rstrip()) for n, text in lines if text] for file, lines in texts.items()}
    return [{"file": file, "lines": lines} for file, lines in found.items() if lines]


def page(estimate: Result) -> str:
    cores = timeline.shown(estimate.work, estimate.times, MOST_DRAWN)
    labels: dict[tuple[str, str, int, str, bool], int] = {}  # most slices differ only in their times

    def row(each: timeline.Slice) -> tuple[float, ...]:
        label = labels.setdefault((each.name, each.file, each.line, each.detail, each.waits), len(labels))
        return each.pipe, round(each.start, 1), round(each.end, 1), label, each.cause

    slices = {core: [row(each) for each in own] for core, own in cores.items()}
    places = {(file, line) for _, file, line, _, _ in labels} | {(each.file, each.line) for each in estimate.lines}
    data = estimate.to_dict() | {
        "headline": headline(estimate),
        "balance": balance(estimate),
        "verdict": verdict(estimate),
        "omitted": timeline.omissions(estimate.work, cores),
        "slowest": next(iter(cores)),
        "slices": slices,
        "labels": list(labels),
        "sources": _sources(places, [each.file for each in estimate.lines]),
    }
    template, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("page.html", "page.js"))
    quoted = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")  # so that no text can end the script
    return template.replace("/* script */", f"const data = {quoted};\n{script}")
