"""The gap report's figure for one stream."""

from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.sim2real.features import compute_power_spectra
from polysense.sim2real.metrics import Domain
from polysense.viewer.reports.report import BLUE, VERMILION, Report

MAX_POINTS = 5000  # from each recording, in the histogram and the timing
HISTOGRAM_BINS = 50


def plot_domains(report: Report, name: str, unit: str, rate: float | None, simulated: Domain, real: Domain) -> None:
    """Plot one recording of each domain, and each domain's histogram, power spectrum and sampling intervals.

    Args:
        report: The report to add the figure to.
        name: The stream's name.
        unit: The unit of its values.
        rate: The rate in Hz at which the domains are compared, or None if it is not known.
        simulated: The simulated domain.
        real: The real one.
    """
    values = np.concatenate([_subsample_values(simulated), _subsample_values(real)])
    bins = np.histogram_bin_edges(np.quantile(values, [0.001, 0.999]), HISTOGRAM_BINS)
    time_label = "Seconds" if rate else "Samples"
    if real.traces[0].holds_images:
        time_label = "Rows"
    frequency_label = "Hz" if time_label == "Seconds" else f"Cycles in one of the {time_label.lower()}"

    caption = f"{name}: one recording of each, and their values, spectra and timing."
    with report.add_figure(caption, columns=4, height=2.7) as axes:
        _plot_domain(axes, simulated, rate, bins, "Simulated", BLUE)
        _plot_domain(axes, real, rate, bins, "Real", VERMILION)
        example, histogram, spectrum, timing = axes
        example.set(xlabel=time_label, ylabel=unit)
        example.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, handlelength=1)
        histogram.set(xlabel=unit or "Value", ylabel="Share")
        spectrum.set(xlabel=frequency_label, ylabel="Power")
        timing.set(xlabel="Percentile", ylabel="ms between samples", visible=bool(rate))
        timing.set_ylim(0, 1.15 * timing.get_ylim()[1])


def _subsample_values(domain: Domain) -> Array:
    return np.concatenate([windows.ravel()[:: windows.size // MAX_POINTS + 1] for windows in domain.windows])


def _plot_domain(axes: Any, domain: Domain, rate: float | None, bins: Array, label: str, colour: str) -> None:
    example, histogram, spectrum, timing = axes
    first = domain.traces[0]
    if first.holds_images:
        line = domain.windows[0][0].mean(axis=1)
        sample_rate = 1.0
    else:
        line = first.values[:, first.values.var(axis=0).argmax()]
        sample_rate = rate or 1.0
    example.plot(np.arange(len(line)) / sample_rate, line, color=colour, lw=0.7, label=label, alpha=0.8)

    values = _subsample_values(domain)
    histogram.hist(values, bins, weights=np.full(len(values), 1 / len(values)), histtype="step", color=colour, log=True)

    power = np.concatenate([compute_power_spectra(windows) for windows in domain.windows]) + 1e-20
    frequencies = np.arange(1, power.shape[1] + 1) * sample_rate / domain.windows[0].shape[1]
    spectrum.loglog(frequencies, power.mean(axis=0), color=colour)

    intervals = np.concatenate([trace.intervals[:MAX_POINTS] for trace in domain.traces])
    if rate and len(intervals):
        percentiles = np.arange(101)
        timing.plot(percentiles, np.percentile(1000 * intervals, percentiles), color=colour)
