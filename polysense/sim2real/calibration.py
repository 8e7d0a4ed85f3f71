"""From recordings to a profile."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from polysense import agents
from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.datasets import Episode
from polysense.envs.env import RigEnv
from polysense.envs.profile import Profile
from polysense.sim2real import features, materials, sensors


def _series(episode: Episode, stream: str, times: Array | None = None) -> Array:
    """(samples, channels), at its own times or at others. `clean:NAME` is a simulated stream's ideal signal."""
    if stream.startswith("clean:"):
        if not (stored := episode.truth.get("clean", {}).get(stream[6:])):
            raise InputError(f"episode {episode.meta['episode']} has no ideal signal; generate it with --truth clean")
        own, values = episode[stream[6:]].times, stored["values"]
    else:
        own, values = episode[stream].times, episode[stream].values
    values = values.reshape(len(values), -1).astype(float)
    if times is None or (len(own) == len(values) and np.array_equal(times, own)):
        return values
    if len(own) != len(values):
        raise InputError("an ideal signal can be the reference only if no sample was lost")
    return np.column_stack([np.interp(times, own, column) for column in values.T])


def _with(profile: Profile | None, episodes: Sequence[Episode], **changes: dict[str, dict[str, Any]]) -> Profile:
    profile = profile or Profile()
    merged = {
        part: {
            **getattr(profile, part),
            **{name: _merged(getattr(profile, part).get(name, {}), new) for name, new in own.items()},
        }
        for part, own in changes.items()
    }
    return replace(
        profile, **merged, fitted_to=tuple(sorted({*profile.fitted_to, *(each.fingerprint for each in episodes)}))
    )


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return {**old, **{key: _merged(old.get(key), value) for key, value in new.items()}}
    return float(f"{new:.4g}") if isinstance(new, float) else _merged({}, new) if isinstance(new, dict) else new


def _some(episodes: Sequence[Episode]) -> Sequence[Episode]:
    if not len(episodes):
        raise InputError("there are no recordings to fit to")
    return episodes


def calibrate_sensor(
    episodes: Sequence[Episode],
    stream: str,
    *,
    reference: str | None = None,
    rest: float | None = None,
    pulses: bool = False,
    echo: bool = False,
    profile: Profile | None = None,
) -> Profile:
    """Fit a stream's transducer, and add it to `profile`. `reference` is the stream that holds the true signal, or
    `clean`. Without one, `rest` is the true value while nothing happens, and `pulses` says that each recording is
    one. `echo` fits an air microphone's room to knocks."""
    spec, readings = _some(episodes)[0][stream].spec, [_series(each, stream) for each in episodes]
    if spec.kind in ("image", "depth", "mask", "switches"):
        raise InputError(
            f"a transducer cannot be fitted to {spec.kind} samples; tune one of the sensor's settings instead"
        )
    if reference:
        truths = [
            _series(each, f"clean:{stream}" if reference == "clean" else reference, each[stream].times)
            for each in episodes
        ]
        if truths[0].shape[1] not in (1, readings[0].shape[1]):
            raise InputError(f"{reference} has {truths[0].shape[1]} channels, and {stream} has {readings[0].shape[1]}")
        found = sensors.against(
            [np.broadcast_to(x, y.shape) for x, y in zip(truths, readings, strict=True)], readings, spec
        )
    else:
        found = sensors.at_rest(readings, spec.rate, rest) | (sensors.of_pulses(readings, spec.rate) if pulses else {})
    found |= sensors.quantised(readings, found["noise"])
    if not episodes[0][stream].timed:  # its seconds are only counts of samples
        found = {name: value for name, value in found.items() if "time" not in name and name != "drift"}
    # A gyroscope's noise is a density, which holds at any rate.
    density = spec.unit == "rad/s" and episodes[0][stream].timed
    found |= {
        "noise": found["noise"] * (not density),
        "noise_density": found["noise"] / spec.rate**0.5 * density,
        "shot_noise": 0.0,
    }
    room = {"echo": min(materials.echo_of([each[:, 0] for each in readings], spec.rate), 1.0)} if echo else {}
    return _with(profile, episodes, sensors={stream: {"transducer": found, **room}})


def calibrate_material(
    episodes: Sequence[Episode], name: str, stream: str, *, travel: str | None = None, profile: Profile | None = None
) -> Profile:
    """Fit the material, or the object, called `name`: to knocks in a `stream` of sound, or to presses in a `stream` of
    newtons and one of `travel` in metres. Of several channels, the one that varies most is used."""

    def strongest(episode: Episode, key: str) -> Array:
        values = _series(episode, key, episode[stream].times)
        return values[:, np.nanvar(values, axis=0).argmax()]

    first = _some(episodes)[0][stream]
    if travel:
        if not first.timed:
            raise InputError("a press needs its times; import it with --rate")
        found = materials.of_presses([(e[stream].times, strongest(e, travel), strongest(e, stream)) for e in episodes])
    elif first.spec.kind == "audio":
        found = materials.of_knocks([strongest(each, stream) for each in episodes], first.spec.rate)
    else:
        raise InputError(f"{stream} is not sound, so it must be a force; name the stream of its travel too")
    return _with(profile, episodes, materials={name: found})


def tune_setting(
    episodes: Sequence[Episode],
    stream: str,
    setting: str,
    values: Sequence[float],
    make: Callable[[dict[str, Any]], RigEnv],
    *,
    runs: int = 6,
    profile: Profile | None = None,
) -> Profile:
    """For what has no formula: simulate with each of the `values` of a sensor's `setting`, such as `near` or
    `transducer.noise`, and keep the one whose stream is most like the recordings. `make` takes `sensors=`."""
    real = [features.run_of(each, stream, None) for each in _some(episodes)]

    def described(some: list[features.Run], length: int) -> Array:
        cuts = (features.windows(run, length, episodes[0][stream].spec.kind == "audio") for run in some)
        return np.vstack([features.features(run, cut, False) for run, cut in zip(some, cuts, strict=True)])[:, :-2]

    def change(value: Any) -> dict[str, Any]:
        for key in reversed(setting.split(".")):
            value = {key: value}
        return {stream: value}

    def distance(value: float) -> float:
        env = make(change(float(value)))
        made = [
            real[0]._replace(values=_played(env, stream, number, real[0].values.shape[1:])) for number in range(runs)
        ]
        length = min(features.LONGEST, *(len(run.values) for run in (*made, *real)))
        ours, theirs = described(made, length), described(real, length)
        return float(np.sum((ours.mean(0) - theirs.mean(0)) ** 2 / (ours.var(0) + theirs.var(0) + 1e-12)))

    return _with(profile, episodes, sensors=change(float(min(values, key=distance))))


def _played(env: RigEnv, stream: str, number: int, shape: tuple[int, ...]) -> Array:
    observation, info = env.reset(seed=number, options=env.catalogue.turn(number))
    agent, seen = agents.scripted(env, number), {}
    while "is_success" not in info:
        observation, *_, info = env.step(agent.act(observation))
        seen[info["sample_time"][stream]] = observation[stream]
    return np.array(list(seen.values()), np.float32).reshape(-1, *shape)
