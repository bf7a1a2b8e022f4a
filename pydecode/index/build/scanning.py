"""Reading every packet of a stream once."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydecode._containers import Container, container_named, mp4
from pydecode._ext.bitstream import parser_for
from pydecode._ext.bitstream.parser import Fact
from pydecode._ext.decoding.software import SoftwareDecoder
from pydecode._ext.demuxing.demux import Demuxer
from pydecode._ext.demuxing.header import describe_stream
from pydecode._ext.demuxing.scan import ROW_FIELDS, Scanner
from pydecode._ext.demuxing.storage import Storage
from pydecode._ext.halt import Halt
from pydecode.errors import MediaError
from pydecode.index.build import repair
from pydecode.index.build.facts import Scan
from pydecode.index.stream import Codec, DecoderSetup, DecoderState
from pydecode.limits import MAX_PACKETS, Limits

ROW_TYPE = np.dtype(ROW_FIELDS)
DEFAULT_TICK = 1, 90_000
# That are no frames, such as those which an edit leaves out at each end.
HIDDEN_PACKETS = 4096


class Heading(NamedTuple):
    """What the container says of the chosen stream."""

    number: int
    is_default: bool
    container: Container
    # What `describe_stream` gives.
    header: dict[str, Any]
    setup: DecoderSetup
    tick: tuple[int, int]
    track_id: int
    # Whether the file is shorter than the container says.
    is_short: bool


class Scanned(NamedTuple):
    heading: Heading
    scan: Scan
    states: tuple[DecoderState, ...]
    state_varies: bool
    contiguous: bool
    is_truncated: bool


def _read_packets(
    demuxer: Demuxer, header: dict[str, Any], limits: Limits
) -> tuple[Scanner, NDArray[Any]]:
    parser = parser_for(header["codec"]["name"])
    scanner = Scanner(demuxer, parser, header["extradata"], not header["clock_may_jump"])
    # A frame may have a packet for each field.
    enough = min(2 * (limits.frames or MAX_PACKETS) + HIDDEN_PACKETS, MAX_PACKETS)
    rows = np.frombuffer(scanner.read_rows(enough), ROW_TYPE)
    if len(rows) > enough:
        limits.check_frames(len(rows))
    return scanner, rows


def _select(storage: Storage, demuxer: Demuxer, wanted: int | None, limits: Limits) -> None:
    # FFmpeg may decode a picture to describe the stream, and forgets a size that it refuses.
    if (listed := demuxer.find_video(wanted)) >= 0:
        codec = describe_stream(demuxer, listed)["codec"]
        limits.check_picture(codec["width"], codec["height"], storage.size)
    demuxer.select_video(wanted)


def make_heading(demuxer: Demuxer) -> Heading:
    """For its chosen stream, as far as that can be told without seeking."""
    number, header = demuxer.stream_index, describe_stream(demuxer, demuxer.stream_index)
    is_default, container = number == demuxer.find_video(None), container_named(header["container"])
    if header["is_encrypted"]:
        raise MediaError(mp4.ENCRYPTED)
    setup = DecoderSetup(Codec(**header["codec"]), False, True, False, 0)
    tick = header["time_base"] if min(header["time_base"]) > 0 else DEFAULT_TICK
    return Heading(number, is_default, container, header, setup, tick, demuxer.track_id, False)


def read_heading(
    storage: Storage, demuxer: Demuxer, stream_index: int | None, limits: Limits
) -> Heading:
    _select(storage, demuxer, stream_index, limits)
    heading = make_heading(demuxer)
    limits.check_picture(heading.setup.codec.width, heading.setup.codec.height, storage.size)
    if mp4.is_encrypted(storage, demuxer.track_id):
        raise MediaError(mp4.ENCRYPTED)
    # A missing decoder should show before a long scan.
    SoftwareDecoder(heading.setup)
    return heading._replace(is_short=heading.container.stated_size(storage) > storage.size)


def scan_stream(storage: Storage, halt: Halt, stream_index: int | None) -> Scanned:
    demuxer = Demuxer(storage, halt)
    heading = read_heading(storage, demuxer, stream_index, halt.limits)
    container, header, tick = heading.container, heading.header, heading.tick
    indexed = demuxer.indexed_packets if container.hides_damage else 0
    scanner, rows = _read_packets(demuxer, header, halt.limits)
    if mended := demuxer.mended(rows["position"].max(initial=0)):
        _select(storage, mended, stream_index, halt.limits)
        scanner, rows = _read_packets(mended, header, halt.limits)
        facts, mending = rows["facts"], mended.mending
        facts[mending.follows_loss(rows["position"])] |= np.uint32(Fact.AFTER_ERROR)
        facts[mending.is_in_doubt(rows["position"])] |= np.uint32(Fact.CORRUPT)
    elif indexed > len(rows):
        again = Demuxer(storage, halt, follows_index=True)
        _select(storage, again, stream_index, halt.limits)
        rescanner, listed = _read_packets(again, header, halt.limits)
        if rescanner.contiguous and np.isin(rows["position"], listed["position"]).all():
            scanner, rows = rescanner, listed
    scan = Scan(
        rows,
        demuxer.is_byte_stream,
        header["has_timestamps"],
        header["clock_may_jump"],
        tick[1] / tick[0],
        header["listed_packets"] > 0,
        container.has_sample_table,
    )
    if container.has_sample_table and heading.setup.codec.name == "vp9":
        scan = repair.suspect_hidden_frames(scan)
    if container.join_magic and scan.has_any(Fact.AFTER_ERROR):
        scan = repair.excuse_joins(scan, container.join_magic, storage.read)
    scan = repair.count_wiped_pictures(repair.settle_corruption(scan))
    scan = repair.pair_damaged_fields(repair.count_unexplained_samples(scan))
    scan = repair.mark_splices(repair.doubt_recovery_points(scan))
    states = tuple(DecoderState(*state) for state in scanner.states)
    end = int((rows["position"] + rows["size"]).max(initial=0))
    is_truncated = (
        heading.is_short or len(scan) < len(rows) or container.has_unread_packets(storage, end)
    )
    return Scanned(heading, scan, states, scanner.state_varies, scanner.contiguous, is_truncated)
