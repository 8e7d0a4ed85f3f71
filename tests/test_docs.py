"""The manual's examples run, its commands parse, and its links lead somewhere."""

import re
import shlex
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
import trimesh

import polysense
from polysense import cli, recognition
from tests.helpers import python
from validation.episodes import HAND, SMALL_CAMERA

ROOT = Path(__file__).parents[1]
PAGES = {str(each.relative_to(ROOT)): each.read_text() for each in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"))}


def blocks(page, language):
    """`python` blocks need nothing but the earlier ones on their page; `py` blocks need the reader's own things."""
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.S | re.M)


@pytest.fixture(autouse=True)
def _with_a_part(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trimesh.creation.box((70, 50, 40)).export("part.stl")


@pytest.mark.slow
@pytest.mark.parametrize("page", sorted(page for page in PAGES if blocks(page, "python")))
def test_a_pages_code_runs_in_a_new_interpreter(page):
    code = "\n".join(blocks(page, "python"))
    printed = python(code)
    assert bool(printed) == ("print(" in code) and "None" not in printed


def test_reading_a_dataset():
    polysense.generate(
        HAND, "grasps", 6, engine="mujoco", objects=["mug"], sensors=SMALL_CAMERA, duration=3, truth=["poses"]
    )
    code = "\n".join(blocks("docs/datasets.md", "py")).replace("num_workers=4", "num_workers=0")
    exec(code, names := {"polysense": polysense, "torch": torch})
    assert names["batch"]["values"]["sound"].shape[1:] == (22_050, 1) and "poses" in names["episode"].truth


@pytest.mark.slow
def test_recognising(monkeypatch):
    for name in ("BOT", "ResNet"):
        monkeypatch.setattr(recognition, name, partial(getattr(recognition, name), steps=10))
    explored, touched, pressed = blocks("docs/recognition.md", "py")
    polysense.generate("NaoExplore-v0", "explored", 8, engine="mujoco", objects=["blue_softball", "toy_corn"])
    exec(explored, names := {"polysense": polysense})
    assert names["fusion"].predict(recognition.compact(names["descriptors"])).tolist() == names["labels"]

    polysense.generate(HAND, "touches", 6, engine="mujoco", objects=["orange", "stone"], streams=["touch", "smell"])
    exec(touched, names := {"polysense": polysense, "observation": gym.make(HAND, engine="mujoco").reset(seed=0)[0]})
    assert names["verdict"].label in ("orange", "stone", "unknown")

    env = gym.make("polysense/SkinGrasp-v0", engine="mujoco", streams=["skin"])
    observation = env.reset(seed=0)[0]
    names = {"np": np, "env": env, "observation": observation, "fingers": observation["skin"], "labels": [0, 1, 2] * 3}
    exec(pressed, names)
    assert names["contact"].force < 0.1


def test_the_toml_files_load():
    Path("rig.toml").write_text(blocks("docs/environments.md", "toml")[0])
    assert gym.make(HAND, **polysense.load_config("rig.toml")).reset()[0]["camera"].shape[1] == 128
    Path("rig.toml").write_text(blocks("docs/hardware.md", "toml")[0])
    assert list(polysense.load_config("rig.toml")["sources"]) == ["pads", "orientation", "camera"]


def test_the_table_of_objects_loads():
    Path("cans").mkdir()
    trimesh.creation.cylinder(33, 115).export("cans/cola.stl")
    trimesh.creation.box((0.05, 0.04, 0.03)).export("block.obj")
    Path("objects.csv").write_text(blocks("docs/objects.md", "csv")[0])
    assert [each.name for each in polysense.load_objects("objects.csv", workers=1)] == ["can", "block"]


def test_every_command_parses(monkeypatch):
    ran = []
    for module in cli.COMMANDS.values():
        monkeypatch.setattr(module, "run", ran.append)
    text = "\n".join(
        [*(each for page in PAGES for each in blocks(page, "sh")), *(each.EXAMPLE for each in cli.COMMANDS.values())]
    )
    lines = re.findall(r"^\s*polysense (.*)", text.replace("\\\n", "").replace("$SLURM_ARRAY_TASK_ID", "3"), re.M)
    assert [line for line in lines if cli.main(shlex.split(line, comments=True))] == [] and len(ran) > 30


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], target
