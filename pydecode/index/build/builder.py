"""From a scan to an index: settling what the packets yield, with a decoder where need be."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from pydecode._containers import GIF_END, mp4
from pydecode._ext.bitstream.parser import Fact
from pydecode._ext.demuxing.storage import Storage
from pydecode._ext.halt import Halt
from pydecode.errors import Kind, MediaError
from pydecode.index.build import damage, headers, repair
from pydecode.index.build.facts import Yield
from pydecode.index.build.learn import MAX_NOT_CODED_BYTES, learn_yield
from pydecode.index.build.order import (
    MAX_REORDER_DEPTH,
    depth_within_gops,
    display_order,
    reorder_depth,
)
from pydecode.index.build.pictures import FILLER, NO_FRAMES, Description, Pictures
from pydecode.index.build.scanning import Heading, Scanned, scan_stream
from pydecode.index.build.tables import make_places, make_table
from pydecode.index.build.timing import average_rate, build_clock
from pydecode.index.file_format import Identity
from pydecode.index.header_checksums import measure_headers
from pydecode.index.index import Index
from pydecode.index.rounding import find_rounding
from pydecode.index.stream import (
    Appearance,
    DecoderSetup,
    DecoderState,
    Picture,
    Stream,
    judge_dolby_vision,
    read_display_matrix,
)
from pydecode.index.table import LOST, Clock, Places, Table
from pydecode.limits import DEFAULT_LIMITS

# Raise this whenever a change would give some file another index. Stored ones are then rebuilt.
RULES_VERSION = 6
DEFAULT_FPS = 25.0
OUTSIDE_DATA = "it only refers to frames in another file, and pydecode opens no other file"


def _ratio(pair: tuple[int, int]) -> float:
    return pair[0] / pair[1] if min(pair) > 0 else 0.0


def fallback_fps(heading: Heading) -> float:
    header = heading.header
    return _ratio(header["average_rate"]) or _ratio(header["base_rate"]) or DEFAULT_FPS


def describe_appearance(heading: Heading, first: Description) -> Appearance:
    header, picture = heading.header, dict(first)
    turns = read_display_matrix(picture.pop("display_matrix") or header["display_matrix"])
    signs = heading.setup.codec.tag, picture.pop("has_dolby_data"), picture["color_transfer"]
    aspect = _ratio(header["sample_aspect"]) or _ratio(picture["sample_aspect"]) or 1.0
    dolby_vision = judge_dolby_vision(header["dolby_vision"], *signs)
    return Appearance(
        *turns, Picture(**{**picture, "sample_aspect": aspect}), heading.setup, dolby_vision
    )


def make_stream(
    heading: Heading,
    places: Places,
    clock: Clock,
    first_stamp: int,
    picture: Description,
    setup: DecoderSetup,
    states: tuple[DecoderState, ...],
    truncated: bool,
    doubt: str = "",
) -> Stream:
    header, tick = heading.header, heading.tick
    rates = [Fraction(*header[key]) for key in ("average_rate", "base_rate") if _ratio(header[key])]
    rounding = find_rounding(clock.start, Fraction(*tick), rates)
    end = int(clock.start[-1] + clock.duration[-1]) * tick[0] / tick[1]
    duration = float(rounding.restore(np.array(end))) or end
    stated_fps = _ratio(header["average_rate"]) if header["has_timestamps"] else 0
    fps = average_rate(clock, tick[1] / tick[0], stated_fps)
    if round(duration * rounding.frames / rounding.seconds) == len(clock.start):
        fps = rounding.frames / rounding.seconds
    return Stream(
        **vars(describe_appearance(heading._replace(setup=setup), picture)),
        number=heading.number,
        is_default=heading.is_default,
        container=header["container"],
        frame_count=len(clock.start),
        fps=fps,
        tick_numerator=tick[0],
        tick_denominator=tick[1],
        duration=duration,
        start_time=first_stamp * tick[0] / tick[1],
        bit_rate=round(8 * int(places.size.sum(dtype=np.int64)) / duration),
        states=states,
        doubt=doubt,
        rounding=rounding,
        truncated=truncated,
    )


class _Builder:
    def __init__(self, storage: Storage, halt: Halt, scanned: Scanned) -> None:
        self.storage, self.halt, self.scanned = storage, halt, scanned
        self.heading, self.states = scanned.heading, scanned.states
        self.scan, self.setup, self.doubt = scanned.scan, scanned.heading.setup, ""
        self.is_truncated = scanned.is_truncated
        if not len(self.scan):
            raise MediaError(NO_FRAMES, Kind.NO_FRAMES)
        self.places = make_places(self.scan, scanned.contiguous)

    def pictures(self) -> Pictures:
        """Each has a decoder of its own, for the present `scan` and `setup`."""
        source = self.storage, self.halt, self.heading.number
        return Pictures(*source, self.places, self.scan, self.states, self.setup)

    def ends_inside_a_packet(self, found: Yield) -> bool:
        """A byte stream has no sizes, so only a decoder can tell."""
        scan, entry = self.scan, int(found.entry[-1])
        if len(scan) < 2 or scan.is_listed:
            return False
        if scan.has(Fact.UNPARSABLE)[-1]:
            return True
        # Some demuxers fill the missing part with zeros.
        may_be_cut = scan.is_byte_stream or scan.has(Fact.ZERO_TAIL)[-1]
        if self.heading.container.hides_truncation:
            may_be_cut |= self.places.position[-1] + self.places.size[-1] >= self.storage.size
        if entry == LOST or not may_be_cut:
            return False
        needed = headers.read_lifetimes(scan) > 0
        needed[-1] = True
        trials = self.pictures()
        outcome = trials.last_packet(entry, needed)
        if self.setup.codec.name == "hevc" and outcome is not None:
            # This decoder reads past a packet's end without complaint. Other bytes there show it.
            return outcome != trials.last_packet(entry, needed, suffix=FILLER)
        return outcome is None

    def drop_last_packet(self) -> Yield:
        self.scan = replace(self.scan, rows=self.scan.rows[:-1])
        self.places = self.places.between(0, len(self.scan))
        return headers.read_yield(self.scan)

    def try_entries(self) -> str:
        """Return a doubt about the entry points that have to be decoded to be sure of."""
        if not self.scan.has_any(Fact.ON_TRIAL):
            return ""
        trials = self.pictures()
        for row in np.flatnonzero(self.scan.has(Fact.ON_TRIAL)).tolist():
            if not trials.is_faultless(row):
                return f"the decoder finds fault with the keyframe in packet {row}"
        return ""

    def fewest_frames(self, found: Yield) -> int:
        """Only a decode can tell the exact number, but that is what a limit is to prevent."""
        scan = self.scan
        starts = np.cumsum(scan.begins_gop)
        # From a mere recovery point, a decoder may withhold its pictures until the next.
        is_sure = (starts > 1) | (starts > 0) & (scan.has(Fact.OPAQUE) | (found.entry != LOST))
        is_sure = (is_sure | (starts[-1] == 0)) & scan.has(Fact.PICTURE) & ~scan.has(Fact.DISCARD)
        is_sure &= ~(scan.has(Fact.NEEDS_EARLIER) & (found.entry == LOST))
        if self.setup.codec.name == "mpeg4":
            is_sure &= scan.rows["size"] > MAX_NOT_CODED_BYTES
        # The last packet may be cut short, and a decoder may drop a picture at a join.
        return int(np.count_nonzero(is_sure)) * 63 // 64 - 1

    def settle_yield(self) -> Yield:
        """Also completes `setup`, and drops a last packet that turns out to be cut short."""
        found = headers.read_yield(self.scan)
        if self.halt.limits.frames:
            self.halt.limits.check_frames(self.fewest_frames(found))
        if self.ends_inside_a_packet(found):
            found, self.is_truncated = self.drop_last_packet(), True
        if len(self.scan) > 1 and self.scan.rows["facts"][-1] & Fact.FIRST_FIELD:
            found = self.drop_last_packet()
        doubt = headers.find_doubt(self.scan, found)
        if doubt and self.setup.codec.name in ("h264", "hevc"):
            self.scan = repair.give_up_miscounted_gops(self.scan, found)
            found = headers.read_yield(self.scan)
            doubt = headers.find_doubt(self.scan, found)
        self.doubt = doubt or self.try_entries()
        proven = not self.doubt
        depth = reorder_depth(display_order(self.scan, found, damage.find_spoiled(found))[0])
        if depth > MAX_REORDER_DEPTH:
            depth = 0
        if not proven:
            # Left to guess, H.264's decoder throws away the first picture that comes late.
            depth = max(depth, depth_within_gops(self.scan))
        self.setup = replace(
            self.setup,
            intra_only=proven and bool(self.scan.has(Fact.ENTRY).all()),
            entries_proven=proven,
            reusable=proven and not self.scanned.state_varies,
            reorder_depth=depth,
        )
        if proven:
            return found
        return self.whole_gif() or learn_yield(self.pictures())

    def whole_gif(self) -> Yield | None:
        """Its demuxer has counted the images. Each is a frame, and is drawn over the last."""
        header, count, codec = self.heading.header, len(self.scan), self.setup.codec
        is_gif = header["container"] == "gif" and header["listed_packets"] == count
        if not is_gif or self.storage.read(self.storage.size - 2, 2) != GIF_END:
            return None
        # The first read of a late frame will do the decoding.
        DEFAULT_LIMITS.check_decoding(count * codec.width * codec.height, self.storage.size)
        zeros, sound = np.zeros(count, np.int64), np.zeros(count, bool)
        return Yield(zeros + 1, np.arange(count), zeros, sound, sound)

    def forget_stated_size(self, table: Table, picture: dict[str, Any]) -> None:
        """Leave the container's size out of `setup`, unless the first picture depends on it.

        A decoder that starts at a JPEG of far less than that height takes it for one field.
        """
        stated = self.setup
        self.setup = replace(stated, codec=replace(stated.codec, width=0, height=0))
        with suppress(MediaError):
            if self.pictures().first(table) == picture:
                return
        self.setup = stated

    def build(self, identity: Identity) -> Index:
        found = self.settle_yield()
        table = make_table(self.scan, found, self.setup.entries_proven)
        self.halt.limits.check_frames(len(table.row))
        start = int(table.entry[table.row[0]]) if len(table.row) else LOST
        picture = self.pictures().glance(start) or self.pictures().first(table)
        if self.setup.codec.name == "mjpeg" and self.scanned.state_varies:
            self.forget_stated_size(table, picture)
        clock, stamp = build_clock(self.scan, table.row, fallback_fps(self.heading))
        findings = self.setup, self.states, self.is_truncated, self.doubt
        stream = make_stream(self.heading, self.places, clock, stamp, picture, *findings)
        checksums = measure_headers(self.storage, self.heading.track_id)
        return Index(identity, checksums, RULES_VERSION, stream, (self.places, table, clock))


def build_index(
    storage: Storage, halt: Halt, identity: Identity, stream_index: int | None
) -> Index:
    """The full scan. Raises MediaError, with the cause alone."""
    scanned = scan_stream(storage, halt, stream_index)
    try:
        return _Builder(storage, halt, scanned).build(identity)
    except MediaError as error:
        if error.kind is Kind.NO_FRAMES and mp4.has_outside_data(storage, scanned.heading.track_id):
            raise MediaError(OUTSIDE_DATA, Kind.NO_FRAMES) from None
        raise
