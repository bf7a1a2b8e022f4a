"""Many videos in one call."""

import io
import os
import shutil
import signal
import threading
import time

import numpy as np
import pytest

from pydecode import Clip, FrameFormat, LostFrameError, MissingFileError, VideoReader, read_clips
from pydecode.format import Conversion
from tests.corpus import video
from tests.helpers import Watched, truth
from tests.quick import planting

NAME = "h264_bpyramid"
NAMES = [NAME, "hevc_short_gop", "vp8_altref", "wmv", "ts_wrap"]
SMALL = FrameFormat(size=(24, 32))


@pytest.mark.parametrize("threads", [1, 2, 8])
def test_each_clip_is_what_its_reader_gives(threads):
    sources = [video(name) for name in NAMES]
    sources += [
        sources[0].read_bytes(),
        io.BytesIO(sources[1].read_bytes()),
        VideoReader(sources[2]),
    ]
    wanted = [(at, [3 * at + step, -1, 5, 5]) for step in (0, 30) for at in range(len(sources))]
    batch = read_clips((Clip(sources[at], frames) for at, frames in wanted), num_threads=threads)
    assert batch.shape == (len(wanted), 4, 144, 192, 3)
    for clip, (at, frames) in zip(batch, wanted, strict=True):
        assert np.array_equal(clip, truth(NAMES[at % len(NAMES)])[frames])


def test_clips_of_one_video_share_a_pass_whatever_their_formats():
    formats = [FrameFormat(size=20, region=(n, 2 * n, 50, 60), flip=n % 2) for n in range(6)]
    clips = [(range(10 * n, 10 * n + 40, 2), each) for n, each in enumerate(formats)]
    reader, alone = VideoReader(video(NAME)), VideoReader(video(NAME))
    batch = read_clips([Clip(reader, *clip) for clip in clips], num_threads=1)
    assert reader.stats.packets <= 90
    for found, (frames, each) in zip(batch, clips, strict=True):
        assert np.array_equal(found, alone.get_batch(frames, format=each))


def test_a_clips_format_comes_before_the_calls_and_that_before_a_readers():
    reader = VideoReader(video(NAME), format=FrameFormat(size=(24, 32), channels="bgr"))
    plain = reader.get_batch([7], format=SMALL)
    own, flipped = Clip(reader, [7]), Clip(reader, [7], FrameFormat(size=(24, 32), flip=True))
    assert np.array_equal(read_clips([own])[0], plain[..., ::-1])
    assert np.array_equal(read_clips([own, flipped], format=SMALL), [plain, plain[:, :, ::-1]])


def test_out_and_output(torch):
    clips = [Clip(video(name), [1, 2]) for name in NAMES[:2]]
    out = torch.zeros(2, 2, 24, 32, 3, dtype=torch.uint8)
    assert read_clips(clips, format=SMALL, out=out) is out
    assert torch.equal(read_clips(clips, format=SMALL, output="torch"), out)


@pytest.mark.parametrize(
    ("clip", "error", "message"),
    [
        (Clip("absent.mp4", [0]), MissingFileError, r"clip 2: .*absent\.mp4"),
        (Clip(video(NAME), [100]), IndexError, rf"clip 2, of .*{NAME}.*100 frames"),
        (Clip(video(NAME), [0, 1]), ValueError, rf"clip 2, of .*{NAME}.*\(2, 144.*clip 0"),
        (Clip(video("rotate_90"), [0]), ValueError, r"clip 2, of .*rotate_90.*\(1, 192, 144, 3\)"),
        (Clip(video(NAME), [0], FrameFormat(crop=500)), ValueError, rf"clip 2, of .*{NAME}.*crop"),
        ((video(NAME), [0]), TypeError, "clip 2 must be a Clip"),
    ],
)
def test_an_error_names_its_clip_and_its_file(clip, error, message):
    with pytest.raises(error, match=message):
        read_clips([Clip(video(NAME), [0]), Clip(video("wmv"), [0]), clip], num_threads=2)


