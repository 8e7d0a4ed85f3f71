"""The tables of docs/capsule.md."""

from polysense.experiments.capsule import Scale
from polysense.experiments.capsule.grasps import FIXED_GRIPS
from polysense.experiments.capsule.tracking import METHODS
from validation.figures import ENGINES, Figures, Place, format_table
from validation.papers.results import Results

CLASSIFIERS = ("SVM", "ResNet", "Capsule network")
# By the row's label: the track's name in the results, and its kind of data.
TRACKS = {
    "Simulated": ("All cameras", "simulated"),
    "Simulated, with one camera blocked": ("One camera blocked", "simulated"),
    "Real, BROAD 02": ("BROAD 02", "real"),
    "Real, BROAD 07": ("BROAD 07", "real"),
}


def tabulate(results: Results) -> Figures:
    """Make the page's tables and the README's sentence.

    Args:
        results: Of `polysense reproduce capsule`, with the real recordings and both engines.
    """
    weight = results.format("Weight, median error on MuJoCo, %")
    density = results.format("Density, median error on MuJoCo, %")
    headline = (
        f"- The simulated nine-finger hand finds an unseen object's weight within {weight}% and its density within "
        f"{density}% (medians)."
    )
    return {
        Place("docs/capsule.md", "properties"): _tabulate_properties(results),
        Place("docs/capsule.md", "grips"): _tabulate_grips(results),
        Place("docs/capsule.md", "tracking"): _tabulate_tracking(results),
        Place("docs/capsule.md", "classifiers"): _tabulate_classifiers(results),
        Place("docs/capsule.md", "pretraining"): _describe_pretraining(results),
        Place("README.md", "capsule"): headline,
    }


def _tabulate_properties(results: Results) -> str:
    def format_row(label: str, metric: str, spec: str, unit: str) -> list[str]:
        return [label, *(results.format(metric.format(engine), spec) + unit for engine in ENGINES.values())]

    rows = [
        format_row("Place", "Place, median error on {}, mm", ".2f", " mm"),
        format_row("Volume", "Volume, median error on {}, %", ".1f", "%"),
        format_row("Stiffness (Eq. 9)", "Stiffness, median error on {}, %", ".1f", "%"),
        format_row("Weight", "Weight, median error on {}, %", ".1f", "%"),
        format_row("Density", "Density, median error on {}, %", ".1f", "%"),
        format_row("Shape named rightly", "Shape named rightly on {}, %", ".0f", "%"),
        format_row("Rigidity named rightly", "Rigidity named rightly on {}, %", ".0f", "%"),
        format_row("Carved within 3 mm and 15%", "Carved within 3 mm and 15% on {}, %", ".0f", "%"),
    ]
    scale = Scale()
    engines = [f"MuJoCo, {scale.mujoco_lifts} grasps", f"PyBullet, {scale.pybullet_lifts}"]
    return format_table(["Median error on unseen instances", *engines], rows)


def _tabulate_grips(results: Results) -> str:
    grips = ["by feel", *(f"{grip:g} N a finger" for grip in FIXED_GRIPS)]
    metrics = (("Dropped", "objects dropped", ".0f"), ("Crushed", "objects crushed", ".0f"))
    rows = [
        [label, *(results.format(f"Grip, {grip}: {metric}", spec) for grip in grips)]
        for label, metric, spec in (*metrics, ("Whole grip, N", "force, N", ".1f"))
    ]
    return format_table(["Newtons a finger", "By feel", *(f"{grip:g}" for grip in FIXED_GRIPS)], rows)


def _tabulate_tracking(results: Results) -> str:
    rows = []
    for label, (track, source) in TRACKS.items():
        errors = [results.read(f"{track}, {method}: RMS error, degrees", source) for method in METHODS]
        rows.append([label, *(f"{error:#.2g}°" if error < 9.95 else f"{error:.0f}°" for error in errors)])
    table = format_table(["RMS error of orientation", "Gyroscopes", "Markers", "Fused"], rows)
    markers = (
        f"Markers are found to {results.format('All cameras: their median error, mm')} mm: "
        f"{results.format('All cameras: markers found, %', '.0f')}% of them, or "
        f"{results.format('One camera blocked: markers found, %', '.0f')}% with one camera blocked."
    )
    return f"{table}\n\n{markers}"


def _tabulate_classifiers(results: Results) -> str:
    rows = []
    for name in CLASSIFIERS:
        average = f"{name}, average accuracy, %"
        rotated = results.format(f"{name}, trained upright, tested turned, %", ".0f")
        real = results.format(average, source="real")
        rows.append([name, results.format_published(average), results.format(average), rotated, real])
    header = ["% right, upright and turned", "Paper", "Simulated", "Simulated: trained upright, tested turned", "Real"]
    return format_table(header, rows)


def _describe_pretraining(results: Results) -> str:
    def format_change(shots: int) -> str:
        before = results.format(f"ResNet, {shots} real a class, from scratch, %", source="real")
        after = results.format(f"ResNet, {shots} real a class, pretrained, %", source="real")
        return f"from {before}% to {after}%"

    return (
        f"Pretraining on simulated images takes the ResNet {format_change(1)} with one real image a class, and\n"
        f"{format_change(5)} with five."
    )
