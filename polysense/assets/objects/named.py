"""The registry of built-in objects."""

from polysense.assets.objects.capsule.solids import SOLIDS
from polysense.assets.objects.nao.nao_set import NAO_SET
from polysense.assets.objects.shapes import printed_shapes
from polysense.assets.objects.star_nose.debris import NOBODY
from polysense.assets.objects.star_nose.families import FAMILIES, WORN_CLOTHES
from polysense.assets.rigid_object import Family, Object
from polysense.core.errors import pick


def find_built_in(name: object) -> Family | Object:
    """Look up a built-in family or printed shape. An unknown name raises `InputError`, which lists the known ones.

    Args:
        name: Such as `orange`, `red_softball` or `lat05`.
    """
    if isinstance(name, str) and printed_shapes.NAME.fullmatch(name.strip()):
        return printed_shapes.printed_shape(name)
    known = FAMILIES | NAO_SET | SOLIDS | {each.name: each for each in (WORN_CLOTHES, NOBODY)}
    return known[pick("object", name, [*known, *printed_shapes.PAPER_SHAPES])]
