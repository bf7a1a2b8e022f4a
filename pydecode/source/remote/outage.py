"""Telling failures of the network or the machine, which say nothing about a video, from its own."""

from __future__ import annotations

import errno
import mmap
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from pydecode._ext.report import MediaError
from pydecode.errors import OpenError, OutOfMemoryError, PydecodeError

# Before each further attempt. They come on top of a reader's own, which span about three seconds.
PAUSES_SECONDS = 2.0, 8.0
# FFmpeg refuses any larger allocation, and no picture within the limits needs as much.
AMPLE_BYTES = 2**31

# What disks, network mounts and routes report when they fail.
OUTAGE_CODES = (
    *(errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.ENOTCONN, errno.ECONNABORTED),
    *(errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.ENETDOWN, errno.ENETUNREACH),
)
SHORTAGE_CODES = errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.ENOSPC, errno.EDQUOT

Result = TypeVar("Result")


class OutageError(MediaError, OSError):
    """The server cannot be reached or is in trouble, and asking again at once has not helped."""


def _cause(error: BaseException) -> BaseException | None:
    """What a reader turned into `error` as it added the file's name."""
    return error.__context__ if error.__suppress_context__ else None


def _has_code(cause: BaseException | None, codes: tuple[int, ...]) -> bool:
    if isinstance(cause, OSError):
        return cause.errno in codes
    # A read without the GIL passes on only the system's wording.
    return isinstance(cause, MediaError) and str(cause) in map(os.strerror, codes)


def is_outage(error: BaseException) -> bool:
    """Whether a reader failed because the video's bytes could not be reached."""
    return isinstance(cause := _cause(error), OutageError) or _has_code(cause, OUTAGE_CODES)


def is_shortage(error: BaseException) -> bool:
    """Whether a reader ran out of memory, descriptors or disk space."""
    return isinstance(error, MemoryError) or _has_code(_cause(error), SHORTAGE_CODES)


def _has_ample_memory() -> bool:
    try:
        # Untouched, so it costs nothing.
        mmap.mmap(-1, AMPLE_BYTES, mmap.MAP_PRIVATE).close()
    except OSError:
        return False
    return True


def _outlasting(read: Callable[[], Result], pauses: Iterable[float]) -> Result:
    for seconds in pauses:
        try:
            return read()
        except PydecodeError as error:
            if not is_outage(error):
                raise
        time.sleep(seconds)
    return read()


def patiently(read: Callable[[], Result], waits: bool = True) -> Result:
    """Wait out a short outage, and tell a lack of memory from damage that FFmpeg reports as one."""
    pauses = PAUSES_SECONDS if waits else ()
    with suppress(OutOfMemoryError):
        return _outlasting(read, pauses)
    try:
        return _outlasting(read, pauses)
    except OutOfMemoryError as error:
        if not _has_ample_memory():
            raise
        raise OpenError(f"{error}; there is plenty, so the video is damaged") from None
