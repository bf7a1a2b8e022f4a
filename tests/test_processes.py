"""Threads, forks, pickles, interrupts and leaks."""

import ctypes
import io
import os
import pickle
import pickletools
import random
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from pydecode import FrameFormat, PydecodeError, VideoReader
from pydecode._base.resources import usable_cpus
from tests.corpus import video
from tests.helpers import Watched, numbers, run_python

NAME = "h264_bpyramid"


def test_threads_share_a_reader():
    reader = VideoReader(video(NAME), num_threads=2)

    def work(seed):
        generator = random.Random(seed)
        batches = [generator.sample(range(100), generator.choice([1, 5])) for _ in range(12)]
        return all(numbers(reader[batch]) == batch for batch in batches)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(4)))


def test_a_batch_decodes_its_gops_at_once():
    file, readers = Watched(), set()
    reader = VideoReader(file, lazy=True, num_threads=2)
    file.on_read = lambda: readers.add(threading.get_ident())
    for _ in range(200):
        assert numbers(reader[[20, 44, 68, 92]]) == [20, 44, 68, 92]
        if len(readers) > 1:
            return
    pytest.fail("only the caller's thread ever read a packet")


@pytest.mark.parametrize("source", [lambda path: path.name, lambda path: path.read_bytes()])
def test_a_pickled_reader_keeps_its_settings_and_cursor(source, monkeypatch):
    monkeypatch.chdir(video(NAME).parent)
    reader = VideoReader(source(video(NAME)), width=96)
    reader.note = "mine"
    reader[41]
    data = pickle.dumps(reader)
    monkeypatch.chdir("/")
    copy = pickle.loads(data)
    frame = copy.next()
    assert (numbers([frame]), frame.shape[1], copy.note) == ([42], 96, "mine")


def test_unpickling_notices_another_file(tmp_path):
    path = shutil.copy(video(NAME), tmp_path / "a.mp4")
    data = pickle.dumps(VideoReader(path))
    shutil.copy(video("h264_plain"), path)
    with pytest.raises(PydecodeError, match=r"a\.mp4.*has changed"):
        pickle.loads(data)


@pytest.mark.parametrize("name", [NAME, "ts_h264", "av1_hidden_frames"])
def test_a_reader_works_on_both_sides_of_a_fork(name):
    program = """
        import os, sys, threading
        from pydecode import VideoReader
        from tests.helpers import numbers

        reader = VideoReader(sys.argv[1], num_threads=3)
        batches = reader.iter_batches(10)
        next(batches)
        done = threading.Event()
        def keep_reading():
            while not done.is_set():
                reader[3:9]
        thread = threading.Thread(target=keep_reading)
        thread.start()
        for _ in range(5):
            if not os.fork():
                right = numbers(reader[[9, 10, 80]]) == [9, 10, 80]
                right &= numbers(next(batches).data) == list(range(10, 20))
                reader.close()
                os._exit(not right)
            assert numbers(reader[[60]]) == [60]
            print(os.wait()[1], end="")
        done.set()
        thread.join()
    """
    assert run_python(program, video(name)) == "00000"


