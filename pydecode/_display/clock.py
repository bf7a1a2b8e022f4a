"""Times as people type and read them."""

from __future__ import annotations

import re
from fractions import Fraction

_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+(?:\.\d*)?|\.\d+)", re.ASCII)


def parse_time(text: str) -> float:
    """Read "90", "1:30" or "00:01:30.5" as seconds."""
    if match := _TIME.fullmatch(text.strip()):
        hours, minutes, seconds = (Fraction(part or 0) for part in match.groups())
        if not (match[1] and minutes >= 60) and not (match[2] and seconds >= 60):
            return float(min(3600 * hours + 60 * minutes + seconds, Fraction(10**12)))
    raise ValueError(f"{text!r} is not a time such as 90, 1:30 or 00:01:30.5")


def format_time(seconds: float) -> str:
    """Give "1:30.500", with hours where there are any."""
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    minutes, whole = divmod(whole, 60)
    hours, minutes = divmod(minutes, 60)
    start = f"{hours}:{minutes:02}" if hours else str(minutes)
    return f"{start}:{whole:02}.{milliseconds:03}"
