from dataclasses import replace

import numpy as np
import pytest

from polysense import Gyroscope, StreamSpec, Transducer
from polysense.core.signals.transducer import Instrument
from validation import motion, theory
from validation.episodes import hand, play


@pytest.mark.parametrize("recording", [motion.FITTED_ON, motion.HELD_OUT])
def test_the_gyroscopes_allan_deviation_matches_a_real_one(real_data, recording):
    ours = theory.allan_deviation(motion.simulated_still(1000), motion.SPANS)
    assert ours == pytest.approx(motion.recorded_deviation(recording), rel=0.2)


def test_drift_is_a_markov_process_and_bias_differs_between_units():
    drifting = Gyroscope("stand", rate=motion.recordings.IMU_RATE, transducer=Transducer(drift=0.01, drift_time=0.5))
    ours = theory.allan_deviation(motion.simulated_still(1500, drifting), motion.SPANS[3:])
    assert ours == pytest.approx(0.01 * np.sqrt(theory.markov_allan_variance(motion.TAUS[3:], 0.5)), rel=0.1)
    assert np.std([motion.simulated_still(2, seed=seed).mean(0) for seed in range(40)]) == pytest.approx(
        0.00327, rel=0.2
    )


@pytest.mark.parametrize("rate", [50, 400])
def test_the_gyroscope_sums_to_the_angle_turned(engine, rate):
    env = hand(engine=engine, streams=["gyro", "joints"], sensors={"gyro": {"rate": rate}}, noise=False)
    streams = play(env, actions=[np.array([0, 0, 1, 0.5, *[0] * 10], np.float32)] * 50)[0]
    assert streams["joints"][-1, 3] == pytest.approx(0.8, abs=0.01)
    assert streams["gyro"].reshape(-1, 3).sum(0) / rate == pytest.approx([0, 0, 0.8], abs=0.02)


SPEC = StreamSpec("x", (1,), "float32", "V", 100, -10, 10)


def through(signal, spec=SPEC, **flaws):
    return Instrument(Transducer(**flaws), spec, np.random.default_rng(0))(np.array(signal, float)[:, None])[:, 0]


def test_a_transducer_scales_quantises_and_saturates():
    assert through([0.26, -30, 30], gain=2, offset=1, step=0.5).tolist() == [1.5, -10, 10]
    assert through([-5, 99.6, 300], replace(SPEC, dtype="uint8", low=0, high=255)).tolist() == [0, 100, 255]


def test_a_transducer_lags_creeps_and_has_hysteresis():
    step = [0] + [1] * 100 + [0] * 100
    assert through(step, rise_time=1, fall_time=0.5)[[100, 200]] == pytest.approx(
        (1 - np.exp(-1)) * np.exp([0, -2]), rel=1e-4
    )
    assert through(step, creep=0.2, creep_time=0.5)[100] == pytest.approx(1 - 0.2 * np.exp(-2), rel=1e-4)
    assert through([0, 1, 2, 1], hysteresis=0.1)[[1, 3]] == pytest.approx([0.95, 1.05])


def test_noise_is_white_and_gaussian():
    noise = through(np.zeros(400_000), noise=0.5)
    assert noise.std() == pytest.approx(0.5, rel=0.01) and abs(noise.mean()) < 0.003
    assert (np.abs(noise) > 1).mean() == pytest.approx(0.0455, rel=0.05)
    assert max(abs(np.corrcoef(noise[lag:], noise[:-lag])[0, 1]) for lag in (1, 2, 3, 256, 882)) < 0.006
    assert through(np.full(50_000, 4), shot_noise=0.01).std() == pytest.approx(0.2, rel=0.02)
