"""Putting a worker's clips together as a batch that the main process can see."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import torch

from pydecode.data.shared_buffers import SharedBuffer, find_buffer

# By address.
_unsent: weakref.WeakValueDictionary[int, SharedBuffer] = weakref.WeakValueDictionary()


class BatchRows:
    """Room for each clip in its batch, so that it is written once.

    It is only for samples that go straight to torch's own collation, since they share the batch's
    memory. If they do not arrive there as foreseen, they are copied as any others are.
    """

    def __init__(self, batch_size: int) -> None:
        self.batch_size, self.position = batch_size, 0
        # By the batch's number: those of its rows that are still to be had.
        self.batches: dict[int, dict[int, Any]] = {}

    def go_to(self, position: int) -> None:
        """So many samples come before the next that is read."""
        self.position, first = position, position // self.batch_size
        self.batches = {number: rows for number, rows in self.batches.items() if number >= first}

    def take(self, shape: tuple[int, ...], dtype: str) -> Any:
        """The next sample's NumPy array, or None."""
        number, place = divmod(self.position, self.batch_size)
        self.position += 1
        if number not in self.batches:
            whole, self.batches[number] = (self.batch_size, *shape), {}
            if buffer := find_buffer(whole, getattr(torch, dtype).itemsize):
                array = buffer.view(whole, dtype)
                self.batches[number], _unsent[array.ctypes.data] = dict(enumerate(array)), buffer
        row = self.batches[number].pop(place, None)
        return row if row is not None and (row.shape, row.dtype) == (shape, dtype) else None


def stack_shared(clips: Sequence[Any]) -> Any:
    """`torch.stack` into shared memory; or None where torch had better see to it."""
    first = clips[0]
    if not all(_is_plain(clip) and clip.shape == first.shape for clip in clips) or any(
        clip.dtype != first.dtype for clip in clips
    ):
        return None
    shape, start = (len(clips), *first.shape), first.data_ptr()
    buffer = _unsent.pop(start, None)
    are_rows = (
        clip.is_contiguous() and clip.data_ptr() == start + at * first.nbytes
        for at, clip in enumerate(clips)
    )
    if not (buffer and all(are_rows)):
        if not (buffer := find_buffer(shape, first.itemsize)):
            return None
        memory = torch.from_numpy(buffer.view((len(clips) * first.nbytes,), "uint8"))
        torch.stack(list(clips), out=memory.view(first.dtype).view(shape))
    with suppress(OSError):
        return buffer.share(shape, first.dtype)
    return None


def _is_plain(clip: Any) -> bool:
    is_dense = type(clip) is torch.Tensor and clip.layout == torch.strided and not clip.is_nested
    return is_dense and clip.is_cpu and not (clip.requires_grad or clip.is_quantized)
