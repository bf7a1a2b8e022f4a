"""Putting an epoch's videos in order, and sharing them out among ranks and workers."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import DistributedSampler, RandomSampler, SequentialSampler

from pydecode.data.randomness import Key, seeded

Order = NDArray[np.int64]


class Seat(NamedTuple):
    """One among `total` ranks, or among `total` workers."""

    number: int = 0
    total: int = 1

    def portion(self, count: int) -> int:
        return len(range(self.number, count, self.total))


def worker_seat() -> Seat:
    worker = torch.utils.data.get_worker_info()
    return Seat(worker.id, worker.num_workers) if worker else Seat()


def group_seat() -> Seat | None:
    """This process's place in torch's process group, if there is one."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return Seat(torch.distributed.get_rank(), torch.distributed.get_world_size())
    return None


class Sharding:
    """A video sampler, and this process's place in the job."""

    def __init__(
        self, make_sampler: Callable[..., Any], videos: Any, distributed: bool | None
    ) -> None:
        if not callable(make_sampler):
            raise TypeError(
                f"video_sampler must be a class, such as RandomSampler; not {make_sampler!r}"
            )
        self.sampler, self.distributed = make_sampler(videos), distributed
        self._rank = Seat()
        self.rank()

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker belongs to no process group, and cannot ask for itself.
        self.rank()
        return vars(self)

    @property
    def sampler_shards(self) -> bool:
        return isinstance(self.sampler, DistributedSampler)

    def rank(self) -> Seat:
        if self.sampler_shards:
            return Seat(self.sampler.rank, self.sampler.num_replicas)
        # Any other sampler may be sharing the videos out already.
        is_plain = type(self.sampler) in (RandomSampler, SequentialSampler)
        wanted = is_plain if self.distributed is None else self.distributed
        if wanted and (seat := group_seat()):
            self._rank = seat
        return self._rank

    def most_per_rank(self) -> int:
        if self.sampler_shards:
            return len(self.sampler)
        return Seat(0, self.rank().total).portion(len(self.sampler))

    def count(self) -> int:
        """How many videos this rank has in an epoch."""
        if not self.sampler_shards:
            return self.rank().portion(len(self.sampler))
        if type(self.sampler).__iter__ is not DistributedSampler.__iter__:
            return len(self.sampler)
        # It pads its list with repeats, at the end.
        return min(self.rank().portion(len(self.sampler.dataset)), len(self.sampler))

    def deal(self, key: Key | None) -> tuple[Order, Order]:
        """The epoch's videos in order, and the places in that order that are this worker's.

        Every worker of every rank must pass the same key.
        """
        with seeded(key):
            order = np.fromiter(islice(self.sampler, len(self.sampler)), np.int64)
        rank, worker = Seat() if self.sampler_shards else self.rank(), worker_seat()
        places = np.arange(len(order))[rank.number :: rank.total][: self.count()]
        return order, np.array_split(places, worker.total)[worker.number]
