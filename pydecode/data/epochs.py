"""Counting a dataset's epochs, alike in all its workers, and what each one seeds."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch.utils.data import get_worker_info

from pydecode.data.randomness import Key
from pydecode.data.seats import worker_seat

MAX_WORKERS = 1024
NOT_CHOSEN = -1


@dataclass
class Epoch:
    number: int
    seed: int | None
    # Stands in for a seed. It is the same in all workers of a loader.
    entropy: int = 0
    # Without a seed, clips come from the global generators, until a checkpoint must repeat them.
    is_saved: bool = False

    @property
    def key(self) -> Key | None:
        if self.seed is not None:
            return self.seed, self.number
        return (self.entropy, self.number) if self.is_saved else None

    def order_key(self, has_ranks: bool) -> Key:
        """What all that share the videos have in common."""
        if self.seed is None and not has_ranks:
            return self.entropy, self.number, "order"
        return self.seed or 0, self.number, "order"


AnyEpoch = TypeVar("AnyEpoch", bound=Epoch)


def read_state(kind: type[AnyEpoch], state: Mapping[str, Any]) -> AnyEpoch:
    try:
        return kind(**copy.deepcopy(state))
    except TypeError as error:
        raise ValueError(f"this is not the state of such a dataset: {error}") from None


class Epochs:
    """Each iteration is the next epoch, unless the program chooses them.

    Workers are copies that may end with their epoch, so the count is in shared memory. Each writes
    only its own column, and so needs no lock.
    """

    def __init__(self, seed: int | None) -> None:
        self._seed = seed
        self._chosen = torch.tensor(NOT_CHOSEN)
        self._is_choice_new = False
        # By worker: its next epoch; and its loader's tag, above the first epoch of that loader.
        self._table = torch.zeros(2, MAX_WORKERS, dtype=torch.int64)
        # In a worker: how many epochs it has begun, and its next.
        self._begun = self._own_next = 0
        self._share()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._share()

    def _share(self) -> None:
        self._chosen.share_memory_()
        self._table.share_memory_()

    @property
    def is_chosen(self) -> bool:
        return int(self._chosen) != NOT_CHOSEN

    def choose(self, number: int) -> None:
        self._chosen.fill_(number)
        self._is_choice_new = True

    def count_on(self) -> None:
        """For a framework that counts epochs: a choice holds for one of them."""
        if self.is_chosen and not self._is_choice_new:
            self._chosen += 1
        self._is_choice_new = False

    def latest(self) -> Epoch:
        """The one that was chosen or begun last."""
        number = self._chosen if self.is_chosen else self._table[0].max() - 1
        return Epoch(max(int(number), 0), self._seed)

    def upcoming(self, least: int = 0) -> Epoch:
        entropy = 0
        if self._seed is None:
            worker = get_worker_info()
            # A persistent worker keeps its seed from one epoch to the next.
            drawn = (worker.seed - worker.id) ^ self._begun if worker else torch.randint(2**62, ())
            entropy = int(drawn)
        return Epoch(self.upcoming_number(least), self._seed, entropy)

    def upcoming_number(self, least: int = 0) -> int:
        """`least` is a framework's count."""
        if self.is_chosen:
            return int(self._chosen)
        if self._begun:
            return self._own_next
        # In this order, since `begin` writes in the other.
        nexts, firsts = (row.copy() for row in self._table.numpy())
        begun = firsts[firsts >> 32 == _loader_tag()] % 2**32
        # Another worker of this loader may have begun the epoch already.
        if get_worker_info() and begun.max(initial=-1) >= nexts[worker_seat().number]:
            return int(begun.max())
        return max(int(nexts.max()), least)

    def begin(self, number: int) -> None:
        (nexts, firsts), seat = self._table.numpy(), worker_seat().number
        if get_worker_info():
            if not self._begun:
                firsts[seat] = _loader_tag() << 32 | number % 2**32
            self._begun, self._own_next = self._begun + 1, number + 1
        nexts[seat] = number + 1

    def rewind(self, number: int) -> None:
        """Forget the epochs so far, and make this the upcoming one."""
        seat, table = worker_seat(), self._table.numpy()
        table[:, seat.number] = number, 0
        if not seat.number:
            table[:, seat.total :] = 0
        self._begun = 0


def _loader_tag() -> int:
    """The same in all workers that one iterator has started."""
    worker = get_worker_info()
    return hash((worker.seed - worker.id, worker.num_workers)) % 2**31 | 1 if worker else -1
