"""The observation wrappers, and the identification task."""

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env

from polysense import InputError
from polysense.core.signals.features import log_mel
from polysense.learning import History, Identify, LogMel, Scaled, SmallImages
from tests.learning.rig import hand


@pytest.mark.parametrize("frequency", [300, 2000, 9000])
def test_a_tone_falls_in_its_mel_band_with_its_own_power(frequency):
    tone = 0.2 * np.sin(2 * np.pi * frequency * np.arange(4410) / 44_100)
    (levels,) = log_mel(tone[:, None], 44_100, 32)
    place = 33 * np.log10(1 + frequency / 700) / np.log10(1 + 22_050 / 700) - 1
    assert abs(levels.argmax() - place) <= 0.6 and (10 ** (levels / 10)).sum() == pytest.approx(0.02, rel=0.02)


def test_wrappers_give_what_their_spaces_say_and_suit_stable_baselines():
    def made():
        return hand(streams=["touch", "smell", "sound", "camera", "depth", "mask", "joints"])

    env = Scaled(SmallImages(LogMel(made(), 16), 64))
    raw = made()
    seen = env.reset(seed=1)[0]
    given = raw.reset(seed=1)[0]
    assert seen in env.observation_space and seen["sound"].shape == (1, 16) and seen["camera"].shape == (64, 64, 3)
    assert seen["camera"].mean() == pytest.approx(given["camera"].mean(), abs=0.5)
    assert seen["smell"] == pytest.approx(np.tanh(np.log(given["smell"])), abs=1e-6)
    with pytest.warns(UserWarning, match="unconventional shape"):
        check_env(env)
    PPO("MultiInputPolicy", env, n_steps=8, batch_size=8, n_epochs=1, device="cpu").learn(8)
    stacked = History(Scaled(hand()), 3)
    first = stacked.reset(seed=0)[0]["joints"]
    second = stacked.step(np.ones(14, np.float32))[0]["joints"]
    assert first.shape == (3, 14) and (second[:2] == first[1:]).all() and (second[2] != first[2]).any()
    with pytest.raises(InputError, match="last"):
        Scaled(stacked)


def test_a_skin_is_resized_and_scaled_finger_by_finger():
    env = Scaled(SmallImages(gym.make("polysense/SkinGrasp-v0", engine="mujoco", streams=["skin"]), 20))
    skin = env.reset(seed=0)[0]["skin"]
    assert skin.shape == (9, 20, 20) and np.abs(skin).max() < 0.05


@pytest.mark.parametrize(
    ("wait", "answer", "expected_return"), [(0, 0, 0.98), (10, 0, 0.78), (10, 1, -0.22), (99, 0, 0.5)]
)
def test_identifying_pays_for_time_and_must_answer_at_the_end(wait, answer, expected_return):
    env = Identify(hand(), cost=1.0)
    total = 0.0
    done = False
    steps = 0
    env.reset(seed=0, options={"object": "orange"})
    while not done:
        _, reward, done, _, info = env.step(np.r_[np.zeros(14), float(steps >= wait), np.eye(2)[answer]])
        total = total + reward
        steps = steps + 1
    assert total == pytest.approx(expected_return) and (info["answer"], info["is_success"]) == (
        env.classes[answer],
        not answer,
    )
