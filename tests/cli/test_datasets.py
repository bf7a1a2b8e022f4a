"""`index` and `verify`."""

import json
import os
import zipfile
from pathlib import Path

import pytest

from pydecode import VideoReader
from pydecode._read.video import Video
from pydecode.index import cache, obtain
from pydecode.source.remote import origin
from tests import corpus
from tests.remote.server import Server

SOUND = {"set/a.mp4": "h264_open_gop", "set/deep/b.MKV": "ffv1", "set/deep/z.ts": "ts_h264"}


@pytest.fixture
def dataset(add):
    for name, case in SOUND.items():
        add(case, name)
    add("text", "set/broken.mp4")
    add("text", "set/labels.txt")
    add("text", "set/._a.mp4")
    os.symlink("..", "set/deep/loop")


@pytest.mark.parametrize(("options", "choice"), [("", "auto"), ("-o indexes", "indexes")])
def test_indexed_videos_open_without_a_scan(run, dataset, monkeypatch, options, choice):
    result = run(f"index set --jobs 3 {options}")
    assert (result.code, "3 videos" in result.out, "1 failed" in result.out) == (1, True, True)
    assert "set/broken.mp4" in result.err
    assert "passing over 2 files" in result.err
    assert len(list(cache.entries())) == (0 if options else 3)
    monkeypatch.setattr(obtain, "build_index", None)
    for name in SOUND:
        assert corpus.read_counter(VideoReader(name, index=choice)[30]) == 30
    assert run(f"info set/a.mp4 --index {choice}").code == 0


def test_an_index_in_the_folder_is_replaced_only_when_asked(run):
    run("index clip.mp4 -o indexes")
    [path] = Path("indexes").iterdir()
    assert "1 already there" in run("index clip.mp4 -o indexes").out
    path.write_text("mine")
    assert "--overwrite" in run("index clip.mp4 -o indexes").err
    assert path.read_text() == "mine"
    assert run("index clip.mp4 -o indexes --overwrite").code == 0
    assert len(VideoReader("clip.mp4", index="indexes")) == corpus.FRAMES


def test_the_cache_is_shown_and_cleared_of_indexes_alone(run):
    run("index clip.mp4")
    (cache.folder() / "mine.txt").write_text("mine")
    assert f"{cache.folder()}: 1 index file," in run("index --show-cache").out
    assert "Deleted 1 index file" in run("index --clear-cache").out
    assert [path.name for path in cache.folder().rglob("*.*")] == ["mine.txt"]


def test_an_unwritable_cache_is_an_error(run, monkeypatch):
    monkeypatch.setenv("PYDECODE_CACHE_DIR", "clip.mp4/cache")
    result = run("index clip.mp4")
    assert (result.code, "cannot write in clip.mp4/cache" in result.err) == (1, True)
    result = run("doctor")
    assert (result.code, "set PYDECODE_CACHE_DIR" in result.out) == (1, True)


def test_a_folder_on_another_file_system(run):
    with zipfile.ZipFile("set.zip", "w") as archive:
        archive.write("clip.mp4", "videos/deep/a.mp4")
    result = run("info --json zip://videos::set.zip")
    assert json.loads(result.out)["path"] == "zip://videos/deep/a.mp4::set.zip"


def test_verify_lists_just_the_broken_files(run, add, dataset):
    add("h264_key_zeroed", "set/damaged.mp4")
    result = run("verify set --jobs 2 --count 8")
    [broken, damaged] = result.out.splitlines()
    assert broken.startswith("set/broken.mp4: ")
    assert damaged.startswith(f"set/damaged.mp4: {corpus.GOP} frames lost to damage")
    assert (result.code, "5 videos: 2 broken" in result.err) == (1, True)
    result = run("verify set/a.mp4 --json")
    assert (result.code, json.loads(result.out)) == (0, {"path": "set/a.mp4", "problems": []})


@pytest.mark.parametrize("case", ["mp4_fragmented", "h264_deep_references", "mjpeg"])
def test_verify_notices_a_file_that_was_cut_short(run, add, case):
    path = add(case, "video")
    assert run("verify video").code == 0
    os.truncate(path, path.stat().st_size * 3 // 4)
    assert "video: cut short by" in run("verify video").out


def test_verify_notices_a_wrong_frame(run, monkeypatch):
    read = Video.read

    def off_by_one(video, numbers, *rest):
        return read(video, [max(number - (len(numbers) == 1), 0) for number in numbers], *rest)

    monkeypatch.setattr(Video, "read", off_by_one)
    result = run("verify clip.mp4")
    assert (result.code, "random access differs" in result.out) == (1, True)


def test_verify_does_not_call_a_video_broken_that_it_cannot_reach(run, monkeypatch):
    monkeypatch.setattr(origin, "FIRST_PAUSE_SECONDS", 0)
    with Server() as server:
        server.always = 503
        result = run(f"verify clip.mp4 {server.root}/a.mp4")
        [problem] = json.loads(run(f"verify {server.root}/a.mp4 --json").out)["problems"]
    assert (result.code, result.out) == (1, "")
    assert "a.mp4: not checked: the server answered 503" in result.err
    assert "1 video: none broken; 1 not checked" in result.err
    assert problem.startswith("not checked: ")
