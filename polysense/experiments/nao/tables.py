"""Tables 3 to 6, under the paper's protocol and under one with a validation set."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import stats

from polysense.core.arrays import Array
from polysense.experiments.nao.runs import MICROPHONES, Samples
from polysense.recognition.nao.descriptors import ACOUSTIC, PROPERTIES
from polysense.recognition.nao.integration import STRATEGIES, TOP, Integration
from polysense.viewer.reports.estimates import Estimate, estimate_proportion
from polysense.viewer.reports.report import Report

UNCONTROLLED = 0.25  # share of the paper's test set
# The paper's accuracy in %, by table. Names are of properties, groups and strategies.
TABLES = {
    3: dict(
        zip(
            (f"{name}_ch{k}" for name in ACOUSTIC for k in MICROPHONES),
            (68.2, 61.4, 59.1, 56.8, 52.3, 52.3, 47.7, 45.5),
            strict=True,
        )
    ),
    4: dict(zip(PROPERTIES, (40.9, 88.6, 79.5, 81.8, 75.0, 68.2, 52.3), strict=True)),
    5: {"visual": 90.9, "haptic": 75.0, "shape": 77.3, "material": 79.5},
    6: {"monolithic": 79.5, "modality_based": 86.4, "brain_inspired": 81.8},
}
CAPTIONS = {3: "the microphones", 4: "each property", 5: "groups of properties", 6: "the strategies"}
SEARCHES = (*STRATEGIES, *PROPERTIES, *(name for name in TABLES[3] if not name.endswith("0")))


@dataclass(frozen=True)
class Found:
    """One network after its search: whether it names each test sample rightly, for each training set."""

    hits: Array
    distance: str
    length: int
    nodes: int


def searched(
    name: str, trainings: list[Samples], chooser: Samples, test: Samples, trials: int, seed: int
) -> dict[str, Found]:
    """Search with each training set. A strategy gives its groups too. The networks described are the first set's."""
    inputs, validation = name if name in STRATEGIES else (name,), (chooser.descriptors, chooser.labels)
    models = [Integration(inputs).tune(each.descriptors, each.labels, *validation, trials, seed) for each in trainings]
    return {
        name if key == TOP else key: Found(
            np.array([each.predict(test.descriptors, key) == test.labels for each in models]),
            network.distance,
            *network.nodes_.shape[::-1],
        )
        for key, network in models[0].networks_.items()
    }


def mixed(values: Array, uncontrolled: Array, share: float = UNCONTROLLED, level: float = 0.95) -> Estimate:
    """The mean, in %, of (training sets, test samples), with the conditions mixed as in the paper. Its interval allows
    for the luck of both, by Student's t with Satterthwaite's degrees of freedom."""
    parts = (values[:, ~uncontrolled], 1 - share), (values[:, uncontrolled], share)
    by_set, sets = sum(weight * part.mean(1) for part, weight in parts), len(values)
    between = np.var(by_set, ddof=1) / sets if sets > 1 else 0.0
    variance = between + sum(weight**2 * part.mean(0).var(ddof=1) / part.shape[1] for part, weight in parts)
    freedom = (sets - 1) * (variance / between) ** 2 if between else np.inf
    value, reach = np.mean(by_set), stats.t.ppf(0.5 + level / 2, freedom) * np.sqrt(variance)
    bounds = np.clip([value - reach, value + reach], 0 if values.dtype == bool else -1, 1)
    return Estimate(*(100 * float(each) for each in (value, min(bounds[0], value), max(bounds[1], value))))


def tell_tables(report: Report, theirs: dict[str, Found], honest: dict[str, Found], test: Samples) -> None:
    for number, table in TABLES.items():
        rows = []
        for name, paper in table.items():
            small, large = (each[name.removesuffix("_ch0")] for each in (theirs, honest))
            first, second, label = (
                estimate_proportion(small.hits[0]),
                mixed(large.hits, test.uncontrolled),
                name.replace("_", " "),
            )
            rows.append(
                [label, paper, f"{first.value:.1f}", small.distance, small.length, small.nodes, second, large.distance]
            )
            for protocol, estimate in (("the paper's protocol", first), ("honest protocol", second)):
                report.add_result(f"Table {number}, {label}, {protocol}, %", "simulated", estimate, paper, shown=False)
        header = ["", "Paper", "Its protocol", "Distance", "Inputs", "Nodes", "Honest", "Distance"]
        report.add_table(
            f"Table {number}: {CAPTIONS[number]}. Accuracy in %; the paper's is real, and ours simulated", header, rows
        )


def tell_differences(report: Report, honest: dict[str, Found], test: Samples) -> None:
    pairs, verdicts = list(combinations(STRATEGIES, 2)), []
    report.add_section(
        "Do the three strategies differ?",
        f"The differences are paired, on the same {len(test)} test samples and the same training sets.",
    )
    for a, b in pairs:
        gap, names = honest[a].hits.astype(float) - honest[b].hits, [each.replace("_", "-") for each in (a, b)]
        paper = round(TABLES[6][a] - TABLES[6][b], 1)
        report.add_result(
            f"{names[0].capitalize()} less {names[1]}, points", "simulated", mixed(gap, test.uncontrolled), paper
        )
        _, low, high = mixed(gap, test.uncontrolled, level=1 - 0.05 / len(pairs))
        if low > 0 or high < 0:
            verdicts.append(" beats ".join(names if low > 0 else names[::-1]))
    report.add_result("Pairs that differ, of three", "simulated", Estimate.exact(len(verdicts)))
    said = "; ".join(verdicts) or "none of the three can be told from another"
    report.add_text(f"Allowing for three comparisons: {said}.")
