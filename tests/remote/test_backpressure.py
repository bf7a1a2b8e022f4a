"""Servers that want fewer requests, or later ones."""

import threading
import time
from email.utils import formatdate

import numpy as np
import pytest

from pydecode import VideoReader
from pydecode.source.remote import origin
from tests.remote.server import Handler

SPREAD = list(range(100, 6000, 300))


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("allowed", [1, 3])
def test_a_server_may_allow_few_requests_at_a_time(server, long_video, local, status, allowed):
    slots, refused = threading.Semaphore(allowed), []

    class Strict(Handler):
        def do_GET(self):
            if not slots.acquire(blocking=False):
                refused.append(self.path)
                return self.begin(status, 0)
            time.sleep(0.03)
            slots.release()
            super().do_GET()

    server.RequestHandlerClass = Strict
    assert np.array_equal(VideoReader(server.put(long_video), num_threads=4)[SPREAD], local[SPREAD])
    assert 0 < len(refused) < len(server.requests)


@pytest.mark.parametrize(
    ("header", "least", "most"),
    [(lambda: "7", 7, 7), (lambda: formatdate(time.time() + 8, usegmt=True), 4, 8), (str, 0, 1)],
)
def test_retry_after_is_seconds_or_a_date(server, clip, monkeypatch, header, least, most):
    pauses = []
    monkeypatch.setattr(origin.Attempts, "pause_or_raise", lambda _, e: pauses.append(e.seconds))
    server.headers["Retry-After"] = header()
    server.faults.append(503)
    assert len(VideoReader(server.put(clip))) == 500
    assert least <= pauses[0] <= most


@pytest.mark.parametrize("encoding", ["", "Identity", "identity "])
def test_an_encoding_that_is_none_keeps_ranges(server, long_video, local, encoding):
    server.headers["Content-Encoding"] = encoding
    assert np.array_equal(VideoReader(server.put(long_video))[4010], local[4010])
    assert server.sent < long_video.stat().st_size / 10
