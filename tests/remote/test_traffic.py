"""How many bytes and requests a remote read costs."""

import threading

import numpy as np
import pytest

from pydecode import AudioReader, ByteRange, VideoReader
from pydecode._base.ranges import GAP_BYTES, merge
from pydecode.source.remote import buffer, chunk
from tests.remote.conftest import repeated

# Opening fetches the ranges that the digest samples.
OPEN_REQUESTS, OPEN_BYTES = 8, 57344
# An index that is passed is also held against the movie box's headers, and its tables of times.
HEADER_REQUESTS, MAX_HEADER_BYTES = 1, 2**16


def test_two_frames_of_an_hour_cost_a_sliver_of_the_file(server, clip):
    hour = repeated(clip, 180, "hour.mp4")
    local, size = VideoReader(hour, index=False), hour.stat().st_size
    url = server.put(hour)
    hour.unlink()
    assert local.metadata.duration >= 3600
    # The last of their GOPs, and so the dearest.
    frames = local.frame_index.keyframes[[100, 300]] - 1
    remote = VideoReader(url, index=local.frame_index)
    assert np.array_equal(remote[frames], local[frames])
    print(f"{server.sent:,} of {size:,} bytes, in {len(server.requests)} requests")
    assert server.sent < 0.01 * size
    assert len(server.requests) == OPEN_REQUESTS + HEADER_REQUESTS + 2


@pytest.mark.parametrize("threads", [1, 4])
def test_keyframes_cost_their_packets_and_nothing_else(server, long_video, local, threads):
    remote = VideoReader(server.put(long_video), index=local.frame_index, num_threads=threads)
    assert len(server.requests) == OPEN_REQUESTS + HEADER_REQUESTS
    assert OPEN_BYTES < server.sent < OPEN_BYTES + MAX_HEADER_BYTES
    server.forget()
    frames = local.frame_index.keyframes[1:]
    assert np.array_equal(remote[frames], local[frames])
    assert len(server.requests) == len(frames)
    assert server.sent <= remote.stats.bytes_read


def test_the_scan_fetches_the_file_once_in_few_requests(server, long_video, local):
    remote = VideoReader(server.put(long_video), index=False, scan="full")
    assert np.array_equal(remote.frame_index.times, local.frame_index.times)
    assert server.sent < 1.05 * long_video.stat().st_size
    assert len(server.requests) < 35


def test_frame_by_frame_reading_reads_ahead(server, long_video, local):
    remote = VideoReader(server.put(long_video), index=local.frame_index)
    server.forget()
    for number in range(1000, 2000):
        frame = remote[number]
    assert np.array_equal(frame, local[1999])
    assert len(server.requests) < 15
    assert server.sent < 4 * remote.stats.bytes_read


def test_a_frame_of_the_same_gop_is_not_fetched_again(server, long_video, local):
    remote = VideoReader(server.put(long_video), index=local.frame_index)
    remote[1240]
    server.forget()
    assert np.array_equal(remote[1100], local[1100])
    assert not server.requests


@pytest.mark.parametrize("container", ["mkv", "ts", "flv"])
def test_other_containers_are_not_fetched_whole(server, clip, container):
    path = repeated(clip, 12, f"long.{container}")
    local, frames = VideoReader(path, index=False), [1700, 4300]
    remote = VideoReader(server.put(path), index=local.frame_index)
    assert np.array_equal(remote[frames], local[frames])
    assert server.sent < 0.15 * path.stat().st_size
    assert len(server.requests) <= OPEN_REQUESTS + 6


@pytest.mark.parametrize("threads", [1, 4])
def test_a_read_larger_than_the_buffer_stays_within_it(
    server, long_video, local, monkeypatch, threads
):
    limit, alive, peaks = 2**22, [], []
    monkeypatch.setattr(buffer, "MAX_HELD_BYTES", limit)
    monkeypatch.setattr(buffer, "MAX_SPENT_BYTES", limit // 8)

    class Counted(chunk.Chunk):
        def fetch(self, *arguments):
            alive.append(self.size)
            peaks.append(sum(alive))
            super().fetch(*arguments)

        def __del__(self):
            if self.data is not None and self.size in alive:
                alive.remove(self.size)

    monkeypatch.setattr(buffer, "Chunk", Counted)
    remote = VideoReader(server.put(long_video), index=local.frame_index, num_threads=threads)
    frames = local.frame_index.keyframes[1:] - 1
    assert np.array_equal(remote[frames], local[frames])
    assert 2 * limit < server.sent < 1.01 * long_video.stat().st_size
    assert max(peaks) <= limit
    remote.close()
    assert sum(alive) < limit // 8


def test_only_neighbours_merge():
    far = 200 + GAP_BYTES + 1
    ranges = [(0, 10), (5, 8), (100, 200), (far, far + 1), (50, 60), (7, 7)]
    assert merge(ranges) == [(0, 200), (far, far + 1), (50, 60)]


def test_a_first_open_costs_the_table_and_a_second_does_not(server, half_hour):
    data, table = half_hour
    url, frames = server.put(data), range(30_100, 30_164, 4)
    expected = VideoReader(data, scan="full")[frames]
    for most_bytes, most_requests in (table + 2**20, 16), (2**19, 2):
        server.forget()
        assert np.array_equal(VideoReader(url)[frames], expected)
        assert server.sent < most_bytes < len(data) / 20
        assert len(server.requests) <= most_requests


def test_the_digest_and_the_table_are_asked_for_together(server, half_hour):
    """The first answer tells the size. The server gives no other until eight more are due."""
    server.faults.append(None)
    server.faults += [threading.Barrier(8, timeout=20)] * 8
    assert len(VideoReader(server.put(half_hour[0]))) > 40_000


def test_sound_costs_its_table_and_its_own_stretch(server, half_hour):
    data, table = half_hour
    url, part = server.put(data), slice(8000 * 1000, 8000 * 1010)
    expected = AudioReader(data, scan="full")[part]
    for most_bytes, most_requests in (table + 2**20, 18), (2**19 + 2**17, 3):
        server.forget()
        assert np.array_equal(AudioReader(url)[part], expected)
        assert server.sent < most_bytes
        assert len(server.requests) <= most_requests


def test_a_member_of_a_remote_shard_costs_no_more_than_its_own_file(server, long_video, local):
    data = long_video.read_bytes()
    url = server.put(bytes(3_000_000) + data + bytes(3_000_000))
    assert np.array_equal(VideoReader(ByteRange(url, 3_000_000, len(data)))[4010], local[4010])
    assert server.sent < len(data) / 10


@pytest.mark.parametrize("has_cues", [True, False])
def test_late_sound_in_matroska_is_found_by_the_videos_cues(server, clip, has_cues):
    path = repeated(clip, 12, "sound.mkv", "" if has_cues else "-live 1")
    url, whole = server.put(path), np.asarray(AudioReader(path))
    AudioReader(url).close()
    reader = AudioReader(url)
    for seconds in 200, 100, 237, 150:
        server.forget()
        span = slice(8000 * seconds, 8000 * seconds + 8000)
        assert np.allclose(reader[span], whole[:, span], atol=0.01)
        assert server.sent < (2**21 + 2**20 if has_cues else 1.2 * path.stat().st_size)
