"""Whole rescues, with the truth kept beside what the rescuer estimated."""

import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from polysense import agents
from polysense.agents.rescuer.agent import READS
from polysense.agents.rescuer.site import DEBRIS, PERSON
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.core.drawing import draw_text
from polysense.core.images import resize_area
from polysense.datasets.generation.job import make_env
from polysense.envs.star_nose.rubble.cover import Burial
from polysense.viewer.reports.estimates import Estimate, estimate_mean, estimate_proportion
from polysense.viewer.reports.report import GREY, VERMILION, Report

FRAME_INTERVAL = 0.5  # s of simulation between a video's frames
PLAYBACK_SPEED = 8
VIDEO_SIZE = (512, 384)  # pixels: width and height
CAPTION_FONT_SIZE = 14  # pixels
CAPTION_HEIGHT = 26  # pixels
MIN_CARRY_TIME = 0.4  # s that a piece must touch nothing but the hand, to count as carried


class Setting(NamedTuple):
    """The conditions of a rescue.

    Attributes:
        engine: The physics engine's name.
        person: Whether anybody is under the rubble.
        without: A stream that the rescuer is denied.
        random: Take random actions in place of the rescuer's.
        variant: The environment's difficulty.
    """

    engine: str = "mujoco"
    person: bool = True
    without: str | None = None
    random: bool = False
    variant: str = "normal"


SETTINGS = {
    "MuJoCo": Setting(),
    "PyBullet": Setting("pybullet"),
    "MuJoCo, nobody there": Setting(person=False),
    "MuJoCo, with no smell": Setting(without="smell"),
    "MuJoCo, with no touch": Setting(without="touch"),
    "MuJoCo, random actions": Setting(random=True),
}


class BurialHistory(NamedTuple):
    """The rescuer's estimates, before each grasp and at its report. Each field is (estimates,).

    Attributes:
        times: Seconds.
        true: The burial degree, from 0 to 1.
        estimated: The rescuer's estimate of it.
        debris_share: The mean class vector's component for debris.
        person_share: Its component for a person.
    """

    times: Array
    true: Array
    estimated: Array
    debris_share: Array
    person_share: Array


class Rescue(NamedTuple):
    """One episode.

    Attributes:
        info: The last step's `info`.
        burial: The estimates of the burial degree.
        pieces: How many pieces of debris lay on the person at first.
        carried: How many of those the hand had in the air.
        video: An animated WebP, or nothing if none was recorded.
    """

    info: dict[str, Any]
    burial: BurialHistory
    pieces: int
    carried: int
    video: bytes


def run_rescue(setting: Setting, seed: int, number: int, record_video: bool = False) -> Rescue:
    """Run the shipped rescuer on one scene of test instances.

    Args:
        setting: The conditions. Every setting with a person meets the same scenes.
        seed: Of all the scenes.
        number: Which scene.
        record_video: Whether to render it.

    Returns:
        What happened.
    """
    arguments = {
        "engine": setting.engine,
        "streams": [name for name in READS if name != setting.without],
        "split": "test",
        "variant": setting.variant,
        "render_mode": "rgb_array",
    }
    env = make_env("RubbleRescue-v0", arguments)
    seed = seeding.derive("rescue", seed, number)
    buried = ("arm", "leg")[number % 2] if setting.person else "nobody"
    observation, info = env.reset(seed=seed, options={"object": buried})
    agent: Any = agents.scripted(env, seed)
    rng = seeding.generator(seed, "random")
    world = env.world
    assert world is not None
    measure_burial = Burial(world, world.scene.body(0))
    pieces = measure_burial.lying()
    link_count = len(world.scene.robot.links)

    carry_times = np.zeros(len(pieces))
    estimates = []
    frames = []
    previous_phase = None
    while "is_success" not in info:
        action = rng.uniform(-1, 1, len(env.actions.names)) if setting.random else agent.act(observation)
        observation, *_, info = env.step(action)
        if agent.phase == "carry":
            forces = world.forces[pieces]
            touches_hand = forces[:, :link_count].any(axis=1)
            touches_other = forces[:, link_count:].any(axis=1)
            carry_times += env.dt * (touches_hand & ~touches_other)
        if agent.phase != previous_phase and agent.phase in ("grasp", "report"):
            shares = agent.site.compute_class_shares()
            estimates.append((info["time"], measure_burial(), agent.burial, shares[DEBRIS], shares[PERSON]))
        previous_phase = agent.phase
        if record_video and world.tick % round(FRAME_INTERVAL / env.dt) == 0:
            frames.append(_caption_frame(env.render(), info["time"], agent, measure_burial()))
    env.close()

    history = BurialHistory(*np.reshape(estimates, (-1, len(BurialHistory._fields))).T)
    carried = int((carry_times > MIN_CARRY_TIME).sum())
    return Rescue(info, history, len(pieces), carried, _encode_video(frames) if frames else b"")


