"""What a reproduction or a validation writes: `report.html`, in one file, and `results.json`."""

import base64
import io
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module, metadata
from pathlib import Path
from typing import Any, Literal

import jinja2
import numpy as np

from polysense.core.arrays import Array
from polysense.core.files import atomic_write
from polysense.viewer.reports.estimates import Estimate

Data = Literal["real", "simulated", "both"]
_STYLE = {"font.size": 9, "axes.titlesize": 10, "axes.spines.top": False, "axes.spines.right": False}


@dataclass
class Report:
    """Blocks appear in the order that they are added."""

    title: str
    citation: str
    blocks: list[dict[str, Any]] = field(default_factory=list)
    results: list[dict[str, Any]] = field(default_factory=list)

    def section(self, heading: str, text: str) -> None:
        self.blocks.append({"kind": "heading", "text": heading})
        self.say(text)

    def say(self, text: str) -> None:
        self.blocks.append({"kind": "text", "text": text})

    def result(self, metric: str, data: Data, found: Estimate, paper: float | None = None, shown: bool = True) -> None:
        """A figure of ours, beside the paper's if it has one. `metric` names its unit. One that a table
        already shows need not be `shown` again."""
        self.results.append({"metric": metric, "data": data, "paper": paper, **found._asdict()})
        if not shown:
            return
        if self.blocks[-1]["kind"] != "results":
            self.blocks.append({"kind": "results", "rows": []})
        self.blocks[-1]["rows"].append(self.results[-1])

    def table(self, caption: str, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        self.blocks.append({"kind": "table", "text": caption, "header": header, "rows": rows})

    @contextmanager
    def figure(self, caption: str, rows: int = 1, columns: int = 1, height: float = 3.2) -> Iterator[Array]:
        """Gives a flat array of Matplotlib axes to draw on."""
        with import_module("matplotlib").rc_context(_STYLE):
            figure = import_module("matplotlib.figure").Figure(figsize=(11, height * rows), layout="constrained")
            yield figure.subplots(rows, columns, squeeze=False).ravel()
            picture = io.BytesIO()
            figure.savefig(picture, format="png", dpi=110)
        self.picture(caption, picture.getvalue(), "png")

    def picture(self, caption: str, data: bytes, kind: str) -> None:
        """A still, or a film as an animated `webp`."""
        self.blocks.append({"kind": "figure", "text": caption, "type": kind, "data": base64.b64encode(data).decode()})

    def write(self, folder: Path) -> Path:
        templates = jinja2.Environment(loader=jinja2.PackageLoader("polysense.viewer.reports", "."), autoescape=True)
        page = templates.get_template("report.html").render(report=self, version=metadata.version("polysense"))
        for name, text in (
            ("results.json", json.dumps(self.results, indent=1, allow_nan=False)),
            ("report.html", page),
        ):
            with atomic_write(folder / name) as scratch:
                scratch.write_text(text, encoding="utf-8")
        return folder / "report.html"


def draw_confusions(ax: Any, title: str, shares: Array, rows: Sequence[str], columns: Sequence[str]) -> None:
    """A confusion matrix in percent, with a row for each true class."""
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    for (i, j), share in np.ndenumerate(shares):
        if share >= 0.5:
            ax.text(j, i, f"{share:.0f}", ha="center", va="center", size=8, color="w" if share > 55 else "k")
    ax.set_xticks(range(len(columns)), columns, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(rows)), rows)
    ax.set(title=title, xlabel="Answer", ylabel="Truth")
