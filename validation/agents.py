"""How the shapes' handler and the NAO's explorer do on each engine: `python -m validation.agents`."""

from itertools import product

import gymnasium as gym

from polysense.assets.objects.nao.nao_set import NAO_SET
from polysense.assets.objects.shapes.printed_shapes import PAPER_SHAPES
from polysense.core.processes import count_cores, map_in_parallel
from polysense.experiments.shapes.recordings import summarise_handling
from validation.episodes import play

ENGINES, SEEDS = ("pybullet", "mujoco"), 70_000


def handled(job):
    env = gym.make("polysense/ShapeHandling-v0", engine=job[0], streams=["pads", "orientation", "joints"], duration=300)
    observations, infos, _ = play(env, SEEDS + PAPER_SHAPES.index(job[1]), object=job[1])
    return observations["pads"], infos[-1]["is_success"]


def explored(job):
    env = gym.make("polysense/NaoExplore-v0", engine=job[0], variant=job[1], streams=["joints"])
    return [play(env, SEEDS + i, object=name)[1][-1]["is_success"] for i, name in enumerate([*NAO_SET] * 12)]


if __name__ == "__main__":
    for engine in ENGINES:
        pads, held = zip(
            *dict(map_in_parallel(handled, [*product([engine], PAPER_SHAPES)], count_cores())).values(), strict=True
        )
        print(
            f"handler, {engine}: held {sum(held)} of {len(held)} for five minutes; {summarise_handling(pads)}",
            flush=True,
        )
    jobs = list(product(ENGINES, ("controlled", "uncontrolled")))
    for position, runs in map_in_parallel(explored, jobs, count_cores()):
        print(f"explorer, {', '.join(jobs[position])}: {sum(runs)} of {len(runs)}", flush=True)
