"""An HTTP server on loopback that counts what it sends, and fails on request."""

import hashlib
import re
import threading
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple


class Request(NamedTuple):
    path: str
    headers: dict[str, str]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with suppress(OSError):
            super().handle()

    def begin(self, status, length, headers=()):
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, value)
        if length is None:
            self.close_connection = True
        else:
            self.send_header("Content-Length", str(length))
        self.end_headers()

    def do_GET(self):
        server = self.server
        with server.lock:
            server.requests.append(Request(self.path, dict(self.headers)))
            fault = server.faults.popleft() if server.faults else server.always
        path = re.sub(r"^http://[^/]*|\?.*", "", self.path)
        if isinstance(fault, threading.Barrier):
            try:
                fault.wait()
            except threading.BrokenBarrierError:
                fault = 400
        if isinstance(fault, int):
            self.begin(fault, 0, server.headers)
        elif fault == "hang up":
            self.close_connection = True
        elif fault == "stall":
            server.is_stalling.set()
            server.is_closing.wait()
            self.close_connection = True
        elif path in server.redirects:
            self.begin(302, 0, {"Location": server.redirects[path]})
        elif path in server.files:
            self.send_file(*server.files[path], fault)
        else:
            self.begin(404, 0)

    def do_HEAD(self):
        data, version = self.server.files[self.path]
        if self.server.always == "stall":
            self.server.is_closing.wait()
        self.begin(200, len(data), {"ETag": version})

    def send_file(self, data, version, fault):
        server, size = self.server, len(data)
        headers = {server.validator: version} if server.validator else {}
        headers |= server.headers
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not wanted or fault in ("no ranges", "no ranges or length"):
            self.begin(200, None if fault == "no ranges or length" else size, headers)
        else:
            start, stop = int(wanted[1]), min(int(wanted[2]) + 1, size)
            if start >= size:
                return self.begin(416, 0)
            if fault == "short ranges":
                stop = min(stop, start + 3000)
            if fault == "wrong range":
                start += 1
            total = "*" if fault == "no total" else size
            headers["Content-Range"] = f"bytes {start}-{stop - 1}/{total}"
            data = data[start:stop]
            self.begin(206, len(data), headers)
        if fault in ("cut", "cut at once", "trickle"):
            self.close_connection = True
            rest, data = data, data[: len(data) // 2 if fault == "cut" else 0]
        with server.lock:
            server.sent += len(data)
        self.wfile.write(data)
        if fault == "trickle":
            for at in range(len(rest)):
                self.wfile.write(rest[at : at + 1])
                if server.is_closing.wait(0.02):
                    break


class Server(ThreadingHTTPServer):
    """Each request takes the next of `faults`, or else `always`: a status, a barrier or a fault."""

    request_queue_size = 128

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.root = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.files, self.redirects, self.headers = {}, {}, {}
        self.validator = "ETag"
        self.faults, self.always = deque(), None
        self.lock = threading.Lock()
        self.is_stalling, self.is_closing = threading.Event(), threading.Event()
        self.forget()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.is_closing.set()
        self.shutdown()
        self.server_close()

    def forget(self):
        self.requests, self.sent = [], 0

    def put(self, content, name="video"):
        """Serve a file or bytes, and return the URL."""
        data = content.read_bytes() if isinstance(content, Path) else content
        self.files[f"/{name}"] = data, f'"{hashlib.sha1(data).hexdigest()}"'
        return f"{self.root}/{name}"
