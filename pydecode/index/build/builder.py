"""Building an index: scan the packets, settle what they yield, and fill the tables."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode._base.limits import MAX_PACKETS, MAX_PIXELS
from pydecode._ext.bitstream import parser_for
from pydecode._ext.bitstream.parser import Fact
from pydecode._ext.demux import Demuxer
from pydecode._ext.halt import Halt
from pydecode._ext.packets import PacketReader
from pydecode._ext.report import MediaError
from pydecode._ext.scan import ROW_FIELDS, Scanner
from pydecode._ext.software import SoftwareDecoder
from pydecode._ext.storage import Storage
from pydecode._ext.survey import Surveyor
from pydecode.index.build import damage, headers, repair
from pydecode.index.build.facts import Numbers, Scan, Yield
from pydecode.index.build.learn import Trials, learn_yield
from pydecode.index.build.order import MAX_REORDER_DEPTH, display_order, reorder_depth
from pydecode.index.build.timing import average_rate, build_clock, first_stamp
from pydecode.index.stamps import NO_TIME
from pydecode.index.stream import (
    Codec,
    DecoderSetup,
    DecoderState,
    Picture,
    Stream,
    read_display_matrix,
)
from pydecode.index.table import LOST, Clock, Places, Table

# Raise this whenever a change would give some file another index. Stored ones are then rebuilt.
RULES_VERSION = 4
DEFAULT_FPS = 25.0
# Entry points that are tried for a first picture, before the stream is given up.
MAX_PROBES = 16
NO_FRAMES = "it holds no frame that can be decoded (Failed to measure duration/frame-count)"

ROW_TYPE = np.dtype(ROW_FIELDS)


@dataclass(frozen=True)
class Built:
    stream: Stream
    places: Places
    table: Table
    clock: Clock


def _ratio(pair: tuple[int, int]) -> float:
    return pair[0] / pair[1] if min(pair) > 0 else 0.0


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise MediaError(f"its {width}x{height} pictures pass the limit of {MAX_PIXELS:,} pixels")


class _Builder:
    def __init__(self, storage: Storage, halt: Halt, stream_index: int | None) -> None:
        self.storage, self.halt = storage, halt
        demuxer = Demuxer(storage, self.halt)
        demuxer.select_video(stream_index, MAX_PIXELS)
        self.number = demuxer.stream_index
        self.is_default = self.number == demuxer.find_video(None)
        self.header = header = demuxer.describe()
        self.setup = DecoderSetup(Codec(**header["codec"]), False, True, False, 0)
        _check_size(self.setup.codec.width, self.setup.codec.height)
        # A missing decoder should show before a long scan.
        SoftwareDecoder(self.setup, MAX_PIXELS)
        indexed = demuxer.indexed_packets if header["container"] == "avi" else 0
        scanner, rows = self.read_packets(demuxer)
        if indexed > len(rows):
            # This demuxer steps over damage without a word, though its index lists what was there.
            again = Demuxer(storage, self.halt, follows_index=True)
            again.select_video(stream_index, MAX_PIXELS)
            rescanner, listed = self.read_packets(again)
            if rescanner.contiguous and np.isin(rows["position"], listed["position"]).all():
                scanner, rows = rescanner, listed
        self.tick = header["time_base"] if _ratio(header["time_base"]) else (1, 90_000)
        scan = Scan(
            rows,
            demuxer.is_byte_stream,
            header["has_timestamps"],
            header["clock_may_jump"],
            1 / _ratio(self.tick),
            header["listed_packets"] > 0,
        )
        if header["container"].startswith("matroska") and scan.has_any(Fact.AFTER_ERROR):
            scan = repair.excuse_matroska_joins(scan, storage.read)
        scan = repair.count_wiped_pictures(repair.settle_corruption(scan))
        self.scan = repair.mark_splices(repair.pair_damaged_fields(scan))
        if not len(self.scan):
            raise MediaError(NO_FRAMES)
        self.states = tuple(DecoderState(*state) for state in scanner.states)
        self.state_varies = scanner.state_varies
        self.places = _places(self.scan, scanner.contiguous)

    def read_packets(self, demuxer: Demuxer) -> tuple[Scanner, NDArray[Any]]:
        parser, header = parser_for(self.setup.codec.name), self.header
        scanner = Scanner(demuxer, parser, header["extradata"], not header["clock_may_jump"])
        return scanner, np.frombuffer(scanner.read_rows(MAX_PACKETS), ROW_TYPE)

    def surveyor(self, expects_stumps: bool = False) -> Surveyor:
        packets = PacketReader(self.storage, self.halt, self.places, self.number, MAX_PIXELS)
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
        # Some demuxers fill the missing part with zeros. NUT's gives what is there, unflagged.
        end = self.places.position[-1] + self.places.size[-1]
        ends_nut = self.header["container"] == "nut" and end >= self.storage.size
        if entry == LOST or not (scan.is_byte_stream or scan.has(Fact.ZERO_TAIL)[-1] or ends_nut):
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
            reusable=proven and not self.state_varies,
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
        raise MediaError(f"{NO_FRAMES}: {cause}" if cause else NO_FRAMES)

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

    def build(self) -> Built:
        found = self.settle_yield()
        table = _table(self.scan, found, self.setup.entries_proven)
        picture = self.glance(table) or self.first_picture(table)
        _check_size(picture["width"], picture["height"])
        if self.setup.codec.name == "mjpeg" and self.state_varies:
            self.forget_stated_size(table, picture)
        header = self.header
        matrix = picture.pop("display_matrix") or header["display_matrix"]
        rotation, orientation = read_display_matrix(matrix)
        aspect = _ratio(header["sample_aspect"]) or _ratio(picture["sample_aspect"]) or 1.0
        average_fps = _ratio(header["average_rate"])
        fallback_fps = average_fps or _ratio(header["base_rate"]) or DEFAULT_FPS
        clock = build_clock(self.scan, table.row.astype(np.int64), fallback_fps)
        duration = int(clock.start[-1] + clock.duration[-1]) * self.tick[0] / self.tick[1]
        stated_fps = average_fps if self.scan.has_timestamps else 0
        stream = Stream(
            number=self.number,
            is_default=self.is_default,
            container=header["container"],
            frame_count=len(table.row),
            fps=average_rate(clock, self.scan.ticks_per_second, stated_fps),
            tick_numerator=self.tick[0],
            tick_denominator=self.tick[1],
            duration=duration,
            start_time=first_stamp(self.scan, table.row, clock) / self.scan.ticks_per_second,
            bit_rate=round(8 * int(self.places.size.sum(dtype=np.int64)) / duration),
            rotation=rotation,
            orientation=orientation,
            picture=Picture(**{**picture, "sample_aspect": aspect}),
            setup=self.setup,
            states=self.states,
        )
        return Built(stream, self.places, table, clock)


def _places(scan: Scan, contiguous: bool) -> Places:
    rows = scan.rows
    return Places(
        position=rows["position"].copy(),
        seek_time=np.where(rows["dts"] == NO_TIME, rows["pts"], rows["dts"]),
        lead=rows["lead"].copy() if contiguous else np.full(len(rows), -1, np.int16),
        size=rows["size"].copy(),
        fingerprint=rows["fingerprint"].copy(),
        key=scan.has(Fact.KEY),
    )


def _table(scan: Scan, found: Yield, proven: bool) -> Table:
    spoiled = damage.find_spoiled(found)
    shown, unsure = display_order(scan, found, spoiled)
    shown = shown[~scan.has(Fact.DISCARD)[shown - scan.first_field[shown - 1]]]
    counts = found.pictures[shown]
    frame = np.full(len(scan), -1, np.int32)
    frame[shown] = np.cumsum(counts) - counts
    row = np.repeat(shown, counts)
    for order, echoed in sorted(found.echoes, reverse=True):
        if frame[echoed] >= 0:
            place = np.count_nonzero(found.order[row] < order)
            row, frame = np.insert(row, place, echoed), frame + (frame >= place)
    slot_rows = len(scan) if proven and scan.rows["writes"].any() else 0
    table = Table(
        entry=np.where(scan.has(Fact.EMPTY), LOST, found.entry).astype(np.int32),
        frame=frame,
        lifetime=headers.read_lifetimes(scan),
        state=scan.rows["state"].copy(),
        barrier=_barriers(scan, found, proven),
        first_field=scan.first_field,
        side_data=scan.has(Fact.SIDE_DATA),
        reads=scan.rows["reads"][:slot_rows].copy(),
        writes=scan.rows["writes"][:slot_rows].copy(),
        row=row.astype(np.int32),
    )
    return table.without(spoiled | unsure) if spoiled.any() else table


def _barriers(scan: Scan, found: Yield, proven: bool) -> Any:
    barrier = np.zeros(len(scan), bool)
    barrier[found.entry[found.entry != LOST]] = True
    if proven:
        # Decoders reconfigure unreliably while pictures are in flight on other threads.
        entries: Numbers = np.flatnonzero(barrier)
        state = scan.rows["state"][entries]
        changes = np.append(False, state[1:] != state[:-1])
        barrier[entries] = changes | (found.after_gap | scan.has(Fact.SPLICE))[entries]
    return barrier


def build_index(storage: Storage, stream_index: int | None) -> Built:
    """Raises MediaError, with the cause alone."""
    halt = Halt()
    halt.arm()
    try:
        built = _Builder(storage, halt, stream_index).build()
        # A step that takes a failure for an answer must not pass an outage off as one.
        halt.raise_if_stopped()
        return built
    finally:
        halt.disarm()
