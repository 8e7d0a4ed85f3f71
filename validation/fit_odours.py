"""Fit the gas sensors and the eleven objects' emissions to trials 1 and 2 of Liu et al.'s recordings.

Run `python -m validation.fit_odours`; it rewrites `polysense/assets/star_nose.json`. Sixty-six means cannot fix
every figure, so each is drawn towards an assumption: which gases an object may give off, and that each sensor
is most sensitive to the gas that the paper names for it. The recordings' columns are taken in the paper's order.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import optimize, special

from polysense.assets.gases import GASES, WATER
from polysense.assets.objects.star_nose import families
from polysense.sim.conditions import Air
from polysense.sim.sensors.olfaction import GasElement
from polysense.sim.sensors.olfaction.atmosphere import Atmosphere
from polysense.sim.sensors.olfaction.nose import respond, response_laws
from polysense.sim.sensors.olfaction.sources import saturation
from validation import recordings
from validation.smell import held_over, trial_spread

TRIALS = (1, 2)
_BODY = ("ammonia", "acetone", "ethanol", "carbon_monoxide", "methane", "hydrogen_sulphide", "water")
_DUST = ("acetone", "ethanol", "methanol", "ammonia", "carbon_monoxide", "methane")
MAY_GIVE_OFF = dict.fromkeys(families.FAMILIES, _DUST) | dict.fromkeys(
    ("clothes", "mouse", "hair", "leg", "arm"), _BODY
)
MAY_GIVE_OFF["orange"] = ("limonene", "ethanol", "methanol", "water")
MAY_GIVE_OFF["towel"] = (*_DUST, "water")
# The assumptions: ppm at the palm, sensitivity for each ppm of a sensor's own gas, and the share of that for others.
USUAL_PPM, USUAL_WATER, OWN, CROSS = 0.3, 2000.0, 0.5, 0.12
LIKE = {("ethanol", "methanol"): 0.3, ("carbon_monoxide", "methanol"): 0.6, ("acetone", "limonene"): 0.7}
DAMP = 15  # a change of 1 / DAMP in a humidity effect counts as a factor of e
HUMIDITY = np.array([-0.18] * 4 + [0.4, -0.18])  # the fifth sensor's resistance rises near living things
PULL = 0.012  # error in -ln(R/R0) that weighs as much as a factor of e from an assumption


def main() -> None:
    names, air = list(families.FAMILIES), Air()
    real = np.array([[recordings.odour_response(name, trial) for trial in TRIALS] for name in names])
    allowed = np.array([[gas in MAY_GIVE_OFF[name] for gas in GASES] for name in names])
    cross = special.logit([[LIKE.get((own, gas), CROSS) for gas in GASES[:WATER]] for own in GASES[:6]])
    usual = np.log(np.where(np.arange(len(GASES)) == WATER, USUAL_WATER, USUAL_PPM)) * np.ones((len(names), 1))
    assumed = np.concatenate([usual[allowed], cross.ravel(), np.full(6, np.log(OWN)), HUMIDITY * DAMP])

    def unpack(values: np.ndarray) -> tuple[np.ndarray, tuple[GasElement, ...]]:
        amounts, shares, own, damp = np.split(values, np.cumsum([allowed.sum(), cross.size, 6]))
        ppm = np.zeros(allowed.shape)
        ppm[allowed] = np.exp(amounts)
        rows = np.where(np.eye(6, WATER), 1, special.expit(shares.reshape(6, -1))) * np.exp(own)[:, None]
        return ppm, tuple(
            GasElement(GASES[i], dict(zip(GASES, rows[i], strict=False)), humidity=damp[i] / DAMP) for i in range(6)
        )

    def responses(ppm: np.ndarray, elements: tuple[GasElement, ...]) -> np.ndarray:
        laws, weather = response_laws(elements), (air.humidity, air.temperature, saturation(air))
        return -np.log([respond(laws, np.tile(each, (6, 1)), *weather) for each in ppm])

    def errors(values: np.ndarray) -> np.ndarray:
        return np.concatenate([(responses(*unpack(values)) - np.nanmean(real, 1)).ravel(), PULL * (values - assumed)])

    ppm, elements = unpack(optimize.least_squares(errors, assumed).x)
    reach = np.array([_ppm_for_unit_emission(name) for name in names])  # (objects, instances, gases)
    typical = np.exp(np.log(reach).mean(1))

    def too_wide(spread: float) -> float:
        rng = np.random.default_rng(0)
        varied = np.tile(reach / typical[:, None], (1, 20, 1))
        varied *= rng.lognormal(0, spread, (*varied.shape[:2], 1)) * rng.lognormal(0, spread, varied.shape)
        simulated = np.array([responses(ppm[i] * varied[i], elements) for i in range(len(names))])
        return trial_spread(simulated, TRIALS) - trial_spread(real, TRIALS)

    def short(value: float) -> float:
        return float(f"{value:.3g}")

    fitted = {
        "credit": "Fitted by validation/fit_odours.py to the recordings of Liu et al. (2022), github.com/wjcbob/BOT",
        "spread": short(optimize.brentq(too_wide, 0, 2)),
        "elements": {
            e.name: {"humidity": short(e.humidity), "sensitivity": {g: short(k) for g, k in e.sensitivity.items()}}
            for e in elements
        },
        "odours": {
            name: {g: short(rate) for g, rate in zip(GASES, ppm[i] / typical[i], strict=True) if rate}
            for i, name in enumerate(names)
        },
    }
    (Path(families.__file__).parent / "odours.json").write_text(json.dumps(fitted, indent=1) + "\n")
    print("RMS error on the fitted trials:", np.sqrt(np.mean((responses(ppm, elements) - np.nanmean(real, 1)) ** 2)))


def _ppm_for_unit_emission(name: str) -> list[np.ndarray]:
    """What reaches the palm in a hold, for each of some instances that give off 1 µmol/(m² s) of every gas."""
    things = [replace(families.FAMILIES[name].make(i), odour=dict.fromkeys(GASES, 1.0)) for i in range(100, 112)]
    worlds = (held_over(thing, seed)[0] for seed, thing in enumerate(things))
    return [Atmosphere(w).concentrations(w.poses[[w.scene.robot.index("palm")], :3, 3])[0] for w in worlds]


if __name__ == "__main__":
    main()
