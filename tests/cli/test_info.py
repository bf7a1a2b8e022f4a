import json
import re
from pathlib import Path

import numpy as np
import pytest

from pydecode import VideoReader
from tests import corpus
from tests.cli.conftest import TREATED
from tests.sound import sweeps, write_audio


def test_the_costs_are_those_that_reads_pay(run, truth):
    facts = json.loads(run("info clip.mp4 --json").out)
    paid = []
    for number in range(len(truth)):
        with VideoReader("clip.mp4", num_threads=1) as reader:
            reader[number]
            paid.append(reader.stats.packets)
    mean = pytest.approx(np.mean(paid), abs=0.01)
    assert facts["packets_per_random_read"] == {"min": 1, "mean": mean, "max": max(paid)}
    assert (facts["num_frames"], facts["height"], facts["width"]) == truth.shape[:3]
    assert facts["gop_frames"]["max"] == corpus.GOP


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("h264_bpyramid", "closed; frames are reordered"),
        ("h264_open_gop", "; open"),
        ("mjpeg", "Random read  1 packet\n"),
        ("rotate_90", "degrees"),
        ("zeroed_mp4", "lost; see verify"),
    ],
)
def test_the_report_names_what_is_special(run, add, case, words):
    add(case, "video")
    assert words in run("info video").out


def test_a_path_that_cannot_be_listed_gets_an_object_too(run, tmp_path):
    (tmp_path / "hollow").mkdir()
    result = run("info --json hollow unknown://host/videos")
    failures = [json.loads(line) for line in result.out.splitlines()]
    assert sorted(each["path"] for each in failures) == ["hollow", "unknown://host/videos"]
    assert result.code == 1
    assert all(each["error"] in result.err for each in failures)


def test_a_bad_file_does_not_stop_the_others(run):
    result = run("info --json absent.mp4 clip.mp4")
    paths = [json.loads(line)["path"] for line in result.out.splitlines()]
    assert (result.code, paths) == (1, ["absent.mp4", "clip.mp4"])
    assert "absent.mp4" in result.err


def test_it_says_when_a_file_was_decoded_to_index_it(run, add):
    add("wmv", "old.wmv")
    assert "does not parse this codec" in run("info old.wmv").out
    assert json.loads(run("info clip.mp4 --json").out)["decoded_to_index"] is None


@pytest.mark.parametrize(("case", "treatment"), [*TREATED, ("h264_bpyramid", None)])
def test_it_names_the_option_that_helps(run, add, case, treatment):
    add(case, "video")
    expected = [treatment] if treatment else []
    assert json.loads(run("info video --json").out)["treatments"] == expected
    hints = re.findall(r"use --(\S+), or FrameFormat\((\w+)=True", run("info video").out)
    assert hints == [(name.replace("_", "-"), name) for name in expected]


@pytest.mark.parametrize("name", ["sound.mov", "sound.ts"])
def test_every_audio_stream_is_described(run, name):
    codecs = "-c:v copy -c:a:0 aac -c:a:1 ac3 -ac:a:1 6 -ar:a:0 22050 -b:a:1 192k"
    streams = f"-i clip.mp4 -map 1 -map 0 -map 0 {codecs}"
    write_audio(Path(name), sweeps(4, 48000), 48000, streams)
    first, second = json.loads(run(f"info {name} --json").out)["audio"]
    fields = "stream_index", "codec", "sample_rate", "channels"
    assert [first[field] for field in fields] == [1, "aac", 22050, 2]
    assert [second[field] for field in fields] == [2, "ac3", 48000, 6]
    assert second["duration"] == pytest.approx(4, abs=0.3)
    assert "Audio        2: ac3, 48,000 Hz, 6 channels, 192 kbit/s" in run(f"info {name}").out
    assert "Audio        none" in run("info clip.mp4").out
