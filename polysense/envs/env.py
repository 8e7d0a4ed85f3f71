"""The one environment class. It owns the loop; a rig says what is in it."""

import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from polysense import seeding
from polysense.arrays import Array
from polysense.assets.objects import Family, Object
from polysense.datasets import Episode, Recording
from polysense.envs import setup
from polysense.envs.catalogue import Catalogue
from polysense.envs.faults import as_fault
from polysense.envs.rig import Outcome, Rig
from polysense.errors import InputError, PolysenseError, check_range, pick
from polysense.geometry import quaternion
from polysense.settings import changed
from polysense.signals.faults import Fault, Filter, SignalFault
from polysense.sim.conditions import Air, Lighting
from polysense.sim.engines import ENGINES
from polysense.sim.hazards import WorldFault
from polysense.sim.sensor import Probe, Sensor, SimulatedSource
from polysense.sim.vision import RENDERERS, Camera
from polysense.sim.world import World
from polysense.streams import Source, StreamSpec

TRUTHS = ("poses", "contacts", "clean")
Observation = dict[str, Array]


class RigEnv(gym.Env[Observation, Array]):
    """A rig as a Gymnasium environment. `docs/environments.md` describes its arguments and `info`."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 50}  # noqa: RUF012

    def __init__(
        self,
        rig: Rig | Callable[[], Rig] | str,
        objects: Sequence[str | Object | Family] | None = None,
        streams: Sequence[str] | None = None,
        engine: str = "pybullet",
        render_mode: str | None = None,
        renderer: str = "raster",
        sensors: Mapping[str, Sensor | Mapping[str, Any]] | None = None,
        faults: Sequence[Fault | str | Mapping[str, Any]] = (),
        noise: bool = True,
        split: str | None = None,
        sources: Mapping[str, Source] | None = None,
        truth: Sequence[str] = (),
        air: Air | Mapping[str, Any] | None = None,
        lighting: Lighting | Mapping[str, Any] | None = None,
        randomize: setup.Ranges | None = None,
        duration: float | None = None,
    ) -> None:
        made: Any = pkgutil.resolve_name(rig) if isinstance(rig, str) else rig
        self.rig: Rig = made if isinstance(made, Rig) else made()
        rig, rate = self.rig, self.rig.rate
        self.dt, self.metadata = 1 / rate, {**self.metadata, "render_fps": rate}
        self.engine, self.renderer = pick("engine", engine, ENGINES), pick("renderer", renderer, RENDERERS)
        self.render_mode = render_mode and pick("render_mode", render_mode, self.metadata["render_modes"])
        if not isinstance(noise, bool):
            raise InputError(f"noise must be True or False, not {noise!r}")
        self.noise, self.truth = noise, _picked("truth", truth, TRUTHS)
        self.catalogue = Catalogue(rig.objects if objects is None else objects, rig.sizes, split)
        self.setup = setup.Setup(
            air if isinstance(air, Air) else changed(rig.conditions.air, air or {}),
            lighting if isinstance(lighting, Lighting) else changed(rig.conditions.lighting, lighting or {}),
            self._fitted(sensors or {}),
            tuple(map(as_fault, [faults] if isinstance(faults, str | Fault | Mapping) else faults)),
        )
        self.specs, self._given = self._chosen(streams, sources or {})
        self.simulated = not self._given or len(self._given) < len(self.specs)
        if duration is not None:
            check_range("duration in seconds", duration, self.dt)
        # Recordings alone run to their own end.
        self.steps = round((duration or rig.duration) * rate) if duration or self.simulated else None
        self.ranges = setup.checked_ranges(randomize or {})
        self._check()
        self.actions = rig.robot.actions
        self.action_space = gym.spaces.Box(-1, 1, (len(self.actions.names),), np.float32)
        self.observation_space = gym.spaces.Dict({
            name: gym.spaces.Box(spec.low, spec.high, spec.observed_shape(rate), np.dtype(spec.dtype).type)
            for name, spec in self.specs.items()
        })  # fmt: skip
        self.world: World | None = None
        self._tick: int | None = None

    def _fitted(self, sensors: Mapping[str, Sensor | Mapping[str, Any]]) -> dict[str, Sensor]:
        """The rig's sensors, with the user's added, swapped in or adjusted."""
        fitted = dict(self.rig.sensors)
        for name, sensor in sensors.items():
            if not isinstance(sensor, Sensor):
                name = pick("sensor", name, fitted)
                sensor = changed(fitted[name], sensor)
            fitted[name] = sensor
        return {name: self._drawn_by_us(sensor) for name, sensor in fitted.items()}

    def _drawn_by_us(self, sensor: Sensor) -> Sensor:
        return replace(sensor, renderer=sensor.renderer or self.renderer) if isinstance(sensor, Camera) else sensor

    def _spec(self, name: str, sensor: Sensor) -> StreamSpec:
        return sensor.spec(name, self.rig.robot, self.rig.rate if sensor.rate is None else sensor.rate)

    def _chosen(
        self, streams: Sequence[str] | None, sources: Mapping[str, Source]
    ) -> tuple[dict[str, StreamSpec], dict[str, Source]]:
        """The specs of the streams that are on, and the sources that stand in for sensors."""
        sensors, rig = self.setup.sensors, self.rig
        for name, source in sources.items():
            if not isinstance(source, Source):
                raise InputError(f"the source of {name} must be a recording or a Source, not {source!r}")
        if streams is None:
            usual = [name for name in sensors if rig.streams is None or name in rig.streams or name not in rig.sensors]
            streams = list(sources) if isinstance(sources, Episode) else [*usual, *sources]
        names = _picked("stream", streams, {**sensors, **sources})
        if not names:
            raise InputError(f"at least one stream must be on; choose from: {', '.join(sensors)}")
        specs = {name: self._spec(name, sensors[name]) for name in names if name in sensors}
        for name in (name for name in sources if name in names):
            theirs = replace(sources[name].spec, name=name)
            ours = specs.get(name, theirs)
            if isinstance(sources, Episode):
                ours = theirs  # a whole episode brings its own settings, such as its camera's size
            for field in ("shape", "dtype", "unit", "rate"):
                if getattr(theirs, field) != getattr(ours, field):
                    raise InputError(
                        f"the source of {name} has {field} {getattr(theirs, field)}, "
                        f"but the rig's sensor has {getattr(ours, field)}"
                    )
            source = sources[name]
            if isinstance(source, Recording) and source.control_rate != rig.rate:
                raise InputError(f"{name} was recorded at {source.control_rate:g} steps a second, not {rig.rate:g}")
            specs[name] = ours
        return {name: specs[name] for name in names}, {name: sources[name] for name in names if name in sources}

    def _check(self) -> None:
        """Find now the mistakes that would otherwise surface in the middle of an episode."""
        rng = np.random.default_rng(0)
        if self.truth and not self.simulated:
            raise InputError("truth= needs a simulated world, but every stream has another source")
        trials = [self.setup]
        if self.ranges:
            sample = replace(self.setup, object=self.catalogue.draw({}, rng)[0])
            trials += [sample.with_values({path: ends[end] for path, ends in self.ranges.items()}) for end in (0, 1)]
        for trial in trials:
            for name, sensor in trial.sensors.items():
                if sensor is not self.setup.sensors[name] and self._spec(name, sensor) != self._spec(name, self.setup.sensors[name]):
                    raise InputError(f"randomize may not change the shape, rate or range of {name}")
            for fault in trial.faults:
                if isinstance(fault, SignalFault):
                    fault.attach(self.specs[pick("stream for a fault", fault.stream, self.specs)], False, rng)
                elif not self.simulated:
                    raise InputError(f"{type(fault).__name__} needs a simulated world, but every stream has another source")
                else:
                    trial.conditions(fault.start)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        seed = int(self.np_random.integers(2**62))
        self._end_episode()
        drawn = setup.draw(self.ranges, seed)
        self._labels: dict[str, Any] = {"randomized": drawn} if drawn else {}
        self._now = self.setup
        if self.simulated or drawn:
            thing, instance = self.catalogue.draw(options or {}, seeding.generator(seed, "object"))
            self._now = replace(self.setup, object=thing).with_values(drawn)
        if self.simulated:
            self.object = self._now.object or thing
            self._labels |= {"object": thing.name, "instance": instance}
            scene = self.rig.arrange(self.rig.robot, self.object, seeding.generator(seed, "scene"))
            self.world = World(scene, self.engine, self.rig.rate, self.rig.substeps, self._now.conditions(0), seed)
            self._judge = self.rig.task.attach(self.world, scene.body(0))
        elif labels := {source.label for source in self._given.values() if isinstance(source, Recording)}:
            self._labels |= {"object": labels.pop()} if len(labels) == 1 else {}
        self._hazards = [fault for fault in self._now.faults if isinstance(fault, WorldFault)]
        self._active = [fault.active(0) for fault in self._hazards]
        self._streams = [(name, self._source(name), self._filters(name, seed)) for name in self.specs]
        self._view: Probe | None = None
        self._tick = 0
        return self._observe(0.0)

    def _source(self, name: str) -> Source:
        if name in self._given:
            self._given[name].reset()
            return self._given[name]
        assert self.world is not None
        return SimulatedSource(self._now.sensors[name], self.specs[name], self.world, self.noise)

    def _filters(self, name: str, seed: int) -> list[Filter]:
        spec = self.specs[name]
        own = [f for f in self._now.faults if isinstance(f, SignalFault) and pick("stream", f.stream, self.specs) == name]
        is_block = spec.block(self.rig.rate) > 1
        return [fault.attach(spec, is_block, seeding.generator(seed, "fault", name, i)) for i, fault in enumerate(own)]

    def step(self, action: Array) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if self._tick is None:
            raise PolysenseError("call reset() before step()")
        targets, outcome, world = self.actions.targets(action), Outcome(), self.world
        self._tick += 1
        time = self._tick / self.rig.rate
        if world is not None:
            if self._hazards and (active := [fault.active(time) for fault in self._hazards]) != self._active:
                self._active = active
                world.set_conditions(self._now.conditions(time))
            world.send(targets)
            outcome = self._judge()
        observation, info = self._observe(time)
        truncated = self._tick >= (self.steps or np.inf) or any(each.ended(time) for each in self._given.values())
        if world is not None and (outcome.terminated or truncated):
            info["is_success"] = bool(outcome.success)
        return observation, float(outcome.reward), bool(outcome.terminated), truncated, info

    def _observe(self, time: float) -> tuple[Observation, dict[str, Any]]:
        observation, times, valid = {}, {}, {}
        for name, source, filters in self._streams:
            reading = source.read(time)
            for apply in filters:
                reading = apply(reading, time)
            observation[name], times[name], valid[name] = reading.value.copy(), reading.time, reading.valid
        info = {"time": time, "sample_time": times, "valid": valid, "reward_available": self.simulated, **self._labels}
        if self.truth:
            info["truth"] = {kind: self._truth(kind) for kind in self.truth}
        return observation, info

    def _truth(self, kind: str) -> Any:
        world = self.world
        assert world is not None
        if kind == "poses":
            return np.column_stack([world.poses[:, :3, 3], quaternion(world.poses)])
        if kind == "contacts":  # a tuple, because vector environments stack arrays and these differ in length
            return tuple(world.contacts[world.contacts["substep"] == s] for s in range(world.substeps))
        ideal = {name: source.clean for name, source, _ in self._streams if isinstance(source, SimulatedSource)}
        return {name: {**r._asdict(), "value": r.value.astype(self.specs[name].dtype)} for name, r in ideal.items()}

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        if self.world is None:
            raise PolysenseError("there is no simulated world to draw; call reset(), with a simulated stream on")
        if self._view is None:
            self._view = self._drawn_by_us(self.rig.view).attach(self.world, np.random.default_rng(0))
        return self._view()

    def close(self) -> None:
        self._end_episode()
        for source in self._given.values():
            source.close()

    def _end_episode(self) -> None:
        if self.world is not None:
            self.world.close()
        self.world, self._tick = None, None

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the same settings and random state, and needs a reset."""
        running = ("_judge", "_streams", "_view")
        return {**{key: value for key, value in vars(self).items() if key not in running}, "world": None, "_tick": None}


def _picked(kind: str, names: Sequence[str], known: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(pick(kind, name, known) for name in ([names] if isinstance(names, str) else names)))
