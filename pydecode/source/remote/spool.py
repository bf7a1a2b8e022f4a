"""A long range that one request downloads into a temporary file, as far as it is read."""

from __future__ import annotations

import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator

from pydecode._base import system
from pydecode._threads import POLL_SECONDS
from pydecode.source.remote.origin import PROGRESS_BYTES, Fetcher

# The folder may be in memory, and many workers may each have such a file.
MAX_BYTES, MAX_SHARE_OF_FREE = 2**30, 1 / 8
# Bytes that lie further ahead of the download get a request of their own.
REACH_BYTES = 2**26
PIECE_BYTES = 2**20


class Spool(Fetcher):
    """For a scan under a quota, which reads all of a file, and may come back to any part."""

    def __init__(self, origin: Fetcher, start: int, stop: int) -> None:
        """Raises an OSError if there is no temporary folder."""
        room = int(shutil.disk_usage(tempfile.gettempdir()).free * MAX_SHARE_OF_FREE)
        self.origin, self.start, self.filled = origin, start, start
        self.stop = min(stop, start + min(room, MAX_BYTES))
        self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        # A fetch that was given up may use it after the open has ended.
        weakref.finalize(self, self.file.close)
        self.lock = threading.Lock()
        # The rest of the request that is under way, and where that began.
        self.rest: Iterator[bytes] | None = None
        self.asked_from = start

    def pieces(self, start: int, stop: int) -> Iterator[bytes]:
        """Empty pieces come meanwhile, so that the caller can give up."""
        while start < stop:
            if not self.start <= start < min(self.stop, self.filled + REACH_BYTES):
                yield from self.origin.pieces(start, stop)
                return
            piece = b""
            if (count := min(self.filled - start, stop - start, PIECE_BYTES)) > 0:
                piece = system.read_at(self.file.fileno(), count, start - self.start)
            elif self.lock.acquire(timeout=POLL_SECONDS):
                try:
                    self._go_on()
                finally:
                    self.lock.release()
            yield piece
            start += len(piece)

    def _go_on(self) -> None:
        rest, self.rest = self.rest, None
        if self.filled >= self.stop:
            return
        if rest is None:
            rest, self.asked_from = self.origin.pieces(self.filled, self.stop), self.filled
        try:
            piece = next(rest, None)
        except (ConnectionError, TimeoutError):
            # The caller would count it as a failure, since the bytes so far may be another's.
            if self.filled - self.asked_from < PROGRESS_BYTES:
                raise
            return
        if piece is None:
            if self.filled == self.asked_from:
                raise ConnectionError("the server sent no data")
        elif not self._write(piece):
            self.stop = self.filled
        elif self.filled < self.stop:
            self.rest = rest

    def _write(self, piece: bytes) -> bool:
        """Return whether the disk took it."""
        try:
            is_whole = self.file.write(piece) == len(piece)
        except OSError:
            return False
        self.filled += len(piece) * is_whole
        return is_whole
