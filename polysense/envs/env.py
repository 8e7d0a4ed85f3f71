"""The one environment class. It owns the loop; a rig says what is in it."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import gymnasium as gym
import numpy as np

from polysense.assets.rigid_object import Family, Object
from polysense.core import limits, seeding
from polysense.core.arrays import Array
from polysense.core.errors import InputError, PolysenseError, check_range, pick, pick_all
from polysense.core.settings import replace_settings
from polysense.core.signals.faults import Fault, SignalFault
from polysense.core.streams import RealMotors, Source, SourceMaker
from polysense.envs import setup, wiring
from polysense.envs.catalogue import Catalogue
from polysense.envs.faults import as_fault
from polysense.envs.pacing import Pacer
from polysense.envs.profile import Profile, load_profile
from polysense.envs.rig import Outcome, Rig
from polysense.envs.truth import TRUTHS
from polysense.sim.conditions import Air, Lighting
from polysense.sim.hazards import WorldFault
from polysense.sim.physics.engines import ENGINES
from polysense.sim.physics.world import World
from polysense.sim.sensors.sensor import Probe, Sensor
from polysense.sim.sensors.vision import RENDERERS

Observation = dict[str, Array]
_NO_OUTCOME = Outcome()


class RigEnv(gym.Env[Any, Array]):
    """A rig as a Gymnasium environment. `docs/environments.md` describes its arguments and `info`."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array", "human"], "render_fps": 50}  # noqa: RUF012

    def __init__(
        self,
        rig: Rig | Callable[[], Rig] | str,
        objects: Sequence[str | Object | Family] | None = None,
        streams: Sequence[str] | None = None,
        engine: str = "mujoco",
        render_mode: str | None = None,
        renderer: str = "raster",
        sensors: Mapping[str, Sensor | Mapping[str, Any]] | None = None,
        faults: Sequence[Fault | str | Mapping[str, Any]] = (),
        noise: bool = True,
        split: str | None = None,
        sources: Mapping[str, Source | SourceMaker] | None = None,
        truth: Sequence[str] = (),
        air: Air | Mapping[str, Any] | None = None,
        lighting: Lighting | Mapping[str, Any] | None = None,
        randomize: setup.Ranges | None = None,
        duration: float | None = None,
        variant: str | None = None,
        scene: Mapping[str, Any] | None = None,
        task: Mapping[str, Any] | None = None,
        motors: RealMotors | None = None,
        profile: str | PathLike[str] | None = None,
    ) -> None:
        made: Any = pkgutil.resolve_name(rig) if isinstance(rig, str) else rig
        self.rig: Rig = made if isinstance(made, Rig) else made()
        if variant is not None:
            self.rig = replace(self.rig, **self.rig.variants[pick("variant", variant, self.rig.variants)])
        if scene:
            self.rig = replace(self.rig, arrange=replace_settings(self.rig.arrange, scene))
        if task:
            self.rig = replace(self.rig, task=replace_settings(self.rig.task, task))
        self.profile = Profile() if profile is None else load_profile(profile)
        self.rig = replace(self.rig, sensors=self.profile.sensors_of(self.rig.sensors, sensors or {}))
        sensors = {n: self.profile.sensor(n, s) if isinstance(s, Sensor) else s for n, s in (sensors or {}).items()}
        rig, rate = self.rig, self.rig.rate
        self.dt, self.metadata = 1 / rate, {**self.metadata, "render_fps": rate}
        self.engine, self.renderer = pick("engine", engine, ENGINES), pick("renderer", renderer, RENDERERS)
        self.render_mode = render_mode and pick("render_mode", render_mode, self.metadata["render_modes"])
        if not isinstance(noise, bool):
            raise InputError(f"noise must be True or False, not {noise!r}")
        self.noise, self.truth = noise, pick_all("truth", truth, TRUTHS)
        self.catalogue = Catalogue(rig.objects if objects is None else objects, rig.sizes, split)
        self.setup = setup.Setup(
            air if isinstance(air, Air) else replace_settings(rig.conditions.air, air or {}),
            lighting if isinstance(lighting, Lighting) else replace_settings(rig.conditions.lighting, lighting or {}),
            wiring.resolve_sensors(rig, sensors or {}, self.renderer),
            tuple(map(as_fault, [faults] if isinstance(faults, str | Fault | Mapping) else faults)),
        )
        streams = wiring.default_streams(rig, sensors or {}, sources or {}) if streams is None else streams
        if not isinstance(motors, RealMotors | None):
            raise InputError(f"motors must be a Motors, not {motors!r}")
        self.motors, self._pacer = motors, Pacer()
        if motors:
            motors.fit(rig.robot, self.dt)
            sources = {**({"joints": motors.joints} if "joints" in streams else {}), **(sources or {})}
        self.specs, self.sources = wiring.select_streams(rig, self.setup.sensors, streams, sources or {})
        self.live = any([motors, *(source.follow(self._pacer) for source in self.sources.values())])
        self.simulated = not self.sources or len(self.sources) < len(self.specs)
        if duration is not None:
            check_range("duration in seconds", duration, self.dt)
            limits.SECONDS.check("the episode", duration)
        # Recordings alone run to their own end.
        self.steps = round((duration or rig.duration) * rate) if duration or self.simulated or self.live else None
        # What the user has set for the air or the light is not drawn over.
        fixed = [*_paths("air", air), *_paths("lighting", lighting)]
        usual = {path: ends for path, ends in rig.randomize.items() if not f"{path}.".startswith(tuple(fixed))}
        self.ranges = setup.checked_ranges(usual) | setup.checked_ranges(randomize or {})
        self._check()
        self.actions, self._driven = rig.robot.actions.with_signals(tuple(rig.task.signals)), len(rig.robot.driven)
        self.action_space = gym.spaces.Box(-1, 1, (len(self.actions.names),), np.float32)
        self.observation_space = gym.spaces.Dict(
            {
                name: gym.spaces.Box(spec.low, spec.high, spec.observed_shape(rate), np.dtype(spec.dtype).type)
                for name, spec in self.specs.items()
            }
        )
        self.world: World | None = None
        self._tick: int | None = None
        self._window: Any = None

    def _check(self) -> None:
        """Find now the mistakes that would otherwise surface in the middle of an episode."""
        rng = np.random.default_rng(0)
        if self.truth and not self.simulated:
            raise InputError("truth= needs a simulated world, but every stream has another source")
        for thing in self.catalogue.own if self.simulated else ():
            self.rig.arrange(self.rig.robot, thing, rng)
        trials = [self.setup]
        if self.ranges:
            sample = replace(self.setup, object=self.catalogue.draw({}, rng)[0])
            trials += [sample.with_values({path: ends[end] for path, ends in self.ranges.items()}) for end in (0, 1)]
        for trial in trials:
            for name, sensor in trial.sensors.items():
                if wiring.make_spec(self.rig, name, sensor) != wiring.make_spec(
                    self.rig, name, self.setup.sensors[name]
                ):
                    raise InputError(f"randomize may not change the shape, rate or range of {name}")
            for fault in trial.faults:
                if isinstance(fault, SignalFault):
                    fault.attach(self.specs[pick("stream for a fault", fault.stream, self.specs)], False, rng)
                elif not self.simulated:
                    raise InputError(
                        f"{type(fault).__name__} needs a simulated world, but every stream has another source"
                    )
                else:
                    trial.conditions(fault.start)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        rig, seed = self.rig, int(self.np_random.integers(2**62))
        self._end_episode()
        drawn = setup.draw(self.ranges, seed)
        self._labels: dict[str, Any] = {"randomized": drawn} if drawn else {}
        self._now = self.setup
        if self.motors:
            self.motors.reset()
        for source in self.sources.values():
            source.reset()
        if self.simulated or drawn:
            thing, instance = self.catalogue.draw(options or {}, seeding.generator(seed, "object"))
            thing = self.profile.applied(thing)
            self._now = replace(self.setup, object=thing).with_values(drawn)
        if self.simulated:
            self.object = self._now.object or thing
            # What a real sensor meets is not the simulated object.
            mixed = self.live or any(source.origin == "real" for source in self.sources.values())
            self._labels |= {"simulated_object": thing.name} if mixed else {"object": thing.name, "instance": instance}
            scene = rig.arrange(rig.robot, self.object, seeding.generator(seed, "scene"))
            if self.motors:
                joints = scene.start.copy()
                joints[rig.robot.driven] = self.motors.measured()
                scene = replace(scene, joints=joints)
            self.world = World(scene, self.engine, rig.rate, rig.substeps, self._now.conditions(0), seed)
            self.world.settle()
            self._judge = rig.task.attach(self.world, scene.body(0))
        labels = {getattr(source, "label", None) for source in self.sources.values()}
        if "object" not in self._labels and len(labels) == 1 and None not in labels:
            self._labels["object"] = labels.pop()
        self._hazards = [fault for fault in self._now.faults if isinstance(fault, WorldFault)]
        self._active = [fault.active(0) for fault in self._hazards]
        self._streams = wiring.open_streams(self.specs, self.sources, self._now, self.world, rig.rate, self.noise, seed)
        self._view: Probe | None = None
        self._tick = 0
        self._pacer.start()
        for source in self.sources.values():
            source.follow(self._pacer)
        return self._observe(0.0)

    def step(self, action: Array) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if not self.motors:
            return self._step(action)
        try:
            result = self._step(action)
        except BaseException as error:
            self.motors.halt(f"a step ended in {type(error).__name__}")
            raise
        if result[2] or result[3]:
            self.motors.halt()
        return result

    def _step(self, action: Array) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if self._tick is None:
            raise PolysenseError("call reset() before step()")
        targets, outcome, world = self.actions.targets(action), _NO_OUTCOME, self.world
        self._tick += 1
        time = self._tick / self.rig.rate
        if self.motors:
            self.motors.send(targets[: self._driven])
        if world is not None:
            if self._hazards and (active := [fault.active(time) for fault in self._hazards]) != self._active:
                self._active = active
                world.set_conditions(self._now.conditions(time))
            world.signals = targets[self._driven :]
            world.send(self.motors.measured() if self.motors else targets[: self._driven])
            outcome = _NO_OUTCOME if self.motors else self._judge()
        late = self._pacer.wait(time) if self.live else 0.0
        observation, info = self._observe(time, late)
        truncated = self._tick >= (self.steps or np.inf)
        for source in self.sources.values():
            truncated = truncated or source.ended(time)
        if world is not None and not self.motors and (outcome.terminated or truncated):
            self.facts = dict(outcome.facts or {})
            info |= {**self.facts, "is_success": bool(outcome.success)}
        return observation, float(outcome.reward), bool(outcome.terminated), truncated, info

    def _observe(self, time: float, late: float = 0.0) -> tuple[Observation, dict[str, Any]]:
        observation, times, valid = {}, {}, {}
        for name, source, filters in self._streams:
            reading = source.read(time)
            for apply in filters:
                reading = apply(reading, time)
            observation[name], times[name], valid[name] = reading.value.copy(), reading.time, reading.valid
        rewarded = self.simulated and not self.motors
        info = {"time": time, "sample_time": times, "valid": valid, "reward_available": rewarded, **self._labels}
        if self.live:
            problems = {name: each.problem for name, each in self.sources.items() if not valid[name] and each.problem}
            info |= {"late": late, "problems": problems}
        if "randomized" in info:
            info["randomized"] = dict(self._labels["randomized"])
        if self.truth and self.world:
            info["truth"] = {kind: TRUTHS[kind](self.world, self._streams) for kind in self.truth}
            if "poses" in self.truth and (absent := self.rig.most_bodies - len(self.world.poses)) > 0:
                info["truth"]["poses"] = np.pad(info["truth"]["poses"], ((0, absent), (0, 0)))
        if self.render_mode == "human":
            from polysense.envs.display import Window

            self._window = self._window or Window(self.specs, self.rig.rate)
            self._window.show(observation, info, lambda: self.world and self._picture())
        return observation, info

    def render(self) -> Any:
        return self._picture() if self.render_mode == "rgb_array" else None

    def _picture(self) -> Array:
        if self.world is None:
            raise PolysenseError("there is no simulated world to draw; call reset(), with a simulated stream on")
        if self._view is None:
            view, light = replace(self.rig.view, renderer=self.renderer), self.world.conditions.lighting
            # A view that is exposed for a dark rig must not be dazzled if the user has lit it.
            view = replace(view, exposure=min(view.exposure, max(1, 1.05 / (light.intensity + light.ambient + 1e-12))))
            self._view = view.attach(self.world, np.random.default_rng(0))
        return self._view()

    def close(self) -> None:
        self._end_episode()
        if self._window:
            self._window = self._window.close()
        if self.motors:
            self.motors.close()
        for source in self.sources.values():
            source.close()

    def _end_episode(self) -> None:
        if self.world is not None:
            self.world.close()
        self.world, self._tick = None, None

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the same settings and random state, and needs a reset."""
        kept = {key: value for key, value in vars(self).items() if key not in ("_judge", "_streams", "_view")}
        return kept | dict.fromkeys(("world", "_tick", "_window"))


def _paths(root: str, given: object) -> list[str]:
    if isinstance(given, Mapping):
        return [f"{root}.{key.lower()}." for key in given]
    return [] if given is None else [f"{root}."]
