"""Pools and their bounds, several GPUs, threads, forks, and a driver that fails."""

import gc
import itertools
import multiprocessing
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from pydecode import PydecodeError, VideoReader, gpu
from pydecode._devices.cuda import device_count, memory, sessions
from pydecode._devices.cuda.gpu import RESTING_READERS, get_gpu
from tests.corpus import encode, video, x264
from tests.gpu.suite.helpers import allowing_fallback, assert_frames, counting, expected, open_gpu
from tests.helpers import numbers, run_python

pytestmark = pytest.mark.slow

NAME = "h264_bpyramid"
LIVE = [f"live {kind}" for kind in ("bytes", "streams", "events", "decoders", "parsers")]


def test_readers_share_sessions_capabilities_and_the_kernel(driver):
    open_gpu(NAME)[3]
    calls = "cuvidCreateDecoder", "cuvidGetDecoderCaps", "cuModuleLoadData", "cuMemAlloc_v2"
    with counting(driver, *calls, "cuDevicePrimaryCtxRetain") as growth:
        for name in (NAME, "h264_open_gop", "ts_h264"):
            with open_gpu(name) as reader:
                assert numbers(reader[[3]]) == [3]
    assert not any(growth.values())


def test_a_pooled_session_does_not_carry_one_files_crop_to_the_next(tmp_path, driver):
    for height in (130, 144):
        encode(tmp_path / f"{height}.mp4", x264(), (192, height), 2)
    with counting(driver, "cuvidCreateDecoder") as calls:
        for path in sorted(tmp_path.iterdir()):
            assert_frames(open_gpu(path)[1], path, 1)
    assert calls["cuvidCreateDecoder"] == 1


@pytest.mark.parametrize("count", [60, 1000])
def test_memory_is_flat_over_many_open_readers(count, driver):
    index, readers, used = VideoReader(video(NAME)).frame_index, [], []
    data = video(NAME).read_bytes()
    for _ in range(count):
        readers.append(VideoReader(data, gpu(0), index=index))
        readers[-1][0]
        used.append(driver["live bytes"])
    assert driver["live decoders"] <= RESTING_READERS + 1
    assert max(used) == used[RESTING_READERS + 1]
    # The first has lost its session, and starts again at its keyframe; the last goes on.
    for reader, packets in ((readers[-1], 4), (readers[0], 5)):
        assert_frames(reader[1], NAME, 1)
        assert (reader.stats.packets, reader.stats.decoder) == (packets, "nvdec")


def test_closed_readers_do_not_crowd_out_an_open_one():
    first, closed = open_gpu(NAME), [open_gpu(NAME) for _ in range(RESTING_READERS + 1)]
    first[0]
    for reader in closed:
        reader[0]
        reader.close()
    first[1]
    assert first.stats.packets == 4


def test_the_pools_are_bounded(driver, monkeypatch):
    monkeypatch.setattr(memory, "CACHE_BYTES", 200_000)
    monkeypatch.setattr(sessions, "IDLE_SESSIONS", 1)
    readers = [open_gpu(NAME) for _ in range(10)]
    batches = [reader[: count + 1] for count, reader in enumerate(readers)]
    del batches, readers
    assert driver["live decoders"] == 7
    assert 0 < sum(block.size for block in get_gpu(0).memory.idle) <= 200_000


@pytest.mark.parametrize("closes", [True, False])
def test_nothing_leaks_and_nothing_waits_for_the_garbage_collector(closes, driver):
    gc.disable()
    try:
        with counting(driver, *LIVE) as growth, allowing_fallback():
            for name in (NAME, "vp9_altref", "mjpeg"):
                reader = open_gpu(name)
                reader[[1, 2, 3, 50, 90, 2]], reader[10], reader[11]
                if closes:
                    reader.close()
            del reader
            get_gpu(0).trim()
    finally:
        gc.enable()
    assert not any(growth.values())


def test_every_gpu_by_its_number():
    readers = [open_gpu(NAME, number) for number in range(device_count())]
    for frame, (number, reader) in itertools.product((5, 6), enumerate(readers)):
        assert reader[frame].ctx == gpu(number)
        assert_frames(reader[frame], NAME, frame)
    for number in (device_count(), -1):
        with pytest.raises(PydecodeError, match=f"{NAME}.* no GPU {number}: this process sees"):
            open_gpu(NAME, number)


