"""The rescuer's rates: `python -m validation.rescue [SCENES [SETTING ...]]`."""

import sys
from functools import partial

from polysense.core.processes import count_cores
from polysense.experiments.jobs import run_all
from polysense.experiments.star_nose.rescues import SETTINGS, run_rescue, summarise_rescues

SEED = 7

if __name__ == "__main__":
    scenes = int(sys.argv[1]) if sys.argv[1:] else 50
    for name in sys.argv[2:] or SETTINGS:
        runs = run_all(name, {n: partial(run_rescue, SETTINGS[name], SEED, n) for n in range(scenes)}, count_cores())
        print(
            f"{name}:", "; ".join(f"{metric} {found}" for metric, found in summarise_rescues([*runs.values()]).items())
        )
        for n, run in runs.items():
            if not run.info["is_success"] and not SETTINGS[name].random:
                print(
                    f"  scene {n}:", *(f"{key} {run.info[key]:.3g}" for key in ("time", "report", "harmed", "burial"))
                )
