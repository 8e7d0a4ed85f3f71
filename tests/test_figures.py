"""Commands write their figures into the docs."""

import pytest

from validation.figures import format_table, write_figures


def test_a_table_replaces_only_its_own_place(tmp_path):
    page = tmp_path / "page.md"
    other = "<!-- figures: b -->\nkept\n<!-- /figures -->\n"
    page.write_text("Before\n<!-- figures: a -->\nold\n<!-- /figures -->\n" + other)
    write_figures(page, "a", format_table(["x", "y"], [[1, r"2\3"]]))
    table = "| x | y |\n|---|---|\n| 1 | 2\\3 |"
    assert page.read_text() == f"Before\n<!-- figures: a -->\n{table}\n<!-- /figures -->\n{other}"


def test_figures_with_no_place_are_refused(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("No markers")
    with pytest.raises(LookupError, match="0 places"):
        write_figures(page, "a", "1")
