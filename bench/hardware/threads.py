"""Fits the constants for SIMT functions to published runs, and prints the error table of docs/timing.md.

Run `python -m bench.hardware.threads`. `--quick` only judges the constants as they stand.
"""

import argparse
import json
from pathlib import Path
from statistics import median

import numpy as np

import ascend_emu as ae
from ascend_emu.runtime.launch import prepare_launch
from ascend_emu.runtime.settings import current_settings
from ascend_emu.timing import model
from ascend_emu.timing.figures import figures_of
from ascend_emu.timing.threads import pricing
from bench.hardware.errors import likely_range
from bench.hardware.fit import family_weights, solve_robustly
from bench.hardware.thread_kernels import FAMILIES

CHIP = ae.chip("Ascend950PR", cores=64, ub_bytes=262144)
_PRIOR_WEIGHT = 0.1


class Run:
    def __init__(self, row):
        self.id, self.family, self.measured = row["id"], row["id"].split("-")[0], row["measured_us"]["task"]
        kernel, arguments, blocks, threads, self._scale = FAMILIES[self.family](self.id, self.id.split("-")[-1])
        streams = model.record(prepare_launch(kernel, arguments, blocks, current_settings(chip=CHIP), threads))
        self._figures = figures_of(CHIP)
        self._work = model.list_events(streams, self._figures)
        model.pass_through_l2(self._work, self._figures, warm=False)

    def error(self, values=pricing.VALUES):
        work, figures = self._work, self._figures
        pricing.price(work.events, work.threads, CHIP, figures, False, values)
        times = model.run_pipes(work, figures, first=False)
        once = times.starts[-1] + figures.set_up_ns
        return (once + (times.task - once) * self._scale) / 1000 / self.measured - 1


def rows():
    return [json.loads(line) for line in Path(__file__).with_name("thread_runs.jsonl").read_text().splitlines()]


def fit(runs):
    priors = {name: figure.prior for name, figure in pricing.CONSTANTS.items() if figure.status == "fitted"}
    weights = family_weights(runs)

    def values(x):
        return pricing.VALUES | {
            name: prior * np.exp(each) for (name, prior), each in zip(priors.items(), x - 1, strict=True)
        }

    def residuals(x):
        return np.concatenate([weights * np.log1p([run.error(values(x)) for run in runs]), _PRIOR_WEIGHT * (x - 1)])

    found = solve_robustly(residuals, np.ones(len(priors)), diff_step=0.01)
    return {name: float(f"{value:.3g}") for name, value in values(found).items()}


def spread(errors):
    return f"{median(map(abs, errors)):.0%} / {max(errors, key=abs):+.0%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    is_quick, runs = parser.parse_args().quick, [*map(Run, rows())]
    values = pricing.VALUES if is_quick else fit(runs)
    columns = [{run.id: run.error(values) for run in runs}]
    if not is_quick:
        print("For ascend_emu/timing/threads/pricing.py:", values, flush=True)
        without = {family: fit([run for run in runs if run.family != family]) for family in FAMILIES}
        columns.append({run.id: run.error(without[run.family]) for run in runs})
    for family in (*FAMILIES, "all"):
        own = [run.id for run in runs if family in (run.family, "all")]
        print(f"| {family} | {len(own)} |", *(f"{spread([each[name] for name in own])} |" for each in columns))
    print("ranges.py:", likely_range([1 / (1 + error) for error in columns[-1].values()]))
    print(*(f"{name} {error:+.0%}" for name, error in columns[0].items()), sep=", ")


if __name__ == "__main__":
    main()
