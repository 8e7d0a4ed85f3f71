"""Rebuild the rescuer's model: `python -m polysense.agents.rescuer.training [FILE]`.

The rake is put down here and there on light piles, of training instances alone. Each finger's sample is labelled with
what the simulator says that it pressed on.
"""

import sys
from pathlib import Path

import numpy as np
from tqdm import tqdm

from polysense import recognition
from polysense.agents.rescuer.agent import MODEL, READS, Rescuer
from polysense.agents.rescuer.body import Move
from polysense.agents.rescuer.site import CLASSES, LANE, SPOTS, YS
from polysense.assets.robots.allegro import DIGITS
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.core.processes import count_cores, map_in_parallel
from polysense.envs.env import RigEnv
from polysense.envs.star_nose.rubble import rubble_rescue
from polysense.recognition.star_nose.samples import Samples, concatenate_samples, select_samples

SCENES, TOUCHES = 480, 12


class _Surveyor(Rescuer):
    def __init__(self, env: RigEnv, seed: int) -> None:
        super().__init__(env, seed)
        self.env, self.done = env, False
        self.felt: list[tuple[Samples, str]] = []

    def _rescue(self) -> Move:
        world = self.env.world
        assert world is not None
        scene = world.scene
        fingers = [[i for i, name in enumerate(scene.robot.link_names) if digit in name] for digit in DIGITS[:3]]
        decoys = [world.poses[i, :2, 3] for i, name in enumerate(scene.names) if name in ("mouse", "clothes")]
        cells = [np.linalg.norm(SPOTS - place, axis=2).argmin() for place in decoys]
        cells += list(self._rng.permutation(np.flatnonzero(LANE)))
        yield from self.sniff()
        for cell in self._rng.permutation(cells[:TOUCHES]).tolist():
            i, j = cell // len(YS), min(max(cell % len(YS), 1), len(YS) - 2)
            felt = yield from self.feel((i, j))
            self.site.record((i, j), felt.heights, np.zeros((3, len(CLASSES))))
            for finger in np.flatnonzero(felt.touched):
                if (forces := world.forces[fingers[finger]].sum(0)).any():
                    name, material = scene.names[forces.argmax()], scene.placement(forces.argmax()).object.material
                    kind = {"flesh": "person", "cotton": "clothes"}.get(material.name, "debris")
                    self.felt.append(
                        (select_samples(felt.samples, slice(finger, finger + 1)), name if name == "mouse" else kind)
                    )
        self.done = True


def surveyed(seed: int, split: str = "train") -> list[tuple[Samples, str]]:
    """One scene's samples, with their labels."""
    rng = seeding.generator("rescuer's model", split, seed)
    env = RigEnv(
        rubble_rescue,
        streams=READS,
        engine="pybullet" if seed % 4 == 0 else "mujoco",
        split=split,
        scene={"burial": rng.uniform(0, 0.5), "pieces": 0, "beside": 2, "decoys": 0.5},
        # As much drift in this short survey as in a whole rescue.
        sensors={"smell": {"transducer": {"drift_time": 40.0}}},
    )
    name = ("arm", "leg", "nobody", "leg", "nobody")[seed % 5]
    bundles = [i for i in range(0, 10_000, 2) if seeding.split_of(name, i) == split]
    options = {"object": name, "instance": int(rng.choice(bundles)) if name == "nobody" else None}
    observation = env.reset(seed=int(rng.integers(2**62)), options=options)[0]
    agent = _Surveyor(env, seed)
    while not agent.done:
        observation = env.step(agent.act(observation))[0]
    return agent.felt


def collected(scenes: int, workers: int) -> tuple[Samples, Array, Array]:
    """Samples, labels, and the scene of each."""
    done = dict(tqdm(map_in_parallel(surveyed, range(scenes), workers), "Feeling", scenes, unit="scene"))
    samples, labels, groups = zip(*((*each, scene) for scene in range(scenes) for each in done[scene]), strict=True)
    return concatenate_samples(list(samples)), np.array(labels), np.array(groups)


def rebuild(path: Path, scenes: int = SCENES, steps: int = 4000) -> None:
    model = recognition.Experts(units=32, steps=steps, faults=0.05)
    recognition.save_model(model.fit(*collected(scenes, count_cores())), path)


if __name__ == "__main__":
    rebuild(Path(sys.argv[1] if sys.argv[1:] else str(MODEL)))
