"""What a client offers, and how often it is asked again when it fails."""

from __future__ import annotations

import random
import threading
from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

from pydecode.source.remote.outage import OutageError

PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
ATTEMPTS = 5
# Each costs the whole timeout.
STALLED_ATTEMPTS = 2
FIRST_PAUSE_SECONDS = 0.25
MAX_PAUSE_SECONDS = 10.0
# An attempt that brought this much is progress, and does not count against the limit.
PROGRESS_BYTES = 65536

CHANGED = "the file has changed since it was opened"

Result = TypeVar("Result")


class Origin(Protocol):
    """One version of a remote file. Any thread, of any process, may ask for its bytes.

    Failures are OSErrors whose text holds no credential. Those that are a ConnectionError or a
    TimeoutError are worth another attempt.
    """

    size: int
    # Names the version. Empty if the server does not.
    stamp: str

    def pieces(self, start: int, stop: int) -> Iterator[bytes]:
        """Make one request, and yield bytes from `start` on. It may end before `stop`."""

    def close(self) -> None:
        """It does not wait for a request that is under way."""


class BusyError(ConnectionError):
    """The server asks for a pause."""

    def __init__(self, cause: str, seconds: float) -> None:
        super().__init__(cause)
        self.seconds = seconds


class Attempts:
    """Counts failures in a row. Ours, because clients do not retry a body that breaks off."""

    def __init__(self, cancelled: threading.Event | None = None) -> None:
        self.cancelled = cancelled or threading.Event()
        self.failures = self.stalls = 0

    def pause_or_raise(self, error: ConnectionError | TimeoutError) -> None:
        self.failures += 1
        self.stalls += isinstance(error, TimeoutError)
        if self.failures >= ATTEMPTS or self.stalls >= STALLED_ATTEMPTS:
            raise OutageError(f"{error} (gave up after {self.failures} attempts)") from None
        # Uneven, so that workers do not return together; not from the generator that users seed.
        seconds = FIRST_PAUSE_SECONDS * 2 ** (self.failures - 1)
        seconds *= random.SystemRandom().uniform(0.5, 1)
        if isinstance(error, BusyError):
            seconds = max(seconds, error.seconds)
        self.cancelled.wait(min(seconds, MAX_PAUSE_SECONDS))


def persist(request: Callable[[], Result]) -> Result:
    """Repeat a request for as long as its failures are worth another attempt."""
    attempts = Attempts()
    while True:
        try:
            return request()
        except (ConnectionError, TimeoutError) as error:
            attempts.pause_or_raise(error)


def download(origin: Origin, start: int, stop: int, cancelled: threading.Event) -> bytes:
    """Get a whole range, going on from wherever a connection drops."""
    data, attempts = bytearray(), Attempts(cancelled)
    while len(data) < stop - start:
        if cancelled.is_set():
            raise OSError("the read was cancelled")
        before = len(data)
        try:
            for piece in origin.pieces(start + before, stop):
                data += piece
                if cancelled.is_set():
                    break
            if len(data) == before:
                raise ConnectionError("the server sent no data")
        except (ConnectionError, TimeoutError) as error:
            if len(data) - before >= PROGRESS_BYTES:
                attempts = Attempts(cancelled)
            attempts.pause_or_raise(error)
    return bytes(data)
