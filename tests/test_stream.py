"""`VideoStream` gives a reader's frames, as they arrive, from what cannot seek."""

import gc
import io
import os
import queue
import random
import signal
import socket
import threading
import time

import numpy as np
import pytest

from pydecode import (
    ClosedError,
    DecodeError,
    FrameFormat,
    LimitError,
    Limits,
    LostFrameError,
    OpenError,
    PydecodeError,
    VideoReader,
    VideoStream,
)
from pydecode.source import file_objects
from pydecode.stream import packets as stream_packets
from tests.corpus import CASES, ffmpeg, packets, quote, video
from tests.helpers import examples_in, numbers, passes_in_a_child, run_python

SUFFIXES = (
    ".ts",
    ".m2ts",
    ".mkv",
    ".webm",
    ".flv",
    ".mpg",
    ".h264",
    ".hevc",
    ".m2v",
    ".ivf",
    ".obu",
    ".wmv",
)
STREAMS = [name for name, case in CASES.items() if case.filename.endswith(SUFFIXES)]
# Frames of 20 to 60 ms, which a reader can restore from their rounded times only as a whole.
ROUNDED = {"paff_mixed"}
MUXERS = {
    "mpegts": "",
    "matroska": "-cluster_size_limit 1",
    "mp4": "-movflags frag_every_frame+empty_moov",
    "flv": "",
    "h264": "",
}


class Trickle:
    """It has only `read`, which gives a few bytes."""

    def __init__(self, data, step=1000):
        self.file, self.step = io.BytesIO(data), step

    def read(self, size):
        return self.file.read(min(size, self.step))


class Camera:
    """Its `read` waits for `send`."""

    def __init__(self):
        self.pieces, self.is_waiting = queue.Queue(), threading.Event()
        self.send = self.pieces.put

    def read(self, size):
        if self.pieces.empty():
            self.is_waiting.set()
        return self.pieces.get()


def remuxed(name, muxer, options=None):
    options = MUXERS[muxer] if options is None else options
    return ffmpeg(f"-i {quote(video(name))} -c copy {options} -f {muxer}", "-")


def gather(stream):
    found = list(stream)
    return [
        np.concatenate([getattr(each, name) for each in found])
        for name in ("data", "indices", "times")
    ]


def assert_as_read(stream, source, **options):
    data, indices, times = gather(stream)
    reader = VideoReader(source, **options)
    assert indices.tolist() == list(range(len(reader)))
    assert np.array_equal(data, reader[:])
    assert np.allclose(times, reader.frame_index.times, rtol=0, atol=1e-6)


@pytest.mark.parametrize("name", STREAMS)
def test_every_frame_is_the_readers(name):
    path = video(name)
    try:
        reader = VideoReader(path, on_error="black")
    except OpenError:
        with pytest.raises(OpenError, match=name):
            next(VideoStream(path))
        return
    expected, lost = reader[:], reader.stats.substituted
    data, indices, times = gather(VideoStream(Trickle(path.read_bytes(), 5000)))
    intact = [frame for frame in range(len(reader)) if frame not in lost]
    assert set(indices) <= set(intact)
    # A picture that was held back is given up if damage hides its number.
    assert len(intact) - len(indices) <= (2 if lost else 0)
    assert np.array_equal(data, expected[indices])
    tolerance = 1e-3 if name in ROUNDED else 1e-6
    assert np.allclose(times, reader.frame_index.times[indices], rtol=0, atol=tolerance)


@pytest.mark.parametrize("muxer", MUXERS)
def test_any_format_from_bytes_that_trickle_in(muxer, torch):
    data = remuxed("h264_bpyramid", muxer)
    frame_format = FrameFormat(size=(50, 90), fit="pad", dtype="float32", layout="CHW")
    assert_as_read(VideoStream(Trickle(data, 97), frame_format), data, format=frame_format)
    assert isinstance(next(VideoStream(io.BytesIO(data), output="torch")).data, torch.Tensor)


