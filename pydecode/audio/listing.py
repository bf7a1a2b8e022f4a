"""Listing an audio stream's packets: from an MP4's sample table, or by a scan."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode._base.ranges import Range
from pydecode._containers import mp4
from pydecode._ext.audio.decoder import AudioDecoder, describe_codec
from pydecode._ext.audio.packets import ROW_FIELDS, AudioScanner, select_audio
from pydecode._ext.demuxing.demux import Demuxer
from pydecode._ext.demuxing.listing import samples_in
from pydecode._ext.demuxing.storage import CallbackStorage, Storage
from pydecode._ext.halt import Halt
from pydecode.audio.codecs import PARSED_CODECS, SIZED_CODECS
from pydecode.audio.joins import OggLinks, mp3_spans
from pydecode.audio.packets import part_of
from pydecode.audio.timeline import AudioHeader
from pydecode.errors import Kind, MediaError
from pydecode.index.quick.samples import list_samples
from pydecode.index.stamps import NO_TIME
from pydecode.index.table import Places
from pydecode.limits import PACKETS

ROW_TYPE = np.dtype(ROW_FIELDS)
# So many packets at each end may be irregular.
EDGE_PACKETS = 8


@dataclass(frozen=True, eq=False)
class PacketList:
    """The packets of one file's stream. The file may be one of several that were joined."""

    # Positions count from the start of these bytes.
    span: Range
    number: int
    header: AudioHeader
    codec: dict[str, Any]
    rows: NDArray[Any]
    # Whether a packet's position is that of its data.
    lies_whole: bool
    new_extradata: dict[int, bytes] = field(default_factory=dict)

    def places(self) -> Places:
        rows = self.rows
        return Places(
            position=rows["position"].copy(),
            seek_time=rows["pts"].copy(),
            lead=np.where(self.lies_whole & (rows["position"] >= 0), 0, -1).astype(np.int16),
            size=rows["size"].copy(),
            fingerprint=rows["fingerprint"].copy(),
            key=rows["key"].copy(),
        )


def _select(storage: Storage, demuxer: Demuxer, wanted: int | None) -> Demuxer:
    if not select_audio(demuxer, -1 if wanted is None else wanted):
        which = "" if wanted is None else f" with index {wanted}"
        raise MediaError(f"it has no audio stream{which}", Kind.NO_STREAM)
    if mp4.is_encrypted(storage, demuxer.track_id):
        raise MediaError(mp4.ENCRYPTED)
    # Without a decoder this raises, before a scan is wasted.
    AudioDecoder(describe_codec(demuxer), False)
    return demuxer


def list_from_table(storage: Storage, halt: Halt, wanted: int | None) -> PacketList | None:
    """None if only a scan can tell the packets, or their lengths."""
    # First, since a demuxer of a fragmented file visits every fragment as it opens.
    if (movie := mp4.find_movie(storage)) is None:
        return None
    demuxer = _select(storage, Demuxer(storage, halt), wanted)
    codec, header = describe_codec(demuxer), AudioHeader(**AudioScanner(demuxer).describe())
    samples = list_samples(storage, movie, demuxer) if header.container.has_sample_table else None
    if samples is None:
        return None
    rows = np.zeros(len(samples["pts"]), ROW_TYPE)
    for name in samples.keys() & set(ROW_TYPE.names or ()):
        rows[name] = samples[name]
    if header.codec.startswith(SIZED_CODECS):
        sizes, places = np.unique(rows["size"], return_inverse=True)
        rows["samples"] = np.array([samples_in(demuxer, size) for size in sizes])[places]
    elif header.codec in PARSED_CODECS:
        durations = rows["duration"][EDGE_PACKETS:-EDGE_PACKETS]
        if not len(durations) or np.ptp(durations):
            return None
        rows["samples"] = round(durations[0] * header.tick_seconds * codec["rate"])
    return PacketList((0, storage.size), demuxer.stream_index, header, codec, rows, True)


def _scan(storage: Storage, span: Range, halt: Halt, wanted: int | None) -> PacketList:
    part = part_of(storage, span)
    demuxer = _select(part, Demuxer(part, halt), wanted)
    codec, scanner = describe_codec(demuxer), AudioScanner(demuxer)
    rows = np.frombuffer(scanner.read_rows(), ROW_TYPE)
    if mended := demuxer.mended(rows["position"].max(initial=0)):
        scanner = AudioScanner(_select(part, mended, wanted))
        rows = np.frombuffer(scanner.read_rows(), ROW_TYPE)
        rows["follows_error"] |= mended.mending.follows_loss(rows["position"])
    # Some demuxers learn the length as they read.
    header = AudioHeader(**scanner.describe())
    lies_whole = header.container.audio_lies_whole
    return PacketList(
        span, demuxer.stream_index, header, codec, rows, lies_whole, scanner.new_extradata
    )


def _scan_each(
    storage: Storage, spans: list[Range], halt: Halt, wanted: int | None
) -> list[PacketList]:
    listings, packets = [], 0
    for span in spans:
        try:
            listings.append(_scan(storage, span, halt, wanted))
        except MediaError as error:
            halt.raise_if_stopped()
            if span is not spans[-1] or not listings or error.kind is Kind.LIMIT:
                cause = f"the file that was joined on at byte {span[0]:,} is unreadable: {error}"
                raise (MediaError(cause, error.kind) if span[0] else error) from None
            # Otherwise the whole ends inside the headers of its last file.
        else:
            packets += len(listings[-1].rows)
        if packets > PACKETS.most(storage.size):
            raise PACKETS.refusal(storage.size)
    return [listing for listing in listings if len(listing.rows)] or listings[:1]


def _goes_on(before: PacketList, after: PacketList) -> bool:
    """Tags can also interrupt one MP3 stream, whose frames then rely on those before the tag."""
    is_trimmed = before.rows["padding"].any() or after.rows["skip"].any()
    return before.header.demuxer == after.header.demuxer == "mp3" and not is_trimmed


def _merge(listings: list[PacketList]) -> PacketList:
    first, *others = listings
    if not others:
        return first
    for listing in others:
        listing.rows["position"] += listing.span[0] - first.span[0]
        listing.rows["pts"] = NO_TIME
    rows = np.concatenate([listing.rows for listing in listings])
    return replace(first, span=(first.span[0], others[-1].span[1]), rows=rows, lies_whole=True)


def _split_mp3(storage: Storage, whole: PacketList, halt: Halt) -> list[PacketList]:
    spans = mp3_spans(storage, whole.rows)
    if len(spans) == 1:
        return [replace(whole, rows=whole.rows[whole.rows["position"] < spans[0][1]])]
    streams: list[list[PacketList]] = []
    for listing in _scan_each(storage, spans, halt, None):
        if streams and _goes_on(streams[-1][-1], listing):
            streams[-1].append(listing)
        else:
            streams.append([listing])
    return [_merge(stream) for stream in streams]


def list_from_scan(storage: Storage, halt: Halt, wanted: int | None) -> list[PacketList]:
    """One listing for each of the files that were joined to make this one."""
    everything = 0, storage.size
    if storage.read(0, 4) == b"OggS":
        links = OggLinks(storage)
        whole = _scan(CallbackStorage(links.read, storage.size), everything, halt, wanted)
        spans = links.spans()
        return [whole] if len(spans) == 1 else _scan_each(storage, spans, halt, wanted)
    whole = _scan(storage, everything, halt, wanted)
    return _split_mp3(storage, whole, halt) if whole.header.demuxer == "mp3" else [whole]
