"""Open files of fsspec's, whose own cache fetches a large block at every seek."""

import pickle
import tarfile
import threading

import fsspec
import numpy as np
import pytest

from pydecode import ByteRange, Clip, PydecodeError, VideoReader, read_clips
from pydecode.source.remote.outage import is_outage
from tests.remote.hub import URL
from tests.remote.test_filesystems import endpoint, s3  # noqa: F401
from tests.remote.test_http import altered

FRAMES = [30_100, 30_104]


class Counted(fsspec.spec.AbstractBufferedFile):
    """On a file system that is not thread-safe, with the block size of S3."""

    def __init__(self, data, **options):
        self.data, self.fetched, self.busy = data, [], threading.Lock()
        system = fsspec.filesystem("memory")
        super().__init__(system, "counted", block_size=50 * 2**20, size=len(data), **options)

    def _fetch_range(self, start, end):
        assert self.busy.acquire(blocking=False)
        self.fetched.append(len(part := self.data[start:end]))
        self.busy.release()
        return part


def test_a_file_on_the_web_costs_less_than_one_of_its_blocks(server, half_hour):
    data, table = half_hour
    url, expected = server.put(data), VideoReader(data)[FRAMES]
    for most_bytes, most_requests in (table + 2**20, 14), (2**18 + 2**17, 11):
        server.forget()
        with fsspec.open(url) as file:
            assert np.array_equal(VideoReader(file, lazy=True)[FRAMES], expected)
            assert server.sent < most_bytes < file.blocksize
        assert len(server.requests) <= most_requests


def test_torchcodecs_face_costs_less_than_one_block(server, half_hour, torch):
    from pydecode.torchcodec import VideoDecoder

    data, table = half_hour
    with fsspec.open(server.put(data)) as file:
        frames = VideoDecoder(file, seek_mode="approximate").get_frames_at(FRAMES)
    assert torch.equal(frames.data, VideoDecoder(data).get_frames_at(FRAMES).data)
    assert server.sent < table + 2**20


def test_a_file_on_s3_is_read_past_its_cache(s3, local):  # noqa: F811
    with s3.open("videos/long.mp4") as file:
        reader = VideoReader(file, lazy=True)
        assert np.array_equal(reader[4010], local[4010])
        assert np.array_equal(pickle.loads(pickle.dumps(reader))[700], local[700])
        assert not file.cache.total_requested_bytes


def test_a_file_system_that_is_not_thread_safe_is_read_on_demand(half_hour):
    data, table = half_hour
    file = Counted(data)
    assert np.array_equal(VideoReader(file, lazy=True)[FRAMES], VideoReader(data)[FRAMES])
    assert sum(file.fetched) < table + 2**20


def test_a_cache_that_holds_the_whole_file_is_used(long_video, local):
    file = Counted(long_video.read_bytes(), cache_type="all")
    assert np.array_equal(VideoReader(file, lazy=True)[4010], local[4010])
    assert file.fetched == [file.size]


def test_a_small_file_is_one_request_even_without_ranges(server, clip):
    server.always = "no ranges"
    with fsspec.open(server.put(clip)) as file:
        assert np.array_equal(VideoReader(file, lazy=True)[400], VideoReader(clip)[400])
    assert len(server.requests) == 1


def test_a_member_of_a_tar_file_is_read_past_the_cache(long_video, local, tmp_path):
    with tarfile.open(tmp_path / "shard.tar", "w") as shard:
        shard.add(long_video, "a.mp4")
    file = Counted((tmp_path / "shard.tar").read_bytes())
    with tarfile.open(fileobj=file) as shard:
        member = shard.extractfile("a.mp4")
        before = file.cache.hit_count + file.cache.miss_count
        assert np.array_equal(VideoReader(member, lazy=True)[4010], local[4010])
    assert file.cache.hit_count + file.cache.miss_count == before


def test_clips_may_share_one_file(server, long_video, local):
    clips = [[first, first + 2] for first in range(100, 6000, 700)]
    with fsspec.open(server.put(long_video)) as file:
        whole = ByteRange(file, 0, file.size)
        found = read_clips([Clip(whole, frames) for frames in clips])
    for frames, pixels in zip(clips, found, strict=True):
        assert np.array_equal(pixels, local[frames])


def test_a_failing_server_is_an_outage(server, long_video, local):
    with fsspec.open(server.put(long_video)) as file:
        reader = VideoReader(file, lazy=True)
        server.always = 522
        with pytest.raises(PydecodeError, match="522") as caught:
            reader[4010]
        assert is_outage(caught.value)
        server.always = None
        assert np.array_equal(reader[4010], local[4010])


def test_a_file_on_the_hub_costs_what_its_url_does(hub, long_video, local):
    """The mock's listing never changes, so only the answers themselves tell the version."""
    system = fsspec.filesystem("hf", **hub.options)
    counts = []
    for content in (long_video, long_video, altered(long_video)):
        hub.put(content)
        hub.resolves.clear()
        with system.open(URL) as file:
            assert np.array_equal(VideoReader(file, lazy=True)[4010], local[4010])
        counts.append(len(hub.resolves))
    assert 2 == counts[1] < counts[0] == counts[2] <= 6
    assert hub.sent < 2 * 2**20
