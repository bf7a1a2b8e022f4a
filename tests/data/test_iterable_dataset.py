import pickle
import random
from functools import partial

import pytest
import torch
from torch.utils.data import DataLoader, DistributedSampler, SequentialSampler

from pydecode import FrameFormat, PydecodeError, data, gpu
from pydecode.data import EncodedVideoDataset, LabeledVideoDataset, make_clip_sampler
from tests.corpus import video
from tests.data.samples import shown, summary
from tests.remote.server import Server

RANDOM = make_clip_sampler("random", 0.2)
SECONDS = make_clip_sampler("uniform", 1)

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def dataset(videos, sampler=RANDOM, **options):
    options = {"transform": summary, "num_frames": 1, "decode_audio": False, **options}
    return LabeledVideoDataset(videos, sampler, **options)


def loader(samples, workers, **options):
    return DataLoader(samples, None, num_workers=workers, collate_fn=tuple, **options)


def indices(samples):
    return [index for index, _ in samples]


def test_samples_have_the_contracts_keys(plain):
    samples = list(LabeledVideoDataset([(plain, {"label": 7, "note": "x"})], SECONDS))
    assert [shown(sample.pop("video")) for sample in samples] == [
        list(range(start, start + 25)) for start in (0, 25, 50, 75)
    ]
    common = {"video_name": plain.name, "video_index": 0, "aug_index": 0, "label": 7, "note": "x"}
    assert samples == [{**common, "clip_index": number} for number in range(4)]


def test_both_generations_of_names(tiny, tmp_path):
    (listing := tmp_path / "list.txt").write_text(f"{tiny.name} 5\n{tiny.name} 6\n")
    arguments = listing, RANDOM, SequentialSampler, None, str(tiny.parent), False, "torchvision"
    old = data.labeled_encoded_video_dataset(*arguments, num_frames=2)
    assert isinstance(old, EncodedVideoDataset)
    assert old.num_videos() == 2
    for make in (data.labeled_video_dataset, data.Kinetics, data.Ucf101):
        new = make(*arguments, num_frames=2)
        assert new.num_videos == 2
        assert isinstance(new.video_sampler, SequentialSampler)
        for samples in (old, new):
            assert [(s["label"], s["video"].shape[1]) for s in samples] == [(5, 2), (6, 2)]
    assert len(new) == len(old) == 2


def test_it_is_its_own_iterator_and_pickles_in_mid_epoch(entries):
    samples = dataset(entries("vv"), SECONDS, video_sampler=SequentialSampler)
    assert [next(samples), next(samples), next(samples)] == [(0, 0), (0, 25), (1, 0)]
    assert next(pickle.loads(pickle.dumps(samples))) == (0, 0)
    assert list(samples) == [(0, 0), (0, 25), (1, 0), (1, 25)]


def test_two_datasets_may_share_a_clip_sampler(entries):
    sampler, videos = make_clip_sampler("constant_clips_per_video", 1, 2), entries("v")
    first, second = dataset(videos, sampler), dataset(videos, sampler)
    assert [next(first), next(second), next(first)] == [(0, 0), (0, 0), (0, 25)]


def test_augmentations_share_no_memory(tiny):
    def spoil(sample):
        result = sample["aug_index"], summary(sample)[1]
        sample["video"].zero_()
        return result

    sampler = make_clip_sampler("constant_clips_per_video", 1, 2, 2)
    samples = dataset([(tiny, {})], sampler, transform=spoil)
    assert list(samples) == [(0, 0), (1, 0), (0, 25), (1, 25)]


def test_random_multi_gives_a_list_of_clips(tiny):
    [sample] = LabeledVideoDataset([(tiny, None)], make_clip_sampler("random_multi", 0.2, 3))
    assert [clip.shape for clip in sample["video"]] == [(3, 5, 64, 80)] * 3
    assert sample["clip_index"] == [0, 0, 0]
    assert "audio" not in sample


def test_a_transform_may_drop_any_number_of_samples(entries):
    samples = dataset(entries("v" * 12), transform=lambda s: s if s["label"] == 11 else None)
    assert [sample["label"] for sample in samples] == [11]
    assert samples.skipped == []


def test_an_error_in_the_transform_does_not_end_the_epoch(entries):
    samples = dataset(
        entries("vv"), video_sampler=SequentialSampler, transform=lambda s: 1 / s["label"]
    )
    with pytest.raises(ZeroDivisionError):
        next(samples)
    assert next(samples) == 1


class Shuffler:
    """Draws from a generator that each worker seeds differently."""

    def __init__(self, videos):
        self.count = len(videos)

    def __len__(self):
        return self.count

    def __iter__(self):
        return iter(random.sample(range(self.count), self.count))


