"""What readers keep between reads, and the threads that they share."""

import ctypes
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pydecode import AudioReader, Clip, VideoReader, _threads, cpu, read_clips
from pydecode._base import resources
from pydecode._read import memory_budget
from pydecode._read.scheduler import Read
from pydecode._read.session import DecodeSession
from pydecode.video import core_of
from tests.corpus import encode, video, x264
from tests.helpers import Watched, numbers, run_python
from tests.remote.server import Server
from tests.sound import sweeps, write_audio

PLAIN = "h264_plain"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


@pytest.fixture(autouse=True)
def empty_pool(monkeypatch):
    monkeypatch.delenv(memory_budget.VARIABLE, raising=False)
    memory_budget.host.clear()


def kept():
    return sum(usage.size for usage in memory_budget.host.usages.values())


def opened(count, name=PLAIN, **options):
    index, data = VideoReader(video(name)).frame_index, video(name).read_bytes()
    return [VideoReader(data, index=index, **options) for _ in range(count)]


def cost(reader, frame):
    before = reader.stats.packets
    assert numbers([reader[frame]]) == [frame]
    return reader.stats.packets - before


def test_the_reader_that_rested_longest_starts_again_at_a_keyframe(monkeypatch):
    first, second, third = opened(3, num_threads=1)
    first[10]
    monkeypatch.setenv(memory_budget.VARIABLE, str(kept() * 5 // 2))
    second[10], third[10]
    assert [cost(third, 11), cost(second, 11), cost(first, 11)] == [1, 1, 12]


@pytest.mark.parametrize("threads", [1, 3])
def test_zero_keeps_nothing_and_reads_the_same(threads, monkeypatch):
    monkeypatch.setenv(memory_budget.VARIABLE, "0")
    [reader] = opened(1, "h264_bpyramid", num_threads=threads)
    assert numbers([reader[i] for i in range(30)]) == list(range(30))
    assert numbers(reader[[99, 3, 50]]) == [99, 3, 50]
    assert (kept(), reader.stats.recoveries) == (0, 0)


def test_cameras_that_take_turns_keep_their_decoders_among_idle_readers():
    idle, cameras = opened(100, num_threads=4), opened(6, num_threads=16)
    for reader in idle:
        reader[5]
    for frame in range(60):
        assert numbers([camera[frame] for camera in cameras]) == [frame] * 6
    # Each thread holds a picture, and 16 frames are decoded ahead.
    assert max(camera.stats.packets for camera in cameras) <= 60 + 16 + 2 + 16


def test_a_loop_takes_fewer_threads_if_that_lets_it_keep_its_decoder(monkeypatch):
    [reader] = opened(1, "h264_single_keyframe", num_threads=16)
    reader[20]
    monkeypatch.setenv(memory_budget.VARIABLE, str(kept() // 3))
    assert numbers([reader[i] for i in range(200)]) == list(range(200))
    assert reader.stats.packets < 400


def test_further_lanes_are_kept_only_while_they_are_small(monkeypatch):
    [reader] = opened(1, "mjpeg", num_threads=8)
    reader[0]
    one_lane = kept()
    monkeypatch.setattr(memory_budget, "SPARE_LANE_BYTES", 0)
    monkeypatch.setattr(memory_budget, "MAX_FRAME_BYTES", 0)
    for _ in range(5):
        reader[:]
        assert kept() < 1.5 * one_lane
    assert reader.stats.packets >= 500


def test_the_default_is_a_share_of_the_container_for_each_worker(monkeypatch):
    monkeypatch.setattr(memory_budget, "memory_limit", lambda: 2**32)
    monkeypatch.setattr(memory_budget, "sibling_workers", lambda: 4)
    assert memory_budget.find_bounds().size == 2**27
    monkeypatch.setattr(memory_budget, "memory_limit", lambda: 8)
    [reader] = opened(1, num_threads=1)
    assert [cost(reader, 10), cost(reader, 11)] == [11, 1]


@pytest.mark.parametrize(
    ("text", "size"), [("512M", 2**29), ("1.5 gb", 3 << 29), ("2Gi", 2**31), ("0", 0), (" ", None)]
)
def test_sizes(text, size, monkeypatch):
    monkeypatch.setenv(memory_budget.VARIABLE, text)
    assert resources.size_in_variable(memory_budget.VARIABLE) == size


def test_a_bound_that_is_no_size_warns(monkeypatch):
    monkeypatch.setenv(memory_budget.VARIABLE, "lots")
    with pytest.warns(UserWarning, match="PYDECODE_MEMORY='lots' is no size"):
        assert numbers(opened(1)[0][[3]]) == [3]


def test_remote_buffers_and_audio_windows_are_bounded_too(monkeypatch, tmp_path):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server() as server:
        remote = VideoReader(server.put(video(PLAIN)), index=False)
        assert kept() == video(PLAIN).stat().st_size
        audio = AudioReader(write_audio(tmp_path / "a.wav", sweeps(3, 8000), 8000))
        samples = audio[100:200]
        assert kept() == video(PLAIN).stat().st_size + 4 * 2 * 8000
        memory_budget.host.clear()
        assert kept() == 0
        assert numbers(remote[[50]]) == [50]
        assert np.array_equal(audio[100:200], samples)


def test_threads_that_take_each_others_decoders_read_exactly(monkeypatch):
    monkeypatch.setattr(memory_budget, "MAX_READERS", 1)
    readers = opened(3, "h264_bpyramid", num_threads=2)

    def work(seed):
        for step in range(40):
            frames = [seed + step] if step % 4 else [seed, 50 + step, 99 - seed]
            assert numbers(readers[(seed + step // 3) % 3][frames]) == frames

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))


@pytest.mark.skipif(not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs glibc 2.33")
@pytest.mark.parametrize("options", [x264("ref=8"), "-c:v libsvtav1 -preset 12", "-c:v mpeg4"])
def test_idle_readers_hold_no_more_than_the_bound_and_few_threads(options, tmp_path):
    encode(tmp_path / "a.mp4", f"-vf scale=640:480 -pix_fmt yuv420p {options}", count=30)
    program = """
        import ctypes, os, sys
        from pydecode import VideoReader

        class Heap(ctypes.Structure):
            _fields_ = [("counts", ctypes.c_size_t * 10)]

        mallinfo2 = ctypes.CDLL(None).mallinfo2
        mallinfo2.restype = Heap

        def usage():
            counts = mallinfo2().counts
            return counts[4] + counts[7], len(os.listdir("/proc/self/task"))

        readers = [VideoReader(sys.argv[1], num_threads=4) for _ in range(40)]
        before = usage()
        for reader in readers:
            reader[25]
        print(*(new - old for new, old in zip(usage(), before)))
    """
    variables = {**os.environ, memory_budget.VARIABLE: "64M"}
    size, threads = map(int, run_python(program, tmp_path / "a.mp4", env=variables).split())
    assert 2**24 < size <= 2**26
    assert threads <= memory_budget.MAX_THREADS


def test_workers_serve_one_reader_after_another(monkeypatch):
    monkeypatch.setattr(_threads, "IDLE_SECONDS", 60)
    seen, both = set(), threading.Barrier(2)

    def work():
        seen.add(threading.get_ident())
        both.wait(60)

    for _ in range(20):
        Read(2, 2).run_videos([work, work], cpu(), False)
        time.sleep(0.002)  # A worker reports itself idle just after its last task.
    assert len(seen) == 2


def test_a_stalled_reader_holds_up_no_other():
    file, stalled, relief = Watched(PLAIN), threading.Semaphore(0), threading.Event()
    slow = VideoReader(file, lazy=True, num_threads=4)
    file.on_read = lambda: (stalled.release(), relief.wait(120))
    with ThreadPoolExecutor(1) as threads:
        batch = threads.submit(slow.get_batch, [5, 30, 55, 80])
        assert stalled.acquire(timeout=60)
        memory_budget.host.clear()
        assert numbers(opened(1, num_threads=4)[0][[5, 30, 55, 80]]) == [5, 30, 55, 80]
        assert not batch.done()
        relief.set()
        assert numbers(batch.result()) == [5, 30, 55, 80]


@on_linux
def test_reads_go_on_with_no_thread_to_spare():
    program = """
        import os, resource, sys
        from pydecode import VideoLoader, VideoReader
        from tests.helpers import numbers

        videos = [open(path, "rb").read() for path in sys.argv[1:]]
        readers = [VideoReader(data, num_threads=4, index=False) for data in videos]
        loader = VideoLoader(videos[:1], "cpu", (2, -1, -1, 3), 0, 0, 0, prefetch=2)
        if os.getuid() == 0:
            os.setuid(65534)  # The limit does not bind root.
        resource.setrlimit(resource.RLIMIT_NPROC, (1, 1))
        for reader in readers:
            assert numbers(reader[[20]]) + numbers(reader[[90, 3, 50]]) == [20, 90, 3, 50]
            assert sum((numbers(b.data) for b in reader.iter_batches(40)), []) == list(range(100))
            assert reader.stats.recoveries == 0
        print(numbers(next(loader)[0]))
    """
    names = "h264_bpyramid", "hevc_open_gop", "vp9_altref", "av1_hidden_frames", "ts_mpeg2"
    assert run_python(program, *map(video, names)) == "[0, 1]\n"


def test_a_worker_that_has_no_video_left_helps_with_anothers_runs(monkeypatch):
    (long, short), readers, both = opened(2), set(), threading.Barrier(2, timeout=60)
    borrow_lane = DecodeSession.borrow_lane

    def meeting(session):
        if len(readers) < 2 and threading.get_ident() not in readers:
            readers.add(threading.get_ident())
            both.wait()
        return borrow_lane(session)

    monkeypatch.setattr(DecodeSession, "borrow_lane", meeting)
    clips = [Clip(short, [0] * 4), Clip(long, [20, 44, 68, 92])]
    for order in clips, clips[::-1]:
        readers.clear()
        memory_budget.host.clear()
        batch = read_clips(order, num_threads=2)
        assert [numbers(clip) for clip in batch] == [clip.indices for clip in order]
        assert len(readers) == 2


def test_a_loop_gets_its_threads_back_once_there_is_room(monkeypatch):
    [reader] = opened(1, "h264_single_keyframe", num_threads=16)
    reader[20]
    video, settings = core_of(reader)
    monkeypatch.setenv(memory_budget.VARIABLE, str(kept() // 3))
    assert numbers([reader[i] for i in range(30)]) == list(range(30))
    assert video.session(settings.ctx).usage().threads < 8
    monkeypatch.delenv(memory_budget.VARIABLE)
    assert numbers([reader[i] for i in range(30, 200)]) == list(range(30, 200))
    assert video.session(settings.ctx).usage().threads == 16
    assert reader.stats.packets < 400


@pytest.mark.parametrize("scan", ["quick", "full"])
def test_a_closed_reader_lets_go_of_its_bytes(scan):
    data = video(PLAIN).read_bytes()
    before, reader = sys.getrefcount(data), VideoReader(data, scan=scan)
    reader[3], len(reader.frame_index)
    reader.close()
    assert (sys.getrefcount(data), len(reader.frame_index.times)) == (before, 100)


def test_leaving_iter_batches_calls_its_prefetch_off():
    file, reading, relief = Watched("h264_single_keyframe"), threading.Event(), threading.Event()
    reader, main = VideoReader(file, lazy=True, num_threads=2), threading.current_thread()
    file.on_read = lambda: threading.current_thread() is main or (reading.set(), relief.wait(60))
    for _ in reader.iter_batches(50):
        assert reading.wait(60)
        break
    relief.set()
    assert numbers(reader[[0]]) == [0]
    # The threads hold two more pictures, and one packet was being read.
    assert reader.stats.packets <= 50 + 2 + 1 + 1


def test_exit_does_not_wait_for_a_prefetch():
    program = """
        import atexit, threading
        from time import sleep
        atexit.register(lambda: print(reader.stats.packets))
        from pydecode import VideoReader
        from tests.helpers import Watched

        file, reading = Watched("h264_single_keyframe"), threading.Event()
        reader, main = VideoReader(file, lazy=True, num_threads=2), threading.current_thread()
        file.on_read = lambda: threading.current_thread() is main or (reading.set(), sleep(0.5))
        batches = reader.iter_batches(50)
        next(batches)
        reading.wait()
    """
    assert 50 <= int(run_python(program)) < 75
