"""Decoding a loop's next steps while the caller works."""

import gc
import io
import random
import threading
import weakref

import numpy as np
import pytest

from pydecode import FrameFormat, VideoReader, _threads
from pydecode._read import ahead, execute, memory_budget
from pydecode._read.scheduler import Read
from pydecode._read.video import Video
from pydecode.errors import ClosedError, LostFrameError
from pydecode.video import core_of
from tests.corpus import encode, video, x264
from tests.helpers import numbers, passes_in_a_child, run_python
from tests.oracle import reference_frames
from tests.quick import planting

COUNT, FRAME_BYTES = 400, 192 * 144 * 3


@pytest.fixture(scope="module")
def one_gop(tmp_path_factory):
    """Without B-frames, so that a packet is a frame."""
    path = tmp_path_factory.mktemp("ahead") / "one_gop.mp4"
    encode(path, x264(f"keyint={COUNT}", "bframes=0"), count=COUNT)
    return path, reference_frames(path)


def queued(reader):
    """The frames that are decoded ahead, once that is done."""
    steps = [step for loop in core_of(reader).video.loops for step in loop.steps]
    assert all(step.task.done.wait(60) for step in steps)
    return [frame for step in steps for frame in step.frames]


def run(reader, expected, reads):
    for frames in reads:
        result = reader[frames]
        assert np.array_equal(result, expected[frames]), frames
        result[...] = 7
    return reader


@pytest.fixture
def own_reads(monkeypatch):
    """The frames that callers had to decode themselves."""
    frames, fill, decode_next = [], Video.fill, execute.decode_next

    def filling(self, destinations, *rest):
        frames.extend(destinations.slots)
        return fill(self, destinations, *rest)

    def stepping(session, frame, *rest):
        frames.append(frame)
        return decode_next(session, frame, *rest)

    monkeypatch.setattr(Video, "fill", filling)
    monkeypatch.setattr(execute, "decode_next", stepping)
    return frames


@pytest.mark.parametrize("scan", ["full", "quick"])
@pytest.mark.parametrize(("size", "stride"), [(1, 1), (1, 5), (3, 3), (16, 16), (8, 2), (7, 30)])
def test_a_loop_decodes_only_its_first_steps_itself(one_gop, size, stride, scan, own_reads):
    path, expected = one_gop
    reads = [slice(first, first + size) for first in range(0, COUNT, stride)]
    reader = run(VideoReader(path, num_threads=2, scan=scan, index=False), expected, reads)
    assert max(own_reads) == 3 * stride + size - 1
    # The first read drains its decoder, and overlapping reads show late that they come back.
    assert reader.stats.packets <= COUNT + (3 if stride < size else 1) * (size + stride)
    assert queued(reader) == []


def test_it_stays_a_few_steps_ahead_and_stops_with_the_loop(one_gop):
    reader = VideoReader(one_gop[0], num_threads=2)
    for frame in range(200):
        reader[frame]
        assert (frame >= 3) <= len(queued(reader)) <= min(frame, 16)
    assert 200 < reader.stats.packets <= 200 + 16 + 3


@pytest.mark.parametrize(
    "reads",
    [[50], [0, 1, 2], [0, 2, 5, 7, 10], [0, 70, 140, 210, 280], [9, 8, 7, 6, 5], [[0, 99, 300]]],
    ids=str,
)
def test_lone_and_sparse_reads_have_nothing_decoded_ahead(one_gop, reads):
    assert queued(run(VideoReader(one_gop[0], num_threads=2), one_gop[1], reads)) == []


def test_one_thread_starts_no_other(one_gop, monkeypatch):
    monkeypatch.setattr(_threads, "start", lambda task: pytest.fail("a thread was started"))
    reader = run(VideoReader(one_gop[0], num_threads=1), one_gop[1], range(30))
    assert len(list(reader.iter_batches(100))) == 4


def test_a_file_object_is_left_alone_between_reads(one_gop):
    file = io.BytesIO(one_gop[0].read_bytes())
    assert queued(run(VideoReader(file, lazy=True, num_threads=2), one_gop[1], range(30))) == []


def test_a_step_is_handed_over_without_a_copy(one_gop):
    reader = run(VideoReader(one_gop[0], num_threads=2), one_gop[1], range(10))
    address = core_of(reader).video.loops[0].steps[0].batch.address
    assert reader[10].ctypes.data == address


def test_a_loop_may_fill_an_array_of_its_own(one_gop, own_reads):
    reader, out = VideoReader(one_gop[0], num_threads=2), np.empty_like(one_gop[1][:2])
    for first in range(0, 40, 2):
        assert reader.get_batch([first, first + 1], out) is out
        assert np.array_equal(out, one_gop[1][first : first + 2])
    assert own_reads == list(range(8))


def test_the_cursor_and_torchcodecs_face_loop_too(one_gop, own_reads, torch):
    from pydecode.torchcodec import VideoDecoder

    reader = VideoReader(one_gop[0], num_threads=2)
    decoder = VideoDecoder(one_gop[0], num_ffmpeg_threads=2, dimension_order="NHWC")
    for frame in range(30):
        assert numbers([reader.next(), decoder[frame].numpy()]) == [frame] * 2
    assert max(own_reads) == 3


