"""A user's program for `validation.motors`: it moves real motors, and then ends badly.

Like the documented script, it has no `__main__` guard. Its arguments are the environment, the TOML file and how it
ends. It prints a word and the time when it is under way, and when it meets its end.
"""

import os
import signal
import sys
import time

import gymnasium as gym
import numpy as np

import polysense

MOVED_JOINTS = ("wrist_3", "index_1", "HeadYaw")  # one of each drive, which meets nothing on its way
RUN_UP_STEPS = 10  # enough to reach full speed
MORE_STEPS = 60

environment, config, ending = sys.argv[1:]
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job would ignore it
motors = polysense.load_config(config)["motors"]
motors.arm()
env = gym.make(f"polysense/{environment}", motors=motors, streams=["joints"], disable_env_checker=True).unwrapped
positions = env.reset()[0]["joints"]
action = env.actions.action(np.append(positions, np.zeros(len(env.actions.names) - len(positions))))
for index, name in enumerate(env.actions.names):
    if name in MOVED_JOINTS:
        action[index] = -1 if action[index] > 0 else 1  # to the farther limit
if ending == "fork" and os.fork() == 0:  # as a data loader's worker does, this child keeps every pipe open
    time.sleep(1.5)
    os._exit(0)

for _ in range(RUN_UP_STEPS):
    last_step = time.monotonic()
    env.step(action)
print("moving", last_step if ending == "hold the GIL" else time.monotonic(), flush=True)
if ending == "exit":
    sys.exit()
if ending == "exception":
    raise RuntimeError("the policy has a bug")
if ending == "hold the GIL":
    sum(range(10**8))  # a loop in C, which lets no other thread run
for _ in range(MORE_STEPS):
    try:
        env.step(action)
    except polysense.DeviceError:
        if ending == "give up":
            raise
        time.sleep(env.dt)  # it goes on asking, and nothing may move
print("armed" if motors.armed else "disarmed", time.monotonic(), flush=True)
