"""Choosing where to put the cage, closing it on a piece, and carrying that off. Only contact holds the piece."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from polysense.agents.rescuer import postures
from polysense.agents.rescuer.body import Body, Move
from polysense.agents.rescuer.site import SPOTS, Cell, Site
from polysense.assets.robots.allegro import RADIUS
from polysense.core.arrays import Array

CANDIDATES = 400
MOST_CLOSED = 0.45  # share of the way that the cage may start shut
OFF_CENTRE = 0.9  # m of room for the fingertips that each metre off centre is worth
CONE = 2.5  # slope at which the pile is taken to fall away from a felt point
DEEP, ENOUGH = 0.05, 0.022  # m of fingertip below the piece's top
DOWN, UP, CARRYING, ADVANCING = 0.22, 0.3, 0.6, 0.15  # shares of the top speed
ADVANCE, STROKE = 0.05, postures.OPEN[1, 0] - postures.SHUT[1, 0]  # m that the hand may carry the thumb; a finger's way
CLOSING = 0.8  # shares of the way a second
TOUCHED, GRIP = 0.06, 0.22  # rad of give in a digit's joints together; at the second its motors are near their limit
LEANING, HOLDING, STUCK = 6.0, 0.5, 13.0  # N at the wrist: pushing down, and two of weight
DRAG = 0.11  # m


class Grasp(NamedTuple):
    centre: Array
    yaw: float
    closed: float  # how far the cage starts shut
    top: float  # of the piece


def piece_at(site: Site, cell: Cell) -> Array:
    """The cells that seem to be the same piece as this one."""
    level = site.hard & (np.abs(site.heights - site.heights[cell]) < 0.022) & site.within(SPOTS[cell], 0.1)
    patches = ndimage.label(level, np.ones((3, 3)))[0]
    return patches == patches[cell]


def plan(site: Site, cell: Cell, bumps: list[Array], yaw: float, rng: np.random.Generator) -> Grasp:
    """Of many random grasps, the one that is best centred and whose fingertips have most room to go down.
    `bumps` are points that earlier tries ran into."""
    piece, top = piece_at(site, cell), site.heights[cell]
    weights = np.exp((site.heights[piece] - top) / 0.03 - np.linalg.norm(SPOTS[piece] - SPOTS[cell], axis=1) / 0.1)
    middle = np.average(SPOTS[piece], 0, weights)
    top = float(np.average(site.heights[piece], weights=weights))
    offsets, yaws = rng.normal(0, 0.015, (CANDIDATES, 2)), rng.uniform(-np.pi, np.pi, CANDIDATES)
    closed = rng.uniform(0, MOST_CLOSED, CANDIDATES)
    tips = (postures.OPEN + closed[:, None, None] * (postures.SHUT - postures.OPEN)) @ (1, 1j, 0)
    facing = np.exp(1j * yaws)
    grips = (middle + offsets) @ (1, 1j) - facing * (tips[:, 1] + tips[:, 3]).real / 2
    tips = tips * facing[:, None] + grips[:, None]
    heights = np.where(site.known, site.heights - 0.02 * ~site.classes.any(2), 0.05).ravel()
    points = np.vstack([np.column_stack([SPOTS.reshape(-1, 2), heights]), *bumps])
    points = points[np.linalg.norm(points[:, :2] - middle, axis=1) < 0.2]
    apart = np.abs(tips[..., None] - points[:, :2] @ (1, 1j))
    # A felt point stands for a cone of rubble about it.
    landing = (points[:, 2] - CONE * (apart - 0.02).clip(0)).max(2)
    room = (top - landing).clip(-0.03, DEEP)
    score = room.min(1) + 0.3 * room.mean(1) - OFF_CENTRE * np.linalg.norm(offsets, axis=1) - 0.002 * np.abs(yaws - yaw)
    best = np.argmax(score - 0.02 * closed + rng.normal(0, 0.001 + 0.002 * site.failures[cell], CANDIDATES))
    return Grasp(np.array([grips[best].real, grips[best].imag]), float(yaws[best]), float(closed[best]), top)


def _give(body: Body) -> Array:
    """How far each digit is from its target, in radians."""
    return np.linalg.norm((body.fingers - body.angles).reshape(4, 4), axis=1)


def lower(body: Body, grasp: Grasp, height: float) -> Generator[None, None, Array | None]:
    """Bring the open cage down round the piece. Gives the point that stopped it too soon, if one did."""
    yield from body.rise(height + RADIUS)
    body.closed = np.full(4, grasp.closed)
    body.fingers = postures.along(postures.cage(), body.closed)
    yield from body.travel((*grasp.centre, height + RADIUS, grasp.yaw))
    for _ in range(25):
        if _give(body).max() < 0.04:
            break
        yield
    bottom = max(grasp.top - DEEP, 0.002) + RADIUS

    def stopped() -> bool:
        return -body.weight > 1.5

    yield from body.go((*grasp.centre, bottom, grasp.yaw), DOWN, until=stopped)
    if not stopped():
        return None
    feeling = body.fingertip_forces + 10 * _give(body)
    x, y, z = body.tips()[feeling.argmax()] - (0, 0, RADIUS)
    yield from body.go((*body.place[:2], body.place[2] + 0.003, grasp.yaw), near=0.001)
    return np.array([x, y, z]) if z > grasp.top - ENOUGH else None


def _ease(body: Body) -> None:
    """Fingers that close on top of something push it down, so give way upwards."""
    x, y, z, yaw = body.place
    if body.weight < -LEANING:
        body.aim((x, y, z - 2e-4 * (body.weight + LEANING), yaw))


def close(body: Body) -> Move:
    """Each digit comes in until it touches, so as not to push the piece away. Then they squeeze together.

    The thumb has little travel, so the whole hand carries it in, and the fingers close by that much more.
    """
    found, path, (x, y, z, yaw) = np.zeros(4, bool), postures.cage(), body.place
    start, own, gone = body.closed.copy(), np.zeros(4), 0.0
    body.aim((x + ADVANCE * np.cos(yaw), y + ADVANCE * np.sin(yaw), z, yaw), ADVANCING)
    while not found.all():
        gone, before = float(np.hypot(body.place[0] - x, body.place[1] - y)), body.closed
        own += CLOSING * body.dt * ~found * (1, 1, 1, 2 * body.path.arrived)
        body.closed = start + own + np.array([1, 1, 1, 0]) * gone / STROKE
        body.fingers = postures.along(path, body.closed)
        yield
        behind = postures.along(path, body.closed - 3 * (body.closed - before))
        lagging = np.linalg.norm((body.fingers - behind).reshape(4, 4), axis=1)
        now = (body.fingertip_forces > 0.4) | (_give(body) > lagging + TOUCHED) | (body.closed >= 1)
        if not body.path.arrived and (now[3] or body.force > LEANING or body.closed.max() >= 0.9):
            body.halt()
        found |= now
    for _ in body.wait(0.5):
        _squeeze(body)
        _ease(body)
        yield


def _squeeze(body: Body) -> None:
    give = _give(body)
    wanted = (give < GRIP) * (give[3] < GRIP or give[:3].max() < TOUCHED)
    body.closed = np.minimum(body.closed + 0.8 * body.dt * wanted, 1)
    body.fingers = postures.along(postures.cage(), body.closed)


def lift(body: Body, height: float, away: Array, dragging: bool) -> Generator[None, None, bool]:
    """Up, and a little `away` from the person, so that a piece that slips falls clear. Gives whether it has the weight
    of one. `dragging` first pulls it aside, which frees a piece that is wedged or too steep to pinch."""
    x, y, z, yaw = body.place
    rise = max(height - z, 0.04)
    for aside, up in [(DRAG, 0.015), (DRAG, rise)] if dragging else [(rise / 2, rise)]:
        goal = *((x, y) + aside * away), z + up, yaw
        for _ in body.go(goal, UP, near=0.005, until=lambda: body.force > STUCK):
            _squeeze(body)
            yield
        if body.force > STUCK:
            body.halt()
            return False
    yield from body.wait(0.12)
    return body.weight > HOLDING


def let_go(body: Body) -> Move:
    body.fingers = postures.along(postures.cage(), np.zeros(4))
    yield from body.wait(0.2)


def carry(body: Body, spot: tuple[float, float]) -> Generator[None, None, bool]:
    """Take it sideways off the site, and put it down. Gives whether it was still there to put down."""
    *_, z, yaw = body.place
    yield from body.go((*spot, z, yaw), CARRYING, near=0.03)
    kept = body.weight > HOLDING / 2
    if kept:
        yield from body.go((*spot, 0.09, yaw), 0.5, until=lambda: body.weight < -2)
        body.halt()
    yield from let_go(body)
    return kept
