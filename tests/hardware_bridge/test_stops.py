"""Each motor driver against each way of failing, seen from the device's side and on the wall clock."""

import pytest

from tests.hardware_bridge.served import HOST
from validation.motors import RIGS, SCENARIOS, list_cases, open_bench

pytestmark = pytest.mark.realtime
MAX_LATENCY = 0.05  # s
MAX_RECONNECTION = 0.5  # s: a try every quarter of a second, and the opening itself
MAX_RESTART = 2.0  # s for a new process to start, and to open the device
# The arm brakes from 0.785 rad/s at 8 rad/s². The others stop at once, and then their simulated servos settle.
BRAKING_TIMES = {"ur5": 0.785 / 8, "allegro": 0.1, "nao": 0.1}
STEP = 0.02  # s between the emulators' steps, which is how finely rest is timed
# These differ from others only in how the processes meet their end, so one rig is enough.
ARM_ONLY = ("group", "fork", "guard-sigterm", "guard-frozen", "drives-sigterm", "drives-sigkill", "unplug-exit")
CASES = [
    (rig, key, broken) for rig in RIGS for key, broken in list_cases(rig) if "ur5" in RIGS[rig] or key not in ARM_ONLY
]


@pytest.fixture(scope="module")
def bench(request):
    pytest.importorskip("qi" if "nao" in RIGS[request.param] else "can")
    with open_bench(request.param, HOST) as bench:
        yield bench


@pytest.mark.parametrize(("bench", "key", "broken"), CASES, indirect=["bench"], scope="module")
def test_every_motor_stops(bench, key, broken):
    scenario = SCENARIOS[key]
    outcome = bench.run(scenario, broken)
    for name, drive in outcome.drives.items():
        limit = MAX_RESTART if key in ("drives-sigkill", "all-sigkill") else MAX_LATENCY
        if name == broken and scenario.state == "unplug":
            limit = MAX_RECONNECTION
        assert drive.speed > 0.5, f"{name} was not moving"
        assert drive.latency < limit and drive.later_moves == 0, (name, drive)
        assert drive.rest_time < BRAKING_TIMES[name] + STEP, (name, drive)
    assert outcome.last_word != "armed" and outcome.orphans == 0
    if "allegro" in bench.drives:
        assert not bench.drives["allegro"].is_on and not bench.drives["allegro"].torques.any()
