"""Tables 3 to 6, under the paper's protocol and under an honest one, which has a validation set."""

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

UNCONTROLLED_SHARE = 0.25  # of the paper's test set
_ACOUSTIC_CHANNELS = [f"{name}_ch{channel}" for name in ACOUSTIC for channel in MICROPHONES]
# The paper's accuracy in %, by table. Names are of properties, groups and strategies.
PAPER_TABLES = {
    3: dict(zip(_ACOUSTIC_CHANNELS, (68.2, 61.4, 59.1, 56.8, 52.3, 52.3, 47.7, 45.5), strict=True)),
    4: dict(zip(PROPERTIES, (40.9, 88.6, 79.5, 81.8, 75.0, 68.2, 52.3), strict=True)),
    5: {"visual": 90.9, "haptic": 75.0, "shape": 77.3, "material": 79.5},
    6: {"monolithic": 79.5, "modality_based": 86.4, "brain_inspired": 81.8},
}
CAPTIONS = {3: "the microphones", 4: "each property", 5: "groups of properties", 6: "the strategies"}
# Channel 0 is the property itself, and a strategy's search gives its groups, so neither needs a search of its own.
SEARCHES = (*STRATEGIES, *PROPERTIES, *(name for name in _ACOUSTIC_CHANNELS if not name.endswith("_ch0")))


@dataclass(frozen=True)
class SearchResult:
    """One self-organising network after its hyperparameter search.

    Attributes:
        correct: (training sets, test samples) whether it classified each rightly.
        distance: The distance metric that was chosen with the first training set.
        input_size: The length of that network's input.
        nodes: How many nodes it grew.
    """

    correct: Array
    distance: str
    input_size: int
    nodes: int


def search_hyperparameters(
    name: str, trainings: list[Samples], validation: Samples, test: Samples, trials: int, seed: int
) -> dict[str, SearchResult]:
    """Tune a network with each training set, and test it.

    Args:
        name: One of `SEARCHES`.
        trainings: The training sets.
        validation: The samples that choose among the trials.
        test: The samples that it is scored on.
        trials: Of each search.
        seed: Of the searches.

    Returns:
        The result by `name`, and for a strategy those of its lower networks by their groups' names.
    """
    inputs = name if name in STRATEGIES else (name,)
    models = [
        Integration(inputs).tune(
            train.descriptors, train.labels, validation.descriptors, validation.labels, trials, seed
        )
        for train in trainings
    ]
    results = {}
    for key, network in models[0].networks_.items():
        correct = np.array([model.predict(test.descriptors, key) == test.labels for model in models])
        nodes, input_size = network.nodes_.shape
        results[name if key == TOP else key] = SearchResult(correct, network.distance, input_size, nodes)
    return results


def estimate_mixed_mean(
    values: Array, uncontrolled: Array, share: float = UNCONTROLLED_SHARE, confidence: float = 0.95
) -> Estimate:
    """Estimate a mean with the two conditions weighted as in the paper.

    The interval allows for the sampling of both training sets and test samples, by Student's t with Satterthwaite's
    degrees of freedom.

    Args:
        values: (training sets, test samples): booleans, or paired differences of them.
        uncontrolled: (test samples,) whether each is under the uncontrolled condition.
        share: The weight of that condition, from 0 to 1.
        confidence: Of the interval.

    Returns:
        The mean in %.
    """
    strata = [(values[:, ~uncontrolled], 1 - share), (values[:, uncontrolled], share)]
    set_count = len(values)
    set_means = sum(weight * stratum.mean(axis=1) for stratum, weight in strata)
    training_variance = np.var(set_means, ddof=1) / set_count if set_count > 1 else 0.0
    test_variance = sum(weight**2 * stratum.mean(axis=0).var(ddof=1) / stratum.shape[1] for stratum, weight in strata)
    variance = training_variance + test_variance
    freedom = (set_count - 1) * (variance / training_variance) ** 2 if training_variance else np.inf

    mean = float(np.mean(set_means))
    half_width = stats.t.ppf(0.5 + confidence / 2, freedom) * np.sqrt(variance)
    lowest_possible = 0 if values.dtype == bool else -1
    low, high = np.clip([mean - half_width, mean + half_width], lowest_possible, 1).tolist()
    return Estimate(100 * mean, 100 * min(low, mean), 100 * max(high, mean))


def report_tables(
    report: Report, paper_protocol: dict[str, SearchResult], honest_protocol: dict[str, SearchResult], test: Samples
) -> None:
    """Add Tables 3 to 6.

    Args:
        report: The report to add to.
        paper_protocol: Each network's result when it is chosen on its own test set.
        honest_protocol: Each network's result when it is chosen on the validation set.
        test: The honest protocol's test samples.
    """
    header = ["", "Paper", "Its protocol", "Distance", "Inputs", "Nodes", "Honest", "Distance"]
    for number, table in PAPER_TABLES.items():
        rows = []
        for name, published in table.items():
            optimistic = paper_protocol[name.removesuffix("_ch0")]
            honest = honest_protocol[name.removesuffix("_ch0")]
            optimistic_accuracy = estimate_proportion(optimistic.correct[0])
            honest_accuracy = estimate_mixed_mean(honest.correct, test.uncontrolled)
            label = name.replace("_", " ")
            for protocol, accuracy in (("the paper's", optimistic_accuracy), ("honest", honest_accuracy)):
                metric = f"Table {number}, {label}, {protocol} protocol, %"
                report.add_result(metric, "simulated", accuracy, published, shown=False)
            network = [optimistic.distance, optimistic.input_size, optimistic.nodes]
            rows.append(
                [label, published, f"{optimistic_accuracy.value:.1f}", *network, honest_accuracy, honest.distance]
            )
        caption = f"Table {number}: {CAPTIONS[number]}. Accuracy in %; the paper's is real, and ours simulated"
        report.add_table(caption, header, rows)


def report_differences(report: Report, results: dict[str, SearchResult], test: Samples) -> None:
    """Add the paired differences between the three integration strategies.

    Args:
        report: The report to add to.
        results: Those of the honest protocol.
        test: Its test samples.
    """
    report.add_section(
        "Do the three strategies differ?",
        f"The differences are paired, on the same {len(test)} test samples and the same training sets.",
    )
    pairs = list(combinations(STRATEGIES, 2))
    bonferroni_confidence = 1 - 0.05 / len(pairs)
    findings = []
    for first, second in pairs:
        difference = results[first].correct.astype(float) - results[second].correct
        published = round(PAPER_TABLES[6][first] - PAPER_TABLES[6][second], 1)
        first_title = first.replace("_", "-")
        second_title = second.replace("_", "-")
        metric = f"{first_title.capitalize()} less {second_title}, points"
        report.add_result(metric, "simulated", estimate_mixed_mean(difference, test.uncontrolled), published)

        corrected = estimate_mixed_mean(difference, test.uncontrolled, confidence=bonferroni_confidence)
        if corrected.low > 0:
            findings.append(f"{first_title} beats {second_title}")
        elif corrected.high < 0:
            findings.append(f"{second_title} beats {first_title}")
    report.add_result("Pairs that differ, of three", "simulated", Estimate.exact(len(findings)))
    summary = "; ".join(findings) or "none of the three differs significantly from another"
    report.add_text(f"With Bonferroni's correction for three comparisons: {summary}.")
