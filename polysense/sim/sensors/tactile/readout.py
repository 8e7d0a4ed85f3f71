"""From a period's contacts to what each taxel reads: pressure, shear or slip."""

from typing import Any, NamedTuple

import numpy as np

from polysense.core.arrays import Array, Vector, inlined, kernel
from polysense.core.simd import WIDTH, load, reduce_any
from polysense.core.vectors import add_scaled, dot, rotate_inverse, to_local, translation
from polysense.sim.sensors.tactile.foundation import ElasticLayer, Indenter, distribute_force
from polysense.sim.sensors.tactile.tiles import BITANGENT, TANGENT, WEIGHT, TiledSkin

OUTPUTS = ("pressure", "shear", "slip")
_PRESSURE = OUTPUTS.index("pressure")
_SLIP = OUTPUTS.index("slip")
EDGE_MARGIN = 0.001  # m: a contact this far beyond the skin's edge still loads it; assumed
MIN_ALIGNMENT = 0.3  # the least cosine between the skin's normal and that of a contact that loads it; assumed
MIN_FORCE = 1e-6  # N: less is not felt
DONE = -1  # what `read_taxels` returns when it needs no further SDF


class SkinModel(NamedTuple):
    """A skin, attached to a layout.

    Attributes:
        output: The index in `OUTPUTS` of what it reads.
        gain: The factor on each reading of pressure or shear.
        layer: Its elastic layer.
        tiled: Its patches' sample points.
        bodies: (patches,) the index of the body that each lies on.
        sheets: (patches,) the row of the readings that each adds to.
    """

    output: int
    gain: float
    layer: ElasticLayer
    tiled: TiledSkin
    bodies: Array
    sheets: Array


class Surroundings(NamedTuple):
    """What a skin reads of a state, apart from its contacts.

    Attributes:
        substep_poses: As in `State`.
        forces: As in `State`.
        relaxation: As in `State`.
        materials: As in `State`.
        has_sdf: (bodies,) whether each body's SDF has been packed.
        sdfs: (bodies,) `SDF` records.
        sdf_values: The values that they index.
    """

    substep_poses: Array
    forces: Array
    relaxation: Array
    materials: Array
    has_sdf: Array
    sdfs: Array
    sdf_values: Array


class _Load(NamedTuple):
    """What one body does to one patch, as means over the period."""

    force: float  # N, normal
    friction: Vector  # N, in the frame of the skin's body
    weighted_slip: float  # the sliding speed in m/s, times the force
    weighted_overlap: Vector  # how far in metres the skin must move in the world to only just touch, times the force


@kernel
def read_taxels(skin_fields: tuple[Any, ...], around_fields: tuple[Any, ...], contacts: Array, readings: Array) -> int:
    """Add what each patch feels to the readings: `gain` times kPa of pressure or shear, or m/s of slip.

    Args:
        skin_fields: A `SkinModel`, through `strip_names`.
        around_fields: Likewise its `Surroundings`, as they are at the end of the period.
        contacts: The period's `CONTACT` records.
        readings: (sheets, values on each) float32.

    Returns:
        `DONE`, or the index of a body that touches the skin and has no SDF yet. The readings are then incomplete.
    """
    output, gain, layer, tiled, bodies, sheets = skin_fields
    skin = SkinModel(output, gain, ElasticLayer(*layer), TiledSkin(*tiled), bodies, sheets)
    around = Surroundings(*around_fields)
    from_skin = np.empty((3, 4))
    for patch, body in enumerate(skin.bodies):
        sheet = readings[skin.sheets[patch]]
        total_force = 0.0
        for other in range(len(around.forces)):
            if around.forces[body, other] == 0:
                continue
            load_on_patch = _sum_contacts(skin, patch, other, contacts, around.substep_poses)
            force = load_on_patch.force
            if force < MIN_FORCE:
                continue
            if skin.output == _SLIP:  # the mean over all that touches it, weighted by force
                sheet[0] = (sheet[0] * total_force + load_on_patch.weighted_slip) / (total_force + force)
                total_force += force
                continue
            if not around.has_sdf[other]:
                return other
            _relate_frames(around.substep_poses[-1, body], around.substep_poses[-1, other], load_on_patch, from_skin)
            modulus = _relaxed_modulus(around, body, other)
            indenter = Indenter(from_skin, around.sdfs[other], around.sdf_values, around.materials[other], modulus)
            tiles = skin.tiled.tiles[skin.tiled.tile_starts[patch] : skin.tiled.tile_starts[patch + 1]]
            columns, pressures = distribute_force(tiles, skin.tiled.points, skin.layer, indenter, force)
            _add_to_taxels(skin, columns, pressures, load_on_patch, sheet)
    return DONE


