"""The gases that polysense carries, and odours as mixtures of them."""

from collections.abc import Mapping

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_range, pick

# m²/s in air at 20 °C. Methane, carbon monoxide and water are from the CRC Handbook; the rest are
# Fuller estimates.
DIFFUSIVITY = {
    "ethanol": 1.2e-5,
    "acetone": 1.0e-5,
    "ammonia": 2.1e-5,
    "carbon_monoxide": 2.08e-5,
    "hydrogen_sulphide": 1.6e-5,
    "methane": 2.1e-5,
    "methanol": 1.5e-5,
    "limonene": 0.6e-5,
    "water": 2.42e-5,
}
GASES = tuple(DIFFUSIVITY)
WATER = GASES.index("water")

Odour = Mapping[str, float]  # gas to emission from each square metre of surface, in µmol/(m² s)


def mixture(amounts: Mapping[str, float]) -> Array:
    """Amounts by name, as a vector in the order of `GASES`."""
    if not isinstance(amounts, Mapping):
        raise InputError(f"a gas mixture must give an amount for each gas by name, not {amounts!r}")
    vector = np.zeros(len(GASES))
    for gas, amount in amounts.items():
        check_range(f"the amount of {gas}", amount, 0)
        vector[GASES.index(pick("gas", gas, GASES))] += amount
    return vector
