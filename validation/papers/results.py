"""Reading a results.json."""

import json
import math
from pathlib import Path


class Results:
    """The results of one reproduction.

    Args:
        path: Its results.json.

    Attributes:
        missing: The metrics that were asked for and are not there. Each read as NaN.
    """

    def __init__(self, path: Path) -> None:
        entries = json.loads(path.read_text(encoding="utf-8"))
        self._entries = {(entry["metric"], entry["data"]): entry for entry in entries}
        self.missing: list[str] = []

    def list_metrics(self, source: str = "simulated") -> list[str]:
        """The names of the metrics, in the report's order.

        Args:
            source: `simulated` or `real`.
        """
        return [metric for metric, data in self._entries if data == source]

    def read(self, metric: str, source: str = "simulated", field: str = "value") -> float:
        """One number.

        Args:
            metric: The result's name, which ends in its unit.
            source: `simulated` or `real`.
            field: `value`, `low` or `high` for the 95% interval, or `paper` for the published figure.
        """
        if (metric, source) in self._entries:
            return self._entries[metric, source][field]
        description = f"{metric} ({source})"
        if description not in self.missing:
            self.missing.append(description)
        return math.nan

    def format(self, metric: str, spec: str = ".1f", source: str = "simulated") -> str:
        """One value, rounded.

        Args:
            metric: The result's name.
            spec: A format specification.
            source: `simulated` or `real`.
        """
        return format(self.read(metric, source), spec)

    def format_published(self, metric: str, spec: str = "g", source: str = "simulated") -> str:
        """The paper's figure for a result, or an empty cell if it gives none.

        Args:
            metric: The result's name.
            spec: A format specification.
            source: `simulated` or `real`.
        """
        published = self.read(metric, source, "paper")
        return "" if published is None else format(published, spec)