def test_threads_may_share_readers_and_take_each_others_sessions(monkeypatch):
    monkeypatch.setattr("pydecode._devices.cuda.gpu.RESTING_READERS", 1)
    readers = [open_gpu(NAME) for _ in range(3)]
    expected(NAME)

    def work(seed):
        for step in range(12):
            frames = [seed + step] if step % 4 else [seed, 50 + step, 99 - seed]
            assert_frames(readers[(seed + step // 3) % 3][frames], NAME, frames)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert {reader.stats.decoder for reader in readers} == {"nvdec"}


def test_a_forked_child_is_told_to_spawn_and_harms_nothing():
    reader = open_gpu(NAME)
    frame, truth, shared = reader[4], expected(NAME), get_gpu(0)
    inbox, outbox = multiprocessing.Pipe()
    if (child := os.fork()) == 0:
        try:
            messages = []
            for attempt in (lambda: reader[5], lambda: open_gpu(NAME), frame.asnumpy):
                with pytest.raises(PydecodeError) as caught:
                    attempt()
                messages.append(str(caught.value))
            reader.close()
            shared.trim()
            outbox.send([*messages, numbers(VideoReader(video(NAME))[[9]])])
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert inbox.poll()
    *messages, on_cpu = inbox.recv()
    assert ["'spawn'" in message for message in messages] == [True] * 3
    assert on_cpu == [9]
    assert (reader[5] == truth[5]).all()


def test_a_pickled_reader_works_in_a_new_process_that_ends_with_everything_alive(tmp_path):
    (tmp_path / "reader").write_bytes(pickle.dumps(open_gpu(NAME)))
    program = """
        import pickle, sys
        from tests.helpers import numbers
        reader = pickle.load(open(sys.argv[1], "rb"))
        frames = reader[[7, 60]]
        capsule = frames.to_dlpack()
        print(frames.ctx, numbers(frames), reader.stats.decoder)
    """
    assert run_python(program, tmp_path / "reader") == "gpu(0) [7, 60] nvdec\n"


def test_a_batch_too_large_for_the_gpu_raises_and_leaves_the_reader_usable():
    reader = open_gpu(NAME, width=8000, height=8000)
    with pytest.raises(MemoryError, match=f"{NAME}.* read fewer or smaller frames") as caught:
        reader[[0] * 10_000]
    assert isinstance(caught.value, PydecodeError)
    assert reader[[]].shape == (0, 8000, 8000, 3)


def test_running_out_of_memory_at_any_point(driver):
    frames, outcomes = list(range(8)), set()
    expected(NAME)
    for spare in range(500_000, 1_900_000, 50_000):
        get_gpu(0).trim()
        reader = open_gpu(NAME)
        driver["memory limit"] = driver["live bytes"] + spare
        try:
            assert_frames(reader[frames], NAME, frames)
            outcomes.add("read")
        except MemoryError as error:
            outcomes.add(str(error).split("cannot ")[1].split()[0])
        driver["memory limit"] = 0
        assert_frames(reader[frames], NAME, frames)
        assert reader.stats.decoder == "nvdec"
        reader.close()
    assert outcomes == {"allocate", "create", "read"}


def test_a_shortage_first_empties_the_pools(driver):
    expected(NAME)
    resting = open_gpu("hevc_open_gop")
    resting[1], open_gpu("vp9_altref")[:20]
    driver["memory limit"] = driver["live bytes"]
    assert_frames(open_gpu(NAME)[:10], NAME, slice(10))
    driver["memory limit"] = 0
    assert numbers(resting[[2]]) == [2]


@pytest.mark.parametrize(
    "call",
    [
        *("cuCtxPushCurrent_v2", "cuMemAlloc_v2", "cuStreamCreateWithPriority"),
        "cuStreamSynchronize",
        *("cuStreamWaitEvent", "cuLaunchKernel", "cuMemcpyHtoDAsync_v2", "cuMemcpyDtoDAsync_v2"),
        *("cuvidCreateVideoParser", "cuvidParseVideoData", "cuvidCreateDecoder"),
        *("cuvidDecodePicture", "cuvidGetDecodeStatus", "cuvidMapVideoFrame64"),
    ],
)
@pytest.mark.parametrize("code", [2, 999])
def test_any_call_may_fail_without_a_wrong_frame(call, code, driver):
    frames = [1, 2, 3, 4, 5, 6, 2, 26]
    expected(NAME)
    with counting(driver, "injected failures") as growth, allowing_fallback():
        for after in (0, 1, 3):
            get_gpu(0).trim()
            with open_gpu(NAME) as reader:
                driver["lowest surface"] = 1
                driver.fail(call, code, after, times=2)
                try:
                    batch = reader[frames]
                except PydecodeError as error:
                    batch = None
                    assert NAME in str(error)  # noqa: PT017
                driver.reset()
                if batch is not None:
                    assert_frames(batch, NAME, frames)
                assert_frames(reader[frames], NAME, frames)
    assert growth["injected failures"]


def test_reads_do_not_spoil_a_graph_that_another_thread_captures(driver):
    expected(NAME)
    driver["capturing"] = 1
    with open_gpu(NAME) as reader:
        assert_frames(reader[[3, 50, 51]], NAME, [3, 50, 51])
    get_gpu(0).trim()
