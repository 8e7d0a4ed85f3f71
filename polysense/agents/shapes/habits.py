"""The parameters of the handler's behaviour that are fitted to the person. Every shape gets the same ones."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Habits:
    """How a person handles a shape. `validation/fit_handler.py` fitted the defaults to real series 1 to 3.

    The last seven respond to the *concavity* that the fingers have felt in a pair of opposite sides. That is about 1
    for the deepest of the paper's shapes, -1 for the roundest, and 0 until the sides have been touched. A preference
    is taken off the cost by which grasps are ranked.

    Attributes:
        regrasp_time: s to let go and take hold again.
        stroking_time: s between regrasps, on average.
        stroke_time: s for one stroke.
        stroke_along: m, a stroke's amplitude along the fingers.
        stroke_across: m, its amplitude across them.
        holder_stroke_ratio: The holding hand's amplitudes, as a fraction of the free hand's.
        wrist_offset: m that the wrist keeps back, which lays the fingers flatter.
        tip_depth: m past the middle of a side that the fingertips lie.
        tip_scatter: m, the standard deviation of that, and of their position across the side.
        holding_distance: m from the shape's middle that a holding fingertip aims for.
        stroking_distance: m from the shape's middle that a stroking fingertip aims for.
        finger_count: Fingers that it uses on flat sides, on average.
        top_preference: For grasping the top and bottom.
        concave_preference: For grasping concave sides, per unit of concavity.
        convex_preference: For grasping convex sides, per unit of convexity.
        lengthwise_preference: For laying the fingers along a curve, per unit of curvature.
        concave_finger_drop: Fingers fewer that it uses, per unit of concavity.
        concave_edge_shift: m nearer to the edge that it keeps, per unit of concavity.
        concave_side_shift: m farther to one side that it keeps, per unit of concavity.
        concave_speedup: The natural log of how much faster it strokes, per unit of concavity.
    """

    regrasp_time: float = 0.2844
    stroking_time: float = 0.6908
    stroke_time: float = 0.2485
    stroke_along: float = 0.0083
    stroke_across: float = 0.0144
    holder_stroke_ratio: float = 0.4267
    wrist_offset: float = -0.0014
    tip_depth: float = -0.0112
    tip_scatter: float = 0.0032
    holding_distance: float = 0.0275
    stroking_distance: float = 0.0359
    finger_count: float = 2.7711
    top_preference: float = 0.7852
    concave_preference: float = 1.4061
    convex_preference: float = -0.7123
    lengthwise_preference: float = 3.523
    concave_finger_drop: float = 0.588
    concave_edge_shift: float = 0.0045
    concave_side_shift: float = -0.0105
    concave_speedup: float = 0.446