@pytest.mark.parametrize(
    ("count", "workers", "options"),
    [(11, 0, {}), (11, 2, {}), (2, 3, {}), (11, 2, {"video_sampler": Shuffler})],
)
def test_each_video_comes_once_whatever_the_workers(entries, count, workers, options):
    samples = dataset(entries("v" * count), **options)
    assert sorted(indices(loader(samples, workers))) == list(range(count))


def test_persistent_workers_shuffle_each_epoch_anew(entries):
    epochs = loader(dataset(entries("v" * 14)), 2, persistent_workers=True)
    first, second = indices(epochs), indices(epochs)
    assert first != second
    assert sorted(first) == sorted(second) == list(range(14))


def noisy(sample):
    return *summary(sample), random.random(), torch.rand(1).item()


def test_the_seed_and_the_epoch_decide_everything(entries):
    videos = entries("v" * 8)
    samples = dataset(videos, seed=1, transform=noisy)
    epochs = loader(samples, 2, persistent_workers=True)
    states = random.getstate(), torch.get_rng_state()
    first = list(samples)
    assert random.getstate() == states[0]
    assert torch.equal(torch.get_rng_state(), states[1])
    assert all(len(set(column)) > 3 for column in zip(*first, strict=True))
    samples.set_epoch(0)
    assert list(samples) == first
    assert sorted(epochs) == sorted(first)
    samples.set_epoch(1)
    second = list(samples)
    assert sorted(epochs) == sorted(second)
    for other in (second, list(dataset(videos, seed=2, transform=noisy))):
        assert [s[0] for s in other] != [s[0] for s in first]
        assert {s[:2] for s in other} != {s[:2] for s in first}


def rank_of(videos, rank, **options):
    sampler = partial(DistributedSampler, num_replicas=3, rank=rank)
    return dataset(videos, video_sampler=sampler, **options)


def test_ranks_that_may_be_uneven_repeat_no_video(entries):
    videos = entries("v" * 7)
    ranks = [rank_of(videos, rank, distributed=True) for rank in range(3)]
    assert [samples.num_videos for samples in ranks] == [3, 2, 2]
    epochs = []
    for epoch in range(2):
        for samples in ranks:
            samples.set_epoch(epoch)
        epochs.append([index for samples in ranks for index in indices(samples)])
        assert sorted(epochs[-1]) == list(range(7))
    assert epochs[0] != epochs[1]


def test_a_program_may_set_its_samplers_epoch(entries):
    videos = entries("v" * 9)
    ours, theirs = rank_of(videos, 1), DistributedSampler(videos, 3, 1)
    for epoch in (5, 2):
        ours.video_sampler.set_epoch(epoch)
        theirs.set_epoch(epoch)
        assert indices(ours) == list(theirs)


@pytest.mark.parametrize(("sampler", "each", "clips"), [(RANDOM, 3, 6), (SECONDS, 5, 14)])
def test_ranks_are_even_by_default_and_mark_their_repeats(entries, plain, sampler, each, clips):
    videos = [*entries("vvxvvv"), (plain, {})]
    ranks = [list(rank_of(videos, rank, sampler=sampler, transform=None)) for rank in range(3)]
    assert [len(samples) for samples in ranks] == [each] * 3
    firsts = [(s["video_index"], s["clip_index"]) for r in ranks for s in r if not s["is_repeat"]]
    assert len(firsts) == len(set(firsts)) == clips


@pytest.mark.parametrize(("workers", "batch_size"), [(2, 4), (3, 5)])
def test_a_loader_has_as_many_batches_as_its_length_says(entries, workers, batch_size):
    samples = dataset(entries("v" * 7), make_clip_sampler("constant_clips_per_video", 1, 2))
    batches = DataLoader(samples, batch_size, num_workers=workers, collate_fn=list)
    found = list(batches)
    assert (len(samples), len(found)) == (14, len(batches))
    assert {len(batch) for batch in found[:-1]} == {batch_size}
    expected = [(index, frame) for index in range(7) for frame in (0, 25)]
    assert sorted(sample for batch in found for sample in batch) == expected


def test_the_length_is_given_only_where_no_video_need_be_opened():
    videos = [("unopened.mp4", {})] * 7
    assert (len(rank_of(videos, 2)), len(rank_of(videos, 2, distributed=True))) == (3, 2)
    assert len(dataset(videos, SECONDS, samples_per_rank=9)) == 9
    unknown = dataset(videos, SECONDS)
    assert unknown
    with pytest.raises(TypeError, match="UniformClipSampler, the dataset has no len"):
        len(unknown)


