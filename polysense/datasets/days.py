"""The date on which a recording was made."""

import datetime
import re
from contextlib import suppress

from polysense.core.errors import InputError

# Only those in which day and month cannot be confused. Separators have been turned into spaces.
_DATE_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def day_of(text: str | None) -> str:
    """Normalise a date to YYYY-MM-DD.

    Args:
        text: A date with the year first or the month in words, such as "2026/3/4" or "4 March 2026". None is today.

    Raises:
        InputError: If it is in another format, where day and month could be confused.
    """
    if not text:
        return datetime.date.today().isoformat()
    spaced = re.sub(r"[-/.,\s]+", " ", str(text).strip())
    for date_format in _DATE_FORMATS:
        with suppress(ValueError):
            return datetime.datetime.strptime(spaced, date_format).date().isoformat()
    raise InputError(f"write the day as YYYY-MM-DD, which cannot be misread, not {text!r}")
