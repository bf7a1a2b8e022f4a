"""Servers that want fewer requests, or later ones."""

import threading
import time
from email.utils import formatdate
from types import SimpleNamespace

import numpy as np
import pytest

from pydecode import PydecodeError, VideoReader
from pydecode.source.remote import origin
from pydecode.source.remote.outage import is_outage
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


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ('"resolvers";r=0;t=55', 55),
        ('"burst"; t=3; r=0, "day";r=9;t=80000, "hour";r=0;t=40;pk=:YQ==:', 40),
        ('"resolvers";r=12;t=55', 0),
        ('"resolvers";r=0;t=soon', 0),
    ],
)
def test_a_used_up_quota_is_waited_for(server, clip, monkeypatch, header, seconds):
    pauses = []
    monkeypatch.setattr(origin, "Event", lambda: SimpleNamespace(wait=pauses.append))
    server.headers["RateLimit"] = header
    server.faults.append(429)
    assert len(VideoReader(server.put(clip))) == 500
    assert [int(pause) for pause in pauses] == [seconds]


def test_a_quota_that_lasts_for_hours_is_an_outage(server, clip):
    server.headers["RateLimit"], server.always = '"day";r=0;t=80000', 429
    with pytest.raises(PydecodeError, match="quota is used up for 80000 s") as caught:
        VideoReader(server.put(clip))
    assert is_outage(caught.value)
    assert len(server.requests) == 1


@pytest.mark.parametrize("encoding", ["", "Identity", "identity "])
def test_an_encoding_that_is_none_keeps_ranges(server, long_video, local, encoding):
    server.headers["Content-Encoding"] = encoding
    assert np.array_equal(VideoReader(server.put(long_video))[4010], local[4010])
    assert server.sent < long_video.stat().st_size / 10