def test_another_format_or_bridge_gets_its_own_frame(one_gop, torch):
    from pydecode import bridge

    reader = run(VideoReader(one_gop[0], num_threads=2), one_gop[1], range(10))
    assert np.array_equal(reader.next(FrameFormat(flip=True)), one_gop[1][10, :, ::-1])
    run(reader, one_gop[1], range(11, 60))
    with bridge.use_torch():
        assert torch.equal(reader[60], torch.tensor(one_gop[1][60]))


def test_skipping_a_few_frames_costs_no_second_decode(one_gop):
    frames = [frame for frame in range(COUNT) if frame % 50 not in (30, 31, 32)]
    frames = [frame for frame in frames if not 200 <= frame < 215]
    reader = run(VideoReader(one_gop[0], num_threads=2), one_gop[1], frames)
    assert reader.stats.packets <= COUNT + 5


@pytest.mark.parametrize("steps", [[2, 2, 2, 2, 2, 1], [1] * 9 + [0], [3] * 20 + [2]], ids=str)
def test_a_loop_that_keeps_breaking_step_is_soon_left_alone(one_gop, steps):
    frames = np.cumsum(steps * COUNT)
    reader = run(VideoReader(one_gop[0], num_threads=2), one_gop[1], frames[frames < COUNT])
    assert reader.stats.packets <= 2 * COUNT


@pytest.mark.parametrize("name", ["mjpeg", "av1_short_gop"])
def test_short_gops_go_to_several_lanes(name, monkeypatch):
    shared, run_tasks = [], Read.run

    def noting(self, works, workers, *rest):
        shared.extend(works if workers > 1 else ())
        return run_tasks(self, works, workers, *rest)

    monkeypatch.setattr(Read, "run", noting)
    reader = VideoReader(video(name), num_threads=2)
    assert numbers(list(reader)) == list(range(len(reader)))
    assert len(shared) > len(reader.get_key_indices()) / 2
    assert reader.stats.packets <= len(reader) + 4


@pytest.mark.parametrize("frames", [0, 3])
def test_the_memory_bound_holds(one_gop, frames, monkeypatch):
    reader = run(VideoReader(one_gop[0], num_threads=2), one_gop[1], range(3))
    [lanes] = [each.kept_bytes for each in core_of(reader).video.sessions.values()]
    monkeypatch.setattr(memory_budget, "room_for_one", lambda: lanes + frames * FRAME_BYTES + 9999)
    most = max(len(queued(run(reader, one_gop[1], [frame]))) for frame in range(3, 60))
    assert bool(frames) <= most <= frames


def test_eviction_frees_the_steps(one_gop):
    reader = run(VideoReader(one_gop[0], num_threads=2), one_gop[1], range(30))
    size = len(queued(reader)) * FRAME_BYTES
    assert memory_budget.host.usages[core_of(reader).video].size > size > 0
    memory_budget.host.clear()
    assert queued(reader) == []
    run(reader, one_gop[1], range(30, 40))


def test_a_dropped_reader_is_freed_without_the_garbage_collector(one_gop):
    reader = run(VideoReader(one_gop[0], num_threads=2), one_gop[1], range(30))
    queued(reader)
    core = weakref.ref(core_of(reader).video)
    gc.disable()
    try:
        del reader
        assert core() is None
    finally:
        gc.enable()


def outcomes(reader, frames):
    def outcome(frame):
        try:
            return reader[frame].tobytes()
        except LostFrameError as error:
            return error.frame

    return list(map(outcome, frames)), reader.stats.substituted


@pytest.mark.parametrize("on_error", ["raise", "black", "repeat"])
@pytest.mark.parametrize("name", ["h264_tail_zeroed", "hevc_hole", "av1_zeroed", "mjpeg_zeroed"])
def test_damage_belongs_to_its_frame(name, on_error):
    def loop(threads, stop=None):
        reader = VideoReader(video(name), num_threads=threads, on_error=on_error)
        return outcomes(reader, range(len(reader))[:stop])

    frames, substituted = wanted = loop(1)
    assert loop(2) == wanted
    first = min([*substituted, *(frame for frame in frames if isinstance(frame, int))])
    assert loop(2, first) == (frames[:first], ())


def test_a_quick_index_is_given_up_only_for_a_frame_that_is_read(tmp_path):
    path = planting.plant(planting.zeroed_sample, tmp_path)

    def first_scanned(threads):
        reader = VideoReader(path, num_threads=threads, scan="quick", index=False, on_error="black")
        for frame in range(len(reader)):
            reader[frame]
            queued(reader)
            if not core_of(reader).video.index.is_quick:
                return frame
        return None

    assert first_scanned(2) >= first_scanned(1) > 4


