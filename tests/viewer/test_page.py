"""The episode page."""

import base64
import io
import json
import re
import wave
from dataclasses import replace

import cv2
import numpy as np
import pytest

import polysense
from polysense.assets.objects.star_nose.families import FAMILIES
from polysense.cli import main
from polysense.viewer.panels import build_panel
from tests.helpers import in_browser
from validation.episodes import hand

LABEL = "</script><img src=x onerror=alert(1)> & {{ 7 * 7 }}"


def test_the_demo_writes_self_contained_pages(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path), "--duration", "1"]) == 0
    assert (tmp_path / "episode-0.html").as_uri() in capsys.readouterr().out
    page = (tmp_path / "episode-0.html").read_text()
    assert not re.search(r"https?://|(src|href)=\"(?!data:)", page)
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
    panels = {panel["name"]: panel for panel in data["panels"]}
    assert len(panels["camera"]["frames"]) == 13 and len(panels["touch"]["maps"]["frames"]) == 51
    assert len(panels["smell"]["lines"]) == 6
    with wave.open(io.BytesIO(base64.b64decode(panels["sound"]["wav"].partition(",")[2]))) as file:
        assert file.getnframes() / file.getframerate() == pytest.approx(1, abs=1e-3)


@pytest.mark.slow
def test_a_browser_draws_every_kind_of_stream_and_labels_stay_text(tmp_path):
    streams = list(hand().unwrapped.rig.sensors)
    stone = replace(FAMILIES["stone"].make(0), name=LABEL)
    polysense.generate(
        "TouchSmell-v0",
        tmp_path / "data",
        1,
        objects=[stone],
        streams=streams,
        duration=1.0,
        faults=["dropout:stream=gyro"],
    )
    assert main(["view", str(tmp_path / "data")]) == 0
    shown = in_browser((tmp_path / "data/episode-0.html").as_uri() + "#t=0.5", tmp_path)
    assert '<span id="clock">0.50 s</span>' in shown and '"facts">reach</span>' in shown
    assert set(re.findall(r"<h2>(\w+) ", shown)) == set(streams)
    assert "<h1>&lt;/script&gt;&lt;img src=x onerror=alert(1)&gt; &amp; {{ 7 * 7 }}</h1>" in shown


def test_pads_are_drawn_as_a_row_each(tmp_path):
    episode = polysense.generate("ShapeHandling-v0", tmp_path, 1, streams=["pads"], duration=2.0, objects=["lat05"])[0]
    panel = build_panel(episode["pads"])
    raster = cv2.imdecode(
        np.frombuffer(base64.b64decode(panel["image"].partition(",")[2]), np.uint8), cv2.IMREAD_GRAYSCALE
    )
    assert episode["pads"].values.any() and ((raster[::-1].T < 255) == episode["pads"].values).all()
