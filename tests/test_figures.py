"""The docs' measured figures, and the commands that write them."""

import ast
import json
import re
from argparse import ArgumentParser

import pytest

from validation import figures
from validation.figures import Place, format_table, run_measurements, write_figures
from validation.papers.__main__ import main as write_paper

PAGE = "Before.\n\n<!-- figures: speed -->\nold\n<!-- /figures -->\n\nAfter.\n"


def list_markers():
    markers = []
    for path in [figures.ROOT / "README.md", *(figures.ROOT / "docs").rglob("*.md")]:
        text = path.read_text(encoding="utf-8")
        names = re.findall(r"<!-- figures: (\S+) -->\n.*?<!-- /figures -->", text, re.DOTALL)
        assert len(names) == text.count("<!-- figures") == text.count("<!-- /figures"), path
        markers += [(path.relative_to(figures.ROOT).as_posix(), name) for name in names]
    return markers


def list_written_places():
    """Read from the source, since some commands import packages that the tests do without."""
    places = []
    for folder in ("validation", "benchmarks"):
        for path in (figures.ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                is_writer = isinstance(node, ast.Call) and ast.unparse(node.func) in ("Place", "write_figures")
                if is_writer and path.name != "figures.py":
                    places.append(tuple(ast.literal_eval(argument) for argument in node.args[:2]))
    return places


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "ROOT", tmp_path)
    path = tmp_path / "page.md"
    path.write_text(PAGE)
    return path


def test_every_marker_has_one_writer_and_every_writer_one_marker():
    markers = list_markers()
    assert markers and len(set(markers)) == len(markers)
    assert sorted(markers) == sorted(list_written_places())


def test_only_the_marked_place_changes(page):
    write_figures("page.md", "speed", format_table(["a", "b"], [[1, r"\1"]]))
    assert page.read_text() == PAGE.replace("old", "| a | b |\n|---|---|\n| 1 | \\1 |")
    with pytest.raises(LookupError, match="0 places"):
        write_figures("page.md", "size", "new")


def test_a_quick_run_only_prints(page, capsys):
    measurements = {"speed": lambda options: {Place("page.md", "speed"): "new"}, "other": lambda options: 1 / 0}
    run_measurements(ArgumentParser(), measurements, ["speed", "--quick"])
    assert "new" in capsys.readouterr().out and page.read_text() == PAGE
    run_measurements(ArgumentParser(), measurements, ["speed"])
    assert page.read_text() == PAGE.replace("old", "new")


def test_a_paper_is_written_only_from_its_own_complete_results(tmp_path, monkeypatch):
    pages = {name: (figures.ROOT / name).read_text(encoding="utf-8") for name in ("README.md", "docs/star-nose.md")}
    monkeypatch.setattr(figures, "ROOT", tmp_path)
    results = tmp_path / "build" / "star-nose" / "results.json"
    results.parent.mkdir(parents=True)
    (tmp_path / "docs").mkdir()
    for name, text in pages.items():
        (tmp_path / name).write_text(text, encoding="utf-8")

    def read_pages():
        return {name: (tmp_path / name).read_text(encoding="utf-8") for name in pages}

    results.write_text("[]")
    with pytest.raises(SystemExit, match="lacks: ") as refusal:
        write_paper(["star-nose", "--reuse"])
    assert read_pages() == pages

    missing = re.findall(r"(.+?) \((real|simulated)\)(?:; |$)", str(refusal.value).partition("lacks: ")[2])
    estimate = {"paper": None, "value": 12.34, "low": 10, "high": 15}
    results.write_text(json.dumps([{"metric": metric, "data": source, **estimate} for metric, source in missing]))
    write_paper(["star-nose", "--preview", str(results)])
    assert read_pages() == pages
    write_paper(["star-nose", "--reuse"])
    assert "names 12.3% of objects" in read_pages()["README.md"]
    assert "| On exposures that it never saw | 12 (10 to 15) |" in read_pages()["docs/star-nose.md"]
