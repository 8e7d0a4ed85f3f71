"""What skin and a contact microphone add to a host's own step: `make bench-hosts`.

It needs Gymnasium-Robotics and robosuite, so it runs in an environment of its own.
"""

import platform
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gymnasium as gym
import gymnasium_robotics  # noqa: F401 - registers its environments
import mujoco
import numpy as np
import robosuite
from robosuite.wrappers import GymWrapper

import polysense as ps
from polysense.core.arrays import Array
from validation.figures import format_table, write_figures

TARGET = 1.5  # times the host's own step
EPISODES = 9
TAXELS = (16, 16)  # on each of two fingers
GRASP = [(0.08, False)] * 12 + [(0.0, False)] * 13 + [(0.0, True)] * 10 + [(0.03, True)] * 15  # m above, and closed
Policy = Callable[[gym.Env[Any, Any]], Iterator[Array]]


def make_fetch() -> gym.Env[Any, Any]:
    """Gymnasium-Robotics' Fetch."""
    return gym.make("FetchPickAndPlace-v4")


def make_lift() -> gym.Env[Any, Any]:
    """robosuite's Lift, with a Panda."""
    return GymWrapper(
        robosuite.make("Lift", robots="Panda", has_offscreen_renderer=False, use_camera_obs=False, seed=0)
    )


def make_sensors(fingers: dict[str, tuple[int, int, int]], palm: str, host: ps.Host) -> dict[str, ps.Sensor]:
    """Skin on each finger, and a contact microphone.

    Args:
        fingers: By body: the direction that its pad faces.
        palm: The body that the microphone is on.
        host: The attached environment.
    """
    pads = [ps.lay_skin(host, finger, facing, TAXELS) for finger, facing in fingers.items()]
    return {"touch": ps.Skin(pads), "sound": ps.ContactMicrophones([ps.Mount(palm)])}


def _grasp_with_fetch(env: Any) -> Iterator[Array]:
    data = env.unwrapped.data
    for height, closed in GRASP:
        towards = data.site("object0").xpos - data.site("robot0:grip").xpos + (0, 0, height)
        yield np.append(8 * towards, -1 if closed else 1)


def _grasp_with_panda(env: Any) -> Iterator[Array]:
    data = env.unwrapped.sim.data
    for height, closed in GRASP:
        towards = data.get_body_xpos("cube_main") - data.get_site_xpos("gripper0_right_grip_site") + (0, 0, height)
        yield np.r_[20 * towards, 0, 0, 0, 1 if closed else -1]


def _act_at_random(env: Any) -> Iterator[Array]:
    yield from np.random.default_rng(0).uniform(-1, 1, (len(GRASP), *env.action_space.shape))


def _time_episode(env: gym.Env[Any, Any], policy: Policy, seed: int) -> tuple[float, float, float]:
    """The seconds of the reset and of a mean step, and the share of steps in which the skin was pressed."""
    started = time.perf_counter()
    env.reset(seed=seed)
    reset = time.perf_counter() - started
    stepping = 0.0
    pressed = 0
    for action in policy(env):
        started = time.perf_counter()
        observation, *_ = env.step(action)
        stepping += time.perf_counter() - started
        pressed += isinstance(env, ps.AddSenses) and observation["touch"].any()
    return reset, stepping / len(GRASP), pressed / len(GRASP)


def main() -> None:
    """Time each host alone and with the senses, an episode of each in turn, and write the table."""
    fetch_fingers = {"robot0:l_gripper_finger_link": (0, 1, 0), "robot0:r_gripper_finger_link": (0, -1, 0)}
    panda_fingers = {"gripper0_right_finger_joint1_tip": (0, -1, 0), "gripper0_right_finger_joint2_tip": (0, 1, 0)}
    hosts = [
        ("`FetchPickAndPlace-v4`", make_fetch, fetch_fingers, "robot0:gripper_link", _grasp_with_fetch),
        ("robosuite's `Lift`", make_lift, panda_fingers, "gripper0_right_right_gripper", _grasp_with_panda),
    ]
    rows = []
    for name, make, fingers, palm, grasp in hosts:
        envs = (make(), ps.AddSenses(make(), partial(make_sensors, fingers, palm)))
        for actions, policy in (("A scripted grasp", grasp), ("Random", _act_at_random)):
            # The first episode compiles kernels and derives modes, and is left out.
            times = np.array([[_time_episode(env, policy, seed) for env in envs] for seed in range(EPISODES + 1)])[1:]
            (reset, step, _), (sensed_reset, sensed_step, pressed) = np.median(times, axis=0)
            ratio = np.median(times[:, 1, 1] / times[:, 0, 1])
            cells = [f"{pressed:.0%}", f"{1e3 * step:.2f}", f"{1e3 * sensed_step:.2f}", f"{ratio:.2f}"]
            verdict = "met" if ratio <= TARGET else "**missed**"
            rows.append([name, actions, *cells, verdict, f"{1e3 * reset:.0f}", f"{1e3 * sensed_reset:.0f}"])
    header = ["Host", "Actions", "Skin pressed", "Step alone, ms", "With senses, ms", "Ratio", f"At most {TARGET}"]
    table = format_table([*header, "Reset alone, ms", "With senses, ms"], rows)
    machine = f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
    method = (
        f"Medians of {EPISODES} episodes of {len(GRASP)} steps, on one core; {machine}, MuJoCo {mujoco.__version__}."
    )
    write_figures("docs/hosts.md", "host-speed", f"{table}\n\n{method}")


if __name__ == "__main__":
    main()
