"""What pydecode adds to torch's default collation of its samples."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils.data import get_worker_info
from torch.utils.data._utils.collate import collate, default_collate_fn_map

from pydecode.data.batch_rows import stack_shared
from pydecode.data.skips import logger


class WorkerSample(dict[str, Any]):
    """A worker stacks the frames of such samples in shared memory that it has used before."""


class PaddedSample(WorkerSample):
    """In a batch, its sound gets silence up to the length of the longest."""


class DispatchedSample(PaddedSample):
    """Its batch also loses all text, which Accelerate's dispatcher cannot send.

    The sample keeps its text, since a collate function may tokenise it.
    """


def for_collation(sample: Any, is_dispatched: bool) -> Any:
    if type(sample) is not dict:
        return sample
    if is_dispatched:
        return DispatchedSample(sample)
    if "has_audio" in sample:
        return PaddedSample(sample)
    return WorkerSample(sample) if get_worker_info() else sample


def padded(sound: Any, length: int) -> Any:
    return torch.nn.functional.pad(sound, (0, length - len(sound)))


def _of_one_length(sounds: Sequence[Any]) -> Sequence[Any]:
    if all(isinstance(sound, list) for sound in sounds):
        by_clip = map(_of_one_length, zip(*sounds, strict=True))
        return [list(clips) for clips in zip(*by_clip, strict=True)]
    # A transform may have made something else of the sound.
    if not all(torch.is_tensor(sound) and sound.ndim == 1 for sound in sounds):
        return sounds
    length = max(map(len, sounds))
    return [sound if len(sound) == length else padded(sound, length) for sound in sounds]


def _holds_text(value: Any) -> bool:
    if isinstance(value, Mapping | list | tuple):
        return any(map(_holds_text, value.values() if isinstance(value, Mapping) else value))
    return isinstance(value, str | bytes)


# Those that this process has warned of, or need no warning.
_dropped_keys = {"video_name"}


def _collate(samples: Sequence[WorkerSample], *, collate_fn_map: Any = None) -> dict[str, Any]:
    columns: dict[str, Sequence[Any]] = {key: [s[key] for s in samples] for key in samples[0]}
    if "audio" in columns and isinstance(samples[0], PaddedSample):
        columns["audio"] = _of_one_length(columns["audio"])
    if isinstance(samples[0], DispatchedSample):
        for key in [key for key, values in columns.items() if _holds_text(values)]:
            del columns[key]
            if key not in _dropped_keys:
                _dropped_keys.add(key)
                logger.warning(
                    "Accelerate cannot dispatch text, so batches lack %r. Tokenise it in the"
                    " transform or the collate function, or set dispatch_batches=False.",
                    key,
                )
    is_torchs = collate_fn_map is default_collate_fn_map and get_worker_info()

    def collated(key: str, values: Sequence[Any]) -> Any:
        shared = stack_shared(values) if key == "video" and is_torchs else None
        return collate(values, collate_fn_map=collate_fn_map) if shared is None else shared

    return {key: collated(key, values) for key, values in columns.items()}


# The way that torch documents for extending `default_collate`.
default_collate_fn_map[WorkerSample] = _collate
