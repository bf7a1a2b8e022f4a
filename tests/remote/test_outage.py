"""Which of a reader's failures are taken for an outage, through every layer between."""

import errno
import os

import pytest

from pydecode import AudioReader, PydecodeError, VideoReader
from pydecode._ext.report import MediaError
from pydecode._read.engine import Engine
from pydecode.source.remote.outage import is_outage
from tests.remote.test_filesystems import options_for

FAULTS = [(503, True), (502, True), ("hang up", True), (403, False), (400, False)]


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


@pytest.mark.parametrize(("code", "expected"), [(errno.EIO, True), (errno.EINVAL, False)])
def test_on_a_disk(clip, code, expected, monkeypatch):
    def read(*arguments):
        raise MediaError(os.strerror(code))

    monkeypatch.setattr(Engine, "read", read)
    assert verdict(VideoReader(clip).get_batch, [0]) == expected
