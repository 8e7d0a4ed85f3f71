import numpy as np
import pytest
import trimesh

from polysense import load_object, open_dataset
from polysense.cli import COMMANDS, main
from validation.episodes import hand, play

MESHES = {
    "Banana/textured_simple_reoriented.obj": ["--material", "fruit"],
    "FoamBrick/textured_simple_reoriented.obj": ["--material", "foam"],
    "TomatoSoupCan/textured_simple_reoriented.obj": ["--units", "m"],
    "20mm-xyz-cube.stl": ["--units", "mm"],
    "featuretype.STL": ["--units", "in"],
    "teapot.stl": ["--size", "0.14"],
    "BoxTextured.glb": ["--size", "0.06"],
    "fuze.ply": ["--units", "m"],
}


def run(*arguments):
    return main([str(each) for each in arguments])


@pytest.mark.parametrize("mesh", MESHES)
def test_the_fingers_touch_a_real_mesh_and_all_four_senses_respond(engine, real_data, tmp_path, mesh):
    count = 20 if "Banana" in mesh else 3
    flags = ["--object", real_data / "meshes" / mesh, *MESHES[mesh], "--engine", engine, "--truth", "contacts"]
    assert run("generate", "TouchSmell-v0", *flags, "--episodes", count, "--workers", 1, "--out", tmp_path) == 0
    data = open_dataset(tmp_path)
    assert len(data) == count
    flag, value = MESHES[mesh]
    thing = load_object(real_data / "meshes" / mesh, **{flag[2:]: float(value) if flag == "--size" else value})
    env = hand(objects=[thing], engine=engine, streams=["sound"], noise=False, sensors={"sound": {"motor_noise": 0}})
    for episode in data:
        contacts, bodies = episode.truth["contacts"], episode.truth["bodies"]
        holding = contacts[(contacts["step"] == 350) & (contacts["b"] == bodies.index(episode.label))]
        assert sum(bodies[link].endswith("_tip") for link in set(holding["a"])) >= 2
        touch, smell, sound, camera = (episode[name].values for name in ("touch", "smell", "sound", "camera"))
        assert (touch[300:400].mean(0).max(1) > 4).sum() >= 2
        assert (smell[:5].mean(0) - smell[75:85].mean(0)).max() > 0.01  # five times the noise
        # Heard again with quiet motors and no noise, it is silent until the hand arrives, and then it is not.
        quiet = play(env, episode.meta["seed"], actions=episode.actions[:220])[0]["sound"]
        first_touch = contacts["step"][contacts["a"] < bodies.index(episode.label)].min()
        assert not quiet[:first_touch].any() and np.abs(quiet).max() > 0.01
        assert np.corrcoef(quiet[1:].ravel(), sound[: 220 * 882, 0])[0, 1] > 0.05
        assert (np.abs(camera[70].astype(int) - camera[0]).max(2) > 30).mean() > 0.02
        episode.path.unlink()


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        run(command, "--help")
    assert f"example:\n  polysense {command}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("generate TouchSmell-v0", "--out"),
        ("generate Touchy --out out", "TouchSmell-v0"),
        ("generate nowhere:Rig-v0 --out out", "cannot import 'nowhere'"),
        ("generate TouchSmell-v0 --out out --episodes 0", "at least 1"),
        ("generate TouchSmell-v0 --out out --episodes many", "--episodes"),
        ("generate TouchSmell-v0 --out out --streams touch,taste", "'taste'"),
        ("generate TouchSmell-v0 --out out --object big.stl", "--units mm"),
        ("generate TouchSmell-v0 --out out --object big.stl --units mm --size 0.1", "not both"),
        ("generate TouchSmell-v0 --out out --object big.stl --units mm --material cheese", "plastic"),
        ("generate TouchSmell-v0 --out out --object big.stl ./big.stl --units mm", "several meshes"),
        ("generate TouchSmell-v0 --out out --object orange --material steel", "applies to mesh files"),
        ("generate TouchSmell-v0 --out out --randomize air.humidity=0.5", "LOW:HIGH"),
        ("generate TouchSmell-v0 --out out --config absent.toml", "absent.toml"),
        ("generate TouchSmell-v0 --out big.stl", "is a file"),
        ("view out", "no such folder"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(arguments, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trimesh.creation.box((80, 50, 30)).export("big.stl")
    assert run(*arguments.split()) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and not (tmp_path / "out").exists()


def test_a_config_file_carries_the_settings_and_flags_win(tmp_path, capsys):
    trimesh.creation.box((60, 50, 30)).export(tmp_path / "part.stl")
    (tmp_path / "rig.toml").write_text(
        """engine = "pybullet"
streams = ["smell", "camera"]
duration = 0.2
objects = ["stone", { file = "part.stl", units = "mm", material = "soap" }]
faults = [{ kind = "dropout", stream = "camera", start = 0.1 }]
[materials.soap]
base = "rubber"
odour = { limonene = 0.2 }
[sensors.camera]
width = 32
[randomize]
air.humidity = [0.2, 0.3]
""",
        encoding="utf-8-sig",
    )
    flags = ["--config", tmp_path / "rig.toml", "--engine", "mujoco", "--randomize", "lighting.ambient=0:1"]
    flags += ["--fault", "dropout:stream=camera,start=0.2", "--fault", "darkness:start=0.1"]
    assert run("generate", "TouchSmell-v0", *flags, "--episodes", 2, "--out", tmp_path / "out") == 0
    assert "2/2" in capsys.readouterr().err
    episode = open_dataset(tmp_path / "out")[1]
    assert (episode.label, episode.meta["material"], episode["camera"].values.shape) == (
        "part",
        "soap",
        (2, 192, 32, 3),
    )
    assert episode.manifest["arguments"]["engine"] == "mujoco" and episode["smell"].values.min() < 0.7
    assert episode["camera"].values[1].mean() < 1 < episode["camera"].values[0].mean()
    assert {"randomized.air.humidity", "randomized.lighting.ambient"} < set(episode.meta)
