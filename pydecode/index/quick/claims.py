"""A quick index's tables: what the sample table claims, until packets' headers prove it. Pure."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pydecode._base.lazy import lazy
from pydecode.index.table import UNBOUNDED, Places, Table


@dataclass(frozen=True, eq=False)
class SampleTable:
    """Per row. It is fixed at open, and so are the frames' numbers."""

    position: NDArray[np.int64]
    size: NDArray[np.int32]
    key: NDArray[np.bool_]
    # Whether an edit leaves it out.
    hidden: NDArray[np.bool_]
    # Its place in the order of time, hidden rows included.
    rank: NDArray[np.int32]


class Claims:
    """`places` and `table` are corrected in place, by the one reader that owns them."""

    def __init__(self, samples: SampleTable, has_slots: bool) -> None:
        self.samples = samples
        count, rank = len(samples.rank), samples.rank
        # Per row: whether it is proven, with all rows from its entry point on.
        self.proven = np.zeros(count, bool)
        self.false_keys = 0
        unknown = np.zeros(count, np.int64), np.zeros(count, np.int16)
        fingerprint = np.zeros(count, np.uint32)
        self.places = Places(samples.position, *unknown, samples.size, fingerprint, samples.key)

        row, frame = np.zeros(count, np.int32), rank
        row[rank] = np.arange(count, dtype=np.int32)
        if samples.hidden.any():
            row, frame = row[~samples.hidden[row]], np.full(count, -1, np.int32)
            frame[row] = np.arange(len(row))
        keys = np.flatnonzero(samples.key).astype(np.int32)
        lengths = np.diff(keys, append=count)
        entry = np.repeat(keys, lengths)
        # A picture that is shown before its keyframe may need the GOP before.
        leading = np.flatnonzero(rank < np.repeat(rank[keys], lengths))
        entry[leading] = keys[np.maximum(np.searchsorted(keys, entry[leading]) - 1, 0)]
        self.table = Table(
            entry=entry,
            frame=frame,
            lifetime=np.full(count, UNBOUNDED, np.uint8),
            state=np.zeros(count, np.int32),
            # No decoder goes on into a GOP until the join is proven.
            barrier=samples.key.copy(),
            first_field=np.zeros(count, bool),
            side_data=np.zeros(count, bool),
            reads=np.zeros(count * has_slots, np.uint64),
            writes=np.zeros(count * has_slots, np.uint64),
            row=row,
        )

    @lazy
    def cuts(self) -> NDArray[np.int64]:
        """The rows that are shown, with all later ones, after all earlier ones; and the end."""
        rank = self.samples.rank
        return np.flatnonzero(np.maximum.accumulate(rank) == np.arange(len(rank), dtype="i4")) + 1

    def give_up_key(self, row: int) -> None:
        entry = self.table.entry
        rows = np.flatnonzero(entry[row:] == row) + row
        entry[rows], self.table.barrier[row] = entry[row - 1], False
        self.table.revise(int(entry[row]), int(rows[-1]) + 1)
        self.false_keys += 1
