"""What commands tell a program in JSON, and what they tell a person about names."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from tests.corpus import ffmpeg


def objects(result):
    return [json.loads(line) for line in result.out.splitlines()]


def test_info_prints_an_object_for_a_file_that_fails(run, add):
    add("no_moov", "broken.mp4")
    result = run("info broken.mp4 clip.mp4 absent.mp4 --json")
    broken, sound, absent = objects(result)
    assert (result.code, sound["num_frames"], "error" in sound) == (1, 100, False)
    assert (broken["path"], "moov atom not found" in broken["error"]) == ("broken.mp4", True)
    assert absent == {
        "path": "absent.mp4",
        "error": result.err.splitlines()[1][len("pydecode: ") :],
    }


def test_info_shows_the_creation_time_and_timecode(run):
    tags = "-timecode 01:02:03:04 -metadata creation_time=2024-05-01T12:00:00Z"
    ffmpeg(f"-i {Path('clip.mp4').resolve()} -c copy {tags}", Path("a.mov").resolve())
    lines = [line.split() for line in run("info a.mov").out.splitlines()]
    assert ["Timecode", "01:02:03:04"] in lines
    assert ["Created", "2024-05-01T12:00:00.000000Z"] in lines
    assert objects(run("info a.mov --json"))[0]["tags"]["timecode"] == "01:02:03:04"


def test_frames_lists_each_picture_whether_it_is_new_or_kept(run, truth):
    run("frames clip.mp4 --numbers 25")
    result = run("frames clip.mp4 --every 1 --skip-existing --json")
    found = [(it["path"], it["frame"], it["time"], it["written"]) for it in objects(result)]
    assert found == [("clip.mp4", 25 * second, second, second != 1) for second in range(4)]
    for each in objects(result):
        assert_array_equal(np.asarray(Image.open(each["file"])), truth[each["frame"]])
    assert "Wrote 3 frames" in result.err
    again = objects(run("frames clip.mp4 --every 1 --skip-existing --json"))
    assert again == [each | {"written": False, "substituted": None} for each in objects(result)]


def test_frames_lists_an_array_in_its_order(run, truth):
    found = objects(run("frames clip.mp4 --numbers 9,2,9 -o a.npy --json"))
    assert [(it["file"], it["frame"]) for it in found] == [("a.npy", n) for n in (9, 2, 9)]
    assert_array_equal(np.load("a.npy"), truth[[9, 2, 9]])
    assert run("frames clip.mp4 --numbers 9 -o - --json")[:2] == (2, "")


def test_frames_lists_many_videos_and_their_substitutes(run, add):
    add("zeroed_mp4", "set/a.mp4"), add("no_moov", "set/b.mp4"), add("h264_plain", "set/c.mp4")
    result = run("frames set --numbers ::5 --width 16 --on-error black --json --jobs 2")
    found = objects(result)
    assert (result.code, len(found)) == (1, 40)
    assert {it["file"] for it in found} == {*map(str, Path("set_frames").rglob("*.png"))}
    black = [not np.asarray(Image.open(it["file"])).any() for it in found]
    assert [it["substituted"] for it in found] == black != [False] * 40


@pytest.mark.parametrize("paths", ["clip.mp4", "."])
def test_a_closed_pipe_ends_the_listing_without_blaming_a_video(run, monkeypatch, paths):
    def closed(text):
        raise BrokenPipeError

    with open("sink", "w") as sink, monkeypatch.context() as patch:
        patch.setattr(sink, "write", closed)
        patch.setattr(sys, "stdout", sink)
        result = run(f"frames {paths} --count 3 -o out --json")
    assert (result.code, "pydecode:" in result.err) == (141, False)


def test_files_that_are_passed_over_are_named_the_rarest_first(run, add):
    add("h264_plain", "set/a.mp4"), add("h264_plain", "set/z/odd.mxv")
    assert "passing over 1 file not named like a video: z/odd.mxv\n" in run("info set").err
    for number in range(30):
        Path(f"set/{number:02}.json").touch()
    [line] = run("info set/").err.splitlines()
    assert "31 files not named like a video: z/odd.mxv, 00.json, 01.json" in line
    assert line.endswith("18.json, and 11 more (extensions: .json)")
    assert "odd.mxv" in run("info set/z").err


@pytest.mark.parametrize("mark", "\u202e\u202a\u2066\u2069\u200f\u061c\u2028")
def test_direction_overrides_are_escaped(run, add, texts, mark):
    add("h264_plain", f"set/é{mark}4pm.mp4")
    Path(f"set/{mark}.txt").touch()
    escape, result = ascii(mark)[1:-1], run("info set")
    assert (f"é{escape}4pm.mp4" in result.out, f"{escape}.txt" in result.err) == (True, True)
    run("sheet set --count 1")
    assert texts[0] == f"e{escape}4pm.mp4"
