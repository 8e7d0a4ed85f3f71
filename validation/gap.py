"""The gap reports in `docs/gap/`, before and after calibration: `python -m validation.gap [NAME ...]`.

Each stream is fitted to some of the real recordings, and validated on the others. A simulated trial copies the real
protocol, and is stored as an import is.
"""

import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path, PurePath

import numpy as np

import polysense
from polysense import Air, AirMicrophones, Mount, Placement, Profile, StreamSpec, calibrate_material, calibrate_sensor
from polysense.assets.objects.star_nose.families import FAMILIES
from polysense.core.processes import count_cores, map_in_parallel
from polysense.core.signals.transducer import Instrument
from polysense.datasets.generation.job import make_env
from polysense.datasets.importing import write_takes
from polysense.datasets.importing.series import Series
from polysense.envs.star_nose.touch_smell import touch_smell
from polysense.experiments.star_nose.recordings import SAME_EXPOSURE
from polysense.sim.sensors.sensor import SimulatedSource
from polysense.sim2real.calibration import tune_setting
from validation import bench, recordings, sound
from validation.smell import held_over

DOCS = Path(__file__).parents[1] / "docs" / "gap"
KNOCKED = {
    "Ceramic": ("ceramic", (0.16, 0.1, 0.006)),
    "Marble": ("stone", (0.3, 0.2, 0.015)),
    "Wood": ("wood", (0.4, 0.2, 0.02)),
}


def stored(folder, stream, trials, origin="simulated", **how):
    """From pairs of a label and its values."""
    rows = [
        (PurePath(str(i)), {stream: Series(values, **how)}, {"label": label, "fingerprint": f"{folder.name}{i}"})
        for i, (label, values) in enumerate(trials)
    ]
    return write_takes(folder, rows, origin=origin)


def number(episode):
    return int("".join(filter(str.isdigit, PurePath(episode.meta["file"]).stem.rpartition("_")[2])))


def pads(scratch):
    """Series 1 to 3 are fitted. Series 4 is cut into minutes, since six recordings are too few to split."""
    real, name = polysense.import_files(recordings.folder() / "shape-pads", scratch / "real"), "ShapeHandling-v0"
    settings = {"engine": "mujoco", "duration": 60}

    def make(sensors):
        return make_env(name, {**settings, "streams": ["pads", "orientation", "joints"], "sensors": sensors})

    def simulate(out, profile):
        profile.save(path := scratch / "profile.json")
        return polysense.generate(name, out, 24, seed=3, streams=["pads"], profile=path, **settings)

    profile = tune_setting(
        [each for each in real if number(each) < 4], "pads", "near", [1e-4, 2.5e-4, 5e-4, 1e-3, 2e-3], make
    )
    minutes = [
        (each.label, part) for each in real if number(each) == 4 for part in np.array_split(each["pads"].values, 5)
    ]
    return (
        stored(scratch / "held", "pads", minutes, "real", rate=40, kind="switches", unit="touched"),
        profile,
        simulate,
    )


def odour(scratch):
    """Trials 1 and 2 are fitted. A trial is 150 s of clean air, 300 s of the object, and 200 s of clean air."""
    lines = ["file,label,instance"]
    for path in sorted((folder := recordings.folder() / "star-nose" / "odor").glob("*.csv")):
        label, trial = path.stem.replace("head", "hair").split("_")
        first = next((a for (a, b), names in SAME_EXPOSURE.items() if label in names and b == int(trial)), trial)
        lines.append(f"{path.name},{label},{first}")
    (scratch / "labels.csv").write_text("\n".join(lines))
    real = polysense.import_files(
        folder, scratch / "real", streams={"smell": None}, baseline=10, labels_from=scratch / "labels.csv"
    )
    steady = [(name, np.exp(-held_over(family.make(i), i)[1])) for name, family in FAMILIES.items() for i in range(4)]
    spec, fitted = StreamSpec("smell", (6,), "float32", "R/R0", 1 / 6, 0, 10), [e for e in real if number(e) < 3]
    clock = max((each["smell"].times for each in fitted), key=len)[:108]  # the logger's, which is uneven

    def simulate(out, profile):
        flaws, rng = profile.sensor("smell", touch_smell().sensors["smell"]).transducer, np.random.default_rng(0)
        read = [
            Instrument(flaws, spec, rng)(np.repeat([np.ones(6), each, np.ones(6)], [25, 50, 33], 0))
            for _, each in steady
        ]
        trials = [(name, each / np.median(each[:10], 0)) for (name, _), each in zip(steady, read, strict=True)]
        return stored(out, "smell", trials, times=clock, kind="gas", unit="R/R0")

    return real, calibrate_sensor(fitted, "smell", pulses=True), simulate


