"""Fits the timing model's constants to the measured runs, and prints the error tables of docs/timing.md.

Run `python -m bench.hardware.fit`; it takes about ten minutes. `--quick` only judges the constants as they stand.
"""

import argparse
import math
from functools import cache
from itertools import combinations
from statistics import median

import numpy as np

from ascend_emu.timing.figures import BOTH_CHIPS, TABLES
from bench.hardware.runs import FAMILIES, load

_WEIGHTS = {"task": 1.0, "vec": 0.5, "scalar": 0.1, "mte2": 0.1, "mte3": 0.1}
_ASIDE_WEIGHT = 0.2  # a first launch is a single, noisy sample
_PRIOR_WEIGHT = 0.05  # doubling a constant counts as one run that is 5% off
_LEAST_US = 0.1  # a pipe with less time than this did none of the kernel's work
_UNKNOWN_SCALE = 100  # of a constant whose prior is 0


def measurements(run):
    return {name: time for name, time in run.measured.items() if time >= _LEAST_US}


def fit(runs):
    """The fitted constants of each chip that suit these runs best: robust least squares on the logarithms of times."""
    from scipy.optimize import least_squares

    priors = {
        (name, None if name in BOTH_CHIPS else arch): figure.prior
        for arch, table in TABLES.items()
        for name, figure in table.items()
        if figure.status == "fitted"
    }
    scales = np.array([prior or _UNKNOWN_SCALE for prior in priors.values()])
    start = 1 + np.array([*priors.values()]) / scales  # steps are relative, so keep clear of 0

    def constants(x, arch):
        values = zip(priors, np.maximum(0, (x - 1) * scales).tolist(), strict=True)
        return {name: value for (name, owner), value in values if owner in (None, arch)}

    @cache
    def misfits(arch, **changes):
        return [each for run in runs if run.chip.arch == arch for each in _misfits(run, run.times(**changes))]

    def residuals(x):
        return np.concatenate([*(misfits(arch, **constants(x, arch)) for arch in TABLES), _PRIOR_WEIGHT * (x - start)])

    bounds = (np.where(start > 1, 1.05, 0.9), np.inf)
    found = least_squares(residuals, start, bounds=bounds, diff_step=0.01, loss="soft_l1", f_scale=0.1, ftol=1e-3).x
    return {arch: {name: float(f"{x:.3g}") for name, x in constants(found, arch).items()} for arch in TABLES}


def _misfits(run, times):
    weight = _ASIDE_WEIGHT if run.is_aside else 1
    return [weight * _WEIGHTS[name] * math.log(times[name] / time) for name, time in measurements(run).items()]


def errors(runs, predicted, name="task"):
    return [predicted[run.id][name] / run.measured[name] - 1 for run in runs if name in measurements(run)]


def misordered(runs, predicted):
    """Of the variants of one family and chip that differ by over 10%, those in the wrong order; and how many differ."""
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


def _cell(run, predicted, name):
    return "".join(f"{error:+.0%}" for error in errors([run], predicted, name))


def _spread(runs, predicted):
    sizes = [abs(error) for error in errors(runs, predicted)]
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
        [[run.id, f"{run.measured['task']:.5g}", *(_cell(run, *cell) for cell in cells)] for run in runs],
    )
    for title, predicted in columns.items():
        print(f"{title}, in the wrong order:", *misordered(runs, predicted)[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    runs = load()
    if parser.parse_args().quick:
        report(runs, {"In the fit": {run.id: run.times() for run in runs}})
        return
    constants, left_out = fit(runs), {}
    print("For ascend_emu/timing/figures.py:", constants, end="\n\n", flush=True)
    for family in FAMILIES:
        without = fit([run for run in runs if run.family != family])
        left_out |= {run.id: run.times(**without[run.chip.arch]) for run in runs if run.family == family}
    in_fit = {run.id: run.times(**constants[run.chip.arch]) for run in runs}
    report(runs, {"In the fit": in_fit, "Family left out": left_out})


if __name__ == "__main__":
    main()
