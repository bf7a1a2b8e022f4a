"""A process's place among the ranks of a job, or among the workers of a loader."""

from __future__ import annotations

from typing import NamedTuple

import torch


class Seat(NamedTuple):
    """One among `total` ranks, or among `total` workers."""

    number: int = 0
    total: int = 1

    def portion(self, count: int, unit: int = 1) -> int:
        """Its part of `count` things, which are dealt in turn, `unit` at a time."""
        rounds, rest = divmod(count, unit * self.total)
        return rounds * unit + min(max(rest - self.number * unit, 0), unit)


def worker_seat() -> Seat:
    worker = torch.utils.data.get_worker_info()
    return Seat(worker.id, worker.num_workers) if worker else Seat()


def group_seat() -> Seat | None:
    """This process's place in torch's process group, if there is one."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return Seat(torch.distributed.get_rank(), torch.distributed.get_world_size())
    return None
