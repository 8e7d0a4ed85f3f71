"""Recording a real or mixed rig, one trial at a time, in the dataset format."""

import dataclasses
from collections.abc import Callable
from os import PathLike
from pathlib import Path

import numpy as np

from polysense import agents
from polysense.core import limits, seeding
from polysense.core.errors import InputError, check_range, pick
from polysense.core.settings import describe
from polysense.datasets import Dataset, journal, layout, open_dataset
from polysense.datasets.days import day_of
from polysense.datasets.writing import open_for_writing
from polysense.envs.env import RigEnv


def record(
    env: RigEnv,
    out: str | PathLike[str],
    label: str,
    *,
    instance: str | int = 0,
    day: str | None = None,
    trials: int = 1,
    split: str | None = None,
    policy: agents.Policy | None = None,
    ready: Callable[[int], object] = id,
) -> Dataset:
    """Add `trials` episodes of the real object that you call `label`. `ready` is called before each.

    Whatever is simulated or armed is worked by `policy`, or by the rig's agent. Otherwise it only listens.
    """
    env, folder = env.unwrapped, Path(out).expanduser().resolve()  # type: ignore[assignment]
    if not str(label).strip():
        raise InputError("a recording needs a label")
    if not env.sources:
        raise InputError("every stream is simulated, so there is nothing to record: give sources, or use generate")
    check_range("the number of trials", trials, 1)
    limits.STORED_STEPS.check("each trial", env.steps or 0)
    given = {"label": str(label).strip(), "instance": str(instance), "day": day_of(day)}
    given["split"] = (
        pick("split", split, seeding.SPLITS) if split else seeding.split_of(given["label"], given["instance"])
    )
    acting = bool(policy or env.simulated or (env.motors and env.motors.armed))
    origins = {name: env.sources[name].origin if name in env.sources else "simulated" for name in env.specs}
    manifest = {
        "environment": env.spec.id if env.spec else env.rig.robot.name,
        "recorded": True,
        "control_rate": env.rig.rate,
        "actions": dataclasses.asdict(env.actions) if acting else None,
        "streams": {name: {**dataclasses.asdict(spec), "origin": origins[name]} for name, spec in env.specs.items()},
    }
    with open_for_writing(folder, manifest):
        journal.bind_all(folder)
        for trial in range(trials):
            ready(trial)
            number = max(layout.stored_episodes(folder), default=-1) + 1
            try:
                _trial(env, folder, {"episode": number, **given}, acting, policy)
            finally:
                journal.bind_all(folder)
    return open_dataset(folder)


def _trial(env: RigEnv, folder: Path, row: dict, acting: bool, policy: agents.Policy | None) -> None:
    seed = seeding.derive("trial", row["label"], row["episode"])
    like = {"object": row["label"]} if row["label"] in env.catalogue.entries else {}
    observation, info = env.reset(seed=seed, options=like if env.simulated else None)
    agent = agents.scripted(env, seed, policy) if acting else None
    row |= {"seed": seed, "simulated_object": info.get("simulated_object"), "sources": str(describe(env.sources))}
    pages, over, still = journal.Journal(folder, row), False, np.zeros(len(env.actions.names), np.float32)
    try:
        pages.add(observation, info)
        while not over:
            action = agent.act(observation) if agent else still
            observation, reward, terminated, truncated, info = env.step(action)
            kept = np.asarray(action if agent else [], float)
            pages.add(observation, info, (kept, reward, terminated, truncated, getattr(agent, "phase", None)))
            over = terminated or truncated
    finally:
        if env.motors:
            env.motors.halt()
        pages.close()
