"""`frames` and `sheet` on folders and on many files."""

import os
import signal
import subprocess
import sys
import threading
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pydecode.cli import extraction
from pydecode.cli.destinations import plan_destinations
from tests import corpus
from tests.helpers import ROOT
from tests.remote.server import Server


def files(folder):
    return sorted(str(p.relative_to(folder)) for p in Path(folder).rglob("*") if p.is_file())


def counter(path):
    with Image.open(path) as image:
        return corpus.read_counter(np.asarray(image))


@pytest.fixture
def dataset(add):
    add("h264_bpyramid", "set/a.mp4")
    add("text", "set/broken.mp4")
    add("text", "set/labels.txt")
    add("ts_h264", "set/deep/er/a.ts")
    add("one_frame", "set/deep/short.mp4")


@pytest.mark.parametrize("jobs", [1, 3])
def test_frames_mirror_the_folders_and_bad_files_do_not_stop_the_rest(run, dataset, jobs):
    result = run(f"frames set --at 1,2 -o out --jobs {jobs}")
    assert (result.code, result.out) == (1, "Wrote 4 frames of 2 videos to out; 2 failed\n")
    assert "set/broken.mp4" in result.err
    assert "1.0 s is outside set/deep/short.mp4" in result.err
    assert {name: counter(Path("out", name)) for name in files("out")} == {
        f"{folder}a_frames/a_{number:06}.png": number
        for folder in ("", "deep/er/")
        for number in (25, 50)
    }


def test_sheets_mirror_them_too_and_a_second_run_opens_only_what_is_missing(run, dataset):
    os.unlink("set/broken.mp4")
    assert run("sheet set/ --count 2")[:2] == (0, "Wrote 3 sheets of 3 videos to set_sheets\n")
    assert files("set_sheets") == ["a_sheet.png", "deep/er/a_sheet.png", "deep/short_sheet.png"]
    result = run("sheet set --count 2")
    assert (result.code, result.err.count("--skip-existing")) == (1, 3)
    os.unlink("set_sheets/a_sheet.png")
    Path("set/deep/short.mp4").write_text("no longer a video")
    result = run("sheet set --count 2 --skip-existing")
    assert result[:2] == (0, "Wrote 1 sheet of 1 video to set_sheets; 2 videos already done\n")


def test_a_second_run_writes_just_the_missing_frames(run, add):
    add("ts_h264", "b.ts")
    run("frames clip.mp4 b.ts --numbers 3:6")
    os.unlink("b_frames/b_000004.png")
    Path("b_frames/b_000005.png").write_text("mine")
    result = run("frames clip.mp4 b.ts --numbers 3:6 --skip-existing")
    assert result.out == "Wrote 1 frame of 1 video to .; 1 video already done\n"
    assert counter("b_frames/b_000004.png") == 4
    assert Path("b_frames/b_000005.png").read_text() == "mine"
    assert "; 3 already there" in run("frames b.ts --numbers 3:7 --skip-existing").out
    assert counter("b_frames/b_000006.png") == 6


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ("set/a.mp4 set/deep/er/a.ts", ["a_sheet.png", "deep/er/a_sheet.png"]),
        ("set/deep/er clip.mp4", ["clip_sheet.png", "set/deep/er/a_sheet.png"]),
        ("set/deep/er ./set/deep/er/a.ts", ["a_sheet.png"]),
        ("set/deep/short.mp4", ["short_sheet.png"]),
    ],
)
def test_the_mirror_is_of_the_deepest_folder_that_holds_them_all(run, dataset, paths, expected):
    assert run(f"sheet {paths} --count 1 -o out").code == 0
    assert files("out") == expected


def test_videos_with_like_names_get_outputs_of_their_own(run, add):
    names = ["x.mp4", "x.mkv", "X.MKV", "x.mkv.mp4", "y.mp4", os.fsdecode(b"caf\xe9\n.mp4")]
    for name in names:
        add("one_frame", f"set/{name}")
    assert run("frames set --numbers 0 -o out").code == 0
    assert len({name.casefold() for name in files("out")}) == len(names)
    assert {"x.mp4_frames", "y_frames"} < set(os.listdir("out"))


@pytest.mark.parametrize("letter", ["a", "語"])
def test_names_of_255_bytes(run, add, letter):
    stem = "a" + letter * (249 // len(letter.encode()))
    folder = f"{stem}12345"
    for last in "12":
        assert len(add("one_frame", f"{folder}/{stem}{last}.mp4").name.encode()) == 255
    for command in "frames --numbers 0", "sheet":
        assert run(f"{command} {folder}").code == 0
        assert run(f"{command} {folder}/{stem}1.mp4").code == 0
        assert "2 videos already done" in run(f"{command} {folder} --skip-existing").out
    written = [name for name in files(".") if name.endswith(".png")]
    assert len(written) == 6
    assert all(Path(name).name.startswith(stem[:70]) for name in written)


def test_urls_are_mirrored_without_their_credentials(run):
    with zipfile.ZipFile("set.zip", "w") as archive:
        archive.write("clip.mp4", "videos/deep/a.mp4")
    with Server() as server:
        url = server.put(Path("clip.mp4"), "far.mp4")
        result = run(f"sheet zip://videos::set.zip {url}?key=SECRET clip.mp4 --count 1 -o out")
    assert (result.code, "SECRET" in result.out + result.err) == (0, False)
    assert files("out") == ["clip_sheet.png", "deep/a_sheet.png", "far_sheet.png"]


def test_no_name_in_a_store_leads_out_of_the_output():
    found = {"memory://set": ["memory://set/../../a.mp4", "memory://set//etc/b.mp4"]}
    places = plan_destinations(found, Path("out"), "_frames").values()
    assert [str(place.folder) for place in places] == ["out", "out/etc"]


def test_jobs_is_how_many_videos_are_open_at_once(run, add, monkeypatch):
    for number in range(6):
        add("one_frame", f"set/{number}.mp4")
    barrier, threads, open_video = threading.Barrier(3, timeout=60), set(), extraction.open_video

    def together(*arguments):
        threads.add(threading.get_ident())
        barrier.wait()
        return open_video(*arguments)

    monkeypatch.setattr(extraction, "open_video", together)
    assert (run("sheet set --jobs 3").code, len(threads)) == (0, 3)


def test_ctrl_c_leaves_whole_files_alone(add):
    for name in "ab":
        add("h264_bpyramid", f"set/{name}.mp4")
    command = [sys.executable, "-m", "pydecode", "frames", "set", "--start", "0", "--width", "800"]
    with subprocess.Popen(
        [*command, "--jobs", "2"], env={**os.environ, "PYTHONPATH": ROOT}, stderr=subprocess.PIPE
    ) as process:
        while len(list(Path().glob("set_frames/*/*_000001.png"))) < 2 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == (b"pydecode: interrupted\n", 130)
    for name in files("set_frames"):
        assert counter(Path("set_frames", name)) == int(name[-10:-4])
