"""Orientation tracking by gyroscopes and by markers: each alone, and fused. In simulation, and on a real IMU."""

from collections.abc import Sequence
from functools import partial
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
from polysense.experiments.jobs import Job
from polysense.recognition.attitude import AttitudeFilter
from polysense.viewer.reports.estimates import Estimate
from polysense.viewer.reports.report import DataSource, Report, add_top_legend

METHODS = ("gyroscopes alone", "markers alone", "fused")
OCCLUSION_PERIOD = 15.0  # s
OCCLUSION_DURATION = 5.0  # s at the end of each period, in which the cameras are blind
CAMERA_RATE = 10.0  # Hz
WARM_UP = 2  # s at the start of a simulated track that are not scored
IMU_RATE = 285.714  # Hz, of the BROAD dataset
OPTICAL_STRIDE = 29  # IMU samples between readings of its optical tracker, which gives about `CAMERA_RATE`
OPTICAL_ERROR = 0.005  # rad, assumed of that tracker
FINGER_COUNT = len(hand.FINGERS)
WRIST_AMPLITUDES = (0.03, 0.03, 0.015, 1.0)  # of the waving: m along x, y and z, and rad
WAVE_COUNT = len(WRIST_AMPLITUDES) + 2 * FINGER_COUNT  # each finger has one for its opening and one for its last joint


class MarkerStatistics(NamedTuple):
    """How well the markers were triangulated while the cameras could see.

    Attributes:
        found_share: From 0 to 1.
        median_error: Metres.
    """

    found_share: float
    median_error: float


class Track(NamedTuple):
    """Errors in orientation over time.

    Attributes:
        times: (samples,) s.
        errors: (samples, `METHODS`) degrees: the root mean square over the bodies.
        markers: None for a real recording, which has no markers.
    """

    times: Array
    errors: Array
    markers: MarkerStatistics | None


def _measure_angular_errors(estimates: Sequence[Array], truth: Array) -> Array:
    """For each (bodies, 3, 3) estimate, the RMS angle in degrees from the truth, over the bodies that it has."""
    traces = np.einsum("snij,nij->sn", np.array(estimates), truth)
    cosines = ((traces - 1) / 2).clip(-1, 1)
    angles = np.ma.masked_invalid(np.degrees(np.arccos(cosines)))
    return np.sqrt((angles**2).mean(axis=1)).filled(np.nan)


def _is_visible(time: float) -> bool:
    return time % OCCLUSION_PERIOD < OCCLUSION_PERIOD - OCCLUSION_DURATION


def _list_occlusion_starts(duration: float) -> list[float]:
    return np.arange(OCCLUSION_PERIOD - OCCLUSION_DURATION, duration, OCCLUSION_PERIOD).tolist()


def _make_environment(cameras: list[str], duration: float, blocked_camera: bool) -> RigEnv:
    faults = [
        Occlusion(camera, 1.0, start=start, stop=start + OCCLUSION_DURATION)
        for camera in cameras
        for start in _list_occlusion_starts(duration)
    ]
    if blocked_camera:
        faults.append(Occlusion(cameras[0], 1.0))
    sensors = {camera: {"rate": CAMERA_RATE} for camera in cameras}
    streams = ["gyro", *cameras]
    return RigEnv(skin_grasp, ["hard_cube"], streams, "mujoco", sensors=sensors, faults=faults, duration=duration)


def _compute_waving_targets(time: float, frequencies: Array, phases: Array) -> Array:
    """Joint targets: a sine wave on each of the wrist's axes and two on each finger, eased in over a second."""
    ramp = min(time, 1)
    waves = np.sin(frequencies * time + phases) * ramp
    wrist_waves, opening_waves, tip_waves = np.split(waves, [len(WRIST_AMPLITUDES), WAVE_COUNT - FINGER_COUNT])
    wrist = np.array([hand.HOME[0] * (1 - ramp), 0, hand.HOME[2], 0]) + wrist_waves * WRIST_AMPLITUDES
    fingers = hand.finger_angles(hand.OPEN - 0.012 * ramp + 0.011 * opening_waves)
    fingers[:, 2] += 0.35 * tip_waves
    return np.concatenate([wrist, fingers.ravel()])


def track_simulated_hand(seed: int, duration: float = 60.0, blocked_camera: bool = False) -> Track:
    """Track the fingertips while the empty hand waves and flexes its fingers.

    Args:
        seed: Of the sensors' noise and of the motion.
        duration: Seconds.
        blocked_camera: Whether one camera is blind throughout.

    Returns:
        Each method's errors.
    """
    cameras = [name for name in skin_grasp().sensors if name.startswith("camera")]
    env = _make_environment(cameras, duration, blocked_camera)
    observation, info = env.reset(seed=seed)
    assert env.world is not None
    poses = env.world.poses  # which each step updates in place
    robot = env.rig.robot
    tips = [robot.index(f"{finger}_3") for finger in hand.FINGERS]
    rng = seeding.generator(seed, "waving")
    frequencies = rng.uniform(0.6, 2, WAVE_COUNT)  # rad/s
    phases = rng.uniform(0, 7, WAVE_COUNT)

    tracker = Tracker(env)
    gyroscope_filter = AttitudeFilter(FINGER_COUNT)
    from_markers = np.full((FINGER_COUNT, 3, 3), np.nan)
    rows = []
    marker_errors = []
    while "is_success" not in info:
        time = info["time"]
        truth = poses[tips, :3, :3]
        fused = tracker.update(observation, info)
        from_markers = np.where(np.isnan(tracker.seen), from_markers, tracker.seen)
        # The gyroscopes alone are even given the true pose to start from.
        from_gyroscopes = gyroscope_filter.update(observation["gyro"], env.dt, None if time else truth)
        rows.append([time, *_measure_angular_errors([from_gyroscopes, from_markers, fused], truth)])

        if time > WARM_UP and info["sample_time"][cameras[0]] == time and _is_visible(time):
            true_positions = [
                transform_points(poses[robot.index(marker.link)], np.array(marker.position)) for marker in hand.MARKERS
            ]
            marker_errors.append(np.linalg.norm(tracker.markers - true_positions, axis=1))
        observation, *_, info = env.step(env.actions.action(_compute_waving_targets(time, frequencies, phases)))

    table = np.array(rows)[round(WARM_UP / env.dt) :]
    markers = MarkerStatistics(float(np.isfinite(marker_errors).mean()), float(np.nanmedian(marker_errors)))
    return Track(table[:, 0], table[:, 1:], markers)


