"""A worker's batches: written once, into shared memory that is used again."""

import os
import sys

import pytest
import torch
from torch.utils.data import DataLoader, SequentialSampler, default_collate

from pydecode import FrameFormat
from pydecode.data import (
    ClipDataset,
    LabeledVideoDataset,
    batch_rows,
    make_clip_sampler,
    shared_buffers,
)
from tests.corpus import video

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere torch sees to it")

SAMPLER = make_clip_sampler("uniform", 0.2)
FLOATS = FrameFormat(size=(40, 56), dtype="float32", layout="CHW", mean=0.4, std=0.2)


@pytest.fixture(autouse=True)
def any_size(monkeypatch):
    monkeypatch.setattr(shared_buffers, "MIN_BYTES", 1)


@pytest.fixture
def copies(monkeypatch):
    """Counts the batches of clips that workers have stacked."""
    count, stack = torch.zeros(()).share_memory_(), torch.stack

    def counting(tensors, *arguments, **options):
        count.add_(tensors[0].ndim == 4 and bool(torch.utils.data.get_worker_info()))
        return stack(tensors, *arguments, **options)

    monkeypatch.setattr(batch_rows.torch, "stack", counting)
    return count


def make(kind, paths, **options):
    # More frames than a clip has, so that some are repeats.
    options = {"decode_audio": False, "num_frames": 7, "format": FLOATS, **options}
    ordered = [SequentialSampler] if kind is LabeledVideoDataset else []
    return kind([(path, {}) for path in paths], SAMPLER, *ordered, **options)


def load(dataset, workers=1, **options):
    context = "fork" if workers else None
    return DataLoader(dataset, 3, num_workers=workers, multiprocessing_context=context, **options)


def assert_as_without_workers(dataset, **options):
    batches = [batch["video"] for batch in load(dataset, 0, **options)]
    assert len(batches) > 3
    for found, wanted in zip(load(dataset, **options), batches, strict=True):
        assert found["video"].is_contiguous()
        assert torch.equal(found["video"], wanted)
        found["video"].zero_()


KINDS = pytest.mark.parametrize("kind", [ClipDataset, LabeledVideoDataset])


@KINDS
@pytest.mark.parametrize(
    ("axes", "chosen"),
    [
        ("CTHW", FLOATS),
        ("CTHW", FrameFormat(crop=(31, 45), channels="bgr")),
        ("CTHW", FrameFormat(size=5, channels="gray", dtype="uint16")),
        ("TCHW", FrameFormat(size=33)),
        ("THWC", FLOATS),
    ],
)
def test_clips_are_decoded_straight_into_their_batch(kind, axes, chosen, tiny, copies):
    assert_as_without_workers(make(kind, [tiny] * 2, axes=axes, format=chosen))
    assert copies == 0


@KINDS
def test_black_frames_and_skipped_clips(kind, tiny):
    paths = [tiny, video("h264_key_zeroed"), video("text"), tiny]
    assert_as_without_workers(make(kind, paths, on_error="black"))
    # Without shuffling, a ClipDataset raises for a batch that is lost whole.
    if kind is LabeledVideoDataset:
        assert_as_without_workers(make(kind, paths))


@KINDS
def test_samples_that_others_see_do_not_share_their_batchs_memory(kind, tiny, copies):
    def mix(samples):
        batch = default_collate(samples)
        batch["video"].mul_(2).add_(samples[0]["video"])
        return batch

    assert_as_without_workers(make(kind, [tiny] * 2), collate_fn=mix)
    assert copies == 7
    assert_as_without_workers(make(kind, [tiny] * 2, transform=lambda sample: sample))
    assert copies == 14


def file_of(batch):
    return os.fstat(batch["video"].untyped_storage()._get_shared_fd()).st_ino


@pytest.mark.parametrize("transform", [None, lambda sample: sample], ids=["rows", "copies"])
def test_memory_is_used_again_only_once_it_is_let_go(tiny, transform):
    dataset = make(ClipDataset, [tiny] * 6, transform=transform)
    assert len({file_of(batch) for batch in load(dataset)}) <= 6
    # A view keeps the whole batch.
    kept = [batch["video"][0, 1].numpy() for batch in load(dataset)]
    wanted = [batch["video"][0, 1].numpy() for batch in load(dataset, 0)]
    assert len(kept) == 20
    assert all((one == other).all() for one, other in zip(kept, wanted, strict=True))


def test_without_room_or_file_descriptors_torch_sees_to_it(tiny, monkeypatch, copies):
    monkeypatch.setenv("PYDECODE_MEMORY", "0")
    assert_as_without_workers(make(ClipDataset, [tiny] * 2))
    monkeypatch.delenv("PYDECODE_MEMORY")
    monkeypatch.setattr(shared_buffers, "get_sharing_strategy", lambda: "file_system")
    assert_as_without_workers(make(ClipDataset, [tiny] * 2))
    assert copies == 14
