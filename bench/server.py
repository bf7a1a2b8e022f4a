"""One file behind a slow link on loopback, in a process of its own, with counts of its traffic."""

from __future__ import annotations

import multiprocessing
import re
import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

LATENCY_SECONDS = 0.02
# For all connections together.
BYTES_PER_SECOND = 100e6
PIECE_BYTES = 2**17


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def log_message(self, *arguments: Any) -> None:
        pass

    def handle(self) -> None:
        # So that little counts as sent which a client that hangs up has not taken.
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, PIECE_BYTES)
        with suppress(OSError):
            super().handle()

    def do_GET(self) -> None:
        server, size = self.server, self.server.path.stat().st_size
        with server.lock:
            server.counts[0] += 1
        time.sleep(LATENCY_SECONDS)
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        start, stop = (
            (int(wanted[1]), min(int(wanted[2] or size) + 1, size)) if wanted else (0, size)
        )
        self.send_response(206 if wanted else 200)
        if wanted:
            self.send_header("Content-Range", f"bytes {start}-{stop - 1}/{size}")
        self.send_header("Content-Length", str(stop - start))
        self.send_header("ETag", '"1"')
        self.end_headers()
        with server.path.open("rb") as file:
            for at in range(start, stop, PIECE_BYTES):
                count = min(PIECE_BYTES, stop - at)
                server.wait_for_link(count)
                self.connection.sendfile(file, at, count)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, path: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.path, self.lock, self.free_at = path, threading.Lock(), 0.0
        self.counts = multiprocessing.RawArray("q", 2)

    def wait_for_link(self, count: int) -> None:
        with self.lock:
            self.counts[1] += count
            self.free_at = due = max(self.free_at, time.monotonic()) + count / BYTES_PER_SECOND
        time.sleep(max(due - time.monotonic(), 0))


class Link:
    def __init__(self, path: Path) -> None:
        self._server = _Server(path)
        self._process = multiprocessing.get_context("fork").Process(
            target=self._server.serve_forever, daemon=True
        )
        self.url = f"http://127.0.0.1:{self._server.server_port}/{path.name}"

    def __enter__(self) -> Self:
        self._process.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()
        self._server.server_close()

    def take_counts(self) -> tuple[int, int]:
        """The requests and the bytes since the last call."""
        requests, sent = self._server.counts
        self._server.counts[:] = [0, 0]
        return requests, sent
