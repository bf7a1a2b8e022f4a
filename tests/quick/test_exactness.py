"""A quick index gives what the full scan gives, or raises."""

import random
from dataclasses import replace

import numpy as np
import pytest

from pydecode import DecodeError, PydecodeError, VideoReader
from tests.corpus import CASES, video, x264, x265
from tests.corpus.cases.framing import encode_samples
from tests.corpus.mp4_writer import write_mp4
from tests.oracle import reference_frames
from tests.quick import planting
from tests.quick.planting import PLANTED, plant

LISTED = [name for name, case in CASES.items() if case.path.suffix in (".mp4", ".mov")]
HARMLESS = [planting.false_keyframe, planting.unflagged_keyframe]
KEEP_NUMBERS = [planting.zeroed_sample, planting.cut_sample, planting.new_parameters]
CHANGE_NUMBERS = [planting.swapped_times, planting.no_picture, planting.two_pictures]


def outcome(reader, frames):
    try:
        return reader[frames].tobytes()
    except PydecodeError as error:
        return type(error)


@pytest.mark.parametrize("name", LISTED)
def test_the_corpus_reads_as_after_a_full_scan(name):
    def opened(scan, threads=1):
        return VideoReader(video(name), index=False, scan=scan, num_threads=threads)

    try:
        full = opened("full")
    except PydecodeError as error:
        with pytest.raises(type(error)):
            opened("quick")
        return
    quick, rng = opened("quick"), random.Random(name)
    assert quick.metadata == full.metadata
    assert np.array_equal(quick.frame_index.times, full.frame_index.times)
    everything = range(len(full))
    for frame in rng.sample(everything, min(len(full), 12)):
        assert outcome(quick, frame) == outcome(full, frame), frame
    for frames in rng.choices(everything, k=5), everything:
        assert outcome(opened("quick", 3), frames) == outcome(full, frames)
    assert quick.get_key_indices() == full.get_key_indices()


@pytest.mark.parametrize("name", ["h264_bpyramid", "h264_open_gop", "hevc_short_gop", "rotate_90"])
def test_an_ordinary_file_is_never_scanned(name, scans):
    assert len(list(VideoReader(video(name), scan="quick"))) == 100
    assert not scans


@pytest.mark.parametrize("fault", HARMLESS + KEEP_NUMBERS)
def test_a_fault_that_keeps_the_numbers_does_not_stop_a_read(fault, tmp_path, scans):
    path = plant(fault, tmp_path)
    full = VideoReader(path, index=False, scan="full")
    for frame in [*PLANTED[::3], PLANTED[-1], PLANTED.stop, 99]:
        scans.clear()
        quick = VideoReader(path, index=False, scan="quick")
        assert not scans
        assert outcome(quick, frame) == outcome(full, frame), frame
        assert not (scans and fault in HARMLESS)


@pytest.mark.parametrize("fault", CHANGE_NUMBERS)
def test_a_fault_that_changes_the_numbers_raises_until_the_file_is_reopened(fault, tmp_path, scans):
    path = plant(fault, tmp_path)
    full = VideoReader(path, index=False, scan="full", on_error="black")
    quick = VideoReader(path, scan="quick", on_error="black")
    assert outcome(quick, [3, 30]) == outcome(full, [3, 30])
    assert len(scans) == 1
    try:
        frames = quick[PLANTED[-3]].tobytes()
    except DecodeError as error:
        frames = str(error)
    if isinstance(frames, bytes):
        assert (len(quick), outcome(quick, slice(None))) == (len(full), outcome(full, slice(None)))
        return
    assert "planted.mp4" in frames
    assert "Open it again" in frames
    assert outcome(quick, 3) is DecodeError
    again = VideoReader(path, scan="quick", on_error="black")
    assert outcome(again, slice(None)) == outcome(full, slice(None))
    assert len(scans) == 2


def test_swapped_times_are_found_by_every_read_that_they_would_mislead(tmp_path):
    path = plant(planting.swapped_times, tmp_path)
    full = VideoReader(path, index=False, scan="full")
    found = [outcome(VideoReader(path, index=False, scan="quick"), frame) for frame in PLANTED]
    assert DecodeError in found
    for frame, result in zip(PLANTED, found, strict=True):
        assert result in (DecodeError, outcome(full, frame)), frame


def test_each_frame_of_joined_open_gops_is_right_from_a_new_reader():
    path = video("concat_open_gop")
    for frame, wanted in list(enumerate(reference_frames(path)))[::5]:
        assert np.array_equal(VideoReader(path, index=False, scan="quick")[frame], wanted), frame


@pytest.mark.parametrize("encoder", [x264, x265])
def test_parameter_sets_that_only_an_earlier_idr_picture_brought_are_found(
    encoder, tmp_path, scans
):
    options = "open-gop=1", "keyint=12", "info=0" if encoder is x265 else "ref=2"
    other = "cbqpoffs=6" if encoder is x265 else "chroma-qp-offset=6"
    description, samples = encode_samples(tmp_path / "a.mp4", encoder(*options), 24)
    _, headed = encode_samples(tmp_path / "b.mp4", encoder(*options, other, "repeat-headers=1"), 48)
    _, bare = encode_samples(tmp_path / "b.mp4", encoder(*options, other), 48)
    samples += [replace(sample, pts=sample.pts + 24 * 40) for sample in [headed[0], *bare[1:]]]
    write_mp4(path := tmp_path / "joined.mp4", [description], samples)
    assert np.array_equal(VideoReader(path, scan="quick")[65], reference_frames(path)[65])
    assert len(scans) == 1
