"""Putting an epoch's videos in order, and sharing them out among ranks and workers."""

from __future__ import annotations

import copy
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch.utils.data import DistributedSampler, RandomSampler, SequentialSampler

from pydecode.data.randomness import Key, seeded
from pydecode.data.seats import Seat, group_seat

Integers = NDArray[np.int64]

ALL_CLIPS = 2**31


class Sharding:
    """A video sampler, and this process's place in the job."""

    # The epoch that the sampler was last given from here.
    _told = 0

    def __init__(
        self, make_sampler: Callable[..., Any], videos: Any, distributed: bool | None
    ) -> None:
        if not callable(make_sampler):
            raise TypeError(
                f"video_sampler must be a class, such as RandomSampler; not {make_sampler!r}"
            )
        self.sampler, self.distributed = make_sampler(videos), distributed
        self._rank = Seat()
        self.group()

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker belongs to no process group, and cannot ask for itself.
        self.group()
        return vars(self)

    def group(self) -> Seat:
        self._rank = group_seat() or self._rank
        return self._rank

    @property
    def _has_stock_ranks(self) -> bool:
        return getattr(type(self.sampler), "__iter__", None) is DistributedSampler.__iter__

    def rank(self) -> Seat:
        """Among the ranks that share `order` out."""
        if self._has_stock_ranks:
            return Seat(self.sampler.rank, self.sampler.num_replicas)
        if isinstance(self.sampler, DistributedSampler):
            return Seat()
        # Any other sampler may be sharing the videos out already.
        is_plain = type(self.sampler) in (RandomSampler, SequentialSampler)
        wanted = is_plain if self.distributed is None else self.distributed
        return self.group() if wanted else Seat()

    def __len__(self) -> int:
        """That of `order`."""
        if self._has_stock_ranks:
            return min(len(self.sampler.dataset), self.sampler.total_size)
        return len(self.sampler)

    def set_epoch(self, number: int, is_chosen: bool) -> None:
        # Programs written for pytorchvideo set the sampler's epoch themselves.
        is_ours = is_chosen or getattr(self.sampler, "epoch", 0) in (0, self._told)
        if is_ours and hasattr(self.sampler, "set_epoch"):
            self.sampler.set_epoch(number)
            self._told = number

    def order(self, key: Key) -> Integers:
        """The epoch's videos, for all ranks. Every worker of every rank must pass the same key."""
        sampler = self.sampler
        if self._has_stock_ranks:
            sampler = copy.copy(sampler)
            sampler.rank, sampler.num_replicas = 0, 1
            sampler.num_samples = sampler.total_size = len(self)
        with seeded(key):
            return np.fromiter(islice(sampler, len(self)), np.int64)


def deal_videos(turns: Integers, worker: Seat) -> Integers:
    """As `deal_clips`, where the videos' numbers of clips are not known."""
    own = np.array_split(turns, worker.total)[worker.number]
    return np.stack([own, np.zeros_like(own), np.full_like(own, ALL_CLIPS, np.int64)], axis=1)


def deal_clips(
    turns: Integers, counts: Integers, clips: range, due: int, worker: Seat, batch_size: int
) -> Integers:
    """A worker's parts of the videos at `turns`: rows of a turn, a first clip and a stop.

    `clips` are the rank's, numbered through all these videos, and it yields `due` samples. Workers
    get whole batches, so that only the epoch's last is short, and `len(loader)` is true.
    """
    seats = [Seat(number, worker.total) for number in range(worker.number + 1)]
    sizes = [s.portion(due, batch_size) + s.portion(max(len(clips) - due, 0)) for s in seats]
    own = clips[sum(sizes[:-1]) : sum(sizes)]
    before = np.cumsum(counts, dtype=np.int64) - counts
    firsts, stops = np.maximum(own.start - before, 0), np.minimum(own.stop - before, counts)
    return np.stack([turns, firsts, stops], axis=1)[firsts < stops]
