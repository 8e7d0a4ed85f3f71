"""Rigs in Gymnasium's registry."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from polysense.envs.rig import Rig

BUILT_IN = {
    "TouchSmell-v0": "polysense.envs.star_nose.touch_smell:touch_smell",
    "OdorSearch-v0": "polysense.envs.odor_search:odor_search",
    "ShapeHandling-v0": "polysense.envs.shapes.shape_handling:shape_handling",
    "NaoExplore-v0": "polysense.envs.nao.nao_explore:nao_explore",
    "RubbleRescue-v0": "polysense.envs.star_nose.rubble:rubble_rescue",
    "SkinGrasp-v0": "polysense.envs.capsule.skin_grasp:skin_grasp",
}


def register(name: str, rig: "Rig | Callable[[], Rig] | str") -> None:
    """Make a rig available to `gymnasium.make` and to the commands.

    Args:
        name: The environment's id, such as `"MyPanda-v0"`.
        rig: A `Rig`, a function that returns one, or such a function's name as `"module:function"`.
    """
    import gymnasium  # not at the top: importing it calls `register_built_in`, which needs this module whole

    gymnasium.register(name, entry_point="polysense.envs.env:RigEnv", kwargs={"rig": rig})


def register_built_in() -> None:
    """Register each of `BUILT_IN` as `polysense/NAME`, without loading any rig."""
    for name, rig in BUILT_IN.items():
        register(f"polysense/{name}", rig)
