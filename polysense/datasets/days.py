"""The day on which a recording was made."""

import datetime
import re
from contextlib import suppress

from polysense.core.errors import InputError


def day_of(text: str | None) -> str:
    if not text:
        return datetime.date.today().isoformat()
    for spelling in ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"):
        with suppress(ValueError):
            return datetime.datetime.strptime(re.sub(r"[-/.,\s]+", " ", str(text).strip()), spelling).date().isoformat()
    raise InputError(f"write the day as YYYY-MM-DD, which cannot be misread, not {text!r}")
