"""A simulated rig, served in real time over the protocols of its real devices.

A robot that has a protocol for motion does as its clients say, in one endless episode. Any other rig is worked by its
scripted agent, episode after episode.
"""

import dataclasses
import json
import math
import queue
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np

from polysense import agents
from polysense.core.errors import InputError, pick
from polysense.envs.env import RigEnv
from polysense.hardware_bridge import drivers
from polysense.hardware_bridge.motors import Drive
from polysense.hardware_bridge.twin import boards, sockets, sound_card
from polysense.hardware_bridge.twin.nao import NaoServer
from polysense.hardware_bridge.twin.ni_card import NiServer
from polysense.hardware_bridge.twin.server import LOOPBACK, STATES, Moment, Server

CARD, LINE = 80, 64  # the most values that an NI card reads, and that a line holds


class Twin:
    """A context manager. `servers` are by the name of the device, and `unserved` says why a stream has none. The
    devices' clock runs fast by the share `drift`."""

    def __init__(self, env: RigEnv, host: str = LOOPBACK, drift: float = 0.0, seed: int = 0) -> None:
        self.env, self._host, self._drift, self._seed = env, host, drift, seed
        self.unserved: dict[str, str] = {}
        self._orders: queue.SimpleQueue[tuple[str, str]] = queue.SimpleQueue()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            # Only its owner can enter this folder, which guards the terminals and the sound server.
            self.servers = self._servers(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="polysense-"))))
            self._steps = self._stepped()
            first = next(self._steps)
            for name, server in self.servers.items():
                try:
                    server.become("mend")
                except OSError as error:
                    raise InputError(f"the twin cannot serve {name} on {self._host}: {error.strerror}") from None
                stack.callback(server.become, "unplug")
                server.publish(first)
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._exit.close()
        self.env.close()

    def _servers(self, folder: Path) -> dict[str, Server]:
        env, robot, host, specs = self.env, self.env.rig.robot, self._host, dict(self.env.specs)
        found: dict[str, Server] = {}
        joints = set(robot.actions.names)
        if joints == set(drivers.Nao.names) and {"joints", "currents"} <= set(specs):
            found["nao"] = NaoServer(host, robot)
            specs.pop("camera", None)
        elif joints == {*drivers.UR5.names, *drivers.Allegro.names} and {"joints", "wrist_force"} <= set(specs):
            found = {
                "ur5": sockets.UR5Server(host, robot),
                "allegro": boards.AllegroServer(folder / "can", robot, env.dt),
            }
            del specs["joints"]
        if {"pads", "orientation"} <= set(specs):
            found["shape"] = boards.ShapeServer(folder / "shape")
        for name, spec in specs.items():
            size = math.prod(spec.shape)
            if any(name in each.streams for each in found.values()):
                continue
            if spec.kind == "audio" and not sound_card.available():
                self.unserved[name] = f"it needs PulseAudio; on Debian, run: {sound_card.ADVICE}"
            elif spec.kind == "audio" and not any(isinstance(each, sound_card.SoundServer) for each in found.values()):
                found[name] = sound_card.SoundServer(folder, spec)
            elif spec.kind == "image":
                found[name] = sockets.CameraServer(host, spec)
            elif spec.kind == "gas":
                found[name] = boards.GasServer(folder / name, spec)
            elif spec.kind == "pressure" and size <= CARD and spec.rate == env.rig.rate:
                found[name] = NiServer(host, spec)
            elif size <= LINE and spec.block(env.rig.rate) == 1:
                found[name] = boards.LinesServer(folder / name, spec)
            else:
                self.unserved[name] = "no driver's protocol carries it"
        return found

    def config(self) -> str:
        """TOML that reads every served stream from this twin."""
        devices = {name: server.device for name, server in self.servers.items()}
        sources = {stream: name for name, server in self.servers.items() for stream in server.streams}
        if "nao" in devices and "camera" in self.env.specs:
            devices["camera"], sources["camera"] = drivers.NaoCamera(devices["nao"].url), "camera"  # type: ignore[attr-defined]
        drives = [name for name, device in devices.items() if isinstance(device, Drive)]
        lines = [f"streams = {json.dumps([name for name in self.env.specs if name not in self.unserved])}"]
        for name, device in devices.items():
            given = {
                f.name: getattr(device, f.name)
                for f in dataclasses.fields(device)
                if getattr(device, f.name) != f.default
            }
            lines += ["", f"[devices.{name}]"]
            lines += [
                f"{key} = {json.dumps(value)}" for key, value in {"driver": drivers.name_of(device), **given}.items()
            ]
        lines += ["", "[sources]", *(f'{stream} = "{name}"' for stream, name in sources.items())]
        return "\n".join([*lines, *(["", "[motors]", f"devices = {json.dumps(drives)}"] if drives else []), ""])

    @property
    def environment(self) -> dict[str, str]:
        """Variables that a client needs."""
        cards = [each for each in self.servers.values() if isinstance(each, sound_card.SoundServer)]
        return {"PULSE_SERVER": cards[0].address} if cards else {}

    def order(self, text: str) -> None:
        """From any thread: `stall`, `garble`, `unplug` or `mend`, and then a device's name."""
        state, _, name = text.strip().partition(" ")
        self._orders.put((pick("order", state, STATES), pick("device", name, self.servers)))

    def _stepped(self) -> Iterator[Moment]:
        env, steered = self.env, any(isinstance(each.device, Drive) for each in self.servers.values())
        ticks, episode = 0, 0
        while True:
            observation, info = env.reset(seed=self._seed + episode)
            assert env.world is not None
            agent: Any = None if steered else agents.scripted(env, self._seed + episode)
            targets, signals = env.world.scene.start[env.rig.robot.driven], np.zeros(len(env.rig.task.signals))
            while steered or "is_success" not in info:
                new = {
                    name for name, taken in info["sample_time"].items() if info["valid"][name] and taken == info["time"]
                }
                yield Moment(observation, new, ticks * env.dt)
                for server in self.servers.values():
                    server.steer(targets, env.dt)
                targets = targets.clip(env.rig.robot.actions.low, env.rig.robot.actions.high)
                action = agent.act(observation) if agent else env.actions.action(np.append(targets, signals))
                observation, *_, info = env.step(action)
                ticks += 1
            episode += 1

    def run(self, seconds: float = math.inf) -> None:
        """Serve until the time is up. If it falls behind, its devices' clock goes on without it."""
        moment, start = next(self._steps), time.monotonic()  # the first step may compile kernels
        period, due = self.env.dt / (1 + self._drift), start
        while (now := time.monotonic()) < start + seconds:
            due = max(due + period, now - 0.2)
            time.sleep(max(due - now, 0))
            while not self._orders.empty():
                state, name = self._orders.get()
                self.servers[name].become(state)
            for server in self.servers.values():
                if server.state in ("mend", "garble"):
                    server.publish(moment._replace(clock=1 + (due - start) * (1 + self._drift)))
            moment = next(self._steps)