class Stalling:
    """Holds up the first task that decodes ahead, after its first picture."""

    def __init__(self, monkeypatch):
        self.has_begun, fill = threading.Event(), Video._fill
        main = threading.current_thread()

        def stall(video, *arguments):
            if threading.current_thread() is not main and not self.has_begun.is_set():
                self.has_begun.set()
                while True:
                    video.halt.raise_if_stopped()
                    threading.Event().wait(0.002)
            return fill(video, *arguments)

        monkeypatch.setattr(Video, "_fill", stall)


@pytest.mark.parametrize("announced", [False, True])
@pytest.mark.parametrize("action", ["jump", "close", "fork"])
def test_nothing_waits_for_a_step_that_it_does_not_want(one_gop, action, announced, monkeypatch):
    monkeypatch.setattr(ahead, "EXIT_SECONDS", 3600)
    stalling, reader = Stalling(monkeypatch), VideoReader(one_gop[0], num_threads=2)
    if announced:
        next(batches := reader.iter_batches(80))
    else:
        run(reader, one_gop[1], [slice(at, at + 20) for at in range(0, 80, 20)])
    assert stalling.has_begun.wait(60)
    if action == "close":
        reader.close()
        with pytest.raises(ClosedError):
            reader[80:100]
        return
    if action == "fork":
        assert passes_in_a_child(lambda: run(reader, one_gop[1], range(80, 99)))
    run(reader, one_gop[1], [5, slice(80, 100)])
    if announced:
        assert np.array_equal(next(batches).data, one_gop[1][80:160])


def test_a_program_may_end_in_the_middle_of_a_loop(one_gop):
    program = """
        import sys
        from pydecode import VideoReader
        readers = [VideoReader(sys.argv[1], width=1920, height=1080, num_threads=2) for _ in "abc"]
        print(sum(len(reader[at : at + 5]) for at in range(0, 25, 5) for reader in readers))
    """
    assert run_python(program, one_gop[0]) == "75\n"


def test_threads_that_share_a_loop_never_share_a_frame(one_gop):
    reader, results = VideoReader(one_gop[0], num_threads=2), []

    def work():
        results.append([reader[frame] for frame in range(100)])

    threads = [threading.Thread(target=work) for _ in range(3)]
    for step in threading.Thread.start, threading.Thread.join:
        for thread in threads:
            step(thread)
    assert all(np.array_equal(frames, one_gop[1][:100]) for frames in results)
    assert len({frame.ctypes.data for frames in results for frame in frames}) == 300


@pytest.mark.parametrize("size", [1, 4, 1000])
def test_batches_of_any_frames(one_gop, size, own_reads):
    frames = [5, 5, 5, -1, *random.Random(0).choices(range(60), k=30)]
    batches = list(VideoReader(one_gop[0], num_threads=2).iter_batches(size, indices=frames))
    assert [len(batch) for batch in batches[:-1]] == [size] * (len(batches) - 1)
    assert np.array_equal(np.concatenate([batch.data for batch in batches]), one_gop[1][frames])
    indices = np.concatenate([batch.indices for batch in batches])
    assert indices.tolist() == [frame % COUNT for frame in frames]
    assert np.allclose(np.concatenate([batch.times for batch in batches]), indices / 25)
    assert set(own_reads) == set(indices[:size])


def test_indices_are_checked_at_once(one_gop):
    reader = VideoReader(one_gop[0])
    assert list(reader.iter_batches(4, indices=[])) == []
    with pytest.raises(IndexError, match="400"):
        reader.iter_batches(4, indices=[1, 400])
    with pytest.raises(ValueError, match="either indices"):
        reader.iter_batches(4, fps=2, indices=[1])


def test_two_iterations_may_take_turns(one_gop, own_reads):
    reader = VideoReader(one_gop[0], num_threads=2)
    both = reader.iter_batches(20), reader.iter_batches(20, format=FrameFormat(flip=True))
    for plain, flipped in zip(*both, strict=True):
        assert np.array_equal(plain.data, flipped.data[:, :, ::-1])
    assert max(own_reads) == 19
    assert len(core_of(reader).video.loops) == 1


def test_a_batch_that_is_lost_raises_in_its_turn():
    reader = VideoReader(video("h264_tail_zeroed"), num_threads=2)
    first = outcomes(VideoReader(video("h264_tail_zeroed")), range(len(reader)))[0]
    first = min(frame for frame in first if isinstance(frame, int))
    batches = reader.iter_batches(1)
    assert [next(batches).indices[0] for _ in range(first)] == list(range(first))
    with pytest.raises(LostFrameError, match=f"frame {first}"):
        next(batches)


@pytest.mark.parametrize(("pictures", "most"), [(100, 16), (4, 8), (1, 4)])
def test_fewer_frames_are_ahead_where_pictures_are_large(one_gop, pictures, most, monkeypatch):
    monkeypatch.setattr(ahead, "TASK_PIXELS", pictures * FRAME_BYTES // 3)
    reader = VideoReader(one_gop[0], num_threads=2)
    counts = [len(queued(reader)) for _ in zip(range(100), reader, strict=False)]
    assert max(counts) == most
