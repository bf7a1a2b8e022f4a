"""Which of a reader's failures are taken for an outage, through every layer between."""

import os
import sys

import pytest

from pydecode import AudioReader, PydecodeError, VideoReader
from pydecode.source.remote.outage import is_outage
from tests.remote.test_filesystems import options_for

FAULTS = [(503, True), (502, True), (522, True), ("hang up", True), (403, False), (400, False)]


def hasty(server):
    return {**options_for(server.root), "config_kwargs": {"retries": {"max_attempts": 0}}}


def verdict(read, *arguments, **options):
    with pytest.raises(PydecodeError) as caught:
        read(*arguments, **options)
    return is_outage(caught.value)


@pytest.mark.parametrize(("kind", "place"), [(VideoReader, 700), (AudioReader, 900_000)])
@pytest.mark.parametrize(("fault", "expected"), FAULTS)
def test_over_http(server, long_video, kind, place, fault, expected, monkeypatch):
    monkeypatch.setattr("pydecode.source.remote.buffer.MAX_SPENT_BYTES", 2**18)
    url = server.put(long_video)
    reader = kind(url)
    server.always = fault
    assert verdict(kind, url) == expected
    assert verdict(reader.get_batch, [place]) == expected
    server.faults += [None] * 9
    assert verdict(kind, server.put(long_video, "unscanned")) == expected


@pytest.mark.parametrize(("fault", "expected"), FAULTS)
def test_on_s3(server, long_video, local, fault, expected, monkeypatch):
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    server.put(long_video, "videos/long.mp4")
    options = hasty(server)
    reader = VideoReader("s3://videos/long.mp4", index=local.frame_index, storage_options=options)
    server.always = fault
    assert verdict(reader.get_batch, [700]) == expected


def test_a_server_that_is_down_behind_fsspec(server):
    server.__exit__()
    assert verdict(VideoReader, "s3://videos/a.mp4", storage_options=hasty(server))
    assert verdict(VideoReader, f"zip://a.mp4::{server.root}/set.zip")


@pytest.mark.parametrize(("fails_as", "expected"), [("/proc/self/mem", True), ("/", False)])
@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_on_a_disk(clip, fails_as, expected):
    """Reading unmapped memory gives an I/O error, and reading a folder another."""
    free = os.open(os.devnull, os.O_RDONLY)
    os.close(free)
    reader = VideoReader(clip, index=False)
    assert os.path.samefile(f"/proc/self/fd/{free}", clip)
    other = os.open(fails_as, os.O_RDONLY)
    os.dup2(other, free)
    os.close(other)
    assert verdict(reader.get_batch, [0]) == expected