def test_the_dataset_names_its_classes(tmp_path):
    (listing := tmp_path / "list.txt").write_text("a.mp4 run\nb.mp4 dive")
    assert data.Kinetics(listing, RANDOM).class_to_idx == {"dive": 0, "run": 1}
    assert dataset([("a.mp4", {})]).class_to_idx == {}


@pytest.mark.parametrize(("asked", "expected"), [("auto", 6), (1, 1), (20, 20)])
def test_ranks_yield_equal_numbers_despite_broken_videos(entries, asked, expected):
    videos, sampler = entries("vvxvvxv"), make_clip_sampler("constant_clips_per_video", 1, 2)
    ranks = [rank_of(videos, rank, sampler=sampler, samples_per_rank=asked) for rank in range(3)]
    assert [len(list(samples)) for samples in ranks] == [expected] * 3


def test_auto_leaves_no_clip_out(entries):
    sampler = make_clip_sampler("constant_clips_per_video", 1, 2)
    samples = dataset(entries("vvv"), sampler, samples_per_rank="auto")
    assert sorted(loader(samples, 2)) == [(i, frame) for i in range(3) for frame in (0, 25)]


def test_a_number_of_samples_that_cannot_be_met_raises(entries):
    with pytest.raises(RuntimeError, match="none of 2 videos gives a sample"):
        list(dataset(entries("vv"), samples_per_rank=1, transform=lambda sample: None))


def test_broken_videos_are_skipped_logged_and_counted(entries, caplog, tmp_path):
    videos = [*entries("x" * 9 + "v" + "x" * 8), (str(tmp_path / "absent.mp4"), {})]
    samples = dataset(videos, video_sampler=SequentialSampler)
    assert indices(samples) == [9]
    assert samples.skipped == [path for path, _ in videos[:9] + videos[10:]]
    assert len(caplog.records) == 18
    assert "absent.mp4: No such file" in caplog.messages[-1]


def test_workers_report_their_skips(entries):
    videos = entries("xvvx")
    samples = dataset(videos)
    assert sorted(indices(loader(samples, 2))) == [1, 2]
    assert samples.skipped == [videos[0][0], videos[3][0]]


def test_ten_broken_videos_in_a_row_raise(entries):
    with pytest.raises(RuntimeError, match=r"after 10 retries.*/10\.mp4: Error reading"):
        list(dataset(entries("v" + "x" * 10 + "v"), video_sampler=SequentialSampler))


def test_damage_costs_only_the_clips_that_it_touches(caplog):
    path, sampler = video("h264_key_zeroed"), make_clip_sampler("uniform", 0.08)
    samples = dataset([(path, {})], sampler)
    assert [frame for _, frame in samples] == [*range(0, 24, 2), *range(48, 100, 2)]
    assert samples.skipped == [path]
    assert "Error reading frame 24" in caplog.text
    assert len(list(dataset([(path, {})], sampler, on_error="repeat"))) == 50


def test_urls_are_read_and_their_tokens_kept_out_of_the_log(tiny, caplog, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server() as server:
        urls = server.put(tiny, "a.mp4"), f"{server.root}/absent.mp4"
        videos = [(f"{url}?token=SECRET", {}) for url in urls]
        assert [s["video_name"] for s in LabeledVideoDataset(videos, RANDOM)] == ["a.mp4"]
    assert "absent.mp4" in caplog.text
    assert "SECRET" not in caplog.text


def test_a_missing_gpu_is_not_taken_for_broken_videos(tiny):
    samples = dataset([(tiny, {})], ctx=gpu(99))
    with pytest.raises(PydecodeError, match=r"GPU|CUDA"):
        next(samples)
    assert samples.skipped == []


def test_a_format_that_does_not_fit_names_the_video(tiny):
    with pytest.raises(ValueError, match=r"tiny\.mp4: crop 224 does not fit"):
        next(dataset([(tiny, {})], format=FrameFormat(crop=224)))


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"num_frame": 8}, TypeError, "unexpected keyword argument 'num_frame'"),
        ({"num_frames": 0}, ValueError, "num_frames must be positive"),
        ({"fps": 0}, ValueError, "fps must be positive"),
        ({"fps": 5, "frame_stride": 2}, ValueError, "one of fps and frame_stride"),
        ({"ctx": "tpu"}, ValueError, "ctx must be"),
        ({"sampler": "random"}, TypeError, "make_clip_sampler"),
        ({"video_sampler": SequentialSampler([0])}, TypeError, "must be a class"),
        ({"sampler": SECONDS, "samples_per_rank": "auto"}, ValueError, "use ClipDataset"),
        ({"decode_video": False}, ValueError, "one of decode_audio and decode_video"),
    ],
)
def test_bad_arguments_fail_at_once(options, error, text):
    with pytest.raises(error, match=text):
        dataset([("unopened.mp4", {})], **options)
