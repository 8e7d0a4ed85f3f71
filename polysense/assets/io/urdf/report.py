"""What was left out of a robot's file or repaired in it, and where in the file an error lies."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from polysense.core.errors import InputError

_LOG = logging.getLogger("polysense")
_announced: set[str] = set()


class Report:
    """Collects notes on one file, each with the links or joints that it applies to.

    Args:
        file_name: The file's name in messages.
    """

    def __init__(self, file_name: str) -> None:
        self._file_name = file_name
        self._place = ""
        self._places_by_note: dict[tuple[str, str], list[str]] = {}

    @contextmanager
    def locate(self, place: str = "") -> Iterator[None]:
        """Attribute notes and errors to a part of the file.

        Args:
            place: Such as `link hand`. By default, the file as a whole.
        """
        self._place = place
        try:
            yield
        except InputError as error:
            location = f"{self._file_name}, {place}" if place else self._file_name
            raise InputError(f"{location}: {error}") from None
        finally:
            self._place = ""

    def note_omission(self, text: str, place: str = "") -> None:
        """Record something in the file that the robot does without.

        Args:
            text: What it is.
            place: Where it is, if not in the part that is being read.
        """
        self._add("Left out", text, place)

    def note_repair(self, text: str, place: str = "") -> None:
        """Record a value in the file that was replaced.

        Args:
            text: What was wrong, and what was done.
            place: Where it is, if not in the part that is being read.
        """
        self._add("Repaired", text, place)

    def note_assumption(self, text: str) -> None:
        """Record something that the file does not state.

        Args:
            text: What was assumed.
        """
        self._add("Assumed", text)

    def _add(self, kind: str, text: str, place: str = "") -> None:
        places = self._places_by_note.setdefault((kind, text), [])
        place = place or self._place
        if place and place not in places:
            places.append(place)

    def __str__(self) -> str:
        lines = []
        for (kind, text), places in sorted(self._places_by_note.items(), key=lambda note: note[0][0]):
            lines.append(f"{kind}: {text} ({', '.join(places)})" if places else f"{kind}: {text}")
        return "\n".join(lines)

    def announce(self) -> None:
        """Log one line if there are any notes, once in a process however often the file is loaded."""
        kinds = [kind for kind, _ in self._places_by_note]
        counts = ", ".join(f"{kind.lower()} {kinds.count(kind)}" for kind in sorted(set(kinds)))
        message = f"polysense loaded {self._file_name} with notes: {counts}. The robot's `report` lists them."
        if kinds and message not in _announced:
            _announced.add(message)
            _LOG.warning(message)
