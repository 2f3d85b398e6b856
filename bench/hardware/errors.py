"""How far the model is from the measured runs, as tables."""

from collections import defaultdict
from itertools import combinations
from statistics import median

import numpy as np

from bench.hardware.runs import FAMILIES

_LEAST_US = 0.1  # a pipe with less time than this did none of the kernel's work


def measurements(run):
    return {name: time for name, time in run.measured.items() if time >= _LEAST_US}


def errors(runs, predicted, name="task"):
    return [predicted[run.id][name] / run.measured[name] - 1 for run in runs if name in measurements(run)]


def misordered(runs, predicted):
    """Of the variants of one family and chip that differ by over 10%, those in the wrong order; and how many differ."""
    runs = [run for run in runs if "task" in run.measured]
    pairs = [
        sorted(pair, key=lambda run: run.measured["task"])
        for pair in combinations(runs, 2)
        if len({(run.family, run.chip.arch) for run in pair}) == 1
    ]
    apart = [(fast, slow) for fast, slow in pairs if slow.measured["task"] > 1.1 * fast.measured["task"]]
    return [(a.id, b.id) for a, b in apart if predicted[a.id]["task"] >= predicted[b.id]["task"]], len(apart)


def summary(runs, predicted):
    task, vec = ([abs(error) for error in errors(runs, predicted, name)] for name in ("task", "vec"))
    wrong, pairs = misordered(runs, predicted)
    return {
        "Task time, median error": f"{median(task):.1%}",
        "Task time, runs within 15%": f"{sum(error <= 0.15 for error in task)} of {len(task)}",
        "Task time, worst error": f"{max(task):.1%}",
        "Vector pipe, median error": f"{median(vec):.1%}",
        "Vector pipe, worst error": f"{max(vec):.1%}",
        "Variants over 10% apart, in the right order": f"{pairs - len(wrong)} of {pairs}",
    }


def _judged(run):
    return "task" if "task" in run.measured else "vec"


def likely_range(ratios):
    """Where nine in ten lie, widened to hold the estimate itself."""
    low, high = np.quantile(ratios, [0.05, 0.95]).tolist()
    return round(min(low, 1), 2), round(max(high, 1), 2)


def ranges(runs, predicted):
    alike = defaultdict(list)
    for run in runs:
        alike[run.likeness()].append(run.measured[_judged(run)] / predicted[run.id][_judged(run)])
    return {name: (likely_range(ratios), f"{len(ratios)} runs") for name, ratios in alike.items()}


def _cell(run, predicted, name):
    return "".join(f"{error:+.0%}" for error in errors([run], predicted, name))


def _spread(runs, predicted):
    sizes = [abs(error) for error in errors(runs, predicted) or errors(runs, predicted, "vec")]
    return f"{median(sizes):.1%} / {max(sizes):.1%}"


def _print_table(head, rows):
    print("\n".join("| " + " | ".join(row) + " |" for row in [head, ["---"] * len(head), *rows]), end="\n\n")


def report(everything, columns):
    """`columns` gives each run's predicted times, under a title."""
    runs = [run for run in everything if not run.is_aside]
    totals = [summary(runs, predicted) for predicted in columns.values()]
    _print_table(["", *columns], [[label, *(total[label] for total in totals)] for label in totals[0]])
    groups = {family: [run for run in runs if run.family == family] for family in FAMILIES}
    groups["first launches on 910B"] = [run for run in everything if run.is_aside]
    _print_table(
        ["Family: median / worst", "Runs", *columns],
        [[name, str(len(own)), *(_spread(own, each) for each in columns.values())] for name, own in groups.items()],
    )
    titles = [f"{name}, {title.lower()}" for name in ("Task", "Vector") for title in columns]
    cells = [(predicted, name) for name in ("task", "vec") for predicted in columns.values()]
    _print_table(
        ["Run", "Measured, µs", *titles],
        [[run.id, f"{run.measured[_judged(run)]:.5g}", *(_cell(run, *cell) for cell in cells)] for run in runs],
    )
    for title, predicted in columns.items():
        print(f"{title}, in the wrong order:", *misordered(runs, predicted)[0])
    print("ranges.py:", ranges(everything, predicted))
