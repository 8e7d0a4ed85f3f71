"""Draw the pictures in `docs/validation.md`, and print the figures that it quotes."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt

from validation import charts

plt.rcParams.update({"font.size": 9, "axes.titlesize": 10, "axes.spines.top": False, "axes.spines.right": False})
for name in sys.argv[1:] or charts.SHEETS:
    (rows, columns), panels = charts.SHEETS[name]
    figure, axes = plt.subplots(rows, columns, figsize=(4 * columns, 3 * rows), layout="constrained", squeeze=False)
    for draw, ax in zip(panels, axes.ravel(), strict=True):
        print(f"{getattr(draw, '__name__', name)}: {draw(ax)}", flush=True)
        if ax.get_legend_handles_labels()[0]:
            ax.legend(fontsize=7, frameon=False)
    figure.savefig(Path(__file__).parents[1] / "docs" / "images" / f"{name}.png", dpi=85)
