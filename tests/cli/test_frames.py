import io
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pydecode import FrameFormat, VideoReader
from pydecode._display.clock import format_time, parse_time
from pydecode.cli.extraction import Extraction
from pydecode.cli.main import main
from tests import corpus
from tests.cli.conftest import TREATED
from tests.helpers import count_scans
from tests.oracle import reference_frames
from tests.remote.server import Server


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("1:30", 90), ("00:01:30.5", 90.5), (".5", 0.5), ("75:00", 4500)],
)
def test_times_are_read(text, seconds):
    assert parse_time(text) == parse_time(format_time(seconds)) == seconds


@pytest.mark.parametrize("text", ["", "-1", "1:60", "1:60:00", "1:2:3:4", "nan", "1e3", "1.5:00"])
def test_other_text_is_no_time(text):
    with pytest.raises(ValueError, match="is not a time"):
        parse_time(text)


@pytest.mark.parametrize(
    ("options", "numbers"),
    [
        ("--numbers 7,2,7,10:20:5,-1", [7, 2, 7, 10, 15, -1]),
        ("--at 0:01,00:00:00.5", [25, 12]),
        ("--every 0.4 --start 1 --end 2", [25, 35, 45]),
        ("--fps 2 --end 1.5", [0, 12, 25]),
        ("--count 2", [0, -1]),
        ("--start 1 --end 1.1", [25, 26, 27]),
        ("--at 1 --tolerance 0.2", [corpus.GOP]),
        ("--keyframes", list(range(0, corpus.FRAMES, corpus.GOP))),
        ("--keyframes --start 0.1 --end 2.88 --scan quick", [24, 48]),
    ],
)
def test_an_array_holds_the_chosen_frames(run, truth, options, numbers):
    assert run(f"frames clip.mp4 {options} -o out.npy").code == 0
    assert np.array_equal(np.load("out.npy"), truth[numbers])


def test_a_folder_gets_a_file_for_each_frame(run, truth):
    assert "2 frames" in run("frames clip.mp4 --numbers 30,3,30").out
    assert sorted(os.listdir("clip_frames")) == ["clip_000003.png", "clip_000030.png"]
    assert np.array_equal(pixels("clip_frames/clip_000030.png"), truth[30])
    run("frames clip.mp4 --numbers 30 --format npy -o a/b")
    assert np.array_equal(np.load("a/b/clip_000030.npy"), truth[30])
    run("frames clip.mp4 --numbers 30 -o one.JPG")
    assert Path("one.JPG").read_bytes()[:2] == b"\xff\xd8"
    assert corpus.read_counter(pixels("one.JPG")) == 30


def test_one_side_alone_keeps_the_shape(run):
    width, height = corpus.SIZE[0] // 2, corpus.SIZE[1] // 2
    expected = reference_frames("clip.mp4", size=(width, height))[9]
    for option in f"--width {width}", f"--height {height}":
        run(f"frames clip.mp4 --numbers 9 {option} -o small.png --overwrite")
        assert np.array_equal(pixels("small.png"), expected)


def test_a_url_names_its_files_without_credentials(run, truth):
    with Server() as server:
        result = run(f"frames {server.put(Path('clip.mp4'), 'far.mp4')}?key=SECRET --numbers 5")
    assert np.array_equal(pixels("far_frames/far_000005.png"), truth[5])
    assert "SECRET" not in result.out + result.err


def test_nothing_is_written_if_anything_would_be_overwritten(run, truth):
    Path("out").mkdir()
    Path("out/clip_000005.png").write_text("mine")
    result = run("frames clip.mp4 --numbers 0:9 -o out")
    assert (result.code, "--overwrite" in result.err) == (1, True)
    assert [path.read_text() for path in Path("out").iterdir()] == ["mine"]
    assert run("frames clip.mp4 --numbers 0:9 -o out --overwrite").code == 0
    assert np.array_equal(pixels("out/clip_000005.png"), truth[5])


