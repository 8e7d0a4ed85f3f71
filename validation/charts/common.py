"""What every sheet is made of."""

from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from validation import figures
from validation.figures import ENGINES, Figures, Place, format_table, format_verdict

DEFAULT_ENGINE = "mujoco"
MARKERS = {"mujoco": "o", "pybullet": "x"}
PANEL_WIDTH = 4  # inches
PANEL_HEIGHT = 3
DPI = 85
STYLE = {"font.size": 9, "axes.titlesize": 10, "axes.spines.top": False, "axes.spines.right": False}


class Check(NamedTuple):
    """A row of a sheet's table.

    Attributes:
        name: What was measured, and against what.
        found: The result, with its unit.
        bound: What it should keep to, if anything.
        met: Whether it did, or None if there is no bound.
        headline: A sentence on it for the README, if it has one there.
    """

    name: str
    found: str
    bound: str = ""
    met: bool | None = None
    headline: str = ""


class Sheet(NamedTuple):
    """One image in docs/images, and the figures that go with it.

    Attributes:
        name: The image's, without `.png`.
        columns: Panels side by side.
        panels: Each draws on the axes that it is given, and returns its checks if it has any.
        table: Where the checks go, if there are any.
        headline: Where the checks' headlines go, if there are any.
    """

    name: str
    columns: int
    panels: Sequence[Callable[[Axes], list[Check] | None]]
    table: Place | None = None
    headline: Place | None = None

    def measure(self, options: Namespace) -> Figures:
        """Run the panels, and save the image.

        Args:
            options: With `quick`, only the first panel runs and nothing is saved.

        Returns:
            The table and the headline.
        """
        rows = len(self.panels) // self.columns
        checks = []
        with matplotlib.rc_context(STYLE):
            figure = Figure(figsize=(PANEL_WIDTH * self.columns, PANEL_HEIGHT * rows), layout="constrained")
            panels = list(zip(self.panels, figure.subplots(rows, self.columns).ravel(), strict=True))
            for draw, ax in panels[:1] if options.quick else panels:
                checks += draw(ax) or []
                handles, _ = ax.get_legend_handles_labels()
                if handles:
                    ax.legend(fontsize=7, frameon=False)
            if not options.quick:
                figure.savefig(figures.ROOT / "docs" / "images" / f"{self.name}.png", dpi=DPI)

        result = {}
        if self.table:
            result[self.table] = format_table(["Check", "Found", "Bound", "Result"], map(_format_check, checks))
        if self.headline:
            result[self.headline] = "\n".join(f"- {check.headline}" for check in checks if check.headline)
        return result


def _format_check(check: Check) -> list[str]:
    return [check.name, check.found, check.bound, "" if check.met is None else format_verdict(check.met)]


def compute_worst_error(found: ArrayLike, expected: ArrayLike) -> float:
    """The greatest relative error.

    Args:
        found: What was measured.
        expected: What it should be, of a shape that broadcasts with it.
    """
    return float(np.abs(np.divide(found, expected) - 1).max())


def format_percent(share: float) -> str:
    """A relative error in %, with two digits at most.

    Args:
        share: 1 is 100%.
    """
    if share < 1e-4:
        return "under 0.01%"
    return f"{share:.{2 if share < 1e-3 else 1 if share < 0.1 else 0}%}"


def format_by_engine(cells: Mapping[str, str]) -> str:
    """One result for each engine, or just one if they are the same.

    Args:
        cells: By the engine's name.
    """
    if len(set(cells.values())) == 1:
        return f"{cells[DEFAULT_ENGINE]} on both engines"
    return "; ".join(f"{cells[engine]} on {title}" for engine, title in ENGINES.items())


def check_error(name: str, error: float | Mapping[str, float], bound: float | None = None) -> Check:
    """Compare a relative error with its bound.

    Args:
        name: What was measured, and against what.
        error: As a share, or one for each engine.
        bound: The share that it should not exceed, if there is one.
    """
    if isinstance(error, Mapping):
        found = format_by_engine({engine: format_percent(share) for engine, share in error.items()})
        worst = max(error.values())
    else:
        found = format_percent(error)
        worst = error
    if bound is None:
        return Check(name, found)
    return Check(name, found, f"{bound:.0%}", worst <= bound)


def show_image(ax: Axes, image: np.ndarray, title: str, **options: object) -> None:
    """Fill a panel with an image.

    Args:
        ax: The panel.
        image: (H, W) or (H, W, 3).
        title: The text above it.
        **options: For `imshow`.
    """
    ax.imshow(image, **options)
    ax.set(title=title, xticks=[], yticks=[], frame_on=False)
