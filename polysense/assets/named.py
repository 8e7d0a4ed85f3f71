"""The built-in objects, by name."""

from polysense.assets import printed_shapes
from polysense.assets.families import FAMILIES, WORN_CLOTHES
from polysense.assets.families.debris import NOBODY
from polysense.assets.families.nao_set import NAO_SET
from polysense.assets.families.solids import SOLIDS
from polysense.assets.objects import Family, Object
from polysense.errors import pick


def built_in(name: object) -> Family | Object:
    if isinstance(name, str) and printed_shapes.NAME.fullmatch(name.strip()):
        return printed_shapes.printed_shape(name)
    known = FAMILIES | NAO_SET | SOLIDS | {each.name: each for each in (WORN_CLOTHES, NOBODY)}
    return known[pick("object", name, [*known, *printed_shapes.PAPER_SHAPES])]