def test_damage_fails_or_is_substituted_aloud(run, add):
    add("h264_key_zeroed", "bad.mp4")
    Path("out.npy").write_text("mine")
    result = run("frames bad.mp4 --numbers : -o out.npy --overwrite")
    assert (result.code, "of bad.mp4" in result.err) == (1, True)
    assert sorted(os.listdir()) == ["bad.mp4", "clip.mp4", "out.npy"]
    assert Path("out.npy").read_text() == "mine"
    result = run("frames bad.mp4 --numbers : -o all.npy --on-error black")
    black = sum(not frame.any() for frame in np.load("all.npy"))
    assert (result.code, f" {black} frames lost" in result.err) == (0, True)


def test_an_interrupt_leaves_no_part_of_a_file(run, monkeypatch):
    def interrupted(*arguments):
        yield np.zeros(3, np.uint8)
        raise KeyboardInterrupt

    monkeypatch.setattr(Extraction, "read", interrupted)
    assert run("frames clip.mp4 --count 5 -o out.npy") == (130, "", "pydecode: interrupted\n")
    assert os.listdir() == ["clip.mp4"]


def test_only_the_commands_that_need_it_scan_a_large_file(run, long_video, monkeypatch):
    scans = count_scans(monkeypatch)
    assert run(f"frames {long_video} --numbers 50000 -o one.png").code == 0
    assert run("sheet clip.mp4 --scan quick").code == 0
    assert not scans
    assert run(f"index {long_video}").code == 0
    assert len(scans) == 1


@pytest.mark.parametrize(
    ("option", "frame_format"),
    [
        ("--short-side 50", FrameFormat(short_side=50)),
        ("--long-side 50", FrameFormat(long_side=50)),
    ],
)
def test_a_side_resizes_as_the_library_does(run, add, option, frame_format):
    add("rotate_90", "tall.mp4")
    run(f"frames tall.mp4 --numbers 9 {option} -o small.png")
    assert np.array_equal(pixels("small.png"), VideoReader("tall.mp4", format=frame_format)[9])


@pytest.mark.parametrize(("case", "treatment"), TREATED)
def test_a_treatment_is_the_library_s_and_only_when_asked(run, add, case, treatment):
    add(case, "video")
    run("frames video --numbers 9 -o plain.png")
    run(f"frames video --numbers 9 -o treated.png --{treatment.replace('_', '-')}")
    reader = VideoReader("video")
    [treated] = reader.get_batch([9], format=FrameFormat(**{treatment: True}))
    assert not np.array_equal(treated, reader[9])
    assert np.array_equal(pixels("plain.png"), reader[9])
    assert np.array_equal(pixels("treated.png"), treated)


def test_one_side_keeps_the_shape_of_square_pixels(run, add):
    add("anamorphic", "wide.mp4")
    assert "of 160x90" in run("frames wide.mp4 --numbers 0 --square-pixels --width 160").out


def test_quality_is_jpeg_s(run):
    run("frames clip.mp4 --numbers 9 --quality 20 -o low")
    run("frames clip.mp4 --numbers 9 --format jpg -o high")
    low, high = (Path(folder, "clip_000009.jpg") for folder in ("low", "high"))
    assert low.stat().st_size < high.stat().st_size / 2
    assert corpus.read_counter(pixels(low)) == 9


def test_standard_output_gets_the_picture_and_nothing_else(add, capsysbinary, truth, monkeypatch):
    def piped(line):
        assert main(line.split()) == 0
        return capsysbinary.readouterr().out

    run_alike = "frames clip.mp4 --at 1 --format jpg", "frames clip.mp4 --at 1", "sheet clip.mp4"
    for line, name in zip(run_alike, ["a.jpg", "a.png", "b.png"], strict=True):
        piped(f"{line} -o {name}")
        assert piped(f"{line} -o -") == Path(name).read_bytes()
    array = np.load(io.BytesIO(piped("frames clip.mp4 --numbers 7,2 --format npy -o -")))
    assert np.array_equal(array, truth[[7, 2]])
    assert not Path("-").exists()
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert main(["sheet", "clip.mp4", "-o", "-"]) == 2
