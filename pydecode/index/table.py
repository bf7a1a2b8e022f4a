"""The index's tables. A row is a packet, in decode order; frames are numbered in display order."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode._base.lazy import lazy
from pydecode.index.av1_references import depends_on_first

# In `Table.entry`: the row's picture cannot be had, and a decoder's complaints about it are void.
LOST = -1
# In `Table.lifetime`: any later picture with the same entry point may depend on the row.
UNBOUNDED = 255


@dataclass(frozen=True, eq=False)
class Places:
    """Per row: how to get the packet, and how to recognise it."""

    position: NDArray[np.int64]
    # The timestamp to give a demuxer's seek.
    seek_time: NDArray[np.int64]
    # Container bytes between `position` and the data, or -1 if only a demuxer can get it.
    lead: NDArray[np.int16]
    size: NDArray[np.int32]
    fingerprint: NDArray[np.uint32]
    # The container's keyframe flag, which some decoders need.
    key: NDArray[np.bool_]

    def between(self, start: int, stop: int) -> Places:
        return Places(**{name: column[start:stop] for name, column in vars(self).items()})


@dataclass(frozen=True, eq=False)
class Clock:
    """Per frame, in ticks. `start` begins at 0 and never falls."""

    start: NDArray[np.int64]
    duration: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Table:
    """What depends on what. Row `w` needs row `r` if `entry[w] <= r <= w <= r + lifetime[r]`."""

    # Per row: where decoding must start for it, or LOST.
    entry: NDArray[np.int32]
    # Per row: the first frame that it yields, or -1.
    frame: NDArray[np.int32]
    # Per row: how many later rows may depend on it. 0 marks a disposable packet.
    lifetime: NDArray[np.uint8]
    # Per row: which of the stream's decoder states is in force.
    state: NDArray[np.int32]
    # Per row: an entry point whose pictures only a decoder that starts there may deliver.
    barrier: NDArray[np.bool_]
    # Per row: a field whose frame the next row completes, and yields.
    first_field: NDArray[np.bool_]
    # Per row: whether the container brings a new decoder state with it.
    side_data: NDArray[np.bool_]
    # Per row, or empty: byte `k` flags the reference slots that the packet's picture `k` reads,
    # and writes. Both are 0 where that is unknown. `av1_references` refines the rule by them.
    reads: NDArray[np.uint64]
    writes: NDArray[np.uint64]
    # Per frame: the row that yields it.
    row: NDArray[np.int32]

    @lazy
    def keyframes(self) -> NDArray[np.int64]:
        """The frames that need no other picture."""
        first_row = self.row - self.first_field[self.row - 1]
        return np.flatnonzero(self.entry[self.row] == first_row)

    @lazy
    def costs(self) -> NDArray[np.int32]:
        """Per frame, about how many packets it takes alone. A lost frame costs more than any."""
        return self._row_costs(0, len(self.entry))[self.row]

    def _row_costs(self, start: int, stop: int) -> NDArray[np.int32]:
        entry = self.entry[start:stop]
        first = int(np.min(entry, initial=start, where=entry != LOST))
        kept = np.append(0, np.cumsum(self.lifetime[first:stop] == UNBOUNDED)).astype(np.int32)
        costs = kept[start - first : -1] - kept[np.maximum(entry - first, 0)] + 1
        return np.where(entry == LOST, np.int32(len(self.entry) + 1), costs)

    def revise(self, start: int, stop: int) -> None:
        """Note that these rows have been corrected in place."""
        vars(self).pop("keyframes", None)
        if "costs" in vars(self):
            frames = self.frame[start:stop]
            self.costs[frames[frames >= 0]] = self._row_costs(start, stop)[frames >= 0]

    @lazy
    def echoes(self) -> dict[int, int]:
        """The frames that show another frame's picture out of turn, each with that frame."""
        firsts = np.flatnonzero(np.diff(self.row, prepend=-1))
        originals = self.frame[self.row[firsts]]
        differ = originals != firsts
        return dict(zip(firsts[differ].tolist(), originals[differ].tolist(), strict=True))

    def is_open(self, start: int, entry: int) -> bool:
        """Tell whether a decoder that started at `start` may deliver the pictures of `entry`."""
        return start <= entry and not np.count_nonzero(self.barrier[start + 1 : entry + 1])

    def is_lost(self, frame: int) -> bool:
        return bool(self.entry[self.row[frame]] == LOST)

    def copy(self) -> Table:
        """One that `give_up` may change."""
        other = replace(self, entry=self.entry.copy(), barrier=self.barrier.copy())
        vars(other)["starts"] = self.starts
        return other

    @lazy
    def starts(self) -> NDArray[np.int32]:
        """The entry points that are in use, or were until they were given up."""
        return np.unique(self.entry[self.entry != LOST])

    @lazy
    def _earliest_entry(self) -> NDArray[np.int32]:
        """Per row, that of any row from there on."""
        entry = np.where(self.entry == LOST, np.int32(len(self.entry)), self.entry)
        return np.minimum.accumulate(entry[::-1])[::-1].copy()

    def dependents(self, row: int) -> NDArray[np.int64]:
        """The row, and every row that may depend on it."""
        stop = max(int(np.searchsorted(self._earliest_entry, self.entry[row], "right")), row + 1)
        if (lifetime := int(self.lifetime[row])) != UNBOUNDED:
            stop = min(stop, row + lifetime + 1)
        lost = self.entry[row:stop] <= self.entry[row]
        if len(self.reads):
            # Exactly the frames whose own reads would meet the damage.
            masks = self.reads[row:stop].tolist(), self.writes[row:stop].tolist()
            lost &= list(depends_on_first(*masks))
        return row + np.flatnonzero(lost)

    def give_up(self, rows: NDArray[Any]) -> None:
        # Nothing of a damaged picture may linger in a decoder that delivers sound ones.
        following = np.searchsorted(self.starts, rows.astype(np.int32), "right")
        self.barrier[self.starts[following[following < len(self.starts)]]] = True
        self.entry[rows] = LOST
