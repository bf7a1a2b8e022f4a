"""What commands share in talking to a person: messages, progress bars and exit codes."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from tqdm import tqdm

DONE, FAILED, MISUSED, INTERRUPTED, PIPE_CLOSED = 0, 1, 2, 130, 141

# Work that is over sooner shows no bar.
BAR_DELAY_SECONDS = 0.5

# Controls, lone surrogates, line separators, and the marks that change the direction of text.
_CONTROL = re.compile(
    r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028\u2029\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]"
)


class UsageError(Exception):
    """The arguments make no sense."""


@contextmanager
def blaming_arguments() -> Iterator[None]:
    """Around a step in which nothing but the arguments can cause a ValueError."""
    try:
        yield
    except ValueError as error:
        raise UsageError(str(error)) from None


def one_line(text: object) -> str:
    """A file's name may hold line breaks, or codes that a terminal would obey."""
    if isinstance(text, OSError) and text.filename and text.strerror:
        text = f"{text.filename}: {text.strerror}"
    line = str(text) or type(text).__name__
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], line)


def say(text: object) -> None:
    tqdm.write(one_line(text), sys.stdout)


def remark(text: object) -> None:
    """For a person, and not for whatever reads the command's output."""
    tqdm.write(one_line(text), sys.stderr)


def complain(error: object) -> None:
    remark(f"pydecode: {one_line(error)}")


def progress(
    label: str, total: float, unit: str, shows: bool = True, **options: Any
) -> tqdm[NoReturn]:
    """Shown only on a terminal."""
    options |= {"delay": BAR_DELAY_SECONDS, "disable": None if shows else True, "leave": False}
    return tqdm(desc=label, total=total, unit=unit, **options)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def aside(count: int, text: str) -> str:
    """Such as "; 3 failed", to end a summary. Empty if the count is 0."""
    return f"; {count:,} {text}" if count else ""


def format_bytes(count: float) -> str:
    if count < 1000:
        return counted(round(count), "byte")
    for unit in ("kB", "MB", "GB", "TB"):
        count /= 1000
        if count < 999.95 or unit == "TB":
            break
    return f"{count:.1f} {unit}"
