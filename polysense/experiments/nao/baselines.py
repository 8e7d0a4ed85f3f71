"""Beyond the paper: fusion by reliability, and standard supervised classifiers, on the same samples."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from polysense.core.arrays import Array
from polysense.experiments.nao.runs import Samples
from polysense.experiments.nao.tables import UNCONTROLLED_SHARE, SearchResult, estimate_mixed_mean
from polysense.recognition.nao.descriptors import ACOUSTIC, KINAESTHETIC, PROPERTIES, VISUAL, compact, select_properties
from polysense.recognition.nao.fusion import ReliabilityFusion
from polysense.recognition.nao.integration import STRATEGIES, Whitening
from polysense.viewer.reports.report import Report

FUSION = "Fusion by reliability"
MODALITIES = {"Sight alone": VISUAL, "Joints and currents alone": KINAESTHETIC, "Sound alone": ACOUSTIC}
CLASSIFIERS = {
    "Nearest neighbour": lambda: KNeighborsClassifier(1, metric="cosine"),
    "Logistic regression": lambda: LogisticRegression(max_iter=2000),
    "Support vectors": lambda: SVC(C=10),
    "Random forest": lambda: RandomForestClassifier(300, random_state=0),
}
CONDITIONS = {"mixed": UNCONTROLLED_SHARE, "controlled": 0, "uncontrolled": 1}  # the weight of uncontrolled runs
PAPER_ERROR = 13.6  # %, of its best strategy


class Baselines(NamedTuple):
    """How the other recognisers did.

    Attributes:
        correct: By recogniser, (training sets, test samples) whether it classified each rightly.
        fusion_weights: The weight that the fusion gave each property, averaged over the training sets.
    """

    correct: dict[str, Array]
    fusion_weights: dict[str, float]


def evaluate_baselines(trainings: list[Samples], test: Samples) -> Baselines:
    """Train and test every recogniser with each training set. None is tuned.

    Args:
        trainings: The training sets.
        test: The test samples.

    Returns:
        How they did.
    """
    correct = defaultdict(list)
    weights = []
    compact_test = compact(test.descriptors)
    for training in trainings:
        compact_training = compact(training.descriptors)
        for name, properties in (*MODALITIES.items(), (FUSION, PROPERTIES)):
            fusion = ReliabilityFusion().fit(select_properties(compact_training, properties), training.labels)
            correct[name].append(fusion.predict(compact_test) == test.labels)
            if name == FUSION:
                weights.append(fusion.weights_)

        whitening = Whitening().fit(training.descriptors)
        representations = {
            "whitened": (whitening.transform(training.descriptors), whitening.transform(test.descriptors)),
            "compact": (compact_training, compact_test),
        }
        for representation, (training_descriptors, test_descriptors) in representations.items():
            training_inputs = np.hstack([training_descriptors[name] for name in PROPERTIES])
            test_inputs = np.hstack([test_descriptors[name] for name in PROPERTIES])
            for name, make_classifier in CLASSIFIERS.items():
                model = make_pipeline(StandardScaler(), make_classifier()).fit(training_inputs, training.labels)
                correct[f"{name}, {representation}"].append(model.predict(test_inputs) == test.labels)

    mean_weights = {name: float(np.mean([by_name[name] for by_name in weights])) for name in PROPERTIES}
    return Baselines({name: np.array(rows) for name, rows in correct.items()}, mean_weights)


def report_baselines(report: Report, baselines: Baselines, results: dict[str, SearchResult], test: Samples) -> None:
    """Add the other recognisers, beside the paper's best strategy.

    Args:
        report: The report to add to.
        baselines: How they did.
        results: The paper's networks under the honest protocol.
        test: The test samples of both.
    """
    report.add_section(
        "Fusion by reliability, and plain baselines",
        "They have the same training sets and test samples as the honest protocol. The fusion and each sense alone use "
        "compact forms of the descriptors; the baselines are tried on those and on the paper's whitened ones.",
    )
    best = max(STRATEGIES, key=lambda name: estimate_mixed_mean(results[name].correct, test.uncontrolled).value)
    recognisers = {f"The best strategy ({best.replace('_', '-')})": results[best].correct, **baselines.correct}
    rows = []
    for name, correct in recognisers.items():
        accuracies = [estimate_mixed_mean(correct, test.uncontrolled, share) for share in CONDITIONS.values()]
        for condition, accuracy in zip(CONDITIONS, accuracies, strict=True):
            report.add_result(f"{name}, {condition}, %", "simulated", accuracy, shown=False)
        rows.append([name, *accuracies])
    report.add_table("Accuracy in %, simulated", ["", "Mixed as in the paper", "Controlled", "Uncontrolled"], rows)

    fused = baselines.correct[FUSION]
    strategy_error = estimate_mixed_mean(~results[best].correct, test.uncontrolled)
    report.add_result("Error of the best strategy, %", "simulated", strategy_error, PAPER_ERROR)
    report.add_result("Error of the fusion, %", "simulated", estimate_mixed_mean(~fused, test.uncontrolled))
    for name in MODALITIES:
        lead = estimate_mixed_mean(fused.astype(float) - baselines.correct[name], test.uncontrolled, share=1)
        report.add_result(f"The fusion's lead over {name.lower()}, uncontrolled, points", "simulated", lead)
    report.add_table(
        "The weight that the fusion gave each cue",
        [name.replace("_", " ") for name in baselines.fusion_weights],
        [[f"{weight:.2f}" for weight in baselines.fusion_weights.values()]],
    )
