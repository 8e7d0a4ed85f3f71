"""Rebuild the rescuer's classifier: `python -m polysense.agents.rescuer.training [FILE]`.

The rake probes light piles here and there, of training instances alone. Each finger's sample is labelled with what
the simulator says that it pressed on.
"""

import sys
from pathlib import Path

import numpy as np
from tqdm import tqdm

from polysense import recognition
from polysense.agents.common import Motion
from polysense.agents.rescuer.agent import MODEL, READS, Rescuer
from polysense.agents.rescuer.site import CELL_CENTRES, CLASSES, GRID_YS, SEARCH_LANE
from polysense.assets.robots.allegro import DIGITS
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.core.processes import count_cores, map_in_parallel
from polysense.envs.env import RigEnv
from polysense.envs.star_nose.rubble import rubble_rescue
from polysense.recognition.star_nose.samples import Samples, concatenate_samples, select_samples
from polysense.sim.physics.world import World

SCENES = 480
PROBES_PER_SCENE = 12
BURIED_OBJECTS = ("arm", "leg", "nobody", "leg", "nobody")  # which the scenes take in turn
CLASS_OF_MATERIAL = {"flesh": "person", "cotton": "clothes"}  # any other is debris
DRIFT_TIME = 40.0  # s, which gives the gas sensors as much drift in this short survey as in a whole rescue


class _Surveyor(Rescuer):
    """Probes the decoys and some random cells of the search lane, and reads each finger's label from the world."""

    def __init__(self, env: RigEnv, seed: int) -> None:
        super().__init__(env, seed)
        assert env.world is not None
        self._world = env.world
        self.finished = False
        self.labelled_samples: list[tuple[Samples, str]] = []

    def _run(self) -> Motion:
        world = self._world
        decoys = [world.poses[i, :2, 3] for i, name in enumerate(world.scene.names) if name in ("mouse", "clothes")]
        flat_cells = [np.linalg.norm(CELL_CENTRES - position, axis=2).argmin() for position in decoys]
        flat_cells += list(self._rng.permutation(np.flatnonzero(SEARCH_LANE)))
        yield from self._sniff()
        for flat_cell in self._rng.permutation(flat_cells[:PROBES_PER_SCENE]).tolist():
            row, column = divmod(flat_cell, len(GRID_YS))
            cell = row, min(max(column, 1), len(GRID_YS) - 2)  # the outer fingers must be on the map too
            result = yield from self._probe(cell)
            self.site.record(cell, result.heights, np.zeros((3, len(CLASSES))))
            for finger in np.flatnonzero(result.touched):
                if label := _label_contact(world, DIGITS[finger]):
                    self.labelled_samples.append((select_samples(result.samples, slice(finger, finger + 1)), label))
        self.finished = True


def _label_contact(world: World, digit: str) -> str | None:
    """Return the class of the body that a digit presses hardest, or None if it touches nothing."""
    links = [i for i, name in enumerate(world.scene.robot.link_names) if digit in name]
    forces = world.forces[links].sum(0)
    if not forces.any():
        return None
    body = forces.argmax()
    if world.scene.names[body] == "mouse":
        return "mouse"
    return CLASS_OF_MATERIAL.get(world.scene.placement(body).object.material.name, "debris")


def survey_scene(seed: int, split: str = "train") -> list[tuple[Samples, str]]:
    """Simulate the probing of one scene. One scene in four runs on PyBullet, and the rest on MuJoCo.

    Args:
        seed: The scene's number.
        split: The split that its objects come from.

    Returns:
        For each finger that touched something, its one sample and the true class.
    """
    rng = seeding.generator("rescuer's model", split, seed)
    env = RigEnv(
        rubble_rescue,
        streams=READS,
        engine="pybullet" if seed % 4 == 0 else "mujoco",
        split=split,
        scene={"burial": rng.uniform(0, 0.5), "pieces": 0, "beside": 2, "decoys": 0.5},
        sensors={"smell": {"transducer": {"drift_time": DRIFT_TIME}}},
    )
    name = BURIED_OBJECTS[seed % len(BURIED_OBJECTS)]
    instance = None
    if name == "nobody":  # whose even instances are rolls of clothes
        clothes_rolls = [i for i in range(0, 10_000, 2) if seeding.split_of(name, i) == split]
        instance = int(rng.choice(clothes_rolls))
    observation, _ = env.reset(seed=int(rng.integers(2**62)), options={"object": name, "instance": instance})
    agent = _Surveyor(env, seed)
    while not agent.finished:
        observation, *_ = env.step(agent.act(observation))
    return agent.labelled_samples


def collect_samples(scenes: int, workers: int) -> tuple[Samples, Array, Array]:
    """Survey many training scenes in parallel.

    Args:
        scenes: How many.
        workers: The number of processes.

    Returns:
        The n samples, their classes, (n,), and the number of each one's scene, (n,).
    """
    surveys = dict(tqdm(map_in_parallel(survey_scene, range(scenes), workers), "Probing", scenes, unit="scene"))
    rows = [(sample, label, scene) for scene in range(scenes) for sample, label in surveys[scene]]
    samples, labels, scene_numbers = zip(*rows, strict=True)
    return concatenate_samples(list(samples)), np.array(labels), np.array(scene_numbers)


def train_model(path: Path, scenes: int = SCENES, steps: int = 4000) -> None:
    """Collect samples, fit the classifier and save it.

    Args:
        path: The file to write.
        scenes: How many to survey.
        steps: Of the optimizer.
    """
    model = recognition.Experts(units=32, steps=steps, faults=0.05)
    recognition.save_model(model.fit(*collect_samples(scenes, count_cores())), path)


if __name__ == "__main__":
    train_model(Path(sys.argv[1] if sys.argv[1:] else str(MODEL)))
