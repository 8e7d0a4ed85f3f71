import numpy as np

from validation import recordings, sound, theory
from validation.charts.common import ENGINES, worst

BEAM = theory.free_beam(0.3, 0.006, 200e9, 7850)


def _spectrum(ax, heard, label, top, **how):
    hertz, sizes = sound.spectrum(heard)
    shown = (hertz > 20) & (hertz < top)
    ax.plot(hertz[shown], 20 * np.log10(sizes[shown] / len(heard)), lw=0.8, label=label, **how)
    ax.set(xlabel="Hz", ylabel="dB re 1 m/s²")


def bar(ax):
    errors = []
    for engine in ENGINES:
        full, half = (sound.strike(sound.bar(scale), engine) for scale in (1, 0.5))
        errors += [worst(sound.pitches(full, 3), BEAM), worst(sound.pitches(half, 3), 2 * sound.pitches(full, 3))]
    for i, (heard, label) in enumerate(((full, "300 mm"), (half, "150 mm"))):
        _spectrum(ax, heard, label, 4200)
        ax.plot((i + 1) * BEAM, [6] * 3, "v", color=f"C{i}")
    ax.set(title="A steel bar (marks: beam theory)", xlim=(0, 5400))
    return errors


def tube(ax):
    expected, errors = theory.ring_mode(*sound.TUBE.values(), 200e9, 7850, 0.29), []
    for both, label in ((False, "one sheet"), (True, "both sides drawn")):
        heard = [sound.strike(sound.tube(both), engine, along=0.5) for engine in ENGINES]
        _spectrum(ax, heard[0], label, 2000)
        errors.append(worst([sound.pitches(each, 1) for each in heard], expected))
    ax.axvline(expected, color="k", lw=0.6)
    ax.set(title="A thin tube (line: ring theory)")
    return errors


def impacts(ax):
    for i, pellet in enumerate(("rubber", "plastic", "steel")):
        for engine, marker in ENGINES.items():
            heard = [sound.strike(sound.bar(), engine, speed=speed, pellet=pellet) for speed in (0.05, 0.15, 0.4)]
            points = [sound.brightness(each) for each in heard], [each.std() for each in heard]
            ax.semilogy(
                *points, marker + "-", color=f"C{i}", mfc="none", lw=0.7, label=pellet if marker == "o" else None
            )
    ax.set(title="Pellets at 0.05, 0.15 and 0.4 m/s", xlabel="spectral centroid, Hz", ylabel="RMS, m/s²")


def place(ax):
    places = np.linspace(0.5, 0.98, 17)
    heard = [sound.strike(sound.bar(), "pybullet", along) for along in places]
    for mode in range(2):
        levels = np.array([sound.level_at(each, BEAM[mode]) for each in heard])
        ax.plot(places, levels / levels.max(), "o-", ms=3, label=f"mode {mode + 1}")
        ax.plot(((0.776,), (0.5, 0.868))[mode], [-0.05] * (mode + 1), "^", color=f"C{mode}")
    ax.set(title="Where it is struck (marks: nodes in theory)", xlabel="share of the length", ylabel="level")


def grasp(ax):
    grips = 0, 0.5, 2, 8
    for engine, marker in ENGINES.items():
        decays = [sound.band_decays(sound.gripped_strike(engine, grip))[1] for grip in grips]
        ax.plot(grips, decays, marker + "-", mfc="none", lw=0.7, label=engine)
    ax.set(title="A gripped ceramic bar", xlabel="grip, N", ylabel="first mode's decay, 1/s")
    return np.round(decays, 1)


def ridges(ax):
    speeds, errors = np.array([0.03, 0.1, 0.17, 0.25]), []
    for engine, marker in ENGINES.items():
        spectra = [sound.spectrum(sound.slide(engine, v, ridge_height=2e-4, ridge_spacing=0.001)[0]) for v in speeds]
        tones = [hertz[sizes.argmax()] for hertz, sizes in spectra]
        ax.plot(speeds, tones, marker, mfc="none", label=engine)
        errors.append(worst(tones, 1000 * speeds))
    ax.plot(speeds, 1000 * speeds, "k", lw=0.6)
    ax.set(title="Ridges 1 mm apart (line: speed / spacing)", xlabel="m/s", ylabel="Hz")
    return errors


def joins(ax):
    heard, count = sound.slide("pybullet", 0.1, roughness=1e-6, ridge_height=2e-4, ridge_spacing=0.0013)
    ax.plot(np.arange(3600) / 44.1, heard[:3600], lw=0.6)
    for join in range(20, 81, 20):
        ax.axvline(join, color="k", lw=0.4, ls=":")
    ax.set(title="A slide across the joins between blocks", xlabel="ms", ylabel="m/s²")
    return f"{count} impacts"


def knocks(ax):
    middles, found = [np.sqrt(low * high) for low, high in sound.BANDS], {}
    for i, material in enumerate(("ceramic", "wood")):
        for source, style, each in (
            ("real", "s-", recordings.knocks(material)),
            ("simulated", "o--", sound.simulated_knocks("pybullet", material)),
        ):
            found[material, source] = sound.median_decays(each).round()
            ax.semilogy(middles, found[material, source], style, color=f"C{i}", label=f"{material}, {source}")
    ax.set(title="Decay of knocks", xlabel="octave's middle, Hz", ylabel="1/s", xlim=(1000, 9000))
    return found


def air(ax):
    for distance, heard in zip((0.5, 2.5), sound.at_distances("pybullet", (0.5, 2.5)), strict=True):
        times = np.arange(2150, 2750) / 44.1 - 50
        line = ax.plot(times, heard[2150:2750], lw=0.5, label=f"{distance} m")[0]
        ax.axvline(distance / 0.343, color=line.get_color(), ls=":")
    ax.set(title="Through the air (dotted: distance / 343 m/s)", xlabel="ms after the blow", ylabel="Pa")


PANELS = bar, tube, impacts, place, grasp, ridges, joins, knocks, air
