"""The gases that polysense transports, and odours as mixtures of them."""

from collections.abc import Mapping

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_range, pick

# Diffusion coefficients in air at 20 °C, in m²/s. Methane, carbon monoxide and water are from the CRC Handbook; the
# rest are estimated by Fuller's method.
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
GASES = tuple(DIFFUSIVITY)  # the order of every array with an axis of gases
WATER = GASES.index("water")

Odour = Mapping[str, float]  # each gas's emission flux from a surface, in µmol/(m² s)


def mixture(amounts: Mapping[str, float]) -> Array:
    """Turn amounts of gases by name into a vector.

    Args:
        amounts: Emission rates or concentrations, in any one unit. A gas that is left out has none.

    Returns:
        (gases,) in the order of `GASES`.

    Raises:
        InputError: If a gas is unknown, or an amount is negative.
    """
    if not isinstance(amounts, Mapping):
        raise InputError(f"a gas mixture must give an amount for each gas by name, not {amounts!r}")
    vector = np.zeros(len(GASES))
    for gas, amount in amounts.items():
        check_range(f"the amount of {gas}", amount, 0)
        vector[GASES.index(pick("gas", gas, GASES))] += amount
    return vector
