"""What a client offers, and how often it is asked again when it fails."""

from __future__ import annotations

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import TypeVar

from pydecode._ext.demuxing.storage import Storage
from pydecode._ext.waiting import Event
from pydecode.source.base import concealed
from pydecode.source.remote.outage import OutageError
from pydecode.source.remote.throttle import Throttle

ATTEMPTS = 5
# Each costs the whole timeout.
STALLED_ATTEMPTS = 2
FIRST_PAUSE_SECONDS = 0.25
MAX_PAUSE_SECONDS = 10.0
# The Hub's quotas last five minutes. One that lasts much longer is an outage.
MAX_QUOTA_SECONDS = 600.0
# An attempt that brought this much is progress, and does not count against the limit.
PROGRESS_BYTES = 65536

CHANGED = "the file has changed since it was opened"

Result = TypeVar("Result")


class Fetcher(ABC):
    # Whether the caller may use the connection between reads, so that nothing is fetched ahead.
    is_borrowed = False

    @abstractmethod
    def pieces(self, start: int, stop: int) -> Iterator[bytes]:
        """Make one request, and yield bytes from `start` on. It may end before `stop`."""


class Origin(Fetcher):
    """One version of a remote file. Any thread, of any process, may ask for its bytes.

    Failures are OSErrors whose text holds no credential. Those that are a ConnectionError or a
    TimeoutError are worth another attempt.
    """

    size = 0
    # Names the version. Empty if the server does not.
    stamp = ""
    # Whether the stamp is a strong validator, such as an ETag, and not a time.
    has_strong_stamp = False
    # Other names of the same version, which pickles may hold.
    other_stamps: tuple[str, ...] = ()
    # The file's first bytes, if `pieces` holds every answer against the stamp.
    head = b""
    # Whether each request counts against a quota, so that few large ones are best.
    is_metered = False

    @abstractmethod
    def open(self) -> Storage:
        """Make the first request, which sets the size, the stamps and the head."""

    @abstractmethod
    def close(self) -> None:
        """It does not wait for a request that is under way."""

    def validator(self, location: str) -> str:
        """With the head, since many servers make an ETag from no more than a time and a size."""
        if not (self.has_strong_stamp and self.head):
            return ""
        return concealed(location, self.size, self.stamp, self.head)


class BusyError(ConnectionError):
    """The server asks for a pause; with `is_crowded`, perhaps for fewer requests at once."""

    def __init__(self, cause: str, seconds: float, is_crowded: bool) -> None:
        super().__init__(cause)
        self.seconds, self.is_crowded = seconds, is_crowded


class QuotaError(ConnectionError):
    """The server will refuse every request for so many seconds."""

    def __init__(self, cause: str, seconds: float) -> None:
        super().__init__(cause)
        self.seconds = seconds


class Attempts:
    """Counts failures in a row. Ours, because clients do not retry a body that breaks off."""

    def __init__(self, cancelled: Event | None = None) -> None:
        self.cancelled = cancelled or Event()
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
            seconds = min(max(seconds, error.seconds), MAX_PAUSE_SECONDS)
        elif isinstance(error, QuotaError):
            if error.seconds > MAX_QUOTA_SECONDS:
                raise OutageError(str(error)) from None
            seconds += error.seconds
        self.cancelled.wait(seconds)


def persist(request: Callable[[], Result]) -> Result:
    """Repeat a request for as long as its failures are worth another attempt."""
    attempts = Attempts()
    while True:
        try:
            return request()
        except (ConnectionError, TimeoutError) as error:
            attempts.pause_or_raise(error)


def _request(
    origin: Fetcher,
    start: int,
    stop: int,
    data: bytearray,
    throttle: Throttle,
    cancelled: Event,
) -> None:
    """Add to `data`. A failure that our own other requests may have caused costs no attempt."""
    before, pause = len(data), 0.0
    try:
        throttle.enter(cancelled)
        for piece in () if cancelled.is_set else origin.pieces(start + before, stop):
            data += piece
            if cancelled.is_set:
                break
        if len(data) == before and not cancelled.is_set:
            raise ConnectionError("the server sent no data")
        throttle.note_answer()
    except BusyError as error:
        if not (error.is_crowded and throttle.slow_down(cancelled, True)):
            raise
        pause = min(error.seconds, MAX_PAUSE_SECONDS)
    except TimeoutError:
        if not throttle.slow_down(cancelled, False):
            raise
    finally:
        throttle.leave(cancelled)
    cancelled.wait(pause)


def download(origin: Fetcher, start: int, stop: int, throttle: Throttle, cancelled: Event) -> bytes:
    """Get a whole range, going on from wherever a connection drops."""
    data, attempts = bytearray(), Attempts(cancelled)
    while len(data) < stop - start:
        if cancelled.is_set:
            raise OSError("the read was cancelled")
        before = len(data)
        try:
            _request(origin, start, stop, data, throttle, cancelled)
        except (ConnectionError, TimeoutError) as error:
            if len(data) - before >= PROGRESS_BYTES:
                attempts = Attempts(cancelled)
            attempts.pause_or_raise(error)
    return bytes(data)
