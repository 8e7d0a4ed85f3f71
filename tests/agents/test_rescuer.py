"""The rescuer at work on whole piles, and its shipped classifier."""

import gymnasium as gym
import numpy as np
import pytest

import polysense
from polysense.agents.rescuer import training
from polysense.agents.rescuer.agent import READS
from polysense.agents.rescuer.site import CELL_CENTRES, CLASSES
from polysense.envs.star_nose.rubble.cover import sample_outline
from polysense.experiments.star_nose import rescues
from polysense.recognition.star_nose.samples import concatenate_samples


@pytest.mark.slow
def test_the_rescuer_frees_people_and_knows_how_deep_they_lie():
    runs = [rescues.run_rescue(rescues.Setting("mujoco"), 1, number) for number in range(3)]
    figures = rescues.summarise_rescues(runs)
    assert figures["success, %"].value > 60
    assert figures["false all-clears, %"].value == 0
    assert figures["its correlation with the truth"].value > 0.6
    assert figures["of those, carried off"].value >= 1


@pytest.mark.slow
def test_the_rescuer_reports_an_empty_pile():
    info = rescues.run_rescue(rescues.Setting("mujoco", person=False, variant="easy"), 1, 0).info
    assert info["is_success"]
    assert not info["person_present"]


@pytest.mark.slow
def test_the_shipped_model_names_what_fresh_fingers_touch():
    samples, labels = zip(
        *(each for seed in range(1, 6) for each in training.survey_scene(seed, "validation")), strict=True
    )
    said = polysense.recognition.load_model(training.MODEL).predict(concatenate_samples(list(samples)))
    assert {"person", "debris", "clothes"} <= set(labels) <= set(CLASSES)
    assert np.mean(said == labels) > 0.7


def test_the_rescuer_maps_the_top_of_a_bare_limb_by_probing():
    scene = {"burial": 0, "pieces": 0, "beside": 0, "decoys": 0}
    env = gym.make("polysense/RubbleRescue-v0", objects=["leg"], streams=READS, scene=scene).unwrapped
    observation, _ = env.reset(seed=0)
    agent = polysense.agents.scripted(env)
    while agent.site.probed.sum() < 12:
        observation, *_ = env.step(agent.act(observation))
    limb = env.world.scene.body(0)
    top, _ = sample_outline(env.object, env.world.poses[limb])
    touched = agent.site.class_probabilities.any(2)
    assert touched.any()
    for centre, height in zip(CELL_CENTRES[touched], agent.site.heights[touched], strict=True):
        under_fingertip = np.linalg.norm(top[:, :2] - centre, axis=1) < 0.02
        assert height == pytest.approx(top[under_fingertip, 2].max(), abs=0.02)
