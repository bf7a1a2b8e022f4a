import json

import numpy as np
import pytest

from pydecode import VideoReader
from tests import corpus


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


def test_a_bad_file_does_not_stop_the_others(run):
    result = run("info --json absent.mp4 clip.mp4")
    assert (result.code, json.loads(result.out)["path"]) == (1, "clip.mp4")
    assert "absent.mp4" in result.err


def test_it_says_when_a_file_was_decoded_to_index_it(run, add):
    add("wmv", "old.wmv")
    assert "does not parse this codec" in run("info old.wmv").out
    assert json.loads(run("info clip.mp4 --json").out)["decoded_to_index"] is None
