"""Run where dm_control and the wheel are installed."""

import numpy as np
import pytest
from dm_control import manipulation, suite

import polysense as ps
from tests.hosts.scenes import check_example


@pytest.mark.parametrize("name", ["dm_control_finger", "mujoco_loop"])
def test_the_example(name, tmp_path):
    check_example(name, tmp_path)


@pytest.mark.parametrize(
    "load",
    [
        lambda: suite.load("walker", "walk", task_kwargs={"random": 0}),
        lambda: suite.load("cartpole", "swingup", task_kwargs={"random": 0}),  # by Runge-Kutta
        lambda: manipulation.load("lift_brick_features", seed=0),  # compiled again at each reset
    ],
)
def test_the_trajectory_is_the_same_bit_for_bit(load):
    trajectories = []
    for add_senses in (False, True):
        env = load()
        env.reset()
        if add_senses:
            host = ps.attach(env)
            moving = next(body.name for body in host.layout.bodies if body.is_tangible and body.mobility != "fixed")
            senses = ps.Senses(host, {"sound": ps.ContactMicrophones([ps.Mount(moving)]), "joints": ps.Encoders()})
        states = []
        for _ in range(2):
            env.reset()
            if add_senses:
                senses.reset()
            for action in np.random.default_rng(0).uniform(-1, 1, (30, *env.action_spec().shape)):
                env.step(action * env.action_spec().maximum)
                states.append(env.physics.data.qpos.copy())
                assert not add_senses or senses.update() == 1
        trajectories.append(np.array(states))
    assert trajectories[0].tobytes() == trajectories[1].tobytes()
    positions = [env.physics.named.data.qpos[name][0] for name in senses.specs["joints"].channels]
    assert senses.read()["joints"] == pytest.approx(positions, abs=1e-5)


def test_a_standing_walkers_feet_bear_its_weight():
    env = suite.load("walker", "stand", task_kwargs={"random": 0})
    env.reset()
    with env.physics.reset_context():
        env.physics.data.qpos[:] = 0
        env.physics.model.jnt_stiffness[3:] = 2000
    host = ps.attach(env)
    soles = [ps.lay_skin(host, foot, (0, 0, -1), (16, 8)) for foot in ("left_foot", "right_foot")]
    senses = ps.Senses(host, {"touch": ps.Skin(soles)})
    for _ in range(40):
        env.step(np.zeros(6))
        senses.update()
    felt = sum(
        1e3 * (taxels * sole.cell_areas).sum() for taxels, sole in zip(senses.read()["touch"], soles, strict=True)
    )
    assert felt == pytest.approx(9.81 * env.physics.model.body_mass.sum(), rel=0.02)
