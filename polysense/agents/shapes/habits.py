"""How a person handles a shape. Every shape gets the same habits."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Habits:
    """In metres and seconds. `validation/fit_handler.py` fitted the defaults to real series 1 to 3.

    The last seven answer to the *hollowness* that the fingers have felt in a pair of sides, which is about 1 for
    the deepest of the paper's shapes, -1 for the roundest, and 0 until they have been touched.
    """

    regrasp_time: float = 0.2844  # to let go and take hold again
    stroking_time: float = 0.6908  # between regrasps, on average
    stroke_time: float = 0.2485  # for one stroke
    stroke_along: float = 0.0083  # a stroke's reach each way, along the fingers
    stroke_across: float = 0.0144  # and across them
    holder_stroke_ratio: float = 0.4267  # the holder's strokes, as a share of the other hand's
    wrist_offset: float = -0.0014  # how far the wrist keeps back, which lays the fingers flatter
    tip_depth: float = -0.0112  # how far past the middle of a side the fingertips lie
    tip_scatter: float = 0.0032  # the SD of that, and of their place across
    holding_distance: float = 0.0275  # the distance from the middle that a holding fingertip aims for
    stroking_distance: float = 0.0359  # and a stroking one
    finger_count: float = 2.7711  # that it uses on flat sides, on average
    top_preference: float = 0.7852  # its liking for the top and bottom
    concave_preference: float = 1.4061  # its liking for hollow sides
    convex_preference: float = -0.7123  # and for round ones
    lengthwise_preference: float = 3.523  # its liking for laying the fingers along a curve
    concave_finger_drop: float = 0.588  # fingers fewer in a hollow
    concave_edge_shift: float = 0.0045  # how much nearer the edge it keeps in a hollow
    concave_side_shift: float = -0.0105  # and how much farther to one side
    concave_speedup: float = 0.446  # the log of how much quicker it is in a hollow
