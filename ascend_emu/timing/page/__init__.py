"""An estimate as one HTML page that needs no other file. Its script puts all text in as text, never as markup."""

import json
import linecache
from collections import defaultdict
from importlib.resources import files
from string import Template
from typing import Any

from ascend_emu.timing import timeline
from ascend_emu.timing.result import Result
from ascend_emu.timing.summary import balance, confidence, headline, notable_waits, verdict

MOST_DRAWN = 100_000
_VERSION = 1  # of the data in the page, which another page reads to compare
_CONTEXT = 4  # lines of source on each side of one that issued an instruction
_SCRIPTS = ("words.js", "timeline.js", "source.js", "summary.js", "controls.js")


def _sources(places: set[tuple[str, int]], order: list[str]) -> list[dict[str, Any]]:
    wanted: dict[str, set[int]] = defaultdict(set, {file: set() for file in order})
    for file, line in sorted(places):
        wanted[file].update(range(max(1, line - _CONTEXT), line + _CONTEXT + 1))
    texts = {file: [(n, linecache.getline(file, n)) for n in sorted(lines)] for file, lines in wanted.items()}
    found = {file: [(n, text.rstrip()) for n, text in lines if text] for file, lines in texts.items()}
    return [{"file": file, "lines": lines} for file, lines in found.items() if lines]


def _label(label: timeline.Label) -> dict[str, Any]:
    key = "{}:{}".format
    return label._asdict() | {
        "lines": [key(*each) for each in label.lines],
        "ended_by": label.ended_by and key(*label.ended_by),
    }


def _data(estimate: Result) -> dict[str, Any]:
    work, times, labels = estimate.work, estimate.times, dict[timeline.Label, int]()
    cores = timeline.shown(work, times, MOST_DRAWN)
    slices = {
        core: [
            (x.pipe, round(x.start, 1), round(x.end, 1), labels.setdefault(x.label, len(labels)), x.cause) for x in own
        ]
        for core, own in cores.items()
    }
    partial = [core for core, (first, stop) in enumerate(work.bounds) if len(cores.get(core, ())) < stop - first]
    places = {line for label in labels for line in label.lines} | {each[:2] for each in estimate.lines}
    places |= {place for each in estimate.waits for place in (each[:2], (each.set_file, each.set_line))}
    return estimate.to_dict() | {
        "version": _VERSION,
        "headline": headline(estimate),
        "balance": balance(estimate).replace(" us", " µs"),
        "confidence": confidence(estimate).replace(" us", " µs"),
        "verdict": verdict(estimate),
        "notable_waits": [each._asdict() | {"stack": ()} for each in notable_waits(estimate)],
        "omitted": timeline.omissions(work, cores),
        "core_end_us": (times.ends / 1000).tolist(),
        "slices": slices,
        "loads": {core: timeline.loads(work, times, core) for core in partial},
        "labels": [*map(_label, labels)],
        "sources": _sources(places, [each.file for each in estimate.lines]),
    }


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")


def page(estimate: Result) -> str:
    quoted = json.dumps(_data(estimate), separators=(",", ":")).replace("<", "\\u003c")  # so no text can end the script
    parts = {"style": _read("style.css"), "script": "\n".join(map(_read, _SCRIPTS)), "data": quoted}
    return Template(_read("index.html")).substitute(parts)
