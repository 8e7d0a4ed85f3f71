"""Converting imported values from an instrument's raw numbers to physical units."""

from dataclasses import dataclass, replace

import numpy as np

from polysense.core.errors import check_range
from polysense.datasets.importing.series import Series


@dataclass(frozen=True)
class Conversion:
    """What is done to each file's values, in this order: subtract the zero, divide by the baseline, scale.

    Attributes:
        scale: The factor by which they are multiplied.
        zero: The number of first samples whose mean is subtracted (a tare). 0 subtracts nothing.
        baseline: The number of first samples by whose median they are divided. 0 divides by nothing.
        unit: The unit of the result. By default it is "R/R0" with a baseline, and otherwise the file's own.
    """

    scale: float = 1.0
    zero: int = 0
    baseline: int = 0
    unit: str | None = None

    def __post_init__(self) -> None:
        check_range("the scale", self.scale)
        check_range("the samples for the zero", self.zero, 0)
        check_range("the samples for the baseline", self.baseline, 0)

    def apply(self, series: Series) -> Series:
        """Convert one stream. A list of R/R0 becomes the kind "gas", and a grid of kPa the kind "pressure".

        Args:
            series: The stream, as it was read.
        """
        values = series.values
        if self.zero:
            values = values - np.nanmean(values[: self.zero], axis=0)
        if self.baseline:
            values = values / np.nanmedian(values[: self.baseline], axis=0)
        if self.scale != 1:  # otherwise integers stay integers
            values = values * self.scale
        unit = self.unit or ("R/R0" if self.baseline else series.unit)
        kind = series.kind
        if unit == "R/R0" and values.ndim == 2:
            kind = "gas"
        elif unit == "kPa" and values.ndim == 3:
            kind = "pressure"
        return replace(series, values=values, unit=unit, kind=kind)
