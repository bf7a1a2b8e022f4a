"""Getting an audio stream's index: from the cache, an MP4's sample table, or a scan."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode._base.limits import MAX_PACKETS, MAX_PIXELS
from pydecode._containers import mp4
from pydecode._ext.audio_decoder import AudioDecoder, describe_codec
from pydecode._ext.audio_packets import ROW_FIELDS, AudioScanner, open_audio
from pydecode._ext.demux import Demuxer
from pydecode._ext.halt import Halt
from pydecode._ext.listing import samples_in
from pydecode.audio.index import AudioIndex, read_cached
from pydecode.audio.packets import REJECTED, Packets, entry_for
from pydecode.audio.timeline import AudioHeader, build_timeline
from pydecode.errors import MediaError, NoAudioError, open_error
from pydecode.index import cache
from pydecode.index.quick.samples import list_samples
from pydecode.index.store import Lookup, indexing
from pydecode.index.table import Places
from pydecode.source.opening import Source

ROW_TYPE = np.dtype(ROW_FIELDS)
# Decoded on opening, at each end, where packets are irregular.
EDGE_PACKETS = 8
# All packets but the last hold equally many samples.
STEADY_CODECS = {"aac", "aac_latm", "ac3", "alac", "dts", "eac3", "mp1", "mp2", "mp3", "truehd"}
# Only a packet's header tells its samples; or else a sample table in which all last equally long.
PARSED_CODECS = ("flac", "opus", "vorbis")
# A packet's size tells. Any other codec is decoded once, to count them.
SIZED_CODECS = ("adpcm_", "amr_", "pcm_")


def _places(rows: NDArray[Any], header: AudioHeader) -> Places:
    lie_whole = header.container.audio_lies_whole
    return Places(
        position=rows["position"].copy(),
        seek_time=rows["pts"].copy(),
        lead=np.where(lie_whole & (rows["position"] >= 0), 0, -1).astype(np.int16),
        size=rows["size"].copy(),
        fingerprint=rows["fingerprint"].copy(),
        key=rows["key"].copy(),
    )


class _Builder:
    """For one attempt, since it uses up its demuxer."""

    def __init__(self, lookup: Lookup, halt: Halt, wanted: int | None) -> None:
        self.identity, self.storage, self.halt = lookup.identity, lookup.source.storage, halt
        demuxer = open_audio(self.storage, halt, -1 if wanted is None else wanted, MAX_PIXELS)
        if demuxer is None:
            which = "" if wanted is None else f" with index {wanted}"
            raise open_error(lookup.source.name, f"it has no audio stream{which}", NoAudioError)
        self.demuxer: Demuxer = demuxer
        self.codec = describe_codec(demuxer)
        self.decoder, self.scanner = AudioDecoder(self.codec, 0), AudioScanner(demuxer)
        self.header = AudioHeader(**self.scanner.describe())

    def _packets(self, rows: NDArray[Any], is_listed: bool) -> Packets:
        places = _places(rows, self.header)
        return Packets(self.storage, self.halt, places, self.demuxer.stream_index, is_listed)

    def from_scan(self) -> AudioIndex:
        rows = np.frombuffer(self.scanner.read_rows(MAX_PACKETS), ROW_TYPE)
        # Some demuxers learn the length as they read.
        self.header = AudioHeader(**self.scanner.describe())
        packets = self._packets(rows, False)
        counts = self._predict_samples(rows, packets)
        if counts is None:
            counts = packets.decode(self.decoder, range(len(rows))).astype(np.int64)
        return self._finish(rows, packets, counts, False)

    def from_table(self) -> AudioIndex | None:
        movie = mp4.find_movie(self.storage) if self.header.container.has_sample_table else None
        samples = list_samples(self.storage, movie, self.demuxer) if movie else None
        if samples is None:
            return None
        rows = np.zeros(len(samples["pts"]), ROW_TYPE)
        for name in samples.keys() & set(ROW_TYPE.names or ()):
            rows[name] = samples[name]
        if self.header.codec.startswith(SIZED_CODECS):
            sizes, places = np.unique(rows["size"], return_inverse=True)
            rows["samples"] = np.array([samples_in(self.demuxer, size) for size in sizes])[places]
        elif self.header.codec in PARSED_CODECS:
            durations = rows["duration"][EDGE_PACKETS:-EDGE_PACKETS]
            if not len(durations) or np.ptp(durations):
                return None
            rows["samples"] = round(durations[0] * self.header.tick_seconds * self.codec["rate"])
        packets = self._packets(rows, True)
        counts = self._predict_samples(rows, packets)
        return None if counts is None else self._finish(rows, packets, counts, True)

    def _predict_samples(self, rows: NDArray[Any], packets: Packets) -> NDArray[np.int64] | None:
        """Decode only the ends. None where the packets between cannot be told from them."""
        codec, total = self.header.codec, len(rows)
        is_known = codec in STEADY_CODECS or codec.startswith(PARSED_CODECS + SIZED_CODECS)
        if not is_known or total <= 4 * EDGE_PACKETS:
            return None
        last_rows = range(entry_for(packets.places, total - 2 * EDGE_PACKETS), total)
        self.storage.prefetch(packets.byte_ranges(last_rows))
        head = packets.decode(self.decoder, range(2 * EDGE_PACKETS))
        counts = np.full(total, head[-1]) if codec in STEADY_CODECS else rows["samples"]
        counts = counts.astype(np.int64)
        if (counts[EDGE_PACKETS : len(head)] != head[EDGE_PACKETS:]).any():
            return None
        tail = packets.decode(self.decoder, last_rows)[-EDGE_PACKETS:]
        if counts[EDGE_PACKETS:-EDGE_PACKETS].min() <= 0 or tail[0] != counts[-EDGE_PACKETS]:
            return None
        counts[: len(head)], counts[-EDGE_PACKETS:] = head, tail
        return counts

    def _finish(
        self, rows: NDArray[Any], packets: Packets, counts: NDArray[np.int64], is_quick: bool
    ) -> AudioIndex:
        decoder, header, sound = self.decoder, self.header, np.flatnonzero(counts > 0)
        if not len(sound):
            cause = f": {decoder.explain()}" if (counts == REJECTED).any() else ""
            raise MediaError(f"it holds no audio that can be decoded{cause}")
        # A file may begin or end inside a packet. Damage between keeps its place, and raises.
        between = counts[sound[0] : sound[-1]]
        between[between == REJECTED] = np.median(counts[sound])
        counts = np.maximum(counts, 0)
        timeline = build_timeline(rows, counts, decoder.sample_rate, decoder.delay, header)
        stream = self.demuxer.stream_index, header, self.codec, decoder.sound
        return AudioIndex(self.identity, *stream, packets.places, timeline, is_quick)


def obtain_audio_index(
    source: Source, wanted: int | None, uses_cache: bool, scan: str
) -> AudioIndex:
    with indexing(source), Halt() as halt:
        lookup = Lookup(source, ("audio", wanted), uses_cache and source.is_worth_caching, scan)
        found = read_cached(lookup.data) if lookup.data else None
        if found and lookup.fits(found[0].identity, found[1], found[0].is_quick):
            return found[0]
        may_be_listed = lookup.may_be_quick and mp4.may_be_mp4(source.storage)
        index = _Builder(lookup, halt, wanted).from_table() if may_be_listed else None
        index = index or _Builder(lookup, halt, wanted).from_scan()
        halt.raise_if_stopped()
        if lookup.key:
            cache.put(lookup.key, index.to_bytes(source.stamp()))
        return index