def force_cells(scratch):
    """The first two presses of each object are fitted. The files have no times; their 5,000 samples are thinned to the
    500 of a simulated touch. They are one array pressed by hand, so only their noise should match."""
    given = {"streams": {"touch": "volts"}, "zero": 300, "scale": 1 / 0.015, "unit": "kPa"}
    whole = polysense.import_files(recordings.folder() / "star-nose" / "tactile", scratch / "whole", **given)
    real = stored(
        scratch / "real",
        "touch",
        [(each.label, each["touch"].values[::10]) for each in whole],
        "real",
        kind="pressure",
        unit="kPa",
    )

    def simulate(out, profile):
        profile.save(path := scratch / "profile.json")
        objects = ["orange", "stone", "towel"]
        return polysense.generate(
            "TouchSmell-v0", out, 24, streams=["touch"], engine="mujoco", objects=objects, profile=path
        )

    return real, calibrate_sensor([each for i, each in enumerate(real) if i % 5 < 2], "touch"), simulate


def imu(scratch):
    """A gyroscope at rest: recording 2 is fitted, and recording 7 is cut into pieces. The motion is not simulated."""
    how = {"rate": recordings.IMU_RATE, "unit": "rad/s"}
    fitted = stored(scratch / "fitted", "gyro", [("still", recordings.still_gyroscope(2))], "real", **how)
    pieces = np.array_split(recordings.still_gyroscope(7), 12)
    spec = StreamSpec("gyro", (3,), "float32", "rad/s", recordings.IMU_RATE, -35, 35)

    def simulate(out, profile):
        flaws = profile.sensor("gyro", polysense.Gyroscope("palm")).transducer
        return stored(
            out,
            "gyro",
            [("still", Instrument(flaws, spec, np.random.default_rng(i))(0 * pieces[0])) for i in range(24)],
            **how,
        )

    profile = calibrate_sensor(fitted, "gyro", rest=0.0)
    return stored(scratch / "held", "gyro", [("still", each) for each in pieces], "real", **how), profile, simulate


def knocks(scratch):
    """Half of each material's are fitted. Sizes are guesses, and every knock is scaled to a peak of one."""
    whole = polysense.import_files(recordings.folder() / "knocks", scratch / "whole")
    how = {"rate": 44_100, "kind": "audio", "unit": "peak"}
    real = stored(
        scratch / "real",
        "sound",
        [(each.label, (v := each["sound"].values) / np.abs(v).max()) for each in whole],
        "real",
        **how,
    )
    profile = calibrate_sensor(real[::2], "sound", echo=True)
    for label, (material, _) in KNOCKED.items():
        profile = calibrate_material(
            [each for each in real[::2] if each.label == label], material, "sound", profile=profile
        )

    def knock(label, seed, profile):
        rng, (material, size) = np.random.default_rng(seed), KNOCKED[label]
        thing = profile.applied(replace(bench.block(size, material), scale=rng.uniform(0.85, 1.15)))
        pellet = sound.pellet_at(thing, rng.uniform(0.3, 0.9), 0.5, "plastic", after=rng.uniform(0.3, 0.7))
        world = bench.world_of(bench.STAND, Placement(thing), pellet, gravity=0, seed=seed, air=Air(noise=-100))
        ear = profile.sensor("sound", AirMicrophones((Mount("stand", (0, 0, 0.25)),)))
        source = SimulatedSource(ear, ear.spec("sound", bench.STAND, 44_100), world, noise=False)
        heard = np.concatenate(bench.run(world, 1.0, (), lambda: source.read(world.time).value)[0])
        return Instrument(ear.transducer, source.spec, rng)(heard / np.abs(heard).max())

    def simulate(out, profile):
        return stored(out, "sound", [(label, knock(label, i, profile)) for label in KNOCKED for i in range(12)], **how)

    return real, profile, simulate


def reported(case):
    name = case.__name__
    with tempfile.TemporaryDirectory() as folder:
        real, profile, simulate = case(scratch := Path(folder))
        lines = [f"{name}: {profile.sensors} {profile.materials}"]
        for stage, own in (("before", Profile()), ("after", profile)):
            (gap,) = polysense.validate(
                simulate(scratch / stage, own), real, scratch / "page", profile=profile
            ).values()
            shutil.copyfile(scratch / "page" / "report.html", DOCS / f"{name.replace('_', '-')}-{stage}.html")
            families = ", ".join(f"{each.family} {each.accuracy:.0f}" for each in gap.causes)
            lines.append(
                f"  {stage}: accuracy {gap.accuracy}, baseline {gap.baseline}; {families}; {gap.causes[0].evidence}"
            )
            lines.append(f"    { ({way: str(each) for way, each in gap.transfers.items()}) }, chance {gap.chance}")
    return "\n".join(lines)


if __name__ == "__main__":
    DOCS.mkdir(exist_ok=True)
    cases = [each for each in (pads, odour, force_cells, imu, knocks) if each.__name__ in sys.argv or not sys.argv[1:]]
    for _, text in map_in_parallel(reported, cases, count_cores()):
        print(text, flush=True)
