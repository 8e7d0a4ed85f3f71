"""Every neural classifier as a `torch.nn.Module`."""

from pathlib import Path

import numpy as np
import pytest
import torch

from polysense import InputError, PolysenseError
from polysense.recognition import BOT, ResNet, load_model, save_model
from tests.recognition.test_image_networks import draw_shapes
from tests.recognition.test_shapes_classifiers import blobs, flickering
from tests.recognition.test_touch_smell_models import touches

STORED = Path(__file__).parents[1] / "stored" / "model-1"
# For each stored model: data, and how its module's scores become the probabilities that it predicts.
CASES = {
    # A window of one sample has only the first of four levels, and a sixteenth of a training window's evidence.
    "network": (flickering(0.2, 0, 20)[:, None], lambda logits: (logits[..., 0] / 4 / 16).softmax(1)),
    "one_against_all": (blobs(0)[0][:9], torch.sigmoid),
    "bot": (touches(1, 3)[0], lambda logits: logits.softmax(1)),
    "experts": (touches(1, 3)[0], lambda logits: logits.log_softmax(1).clip(-6).sum(2).softmax(1)),
    "resnet": (draw_shapes(1, 3)[0], lambda logits: logits.softmax(1)),
    "capsules": (draw_shapes(1, 3)[0], lambda lengths: lengths / lengths.sum(1, keepdim=True)),
}


def load_case(name):
    return load_model(STORED / f"{name}.npz"), *CASES[name]


@pytest.mark.parametrize("name", CASES)
def test_the_module_computes_what_the_classifier_predicts(name):
    model, data, to_probabilities = load_case(name)
    module = model.to_module()
    assert isinstance(module, torch.nn.Module)
    probabilities = to_probabilities(module(**model.prepare_inputs(data))).detach().numpy()
    full_trust = [{}] if name in ("bot", "experts") else []
    assert probabilities == pytest.approx(model.predict_proba(data, *full_trust), abs=1e-5)


@pytest.mark.parametrize("name", CASES)
def test_a_fine_tuned_module_changes_the_classifier_only_when_it_is_loaded(name, tmp_path):
    model, data, _ = load_case(name)
    before = model.predict(data)
    target = np.argmin([np.sum(before == label) for label in model.classes_])
    module = model.to_module()
    inputs = model.prepare_inputs(data)
    optimiser = torch.optim.Adam(module.parameters(), 0.02)
    for _ in range(100):
        optimiser.zero_grad()
        (-module(**inputs).log_softmax(1)[:, target].mean()).backward()
        optimiser.step()
    assert (model.predict(data) == before).all() and (before != model.classes_[target]).any()
    save_model(model.load_module(module), tmp_path / "model.npz")
    assert (load_model(tmp_path / "model.npz").predict(data) == model.classes_[target]).all()


def test_making_a_module_draws_none_of_torchs_random_numbers():
    state = torch.get_rng_state()
    load_model(STORED / "resnet.npz").to_module()
    assert torch.equal(torch.get_rng_state(), state)


def test_misuse_is_named():
    with pytest.raises(InputError, match="layers are not those of this BOT"):
        load_model(STORED / "bot.npz").load_module(load_model(STORED / "experts.npz").to_module())
    with pytest.raises(InputError, match="one length"):
        load_model(STORED / "network.npz").prepare_inputs([np.zeros((3, 8)), np.zeros((4, 8))])
    for kind in (BOT, ResNet):
        with pytest.raises(PolysenseError, match=r"fit\(\)"):
            kind().to_module()
