"""Fits the timing model's constants to the measured runs, and prints the tables of docs/timing.md and README.md.

Run `python -m bench.hardware.fit`; it takes about ten minutes. `--quick` only judges the constants as they stand.
"""

import argparse
import math
from collections import Counter
from functools import cache

import numpy as np

from ascend_emu.timing.figures import BOTH_CHIPS, TABLES
from bench.hardware.errors import measurements, report
from bench.hardware.runs import FAMILIES, load

_WEIGHTS = {"task": 1.0, "vec": 0.5, "scalar": 0.1, "mte2": 0.1, "mte3": 0.1}
_ASIDE_WEIGHT = 0.2  # a first launch is a single, noisy sample
_SIMULATED_WEIGHT = 0.5
_PRIOR_WEIGHT = 0.05  # doubling a constant counts as one run that is 5% off
_UNKNOWN_SCALE = 100  # of a constant whose prior is 0
_WHOLE_NUMBERS = ("window", "loop_cycles")


def family_weights(runs, typical_size=1):
    """Runs of one family say much the same, so it weighs as the root of its size."""
    sizes = Counter(run.family for run in runs)
    return np.array([(typical_size / sizes[run.family]) ** 0.25 for run in runs])


def solve_robustly(residuals, start, **options):
    """Least squares on the logarithms of times, in which a run that is over 10% off counts for less."""
    from scipy.optimize import least_squares

    return least_squares(residuals, start, loss="soft_l1", f_scale=0.1, ftol=1e-3, **options).x


class Fit:
    """A point has each constant as a multiple of its prior."""

    def __init__(self, runs):
        self.runs = runs
        self.fitted = {
            (name, None if name in BOTH_CHIPS else arch): figure
            for arch, table in TABLES.items()
            for name, figure in table.items()
            if figure.status == "fitted"
        }
        self.scales = np.array([each.prior or _UNKNOWN_SCALE for each in self.fitted.values()])
        self.present, self.prior = np.array([(each.value, each.prior) for each in self.fitted.values()]).T / self.scales
        self.families = np.array([run.family for run in runs for _ in measurements(run)] + [""] * len(self.fitted))
        self.weights = family_weights(runs, 7) * [_ASIDE_WEIGHT if run.is_aside else 1 for run in runs]
        self._misfits = cache(self._misfit)

    def constants(self, point, arch):
        values = zip(self.fitted, (point * self.scales).tolist(), strict=True)
        return {name: value for (name, owner), value in values if owner in (None, arch)}

    def _misfit(self, index, **changes):
        run, weight = self.runs[index], self.weights[index]
        times, weight = run.times(**changes), weight * (_SIMULATED_WEIGHT if run.row.get("simulated") else 1)
        return [weight * _WEIGHTS[name] * math.log(times[name] / time) for name, time in measurements(run).items()]

    def residuals(self, point):
        own = (self._misfits(k, **self.constants(point, run.chip.arch)) for k, run in enumerate(self.runs))
        return np.concatenate([*own, _PRIOR_WEIGHT * (point - self.prior)])

    def slopes(self, point):
        steps = np.diag([0.2 if name in _WHOLE_NUMBERS else 0.03 for name, _ in self.fitted])
        return np.column_stack([(self.residuals(point + each) - self.residuals(point)) / each.sum() for each in steps])

    def solve(self, start, slopes, without=None):
        kept, bounds = self.families != without, (np.where(self.prior > 0, 0.05, -1e-9), np.inf)
        options = {"jac": lambda x: slopes(x)[kept], "bounds": bounds, "max_nfev": 8}
        return solve_robustly(lambda x: self.residuals(x)[kept], start, **options)

    def predictions(self, point, family=None):
        chosen = [run for run in self.runs if family in (None, run.family)]
        return {run.id: run.times(**self.constants(point, run.chip.arch)) for run in chosen}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    fit = Fit(load())
    if parser.parse_args().quick:
        report(fit.runs, {"In the fit": fit.predictions(fit.present)})
        return
    best = np.array([float(f"{x:.3g}") for x in fit.solve(fit.present, fit.slopes) * fit.scales]) / fit.scales
    for arch in TABLES:
        print(f"figures.py, {arch}:", *(f"{name}={x:.3g}" for name, x in fit.constants(best, arch).items()), flush=True)
    slopes, left_out = fit.slopes(best), {}  # the slopes change little, and take most of the time
    for family in FAMILIES:
        left_out |= fit.predictions(fit.solve(best, lambda _: slopes, without=family), family)
    report(fit.runs, {"In the fit": fit.predictions(best), "Family left out": left_out})


if __name__ == "__main__":
    main()
