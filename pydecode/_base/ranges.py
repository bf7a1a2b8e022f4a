"""Asking for ranges of bytes in few requests. Pure."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Protocol

# Start and stop.
Range = tuple[int, int]

# Fetching this much for nothing costs less than another request.
GAP_BYTES = 65536


class Readable(Protocol):
    """A storage, for modules that stand below the extensions."""

    @property
    def size(self) -> int: ...

    def read(self, offset: int, count: int) -> bytes: ...


def merge(ranges: Iterable[Range], longest: float = math.inf) -> list[Range]:
    """Join each range to the one before, if it starts within it or soon after."""
    merged: list[Range] = []
    for start, stop in ranges:
        is_near = merged and merged[-1][0] <= start <= merged[-1][1] + GAP_BYTES
        if is_near and stop - merged[-1][0] <= longest:
            merged[-1] = merged[-1][0], max(merged[-1][1], stop)
        elif start < stop:
            merged.append((start, stop))
    return merged


def first_bytes(ranges: Iterable[Range], count: int) -> Iterator[Range]:
    for start, stop in ranges:
        if count > 0:
            yield start, min(stop, start + count)
        count -= stop - start
