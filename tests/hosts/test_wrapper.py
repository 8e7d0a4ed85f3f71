"""AddSenses round environments that know nothing of polysense."""

import copy

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import polysense as ps
from tests.hosts.scenes import MOTOR, PRESS, build

SENSORS = {"joints": ps.Encoders(transducer=ps.Transducer(noise=0.01)), "wrench": ps.ForceTorque("finger")}


class Simulation:
    def __init__(self, half_size):
        self.model, self.state = build(PRESS.replace("0.02 0.02 0.02", f"0.02 0.02 {half_size}"), MOTOR)


class RebuiltPress(gym.Env):
    """Draws a new cube and compiles a new model at each reset, and settles it with steps of its own."""

    dt = 0.02
    action_space = gym.spaces.Box(-1, 1, (1,))
    observation_space = gym.spaces.Box(-np.inf, np.inf, (8,), np.float64)

    def __init__(self):
        self._sim = Simulation(0.02)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.half_size = self.np_random.uniform(0.015, 0.02)
        self._sim = Simulation(self.half_size)
        mujoco.mj_step(self._sim.model, self._sim.state, 7)
        return self._sim.state.qpos.copy(), {}

    def step(self, action):
        self._sim.state.ctrl[:] = action
        mujoco.mj_step(self._sim.model, self._sim.state, nstep=10)
        return self._sim.state.qpos.copy(), -self._sim.state.qpos[-1], False, False, {"is_success": True}


def play(env, seed, steps=20):
    env.action_space.seed(seed)
    return [env.reset(seed=seed)[0], *(env.step(env.action_space.sample())[0] for _ in range(steps))]


def test_gymnasiums_checker_accepts_it():
    with pytest.warns(UserWarning, match="unwrapped|infinity|spec"):
        check_env(ps.AddSenses(RebuiltPress(), SENSORS), skip_render_check=True)


def test_a_rebuilt_model_is_followed():
    env = ps.AddSenses(RebuiltPress(), SENSORS, materials={"cube": "steel"})
    for seed in range(2):
        env.reset(seed=seed)
        cube = env.senses.state.layout.solids[1]
        assert (cube.shape.extents[2], cube.material.name) == (pytest.approx(2 * env.unwrapped.half_size), "steel")
        for _ in range(40):
            observation, *_, info = env.step([-1.0])
        assert observation["wrench"][2] == pytest.approx(1.981, rel=0.01)
        assert info["time"] == 0.8


def test_a_plain_loop_follows_a_rebuilt_model_unasked():
    env = RebuiltPress()
    senses = ps.Senses(ps.attach(env), SENSORS)
    env.reset(seed=0)
    periods = []
    for _ in range(40):
        env.step([-1.0])
        periods.append(senses.update())
    assert periods == [0] + [1] * 39
    assert senses.read()["wrench"][2] == pytest.approx(1.981, rel=0.01)


@pytest.mark.parametrize(
    ("name", "body"), [("Pusher-v5", "r_wrist_roll_link"), ("Ant-v5", "torso"), ("Hopper-v5", "foot")]
)
def test_gymnasiums_own_environments_run_bit_for_bit(name, body):
    alone = play(gym.make(name), 3)
    env = ps.AddSenses(gym.make(name), {"wrench": ps.ForceTorque(body, compensated=False), "gyro": ps.Gyroscope(body)})
    sensed = play(env, 3)
    assert np.array([each["observation"] for each in sensed]).tobytes() == np.array(alone).tobytes()
    assert np.std([each["gyro"] for each in sensed]) > 0.05
    assert sensed[-1] in env.observation_space
    assert np.array_equal(play(gym.make(env.spec), 3)[-1]["gyro"], sensed[-1]["gyro"])


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_each_slot_of_a_vector_environment_equals_a_single_one(mode):
    def wrap(env):
        return ps.AddSenses(env, lambda host: {"gyro": ps.Gyroscope(host.names[1])})

    envs = gym.make_vec("Hopper-v5", 2, mode, wrappers=[wrap], max_episode_steps=3)
    envs.reset(seed=5)
    batches = [envs.step(np.ones((2, 3), np.float32))[0]["gyro"] for _ in range(6)]
    envs.close()
    for slot in range(2):
        env = gym.wrappers.Autoreset(wrap(gym.make("Hopper-v5", max_episode_steps=3)))
        env.reset(seed=5 + slot)
        for batch in batches:
            assert np.array_equal(env.step(np.ones(3, np.float32))[0]["gyro"], batch[slot])