def find_imu_files(folder: Path) -> list[Path]:
    """Look for recordings from the BROAD dataset.

    Args:
        folder: Where to look. The folders directly inside it are searched too.

    Returns:
        The HDF5 files, sorted.
    """
    return sorted([*folder.glob("*.hdf5"), *folder.glob("*/*.hdf5")])


def track_real_imu(path: Path) -> Track:
    """Track a real IMU. Its optical tracker is downsampled and occluded as the cameras are, and is also the truth.

    Args:
        path: A recording from the BROAD dataset.

    Returns:
        Each method's errors while the IMU moves, at samples of the optical tracker that no method was given.

    Raises:
        InputError: If the file is not such a recording.
    """
    import h5py

    try:
        with h5py.File(path) as file:
            angular_velocities = file["imu_gyr"][()]
            quaternions = file["opt_quat"][()]
            moving = file["movement"][()].ravel()
    except (OSError, KeyError):
        raise InputError(f"{path} is not one of BROAD's recordings, with imu_gyr, opt_quat and movement") from None
    tracked = np.isfinite(quaternions).all(axis=1)
    truth = np.full((len(angular_velocities), 1, 3, 3), np.nan)
    truth[tracked, 0] = Rotation.from_quat(quaternions[tracked], scalar_first=True).as_matrix()

    first = tracked.argmax()
    gyroscope_filter = AttitudeFilter()
    fusing_filter = AttitudeFilter(sight=OPTICAL_ERROR)
    from_markers = truth[first]
    rows = []
    for i in range(first, len(angular_velocities)):
        time = i / IMU_RATE
        observed = tracked[i] and i % OPTICAL_STRIDE == 0 and _is_visible(time)
        if observed:
            from_markers = truth[i]
        from_gyroscopes = gyroscope_filter.update(angular_velocities[i], 1 / IMU_RATE, truth[i] if i == first else None)
        fused = fusing_filter.update(angular_velocities[i], 1 / IMU_RATE, truth[i] if observed else None)
        if tracked[i] and moving[i] and i % OPTICAL_STRIDE == OPTICAL_STRIDE // 2:
            rows.append([time, *_measure_angular_errors([from_gyroscopes, from_markers, fused], truth[i])])
    table = np.array(rows)
    return Track(table[:, 0], table[:, 1:], None)


def plan_jobs(seed: int, duration: float, imu_files: list[Path]) -> dict[str, Job]:
    """List the tracking experiments.

    Args:
        seed: Of the simulated ones.
        duration: Their length in seconds.
        imu_files: Recordings from the BROAD dataset.

    Returns:
        Jobs that each give a `Track`, by its name in the report.
    """
    jobs: dict[str, Job] = {
        "All cameras": partial(track_simulated_hand, seed, duration),
        "One camera blocked": partial(track_simulated_hand, seed, duration, blocked_camera=True),
    }
    for path in imu_files:
        jobs[f"BROAD {path.stem.split('_')[0]}"] = partial(track_real_imu, path)
    return jobs


def report_tracking(report: Report, tracks: dict[str, Track]) -> None:
    """Add each method's error on each track.

    Args:
        report: The report to add to.
        tracks: By name.
    """
    report.add_section(
        "Gyroscopes, corrected by markers",
        f"The cameras look ten times a second, and are blind for {OCCLUSION_DURATION:g} s in every "
        f"{OCCLUSION_PERIOD:g}. Markers alone hold their last pose. Gyroscopes alone start from the true one, and have "
        "no way to learn their bias. The real recordings are BROAD's (Laidig et al., CC BY 4.0), scored against their "
        "own optical tracker between the looks.",
    )
    for name, track in tracks.items():
        source: DataSource = "simulated" if track.markers else "real"
        for method, errors in zip(METHODS, track.errors.T, strict=True):
            rms = float(np.sqrt(np.nanmean(errors**2)))
            report.add_result(f"{name}, {method}: RMS error, degrees", source, Estimate.exact(rms))
        if track.markers:
            found_share, median_error = track.markers
            report.add_result(f"{name}: markers found, %", source, Estimate.exact(100 * found_share))
            report.add_result(f"{name}: their median error, mm", source, Estimate.exact(1000 * median_error))

    with report.add_figure("Error in orientation. The cameras are blind in the grey.", columns=len(tracks)) as axes:
        for ax, (name, track) in zip(axes, tracks.items(), strict=True):
            ax.semilogy(track.times, track.errors, lw=0.7, label=METHODS)
            for start in _list_occlusion_starts(track.times[-1]):
                ax.axvspan(start, start + OCCLUSION_DURATION, color="k", alpha=0.07, lw=0)
            ax.set(title=name, xlabel="Seconds", xlim=track.times[[0, -1]], ylim=(0.03, 200))
        axes[0].set_ylabel("Degrees")
        add_top_legend(axes[0], len(METHODS))
