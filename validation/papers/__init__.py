"""Each paper's tables in the docs, from the results.json that `polysense reproduce` writes."""

from collections.abc import Callable
from typing import NamedTuple

from validation.figures import Figures
from validation.papers import capsule, nao, shapes, star_nose
from validation.papers.results import Results


class Paper(NamedTuple):
    """How one paper's figures are made.

    Attributes:
        tabulate: Gives its tables and its headline.
        uses_recordings: Whether `reproduce` needs the real recordings for them.
        arguments: Any more arguments of `reproduce`.
    """

    tabulate: Callable[[Results], Figures]
    uses_recordings: bool = True
    arguments: tuple[str, ...] = ()


PAPERS = {
    "shapes": Paper(shapes.tabulate, arguments=("--backbone", shapes.BACKBONE)),
    "nao": Paper(nao.tabulate, uses_recordings=False),
    "star-nose": Paper(star_nose.tabulate),
    "capsule": Paper(capsule.tabulate),
}
