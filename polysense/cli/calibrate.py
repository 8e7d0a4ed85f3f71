"""Fit a sensor or a material to recordings, and write a profile that any environment loads."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from polysense.core.errors import InputError, check_range, pick

EXAMPLE = "polysense calibrate real --stream smell --pulses --out lab.json"
TRIED = 5  # values of a tuned setting


def add_arguments(parser: ArgumentParser) -> None:
    flag = parser.add_argument
    flag("dataset", type=Path, metavar="DIR", help="recorded or imported")
    flag("--stream", required=True, help="the one to fit to")
    flag("--out", type=Path, required=True, metavar="FILE", help="the profile; one that exists is added to")
    flag("--split", default="train", help="the recordings to use: train (the default), validation, test or all")
    flag("--label", help="use only the recordings with this label")
    flag("--reference", metavar="STREAM", help="the true signal, for gain, offset, lag and response; or clean")
    flag("--rest", type=float, metavar="VALUE", help="with no reference: the true value while nothing happens")
    flag("--pulses", action="store_true", help="with no reference: each recording is one exposure, which gives the lag")
    flag("--echo", action="store_true", help="for an air microphone: fit the room's echo too, to knocks")
    flag("--material", metavar="NAME", help="fit this material or object instead, to knocks or to presses")
    flag("--travel", metavar="STREAM", help="for presses: the travel in metres, where --stream is the force in newtons")
    flag("--tune", metavar="SETTING=LOW:HIGH", help="instead, simulate --like with five values of a sensor's setting")
    flag("--like", metavar="ENVIRONMENT", help="for --tune")


def run(options: Namespace) -> None:
    import numpy as np

    from polysense.cli.environment import named_range
    from polysense.core import seeding
    from polysense.datasets import open_dataset
    from polysense.datasets.generation.job import make_env
    from polysense.envs.profile import load_profile
    from polysense.sim2real import calibration

    data, split = open_dataset(options.dataset), pick("split", options.split, (*seeding.SPLITS, "all"))
    label = options.label and pick("label", options.label, dict.fromkeys(each.label for each in data))
    episodes = [each for each in data if split in ("all", each.split) and label in (None, each.label)]
    if not episodes:
        raise InputError(f"{options.dataset} has no such recordings in the {split} split; try --split all")
    stream, had = pick("stream", options.stream, episodes[0]), options.out if options.out.exists() else None
    profile = had and load_profile(had)
    if bool(options.tune) != bool(options.like) or (options.travel and not options.material):
        raise InputError("--tune goes with --like, and --travel with --material")
    if options.tune:
        setting, (low, high) = named_range(options.tune, "--tune", "near=0:0.002")
        check_range("the high end of --tune", high, low)

        def make(sensors: dict) -> Any:
            return make_env(options.like, {"sensors": sensors, "engine": "mujoco", "profile": had})

        profile = calibration.tune_setting(
            episodes, stream, setting, np.linspace(low, high, TRIED).tolist(), make, profile=profile
        )
    elif options.material:
        profile = calibration.calibrate_material(
            episodes, options.material, stream, travel=options.travel, profile=profile
        )
    else:
        given = {name: getattr(options, name) for name in ("reference", "rest", "pulses", "echo")}
        profile = calibration.calibrate_sensor(episodes, stream, profile=profile, **given)
    profile.save(options.out)
    print(json.dumps(profile.materials[options.material] if options.material else profile.sensors[stream]))
    print(f"fitted to {len(episodes)} of {len(data)} recordings; use --profile {options.out}")
