"""Checking a quick index's claims against the headers of the packets that a read needs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pydecode._base.lazy import lazy
from pydecode._base.ranges import Range
from pydecode._ext.bitstream import parser_for
from pydecode._ext.bitstream.parser import Fact, Parser
from pydecode._ext.demuxing.packets import PacketReader
from pydecode._ext.demuxing.scan import scan_listed
from pydecode._ext.demuxing.storage import Storage
from pydecode._ext.halt import Halt
from pydecode.index.build import headers
from pydecode.index.build.facts import Scan
from pydecode.index.build.scanning import ROW_TYPE
from pydecode.index.index import Index
from pydecode.index.quick.claims import Claims
from pydecode.index.quick.parameter_sets import SYNTAXES, ParameterSets
from pydecode.index.table import LOST

# Rows parsed beyond the decoder's delay: a picture that is shown earlier than listed shows there.
MARGIN_ROWS = 2
# A proof that goes on from another covers at least so many more rows.
STEP_ROWS = 64
# With more of them, the table of keyframes is not worth following.
MAX_FALSE_KEYS = 8
# A remote storage keeps only so many separate ranges.
WAVE_STRETCHES = 100

TROUBLE = Fact.UNPARSABLE | Fact.UNPROVEN | Fact.OPAQUE | Fact.REACHES_BACK
TROUBLE |= Fact.FIRST_FIELD | Fact.SECOND_FIELD


class Contradiction(Exception):
    """The packets are not as listed, so only a full scan can tell what the frames are."""


class Stretch(NamedTuple):
    # A claimed keyframe.
    start: int
    # The rows before this one get proven; those up to `stop` are only looked at.
    sure: int
    stop: int


def stretch_to(claims: Claims, start: int, last: int, depth: int) -> Stretch:
    sure = int(claims.cuts[np.searchsorted(claims.cuts, last, "right")])
    return Stretch(start, sure, min(sure + depth + MARGIN_ROWS, len(claims.proven)))


def byte_range(claims: Claims, stretch: Stretch) -> Range:
    rows = slice(stretch.start, stretch.stop)
    position = claims.places.position[rows]
    return int(position.min()), int((position + claims.places.size[rows]).max())


def read_stretch(packets: PacketReader, parser: Parser, stretch: Stretch) -> Scan:
    data, varies = scan_listed(packets, parser, stretch.start, stretch.stop)
    scan = Scan(np.frombuffer(data, ROW_TYPE), False, False, False, 1, True, True)
    # What a decoder is told at one keyframe might not be repeated at the next.
    if varies and scan.rows["facts"][0] & Fact.ENTRY:
        raise Contradiction
    return scan


def commit(claims: Claims, stretch: Stretch, scan: Scan, top_layer: int) -> None:
    """Correct the claims from the scan of a stretch that begins with a true entry point."""
    start, sure, stop = stretch
    table, rows = claims.table, scan.rows
    if scan.has_any(TROUBLE) or rows["temporal_layer"].max() > top_layer:
        raise Contradiction
    entry, has_picture = headers.read_entries(scan), scan.has(Fact.PICTURE)
    # The first entry point's leading pictures need rows before the stretch.
    is_cut_off = entry == LOST
    is_frame = table.frame[start:stop] >= 0
    is_wrong = is_frame & (~has_picture | (is_cut_off if start == 0 else False))
    is_wrong |= scan.has(Fact.LACKS_REFERENCE) & ~is_cut_off
    order = rows["order"][has_picture][np.argsort(claims.samples.rank[start:stop][has_picture])]
    if is_wrong.any() or (order[1:] <= order[:-1]).any():
        raise Contradiction
    count, proven = sure - start, slice(start, sure)
    is_settled = ~is_cut_off[:count]
    np.copyto(table.entry[proven], entry[:count] + start, "unsafe", is_settled | (start == 0))
    table.lifetime[proven] = headers.read_lifetimes(scan, top_layer)[:count]
    if len(table.reads):
        table.reads[proven], table.writes[proven] = rows["reads"][:count], rows["writes"][:count]
    table.barrier[start + 1 : stop] = False
    claims.places.fingerprint[start:stop] = rows["fingerprint"]
    table.revise(start, sure)
    claims.proven[proven] |= is_settled


class Prover:
    def __init__(self, storage: Storage, halt: Halt, index: Index) -> None:
        self.storage, self.halt, self.index = storage, halt, index

    @lazy
    def claims(self) -> Claims:
        return self.index.claims

    @lazy
    def parameter_sets(self) -> ParameterSets | None:
        codec, [state] = self.index.stream.setup.codec.name, self.index.stream.states
        if codec not in SYNTAXES:
            return None
        return ParameterSets(self.storage, self.claims.samples, codec, state.extradata)

    def _lasts(self, frames: Sequence[int]) -> dict[int, int]:
        """For each claimed entry point, the last row that is wanted and not yet proven."""
        table, lasts = self.claims.table, dict[int, int]()
        row_of, entry_of, proven = table.row.data, table.entry.data, self.claims.proven.data
        for frame in frames:
            if not proven[row := row_of[frame]]:
                lasts[entry_of[row]] = max(lasts.get(entry_of[row], 0), row)
        return lasts

    def _stretch(self, start: int, last: int) -> Stretch:
        claims = self.claims
        if known := int(np.count_nonzero(claims.proven[max(start - 1, 0) : last])):
            # Each proof begins at the keyframe, so they must grow for a loop to stay linear.
            ahead = claims.samples.key[last + 1 : start + known + max(known, STEP_ROWS)]
            last += int(ahead.argmax()) if ahead.any() else len(ahead)
        return stretch_to(claims, start, last, self.index.stream.setup.reorder_depth)

    def _stretches(self, frames: Sequence[int]) -> list[Stretch]:
        merged: list[Stretch] = []
        for start, last in sorted(self._lasts(frames).items()):
            stretch = self._stretch(start, last)
            if merged and start < merged[-1].stop:
                before = merged.pop()
                stretch = Stretch(before.start, *max(before[1:], stretch[1:]))
            merged.append(stretch)
        return merged

    def has_proven(self, frame: int) -> bool:
        return bool(self.claims.proven[self.claims.table.row[frame]])

    def byte_ranges(self, frames: Sequence[int]) -> list[Range]:
        return [byte_range(self.claims, stretch) for stretch in self._stretches(frames)]

    def _prove_stretch(self, stretch: Stretch) -> None:
        stream = self.index.stream
        parser, [state] = parser_for(stream.setup.codec.name), stream.states
        source = self.storage, self.halt, self.claims.places
        packets = PacketReader(*source, stream.number, True)
        parser.configure(state.extradata)
        if stretch.start:
            parser.join_midway(state.headers)
            # Each of several joined encodes names its encoder again.
            parser.x264_build = state.x264_build
        scan = read_stretch(packets, parser, stretch)
        first = scan.rows["facts"][0]
        if first & Fact.ENTRY:
            if parser.headers() != state.headers or parser.x264_build != state.x264_build:
                raise Contradiction
            sets = self.parameter_sets if stretch.start else None
            if sets and not sets.are_proven(stretch.start, stream.setup.begins_with_sets):
                raise Contradiction
            commit(self.claims, stretch, scan, self.index.top_layer)
        elif first & TROUBLE or not stretch.start or self.claims.false_keys >= MAX_FALSE_KEYS:
            raise Contradiction
        else:
            self.claims.give_up_key(stretch.start)

    def prove(self, frames: Sequence[int]) -> bool:
        """Return whether anything was left to prove."""
        has_worked = False
        while stretches := self._stretches(frames):
            ranges = (byte_range(self.claims, stretch) for stretch in stretches)
            before = self.claims.false_keys, self._lasts(frames)
            with self.storage.expecting(ranges, 1):
                for stretch in stretches:
                    self._prove_stretch(stretch)
            if before == (self.claims.false_keys, self._lasts(frames)):
                raise Contradiction  # A frame needs more than the GOP before its keyframe.
            has_worked = True
        return has_worked

    def waves(self, frames: Sequence[int]) -> Iterator[Sequence[int]]:
        """Split ascending frames, so that what a proof has fetched is still there to decode."""
        table, window = self.claims.table, self.storage.window
        if window >= self.storage.size:
            yield frames
            return
        lasts, first, size, count = self._lasts(frames), 0, 0, 0
        for at, frame in enumerate(frames):
            start = int(table.entry[table.row[frame]])
            if start in lasts:
                low, high = byte_range(self.claims, Stretch(start, 0, lasts.pop(start) + 1))
                size, count = size + high - low, count + 1
                if at > first and (size > window or count > WAVE_STRETCHES):
                    yield frames[first:at]
                    first, size, count = at, high - low, 1
        yield frames[first:]
