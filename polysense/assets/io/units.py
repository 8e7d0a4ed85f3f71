"""Lengths in mesh files, which seldom say what they are measured in."""

from polysense.core.errors import pick

METRES = {"m": 1.0, "mm": 1e-3, "in": 0.0254, "cm": 1e-2, "ft": 0.3048}  # the likeliest in a file first
_SPELT_OUT = {"meter": "m", "millimeter": "mm", "inch": "in", "inche": "in", "centimeter": "cm"}
_SPELT_OUT |= {"foot": "ft", "feet": "ft"}
HAND_HELD = (0.01, 0.5)  # m


def metres_per(units: str) -> float:
    """The length of one unit, given as `mm`, `Millimetres` and so on."""
    word = str(units).strip().lower().removesuffix("s").replace("metre", "meter")
    return METRES[pick("unit", _SPELT_OUT.get(word, units), METRES)]


def unit_advice(extent: float, plausible: tuple[float, float] = HAND_HELD) -> str:
    """What to tell someone whose mesh is `extent` file units across, if that cannot be metres."""
    fits = [(unit, extent * length) for unit, length in METRES.items() if unit != "m"]
    fits = [(unit, size) for unit, size in fits if plausible[0] <= size <= plausible[1]]
    if not fits:
        return "no common unit fits, so give its size in metres (size= or --size)"
    (unit, size), *others = fits
    rest = "".join(f"; in {other} it would be {length:.3g} m" for other, length in others)
    return f"it is probably in {unit} ({size:.3g} m{rest}): give units='{unit}' (--units {unit}) or a size"