@pytest.mark.parametrize("muxer", ["mpegts", "matroska", "mp4", "flv"])
def test_sound_is_passed_over_and_a_rate_is_exact(muxer):
    sources = "-f lavfi -i sine=d=2 -f lavfi -i testsrc2=s=64x48:r=30000/1001:d=2"
    options = (
        f"-map 0 -map 1 -c:a aac -c:v libx264 {MUXERS[muxer].replace('every_frame', 'keyframe')}"
    )
    data = ffmpeg(f"{sources} {options} -g 20 -f {muxer}", "-")
    assert_as_read(VideoStream(Trickle(data)), data)


@pytest.mark.parametrize("name", ["rotate_90", "phone_hdr", "anamorphic"])
def test_treatments_apply(name):
    data = remuxed(name, "mp4", "-an -movflags frag_keyframe+empty_moov")
    treated = FrameFormat(square_pixels=True, tone_map=True, short_side=60)
    assert_as_read(VideoStream(Trickle(data), treated), data, format=treated)


@pytest.mark.parametrize(
    "flags", ["+empty_moov", "", "+empty_moov+default_base_moof", "+delay_moov"]
)
def test_a_fragmented_mp4_gets_new_demuxers_and_loses_nothing(flags, monkeypatch):
    monkeypatch.setattr(stream_packets, "PART_PACKETS", 20)
    opened, original = [], stream_packets.Packets._open
    monkeypatch.setattr(
        stream_packets.Packets, "_open", lambda *its: opened.append(1) or original(*its)
    )
    data = remuxed("h264_bpyramid", "mp4", f"-movflags frag_keyframe{flags}")
    assert_as_read(VideoStream(Trickle(data)), data)
    assert len(opened) >= 3


@pytest.fixture(scope="module")
def no_b_frames(tmp_path_factory):
    path = tmp_path_factory.mktemp("camera") / "camera.mkv"
    ffmpeg(f"-i {quote(video('h264_plain'))} -c:v libx264 -bf 0 -g 25", path)
    return path


def pieces_of(path, muxer, folder):
    """The stream, cut after each frame's bytes."""
    data = ffmpeg(f"-i {quote(path)} -c copy {MUXERS.get(muxer, '')} -f {muxer}", "-")
    (file := folder / "stream").write_bytes(data)
    rows = [(int(row["pos"]), int(row["size"])) for row in packets(file)]
    ends = [start for start, _ in rows[1:]] + [len(data)]
    return [data[start:stop] for start, stop in zip([0, *ends], ends, strict=False)]


@pytest.mark.parametrize(
    ("muxer", "delay"), [("mpegts", 2), ("h264", 1), ("matroska", 0), ("mp4", 0), ("flv", 0)]
)
def test_a_frame_comes_as_soon_as_it_can(no_b_frames, muxer, delay, tmp_path):
    camera, pieces = Camera(), pieces_of(no_b_frames, muxer, tmp_path)
    with VideoStream(camera, limits=Limits(seconds=20)) as stream:
        for at, piece in enumerate(pieces):
            camera.send(piece)
            if at >= delay:
                assert numbers(next(stream).data) == [at - delay]
    camera.send(b"")


def test_latest_skips_to_the_newest_frame(no_b_frames, tmp_path):
    camera, pieces = Camera(), pieces_of(no_b_frames, "flv", tmp_path)
    with VideoStream(camera, latest=True) as stream:
        for start, stop in (0, 10), (10, 11), (11, 60):
            camera.is_waiting.wait()
            camera.is_waiting.clear()
            camera.send(b"".join(pieces[start:stop]))
            camera.is_waiting.wait()
            frames = next(stream)
            assert numbers(frames.data) == frames.indices.tolist() == [stop - 1]
            assert frames.times[0] == (stop - 1) / 25
        camera.send(b"".join(pieces[60:]))
        camera.send(b"")
        camera.send(b"")
        assert [frames.indices[0] for frames in stream][-1] == 99


