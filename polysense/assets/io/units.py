"""Units of length for mesh files, which seldom say what they are measured in."""

from polysense.core.errors import pick

METRES_PER_UNIT = {"m": 1.0, "mm": 1e-3, "in": 0.0254, "cm": 1e-2, "ft": 0.3048}  # the likeliest in a file first
HAND_HELD_SIZES = (0.01, 0.5)  # m; assumed
# Each name as it is once a final "s" is removed.
_SYMBOLS = {
    "meter": "m",
    "millimeter": "mm",
    "centimeter": "cm",
    "inch": "in",
    "inche": "in",
    "foot": "ft",
    "feet": "ft",
}


def metres_per(units: str) -> float:
    """Give the length of a unit in metres.

    Args:
        units: A symbol or a name, such as `mm` or `Millimetres`.

    Raises:
        InputError: If the unit is unknown.
    """
    word = str(units).strip().lower().removesuffix("s").replace("metre", "meter")
    return METRES_PER_UNIT[pick("unit", _SYMBOLS.get(word, units), METRES_PER_UNIT)]


def unit_advice(extent: float, plausible: tuple[float, float] = HAND_HELD_SIZES) -> str:
    """Suggest the likely unit of a mesh that cannot be in metres.

    Args:
        extent: Its longest side, in the file's units.
        plausible: The least and greatest size that it could have, in metres.

    Returns:
        The end of an error message.
    """
    smallest, largest = plausible
    sizes = {unit: extent * length for unit, length in METRES_PER_UNIT.items() if unit != "m"}
    candidates = [unit for unit, size in sizes.items() if smallest <= size <= largest]
    if not candidates:
        return "no common unit fits, so give its size in metres (size= or --size)"
    unit, *others = candidates
    alternatives = "".join(f"; in {other} it would be {sizes[other]:.3g} m" for other in others)
    return (
        f"it is probably in {unit} ({sizes[unit]:.3g} m{alternatives}): give units='{unit}' (--units {unit}) or a size"
    )
