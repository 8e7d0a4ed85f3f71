"""Real motors, against twins of the UR5, the Allegro and the NAO."""

import time

import numpy as np
import pytest

import polysense
from polysense import DeviceError, drivers
from polysense.assets.robots.star_nose.rescue_robot import arm_angles
from tests.test_drivers import broken_and_mended
from tests.twins import twin, until

# These run on the wall clock, and the guards rightly trip when a busy machine stalls a twin.
pytestmark = pytest.mark.flaky(reruns=2, reruns_delay=5)


@pytest.fixture(scope="module", params=["RubbleRescue-v0", "NaoExplore-v0"])
def robot(request, tmp_path_factory):
    streams = "joints,wrist_force,smell" if request.param.startswith("Rubble") else "joints,currents,camera"
    with twin(request.param, tmp_path_factory.mktemp("twin"), "--streams", streams) as served:
        yield served


def towards(env, joints, change):
    """The action for the first joint and the last one but one to move by `change`; and those targets."""
    targets = np.resize(joints.astype(float), len(env.actions.names)) * (
        np.arange(len(env.actions.names)) < len(joints)
    )
    targets[[0, len(joints) - 2]] += change
    return env.actions.action(targets), targets[: len(joints)]


def resting(robot):
    """Where the joints are, by another connection, once it is sure that they have stopped."""
    time.sleep(0.4)
    with robot.env("joints") as env:
        before = env.reset()[0]["joints"]
        after = until(env, lambda observation, info: info["time"] > 0.4 and info["valid"]["joints"])[0]["joints"]
    assert after == pytest.approx(before, abs=0.02)
    return after


def test_unarmed_motors_do_not_move_and_the_simulated_robot_follows_them(robot):
    extra = "smell" if robot.rig.startswith("Rubble") else "mask"
    with robot.env("joints", extra, sources={}) as env:
        start = env.reset(seed=0)[0]["joints"]
        observation, info = until(env, lambda observation, info: info["time"] > 0.6, towards(env, start, 0.5)[0])
        assert observation["joints"] == pytest.approx(start, abs=0.02) and not info["reward_available"]
        assert env.world.joints[-1, 0, env.rig.robot.driven] == pytest.approx(start, abs=0.08)


def test_armed_motors_start_where_they_are_keep_their_speed_and_never_jump_at_a_reset(robot):
    with robot.env("joints") as env:
        env.motors.arm()
        start, seen = env.reset()[0]["joints"], []
        action, goal = towards(env, start, 0.5)

        def there(observation, info):
            seen.append(observation["joints"][0])
            return np.abs(observation["joints"] - goal).max() < 0.07

        until(env, there, action)
        top = 0.25 * env.rig.robot.joints[0].speed * env.dt
        assert (np.array(seen) - start[0] <= top * (1 + np.arange(len(seen))) + 0.01).all()
        env.step(towards(env, goal, -0.5)[0])
        assert env.reset()[0]["joints"] == pytest.approx(goal, abs=0.15)
        time.sleep(0.8)  # a pause after a reset is not a stall
        until(
            env, lambda observation, info: np.abs(observation["joints"] - start).max() < 0.07, towards(env, start, 0)[0]
        )


@pytest.mark.parametrize("way", ["stalled caller", "bad action", "interrupt", "stale feedback"])
def test_they_stop(robot, way, monkeypatch):
    device = "ur5" if robot.rig.startswith("Rubble") else "nao"
    with robot.env("joints") as env:
        env.motors = drivers.Motors(
            *env.motors.drives, armed=True, speed=0.3 / env.rig.robot.joints[0].speed, stale=0.5
        )
        env.motors.fit(env.rig.robot, env.dt)
        start = env.reset()[0]["joints"]
        action = towards(env, start, np.array([1.5, 0]) * (-1) ** (start[0] > env.rig.robot.joints[0].home))[0]
        until(env, lambda observation, info: abs(observation["joints"][0] - start[0]) > 0.05, action)
        if way == "stalled caller":
            time.sleep(0.6)
        elif way == "stale feedback":
            robot.order(f"stall {device}")
        else:
            with monkeypatch.context() as patch, pytest.raises((polysense.InputError, KeyboardInterrupt)):
                patch.setattr(env.suite.pacer, "wait", lambda due: (_ for _ in ()).throw(KeyboardInterrupt))
                env.step(action * (np.nan if way == "bad action" else 1))
        cause = {"stalled caller": "no step came", "bad action": "InputError", "interrupt": "Interrupt"}.get(
            way, "stale"
        )
        try:
            with pytest.raises(DeviceError, match=cause):
                until(env, lambda observation, info: False, action)
        finally:
            robot.order(f"mend {device}")
        assert not env.motors.armed
    assert abs(resting(robot)[0] - start[0]) < 0.45


def test_streams_come_back_after_a_break(robot):
    stream, device = ("wrist_force", "ur5") if robot.rig.startswith("Rubble") else ("currents", "nao")
    with robot.env(stream) as env:
        broken_and_mended(robot, env, stream, device, ["stall", "garble", "unplug"])
    stream, device = ("joints", "allegro") if robot.rig.startswith("Rubble") else ("camera", "nao")
    with robot.env(stream) as env:
        broken_and_mended(robot, env, stream, device, ["garble", "unplug"])
        assert env.reset()[0][stream].std() > 0.5


def test_too_much_force_stops_the_arm(tmp_path):
    with (
        twin("RubbleRescue-v0", tmp_path, "--streams", "joints,wrist_force") as served,
        served.env("joints", "wrist_force") as env,
    ):
        env.motors.arm()
        env.motors.drives[0].force = 15.0
        start = env.reset()[0]["joints"]
        with pytest.raises(DeviceError, match="limit of force"):
            until(
                env,
                lambda observation, info: False,
                env.actions.action(np.r_[arm_angles((0.38, -0.38, -0.12, 0)), start[6:], 0]),
            )
        assert (
            until(env.reset() and env, lambda observation, info: info["valid"]["wrist_force"])[0]["wrist_force"][2] < -5
        )
