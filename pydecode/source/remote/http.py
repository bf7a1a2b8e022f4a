"""A file on an HTTP server, read by ranges; or whole, where the server has none."""

from __future__ import annotations

import base64
import math
import numbers
import os
import re
import tempfile
import time
from collections.abc import Iterator, Mapping
from http.client import responses
from typing import Any
from urllib.parse import unquote_to_bytes

from requests import Response
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from pydecode._ext.demuxing.storage import FileStorage, MemoryStorage, Storage
from pydecode.source.base import END_BYTES
from pydecode.source.remote import connections
from pydecode.source.remote.connections import Address
from pydecode.source.remote.origin import CHANGED, PASSING_STATUSES, BusyError, persist
from pydecode.source.remote.storage import RemoteStorage
from pydecode.source.remote.urls import split_user

TIMEOUT_SECONDS = 15.0
# A server that sends less than this within the timeout has stalled as surely as a silent one.
TRICKLE_BYTES = 1024
# A body of unknown length may be a live stream, which would fill the disk.
MAX_UNSIZED_BYTES = 4 * 2**30
# What a server may answer to too many requests at once.
CROWDED_STATUSES = (429, 503)


def _pause(response: Response) -> float:
    try:
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except (InvalidHeader, ValueError, OverflowError):
        return 0


def _refusal(response: Response) -> OSError:
    status = response.status_code
    cause = f"the server answered {status} {responses.get(status, '')}".strip()
    if status in PASSING_STATUSES:
        return BusyError(cause, _pause(response), status in CROWDED_STATUSES)
    if status in (404, 410):
        return FileNotFoundError(cause)
    return PermissionError(cause) if status in (401, 403) else OSError(cause)


def _stamp(response: Response) -> str:
    # Proxies weaken a tag without changing the content.
    tag = response.headers.get("ETag", "").removeprefix("W/")
    return tag or response.headers.get("Last-Modified", "")


def _place(response: Response) -> tuple[int, int] | None:
    """Where in the file the body starts, and the file's size; None if the server does not say."""
    headers = response.headers
    if headers.get("Content-Encoding", "").strip().lower() not in ("", "identity"):
        return None
    if response.status_code == 200:
        length = headers.get("Content-Length", "")
        return (0, int(length)) if length.isdecimal() else None
    match = re.fullmatch(r"bytes[ =](\d+)-\d+/(\d{1,18})", headers.get("Content-Range", "").strip())
    return (int(match[1]), int(match[2])) if match else None


class HttpOrigin:
    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        if unknown := sorted(set(options) - {"headers", "timeout"}):
            raise ValueError(f"storage_options for HTTP are headers and timeout; not {unknown}")
        timeout = options.get("timeout", TIMEOUT_SECONDS)
        if not (isinstance(timeout, numbers.Real) and 0 < float(timeout) < math.inf):
            raise ValueError(f"timeout must be a positive number of seconds, not {timeout!r}")
        self.timeout = float(timeout)
        if not isinstance(own_headers := options.get("headers", {}), Mapping):
            raise TypeError(f"headers must be a dict, not {type(own_headers).__name__}")
        url, user = split_user(url)
        headers = {}
        if user:
            login = unquote_to_bytes(user if ":" in user else f"{user}:")
            headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        self.address = Address(url, {**headers, **own_headers})
        # Where the redirects led, and the headers that may go there.
        self.shortcut = self.address
        # The first is given up if a shortcut is refused before any has worked.
        self.takes_shortcuts, self.shortcut_has_worked = True, False
        self.size, self.stamp, self.has_strong_stamp = 0, "", False

    def _get(self, wanted: str | None, address: Address | None = None) -> Response:
        used = address or self.shortcut
        try:
            response, reached = connections.get(used, wanted, self.timeout)
        except OSError:
            self.shortcut = self.address
            raise
        if response.status_code in (200, 206, 416):
            self.shortcut_has_worked |= used is not self.address
            if reached is not used and self.takes_shortcuts:
                self.shortcut = reached
            return response
        response.close()
        if used is self.address:
            raise _refusal(response)
        self.shortcut = self.address
        if response.status_code in PASSING_STATUSES:
            raise _refusal(response)
        # A signed address expires, and some are signed for the one range that was asked for.
        self.takes_shortcuts = self.shortcut_has_worked
        return self._get(wanted, self.address)

    def _body(self, response: Response) -> Iterator[bytes]:
        since, count = time.monotonic(), 0
        while piece := connections.read_some(response, self.timeout):
            yield piece
            count += len(piece)
            if count >= TRICKLE_BYTES:
                since, count = time.monotonic(), 0
            elif time.monotonic() - since > self.timeout:
                raise TimeoutError(f"the server timed out: {count} bytes in {self.timeout:g} s")

    def pieces(self, start: int, stop: int) -> Iterator[bytes]:
        with self._get(f"{start}-{stop - 1}") as response:
            if response.status_code == 416 or _stamp(response) != self.stamp:
                raise OSError(CHANGED)
            # Some caches answer with the whole file when they miss.
            at, size = _place(response) or (stop, self.size)
            if size != self.size:
                raise OSError(CHANGED)
            if at > start:
                raise ConnectionError("the server sent another range than the one asked for")
            for piece in self._body(response):
                yield piece[max(start - at, 0) : stop - at]
                at += len(piece)
                if at >= stop:
                    break

    def close(self) -> None:
        """The connections belong to the process."""

    def open(self) -> Storage:
        """Ask for the first bytes, since a signed URL allows no HEAD request."""
        return persist(self._open)

    def _note_version(self, response: Response) -> None:
        self.stamp = _stamp(response)
        self.has_strong_stamp = bool(self.stamp) and self.stamp == response.headers.get("ETag")

    def _open(self) -> Storage:
        with self._get(f"0-{END_BYTES - 1}") as response:
            if response.status_code == 416:
                return MemoryStorage(b"")
            if response.status_code == 200:
                return self._spool(response)
            start, self.size = _place(response) or (-1, 0)
            if start == 0:
                self._note_version(response)
                head = b""
                for piece in self._body(response):
                    if len(head := head + piece) >= END_BYTES:
                        break
                return RemoteStorage(self, head[: self.size])
        with self._get(None) as response:
            if response.status_code != 200:
                raise _refusal(response)
            return self._spool(response)

    def _spool(self, response: Response) -> Storage:
        """Download into a file that has no name, and so goes when its reader does."""
        kind = response.headers.get("Content-Type", "")
        if kind.startswith("multipart/x-mixed-replace") or "icy-name" in response.headers:
            raise OSError("it is a live stream, which has no end to index")
        self._note_version(response)
        limit = math.inf if _place(response) else MAX_UNSIZED_BYTES
        with tempfile.TemporaryFile() as file:
            for piece in self._body(response):
                file.write(piece)
                if file.tell() > limit:
                    raise OSError("the server gives neither ranges nor a length, and sends no end")
            file.flush()
            return FileStorage(os.dup(file.fileno()), file.tell())
