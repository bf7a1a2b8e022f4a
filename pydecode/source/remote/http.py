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
from typing import Any
from urllib.parse import unquote_to_bytes

from pydecode._ext.demuxing.storage import FileStorage, Storage
from pydecode.source.base import END_BYTES
from pydecode.source.remote import connections
from pydecode.source.remote.background import raise_if_abandoned
from pydecode.source.remote.connections import Address, Client, Reply
from pydecode.source.remote.origin import CHANGED, Origin, persist
from pydecode.source.remote.route import Route
from pydecode.source.remote.statuses import refusal
from pydecode.source.remote.storage import RemoteStorage
from pydecode.source.remote.urls import split_user

TIMEOUT_SECONDS = 15.0
# A server that sends less than this within the timeout has stalled as surely as a silent one.
TRICKLE_BYTES = 1024
# A body of unknown length may be a live stream, which would fill the disk.
MAX_UNSIZED_BYTES = 4 * 2**30
# Under a quota, the first request also brings what a demuxer reads as it opens.
METERED_HEAD_BYTES = 2**17


def _stamp(response: Reply) -> str:
    # Proxies weaken a tag without changing the content.
    tag = response.headers.get("ETag", "").removeprefix("W/")
    return tag or response.headers.get("Last-Modified", "")


def _place(response: Reply) -> tuple[int, int] | None:
    """Where in the file the body starts, and the file's size; None if the server does not say."""
    headers = response.headers
    if headers.get("Content-Encoding", "").strip().lower() not in ("", "identity"):
        return None
    if response.status == 200:
        length = headers.get("Content-Length", "")
        return (0, int(length)) if length.isdecimal() else None
    match = re.fullmatch(r"bytes[ =](\d+)-\d+/(\d{1,18})", headers.get("Content-Range", "").strip())
    return (int(match[1]), int(match[2])) if match else None


def _size_in_refusal(response: Reply) -> int | None:
    """The file's size, if a 416 tells it."""
    match = re.fullmatch(r"bytes \*/(\d{1,18})", response.headers.get("Content-Range", "").strip())
    return int(match[1]) if match else None


class HttpOrigin(Origin):
    def __init__(self, url: str, options: Mapping[str, Any], client: Client = connections) -> None:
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
        self.route = Route(client, Address(url, {**headers, **own_headers}), self.timeout)
        self.is_metered = self.route.is_hub
        self.head_bytes = METERED_HEAD_BYTES if self.is_metered else END_BYTES

    def _body(self, response: Reply) -> Iterator[bytes]:
        since, count = time.monotonic(), 0
        while piece := response.read_some():
            raise_if_abandoned()
            yield piece
            count += len(piece)
            if count >= TRICKLE_BYTES:
                since, count = time.monotonic(), 0
            elif time.monotonic() - since > self.timeout:
                raise TimeoutError(f"the server timed out: {count} bytes in {self.timeout:g} s")

    def pieces(self, start: int, stop: int) -> Iterator[bytes]:
        with self.route.get(f"{start}-{stop - 1}") as response:
            if response.status == 416 and _size_in_refusal(response) == self.size:
                raise ConnectionError("the server answered 416 for a range that the file has")
            if response.status == 416 or _stamp(response) != self.stamp:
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

    def _note_version(self, response: Reply) -> None:
        self.stamp = _stamp(response)
        self.has_strong_stamp = bool(self.stamp) and self.stamp == response.headers.get("ETag")

    def _ask_for_head(self) -> Reply:
        response = self.route.get(f"0-{self.head_bytes - 1}")
        # Some servers refuse a range that goes past the end.
        if response.status == 416 and (size := _size_in_refusal(response)):
            response.close()
            return self.route.get(f"0-{min(size, self.head_bytes) - 1}")
        return response

    def _open(self) -> Storage:
        with self._ask_for_head() as response:
            if response.status == 200:
                return self._spool(response)
            start, self.size = _place(response) or (-1, 0)
            if start == 0 and response.status == 206:
                self._note_version(response)
                head, count = b"", min(self.head_bytes, self.size)
                for piece in self._body(response):
                    if len(head := head + piece) >= count:
                        break
                self.head = head[:count]
                # The storage counts what it keeps, and stored validators cover only so much.
                storage, self.head = RemoteStorage(self), head[: min(count, END_BYTES)]
                return storage
        # An empty file comes here too: only the whole answer shows that it is one.
        with self.route.get(None) as response:
            if response.status != 200:
                raise refusal(response.status, response.headers)
            return self._spool(response)

    def _spool(self, response: Reply) -> Storage:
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
