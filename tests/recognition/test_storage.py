"""Models on disk."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from polysense import InputError
from polysense.recognition import OneAgainstAll, PadNetwork, StateBayes, load_model, save_model
from tests.helpers import python
from tests.recognition.test_shapes_classifiers import blobs, flickering

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(scope="module")
def network():
    sequences = [flickering(0.05, 0), flickering(0.3, 1)]
    return PadNetwork(units=16, first_units=32, steps=200).fit(sequences, ["slow", "quick"])


def test_models_come_back_the_same_and_run_without_torch(network, tmp_path):
    words = np.array(["a", "b", "c"], object)[blobs(0)[1]]
    cases = [
        (network, [flickering(0.1, 5, 20)]),
        (StateBayes(0.5).fit([flickering(0.1, 0), flickering(0.1, 1)], [3, 4]), [flickering(0.1, 5, 20)]),
        (OneAgainstAll(threshold=0.6).fit(blobs(0)[0], words), blobs(1)[0]),
    ]
    for i, (model, given) in enumerate(cases):
        save_model(model, tmp_path / f"{i}.npz")
        again = load_model(tmp_path / f"{i}.npz")
        assert repr(again) == repr(model) and (again.predict_proba(given) == model.predict_proba(given)).all()
    again.partial_fit(blobs(2)[0], words)
    code = """import sys; from polysense.recognition import load_model
print(load_model(sys.argv[1]).predict([[[0] * 8] * 20])[0], {'torch', 'numba', 'polysense.sim'} & set(sys.modules))"""
    assert python(code, tmp_path / "0.npz") == "slow set()\n"


def test_models_of_format_1_still_give_what_they_gave():
    for name, case in json.loads((STORED / "model-1" / "answers.json").read_text()).items():
        assert load_model(STORED / "model-1" / f"{name}.npz").predict_proba(case["given"]) == pytest.approx(
            np.array(case["gives"]), abs=1e-5
        )


def test_a_file_that_is_not_a_model_is_refused_unrun(network, tmp_path):
    save_model(network, path := tmp_path / "model.npz")
    whole = path.read_bytes()
    header = {"format": 1, "model": {"load_model": {}}}
    for write, cause in [
        (lambda: path.write_bytes(whole[:500]), "damaged"),
        (lambda: path.write_bytes(whole[:300] + bytes(200) + whole[500:]), "damaged"),
        (lambda: np.savez(path, header=np.array([print], object)), "not a model"),
        (lambda: np.savez(path, header=json.dumps(header)), "not a model"),
        (lambda: np.savez(path, header=json.dumps(header | {"format": 99})), "upgrade"),
        (path.unlink, "cannot read"),
    ]:
        write()
        with pytest.raises(InputError, match=cause):
            load_model(path)


def test_a_network_of_format_2_still_gives_what_it_gave():
    case = json.loads((STORED / "model-1" / "answers.json").read_text())["network"]  # it is the same network
    model = load_model(STORED / "model-2" / "network.npz")
    assert model.predict_proba(case["given"]) == pytest.approx(np.array(case["gives"]), abs=1e-5)


@pytest.mark.parametrize("name", ["network", "one_against_all", "bot", "experts", "resnet", "capsules"])
def test_weights_of_format_1_become_the_modules_state_dict_and_are_saved_so(name, tmp_path):
    model = load_model(STORED / "model-1" / f"{name}.npz")
    save_model(model, tmp_path / "model.npz")
    state = load_model(tmp_path / "model.npz").to_module().state_dict()
    assert state.keys() == model.weights_.keys()
    assert all(np.array_equal(state[key].numpy(), values) for key, values in model.weights_.items())


@pytest.mark.parametrize("damage", [{"layers": 10**12}, {"units": 5}, {"weights_": []}])
def test_weights_of_format_1_that_do_not_fit_the_settings_are_refused(damage, tmp_path):
    arrays = dict(np.load(STORED / "model-1" / "network.npz"))
    header = json.loads(arrays.pop("header").item())
    header["model"]["PadNetwork"] |= damage
    np.savez(tmp_path / "model.npz", header=json.dumps(header), **arrays)
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path / "model.npz")


def test_labels_that_only_pickle_could_hold_are_refused(tmp_path):
    model = StateBayes().fit([[[0]], [[1]]], [Fraction(1, 3), Fraction(2, 3)])
    with pytest.raises(InputError, match="Python objects"):
        save_model(model, tmp_path / "model.npz")