def test_a_copy_senses_its_own_simulation():
    env = ps.AddSenses(RebuiltPress(), SENSORS)
    expected = play(env, 0)[-1]
    assert np.array_equal(play(copy.deepcopy(env), 0)[-1]["joints"], expected["joints"])
    assert env.senses.update() == 0


def test_episodes_are_recorded_with_actions_rewards_and_the_environments_own_observation(tmp_path):
    env = ps.AddSenses(RebuiltPress(), SENSORS)
    with env.record(tmp_path, "cube", split="test"):
        with pytest.raises(ps.PolysenseError, match="call reset"):
            env.step([0.0])
        played = [play(env, seed, 5) for seed in range(2)]
    dataset = ps.open_dataset(tmp_path)
    assert dataset.table.select(["split", "success"]).to_pylist() == [{"split": "test", "success": True}] * 2
    for episode, observations in zip(dataset, played, strict=True):
        for name in ("observation", "joints"):
            assert np.array_equal(episode[name].values, [each[name] for each in observations])
        assert episode.rewards.tolist() == [-each["observation"][-1] for each in observations[1:]]
        assert episode.actions.shape == (5, 1)


class Repeated(gym.Wrapper):
    def step(self, action):
        self.env.step(action)
        return self.env.step(action)


def test_samples_are_not_dropped_under_a_wrapper_that_repeats_actions():
    with pytest.raises(ps.PolysenseError, match="lasted 2 periods"):
        play(ps.AddSenses(Repeated(RebuiltPress()), SENSORS), 0)
    assert len(play(ps.AddSenses(Repeated(RebuiltPress()), SENSORS, rate=25), 0)) == 21


def test_the_period_is_found_on_an_environment_within_another():
    class Maze(gym.Env):
        def __init__(self):
            self.walker = gym.make("Ant-v5").unwrapped

    assert ps.attach(Maze()).control_period == 0.05


def test_record_takes_it_as_it_takes_a_rig(tmp_path):
    env = gym.wrappers.TimeLimit(RebuiltPress(), 4)
    env = ps.AddSenses(env, SENSORS)
    dataset = ps.record(env, tmp_path, "cube", trials=2, day="2026-03-01", policy=lambda observation: [-0.5])
    assert [episode.actions.tolist() for episode in dataset] == [[[-0.5]] * 4] * 2
    assert dataset.table["day"].to_pylist() == ["2026-03-01"] * 2
    with pytest.raises(ps.InputError, match="needs a policy"):
        ps.record(env, tmp_path, "cube")


def test_mistakes_are_named():
    with pytest.raises(ps.InputError, match="already has observation"):
        ps.AddSenses(RebuiltPress(), {"observation": ps.Encoders()})
    with pytest.raises(ps.InputError, match="found no MuJoCo data or PyBullet client in CartPoleEnv"):
        ps.AddSenses(gym.make("CartPole-v1"), SENSORS)
    with pytest.raises(ps.InputError, match="need no attaching"):
        ps.AddSenses(gym.make("polysense/OdorSearch-v0"), SENSORS)
    with pytest.raises(ps.InputError, match="make_vec among the wrappers"):
        ps.AddSenses(gym.make_vec("Hopper-v5", 2), SENSORS)
    env = RebuiltPress()
    env._twin = Simulation(0.02)
    with pytest.raises(ps.InputError, match=r"several simulations, at _sim\.state and _twin\.state"):
        ps.attach(env)
