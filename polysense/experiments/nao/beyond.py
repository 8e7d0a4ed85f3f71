"""Fusion by reliability, and classifiers that do not organise themselves, on the same samples."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from polysense.core.arrays import Array
from polysense.experiments.nao.runs import Samples
from polysense.experiments.nao.tables import Found, mixed
from polysense.recognition.nao.descriptors import ACOUSTIC, KINAESTHETIC, PROPERTIES, VISUAL, compact, select_properties
from polysense.recognition.nao.fusion import ReliabilityFusion
from polysense.recognition.nao.integration import STRATEGIES, Whitening
from polysense.viewer.reports.report import Report

FUSION = "Fusion by reliability"
SENSES = {"Sight alone": VISUAL, "Joints and currents alone": KINAESTHETIC, "Sound alone": ACOUSTIC}
BASELINES = {
    "Nearest neighbour": lambda: KNeighborsClassifier(1, metric="cosine"),
    "Logistic regression": lambda: LogisticRegression(max_iter=2000),
    "Support vectors": lambda: SVC(C=10),
    "Random forest": lambda: RandomForestClassifier(300, random_state=0),
}


def compared(trainings: list[Samples], test: Samples) -> tuple[dict[str, Array], dict[str, float]]:
    """Each recogniser's hits, (training sets, test samples), and the fusion's mean weights. None is tuned."""
    hits: dict[str, list[Array]] = {}
    weights, tried = [], compact(test.descriptors)
    for training in trainings:
        cues, white = compact(training.descriptors), Whitening().fit(training.descriptors)
        said = {}
        for name, properties in (*SENSES.items(), (FUSION, PROPERTIES)):
            fusion = ReliabilityFusion().fit(select_properties(cues, properties), training.labels)
            said[name] = fusion.predict(tried)
        weights.append(fusion.weights_)
        features = {
            "whitened": [white.transform(each.descriptors) for each in (training, test)],
            "compact": [cues, tried],
        }
        for kind, pair in features.items():
            given, asked = (np.hstack([each[name] for name in PROPERTIES]) for each in pair)
            for name, make in BASELINES.items():
                said[f"{name}, {kind}"] = (
                    make_pipeline(StandardScaler(), make()).fit(given, training.labels).predict(asked)
                )
        for name, labels in said.items():
            hits.setdefault(name, []).append(labels == test.labels)
    return {k: np.array(v) for k, v in hits.items()}, {
        k: float(np.mean([each[k] for each in weights])) for k in PROPERTIES
    }


def tell(
    report: Report, hits: dict[str, Array], weights: dict[str, float], honest: dict[str, Found], test: Samples
) -> None:
    report.add_section(
        "Fusion by reliability, and plain baselines",
        "They have the same training sets and test samples as the honest protocol. The fusion and each sense alone use "
        "compact forms of the descriptors; the baselines are tried on those and on the paper's whitened ones.",
    )
    best = max(STRATEGIES, key=lambda name: mixed(honest[name].hits, test.uncontrolled).value)
    label, rows = f"The best strategy ({best.replace('_', '-')})", []
    for name, each in {label: honest[best].hits, **hits}.items():
        found = {
            what: mixed(each, test.uncontrolled, share)
            for what, share in (("mixed", 0.25), ("controlled", 0), ("uncontrolled", 1))
        }
        rows.append([name, *found.values()])
        for what, estimate in found.items():
            report.add_result(f"{name}, {what}, %", "simulated", estimate, shown=False)
    report.add_table("Accuracy in %, simulated", ["", "Mixed as in the paper", "Controlled", "Uncontrolled"], rows)
    for name, each, paper in (("the best strategy", honest[best].hits, 13.6), ("the fusion", hits[FUSION], None)):
        report.add_result(f"Error of {name}, %", "simulated", mixed(~each, test.uncontrolled), paper)
    for name in SENSES:
        lead = mixed(hits[FUSION].astype(float) - hits[name], test.uncontrolled, 1)
        report.add_result(f"The fusion's lead over {name.lower()}, uncontrolled, points", "simulated", lead)
    report.add_table(
        "The weight that the fusion gave each cue",
        [name.replace("_", " ") for name in weights],
        [[f"{each:.2f}" for each in weights.values()]],
    )
