"""The capsule network and its rivals, on drawn shapes."""

from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from polysense import InputError
from polysense.experiments.capsule import recordings
from polysense.experiments.capsule.classifiers import SupportVectors
from polysense.recognition import CapsuleNetwork, ResNet, load_model, save_model
from polysense.recognition.capsule.classifier import augment_images
from polysense.recognition.capsule.networks import route, squash

SMALL = {CapsuleNetwork: {"channels": 8, "kinds": 2}, ResNet: {"channels": 8, "stages": 2, "rate": 0.01}}


def draw_shapes(seed, count=40):
    rng = np.random.default_rng(seed)
    labels = np.tile(["bar", "dot", "ring"], count)
    images = rng.normal(0, 0.02, (len(labels), 22, 22)).astype(np.float32)
    for image, label in zip(images, labels, strict=True):
        size = int(rng.integers(4, 8))
        level = rng.uniform(0.5, 1)
        if label == "bar":
            cv2.line(image, (11, 11 - size), (11, 11 + size), level, 2)
        else:
            cv2.circle(image, (11, 11), size, level, -1 if label == "dot" else 1)
    return images, labels


def test_squash_keeps_direction_and_gives_the_papers_length():
    assert squash(np.array([3.0, 4.0])) == pytest.approx(25 / 26 * np.array([0.6, 0.8]))


def test_routing_is_the_papers_equations_and_favours_agreement():
    predictions = np.random.default_rng(0).normal(0, 0.4, (3, 7, 4))
    predictions[1] = [0.5, 0, 0, 0]  # every capsule agrees about this class
    b = np.zeros((7, 3))
    for _ in range(3):
        c = np.exp(b) / np.exp(b).sum(1, keepdims=True)
        v = np.array([squash(sum(c[i, j] * predictions[j, i] for i in range(7))) for j in range(3)])
        b += [[predictions[j, i] @ v[j] for j in range(3)] for i in range(7)]
    once, thrice = (route(torch.tensor(predictions[None]), rounds)[0].numpy() for rounds in (1, 3))
    assert thrice == pytest.approx(v) and thrice[1, 0] > 1.2 * once[1, 0]


@pytest.mark.parametrize("kind", [CapsuleNetwork, ResNet, SupportVectors])
def test_each_learns_shapes_at_any_rotation(kind):
    model = kind(steps=120, **SMALL.get(kind, {})).fit(*draw_shapes(0))
    images, labels = draw_shapes(1)
    assert np.mean(model.predict(augment_images(images, np.random.default_rng(0), True)) == labels) > 0.9


@pytest.mark.parametrize("name", ["capsules", "resnet"])
def test_a_stored_network_still_knows_its_shapes(name):
    images, labels = draw_shapes(1)
    assert (
        np.mean(load_model(Path(__file__).parents[1] / "stored/model-1" / f"{name}.npz").predict(images) == labels)
        > 0.9
    )


@pytest.mark.parametrize("kind", list(SMALL))
def test_a_network_is_saved_and_can_start_another(kind, tmp_path):
    model = kind(steps=20, **SMALL[kind]).fit(*draw_shapes(0))
    images, labels = draw_shapes(1)
    save_model(model, tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    assert np.array_equal(loaded.predict_proba(images), model.predict_proba(images))
    first = next(iter(model.weights_))
    other = kind(steps=1, seed=1, **{**SMALL[kind], "rate": 1e-9}).fit(images, labels == "bar", loaded)
    assert (
        other.weights_[first] == pytest.approx(model.weights_[first], abs=1e-6)
        and other.predict_proba(images).shape[1] == 2
    )
    with pytest.raises(InputError, match="22 pixels"):
        model.predict(np.zeros((1, 30, 30)))
    with pytest.raises(InputError, match="same size"):
        kind(steps=1).fit(images, labels, model)


def test_the_real_images_are_read_from_their_zip(real_data):
    sets = recordings.read_images(real_data, 32)
    assert [len(each.labels) for each in sets.values()] == [770, 220, 110] and len(set(sets["test"].labels)) == 22


def test_the_papers_size_has_the_papers_weights():
    model = CapsuleNetwork.of_the_paper()
    model.side_ = 180
    model.classes_ = np.arange(10)
    with torch.device("meta"):
        module = model._build_module()
        scores = module(torch.empty((2, 1, 180, 180)))
    counts = [sum(each.numel() for each in layer.parameters()) for layer in (module.conv, module.primary)]
    assert counts == [20_992, 5_308_672]
    assert len(module.head.weight) == 82 * 82 * 32 and scores.shape == (2, 10)


def test_predictions_follow_changes_to_the_weights_and_the_settings():
    model = load_model(Path(__file__).parents[1] / "stored/model-1/capsules.npz")
    images, _ = draw_shapes(1, 2)
    routed = model.predict_proba(images)
    model.rounds = 1
    assert np.abs(model.predict_proba(images) - routed).max() > 0.01
    model.weights_["head.weight"][:] = 0
    assert model.predict_proba(images) == pytest.approx(1 / 3)
