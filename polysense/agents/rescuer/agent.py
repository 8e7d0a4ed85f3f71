"""The rescuer's loop: sniff, probe, classify, estimate the burial, grasp a piece, carry it off, and begin again.

It is told the rough location and nothing else of the scene. Whatever it may have disturbed, it probes again.
"""

from collections.abc import Generator
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from typing import Any

import numpy as np
from scipy import ndimage
from typing_extensions import override

from polysense import recognition
from polysense.agents.common import Motion, ScriptedAgent
from polysense.agents.rescuer.body import Body, MotionConfig
from polysense.agents.rescuer.grasp_planning import Grasp, GraspPlanningConfig, plan_grasp
from polysense.agents.rescuer.manipulation import ManipulationConfig, PickAndPlace
from polysense.agents.rescuer.postures import FINGERS, RAKE_X
from polysense.agents.rescuer.probing import ProbeResult, ProbingConfig, probe
from polysense.agents.rescuer.site import (
    CELL_CENTRES,
    CLASSES,
    DEBRIS,
    GRID_XS,
    NEIGHBOURHOOD,
    SEARCH_LANE,
    Cell,
    MappingConfig,
    Site,
    find_best_cell,
    select_cells_near,
)
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.envs.env import RigEnv
from polysense.envs.star_nose.rubble.pile import SITE
from polysense.envs.star_nose.rubble.task import FREED, NOBODY
from polysense.recognition.star_nose.samples import compute_gas_responses

MODEL = resources.files("polysense.agents.rescuer") / "model.npz"  # `training` rebuilds it
READS = ("touch", "smell", "joints", "wrist_force")
RAKE_FOOTPRINT = (1, 1.01, 1)  # the cells of one probe, along y. A tie goes to having a wanted cell in the middle


@dataclass(frozen=True)
class RescuerConfig:
    """The tuning of `Rescuer`. Every value is assumed.

    Attributes:
        motion: That of the arm's motion.
        mapping: That of the height map.
        probing: That of each probe.
        grasp_planning: That of choosing a grasp.
        manipulation: That of picking a piece up and carrying it.
        baseline_time: s for which it smells the clean air.
        sniff_offset: m from the rough location to each end of the pile.
        sniff_time: s at each end.
        travel_per_cell: m farther that it will go for a probe that covers one more wanted cell.
        probe_margin: m round the fingers' way to a probe within which it clears the pile.
        probe_clearance: m by which it clears it.
        turning_yaw: rad of yaw above which the hand sweeps a wider area on that way.
        turning_margin: m that are then added to the margin.
        failure_cost: m of a piece's height that each failure on it counts against it, in choosing the next.
        max_failures: At one place, before it is left alone.
        max_descents: Tries at getting the cage round one piece.
        grasp_margin: m round the hand's way to a grasp within which it clears the pile.
        grasp_clearance: m by which it clears it.
        carry_margin: m round a carried piece's way, likewise.
        carry_clearance: m by which the hand clears it.
        dump_offset: m to the side of the rough location at which pieces are put down.
        dump_spread: m, the standard deviation of their x, so that they form no heap.
        max_dump_x: m, which keeps that within reach.
        disturbed_radius: m round a grasp within which cells have to be probed again.
        failure_radius: m round a grasp within which its outcome counts.
        piece_thickness: m by which cells are taken to drop when their piece is removed.
    """

    motion: MotionConfig = field(default_factory=MotionConfig)
    mapping: MappingConfig = field(default_factory=MappingConfig)
    probing: ProbingConfig = field(default_factory=ProbingConfig)
    grasp_planning: GraspPlanningConfig = field(default_factory=GraspPlanningConfig)
    manipulation: ManipulationConfig = field(default_factory=ManipulationConfig)
    baseline_time: float = 0.6
    sniff_offset: float = 0.13
    sniff_time: float = 3.0
    travel_per_cell: float = 0.06
    probe_margin: float = 0.035
    probe_clearance: float = 0.022
    turning_yaw: float = 0.3
    turning_margin: float = 0.12
    failure_cost: float = 0.012
    max_failures: int = 6
    max_descents: int = 4
    grasp_margin: float = 0.14
    grasp_clearance: float = 0.008
    carry_margin: float = 0.06
    carry_clearance: float = 0.03
    dump_offset: float = 0.42
    dump_spread: float = 0.1
    max_dump_x: float = 0.74
    disturbed_radius: float = 0.11
    failure_radius: float = 0.05
    piece_thickness: float = 0.03


