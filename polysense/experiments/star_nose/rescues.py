"""Whole rescues, with the truth kept beside what the rescuer believed."""

import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from polysense import agents
from polysense.agents.rescuer.agent import READS
from polysense.agents.rescuer.site import DEBRIS, PERSON
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.datasets.generation.job import make_env
from polysense.envs.star_nose.rubble.cover import Burial
from polysense.viewer.reports.estimates import Estimate, estimate_mean, estimate_proportion
from polysense.viewer.reports.report import Report

FRAME, SPEED_UP = 0.5, 8  # s between a film's frames, and how much faster it plays
ALOFT = 0.4  # s that a piece must touch nothing but the hand, to count as carried


class Setting(NamedTuple):
    engine: str = "pybullet"
    person: bool = True
    without: str | None = None  # a stream
    random: bool = False
    variant: str = "normal"


class Rescue(NamedTuple):
    info: dict[str, Any]  # the last
    course: Array  # a row for each estimate: time, true burial, estimate, and the mean vectors of debris and person
    pieces: int  # that lay on the person at first
    carried: int  # of those, that the hand had in the air
    film: bytes


SETTINGS = {
    "PyBullet": Setting(),
    "MuJoCo": Setting("mujoco"),
    "MuJoCo, nobody there": Setting("mujoco", person=False),
    "MuJoCo, with no smell": Setting("mujoco", without="smell"),
    "MuJoCo, with no touch": Setting("mujoco", without="touch"),
    "MuJoCo, random actions": Setting("mujoco", random=True),
}


def run_rescue(setting: Setting, seed: int, number: int, filmed: bool = False) -> Rescue:
    """Scene `number`, of test instances. Every setting with a person meets the same scenes."""
    streams = [name for name in READS if name != setting.without]
    given = {"engine": setting.engine, "streams": streams, "split": "test", "variant": setting.variant}
    env, seed = (
        make_env("RubbleRescue-v0", {**given, "render_mode": "rgb_array"}),
        seeding.derive("rescue", seed, number),
    )
    observation, info = env.reset(
        seed=seed, options={"object": ("arm", "leg")[number % 2] if setting.person else "nobody"}
    )
    agent: Any = agents.scripted(env, seed)
    world, rng = env.world, seeding.generator(seed, "random")
    assert world is not None
    gauge, links = Burial(world, world.scene.body(0)), len(world.scene.robot.links)
    lying, course, frames, phase = gauge.lying(), [], [], None
    aloft = np.zeros(len(lying))
    while "is_success" not in info:
        action = rng.uniform(-1, 1, len(env.actions.names)) if setting.random else agent.act(observation)
        observation, *_, info = env.step(action)
        if agent.phase == "carry":
            loads = world.forces[lying]
            aloft += env.dt * (loads[:, :links].any(1) & ~loads[:, links:].any(1))
        if agent.phase != phase and (phase := agent.phase) in ("grasp", "report"):
            vectors = agent.site.compute_class_shares()
            course.append((info["time"], gauge(), agent.burial, vectors[DEBRIS], vectors[PERSON]))
        if filmed and world.tick % round(FRAME / env.dt) == 0:
            frames.append(_captioned(env.render(), info["time"], agent, gauge()))
    env.close()
    return Rescue(info, np.reshape(course, (-1, 5)), len(lying), int((aloft > ALOFT).sum()), _film(frames))


def _captioned(picture: Array, time: float, agent: Any, burial: float) -> Array:
    import cv2

    believed = "" if agent.burial is None else f", believed {agent.burial:.0%}"
    picture = cv2.resize(picture, (512, 384), interpolation=cv2.INTER_AREA)
    picture[-26:] //= 3
    text = f"{time:3.0f} s  {agent.phase:6}  buried {burial:.0%}{believed}"
    return cv2.putText(picture, text, (8, 376), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255), 1, cv2.LINE_AA)


def _film(frames: list[Array]) -> bytes:
    from PIL import Image

    file = io.BytesIO()
    if frames:
        first, *rest = map(Image.fromarray, frames)
        first.save(
            file, "webp", save_all=True, append_images=rest, duration=1000 * FRAME / SPEED_UP, quality=55, method=2
        )
    return file.getvalue()


def summarise_rescues(runs: Sequence[Rescue]) -> dict[str, Estimate]:
    def column(key: str) -> Array:
        return np.array([run.info[key] for run in runs])

    found = {"success, %": estimate_proportion(column("is_success")), "seconds": estimate_mean([column("time")])}
    if not runs[0].info["person_present"]:
        return found
    found |= {
        "false all-clears, %": estimate_proportion(column("report") < 0),
        "harmed, %": estimate_proportion(column("harmed")),
    }
    found["pieces on the person"] = estimate_mean([np.array([run.pieces for run in runs])])
    found["of those, carried off"] = estimate_mean([np.array([run.carried for run in runs])])
    if courses := [run.course for run in runs if len(run.course) > 1]:
        true, believed = np.concatenate(courses)[:, 1:3].T
        errors = np.array([np.abs(course[:, 1] - course[:, 2]).mean() for course in courses])
        found["error in the burial degree, points"] = estimate_mean([errors], scale=100)
        if true.std() and believed.std():
            found["its correlation with the truth"] = Estimate.exact(float(np.corrcoef(true, believed)[0, 1]))
    return found


def tell(report: Report, runs: dict[str, list[Rescue]]) -> None:
    first = next(iter(runs.values()))
    report.add_section(
        "Rescues",
        f"The shipped rescuer, on {len(first)} piles over test instances, in the dark. The paper shows single rescues "
        "and gives no rate. Pieces that were not carried off slid away as they were felt or gripped, or were dragged.",
    )
    report.add_image(f"The first rescue, lit for the viewer, at {SPEED_UP} times its speed.", first[0].film, "webp")
    for name, some in runs.items():
        for metric, found in summarise_rescues(some).items():
            report.add_result(f"Rescue, {name}: {metric}", "simulated", found)
    with report.add_figure(
        "Figure 4j: the filmed rescue, before each grasp; and every estimate in every rescue.", 1, 3
    ) as axes:
        times, true, believed, debris, person = first[0].course.T
        shares = {"Person": person, "Clothes or mouse": 1 - person - debris, "Debris": debris}
        axes[0].stackplot(times, *shares.values(), labels=shares, colors=["#d55e00", "#56b4e9", "#8a8f99"], step="post")
        axes[0].set(xlabel="Seconds", ylabel="Mean class vector", ylim=(0, 1))
        axes[1].plot(times, 100 * true, "o-", label="True", ms=3)
        axes[1].plot(times, 100 * believed, "s--", label="From the class vectors", ms=3)
        axes[1].set(xlabel="Seconds", ylabel="Burial degree, %", ylim=(-3, 103))
        axes[2].scatter(*100 * np.concatenate([run.course for run in first])[:, 1:3].T, s=8, alpha=0.6)
        axes[2].plot([0, 100], [0, 100], "k:", lw=1)
        axes[2].set(xlabel="True burial degree, %", ylabel="Estimate, %")
        axes[0].legend(loc="lower right")
        axes[1].legend(frameon=False)
