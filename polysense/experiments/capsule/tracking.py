"""Gyroscopes and markers: each alone, and fused. In simulation, and on a real IMU."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from polysense.agents.skin_grasper import Tracker
from polysense.assets.robots.capsule import nine_fingers as hand
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.signals.faults import Occlusion
from polysense.core.transforms import transform_points
from polysense.envs.capsule.skin_grasp import skin_grasp
from polysense.envs.env import RigEnv
from polysense.recognition.attitude import AttitudeFilter
from polysense.viewer.reports.estimates import Estimate
from polysense.viewer.reports.report import DataSource, Report

SOURCES = ("gyroscopes alone", "markers alone", "fused")
CYCLE, BLOCKED = 15.0, 5.0  # s: the cameras are blind for the last part of each cycle
IMU_RATE, EVERY = 285.714, 29  # BROAD's rate; the tracker is consulted at about 10 Hz


class Track(NamedTuple):
    times: Array
    errors: Array  # (times, SOURCES), in degrees: the root mean square over the bodies
    markers: Array  # (2,): the share of markers found while the cameras see, and their median error in m


def _degrees(estimates: Sequence[Array], truth: Array) -> Array:
    traces = np.einsum("snij,nij->sn", np.array(estimates), truth)
    angles = np.ma.masked_invalid(np.degrees(np.arccos(((traces - 1) / 2).clip(-1, 1))))
    return np.sqrt((angles**2).mean(1)).filled(np.nan)


def track_simulated_hand(seed: int, seconds: float = 60.0, blocked_camera: bool = False) -> Track:
    """The empty hand waves and flexes its fingers."""
    cameras = [name for name in skin_grasp().sensors if name.startswith("camera")]
    spells = np.arange(CYCLE - BLOCKED, seconds, CYCLE).tolist()
    faults = [Occlusion(name, 1.0, start=start, stop=start + BLOCKED) for name in cameras for start in spells]
    faults += [Occlusion(cameras[0], 1.0)] * blocked_camera
    settings = {"sensors": {name: {"rate": 10.0} for name in cameras}, "faults": faults, "duration": seconds}
    env = RigEnv(skin_grasp, ["hard_cube"], ["gyro", *cameras], "mujoco", **settings)  # type: ignore[arg-type]
    (observation, info), rng, tracker = env.reset(seed=seed), seeding.generator(seed, "waving"), Tracker(env)
    assert env.world is not None
    poses, robot = env.world.poses, env.rig.robot
    tips, rates, phases = [robot.index(f"{f}_3") for f in hand.FINGERS], rng.uniform(0.6, 2, 22), rng.uniform(0, 7, 22)
    blind, held, rows, misses = AttitudeFilter(9), np.full((9, 3, 3), np.nan), [], []
    while "is_success" not in info:
        time, fused = info["time"], tracker.update(observation, info)
        held = np.where(np.isnan(tracker.seen), held, tracker.seen)
        # The gyroscopes alone are even given the true pose to start from.
        alone = blind.update(observation["gyro"], env.dt, None if time else poses[tips, :3, :3])
        rows.append([time, *_degrees([alone, held, fused], poses[tips, :3, :3])])
        if time > 2 and info["sample_time"][cameras[0]] == time and time % CYCLE < CYCLE - BLOCKED:
            true = [transform_points(poses[robot.index(each.link)], np.array(each.position)) for each in hand.MARKERS]
            misses.append(np.linalg.norm(tracker.markers - true, axis=1))
        waves, eased = np.sin(rates * time + phases) * min(time, 1), min(time, 1)
        wrist = np.array([hand.HOME[0] * (1 - eased), 0, hand.HOME[2], 0]) + waves[:4] * (0.03, 0.03, 0.015, 1.0)
        fingers = hand.finger_angles(hand.OPEN - 0.012 * eased + 0.011 * waves[4:13])
        fingers[:, 2] += 0.35 * waves[13:]
        observation, *_, info = env.step(env.actions.action(np.concatenate([wrist, fingers.ravel()])))
    table = np.array(rows)[round(2 / env.dt) :]
    return Track(table[:, 0], table[:, 1:], np.array([np.isfinite(misses).mean(), np.nanmedian(misses)]))


def find_imu_files(folder: Path) -> list[Path]:
    return sorted(path for depth in ("", "*/") for path in folder.glob(f"{depth}*.hdf5"))


def track_real_imu(path: Path) -> Track:
    """A recording of BROAD's. Its optical tracker is thinned and blinded as the cameras are, and is also the truth."""
    import h5py

    try:
        with h5py.File(path) as file:
            rates, optical, moving = (file[key][()] for key in ("imu_gyr", "opt_quat", "movement"))
    except (OSError, KeyError):
        raise InputError(f"{path} is not one of BROAD's recordings, with imu_gyr, opt_quat and movement") from None
    good = np.isfinite(optical).all(1)
    truth = np.full((len(rates), 1, 3, 3), np.nan)
    truth[good, 0] = Rotation.from_quat(optical[good], scalar_first=True).as_matrix()
    blind, fusing, held, rows = AttitudeFilter(), AttitudeFilter(sight=0.005), truth[good.argmax()], []
    for i in range(good.argmax(), len(rates)):
        sees = good[i] and i % EVERY == 0 and i / IMU_RATE % CYCLE < CYCLE - BLOCKED
        alone = blind.update(rates[i], 1 / IMU_RATE, truth[i] if i == good.argmax() else None)
        fused, held = fusing.update(rates[i], 1 / IMU_RATE, truth[i] if sees else None), truth[i] if sees else held
        if good[i] and moving.flat[i] and i % EVERY == EVERY // 2:  # never a sample that it was given
            rows.append([i / IMU_RATE, *_degrees([alone, held, fused], truth[i])])
    return Track(np.array(rows)[:, 0], np.array(rows)[:, 1:], np.zeros(0))


def tell(report: Report, tracks: dict[str, Track]) -> None:
    report.add_section(
        "Gyroscopes, corrected by markers",
        f"The cameras look ten times a second, and are blind for {BLOCKED:g} s in every {CYCLE:g}. Markers alone hold "
        "their last pose. Gyroscopes alone start from the true one, and have no way to learn their bias. The real "
        "recordings are BROAD's (Laidig et al., CC BY 4.0), scored against their own optical tracker between the "
        "looks.",
    )
    for name, track in tracks.items():
        data: DataSource = "simulated" if len(track.markers) else "real"
        for source, errors in zip(SOURCES, track.errors.T, strict=True):
            report.add_result(
                f"{name}, {source}: RMS error, degrees", data, Estimate.exact(float(np.sqrt(np.nanmean(errors**2))))
            )
        if data == "simulated":
            report.add_result(f"{name}: markers found, %", data, Estimate.exact(100 * float(track.markers[0])))
            report.add_result(f"{name}: their median error, mm", data, Estimate.exact(1000 * float(track.markers[1])))
    with report.add_figure("Error in orientation. Grey spells are blind.", 1, len(tracks)) as axes:
        for ax, (name, track) in zip(axes, tracks.items(), strict=True):
            ax.semilogy(track.times, track.errors, lw=0.7, label=SOURCES)
            for start in np.arange(CYCLE - BLOCKED, track.times[-1], CYCLE):
                ax.axvspan(start, start + BLOCKED, color="k", alpha=0.07, lw=0)
            ax.set(title=name, xlabel="Seconds", xlim=track.times[[0, -1]], ylim=(0.03, 200))
        axes[0].set_ylabel("Degrees")
        ax.figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
