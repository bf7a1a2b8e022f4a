"""What the loader and the framework around a dataset do with it.

They tell a dataset nothing, and the same dataset may be used with and without them in one program,
so this is read from the call stack. A forked worker has its parent's stack.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple

from torch.utils.data import IterableDataset, default_collate, get_worker_info

from pydecode.data.seats import Seat, group_seat

LOADERS = ("torch.utils.data.", "torchdata.")
ACCELERATE = "accelerate.data_loader"
LIGHTNING_LOOPS = ("lightning.pytorch.loops.", "pytorch_lightning.loops.")


class Caller(NamedTuple):
    # Whether a DataLoader is making or fetching from its iterator.
    is_loader: bool = False
    # The samples that it takes from one worker for a batch.
    batch_size: int | None = None
    shuffles: bool = False
    # Accelerate takes all samples from the dataset, and shares them out among the ranks itself.
    shares_out: bool = False
    # The samples of each step, if it sends them from the first rank. It can send only tensors.
    dispatched: int = 0
    # Lightning's own, which a resumed run does not start at 0.
    epoch: int = 0
    # Lightning validates after `len(loader)` batches, and so never if training yields fewer.
    needs_full_length: bool = False


def _frames(modules: str | tuple[str, ...]) -> Iterator[FrameType]:
    """Those of these modules, innermost first."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if str(frame.f_globals.get("__name__")).startswith(modules):
            yield frame
        frame = frame.f_back


def _loader_object(class_suffix: str) -> Any:
    values = (value for frame in _frames(LOADERS) for value in list(frame.f_locals.values()))
    return next((value for value in values if type(value).__name__.endswith(class_suffix)), None)


def loader_iteration() -> object | None:
    """An object that is new for each iteration of a DataLoader, even in a persistent worker."""
    return _loader_object("DatasetFetcher" if get_worker_info() else "DataLoaderIter")


def goes_straight_to_collation(dataset: object) -> bool:
    """Whether this worker's samples reach `default_collate` unseen by anyone else."""
    fetcher = _loader_object("DatasetFetcher") if get_worker_info() else None
    return bool(fetcher and fetcher.collate_fn is default_collate and fetcher.dataset is dataset)


def _shuffles(sampler: Any) -> bool:
    if "Random" in type(sampler).__name__ or getattr(sampler, "shuffle", None) is True:
        return True
    inner = getattr(sampler, "batch_sampler", getattr(sampler, "sampler", None))
    return inner is not None and _shuffles(inner)


def _lightning_training_epoch() -> int | None:
    """None unless Lightning is fetching batches to train on."""
    frames = list(_frames(LIGHTNING_LOOPS))
    loops = [frame.f_globals["__name__"].rpartition(".")[2] for frame in frames]
    if loops[:1] != ["fetchers"] or "evaluation_loop" in loops or "fit_loop" not in loops:
        return None
    # `current_epoch` is still the one before, when a resumed run makes its first iterator.
    return frames[loops.index("fit_loop")].f_locals["self"].epoch_progress.total.processed


def find_caller() -> Caller:
    sampler = getattr(_loader_object("DataLoaderIter"), "_index_sampler", None)
    batch_size = getattr(sampler, "batch_size", None)
    caller = Caller(sampler is not None, batch_size, _shuffles(sampler))
    if (epoch := _lightning_training_epoch()) is not None:
        caller = caller._replace(epoch=epoch, needs_full_length=True)
    ranks = group_seat() or Seat()
    for frame in _frames(ACCELERATE) if ranks.total > 1 else ():
        loader = frame.f_locals.get("self")
        if isinstance(dataset := getattr(loader, "dataset", None), IterableDataset):
            # Without dispatching, a wrapper takes a batch for every rank and keeps one.
            taken = batch_size and batch_size * getattr(dataset, "num_processes", 1)
            caller = caller._replace(batch_size=taken, shares_out=True)
        if type(loader).__name__ == "DataLoaderDispatcher":
            batches = 1 if getattr(loader, "split_batches", False) else ranks.total
            caller = caller._replace(dispatched=(batch_size or 1) * batches)
    return caller


def is_accelerate_counting() -> bool:
    """Whether Accelerate calls `set_epoch` with its own count, which starts at 0 in every run."""
    return any(frame.f_code.co_name == "__iter__" for frame in _frames(ACCELERATE))
