"""Turning what callers pass as indices into frame numbers, with decord's rules and messages."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode._base.arguments import as_array

FEW = 256


def is_scalar(index: Any) -> bool:
    return not isinstance(index, Iterable | slice) or getattr(index, "ndim", None) == 0


def frame_number(index: Any, count: int) -> int:
    """Negative numbers count from the end."""
    if type(index) is not int:
        if as_array(index).dtype.kind == "b":
            raise TypeError("a frame index must be an integer, not a boolean")
        index = operator.index(index)
    frame: int = index + count if index < 0 else index
    if not 0 <= frame < count:
        raise IndexError(f"Index: {frame} out of bound: {count}")
    return frame


def frame_list(indices: Any, count: int) -> list[int]:
    """`frame_numbers`, flat. For a few plain numbers, NumPy would take most of the time."""
    is_short = type(indices) in (list, range) and 0 < len(indices) <= FEW
    if is_short and set(map(type, indices)) == {int} and 0 <= min(indices) <= max(indices) < count:
        return list(indices)
    return frame_numbers(indices, count).ravel().tolist()


def frame_numbers(indices: Any, count: int) -> NDArray[np.int64]:
    """Keeps the shape of `indices`. Floats are truncated."""
    if isinstance(indices, slice):
        return np.arange(*indices.indices(count), dtype=np.int64)
    if isinstance(indices, range) and len(indices) > 2 * count:
        indices = [indices[0], indices[-1]]  # One is out of range; the rest may not fit in memory.
    array = as_array(indices)
    is_list = isinstance(indices, list | tuple)
    if array.dtype.kind == "b" or (is_list and not {bool, np.bool_}.isdisjoint(map(type, indices))):
        raise TypeError("frame indices must be integers, not booleans: see numpy.flatnonzero")
    if array.dtype.kind == "f":
        if np.isnan(array).any():
            raise ValueError("a frame index is NaN")
        array = np.trunc(array)
    elif array.dtype.kind not in "iu" and not all(isinstance(i, int) for i in array.flat):
        raise TypeError(f"frame indices must be numbers, not {indices!r:.60}")
    if array.size and int(min(array.max(), 2.0**64)) >= count:
        raise IndexError(f"Out of bound indices: {array[array >= count]} ({count} frames)")
    if array.size and int(max(array.min(), -(2.0**64))) < -count:
        raise IndexError(f"Invalid negative indices: {array[array < -count]} ({count} frames)")
    return array.astype(np.int64) % count
