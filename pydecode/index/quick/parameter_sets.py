"""Proving which parameter sets hold at a keyframe of a quick index, without a scan.

Sets inside a sample replace those of the sample description, and stay in force. `ffmpeg -f concat`
puts them in front of each IDR picture, and of no keyframe that opens a GOP.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pydecode._ext.demuxing.storage import Storage
from pydecode.index.quick.claims import SampleTable

# The units in front of a keyframe's first slice seldom take more.
HEAD_BYTES = 2048
MAX_UNITS = 64
# Keyframes whose heads are fetched together.
BATCH = 32


class Syntax(NamedTuple):
    # Where a unit's first byte has its type.
    shift: int
    mask: int
    slices: range
    idr_slices: range
    # The sequence and the picture parameter set.
    sets: frozenset[int]
    # Where the sample description has the size of the length fields.
    length_field: int


SYNTAXES = {
    "h264": Syntax(0, 31, range(1, 6), range(5, 6), frozenset({7, 8}), 4),
    "hevc": Syntax(1, 63, range(32), range(19, 21), frozenset({33, 34}), 21),
}


class ParameterSets:
    def __init__(
        self, storage: Storage, samples: SampleTable, codec: str, extradata: bytes
    ) -> None:
        self.storage, self.samples, self.syntax = storage, samples, SYNTAXES[codec]
        at = self.syntax.length_field
        self.length_bytes = int.from_bytes(extradata[at : at + 1]) % 4 + 1
        # By row.
        self.heads: dict[int, tuple[frozenset[int], bool]] = {}

    def _head(self, row: int) -> tuple[frozenset[int], bool]:
        """The kinds of set in front of the first slice, and whether that is an IDR picture's."""
        if row not in self.heads:
            syntax, at, kinds = self.syntax, int(self.samples.position[row]), set[int]()
            stop, kind = at + int(self.samples.size[row]), -1
            for _ in range(MAX_UNITS):
                header = self.storage.read(at, self.length_bytes + 1)
                length = int.from_bytes(header[:-1])
                at += self.length_bytes + length
                kinds.add(kind := int.from_bytes(header[-1:]) >> syntax.shift & syntax.mask)
                if kind in syntax.slices or at >= stop or length < 2:
                    break
            # A sample that is framed in another way might hold any one set.
            if kind not in syntax.slices or at > stop:
                kinds = {min(syntax.sets)}
            self.heads[row] = syntax.sets & kinds, kind in syntax.idr_slices
        return self.heads[row]

    def in_row(self, row: int) -> bool:
        return bool(self._head(row)[0])

    def are_proven(self, row: int, begins_with_sets: bool) -> bool:
        """Whether the keyframe brings its own sets, or no earlier one can have changed them."""
        own, is_idr = self._head(row)
        if own == self.syntax.sets:
            return True
        if begins_with_sets:
            return False
        if is_idr:
            return True
        # A joined part begins with an IDR picture, and no picture after that is shown before it.
        keys, rank = np.flatnonzero(self.samples.key[:row]), self.samples.rank
        closed = keys[(rank[keys + 1] > rank[keys]) & (keys > 0)][::-1].tolist()
        for first in range(0, len(closed), BATCH):
            batch = closed[first : first + BATCH]
            starts = (int(self.samples.position[key]) for key in batch if key not in self.heads)
            with self.storage.expecting((start, start + HEAD_BYTES) for start in starts):
                for sets, is_idr in map(self._head, batch):
                    if sets or is_idr:
                        return not sets
        return True
