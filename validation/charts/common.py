import numpy as np

ENGINES = {"pybullet": "o", "mujoco": "x"}  # with their markers


def worst(ours: object, expected: object) -> str:
    """The greatest relative error."""
    return f"{np.abs(np.divide(ours, expected) - 1).max():.2%}"


def picture(ax, image: np.ndarray, title: str, **how) -> None:
    ax.imshow(image, **how)
    ax.set(title=title, xticks=[], yticks=[], frame_on=False)