def test_damage_is_blamed_on_the_clip_that_meets_it(tmp_path):
    path = planting.plant(planting.zeroed_sample, tmp_path)
    clips = [Clip(path, [1, 2]), Clip(path, [70, 3], FrameFormat(flip=True)), Clip(path, [70, 70])]
    with pytest.raises(LostFrameError, match=r"^clip 1: .*frame 70 of .*planted"):
        read_clips(clips[:2])
    for on_error in ("black", "repeat"):
        reader = VideoReader(path, on_error=on_error)
        expected = [reader.get_batch(clip.indices, format=clip.format) for clip in clips]
        assert np.array_equal(read_clips(clips, on_error=on_error), expected)


def test_opens_overlap():
    files, barrier = [Watched() for _ in range(3)], threading.Barrier(3, timeout=30)
    for file in files:
        waits = iter([barrier.wait])
        file.on_read = lambda waits=waits: next(waits, int)()
    assert read_clips([Clip(file, [0]) for file in files], num_threads=3).shape[0] == 3


def test_many_videos_take_few_descriptors(tmp_path):
    paths = [shutil.copy(video(NAME), tmp_path / f"{n}.mp4") for n in range(40)]
    counts, watched = [], Watched()
    watched.on_read = lambda: counts.append(len(os.listdir("/dev/fd")))
    before = len(os.listdir("/dev/fd"))
    read_clips([Clip(each, [30]) for each in (*paths, watched)], num_threads=2)
    assert max(*counts, len(os.listdir("/dev/fd"))) <= before + 3


def test_ctrl_c_stops_the_call_and_leaves_its_readers_usable():
    files = [Watched() for _ in range(4)]
    readers = [VideoReader(file, lazy=True) for file in files]
    signals = iter([lambda: os.kill(os.getpid(), signal.SIGINT)])
    files[0].on_read = lambda: next(signals, int)()
    with pytest.raises(KeyboardInterrupt):
        read_clips([Clip(reader, range(100)) for reader in readers], num_threads=2)
    assert np.array_equal(read_clips([Clip(r, [50]) for r in readers])[:, 0], truth(NAME)[[50] * 4])


@pytest.mark.parametrize("event", ["Ctrl-C", "a bad index"])
def test_a_failure_stops_the_other_clips_scans(event, long_video):
    file, scanning, failed = (
        io.BytesIO(long_video.read_bytes()),
        threading.Event(),
        threading.Event(),
    )
    read, reads, first = file.read, [], Watched()

    def read_slowly(size):
        reads.append(size)
        if len(reads) > 30:
            scanning.set()
            failed.wait(60)
            time.sleep(0.005)
        return read(size)

    def fail():
        assert scanning.wait(60)
        failed.set()
        if event == "Ctrl-C":
            raise KeyboardInterrupt

    file.read, first.on_read = read_slowly, fail
    clips = [Clip(first, [9999]), Clip(file, [0])]
    with pytest.raises(KeyboardInterrupt if event == "Ctrl-C" else IndexError):
        read_clips(clips, lazy=True, index=False, scan="full", num_threads=2)
    assert sum(reads) < len(file.getvalue()) / 4


def test_clips_with_formats_of_their_own_are_not_compared_with_each_other(monkeypatch):
    comparisons, equals = [], Conversion.__eq__
    monkeypatch.setattr(Conversion, "__eq__", lambda a, b: comparisons.append(0) or equals(a, b))
    formats = [FrameFormat(size=8, region=(n % 20, n // 20, 16, 16)) for n in range(400)]
    batch = read_clips([Clip(video(NAME), [n % 100], each) for n, each in enumerate(formats)])
    assert len(comparisons) < 400
    assert np.array_equal(batch[277], VideoReader(video(NAME)).get_batch([77], format=formats[277]))
