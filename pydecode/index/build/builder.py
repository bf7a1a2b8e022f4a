"""From a scan to an index: settling what the packets yield, with a decoder where need be."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from pydecode._base.containers import container_named
from pydecode._base.limits import MAX_PIXELS
from pydecode._ext.bitstream.parser import Fact
from pydecode._ext.halt import Halt
from pydecode._ext.packets import PacketReader
from pydecode._ext.software import SoftwareDecoder
from pydecode._ext.storage import Storage
from pydecode._ext.survey import Surveyor
from pydecode.errors import Kind, MediaError
from pydecode.index.build import damage, headers
from pydecode.index.build.facts import Yield
from pydecode.index.build.learn import Trials, learn_yield
from pydecode.index.build.order import MAX_REORDER_DEPTH, display_order, reorder_depth
from pydecode.index.build.scanning import Scanned, check_size, scan_stream
from pydecode.index.build.tables import make_places, make_table
from pydecode.index.build.timing import average_rate, build_clock, first_stamp
from pydecode.index.inner import Index
from pydecode.index.stored import Identity
from pydecode.index.stream import (
    Picture,
    Stream,
    read_display_matrix,
)
from pydecode.index.table import LOST, Places, Table

# Raise this whenever a change would give some file another index. Stored ones are then rebuilt.
RULES_VERSION = 4
DEFAULT_FPS = 25.0
# Entry points that are tried for a first picture, before the stream is given up.
MAX_PROBES = 16
NO_FRAMES = "it holds no frame that can be decoded"


def _ratio(pair: tuple[int, int]) -> float:
    return pair[0] / pair[1] if min(pair) > 0 else 0.0


class _Builder:
    def __init__(self, storage: Storage, halt: Halt, scanned: Scanned) -> None:
        self.storage, self.halt, self.scanned = storage, halt, scanned
        self.header, self.states = scanned.header, scanned.states
        self.scan, self.setup = scanned.scan, scanned.setup
        if not len(self.scan):
            raise MediaError(NO_FRAMES, Kind.NO_FRAMES)
        self.places = make_places(self.scan, scanned.contiguous)

    def surveyor(self, expects_stumps: bool = False) -> Surveyor:
        packets = PacketReader(
            self.storage, self.halt, self.places, self.scanned.number, MAX_PIXELS
        )
        return Surveyor(packets, SoftwareDecoder(self.setup, MAX_PIXELS, expects_stumps))

    def trials(self) -> Trials:
        return Trials(self.scan, self.surveyor(), self.states)

    def ends_inside_a_packet(self, found: Yield) -> bool:
        """A byte stream has no sizes, so only a decoder can tell."""
        scan, entry = self.scan, int(found.entry[-1])
        if len(scan) < 2 or scan.is_listed:
            return False
        if scan.has(Fact.UNPARSABLE)[-1]:
            return True
        # Some demuxers fill the missing part with zeros.
        may_be_cut = scan.is_byte_stream or scan.has(Fact.ZERO_TAIL)[-1]
        if container_named(self.header["container"]).hides_truncation:
            may_be_cut |= self.places.position[-1] + self.places.size[-1] >= self.storage.size
        if entry == LOST or not may_be_cut:
            return False
        needed = headers.read_lifetimes(scan) > 0
        needed[-1] = True
        trials = self.trials()
        outcome = trials.last_packet(entry, needed)
        if self.setup.codec.name == "hevc" and outcome is not None:
            # This decoder reads past a packet's end without complaint. Other bytes there show it.
            return outcome != trials.last_packet(entry, needed, suffix=b"\xa5" * 64)
        return outcome is None

    def drop_last_packet(self) -> Yield:
        self.scan = replace(self.scan, rows=self.scan.rows[:-1])
        self.places = Places(*(column[:-1] for column in vars(self.places).values()))
        return headers.read_yield(self.scan)

    def settle_yield(self) -> Yield:
        """Also completes `setup`, and drops a last packet that turns out to be cut short."""
        found = headers.read_yield(self.scan)
        if self.ends_inside_a_packet(found):
            found = self.drop_last_packet()
        if len(self.scan) > 1 and self.scan.rows["facts"][-1] & Fact.FIRST_FIELD:
            found = self.drop_last_packet()
        proven = headers.is_proven(self.scan, found)
        depth = reorder_depth(display_order(self.scan, found, damage.find_spoiled(found))[0])
        self.setup = replace(
            self.setup,
            intra_only=proven and bool(self.scan.has(Fact.ENTRY).all()),
            entries_proven=proven,
            reusable=proven and not self.scanned.state_varies,
            reorder_depth=depth if depth <= MAX_REORDER_DEPTH else 0,
        )
        return found if proven else learn_yield(self.trials())

    def glance(self, table: Table) -> dict[str, Any] | None:
        """H.264's decoder describes a picture before it reads the pixels, so leave those out."""
        start = int(table.entry[table.row[0]]) if len(table.row) else LOST
        if self.setup.codec.name != "h264" or not self.setup.entries_proven or start == LOST:
            return None
        surveyor, state = self.surveyor(expects_stumps=True), self.states[table.state[start]]
        surveyor.restart(state)
        surveyor.glance(start, state.extradata)
        return surveyor.first_picture

    def first_picture(self, table: Table) -> dict[str, Any]:
        trials = self.trials()
        frames = np.flatnonzero(table.entry[table.row] != LOST)
        _, firsts = np.unique(table.entry[table.row[frames]], return_index=True)
        for frame in frames[np.sort(firsts)[:MAX_PROBES]]:
            row = int(table.row[frame])
            start = int(table.entry[row])
            stop = start + 1 + int(table.first_field[start])
            for _ in trials.decode(start, stop if self.setup.entries_proven else row + 1, False):
                pass
            if trials.surveyor.first_picture:
                return trials.surveyor.first_picture
        cause = trials.surveyor.decoder.explain() if trials.surveyor.rejected else ""
        raise MediaError(f"{NO_FRAMES}: {cause}" if cause else NO_FRAMES, Kind.NO_FRAMES)

    def forget_stated_size(self, table: Table, picture: dict[str, Any]) -> None:
        """Leave the container's size out of `setup`, unless the first picture depends on it.

        A decoder that starts at a JPEG of far less than that height takes it for one field.
        """
        stated = self.setup
        self.setup = replace(stated, codec=replace(stated.codec, width=0, height=0))
        with suppress(MediaError):
            if self.first_picture(table) == picture:
                return
        self.setup = stated

    def build(self, identity: Identity) -> Index:
        found = self.settle_yield()
        table = make_table(self.scan, found, self.setup.entries_proven)
        picture = self.glance(table) or self.first_picture(table)
        check_size(picture["width"], picture["height"])
        if self.setup.codec.name == "mjpeg" and self.scanned.state_varies:
            self.forget_stated_size(table, picture)
        header = self.header
        matrix = picture.pop("display_matrix") or header["display_matrix"]
        rotation, orientation = read_display_matrix(matrix)
        aspect = _ratio(header["sample_aspect"]) or _ratio(picture["sample_aspect"]) or 1.0
        average_fps = _ratio(header["average_rate"])
        fallback_fps = average_fps or _ratio(header["base_rate"]) or DEFAULT_FPS
        clock = build_clock(self.scan, table.row.astype(np.int64), fallback_fps)
        tick = self.scanned.tick
        duration = int(clock.start[-1] + clock.duration[-1]) * tick[0] / tick[1]
        stated_fps = average_fps if self.scan.has_timestamps else 0
        stream = Stream(
            number=self.scanned.number,
            is_default=self.scanned.is_default,
            container=header["container"],
            frame_count=len(table.row),
            fps=average_rate(clock, self.scan.ticks_per_second, stated_fps),
            tick_numerator=tick[0],
            tick_denominator=tick[1],
            duration=duration,
            start_time=first_stamp(self.scan, table.row, clock) / self.scan.ticks_per_second,
            bit_rate=round(8 * int(self.places.size.sum(dtype=np.int64)) / duration),
            rotation=rotation,
            orientation=orientation,
            picture=Picture(**{**picture, "sample_aspect": aspect}),
            setup=self.setup,
            states=self.states,
        )
        return Index(identity, RULES_VERSION, stream, (self.places, table, clock))


def build_index(storage: Storage, identity: Identity, stream_index: int | None) -> Index:
    """Raises MediaError, with the cause alone."""
    halt = Halt()
    halt.arm()
    try:
        built = _Builder(storage, halt, scan_stream(storage, halt, stream_index)).build(identity)
        # A step that takes a failure for an answer must not pass an outage off as one.
        halt.raise_if_stopped()
        return built
    finally:
        halt.disarm()
