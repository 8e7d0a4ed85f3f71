"""Measured figures in the docs. The command that measures a table writes it, so nobody copies numbers by hand.

A page marks each table's place with `<!-- figures: NAME -->` and `<!-- /figures -->`.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).parents[1]


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table.

    Args:
        header: The columns' headings.
        rows: Each row's cells, already rounded as they should be shown.
    """
    lines = ["| " + " | ".join(header) + " |", "|" + "---|" * len(header)]
    for row in rows:
        if len(row) != len(header):
            raise ValueError(f"the row {row} does not fit the header {header}")
        lines.append("| " + " | ".join(map(str, row)) + " |")
    return "\n".join(lines)


def write_figures(page: str | Path, name: str, markdown: str) -> None:
    """Print some figures, and put them in their place in a page.

    Args:
        page: The page's path from the repository's root, such as `"docs/speed.md"`.
        name: The name in the page's marker.
        markdown: The table or sentence that replaces what is between the markers.

    Raises:
        LookupError: The page does not have exactly one place of that name.
    """
    print(markdown, end="\n\n", flush=True)
    path = ROOT / page
    opening = f"<!-- figures: {name} -->"
    closing = "<!-- /figures -->"
    place = re.compile(f"{re.escape(opening)}.*?{re.escape(closing)}", re.DOTALL)
    filled = f"{opening}\n{markdown.strip()}\n{closing}"
    text, count = place.subn(lambda _: filled, path.read_text(encoding="utf-8"))
    if count != 1:
        raise LookupError(f"{page} has {count} places marked {opening}")
    path.write_text(text, encoding="utf-8")
