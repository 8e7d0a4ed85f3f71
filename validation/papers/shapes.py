"""The results in docs/shapes.md. `validation.agents` writes the handler's table."""

import numpy as np

from validation.figures import Figures, Place, format_table
from validation.papers.results import Results

BACKBONE = "timm/inception_v3.tv_in1k"
HELD_OUT = "{model} at {seconds} s, each series held out in turn, %"
TRANSFER = "Trained on simulation, tried on series 4: {model}, %"
# By the row's label: the metric, with a place for the backbone's name; and whether the paper measured the same thing.
VISION = {
    "Confusion and ignorance as errors": ("Vision, with confusion and ignorance as errors{}, %", True),
    "Confusion settled by the highest score": ("Vision, confusion settled by the highest score{}, %", True),
    "Confusion settled by touch": ("Vision, confusion settled by touch{}, %", True),
    "Blurred": ("Vision on blurred pictures{}, %", True),
    "Blurred, after the paper's retraining": ("The paper's retraining{}: blurred pictures after, %", True),
    "Pooled labels: clear": ("Our retraining{}: clear pictures before, %", False),
    "Pooled labels: blurred, after our retraining": ("Our retraining{}: blurred pictures after, %", False),
    "Pooled labels: clear again": ("Our retraining{}: clear pictures after, %", False),
}


def tabulate(results: Results) -> Figures:
    """Make the page's tables and the README's sentences.

    Args:
        results: Of `polysense reproduce shapes`, with the real recordings and `BACKBONE`.
    """
    network = results.format(HELD_OUT.format(model="Network", seconds=8), source="real")
    bayes = results.format(HELD_OUT.format(model="Naive Bayes", seconds=8), source="real")
    delay = results.format("Our detector: delay, s")
    clear = results.format("Our retraining: clear pictures before, %", ".0f")
    retrained = results.format("Our retraining: blurred pictures after, %", ".0f")
    headline = (
        f"- On a person's real recordings, our recogniser names the padded shape in {network}% of 8 s windows, against "
        f"{bayes}% for the\n  paper's. In simulation, the monitor notices a blurred camera in {delay} s, and "
        f"retraining brings it to {retrained}%, against {clear}% clear."
    )
    return {
        Place("docs/shapes.md", "touch"): _tabulate_touch(results),
        Place("docs/shapes.md", "vision"): _tabulate_vision(results),
        Place("docs/shapes.md", "detection"): _tabulate_detection(results),
        Place("docs/shapes.md", "questions"): _tabulate_questions(results),
        Place("README.md", "shapes"): headline,
    }


def _tabulate_touch(results: Results) -> str:
    bayes = "Naive Bayes at 8 s on series 4, %"

    def format_row(label: str, metric: str, source: str) -> list[str]:
        return [label, source, results.format(metric, source=source), ""]

    def format_held_out(label: str, model: str) -> list[str]:
        cells = [results.format(HELD_OUT.format(model=model, seconds=seconds), source="real") for seconds in (8, 4)]
        return [f"{label}, each series held out in turn", "real", *cells]

    rows = [
        [
            f"Naive Bayes, series 4 (paper: {results.format_published(bayes, '.1f', 'real')})",
            "real",
            results.format(bayes, source="real"),
            results.format("Naive Bayes at 4 s, series 4 held out, %", source="real"),
        ],
        format_held_out("Naive Bayes", "Naive Bayes"),
        format_held_out("`PadNetwork`", "Network"),
        format_row("Naive Bayes, series 4", bayes, "simulated"),
        format_row("`PadNetwork`, series 4", "Network at 8 s on series 4, %", "simulated"),
    ]
    transferred = {"Summary statistics": "summary statistics", "`PadNetwork`": "network", "Naive Bayes": "naive Bayes"}
    for label, model in transferred.items():
        rows.append(format_row(f"{label}, trained on simulation alone, series 4", TRANSFER.format(model=model), "real"))
    return format_table(["Touch, % right (chance: 16.7)", "Data", "At 8 s", "At 4 s"], rows)


def _tabulate_vision(results: Results) -> str:
    rows = []
    for label, (metric, is_comparable) in VISION.items():
        published = results.format_published(metric.format("")) if is_comparable else ""
        rows.append(
            [label, published, results.format(metric.format("")), results.format(metric.format(f" ({BACKBONE})"))]
        )
    return format_table(["Vision, % right", "Paper", "`polar`", "InceptionV3"], rows)


def _tabulate_detection(results: Results) -> str:
    cutoff = results.format("Cut-off that follows, Hz", ".2f")
    detectors = {
        "The paper's filter, at its 0.32 Hz (paper: 2.13 s)": "Filter at 0.32 Hz",
        f"The paper's filter, at the {cutoff} Hz that our mismatches give": "Filter at that cut-off",
        "The monitor's own detector": "Our detector",
    }
    rows = []
    for label, detector in detectors.items():
        noticed = results.read(f"{detector}: blurs noticed, %")
        delay = results.format(f"{detector}: delay, s", ".2g") if noticed else ""
        rows.append([label, f"{noticed:.0f}%", delay, results.format(f"{detector}: false alarms", ".0f")])
    minutes = results.format("Healthy time watched, minutes", ".0f")
    noticed_heading = "Noticed, of the trials not already in alarm"
    table = format_table(["Noticing a blur", noticed_heading, "Delay, s", f"False alarms in {minutes} min"], rows)
    length = "Healthy mismatches: mean length, samples"
    ours = results.format(length, ".0f")
    published = results.format_published(length)
    return f"{table}\n\nOur healthy mismatches last {ours} samples, against the paper's {published}."


def _tabulate_questions(results: Results) -> str:
    metrics = {
        "The right sense is blamed, when one is": ("The right sense, when one is blamed, %", "%"),
        "Touch at 8 s, with every pad": ("Touch at 8 s, all pads, %", "%"),
        "Touch with half the pads dead": ("Touch at 8 s, half the pads dead, %", "%"),
        "Touch with half dead, after an unattended minute of each shape": (
            "Touch at 8 s, half dead, after repair from vision, %",
            "%",
        ),
        "Time to find a lag of 0.2 to 2.5 s, either way": ("Time to notice a lag, s", " s"),
        "Time that healthy streams were shifted": ("Time that healthy streams were shifted, %", "%"),
        "Vision past the hands, trained without them": ("Vision past the hands, trained without them, %", "%"),
        "Vision past the hands, after seven batches with them": (
            "Vision past the hands, after seven batches with them, %",
            "%",
        ),
        "Vision past the hands, trained with them, over 8 s": ("Vision past the hands, the same over 8 s, %", "%"),
    }
    rows = [[label, results.format(metric, ".0f") + unit] for label, (metric, unit) in metrics.items()]
    lag_left = results.read("Lag left in the second half of an episode, ms")
    rows.insert(5, ["Mean lag that is left", f"Within {np.ceil(lag_left):.0f} ms"])
    return format_table(["The paper's open questions", "Result"], rows)
