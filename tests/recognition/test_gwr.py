"""The Growing When Required network."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.utils.estimator_checks import parametrize_with_checks

from polysense import InputError
from polysense.recognition import GrowingWhenRequired
from polysense.recognition.gwr import DISTANCES
from polysense.recognition.gwr_kernels import Hyperparameters, grow_network


def algorithm_1(X, y, order, distance, a_t, h_t, e_b, e_n, t_b, t_n, max_age):
    """The paper's lines, one by one."""
    w = {n: X[order[n]].copy() for n in (0, 1)}
    label = {n: y[order[n]] for n in (0, 1)}
    h = {0: 1, 1: 1}
    ages = {}
    for step, i in enumerate(order, 2):
        d = cdist(X[i : i + 1], list(w.values()), {"l1": "cityblock", "l2": "euclidean"}.get(distance, distance))[0]
        d = np.degrees(np.arccos(np.clip(1 - d, -1, 1))) if distance == "cosine" else d
        b, s = np.array(list(w))[np.argsort(d, kind="stable")[:2]]
        ages[frozenset((b, s))] = 0
        if np.exp(-d.min()) < a_t and h[b] < h_t:
            w[step] = (X[i] + w[b]) / 2
            h[step] = 1
            label[step] = y[i]
            del ages[frozenset((b, s))]
            ages |= {frozenset((step, b)): 0, frozenset((step, s)): 0}
        else:
            w[b] += e_b * h[b] * (X[i] - w[b])
            h[b] = h[b] + t_b * (1.05 * (1 - h[b]) - 1)
            label[b] = y[i]
            for edge in [edge for edge in ages if b in edge]:
                (n,) = edge - {b}
                w[n] += e_n * h[n] * (X[i] - w[n])
                h[n] = h[n] + t_n * (1.05 * (1 - h[n]) - 1)
                ages[edge] = ages[edge] + 1
        w = {n: w[n] for n in w if n in frozenset().union(*ages)}
        ages = {edge: age for edge, age in ages.items() if age <= max_age}
    return np.array(list(w.values())), np.array([label[n] for n in w])


@pytest.mark.parametrize(("cached", "max_age"), [(40, 100), (40, 3), (15, 20)])
@pytest.mark.parametrize("distance", DISTANCES)
def test_it_grows_the_same_nodes_as_the_papers_algorithm(distance, cached, max_age):
    rng = np.random.default_rng(0)
    settings = (0.7, 0.15, 0.3, 0.1, 0.4, 0.15, max_age)
    X = rng.normal(size=(40, 7))
    y = rng.integers(3, size=40)
    order = np.concatenate([rng.permutation(40) for _ in range(20)])
    expected = algorithm_1(X, y, order, distance, *settings)
    actual = grow_network(X, y, order, DISTANCES.index(distance), Hyperparameters(*map(float, settings)), cached)
    (a, a_labels), (b, b_labels) = (
        (w[w[:, 0].argsort()], labels[w[:, 0].argsort()]) for w, labels in (expected, actual)
    )
    assert len(a) > 30 and a.shape == b.shape and np.allclose(a, b) and (a_labels == b_labels).all()


@parametrize_with_checks([GrowingWhenRequired(distance, epochs=30) for distance in DISTANCES])
def test_it_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


def test_growth_has_no_cap_and_stops_below_the_floor_of_habituation():
    X = np.random.default_rng(0).normal(size=(99, 98))
    y = np.arange(99) % 11
    grown = GrowingWhenRequired("cosine", habituation=0.15).fit(X, y)
    assert len(grown.nodes_) > 2 * 99 and grown.score(X, y) == 1
    assert len(GrowingWhenRequired(habituation=0.04).fit(X, y).nodes_) == 2


@pytest.mark.parametrize("bad", [{"distance": "hamming"}, {"activity": 2}, {"epochs": 0}, {"max_age": 0}])
def test_a_bad_setting_is_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        GrowingWhenRequired(**bad).fit(np.eye(3), range(3))
