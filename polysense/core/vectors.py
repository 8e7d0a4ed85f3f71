"""3-vector arithmetic for numba kernels. Results are tuples, which stay in registers and allocate nothing."""

from typing import Any

from polysense.core.arrays import Array, Vector, inlined


@inlined
def dot(a: Any, b: Any) -> float:
    """Return the dot product.

    Args:
        a, b: 3-vectors, as tuples or arrays.
    """
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Any, b: Any) -> Vector:
    """Return the cross product a x b.

    Args:
        a, b: 3-vectors, as tuples or arrays.
    """
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def add_scaled(a: Any, b: Any, scale: float) -> Vector:
    """Return a + scale * b.

    Args:
        a, b: 3-vectors, as tuples or arrays.
        scale: The factor on `b`.
    """
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@inlined
def vector(array: Array) -> Vector:
    """Return an array's first three elements as a tuple.

    Args:
        array: (3,) or longer.
    """
    return array[0], array[1], array[2]


@inlined
def row(array: Array, i: int) -> Vector:
    """Return the first three elements of a row as a tuple, without making a view.

    Args:
        array: (n, 3) or wider.
        i: The row's index.
    """
    return array[i, 0], array[i, 1], array[i, 2]


@inlined
def translation(pose: Array) -> Vector:
    """Return the position of a frame's origin in the world, in metres.

    Args:
        pose: (4, 4) transform from the local frame to the world.
    """
    return pose[0, 3], pose[1, 3], pose[2, 3]


@inlined
def rotate(pose: Array, v: Any) -> Vector:
    """Express a local direction in the world frame: R v.

    Args:
        pose: (4, 4) transform from the local frame to the world, or its (3, 3) rotation.
        v: A 3-vector in the local frame.
    """
    return dot(row(pose, 0), v), dot(row(pose, 1), v), dot(row(pose, 2), v)


@inlined
def rotate_inverse(pose: Array, v: Any) -> Vector:
    """Express a world direction in the local frame: R' v.

    Args:
        pose: (4, 4) transform from the local frame to the world, or its (3, 3) rotation.
        v: A 3-vector in the world frame.
    """
    from_x = add_scaled((0.0, 0.0, 0.0), row(pose, 0), v[0])
    from_xy = add_scaled(from_x, row(pose, 1), v[1])
    return add_scaled(from_xy, row(pose, 2), v[2])


@inlined
def to_world(pose: Array, point: Any) -> Vector:
    """Express a local point in the world frame.

    Args:
        pose: (4, 4) transform from the local frame to the world.
        point: A point in the local frame, in metres.
    """
    return add_scaled(translation(pose), rotate(pose, point), 1.0)


@inlined
def to_local(pose: Array, point: Any) -> Vector:
    """Express a world point in the local frame.

    Args:
        pose: (4, 4) transform from the local frame to the world.
        point: A point in the world frame, in metres.
    """
    return rotate_inverse(pose, add_scaled(point, translation(pose), -1.0))
