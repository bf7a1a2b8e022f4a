"""On the whole corpus, a capture's count, position and frames are the true ones."""

import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pydecode import LostFrameError, VideoReader
from pydecode import opencv as cv
from pydecode.source import base
from tests.corpus import CASES, ffmpeg, quote, video
from tests.corpus.programs import run_program
from tests.quick import planting
from tests.test_corpus import ORDINARY, expected_frames
from tests.test_damage import DAMAGED


def read_all(capture):
    frames = []
    while (result := capture.read())[0]:
        frames.append(result[1])
    assert result == (False, None)
    return np.stack(frames)


def distance(first, second):
    return np.abs(first.astype(np.int16) - second).mean()


@pytest.mark.parametrize("name", ORDINARY)
def test_every_way_to_a_frame_gives_that_frame(name, caplog):
    path, wanted = video(name), expected_frames(name)[..., ::-1]
    capture, rng = cv.VideoCapture(path), random.Random(name)
    assert capture.get(cv.CAP_PROP_FRAME_COUNT) == len(wanted)
    size = capture.get(cv.CAP_PROP_FRAME_HEIGHT), capture.get(cv.CAP_PROP_FRAME_WIDTH)
    frames = read_all(capture)
    assert (frames.shape, size) == (wanted.shape, wanted.shape[1:3])
    differing = [i for i in range(len(frames)) if not np.array_equal(frames[i], wanted[i])]
    # Only where OpenCV's way to BGR is not ffmpeg's way to RGB. The pictures are still the same.
    assert bool(differing) <= is_converted_otherwise(name)
    for i in differing:
        own = distance(frames[i], wanted[i])
        assert own <= min(distance(frames[i], other) for other in wanted[max(i - 2, 0) : i + 3])
        assert own < (20 if name == "avi_mpeg4_interlaced" else 5)

    capture = cv.VideoCapture(path)
    for i in rng.sample(range(len(frames)), min(len(frames), 12)):
        assert capture.set(cv.CAP_PROP_POS_FRAMES, i)
        assert_array_equal(capture.read()[1], frames[i])
        assert capture.get(cv.CAP_PROP_POS_FRAMES) == i + 1
        assert capture.set(cv.CAP_PROP_POS_MSEC, moment := capture.get(cv.CAP_PROP_POS_MSEC))
        assert capture.grab()
        assert capture.get(cv.CAP_PROP_POS_MSEC) == moment
    capture.set(cv.CAP_PROP_POS_AVI_RATIO, 0)
    for i, frame in enumerate(frames):
        assert capture.grab()
        if i % 7 == 3:
            assert_array_equal(capture.retrieve()[1], frame)
    assert not capture.grab()
    assert not caplog.records


def is_converted_otherwise(name):
    entries = "-show_entries frame=width,height,pix_fmt,interlaced_frame -of csv=p=0"
    return len(kinds := frame_kinds(name, entries)) > 1 or any(
        int(width) % 2 or int(height) % 2 or interlaced == "1" or "420p," not in f"{layout},"
        for width, height, layout, interlaced in kinds
    )


def frame_kinds(name, entries):
    stream = VideoReader(video(name)).metadata.stream_index
    command = ["ffprobe", "-select_streams", str(stream), *entries.split(), str(video(name))]
    lines = run_program(command).stdout.decode().split()
    return {tuple(line.split(",")[:4]) for line in lines if line.count(",") >= 3}


@pytest.mark.parametrize(
    "name", ["prores", "svq1", "odd_size_420", "h264_422", "mjpeg", "h264_mbaff", "dv", "gif"]
)
def test_other_pictures_go_straight_to_bgr_with_bicubic_chroma_and_by_fields(name, tmp_path):
    scale = "scale=flags=bicubic:interl=-1,format=bgr24"
    options = f"-i {quote(video(name))} -vf {scale} -fps_mode passthrough -f rawvideo"
    ffmpeg(options, tmp_path / "frames")
    assert read_all(cv.VideoCapture(video(name))).tobytes() == (tmp_path / "frames").read_bytes()


@pytest.mark.parametrize("size", ["50x6", "50x2", "48x486"])
def test_fields_that_lack_a_row_of_chroma_are_converted_together(size, tmp_path):
    """Raw frames have no spare rows to read."""
    source = f"-f lavfi -i testsrc2=d=0.2 -vf scale={size},setfield=tff -pix_fmt yuv420p"
    ffmpeg(source, path := tmp_path / "a.y4m")
    assert VideoReader(path).metadata.interlaced
    ffmpeg(f"-i {quote(path)} -vf pad=64:ih,format=bgr24 -f rawvideo", tmp_path / "frames")
    frames = read_all(cv.VideoCapture(path))
    wanted = np.fromfile(tmp_path / "frames", np.uint8).reshape(*frames.shape[:2], 64, 3)
    assert_array_equal(frames[:, :, :32], wanted[:, :, :32])


@pytest.mark.parametrize("name", DAMAGED)
def test_an_intact_frame_stands_in_for_a_lost_one_and_the_loss_is_logged(name, caplog):
    reader, intact = VideoReader(video(name), index=False, output="numpy"), {}
    for i in range(len(reader)):
        try:
            intact[i] = reader[i][..., ::-1]
        except LostFrameError:
            continue
    frames = read_all(cv.VideoCapture(video(name)))
    assert len(frames) == len(reader)
    for i, frame in enumerate(frames):
        nearest = max((other for other in intact if other <= i), default=min(intact))
        assert_array_equal(frame, frames[nearest], f"frame {i}")
        others = [intact[other] for other in range(nearest - 2, nearest + 3) if other in intact]
        assert distance(frame, intact[nearest]) == min(distance(frame, its) for its in others) < 5
    firsts = [i for i in range(len(reader)) if i not in intact and (i - 1 in intact or not i)]
    assert [record.args for record in caplog.records] == [(i, str(video(name))) for i in firsts]
    assert firsts or not (CASES[name].detectable and CASES[name].keeps_numbers)


@pytest.mark.parametrize("fault", [planting.no_picture, planting.swapped_times])
def test_a_loop_outlives_a_sample_table_that_misnumbers_the_frames(
    fault, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(base, "QUICK_LOCAL_BYTES", 0)
    path = planting.plant(fault, tmp_path)
    full = VideoReader(path, index=False, scan="full", on_error="repeat", output="numpy")
    capture = cv.VideoCapture(path)
    assert_array_equal(read_all(capture), full[:][..., ::-1])
    assert capture.get(cv.CAP_PROP_FRAME_COUNT) == len(full)
    assert "numbered by a scan" in caplog.text
