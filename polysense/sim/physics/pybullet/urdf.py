"""Bodies as URDF, which is the one way to give PyBullet exact inertias, joint limits and many hulls."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.spatial import ConvexHull

from polysense.assets.geometry.colliders import Collider, hull_corners
from polysense.assets.robot import Robot
from polysense.core.arrays import Array
from polysense.core.transforms import rpy_of
from polysense.sim.physics.scene import Scene

SLENDER = 2.5  # length over width
MARGIN = 0.001  # m that Bullet adds round every hull from a URDF, whatever it is told later


@lru_cache(maxsize=8)
def robot_files(robot: Robot) -> dict[str, str]:
    return urdf_files(Scene(robot, ()), range(len(robot.links)), robot.links[0].origin)


def urdf_files(scene: Scene, numbers: range, at: Array) -> dict[str, str]:
    """Texts by file name, the URDF last, for the robot's links or one placement. The first body is moved to `at`.

    Links and joints are named by body number.
    """
    links, text = scene.robot.links, []
    files: dict[str, str] = {}
    for number in numbers:
        shift = at if number == numbers[0] else np.eye(4)
        link = links[number] if number < len(links) else None
        joint = link.joint if link else None
        frame, moments = scene.principal(number)
        mass = scene.masses[number]
        if joint and joint.kind == "revolute":
            moments = moments + joint.armature  # Bullet has no rotors, so the link carries that inertia
        colliders = scene.colliders(number)
        if number in scene.free and [piece.kind for piece in colliders] == ["hull"]:
            colliders = _halved(colliders[0])
        pieces = (_collision(piece.placed(shift), f"{number}_{i}.obj", files) for i, piece in enumerate(colliders))
        text.append(
            f'<link name="{number}"><inertial>{_origin(shift @ frame)}<mass value="{mass}"/>'
            f'<inertia ixx="{moments[0]}" iyy="{moments[1]}" izz="{moments[2]}" ixy="0" ixz="0" iyz="0"/>'
            f"</inertial>{''.join(pieces)}</link>"
        )
        if link and link.parent:
            parent = scene.robot.index(link.parent)
            origin = link.origin if parent else at @ link.origin
            motion = joint and (
                f'<axis xyz="{_spaced(joint.axis)}"/>'
                f'<limit lower="{joint.stops[0]}" upper="{joint.stops[1]}" effort="0" velocity="0"/>'
            )
            text.append(
                f'<joint name="{number}" type="{joint.kind if joint else "fixed"}"><parent link="{parent}"/>'
                f'<child link="{number}"/>{_origin(origin)}{motion or ""}</joint>'
            )
    # Bullet breaks long lines wherever it likes, so each tag gets its own.
    return files | {f"{numbers[0]}.urdf": f'<robot name="body">{"".join(text)}</robot>'.replace("><", ">\n<")}


def _spaced(values: Array | tuple[float, ...]) -> str:
    return " ".join(map(str, values))


def _origin(pose: Array) -> str:
    return f'<origin xyz="{_spaced(pose[:3, 3].tolist())}" rpy="{_spaced(rpy_of(pose))}"/>'


def _halved(piece: Collider) -> list[Collider]:
    """A long hull as two that overlap. Bullet finds one contact point a hull each step, so a rod in one piece hops
    from end to end and rolls away."""
    corners = piece.size
    along = corners @ np.linalg.eigh(np.cov(corners.T))[1]
    *_, width, length = np.ptp(along, axis=0)
    if length < SLENDER * width:
        return [piece]
    places, faces = along[:, 2] - (along[:, 2].min() + length / 2), ConvexHull(corners).simplices
    first, second = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    halves = []
    for beyond in (places - 2 * MARGIN, -places - 2 * MARGIN):
        cut = beyond[first] * beyond[second] < 0
        share = (beyond[first][cut] / (beyond[first][cut] - beyond[second][cut]))[:, None]
        rim = corners[first[cut]] * (1 - share) + corners[second[cut]] * share
        halves.append(replace(piece, size=hull_corners(np.concatenate([corners[beyond <= 0], rim]))))
    return halves


def _shrunk(corners: Array) -> Array:
    """Corners moved so that the faces that meet at each lie `MARGIN` farther in."""
    hull = ConvexHull(corners)
    normals = hull.equations[:, :3]
    squares, sums = np.tile(1e-3 * np.eye(3), (len(corners), 1, 1)), np.zeros_like(corners)
    np.add.at(squares, hull.simplices, (normals[:, :, None] * normals[:, None])[:, None])
    np.add.at(sums, hull.simplices, normals[:, None])
    outwards = np.linalg.solve(squares, sums[..., None])[..., 0]
    outwards /= np.maximum(1, np.linalg.norm(outwards, axis=1, keepdims=True) / 2)  # needle points
    thickness = np.ptp(corners @ normals.T, axis=0).min()
    return (corners - min(MARGIN, 0.4 * thickness) * outwards)[hull.vertices]


def _collision(piece: Collider, name: str, files: dict[str, str]) -> str:
    size = piece.size
    if piece.kind == "hull":
        # Bullet takes the hull of whichever corners the faces name.
        size = _shrunk(size)
        corners = "".join(f"v {x:.7g} {y:.7g} {z:.7g}\n" for x, y, z in size.tolist())
        threes = np.arange(len(size) + -len(size) % 3).reshape(-1, 3) % len(size) + 1
        files[name] = corners + "".join(f"f {a} {b} {c}\n" for a, b, c in threes.tolist())
        shape = f'<mesh filename="{name}"/>'
    elif piece.kind == "box":
        shape = f'<box size="{_spaced(2 * size)}"/>'
    elif piece.kind == "sphere":
        shape = f'<sphere radius="{size[0]}"/>'
    elif piece.kind == "capsule":
        shape = f'<capsule radius="{size[0]}" length="{2 * size[1]}"/>'
    else:
        shape = '<plane normal="0 0 1"/>'
    return f"<collision>{_origin(piece.pose)}<geometry>{shape}</geometry></collision>"
