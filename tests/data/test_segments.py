"""Clips stay inside their segment, and their sound belongs to their frames."""

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, SequentialSampler

from pydecode.data import (
    ClipDataset,
    EncodedVideo,
    Kinetics,
    LabeledVideoDataset,
    Segment,
    make_clip_sampler,
)
from tests.corpus import ffmpeg, quote
from tests.data.samples import shown

RATE = 8000
RANDOM = make_clip_sampler("random", 1)


def in_order(videos, sampler, **options):
    return LabeledVideoDataset(videos, sampler, SequentialSampler, **options)


@pytest.fixture(params=[in_order, ClipDataset])
def make(request):
    return request.param


@pytest.fixture(scope="module")
def ramp(tiny, tmp_path_factory):
    """Two seconds. Each sample of the sound is a quarter of its time."""
    path = tmp_path_factory.mktemp("ramp") / "ramp.mov"
    ffmpeg(f"-i {quote(tiny)} -f lavfi -i aevalsrc=t/4:s={RATE}:d=2 -c:v copy -c:a pcm_f32le", path)
    return path


@pytest.fixture(scope="module")
def mixed(tiny, ramp):
    """With sound; without; and shorter, at other rates."""
    short = ramp.with_name("short.mp4")
    ffmpeg(f"-i {quote(ramp)} -t 0.6 -r 10 -ar 22050 -c:v mpeg4", short)
    return [(path, {}) for path in (tiny, ramp, short)]


def heard(sample):
    """The times of the first and the last sample."""
    return (sample["audio"][[0, -1]] * 4).tolist()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"num_frames": 2}, [[25, 34], [35, 44]]),
        ({"frame_stride": 6}, [[25, 31], [35, 41]]),
        ({"num_frames": 3, "frame_stride": 8}, [[25, 33, 41], [28, 36, 44]]),
        ({"num_frames": 3, "frame_stride": 15}, [[25, 40, 44]] * 2),
        ({"num_frames": 3, "fps": 5}, [[25, 30, 35], [30, 35, 40]]),
        ({"num_frames": 3, "fps": 2}, [[25, 37, 44]] * 2),
    ],
)
def test_clips_stay_inside_their_segment(make, plain, options, expected):
    videos, sampler = [(Segment(plain, 1, 1.8), {})], make_clip_sampler("uniform", 0.4)
    samples = list(make(videos, sampler, frame_info=True, **options))
    assert [shown(sample["video"]) for sample in samples] == expected
    assert np.allclose([sample["frame_times"] for sample in samples], np.divide(expected, 25))
    assert samples[0]["video_name"] == plain.name


def test_a_lists_spans_and_captions_reach_the_batch(plain, tmp_path):
    (listing := tmp_path / "list.csv").write_text(
        "video,start,end,caption\n" + f"{plain},0:02,3.5,a cat sits\n" * 6
    )
    dataset = Kinetics(listing, RANDOM, num_frames=2, frame_info=True)
    [batch] = DataLoader(dataset, batch_size=6)
    assert 2 <= batch["frame_times"].min() < batch["frame_times"].max() < 3.5
    assert batch["caption"] == ["a cat sits"] * 6


def test_a_segment_outside_its_video_is_named(make, tiny, caplog):
    outside, partly = Segment(tiny, 2, 3), Segment(tiny, 1.92, 9)
    dataset = make([(outside, {}), (partly, {})], RANDOM)
    assert [shown(sample["video"]) for sample in dataset] == [[48, 49]]
    assert dataset.skipped == [outside]
    assert "tiny.mp4', 2.0, 3.0): it lies outside the video, which lasts 2 s" in caplog.text
    assert "1.92, 9.0) lies partly outside" in caplog.text


@pytest.mark.parametrize("span", [(-1, 2), (2, 2), (3, 1)])
def test_a_span_that_cannot_be_is_refused_without_its_token(span):
    with pytest.raises(ValueError, match=r"a\.mp4\?\.\.\.'.* must start at 0 or later, and end"):
        Segment("memory://videos/a.mp4?token=SECRET", *span)


def test_a_segment_has_only_its_own_sound(ramp):
    with EncodedVideo.from_path(Segment(ramp, 0.5, 1)) as video:
        assert video.duration == 0.5
        assert heard(video.get_clip(0.25, 9)) == pytest.approx([0.75, 1], abs=2 / RATE)
    [sample] = in_order([(Segment(ramp, 0.5, 1), {})], RANDOM, num_frames=1, sample_rate=RATE)
    assert (sample["audio"] != 0).tolist() == [True] * 4000 + [False] * 4000


@pytest.mark.parametrize(
    ("options", "last_lasts"), [({"frame_stride": 10}, 1 / 25), ({"fps": 2.5}, 0.4)]
)
def test_the_sound_spans_the_frames(make, ramp, options, last_lasts):
    sampler = make_clip_sampler("constant_clips_per_video", 0.4, 3)
    options = {"num_frames": 4, "frame_info": True, "sample_rate": RATE, **options}
    samples = list(make([(ramp, {})], sampler, **options))
    assert len({len(sample["audio"]) for sample in samples}) == 1
    for sample in samples:
        first, last = sample["frame_times"][[0, -1]].tolist()
        assert heard(sample) == pytest.approx([first, last + last_lasts], abs=2 / RATE)


@pytest.mark.parametrize(
    ("options", "lengths"),
    [({}, [44100] * 3), ({"fps": 4}, [44100] * 3), ({"frame_stride": 3}, [17640, 17640, 44100])],
)
def test_with_num_frames_any_videos_batch(make, mixed, options, lengths):
    dataset = make(mixed, RANDOM, num_frames=4, **options)
    assert [len(sample["audio"]) for sample in dataset] == lengths
    [batch] = DataLoader(dataset, batch_size=3)
    assert (batch["audio"].shape, batch["audio"].dtype) == ((3, 44100), torch.float32)
    assert batch["has_audio"].tolist() == batch["audio"].any(1).tolist() == [False, True, True]
    assert not batch["audio"][2, 26460:].any()


def test_several_clips_of_any_videos_batch(mixed):
    sampler = make_clip_sampler("random_multi", 1, 2)
    [batch] = DataLoader(in_order(mixed, sampler, num_frames=4, frame_stride=3), batch_size=3)
    assert [sound.shape for sound in batch["audio"]] == [(3, 44100)] * 2


def test_a_clip_that_stands_for_the_whole_video_gets_no_endless_silence(mixed):
    [batch] = DataLoader(in_order(mixed, make_clip_sampler("random", 1e9), num_frames=2), 3)
    assert batch["audio"].shape == (3, 88200)
