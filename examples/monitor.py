"""Touch teaches vision, the lens fogs, and the monitor notices and mends it, all on a live environment.

Run `python examples/monitor.py`. It needs the `learn` extra, and takes about four minutes.
"""

import sys

import gymnasium as gym
import numpy as np

import polysense
from polysense.recognition import Monitor, OneAgainstAll, PadNetwork, Sense, backbone

SHAPES = sys.argv[1:] or ["lat00", "lat05", "lat15", "lon05", "lon15", "lon20"]
RATE, WINDOW, FOGS_AT = 40, 320, 10
see = backbone("polar")


def episode(shape, seconds, seed, **settings):
    """Each observation of the scripted handler turning one shape."""
    env = gym.make("polysense/ShapeHandling-v0", objects=[shape], duration=seconds, engine="mujoco", **settings)
    observation, info = env.reset(seed=seed)
    agent = polysense.agents.scripted(env, seed)
    while "is_success" not in info:
        observation, *_, info = env.step(agent.act(observation))
        yield observation


print("Learning the shapes by touch, in the dark")
dark = ["pads", "orientation", "joints"]
felt = [np.array([each["pads"] for each in episode(shape, 600, 0, streams=dark)]) for shape in SHAPES]
touch = PadNetwork(steps=300 * len(SHAPES)).fit(felt, SHAPES)

print("Learning to see them, with touch naming each")
pictures, labels = [], []
for shape in SHAPES:
    watched = episode(shape, 90, 1, sensors={"camera": {"rate": 10}})
    pads, seen = zip(*((each["pads"], see(each["camera"])) for each in watched), strict=True)
    pictures += seen[::4]
    labels += [*touch.predict([pads])] * len(seen[::4])
vision = OneAgainstAll().fit(pictures, labels, SHAPES)

monitor = Monitor({"pads": Sense(touch, window=WINDOW), "camera": Sense(vision, see)}, RATE, batches=4 * len(SHAPES))
monitor.calibrate(episode(shape, 40, 2) for shape in SHAPES)

for lap, seconds in enumerate([FOGS_AT + 32, FOGS_AT]):
    print(f"The lens fogs after {FOGS_AT} s of each shape" if lap == 0 else "Still fogged, with new episodes")
    for shape in SHAPES:
        monitor.reset()
        fog = polysense.Blur("camera", 20, start=FOGS_AT if lap == 0 else 0)
        statuses = [monitor.update(each) for each in episode(shape, seconds, 3 + lap, faults=[fog])]
        right = np.mean([each.claims["camera"] == {shape} for each in statuses[-WINDOW:]])
        alarms = [f"alarm at {i / RATE:.2f} s, for {each.failed}" for i, each in enumerate(statuses) if each.alarm]
        print(f"  {shape}: {(alarms or ['no alarm'])[0]}; {monitor.lessons} lessons; vision ends {right:.0%} right")
