"""The recognition tables of docs/star-nose.md. `validation.rescue` writes the rescuer's."""

from validation.figures import Figures, Place, format_table
from validation.papers.results import Results

OURS = "Ours (Experts)"
MODELS = ("Smell alone", "Touch alone", "BOT", "BOT-R", "BOT-F", "BOT-M", OURS)
UNTESTED_UNDER_HAZARDS = ("BOT-R", "BOT-F")
# By the column's heading, the metric's name after the model's.
HAZARDS = {
    "200 ppm of acetone": "ppm of acetone 200, %",
    "Four fingers blocked": "fingers blocked 4, %",
    "60% dead": "eleven classes, 60% dead, %",
    "Mud": "eleven classes, mud, %",
}


def tabulate(results: Results) -> Figures:
    """Make the page's tables and the README's sentence.

    Args:
        results: Of `polysense reproduce star-nose`, with the real recordings.
    """
    accuracy = results.format(f"{OURS}, eleven classes, %")
    return {
        Place("docs/star-nose.md", "recognition"): _tabulate_models(results),
        Place("docs/star-nose.md", "real-odours"): _tabulate_real_odours(results),
        Place("README.md", "star-nose"): f"- In simulation, touch with smell names {accuracy}% of objects.",
    }


def _tabulate_models(results: Results) -> str:
    rows = []
    for model in MODELS:
        classes = f"{model}, eleven classes, %"
        row = ["**`Experts`**" if model == OURS else model, results.format_published(classes, ".1f")]
        row += [results.format(classes), results.format(f"{model}, five categories, %")]
        for hazard in HAZARDS.values():
            row.append("" if model in UNTESTED_UNDER_HAZARDS else results.format(f"{model}, {hazard}", ".0f"))
        rows.append(row)
    return format_table(["% right", "Paper (real)", "Eleven classes", "Five categories", *HAZARDS], rows)


def _tabulate_real_odours(results: Results) -> str:
    def format_interval(metric: str) -> str:
        value, low, high = (results.read(metric, "real", field) for field in ("value", "low", "high"))
        return f"{value:.0f} ({low:.0f} to {high:.0f})"

    unseen = format_interval("Smell alone, on exposures that it never saw, %")
    control = format_interval("Control: each trial's baseline alone, %")
    shuffled = results.format("Smell alone, with samples split at random as in the paper, %", source="real")
    rows = [
        ["On exposures that it never saw", unseen],
        ["Control: from each trial's baseline alone, which gives the day away", control],
        ["With samples split at random, as in the paper", shuffled],
    ]
    return format_table(["*Real* odour recordings, the paper's smell network", "% right"], rows)
