"""Training, evaluating and watching a policy."""

import csv
import pickle
from pathlib import Path

import cv2
import numpy as np
import pygame
import pytest

import polysense
from polysense import InputError
from polysense.agents.learned import load_policy
from polysense.cli import main
from polysense.learning import RandomAgent, evaluate, train
from polysense.learning.ppo import PpoRun, make_training_env
from tests.learning.rig import HAND, hand


def test_every_policy_meets_the_same_held_out_objects():
    random, still = (
        evaluate("TouchSmell-v0", each, 4, **HAND).to_pylist() for each in (RandomAgent, lambda _: np.zeros(14))
    )
    assert [row["object"] for row in random] == ["orange", "stone"] * 2 and random[0]["steps"] == 25
    assert [row["instance"] for row in random] == [row["instance"] for row in still]
    assert {hand().unwrapped.catalogue.split_of(row["object"], row["instance"]) for row in random} == {"test"}
    assert [row["return"] for row in random] != [row["return"] for row in still]


def test_one_update_leaves_a_policy_that_acts(tmp_path):
    policy = train("TouchSmell-v0", tmp_path, decisions=1, film=False, **{**HAND, "streams": ["joints"]})
    assert policy.header["decisions"] == 1024 and (tmp_path / "curve.png").exists()
    assert evaluate("TouchSmell-v0", tmp_path, 1, **HAND)["steps"].to_pylist() == [25]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    return folder, train("TouchSmell-v0", folder, decisions=12_000, **{**HAND, "duration": 2.0})


@pytest.mark.slow
def test_training_beats_random_and_leaves_a_curve_and_a_video(trained):
    folder, policy = trained
    ours, random = (
        evaluate("TouchSmell-v0", each, 8, **{**HAND, "duration": 2.0})["return"].to_numpy()
        for each in (folder, RandomAgent)
    )
    assert ours.mean() > random.mean() + 3 * np.sqrt((ours.var() + random.var()) / 8)
    rows = list(csv.DictReader((folder / "curve.csv").read_text("utf-8-sig").splitlines()))
    assert len(rows) == len(policy.header["curve"]) > 500 and cv2.imread(str(folder / "curve.png")).std() > 5
    assert cv2.VideoCapture(str(folder / "film.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) >= 10


@pytest.mark.slow
def test_the_saved_policy_acts_as_the_network_does_and_resumes(trained, tmp_path):
    _, policy = trained
    run = PpoRun(lambda: make_training_env("TouchSmell-v0", HAND, False), 1, dict(policy.header), policy)
    inputs = policy.arrays["mean"] + np.random.default_rng(0).normal(0, 0.01, policy.arrays["mean"].shape)
    wanted = run.model.predict(run.env.normalize_obs(inputs), deterministic=True)[0]
    assert policy(inputs).clip(-1, 1) == pytest.approx(wanted, abs=1e-4) and np.abs(wanted).max() > 0.01
    policy.save(tmp_path / "policy.npz")
    with pytest.raises(InputError, match="duration"):
        train("TouchSmell-v0", tmp_path, decisions=1, **HAND)
    more = train("TouchSmell-v0", tmp_path, decisions=1, film=False, **{**HAND, "duration": 2.0})
    assert more.header["decisions"] == policy.header["decisions"] + 1024
    assert more.header["curve"][: len(policy.header["curve"])] == policy.header["curve"]
    assert np.corrcoef(*(each.arrays["action_net.weight"].ravel() for each in (more, policy)))[0, 1] > 0.8


@pytest.mark.slow
def test_a_trained_policy_fills_a_dataset_with_any_streams(trained, tmp_path):
    flags = ["--engine", "mujoco", "--duration", "0.2", "--streams", "gyro", "--episodes", "2", "--workers", "2"]
    assert main(["generate", "TouchSmell-v0", "--policy", str(trained[0]), "--out", str(tmp_path), *flags]) == 0
    assert polysense.open_dataset(tmp_path)[0].actions.shape == (10, 14)


@pytest.mark.slow
def test_the_command_trains_to_identify_in_two_processes(tmp_path, capsys):
    flags = [
        "--identify",
        "--minutes",
        "0.001",
        "--workers",
        "2",
        "--episodes",
        "2",
        "--streams",
        "smell",
        "--duration",
        "0.3",
    ]
    assert main(["train", "TouchSmell-v0", "--out", str(tmp_path), *flags]) == 0
    assert "random: a mean return" in capsys.readouterr().out
    assert load_policy(tmp_path).arrays["action_net.bias"].shape == (14 + 1 + 11,)


@pytest.mark.slow
def test_a_policy_of_format_1_still_acts_and_a_pickle_is_refused(tmp_path):
    stored = Path(__file__).parents[1] / "stored" / "policy-1.npz"
    ours, random = (
        evaluate("OdorSearch-v0", each, 4, engine="mujoco", duration=40)["return"].to_numpy()
        for each in (stored, RandomAgent)
    )
    assert ours.mean() > random.mean() + 1
    (tmp_path / "policy.npz").write_bytes(pickle.dumps({"header": 1}))
    with pytest.raises(InputError, match="not a policy"):
        load_policy(tmp_path)


def test_the_window_shows_the_scene_and_each_stream_until_it_is_closed():
    streams = ["touch", "smell", "sound", "camera"]
    env = hand(streams=streams, render_mode="human")
    plain = hand(streams=streams)
    env.reset(seed=0), plain.reset(seed=0)
    first = pygame.surfarray.array3d(pygame.display.get_surface())
    for _ in range(6):
        seen = env.step(np.ones(14, np.float32))[0]
        wanted = plain.step(np.ones(14, np.float32))[0]
    shown = pygame.surfarray.array3d(pygame.display.get_surface())
    assert shown.shape == (612 + 2 * 240, 480, 3) and env.render() is None and (seen["sound"] == wanted["sound"]).all()
    for part in (np.s_[:612, 20:], np.s_[612:852, 180:320], np.s_[612:852, 340:], np.s_[852:, 20:160]):
        assert (shown[part] != first[part]).any()
    pygame.event.post(pygame.event.Event(pygame.QUIT))
    env.step(np.ones(14, np.float32))
    assert not pygame.display.get_init() and env.step(np.ones(14, np.float32))[4]["time"] == pytest.approx(0.16)
    env.close()
