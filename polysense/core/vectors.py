"""Three-vectors as tuples, which kernels keep in registers."""

from typing import Any

from polysense.core.arrays import Array, Vector, inlined


@inlined
def dot(a: Any, b: Any) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Any, b: Any) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def add_scaled(a: Any, b: Any, times: float) -> Vector:
    """a + times * b."""
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@inlined
def vector(array: Array) -> Vector:
    return array[0], array[1], array[2]


@inlined
def row(array: Array, i: int) -> Vector:
    return array[i, 0], array[i, 1], array[i, 2]


@inlined
def translation(pose: Array) -> Vector:
    return pose[0, 3], pose[1, 3], pose[2, 3]


@inlined
def rotate(pose: Array, v: Any) -> Vector:
    """A local direction in the world."""
    return dot(row(pose, 0), v), dot(row(pose, 1), v), dot(row(pose, 2), v)


@inlined
def rotate_inverse(pose: Array, v: Any) -> Vector:
    """A world direction in the local frame."""
    return add_scaled(
        add_scaled(add_scaled((0.0, 0.0, 0.0), row(pose, 0), v[0]), row(pose, 1), v[1]), row(pose, 2), v[2]
    )


@inlined
def to_world(pose: Array, point: Any) -> Vector:
    return add_scaled(translation(pose), rotate(pose, point), 1.0)


@inlined
def to_local(pose: Array, point: Any) -> Vector:
    return rotate_inverse(pose, add_scaled(point, translation(pose), -1.0))