class Clips:
    def __init__(self, reader):
        self.reader = reader

    def __len__(self):
        return 6

    def __getitem__(self, i):
        return self.reader[[15 * i, 15 * i + 9]], usable_cpus()


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_dataloader_workers(method, torch):
    reader = VideoReader(video(NAME))
    reader[10]
    loader = torch.utils.data.DataLoader(
        Clips(reader), num_workers=2, multiprocessing_context=method, timeout=200
    )
    samples = list(loader)
    assert [numbers(clip[0]) for clip, _ in samples] == [[15 * i, 15 * i + 9] for i in range(6)]
    assert {int(cpus) for _, cpus in samples} == {max(usable_cpus() // 2, 1)}


def test_close_is_safe_twice_and_keeps_what_needs_no_file():
    with VideoReader(video(NAME)) as reader:
        frame = reader[0]
    reader.close()
    assert (len(reader), reader.stats.packets, numbers([frame])) == (100, 1, [0])
    with pytest.raises(PydecodeError, match=f"{NAME}.* is closed"):
        reader[0]


@pytest.mark.parametrize("threads", [1, 3])
def test_close_stops_another_threads_read(threads):
    file, reading = Watched(), threading.Event()
    reader = VideoReader(file, lazy=True, num_threads=threads)
    file.on_read = reading.set

    def read_forever():
        while True:
            reader[:]

    with ThreadPoolExecutor() as pool:
        future = pool.submit(read_forever)
        assert reading.wait(60)
        reader.close()
        with pytest.raises(PydecodeError, match="is closed"):
            future.result(60)


def test_close_from_inside_a_read_waits_for_its_end():
    file = Watched()
    reader = VideoReader(file, lazy=True, num_threads=1)
    file.on_read = reader.close
    with pytest.raises(PydecodeError, match="is closed"):
        reader[:]


class Unplugged(Exception):
    pass


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", [NAME, "ts_h264"])
def test_a_file_objects_exception_arrives_as_itself(name, threads):
    file, error, reads = Watched(name), Unplugged(), iter(range(10**6))

    def fail():
        if next(reads) >= limit:
            raise error

    file.on_read = fail
    for lazy, limit in ((False, 0), (True, 0), (True, 2)):  # noqa: B007
        file.seek(0)
        reads = iter(range(10**6))
        with pytest.raises(Unplugged) as caught:
            VideoReader(file, lazy=lazy, index=False)
        assert caught.value is error
    limit = 10**6
    file.seek(0)
    reader = VideoReader(file, lazy=True, num_threads=threads)
    limit = next(reads) + 2
    with pytest.raises(Unplugged):
        reader[:]
    limit = 10**6
    assert numbers(reader[:]) == list(range(100))


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_long_read_early_and_the_reader_lives(threads, long_video):
    reader = VideoReader(long_video, width=16, height=16, num_threads=threads)
    interrupt = threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):  # noqa: PT012
        interrupt.start()
        reader[23::100]
    interrupt.join()
    assert reader.stats.packets < 14 * len(reader) / 100 / 2
    assert (reader[[123, 50]] == reader[[23, 150]]).all()


def test_ctrl_c_stops_a_scan(long_video):
    file = io.BytesIO(long_video.read_bytes())
    positions, read = [], file.read

    def read_then_interrupt(size):
        positions.append(file.tell())
        if len(positions) == 200:
            os.kill(os.getpid(), signal.SIGINT)
        return read(size)

    file.read = read_then_interrupt
    with pytest.raises(KeyboardInterrupt):
        VideoReader(file, lazy=True, index=False, scan="full")
    assert len(positions) == 200


@pytest.mark.skipif(not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs glibc 2.33")
def test_two_thousand_readers_leave_memory_descriptors_and_threads_flat():
    program = """
        import ctypes, gc, os, sys, time
        import numpy as np
        from pydecode import PydecodeError, VideoReader

        class Heap(ctypes.Structure):
            _fields_ = [("counts", ctypes.c_size_t * 10)]

        mallinfo2 = ctypes.CDLL(None).mallinfo2
        mallinfo2.restype = Heap

        def usage_after(cycles):
            for i in range(cycles):
                path = sys.argv[1 + i % (len(sys.argv) - 1)]
                try:
                    reader = VideoReader(path, num_threads=2, index="auto" if i % 9 else False)
                except PydecodeError:
                    continue
                reader[[1, 24] if i % 3 else [2]]
                if i % 7 < 3:
                    reader.close()
            del reader
            time.sleep(0.2)
            # Counted before a collection: a reader that is let go frees these at once.
            handles = [len(os.listdir(f"/proc/self/{kind}")) for kind in ("fd", "task")]
            gc.collect()
            counts = mallinfo2().counts
            pages = int(open("/proc/self/statm").read().split()[1])
            return np.array([counts[4] + counts[7], pages * 4096, *handles])

        # pathlib interns each name, and Python's table of those doubles once as they come and go.
        for i in range(200_000):
            sys.intern(f"name {i}")
        gc.disable()
        before = usage_after(100)
        print(*usage_after(2500) - before)
    """
    names = NAME, "ts_h264", "hevc_open_gop", "vp9_altref", "no_moov"
    environment = {**os.environ, "PYTHONMALLOC": "malloc"}
    growth = run_python(program, *map(video, names), timeout=500, env=environment)
    allocated, resident, descriptors, threads = map(int, growth.split())
    assert (descriptors, threads) == (0, 0)
    assert allocated < 2000 * 100
    # The allocator keeps some freed memory.
    assert resident < 32 * 2**20


def test_a_fork_while_an_index_is_unpacked_does_not_deadlock_the_child():
    program = """
        import os, pickle, signal, sys, threading
        from pydecode import VideoReader
        from pydecode.index import file_format

        data = pickle.dumps(VideoReader(sys.argv[1]).frame_index)
        inside, relief, column = threading.Event(), threading.Event(), file_format.Unpacked.column

        def slowly(*arguments):
            if threading.current_thread() is not threading.main_thread():
                inside.set(), relief.wait()
            return column(*arguments)

        file_format.Unpacked.column = slowly
        threading.Thread(target=lambda: pickle.loads(data).times).start()
        inside.wait()
        if not os.fork():
            signal.alarm(30)
            os._exit(len(pickle.loads(data).times))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
        relief.set()
    """
    assert run_python(program, video(NAME)) == "100\n"


def test_a_readers_pickle_names_only_its_class():
    reader = VideoReader(video(NAME), scan="quick", format=FrameFormat(size=8, tone_map=True))
    for thing in reader, reader.frame_index:
        words = [word for _, word, _ in pickletools.genops(pickle.dumps(thing))]
        modules = [word for word in words if isinstance(word, str) and word.startswith("pydecode")]
        assert modules == [type(thing).__module__]


def test_what_was_opened_with_no_index_cache_stays_off_the_disk_after_a_pickle(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("PYDECODE_CACHE_DIR", str(tmp_path))
    reader = VideoReader(video(NAME), index=False, scan="quick")
    copy, index = pickle.loads(pickle.dumps((reader, reader.frame_index)))
    assert copy.get_key_indices() == index.keyframes.tolist() == [0, 24, 48, 72, 96]
    assert not list(tmp_path.iterdir())