@pytest.fixture(params=["pipe", "object", "fifo"])
def silent(request, tmp_path):
    """A source that sends nothing yet, and a function that gives it all its bytes."""
    if request.param == "object":
        camera = Camera()
        yield camera, lambda data: [camera.send(each) for each in (data, *[b""] * 9)]
        camera.send(b"")
    elif request.param == "fifo":
        os.mkfifo(path := tmp_path / "camera.fifo")
        yield path, path.write_bytes
    else:
        reading, writing = os.pipe()
        # Closing it would hang if a thread were still inside its `read`.
        with open(writing, "wb") as sink, open(reading, "rb") as source:
            yield source, lambda data: (sink.write(data), sink.close())


def test_close_ends_a_wait(silent):
    stream = VideoStream(silent[0])
    threading.Timer(0.1, stream.close).start()
    for _ in range(2):
        with pytest.raises(ClosedError):
            next(stream)
    stream.close()


def test_ctrl_c_or_a_limit_ends_a_wait_and_the_stream_goes_on(silent):
    source, send = silent
    stream = VideoStream(source)
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        next(stream)
    (sender := threading.Thread(target=send, args=[remuxed("h264_plain", "flv")[:30000]])).start()
    assert numbers(gather(stream)[0])[:5] == [0, 1, 2, 3, 4]
    sender.join()


def test_limits_apply():
    camera, data = Camera(), remuxed("h264_plain", "mpegts")
    with VideoStream(camera, limits=Limits(seconds=0.1)) as stream, pytest.raises(LimitError):
        next(stream)
    camera.send(b"")
    for limits in Limits(pixels=1000), Limits(result_bytes=1000), Limits(frames=99):
        with pytest.raises(LimitError, match="BytesIO"):
            list(VideoStream(io.BytesIO(data), limits=limits))


def test_damage_raises_only_if_asked_and_the_stream_goes_on():
    path = video("h264_run_lost")
    stream, found, errors = VideoStream(path, on_error="raise"), [], []
    while not found or found[-1] < 99:
        try:
            found += next(stream).indices.tolist()
        except LostFrameError as error:
            errors.append(error)
    assert found == gather(VideoStream(path))[1].tolist()
    assert len(found) < 100
    assert len(errors) == 1
    assert "h264_run_lost" in str(errors[0])


def outcomes(data):
    """The counters that come out, and how many losses are reported."""
    stream, found, losses = VideoStream(io.BytesIO(data), on_error="raise"), [], 0
    while True:
        try:
            found += numbers(next(stream).data)
        except LostFrameError:
            losses += 1
        except StopIteration:
            return found, losses


CONTAINERS = [
    ("mpegts", ""),
    ("matroska", ""),
    ("flv", ""),
    ("mp4", "-movflags frag_keyframe+empty_moov"),
    ("mp4", "-movflags frag_every_frame+empty_moov+default_base_moof"),
]


@pytest.mark.parametrize("spoil", [lambda count: b"", bytes, random.Random(0).randbytes])
@pytest.mark.parametrize("container", CONTAINERS, ids=str)
def test_every_container_goes_on_after_lost_or_spoiled_bytes(container, spoil):
    data = remuxed("h264_plain", *container)
    at = len(data) * 3 // 10
    found, losses = outcomes(data[:at] + spoil(3000) + data[at + 3000 :])
    assert found == sorted(set(found))
    assert (found[:20], found[-25:]) == (list(range(20)), list(range(75, 100)))
    assert len(found) < 100
    assert losses


@pytest.mark.parametrize("container", CONTAINERS, ids=str)
def test_a_writer_may_start_again(container):
    data = remuxed("h264_plain", *container)
    frames, indices, times = gather(VideoStream(io.BytesIO(data + data), on_error="raise"))
    assert numbers(frames) == [*range(100)] * 2
    assert np.allclose(times, indices / 25)


