import pytest
import torch
from torch.utils.data import DataLoader, DistributedSampler, SequentialSampler, SubsetRandomSampler

from pydecode import FrameFormat
from pydecode.data import ClipDataset, LabeledVideoDataset, make_clip_sampler
from tests.data.samples import summary

RANDOM = make_clip_sampler("random", 0.2)
SECONDS = make_clip_sampler("uniform", 1)


@pytest.mark.parametrize(
    "sampler", [SECONDS, make_clip_sampler("constant_clips_per_video", 1, 3, 2)]
)
def test_items_are_the_iterable_datasets_samples(tiny, plain, sampler):
    videos = [(tiny, {"label": 0}), (plain, {"label": 1})]
    items = list(ClipDataset(videos, sampler, num_frames=2))
    samples = list(LabeledVideoDataset(videos, sampler, SequentialSampler, num_frames=2))
    assert len(items) == len(samples) >= 6
    for item, sample in zip(items, samples, strict=True):
        assert torch.equal(item.pop("video"), sample.pop("video"))
        assert torch.equal(item.pop("audio"), sample.pop("audio"))
        assert item == sample


def test_random_clips_open_no_video():
    clips = ClipDataset([("absent.mp4", {})] * 3, RANDOM)
    assert (len(clips), clips.skipped) == (3, [])


def test_counting_leaves_out_broken_videos(entries):
    videos = entries("vxv")
    clips = ClipDataset(videos, SECONDS, summary)
    assert list(clips) == [(0, 0), (0, 25), (2, 0), (2, 25)]
    assert clips[-1] == (2, 25)
    assert clips.skipped == [videos[1][0]]


def indices(clips, **options):
    return [batch["video_index"].tolist() for batch in DataLoader(clips, **options)]


def test_the_next_video_stands_in_for_a_broken_one_in_a_loader_that_shuffles(entries, caplog):
    videos = entries("vxvx")
    clips = ClipDataset(videos, RANDOM)
    assert sorted(indices(clips, shuffle=True)) == [[0], [0], [2], [2]]
    assert clips.skipped == [videos[1][0], videos[3][0]]
    assert videos[1][0] in caplog.text
    shuffled = DistributedSampler(clips, num_replicas=1, rank=0)
    assert sorted(*indices(clips, batch_size=4, sampler=shuffled, num_workers=1)) == [0, 0, 2, 2]


def test_an_evaluation_counts_no_video_twice(entries):
    class Subclass(ClipDataset):
        def __getitem__(self, item):
            return super().__getitem__(item)

    videos = entries("vxvx")
    for clips in (ClipDataset(videos, RANDOM), Subclass(videos, RANDOM)):
        assert [sample["video_index"] for sample in clips] == [0, 2]
        assert indices(clips, batch_size=2) == [[0], [2]]
        in_order = DistributedSampler(clips, num_replicas=1, rank=0, shuffle=False)
        assert indices(clips, batch_size=4, sampler=in_order) == [[0, 2]]
        with pytest.raises(RuntimeError, match=r"item 1, of .*1\.mp4, gives no sample: Error"):
            indices(clips)
    views = ClipDataset(videos, make_clip_sampler("constant_clips_per_video", 1, 1, 2))
    assert indices(views) == [[0], [0], [2], [2]]


@pytest.mark.parametrize("sampler", [RANDOM, SECONDS])
@pytest.mark.parametrize(
    ("pattern", "text"), [("x" * 10 + "v", "after 10 retries"), ("xx", "gives a")]
)
def test_too_many_broken_videos_raise(entries, sampler, pattern, text):
    first = SubsetRandomSampler([0])
    with pytest.raises(RuntimeError, match=text):
        indices(ClipDataset(entries(pattern), sampler), sampler=first)


def test_a_seed_fixes_each_item_until_the_next_epoch(entries):
    clips = ClipDataset(entries("v" * 6), RANDOM, summary, seed=5, num_frames=1)
    first = list(clips)
    assert [clips[i] for i in reversed(range(6))] == first[::-1]
    assert len({frame for _, frame in first}) > 2
    clips.set_epoch(1)
    assert list(clips) != first


def test_batches_collate(entries):
    small = FrameFormat(short_side=32, crop=32, dtype="float32", layout="CHW")
    clips = ClipDataset(entries("vvv"), RANDOM, num_frames=4, format=small)
    [batch] = DataLoader(clips, batch_size=3, num_workers=1)
    assert batch["video"].shape == (3, 3, 4, 32, 32)
    assert 0.5 < batch["video"].max() <= 1
    assert batch["label"].tolist() == [0, 1, 2]
