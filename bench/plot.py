"""Measures the operators again and draws docs/images/speed.png. Needs matplotlib and torch."""

from pathlib import Path

import matplotlib.pyplot as plt

from bench.operators import large

PANELS = {
    "Repeated call against NumPy": None,
    "New shape against NumPy": 2,
    "Repeated call against PyTorch": 2,
}  # with goals

if __name__ == "__main__":
    labels, _, *columns = zip(*large(), strict=True)
    figure, axes = plt.subplots(1, len(PANELS), figsize=(11, 4.6), sharex=True, sharey=True, layout="constrained")
    for axis, (title, target), ratios in zip(axes, PANELS.items(), columns, strict=True):
        colours = ["tab:blue" if ratio >= 1 else "tab:orange" for ratio in ratios]
        bars = axis.barh(labels, [ratio - 1 for ratio in ratios], left=1, color=colours)
        axis.bar_label(bars, [f"{ratio:.2f}" for ratio in ratios], padding=2, fontsize=8)
        if target:
            axis.axvline(target, color="grey", linestyle=":")
        axis.set(title=title, xscale="log", xlim=(0.06, 45))
        axis.set_xticks([0.25, 1, 4, 16], ["0.25", "1", "4", "16"])
        axis.minorticks_off()
    axes[0].invert_yaxis()
    figure.supxlabel("times as fast, on one thread with checks on (dotted: the goal for the mean)", fontsize=10)
    figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "speed.png", dpi=90)