def test_a_picture_that_the_next_packet_shows_to_be_damaged_is_left_out():
    data = remuxed("vp9_altref", "matroska", "")
    for seed in range(6):
        at = (generator := random.Random(seed)).randrange(len(data) // 8, len(data) // 2)
        spoiled = data[:at] + generator.randbytes(1500) + data[at + 1500 :]
        intact = {frame.tobytes() for frame in VideoReader(spoiled, on_error="repeat")}
        assert {each.data.tobytes() for each in VideoStream(io.BytesIO(spoiled))} <= intact


def test_raw_av1_goes_on_after_damage():
    data = ffmpeg(f"-i {quote(video('av1_short_gop'))} -c copy -f obu", "-")
    at = len(data) // 3
    found, losses = outcomes(data[:at] + b"\xff" * 3000 + data[at + 3000 :])
    assert (found[0], found[-1], bool(losses)) == (0, len(VideoReader(data)) - 1, True)


def test_framing_that_is_lost_for_good_is_an_error():
    data = video("y4m").read_bytes()
    with pytest.raises(DecodeError, match="yuv4mpegpipe framing is damaged"):
        list(VideoStream(Trickle(data + b"\xff" * 2**21)))


def test_a_cameras_first_jpeg_is_no_still_picture(tmp_path):
    camera, pieces = Camera(), pieces_of(video("mjpeg"), "mjpeg", tmp_path)
    with VideoStream(camera, limits=Limits(seconds=20)) as stream:
        for piece in pieces[:3]:
            camera.send(piece)
        assert numbers([next(stream).data[0] for _ in range(2)]) == [0, 1]
    camera.send(b"")


def test_bytes_in_a_pipes_buffer_are_seen():
    reading, writing = os.pipe()
    with open(writing, "wb", 0) as sink, open(reading, "rb", 2**15) as source:
        sink.write(remuxed("h264_plain", "flv")[:20000])
        source.peek(1)
        with VideoStream(source, limits=Limits(seconds=20)) as stream:
            assert numbers(next(stream).data) == [0]
        assert os.get_blocking(reading)


@pytest.mark.parametrize("as_file", [False, True])
def test_a_silent_socket_can_be_closed(as_file):
    ours, theirs = socket.socketpair()
    with ours, theirs, ours.makefile("rb") as file:
        theirs.sendall(remuxed("h264_plain", "flv")[:20000])
        with VideoStream(file if as_file else ours, latest=True) as stream:
            next(stream)
            while not stream._worker.feed.is_waiting:
                time.sleep(0.01)
        assert stream._worker.task.done.wait(20)


def test_flvs_clock_may_wrap():
    data = remuxed("h264_plain", "flv", "-output_ts_offset 2147482")
    assert np.allclose(gather(VideoStream(io.BytesIO(data)))[2], np.arange(100) / 25)


def test_a_files_own_exception_arrives_after_the_frames_before_it():
    class Failing(Trickle):
        def read(self, size):
            if self.file.tell() > 20_000:
                raise ConnectionResetError("gone")
            return super().read(size)

    found = []
    with pytest.raises(ConnectionResetError, match="gone"):
        found.extend(VideoStream(Failing(remuxed("h264_plain", "flv"))))
    assert found


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda: video("h264_plain"), "table at the end"),
        (lambda: io.BytesIO(), "it is empty"),
        (lambda: io.BytesIO(b"Dear reader, " * 200_000), "not in any video format"),
        (lambda: video("playlist"), "playlist|any video format"),
        (lambda: io.BytesIO(remuxed("audio_only", "mpegts")), "cannot find video"),
        (lambda: "http://127.0.0.1:1/live", "opens no URL"),
        (lambda: "nowhere.fifo", "nowhere.fifo: No such file"),
    ],
)
def test_what_is_no_stream_is_named(source, message):
    with pytest.raises(OpenError, match=message):
        next(VideoStream(source()))


