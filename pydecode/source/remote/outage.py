"""Telling failures of the network or the machine, which say nothing about a video, from its own."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from pydecode._base import system
from pydecode._ext.waiting import Event
from pydecode.errors import DecodeError, Kind, OpenError, OutOfMemoryError, PydecodeError, kind_of

# Before each further attempt. They come on top of a reader's own, which span about three seconds.
PAUSES_SECONDS = 2.0, 8.0
# FFmpeg refuses any larger allocation, and no picture within the limits needs as much.
AMPLE_BYTES = 2**31

Result = TypeVar("Result")


class OutageError(OSError):
    """The server cannot be reached or is in trouble, and asking again at once has not helped."""

    kind = Kind.OUTAGE


def is_outage(error: BaseException) -> bool:
    """Whether a reader failed because the video's bytes could not be reached."""
    return kind_of(error) is Kind.OUTAGE


def is_shortage(error: BaseException) -> bool:
    """Whether a reader ran out of memory, descriptors or disk space."""
    return kind_of(error) is Kind.SHORTAGE


def pause(seconds: float) -> None:
    """Unlike `time.sleep`, it ends when this thread's work is stopped."""
    Event().wait(seconds)


def _outlasting(read: Callable[[], Result], pauses: Iterable[float]) -> Result:
    for seconds in pauses:
        try:
            return read()
        except PydecodeError as error:
            if not is_outage(error):
                raise
        pause(seconds)
    return read()


def patiently(read: Callable[[], Result], waits: bool = True) -> Result:
    """Wait out a short outage, and tell a lack of memory from damage that FFmpeg reports as one."""
    pauses = PAUSES_SECONDS if waits else ()
    with suppress(OutOfMemoryError):
        return _outlasting(read, pauses)
    try:
        return _outlasting(read, pauses)
    except OutOfMemoryError as error:
        if not system.can_allocate(AMPLE_BYTES):
            raise
        error_class = OpenError if isinstance(error, OpenError) else DecodeError
        raise error_class(f"{error}; there is plenty, so the video is damaged") from None