@cache
def _load_shipped_model() -> Any:
    return recognition.load_model(str(MODEL))


class Rescuer(ScriptedAgent):
    """The scripted agent of RubbleRescue-v0.

    Args:
        env: The unwrapped environment.
        seed: Seeds its choice of grasps, and of where to put pieces down.
        model: A classifier to use in place of the shipped one. It needs `predict_proba` for one finger's samples.

    Attributes:
        phase: "sniff", "touch", "grasp", "carry" or "report".
        burial: Its estimate of the burial degree, from 0 to 1. It is None until the search lane has been probed.
        carried: How many pieces it has taken away.
        body: Its arm and hand.
        site: Its map of the pile.

    Raises:
        InputError: If the `joints` stream is off, or the model has other classes than `site.CLASSES`.
    """

    config = RescuerConfig()

    @staticmethod
    @override
    def reads(env: RigEnv) -> list[str]:
        return list(READS)

    def __init__(self, env: RigEnv, seed: int = 0, model: Any = None) -> None:
        if model and tuple(model.classes_) != CLASSES:
            raise InputError(f"the rescuer's model must have the classes {', '.join(CLASSES)}")
        self.phase = "sniff"
        self.burial: float | None = None
        self.carried = 0
        self.body = Body(env, self.config.motion)
        self.site = Site(self.config.mapping)
        self._pick_and_place = PickAndPlace(self.body, self.config.manipulation)
        self._model = model
        self._rng = seeding.generator(seed, "rescuer")
        self._script = self._run()

    @override
    def act(self, observation: dict[str, Array]) -> Array:
        self.body.sense(observation)
        next(self._script, None)
        return self.body.compute_action()

    def _run(self) -> Motion:
        yield from self._sniff()
        while (unprobed := SEARCH_LANE & ~self.site.probed).any():
            yield from self._map_cells(unprobed)
        yield from self._clear_debris()

        self.phase = "report"
        yield from self.body.rise_to(self.config.mapping.max_pile_height)
        if self.site.contains_person():
            self.body.report = FREED
        elif self.body.touch.any():  # a numb hand gives no all-clear
            self.body.report = NOBODY

    def _sniff(self) -> Motion:
        """Smell the clean air where it starts, then both ends of the pile, and go to the stronger."""
        body = self.body
        config = self.config
        height = config.mapping.max_pile_height
        readings = []
        for _ in body.wait(config.baseline_time):
            readings.append(body.smell)
            yield
        self._clean_air = np.mean(readings, axis=0)

        strengths = {}
        for x in (SITE[0] - config.sniff_offset, SITE[0] + config.sniff_offset):
            yield from body.travel_to((x, SITE[1], height, 0.0))
            yield from body.wait(config.sniff_time)
            baseline, response = compute_gas_responses(np.array([[self._clean_air, body.smell]]))[0]
            strengths[x] = np.abs(response - baseline).sum()
        stronger_end = max(strengths, key=lambda x: strengths[x])
        yield from body.travel_to((stronger_end - RAKE_X, SITE[1], height, 0.0))

    def _clear_debris(self) -> Motion:
        """Remove the highest covering piece, again and again, until an up-to-date map shows none."""
        site = self.site
        double_checked = False
        while True:
            self.burial = float(site.compute_class_shares()[DEBRIS])
            removable = site.find_covering_debris() & (site.failures < self.config.max_failures)
            stale = site.area_to_clear & ~site.fresh
            if removable.any():
                priorities = np.where(removable, site.heights - self.config.failure_cost * site.failures, -np.inf)
                stale_nearby = ndimage.binary_dilation(priorities == priorities.max(), NEIGHBOURHOOD) & ~site.fresh
                if stale_nearby.any():
                    yield from self._map_cells(stale_nearby)
                else:
                    yield from self._remove_piece(find_best_cell(priorities))
                    double_checked = False
            elif stale.any():
                yield from self._map_cells(stale)
            elif not double_checked:  # a piece may have rolled back since
                site.fresh &= ~site.possible_person
                double_checked = True
            else:
                return

    def _map_cells(self, wanted: Array) -> Motion:
        """Probe and classify as many cells of a mask as one nearby probe can."""
        coverage = ndimage.convolve1d(wanted.astype(float), RAKE_FOOTPRINT, axis=1, mode="constant")
        rake_position = np.add(self.body.setpoint[:2], (RAKE_X, 0))
        distances = np.linalg.norm(CELL_CENTRES - rake_position, axis=2)
        scores = np.where(coverage > 0, coverage - distances / self.config.travel_per_cell, -np.inf)
        scores[:, [0, -1]] = -np.inf  # an outer finger would be off the map
        cell = find_best_cell(scores)
        result = yield from self._probe(cell)
        probabilities = (self._model or _load_shipped_model()).predict_proba(result.samples)
        self.site.record(cell, result.heights, probabilities * result.touched[:, None])

    def _probe(self, cell: Cell) -> Generator[None, None, ProbeResult]:
        """Go over the pile to a cell, and bring the rake down with its middle finger there."""
        config = self.config
        self.phase = "touch"
        fingers_now = self.body.locate_fingertips()[FINGERS, :2]
        outer_fingers_there = CELL_CENTRES[cell[0], [cell[1] - 1, cell[1] + 1]]
        margin = config.probe_margin
        if abs(self.body.setpoint[3]) > config.turning_yaw:
            margin += config.turning_margin
        height = self.site.estimate_ceiling(*fingers_now, *outer_fingers_there, margin=margin) + config.probe_clearance
        return (yield from probe(self.body, CELL_CENTRES[cell], height, self._clean_air, config.probing))

    def _cage_piece(self, cell: Cell) -> Generator[None, None, Grasp]:
        """Bring the cage down round the piece at a cell, planning again round whatever it runs into."""
        config = self.config
        collisions: list[Array] = []
        for _ in range(config.max_descents):
            *hand_position, _, yaw = self.body.setpoint
            grasp = plan_grasp(self.site, cell, collisions, yaw, self._rng, config.grasp_planning)
            ceiling = self.site.estimate_ceiling(np.array(hand_position), grasp.centre, margin=config.grasp_margin)
            collision = yield from self._pick_and_place.descend(grasp, ceiling + config.grasp_clearance)
            if collision is None:
                break
            collisions.append(collision)
        return grasp

    def _remove_piece(self, cell: Cell) -> Motion:
        """Try once to take away the piece at a cell, and note the outcome on the map."""
        site = self.site
        config = self.config
        self.phase = "grasp"
        grasp = yield from self._cage_piece(cell)
        yield from self._pick_and_place.close()

        piece = site.segment_piece(cell)
        away = site.choose_escape_direction(CELL_CENTRES[piece].mean(0))
        dump_x = np.clip(grasp.centre[0] + self._rng.normal(0, config.dump_spread), GRID_XS[0], config.max_dump_x)
        dump_y = SITE[1] + np.sign(away[1] + 1e-9) * config.dump_offset
        ceiling = site.estimate_ceiling(grasp.centre, np.array([dump_x, dump_y]), margin=config.carry_margin)
        dragging = site.failures[cell] >= 1
        removed = yield from self._pick_and_place.lift(ceiling + config.carry_clearance, away, dragging)
        if removed:
            self.phase = "carry"
            removed = yield from self._pick_and_place.carry((float(dump_x), dump_y))
        else:
            yield from self._pick_and_place.release()

        site.fresh &= ~select_cells_near(CELL_CENTRES[cell], config.disturbed_radius)
        attempted = select_cells_near(CELL_CENTRES[cell], config.failure_radius)
        if removed:
            self.carried += 1
            site.heights[piece] -= config.piece_thickness
            site.failures[attempted] = 0
        else:
            site.failures[attempted] += 1