def test_a_dropped_stream_ends_its_worker_and_a_fork_does_not_hang():
    stream = VideoStream(video("ts_h264"))
    next(stream)

    def in_child():
        with pytest.raises(PydecodeError, match="after a fork"):
            next(stream)
        stream.close()

    assert passes_in_a_child(in_child)
    assert next(stream).indices[0] == 1
    worker, stream = stream._worker, None
    gc.collect()
    assert worker.task.done.wait(20)
    assert worker.feed.file.closed


@pytest.mark.skipif(not os.path.exists("/proc/self/statm"), reason="needs Linux")
@pytest.mark.parametrize("muxer", ["mp4", "mpegts"])
def test_memory_does_not_grow(muxer, tmp_path):
    ffmpeg("-f lavfi -i color=s=16x16:d=4 -c:v libx264 -bf 0", clip := tmp_path / "clip.mkv")
    options = "-movflags frag_keyframe+empty_moov" * (muxer == "mp4")
    ffmpeg(
        f"-stream_loop 299 -i {quote(clip)} -c copy {options} -f {muxer}", path := tmp_path / "long"
    )
    program = """
        import sys
        from pydecode import VideoStream
        for frames in VideoStream(sys.argv[1]):
            if frames.indices[0] in (9999, 29999):
                print(open("/proc/self/statm").read().split()[1])
    """
    early, late = map(int, run_python(program, path).split())
    assert (late - early) * 4096 < 500_000


def test_a_reader_refuses_an_endless_pipe_and_names_the_cure(monkeypatch, tmp_path):
    class Endless:
        def read(self, size):
            return bytes(size)

    assert file_objects.MAX_PIPE_BYTES == 2**30
    monkeypatch.setattr(file_objects, "MAX_PIPE_BYTES", 2**22)
    with pytest.raises(LimitError, match=r"Endless.*1 GiB.*VideoStream"):
        VideoReader(Endless())
    os.mkfifo(tmp_path / "fifo")
    with pytest.raises(OpenError, match="VideoStream"):
        VideoReader(tmp_path / "fifo")


def test_a_reader_waits_for_a_silent_pipe_only_within_its_limit():
    reading, writing = os.pipe()
    with open(writing, "wb"), open(reading, "rb") as source, pytest.raises(LimitError):
        VideoReader(source, limits=Limits(seconds=0.1))


def example(word):
    [code] = [code for code in examples_in("streams.md") if word in code]
    return code


def test_the_manuals_fifo_and_camera(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    os.mkfifo("camera.fifo")
    data = video("ts_h264").read_bytes()
    threading.Thread(target=(tmp_path / "camera.fifo").write_bytes, args=[data]).start()
    exec(example("camera.fifo"), {})
    assert capsys.readouterr().out.splitlines()[-1] == "99 3.96 (1, 224, 224, 3)"
    code = example("rtsp://").replace("rtsp://camera/main", str(video("h264_plain")))
    assert "://" not in code
    exec(code, {"print": lambda *words: time.sleep(0.02) or print(*words)})
    lines = capsys.readouterr().out.splitlines()
    assert lines[-1] == "frame 99 at 3.96"


def test_the_manuals_mcap_recipe(no_b_frames, tmp_path, monkeypatch):
    from foxglove_schemas_protobuf.CompressedVideo_pb2 import CompressedVideo
    from mcap_protobuf.writer import Writer

    monkeypatch.chdir(tmp_path)
    times = np.cumsum(np.random.default_rng(0).integers(30e6, 50e6, 100)) + 17 * 10**17
    with open("drive.mcap", "wb") as file, Writer(file) as writer:
        # The log begins inside a GOP.
        for at, data in list(enumerate(pieces_of(no_b_frames, "h264", tmp_path)))[10:]:
            for topic, content in ("/camera/front", data), ("/camera/rear", b"other"):
                message = CompressedVideo(data=content, format="h264")
                writer.write_message(topic, message, log_time=int(times[at]))
    exec(example("drive.mcap"), names := {})
    asked = times[70], times[31] - 1, times[99] + 10**9, times[0]
    assert numbers([names["frame_at"](time) for time in asked]) == [70, 30, 99, 25]
