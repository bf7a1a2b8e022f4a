"""`Limits(seconds=)` ends every wait for a server. Without it, each of these waits for minutes."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import fsspec
import numpy as np
import pytest

from pydecode import AudioReader, ClosedError, LimitError, Limits, VideoReader, probe
from pydecode._ext.halt import Halt
from pydecode.source.remote import outage
from pydecode.video import core_of
from tests.remote.hub import URL
from tests.remote.test_filesystems import options_for

pytestmark = pytest.mark.timeout(60)

SHORT = Limits(seconds=0.3)
# A read that must succeed has time for a busy machine.
AMPLE = Limits(seconds=2)
PATIENT = {"timeout": 1000}
FAULTS = ["stall", "trickle", 429]


@contextlib.contextmanager
def failing(server, fault):
    server.headers["RateLimit"], server.always = '"resolvers";r=0;t=290', fault
    with pytest.raises(LimitError, match="longer than the limit") as caught:
        yield
    assert not outage.is_outage(caught.value)
    server.always = None


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("answered", [0, 1])
@pytest.mark.parametrize("kind", [VideoReader, AudioReader])
def test_an_open_ends(server, long_video, kind, fault, answered):
    url = server.put(long_video)
    server.faults += [None] * answered
    with failing(server, fault):
        kind(url, storage_options=PATIENT, limits=SHORT)
    assert len(VideoReader(url)) == 6000


@pytest.mark.parametrize("is_closed", [False, True])
def test_reading_tags_ends(server, long_video, local, is_closed):
    options = {"index": local.frame_index, "storage_options": PATIENT}
    reader = VideoReader(server.put(long_video), limits=AMPLE, **options)
    core_of(reader).video.evict()
    if is_closed:
        reader.close()
    with failing(server, "stall"):
        _ = reader.metadata.tags
    assert reader.metadata.tags == local.metadata.tags


def test_closing_stops_a_wait_for_tags(server, long_video, local):
    reader = VideoReader(server.put(long_video), index=local.frame_index, storage_options=PATIENT)
    server.always = "stall"
    with ThreadPoolExecutor(1) as pool:
        tags = pool.submit(lambda: reader.metadata.tags)
        server.is_stalling.wait()
        reader.close()
        assert isinstance(tags.exception(), ClosedError)


def test_waiting_for_another_decoders_open_ends(server, long_video):
    from pydecode.torchcodec.video_decoder import VideoDecoder

    url = server.put(long_video)
    server.faults += [None, "stall"]
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(VideoDecoder, url)
        server.is_stalling.wait()
        with failing(server, None):
            VideoDecoder(url, limits=SHORT)
        assert not first.done()
        server.is_closing.set()


def test_a_probe_ends(server, long_video):
    with failing(server, "stall"):
        probe(server.put(long_video), storage_options=PATIENT, limits=SHORT)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("on_the_hub", [False, True])
def test_a_read_ends_and_the_reader_goes_on(server, hub, long_video, local, fault, on_the_hub):
    store, url = (hub, URL) if on_the_hub else (server, server.put(long_video))
    options = {"storage_options": PATIENT | (hub.options if on_the_hub else {}), "num_threads": 2}
    VideoReader(url, **options)
    reader, frames = VideoReader(url, limits=AMPLE, **options), [3010, 4010]
    with failing(store, fault):
        reader[frames]
    assert np.array_equal(reader[frames], local[frames])


def test_a_loop_ends_and_goes_on(server, long_video, local):
    options = {"index": local.frame_index, "storage_options": PATIENT, "num_threads": 1}
    reader = VideoReader(server.put(long_video), limits=AMPLE, **options)
    for number in range(1000, 1010):
        reader[number]
    with failing(server, "stall"):
        for number in range(1010, 6000):
            reader[number]
    assert np.array_equal(reader[number], local[number])


@pytest.mark.parametrize("fault", ["stall", 429])
def test_a_wait_for_the_hubs_api_ends(hub, fault, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 1000)
    hub.api_status = fault
    with failing(hub, None):
        VideoReader(URL, storage_options=hub.options, limits=SHORT)


def test_a_wait_for_a_file_system_ends(server, long_video):
    server.put(long_video, "videos/long.mp4")
    with failing(server, "stall"):
        VideoReader("s3://videos/long.mp4", storage_options=options_for(server.root), limits=SHORT)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_wait_for_an_open_file_of_fsspecs_ends(server, long_video, lazy):
    with fsspec.open(server.put(long_video)) as file, failing(server, "stall"):
        VideoReader(file, lazy=lazy, limits=SHORT)


def test_a_pause_for_an_outage_ends():
    with pytest.raises(LimitError), Halt(SHORT):
        outage.pause(1000)
