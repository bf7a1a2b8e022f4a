"""Getting an audio stream's index: from the cache, an MP4's sample table, or a scan."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import fields

import numpy as np

from pydecode._containers import mp4
from pydecode._ext.demuxing.storage import Storage
from pydecode._ext.halt import Halt
from pydecode.audio.counting import Counter, count_parts
from pydecode.audio.damage import REJECTED, count_lost_samples
from pydecode.audio.index import AudioFile, AudioIndex, Part, read_cached
from pydecode.audio.listing import PacketList, list_from_scan, list_from_table
from pydecode.audio.packets import Packets, part_of
from pydecode.audio.timeline import Splicer, build_timeline
from pydecode.errors import Kind, MediaError, NoAudioError, open_error
from pydecode.index.file_format import Identity
from pydecode.index.header_checksums import measure_headers
from pydecode.index.obtain import Lookup, indexing, store
from pydecode.index.stamps import NO_TIME
from pydecode.index.table import Places
from pydecode.limits import DECODED_SAMPLES
from pydecode.source.opening import Source

# Their files hold no times. FFmpeg works them out, and may go on using the first sample rate.
CLOCKLESS_DEMUXERS = ("aac", "ac3", "dts", "eac3", "flac", "loas", "mp3", "truehd")


def _parts(file: int, listing: PacketList, all_counted: list[Counter]) -> Iterator[Part]:
    header, splicer = listing.header, Splicer(listing.header)
    for counted in all_counted:
        if not (counted.counts > 0).any():
            continue
        rows, rate = listing.rows[counted.rows.start : counted.rows.stop], counted.rate
        is_first = not counted.rows.start
        counts = count_lost_samples(rows, counted.counts, rate, header)
        if header.demuxer in CLOCKLESS_DEMUXERS:
            rows["pts"][np.argmax(counts > 0) + 1 if is_first else 0 :] = NO_TIME
        delay = counted.decoder.delay if is_first else 0
        timeline = build_timeline(rows, counts, rate, delay, header)
        timeline = splicer.append(timeline, rows["pts"], rate)
        sound = [rate, *counted.decoder.sound[1:]]
        yield Part(
            file, counted.rows.start, counted.codec, counted.verifies_checksums, sound, timeline
        )


class _Builder:
    def __init__(
        self, storage: Storage, identity: Identity, halt: Halt, wanted: int | None
    ) -> None:
        self.storage, self.identity, self.halt, self.wanted = storage, identity, halt, wanted
        self.latest: Packets | None = None

    def _packets(self, listing: PacketList, is_listed: bool) -> Packets:
        storage = part_of(self.storage, listing.span)
        packets = Packets(storage, self.halt, listing.places(), listing.number, is_listed)
        # Files that were joined share one allowance.
        whole = DECODED_SAMPLES.most(self.storage.size)
        packets.reader.samples_left = self.latest.reader.samples_left if self.latest else whole
        self.latest = packets
        return packets

    def from_scan(self) -> AudioIndex:
        listings = list_from_scan(self.storage, self.halt, self.wanted)
        counted = ((its, list(count_parts(its, self._packets(its, False)))) for its in listings)
        return self._finish(counted, False)

    def from_table(self) -> AudioIndex | None:
        if (listing := list_from_table(self.storage, self.halt, self.wanted)) is None:
            return None
        packets, rows = self._packets(listing, True), range(len(listing.rows))
        counted = Counter(listing, packets, rows, listing.codec)
        if not counted.predict() or (counted.verifies_checksums and REJECTED in counted.counts):
            return None  # Only its header tells a damaged packet at an end from a partial one.
        return self._finish([(listing, [counted])], True)

    def _finish(
        self, listings: Iterable[tuple[PacketList, list[Counter]]], is_quick: bool
    ) -> AudioIndex:
        files: list[AudioFile] = []
        parts: list[Part] = []
        places, start, cause = [], 0, ""
        for listing, all_counted in listings:
            parts += _parts(len(files), listing, all_counted)
            rows = start, start + len(listing.rows)
            files.append(AudioFile(listing.span, listing.number, listing.header, rows))
            places.append(listing.places())
            start = rows[1]
            if (all_counted[0].counts == REJECTED).any():
                cause = f": {all_counted[0].decoder.explain()}"
        if not parts:
            raise MediaError(f"it holds no audio that can be decoded{cause}")
        columns = (
            np.concatenate([getattr(its, column.name) for its in places])
            for column in fields(Places)
        )
        headers = measure_headers(self.storage)
        self.halt.raise_if_stopped()
        return AudioIndex(self.identity, headers, files, Places(*columns), parts, is_quick)


def obtain_audio_index(
    source: Source, wanted: int | None, uses_cache: bool, scan: str
) -> AudioIndex:
    with indexing(source), Halt() as halt:
        lookup = Lookup(source, ("audio", wanted), uses_cache and source.is_worth_caching, scan)
        if found := lookup.find(read_cached):
            return found
        builder = _Builder(source.storage, lookup.identity, halt, wanted)
        may_be_listed = lookup.may_be_quick and mp4.may_be_mp4(source.storage)
        try:
            if not (index := builder.from_table() if may_be_listed else None):
                with source.scanning():
                    index = builder.from_scan()
        except MediaError as error:
            if error.kind is Kind.NO_STREAM:
                raise open_error(source.name, str(error), NoAudioError) from None
            raise
        return store(source, index, lookup.key)


def complete_audio_index(source: Source, halt: Halt, quick: AudioIndex) -> AudioIndex:
    """The full index for a quick one. It takes that one's place in the cache."""
    with source.scanning():
        index = _Builder(source.storage, quick.identity, halt, quick.files[0].number).from_scan()
    return store(source, index, quick.cache_key)