def _caption_frame(image: Array, time: float, agent: Any, burial: float) -> Array:
    text = f"{time:3.0f} s  {agent.phase:6}  buried {burial:.0%}"
    if agent.burial is not None:
        text += f", estimated {agent.burial:.0%}"
    image = resize_area(image, *VIDEO_SIZE)
    image[-CAPTION_HEIGHT:] //= 3
    origin = (8, VIDEO_SIZE[1] - 8)
    return draw_text(image, text, origin, CAPTION_FONT_SIZE, (255, 255, 255))


def _encode_video(frames: list[Array]) -> bytes:
    from PIL import Image

    first, *rest = map(Image.fromarray, frames)
    milliseconds = 1000 * FRAME_INTERVAL / PLAYBACK_SPEED
    file = io.BytesIO()
    first.save(file, "webp", save_all=True, append_images=rest, duration=milliseconds, quality=55, method=2)
    return file.getvalue()


def summarise_rescues(runs: Sequence[Rescue]) -> dict[str, Estimate]:
    """Compute the rates and means of some rescues.

    Args:
        runs: Rescues with one setting.

    Returns:
        Estimates by metric. With nobody under the rubble there are only the success rate and the time.
    """

    def collect_info(key: str) -> Array:
        return np.array([run.info[key] for run in runs])

    summary = {
        "success, %": estimate_proportion(collect_info("is_success")),
        "seconds": estimate_mean([collect_info("time")]),
    }
    if not runs[0].info["person_present"]:
        return summary
    summary["false all-clears, %"] = estimate_proportion(collect_info("report") < 0)
    summary["harmed, %"] = estimate_proportion(collect_info("harmed"))
    summary["pieces on the person"] = estimate_mean([np.array([run.pieces for run in runs])])
    summary["of those, carried off"] = estimate_mean([np.array([run.carried for run in runs])])

    histories = [run.burial for run in runs if len(run.burial.times) > 1]
    if histories:
        errors = np.array([np.abs(history.true - history.estimated).mean() for history in histories])
        summary["error in the burial degree, points"] = estimate_mean([errors], scale=100)
        true, estimated = _pool_estimates(histories)
        if true.std() and estimated.std():
            summary["its correlation with the truth"] = Estimate.exact(float(np.corrcoef(true, estimated)[0, 1]))
    return summary


def _pool_estimates(histories: list[BurialHistory]) -> tuple[Array, Array]:
    """Every true burial degree, and every estimate."""
    true = np.concatenate([history.true for history in histories])
    estimated = np.concatenate([history.estimated for history in histories])
    return true, estimated


def report_rescues(report: Report, runs: dict[str, list[Rescue]]) -> None:
    """Add the video of one rescue, each setting's rates, and Figure 4j.

    Args:
        report: The report to add to.
        runs: By the setting's name. The very first must have a video.
    """
    first_setting = next(iter(runs.values()))
    report.add_section(
        "Rescues",
        f"The shipped rescuer, on {len(first_setting)} piles over test instances, in the dark. The paper shows single "
        "rescues and gives no rate. Pieces that were not carried off slid away as they were felt or gripped, or were "
        "dragged.",
    )
    caption = f"The first rescue, lit for the viewer, at {PLAYBACK_SPEED} times its speed."
    report.add_image(caption, first_setting[0].video, "webp")
    for name, setting_runs in runs.items():
        for metric, estimate in summarise_rescues(setting_runs).items():
            report.add_result(f"Rescue, {name}: {metric}", "simulated", estimate)
    _plot_burial(report, [run.burial for run in first_setting])


def _plot_burial(report: Report, histories: list[BurialHistory]) -> None:
    first = histories[0]
    caption = "Figure 4j: the rescue in the video, before each grasp; and every estimate in every rescue."
    with report.add_figure(caption, columns=3) as (classes, burial, scatter):
        shares = {
            "Person": first.person_share,
            "Clothes or mouse": 1 - first.person_share - first.debris_share,
            "Debris": first.debris_share,
        }
        classes.stackplot(
            first.times, *shares.values(), labels=shares, colors=[VERMILION, "#56b4e9", GREY], step="post"
        )
        classes.set(xlabel="Seconds", ylabel="Mean class vector", ylim=(0, 1))
        classes.legend(loc="lower right")

        burial.plot(first.times, 100 * first.true, "o-", label="True", ms=3)
        burial.plot(first.times, 100 * first.estimated, "s--", label="From the class vectors", ms=3)
        burial.set(xlabel="Seconds", ylabel="Burial degree, %", ylim=(-3, 103))
        burial.legend(frameon=False)

        true, estimated = _pool_estimates(histories)
        scatter.scatter(100 * true, 100 * estimated, s=8, alpha=0.6)
        scatter.plot([0, 100], [0, 100], "k:", lw=1)
        scatter.set(xlabel="True burial degree, %", ylabel="Estimate, %")