@inlined
def _covers_contact(tiled: TiledSkin, patch: int, point: Vector, outwards: Vector, depth: float) -> bool:
    """Whether a contact is on a patch. Its point and its normal out of the skin's body are in that body's frame."""
    for tile in tiled.tiles[tiled.tile_starts[patch] : tiled.tile_starts[patch + 1]]:
        offset = add_scaled(tile.centre, point, -1.0)
        height = dot(offset, tile.normal)
        reach = tile.radius + EDGE_MARGIN
        is_over_tile = dot(offset, offset) - height * height < reach**2
        if is_over_tile and abs(height) < abs(depth) + reach and dot(tile.normal, outwards) > MIN_ALIGNMENT:
            return True
    return False


@inlined
def _share_of_contact(skin: SkinModel, patch: int, point: Vector, outwards: Vector, depth: float) -> float:
    """A patch's share of a contact. Where patches of one body meet, they split it, so that it is counted once."""
    if not _covers_contact(skin.tiled, patch, point, outwards, depth):
        return 0.0
    covering = 1
    for neighbour, body in enumerate(skin.bodies):
        if neighbour != patch and body == skin.bodies[patch]:
            covering += _covers_contact(skin.tiled, neighbour, point, outwards, depth)
    return 1 / covering


@inlined
def _sum_contacts(skin: SkinModel, patch: int, other: int, contacts: Array, substep_poses: Array) -> _Load:
    body = skin.bodies[patch]
    substeps = len(substep_poses) - 1
    side = 1.0 if body < other else -1.0  # a contact's vectors are those on its body `a`, which has the lower index
    zero = (0.0, 0.0, 0.0)
    force = weighted_slip = 0.0
    friction = weighted_overlap = zero
    for contact in contacts:
        if contact.a != min(body, other) or contact.b != max(body, other):
            continue
        pose = substep_poses[contact.substep, body]
        outwards = rotate_inverse(pose, add_scaled(zero, contact.normal, -side))
        weight = _share_of_contact(skin, patch, to_local(pose, contact.position), outwards, contact.depth) / substeps
        if weight == 0:
            continue
        sliding = add_scaled(contact.velocity, contact.normal, -dot(contact.velocity, contact.normal))
        force += weight * contact.force
        friction = add_scaled(friction, rotate_inverse(pose, contact.friction), side * weight)
        weighted_slip += weight * contact.force * np.sqrt(dot(sliding, sliding))
        weighted_overlap = add_scaled(weighted_overlap, contact.normal, side * weight * contact.force * contact.depth)
    return _Load(force, friction, weighted_slip, weighted_overlap)


@inlined
def _relate_frames(skin_pose: Array, other_pose: Array, load_on_patch: _Load, from_skin: Array) -> None:
    """Write the transform from the skin's body to the other, with the two moved until they only just touch.

    That is where both have their undeformed shape, from which gaps are measured.
    """
    origin = add_scaled(translation(skin_pose), load_on_patch.weighted_overlap, 1 / load_on_patch.force)
    from_skin[0, 3], from_skin[1, 3], from_skin[2, 3] = to_local(other_pose, origin)
    for k in range(3):
        axis = (skin_pose[0, k], skin_pose[1, k], skin_pose[2, k])
        from_skin[0, k], from_skin[1, k], from_skin[2, k] = rotate_inverse(other_pose, axis)


@inlined
def _relaxed_modulus(around: Surroundings, body: int, other: int) -> float:
    """The other body's contact modulus in Pa. A pair's relaxation belongs to the softer of the two."""
    modulus = around.materials[other].contact_modulus
    if modulus < around.materials[body].contact_modulus:
        return modulus * (1 - around.relaxation[min(body, other), max(body, other)])
    return modulus


@inlined
def _add_to_taxels(skin: SkinModel, columns: Array, pressures: Array, load_on_patch: _Load, sheet: Array) -> None:
    """Average the points' pressures over each taxel. Friction is distributed as the pressure is."""
    points = skin.tiled.points
    scale = np.float32(skin.gain / 1000)  # from Pa to kPa
    for vector, first_column in enumerate(columns):
        if not reduce_any(load(pressures, WIDTH * vector) > 0):
            continue
        for lane in range(WIDTH):
            # An unsigned index needs no check for being negative.
            column = np.uint64(first_column + lane)
            reading = pressures[np.uint64(WIDTH * vector + lane)] * points[WEIGHT, column] * scale
            taxel = skin.tiled.taxels[column]
            if skin.output == _PRESSURE:
                sheet[taxel] += reading
                continue
            for component, row in enumerate((TANGENT, BITANGENT)):
                direction = (points[row, column], points[row + 1, column], points[row + 2, column])
                sheet[2 * taxel + component] += reading * dot(load_on_patch.friction, direction) / load_on_patch.force
