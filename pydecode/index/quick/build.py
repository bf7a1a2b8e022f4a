"""A quick index: an MP4's sample table, if nothing speaks against it and the first GOP proves."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pydecode._containers import mp4
from pydecode._ext.bitstream import parser_for
from pydecode._ext.bitstream.parser import Fact
from pydecode._ext.demuxing.demux import Demuxer
from pydecode._ext.demuxing.packets import PacketReader
from pydecode._ext.demuxing.storage import Storage
from pydecode._ext.halt import Halt
from pydecode.index.build.builder import RULES_VERSION, fallback_fps, make_stream
from pydecode.index.build.order import MAX_REORDER_DEPTH
from pydecode.index.build.pictures import Pictures
from pydecode.index.build.scanning import Heading, read_heading
from pydecode.index.build.timing import listed_clock
from pydecode.index.file_format import Identity
from pydecode.index.header_checksums import measure_headers
from pydecode.index.index import Index
from pydecode.index.quick import proofs
from pydecode.index.quick.claims import Claims, SampleTable
from pydecode.index.quick.parameter_sets import SYNTAXES, ParameterSets
from pydecode.index.quick.proofs import Contradiction, Stretch
from pydecode.index.quick.samples import Columns, list_samples
from pydecode.index.stream import DecoderState

# The codecs, and the fewest bytes in which each can hold a picture.
MIN_SAMPLE_BYTES = {"h264": 7, "hevc": 8, "vp9": 1, "av1": 3}
# Of a longer first GOP, only so much is proven at open.
MAX_FIRST_ROWS, MAX_FIRST_BYTES = 512, 2**21


def _require(condition: object) -> None:
    if not condition:
        raise Contradiction


def _make_sample_table(columns: Columns, codec: str) -> tuple[SampleTable, int]:
    """Return it with the reorder depth."""
    pts, key, hidden = columns["pts"], columns["key"], columns["discard"]
    _require(key[0] and not hidden.all() and columns["size"].min() >= MIN_SAMPLE_BYTES[codec])
    shown, numbers = np.argsort(pts, kind="stable"), np.arange(len(pts), dtype=np.int32)
    _require(np.diff(pts[shown]).all())
    rank = np.empty_like(numbers)
    rank[shown] = numbers
    # A keyframe is shown after everything that is decoded before it.
    _require((np.maximum.accumulate(rank)[key] == rank[key]).all())
    depth = int((numbers - rank).max())
    _require(depth <= MAX_REORDER_DEPTH)
    return SampleTable(columns["position"], columns["size"], key, hidden, rank), depth


def _first_stretch(claims: Claims, depth: int) -> Stretch:
    samples = claims.samples
    is_over = np.cumsum(samples.size[1:MAX_FIRST_ROWS], dtype=np.int64) > MAX_FIRST_BYTES
    is_over |= samples.key[1:MAX_FIRST_ROWS]
    return proofs.stretch_to(claims, 0, int(np.append(is_over, True).argmax()), depth)


def _build(
    storage: Storage, halt: Halt, identity: Identity, heading: Heading, columns: Columns
) -> Index:
    codec, extradata = heading.setup.codec.name, heading.header["extradata"]
    samples, depth = _make_sample_table(columns, codec)
    halt.limits.check_frames(int(np.count_nonzero(~samples.hidden)))
    claims = Claims(samples, codec == "av1")
    stretch = _first_stretch(claims, depth)
    storage.prefetch([proofs.byte_range(claims, stretch)])
    row, tick = claims.table.row, heading.tick
    times, step = columns["pts"][row], tick[1] / tick[0] / fallback_fps(heading)
    clock = listed_clock(times, columns["duration"][row], step)

    parser = parser_for(codec)
    parser.configure(extradata)
    packets = PacketReader(storage, halt, claims.places, heading.number, True)
    scan = proofs.read_stretch(packets, parser, stretch)
    _require(scan.has(Fact.ENTRY)[samples.key[: stretch.stop]].all())
    top_layer = int(scan.rows["temporal_layer"].max())
    proofs.commit(claims, stretch, scan, top_layer)
    sets = ParameterSets(storage, samples, codec, extradata) if codec in SYNTAXES else None
    has_inline_sets = sets is not None and sets.in_row(0)
    states = (DecoderState(extradata, parser.headers(), b"", parser.x264_build),)
    setup = replace(heading.setup, reusable=True, reorder_depth=depth)
    setup = replace(setup, intra_only=bool(samples.key.all()), begins_with_sets=has_inline_sets)
    picture = Pictures(storage, halt, heading.number, claims.places, scan, states, setup).at(0)
    if picture is None or picture["interlaced"]:
        raise Contradiction
    timing = clock, int(times[0])
    stream = make_stream(heading, claims.places, *timing, picture, setup, states, heading.is_short)
    headers = measure_headers(storage, heading.track_id)
    index = Index(identity, headers, RULES_VERSION, stream, (samples, clock), top_layer=top_layer)
    index.claims = claims  # With the first GOP proven.
    return index


def list_index(
    storage: Storage, halt: Halt, identity: Identity, stream_index: int | None
) -> Index | None:
    """None for a file that needs the full scan."""
    if (movie := mp4.find_movie(storage)) is None:
        return None
    demuxer = Demuxer(storage, halt)
    heading = read_heading(storage, demuxer, stream_index, halt.limits)
    if not heading.container.has_sample_table or heading.setup.codec.name not in MIN_SAMPLE_BYTES:
        return None
    columns = list_samples(storage, movie, demuxer)
    try:
        return None if columns is None else _build(storage, halt, identity, heading, columns)
    except Contradiction:
        return None
