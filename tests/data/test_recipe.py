"""Augmentation, views, strides and axes; and one pass for a video's clips."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, SequentialSampler

from pydecode import FrameFormat, VideoReader
from pydecode.data import (
    ClipDataset,
    ClipView,
    LabeledVideoDataset,
    RandomResizedCrop,
    SpatialViews,
    make_clip_sampler,
    passes,
)
from tests.corpus import ffmpeg, quote
from tests.helpers import numbers

AUGMENTED = RandomResizedCrop(FrameFormat(size=32))


def in_order(videos, sampler, **options):
    return LabeledVideoDataset(videos, sampler, SequentialSampler, **options)


@pytest.fixture(params=[in_order, ClipDataset])
def make(request):
    return request.param


def test_each_clip_has_its_own_seeded_region(make, plain):
    def epoch(seed, number):
        sampler = make_clip_sampler("constant_clips_per_video", 1, 1, 4)
        dataset = make([(plain, {})], sampler, num_frames=3, format=AUGMENTED, seed=seed)
        dataset = pickle.loads(pickle.dumps(dataset))
        dataset.set_epoch(number)
        return [sample["video"].numpy().tobytes() for sample in dataset]

    assert epoch(0, 0) == epoch(0, 0)
    assert len({*epoch(0, 0), *epoch(0, 1), *epoch(1, 0)}) == 12


@pytest.mark.parametrize("size", [(144, 192), (1000, 10), (1, 1)])
def test_regions_keep_within_the_picture_and_their_bounds(size):
    formats = [AUGMENTED(ClipView(*size)) for _ in range(300)]
    top, left, tall, wide = np.array([each.region for each in formats]).T
    assert (top + tall <= size[0]).all()
    assert (left + wide <= size[1]).all()
    assert (abs(np.log(wide / tall)) < 0.35).all()
    assert {each.flip for each in formats} == {False, True}


def test_three_views_are_left_centre_and_right(make, plain):
    sampler = make_clip_sampler("constant_clips_per_video", 1, 1, 3)
    views = SpatialViews(FrameFormat(short_side=48, crop=48))
    dataset = make([(plain, {})], sampler, format=views, axes="THWC")
    whole = VideoReader(plain, format=FrameFormat(short_side=48))[:25]
    for sample, left in zip(dataset, (0, 8, 16), strict=True):
        assert np.array_equal(sample["video"], whole[:, :, left : left + 48])
    assert [views(ClipView(192, 144, 0, aug)).crop[:2] for aug in (0, 2)] == [(0, 0), (16, 0)]


@pytest.mark.parametrize(
    ("count", "stride", "expected"),
    [
        (None, 10, [[0, 10, 20], [75, 85, 95]]),
        (4, 3, [[0, 3, 6, 9], [75, 78, 81, 84]]),
        (3, 20, [[0, 20, 40], [59, 79, 99]]),
        (3, 60, [[0, 60, 99]] * 2),
    ],
)
def test_a_stride_and_the_frames_numbers(make, plain, count, stride, expected):
    sampler = make_clip_sampler("constant_clips_per_video", 1, 2)
    options = {"num_frames": count, "frame_stride": stride, "axes": "TCHW", "frame_info": True}
    for sample, frames in zip(make([(plain, {})], sampler, **options), expected, strict=True):
        assert numbers(sample["video"].permute(0, 2, 3, 1).byte()) == frames
        assert sample["frame_indices"].tolist() == frames
        assert np.allclose(sample["frame_times"], np.divide(frames, 25))


@pytest.mark.parametrize(
    ("count", "fps", "expected"),
    [
        (None, 4, [[0, 6, 12, 18], [75, 81, 87, 93]]),
        (3, 50, [[0, 0, 1], [75, 75, 76]]),
        (3, 1, [[0, 25, 50], [25, 50, 75]]),
        (3, 0.4, [[0, 62, 99]] * 2),
    ],
)
def test_fps_takes_the_frames_on_screen(make, plain, count, fps, expected):
    sampler = make_clip_sampler("constant_clips_per_video", 1, 2)
    dataset = make([(plain, {})], sampler, num_frames=count, fps=fps, axes="THWC")
    assert [numbers(sample["video"].byte()) for sample in dataset] == expected


def test_a_folder_of_images_takes_the_same_options(make, plain, tmp_path):
    ffmpeg(f"-i {quote(plain)} -frames:v 30", tmp_path / "%d.png")
    options = {"num_frames": 3, "frame_stride": 2, "axes": "TCHW", "frame_info": True}
    [sample] = make([(tmp_path, {})], make_clip_sampler("uniform", 1), format=AUGMENTED, **options)
    assert (sample["video"].shape, sample["frame_indices"].tolist()) == ((3, 3, 32, 32), [0, 2, 4])


def test_mixed_sample_rates_can_be_batched(make, tiny, tmp_path):
    videos = [(tmp_path / f"{rate}.mp4", {}) for rate in (8000, 22050)]
    for path, _ in videos:
        ffmpeg(f"-i {quote(tiny)} -f lavfi -i sine=d=2:r={path.stem} -c:v copy", path)
    dataset = make(videos, make_clip_sampler("random", 1), num_frames=2, sample_rate=16000)
    [batch] = DataLoader(dataset, batch_size=2)
    assert batch["audio"].shape == (2, 16000)


@pytest.mark.parametrize(
    "sampler",
    [("uniform", 1, 0.2), ("random_multi", 2, 6), ("constant_clips_per_video", 2, 5, 3)],
)
@pytest.mark.parametrize("frame_format", [None, AUGMENTED])
def test_all_of_a_videos_clips_take_one_pass(plain, packets, sampler, frame_format):
    assert list(in_order([(plain, {})], make_clip_sampler(*sampler), format=frame_format))
    assert 0 < sum(packets) <= 100


@pytest.mark.parametrize("num_frames", [None, 4])
def test_overlapping_clips_that_exceed_a_pass_still_decode_once(
    plain, packets, monkeypatch, num_frames
):
    monkeypatch.setattr(passes, "PASS_BYTES", 1)
    options = {"num_frames": num_frames, "frame_info": True, "axes": "THWC", "num_threads": 1}
    samples = list(in_order([(plain, {})], make_clip_sampler("uniform", 1, 0.2), **options))
    assert len(samples) == 16
    for sample in samples:
        assert numbers(sample["video"].byte()) == sample["frame_indices"].tolist()
    assert sum(packets) <= 100


def test_a_batch_is_its_items(entries, packets):
    def drop_some(sample):
        return None if sample["clip_index"] == 2 else sample

    sampler = make_clip_sampler("constant_clips_per_video", 1, 4)
    options = {"num_frames": 3, "format": AUGMENTED, "seed": 3, "num_threads": 3}
    videos = entries("vvvv")
    dataset = ClipDataset(videos, sampler, drop_some, decode_audio=False, **options)
    Path(videos[2][0]).write_text("Broken since it was counted.")
    batch = dataset.__getitems__([13, 0, 1, 9, 3, 2, -1, 0])
    for found, item in zip(batch, [13, 0, 1, 3, -1, 0], strict=True):
        expected = dataset[item]
        assert torch.equal(found.pop("video"), expected.pop("video"))
        assert found == expected
    assert len(dataset.skipped) == 1
    before = len(packets)
    dataset.__getitems__([0, 1, 3])
    assert len(packets) == before + 1


def test_a_subclass_keeps_its_own_items(entries):
    class Labels(ClipDataset):
        def __getitem__(self, item):
            return super().__getitem__(item)["label"]

    [batch] = DataLoader(Labels(entries("vv"), make_clip_sampler("random", 1)), batch_size=2)
    assert batch.tolist() == [0, 1]


def test_bad_options_fail_at_once(make, plain):
    with pytest.raises(ValueError, match="axes must be one of"):
        make([(plain, {})], make_clip_sampler("random", 1), axes="CHW")
    with pytest.raises(ValueError, match="needs a size"):
        RandomResizedCrop(FrameFormat(short_side=5))


def test_a_video_without_an_index_in_the_folder_is_indexed(make, plain, tiny, tmp_path):
    VideoReader(tiny).frame_index.save(tmp_path)
    dataset = make(
        [(tiny, {}), (plain, {})], make_clip_sampler("random", 1), index=tmp_path, scan="quick"
    )
    assert (len(list(dataset)), dataset.skipped) == (2, [])
