"""Touch teaches vision, the lens fogs, and the monitor notices and repairs it, all on a live environment.

Run `python examples/monitor.py`. It needs the `learn` extra, and takes about four minutes.
"""

import sys

import gymnasium as gym
import numpy as np

import polysense
from polysense.recognition import Monitor, OneAgainstAll, PadNetwork, Sense, backbone

SHAPES = sys.argv[1:] or ["lat00", "lat05", "lat15", "lon05", "lon15", "lon20"]
RATE = 40  # Hz, of the pads
WINDOW = 320  # samples on which touch decides
FOGS_AT = 10  # s
extract_features = backbone("polar")


def run_episode(shape, seconds, seed, **settings):
    """Let the scripted handler turn one shape.

    Args:
        shape: Its name.
        seconds: The episode's duration.
        seed: The episode's.
        **settings: More arguments of the environment.

    Yields:
        Each step's observation.
    """
    env = gym.make("polysense/ShapeHandling-v0", objects=[shape], duration=seconds, engine="mujoco", **settings)
    observation, info = env.reset(seed=seed)
    agent = polysense.agents.scripted(env, seed)
    while "is_success" not in info:
        observation, *_, info = env.step(agent.act(observation))
        yield observation


print("Learning the shapes by touch, in the dark")
dark = ["pads", "orientation", "joints"]
pad_sequences = [np.array([each["pads"] for each in run_episode(shape, 600, 0, streams=dark)]) for shape in SHAPES]
touch = PadNetwork(steps=300 * len(SHAPES)).fit(pad_sequences, SHAPES)

print("Learning to see them, with touch naming each")
features = []
labels = []
for shape in SHAPES:
    observations = run_episode(shape, 90, 1, sensors={"camera": {"rate": 10}})
    pads, image_features = zip(
        *((each["pads"], extract_features(each["camera"])) for each in observations), strict=True
    )
    frames = image_features[::4]  # the camera holds each image for four steps
    (label,) = touch.predict([pads])
    features += frames
    labels += [label] * len(frames)
vision = OneAgainstAll().fit(features, labels, SHAPES)

senses = {"pads": Sense(touch, window=WINDOW), "camera": Sense(vision, extract_features)}
monitor = Monitor(senses, RATE, batches=4 * len(SHAPES))
monitor.calibrate(run_episode(shape, 40, 2) for shape in SHAPES)

for lap, seconds in enumerate([FOGS_AT + 32, FOGS_AT]):
    print(f"The lens fogs after {FOGS_AT} s of each shape" if lap == 0 else "Still fogged, with new episodes")
    for shape in SHAPES:
        monitor.reset()
        fog = polysense.Blur("camera", 20, start=FOGS_AT if lap == 0 else 0)
        statuses = [monitor.update(each) for each in run_episode(shape, seconds, 3 + lap, faults=[fog])]
        accuracy = np.mean([each.claims["camera"] == {shape} for each in statuses[-WINDOW:]])
        alarms = [f"alarm at {i / RATE:.2f} s, for {each.failed}" for i, each in enumerate(statuses) if each.alarm]
        first_alarm = alarms[0] if alarms else "no alarm"
        print(f"  {shape}: {first_alarm}; {monitor.lessons} lessons; vision ends {accuracy:.0%} right")
