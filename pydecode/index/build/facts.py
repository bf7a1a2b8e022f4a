"""What the scan found out about each packet.

From the bitstream:
    PICTURE          It yields a picture.
    ENTRY            A decoder may start here, and gets exact pixels.
    ON_TRIAL         It is an ENTRY only if the decoder has nothing to say about it.
    CANDIDATE        It may be an entry point, but only a decode can tell.
    DISPOSABLE       It leaves nothing behind in a decoder (HEVC: if in the top temporal layer).
    NEEDS_EARLIER    It follows an entry point, but depends on pictures before that.
    REACHES_BACK     It may depend on those too, though it is shown after the entry point.
    LEADING          Only the other leading pictures of its entry point may depend on it.
    FIRST_FIELD      It ends with half a frame.
    SECOND_FIELD     It completes the frame of the packet before it.
    EMPTY            It is sound, yet holds nothing that can be decoded.
    UNEXPLAINED      It yields no picture, and is of no kind that an encoder writes without one.
    UNPARSABLE       Its headers are damaged.
    LACKS_REFERENCE  It refers to a picture that the stream did not hold.
    UNPROVEN         Its headers do not settle what a decoder will yield.
    OPAQUE           Nor can its headers prove an entry point or a skip, anywhere in the stream.

From the container:
    KEY, DISCARD, CORRUPT   FFmpeg's packet flags. An edit list sets DISCARD.
    AFTER_ERROR      The demuxer complained on its way to this packet.
    ZERO_TAIL        It ends in zeros.
    SIDE_DATA        It comes with a new configuration or palette.

From its neighbours:
    SPLICE           It is an entry point, and what precedes it may be from another place.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode._base.lazy import lazy
from pydecode._ext.bitstream.parser import Fact

Mask = NDArray[np.bool_]
Column = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Scan:
    # With the fields of `pydecode._ext.demuxing.scan.ROW_FIELDS`.
    rows: NDArray[Any]
    # Whether packets are cut out of a stream of bytes, with no table of their sizes.
    is_byte_stream: bool
    has_timestamps: bool
    clock_may_jump: bool
    ticks_per_second: float
    # Whether the container has a table of all the packets.
    is_listed: bool
    # Whether that is an MP4's, in which each sample must hold a picture.
    has_sample_table: bool

    def __len__(self) -> int:
        return len(self.rows)

    @lazy
    def _facts(self) -> NDArray[np.uint32]:
        return np.ascontiguousarray(self.rows["facts"])

    @lazy
    def _all_facts(self) -> int:
        return int(np.bitwise_or.reduce(self._facts))

    @property
    def begins_gop(self) -> Mask:
        """Per row, whether it is an entry point, or may turn out to be one."""
        return self.has(Fact.ENTRY | Fact.CANDIDATE)

    def has(self, facts: int) -> Mask:
        """Per row, whether any of the facts holds."""
        return np.not_equal(self._facts & np.uint32(facts), 0)

    def has_any(self, facts: int) -> bool:
        return bool(self._all_facts & facts)

    @lazy
    def first_field(self) -> Mask:
        return np.append(self.has(Fact.SECOND_FIELD)[1:], False) & self.has(Fact.PICTURE)

    @property
    def cut_off(self) -> Mask:
        """Per row, whether it is a leading picture whose references a splice has taken."""
        entry = np.maximum(latest(self.has(Fact.ENTRY)), 0)
        return self.has(Fact.NEEDS_EARLIER) & self.has(Fact.SPLICE)[entry]


@dataclass(eq=False)
class Yield:
    """Per row, what decoding it gives: read off the headers, or learned from a decode."""

    # How many pictures, hidden ones included. A field pair counts in its second row.
    pictures: Column
    # Pictures are shown in rising order of this.
    order: Column
    # The row where decoding must start, or LOST.
    entry: Column
    # The packet is damaged.
    damaged: Mask
    # Packets are missing just before this one.
    after_gap: Mask
    # The order and the row of each picture that comes out early, and then again in its turn.
    echoes: tuple[tuple[int, int], ...] = ()


def latest(mask: Mask) -> Column:
    """Per row, the last marked row up to it, or -1."""
    return np.maximum.accumulate(np.where(mask, np.arange(len(mask)), -1))


def near(mask: Mask, distance: int) -> Mask:
    """Per row, whether a marked row is within `distance` rows."""
    totals = np.pad(np.cumsum(mask), (distance + 1, 0))
    totals = np.pad(totals, (0, distance), "edge")
    return totals[2 * distance + 1 :] > totals[: len(mask)]
