"""Epochs differ by themselves, and a checkpoint goes on where it was made."""

import io
import random
from functools import partial
from itertools import islice

import pytest
import torch
from torch.utils.data import DataLoader, DistributedSampler, SequentialSampler

from pydecode.data import ClipDataset, LabeledVideoDataset, make_clip_sampler, passes
from tests.data.samples import summary

RANDOM = make_clip_sampler("random", 0.2)
THRICE = make_clip_sampler("constant_clips_per_video", 0.2, 3)
UNIFORM = make_clip_sampler("uniform", 0.6)
KINDS = [LabeledVideoDataset, ClipDataset]
LOADERS = [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}]

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def noisy(sample):
    return *summary(sample), random.random()


def make(kind, videos, sampler=RANDOM, **options):
    options = {"seed": 0, "transform": noisy, **options}
    return kind(videos, sampler, decode_audio=False, num_frames=1, **options)


def saved(state):
    """Through a file, as `torch.load` takes it by default."""
    torch.save(state, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@pytest.fixture
def stateful():
    loaders = pytest.importorskip("torchdata.stateful_dataloader")
    return partial(loaders.StatefulDataLoader, batch_size=2, collate_fn=list)


@pytest.mark.parametrize("options", LOADERS)
@pytest.mark.parametrize("kind", KINDS)
def test_each_iteration_is_the_next_epoch(entries, kind, options):
    videos, chosen = entries("vvvv"), []
    for epoch in range(3):
        (dataset := make(kind, videos)).set_epoch(epoch)
        chosen.append(sorted(dataset))
    assert len({sample for epoch in chosen for sample in epoch}) == 12
    loader = DataLoader(make(kind, videos), None, collate_fn=tuple, **options)
    assert sorted(loader) == chosen[0]
    # As when a framework limits the batches.
    assert next(iter(loader)) in chosen[1]
    assert sorted(loader) == chosen[2]
    loader.dataset.set_epoch(1)
    assert sorted(loader) == chosen[1]


@pytest.mark.parametrize("kind", KINDS)
def test_the_count_goes_on_whatever_the_workers_and_their_seeds(entries, kind):
    dataset, alone = (make(kind, entries("vvv")) for _ in range(2))
    for workers in (2, 2, 0, 3):
        torch.manual_seed(0)
        loader = DataLoader(dataset, None, collate_fn=tuple, num_workers=workers)
        assert sorted(loader) == sorted(alone)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"seed": None},
        {"sampler": UNIFORM, "seed": None},
        {"sampler": THRICE, "samples_per_rank": 14},
        {"sampler": THRICE, "transform": lambda s: noisy(s) if s["clip_index"] != 1 else None},
    ],
)
def test_the_dataset_goes_on_from_any_sample(entries, options):
    videos = entries("vxvv")
    dataset, states, samples = make(LabeledVideoDataset, videos, **options), [], []
    next(dataset)
    iter(dataset)
    states.append(saved(dataset.state_dict()))
    for sample in dataset:
        samples.append(sample)
        states.append(saved(dataset.state_dict()))
    assert len(samples) >= 3
    for done, state in enumerate(states):
        (resumed := make(LabeledVideoDataset, videos, **options)).load_state_dict(state)
        assert list(resumed) == samples[done:]


def test_resuming_decodes_only_what_is_left(entries, packets, monkeypatch):
    monkeypatch.setattr(passes, "PASS_BYTES", 1)
    videos = entries("v" * 6)
    dataset = make(LabeledVideoDataset, videos, UNIFORM, video_sampler=SequentialSampler)
    list(islice(dataset, 17))
    dataset.load_state_dict(dataset.state_dict())
    before = sum(packets)
    # A keyframe.
    assert [sample[:2] for sample in dataset] == [(5, 30)]
    assert sum(packets) == before + 1


@pytest.mark.parametrize("sampler", [RANDOM, UNIFORM])
def test_one_ranks_state_resumes_another(entries, sampler):
    def rank(number):
        share = partial(DistributedSampler, num_replicas=2, rank=number, shuffle=False)
        return make(LabeledVideoDataset, videos, sampler, video_sampler=share)

    videos = entries("xvvvvxvvvv")
    for saving, resuming in (0, 1), (1, 0):
        list(islice(first := rank(saving), 2))
        (resumed := rank(resuming)).load_state_dict(first.state_dict())
        assert list(resumed) == list(rank(resuming))[2:]


def test_a_state_that_does_not_fit_is_refused(entries):
    next(dataset := make(LabeledVideoDataset, entries("vv")))
    (longer := make(LabeledVideoDataset, entries("vvv"))).load_state_dict(dataset.state_dict())
    with pytest.raises(ValueError, match="with 2 videos, and there are now 3"):
        next(longer)
    with pytest.raises(ValueError, match="not the state of such a dataset"):
        longer.load_state_dict({"step": 3})


@pytest.mark.parametrize("options", LOADERS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_stateful_loader_resumes_within_and_between_epochs(entries, stateful, kind, options):
    videos = entries("vvvxv")
    loader = stateful(make(kind, videos, THRICE), **options)
    list(loader)
    batches = iter(loader)
    list(islice(batches, 3))
    within, rest = saved(loader.state_dict()), list(batches)
    between, following = saved(loader.state_dict()), list(loader)
    assert (sum(map(len, rest)) >= 6, sum(map(len, following))) == (True, 12)
    for state, epochs in (within, [rest, following]), (between, [following]):
        (loader := stateful(make(kind, videos, THRICE), **options)).load_state_dict(state)
        assert [list(loader) for _ in epochs] == epochs


@pytest.mark.parametrize("options", LOADERS[:2])
@pytest.mark.parametrize("kind", KINDS)
def test_a_stateful_loader_resumes_without_a_seed(entries, stateful, kind, options):
    videos = entries("v" * 9)
    batches = iter(loader := stateful(make(kind, videos, seed=None), **options))
    first, state = next(batches), saved(loader.state_dict())
    (loader := stateful(make(kind, videos, seed=None), **options)).load_state_dict(state)
    assert (rest := list(loader)) == list(batches)
    assert sorted(sample[0] for batch in [first, *rest] for sample in batch) == list(range(9))
