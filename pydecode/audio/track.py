"""Reading any range of an audio track, at any rate, from the packets near it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode._base.containers import container_named
from pydecode._base.limits import MAX_PACKETS, MAX_PIXELS, memory_limit
from pydecode._base.resting import Holding, Resting
from pydecode._ext.audio_decoder import AudioDecoder
from pydecode._ext.audio_packets import ROW_FIELDS, AudioPackets, AudioScanner, open_audio
from pydecode._ext.audio_resample import resample
from pydecode._read import pool
from pydecode._read.guard import Guarded
from pydecode.audio.timeline import AudioHeader, build_timeline
from pydecode.errors import MediaError, NoAudioError, open_error, read_error
from pydecode.index.table import Places
from pydecode.source.opening import Source

Samples = NDArray[np.float32]

# Decoded and dropped before a range: for overlapping transforms and predictors to settle.
PREROLL_SECONDS = 0.6
PREROLL_PACKETS = 4
# An MP3 packet may keep its data in earlier ones: at the lowest bit rate, this many bytes back.
RESERVOIR_BYTES = 2400
# A read that starts this early decodes from the first packet, so short clips are bit-exact.
FROM_START_SECONDS = 10
# Short reads are widened, so that a loop over frames seldom pays for a preroll; more so once
# they turn out to follow one another.
WINDOW_SECONDS = 2
LOOP_WINDOW_SECONDS = 16
# The resampler's filter spans 32 samples of the lower rate.
FILTER_MARGIN = 64
# Decoded on opening, at each end, where packets are irregular.
EDGE_PACKETS = 8
# All packets but the last hold equally many samples.
STEADY_CODECS = {"aac", "aac_latm", "ac3", "alac", "dts", "eac3", "mp1", "mp2", "mp3", "truehd"}
# The scan tells each packet's samples. Any other codec is decoded once, to count them.
MEASURED_CODECS = ("adpcm_", "amr_", "flac", "opus", "pcm_", "vorbis")
REJECTED = -1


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


def open_track(source: Source, sample_rate: int, mono: bool, stream_index: int | None) -> Track:
    """Closes the source if it fails."""
    try:
        return Track(source, sample_rate, mono, stream_index)
    except BaseException as error:
        source.storage.close()
        if isinstance(error, MediaError | MemoryError):
            raise open_error(source.name, error) from None
        raise


def _reopen(
    source: Source, sample_rate: int, mono: bool, digest: bytes, stream_index: int | None = None
) -> Track:
    if source.digest() != digest:
        raise open_error(source.name, "it has changed since its reader was pickled")
    return open_track(source, sample_rate, mono, stream_index)


class Track(Guarded):
    """Safe to share between threads, to pickle, and to use after a fork.

    A `sample_rate` below 1 keeps the stream's. Raises NoAudioError; or MediaError, with the
    cause alone.
    """

    def __init__(self, source: Source, sample_rate: int, mono: bool, wanted: int | None) -> None:
        super().__init__(source)
        self.mono = mono
        self.halt.arm()
        self.packets: AudioPackets | None = None
        demuxer = open_audio(self.storage, self.halt, -1 if wanted is None else wanted, MAX_PIXELS)
        if demuxer is None:
            which = "" if wanted is None else f" with index {wanted}"
            raise open_error(self.name, f"it has no audio stream{which}", NoAudioError)
        self.decoder = AudioDecoder(demuxer, mono)
        scanner = AudioScanner(demuxer)
        rows = np.frombuffer(scanner.read_rows(MAX_PACKETS), np.dtype(ROW_FIELDS))
        stated = scanner.describe()
        self.header = AudioHeader(container_named(stated.pop("container")), **stated)
        self.places, self.stream_index = _places(rows, self.header), demuxer.stream_index
        counts = self._count_samples(rows)
        self.channels, self.source_rate = self.decoder.channels, self.decoder.sample_rate
        self.timeline = build_timeline(
            rows, counts, self.source_rate, self.decoder.delay, self.header
        )
        self.rate = sample_rate if sample_rate > 0 else self.source_rate
        self.length = -(-self.timeline.length * self.rate // self.source_rate)
        # The latest short read: its first sample, and its samples.
        self.window: tuple[int, Samples] = 0, self._silence(0)
        self.rest()

    def __reduce__(self) -> tuple[Any, ...]:
        source = self.open_source()
        return _reopen, (source, self.rate, self.mono, source.digest(), self.stream_index)

    def _release(self) -> None:
        self.packets, self.window = None, (0, self._silence(0))

    def _forget_decoders(self) -> None:
        self.packets = None

    def _holdings(self) -> Iterator[tuple[Resting, Holding]]:
        yield pool.host, Holding(self.window[1].nbytes + self.storage.spare_bytes)

    def _decode(self, rows: range, start: int = 0, out: Samples | None = None) -> NDArray[Any]:
        """Return each row's samples, or REJECTED. `out` begins at sample `start`."""
        if self.packets is None:
            self.packets = AudioPackets(
                self.storage, self.halt, self.places, self.stream_index, MAX_PIXELS
            )
        counts = np.zeros(len(rows), np.int32)
        offsets = None if out is None else self.timeline.starts[rows.start : rows.stop] - start
        self.decoder.decode(self.packets, rows.start, counts, offsets, out)
        return counts

    def _predict_samples(self, rows: NDArray[Any]) -> NDArray[np.int64] | None:
        """Decode only the ends. None where the packets between cannot be told from them."""
        codec, total = self.header.codec, len(rows)
        is_known = codec in STEADY_CODECS or codec.startswith(MEASURED_CODECS)
        if not is_known or total <= 4 * EDGE_PACKETS:
            return None
        head = self._decode(range(2 * EDGE_PACKETS))
        counts = np.full(total, head[-1]) if codec in STEADY_CODECS else rows["samples"]
        counts = counts.astype(np.int64)
        if (counts[EDGE_PACKETS : len(head)] != head[EDGE_PACKETS:]).any():
            return None
        tail_start = self._entry(total - 2 * EDGE_PACKETS)
        tail = self._decode(range(tail_start, total))[-EDGE_PACKETS:]
        if counts[EDGE_PACKETS:-EDGE_PACKETS].min() <= 0 or tail[0] != counts[-EDGE_PACKETS]:
            return None
        counts[: len(head)], counts[-EDGE_PACKETS:] = head, tail
        return counts

    def _count_samples(self, rows: NDArray[Any]) -> NDArray[np.int64]:
        counts = self._predict_samples(rows)
        if counts is None:
            counts = self._decode(range(len(rows))).astype(np.int64)
        sound = np.flatnonzero(counts > 0)
        if not len(sound):
            cause = f": {self.decoder.explain()}" if (counts == REJECTED).any() else ""
            raise MediaError(f"it holds no audio that can be decoded{cause}")
        # A file may begin or end inside a packet. Damage between keeps its place, and raises.
        between = counts[sound[0] : sound[-1]]
        between[between == REJECTED] = np.median(counts[sound])
        return np.maximum(counts, 0)

    def _entry(self, row: int) -> int:
        """The last packet up to `row` that the container marks as one to start from."""
        key = self.places.key
        return row if key[row] else int(np.flatnonzero(key[:row]).max(initial=0))

    def _preroll_start(self, start: int) -> int:
        """The row from which to decode, for the samples from `start` on to come out right."""
        if start <= FROM_START_SECONDS * self.source_rate:
            return 0
        row = max(self.timeline.rows(start, start).start - PREROLL_PACKETS, 0)
        if self.header.codec == "mp3":
            behind = np.cumsum(self.places.size[:row][::-1][:RESERVOIR_BYTES])
            row -= int(np.searchsorted(behind, RESERVOIR_BYTES))
        early = start - int(PREROLL_SECONDS * self.source_rate)
        return self._entry(min(row, self.timeline.rows(early, early).start))

    def _silence(self, count: int) -> Samples:
        if 4 * self.channels * count > memory_limit():
            raise MemoryError(
                f"{count:,} samples of {self.name} need more memory than there is: read slices"
            )
        return np.zeros((self.channels, count), np.float32)

    def _read_unchanged(self, start: int, stop: int, needed: range) -> Samples:
        """At the stream's own rate. Damage raises only if it lies in `needed`."""
        timeline, out = self.timeline, self._silence(stop - start)
        rows = timeline.rows(start, stop)
        if not rows:
            return out
        first = self._preroll_start(start)
        counts = self._decode(range(first, rows.stop), start, out)[rows.start - first :]
        starts, due = (c[rows.start : rows.stop] for c in (timeline.starts, timeline.counts))
        for row in np.flatnonzero((counts != due) & (due > 0) & (starts + due > start)):
            if starts[row] >= needed.stop:
                return out[:, : starts[row] - start]
            cause = f"a packet holds {counts[row]} samples instead of {due[row]}"
            if counts[row] == REJECTED:
                cause = self.decoder.explain()
            if starts[row] + due[row] > needed.start:
                seconds = max(starts[row], 0) / self.source_rate
                raise MediaError(f"its audio is damaged at {seconds:.3f} s: {cause}")
        return out

    def _read_resampled(self, start: int, stop: int, least: int) -> Samples:
        """Ends early, but not before `least`, at damage."""
        if self.rate == self.source_rate:
            return self._read_unchanged(start, stop, range(start, least))
        common = math.gcd(self.rate, self.source_rate)
        given, made = self.source_rate // common, self.rate // common
        margin = FILTER_MARGIN * -(-given // made)
        # Starting where both rates have a sample gives the filter the phases of a whole read.
        periods = max(start * given // made - margin, 0) // given
        end = min(stop * given // made + margin, self.timeline.length)
        needed = range(start * given // made - margin, least * given // made + margin)
        source = self._read_unchanged(periods * given, end, needed)
        if source.shape[1] < end - periods * given:
            stop = least
        out = self._silence(stop - periods * made)
        for channel, target in zip(source, out, strict=True):
            resample(channel, self.source_rate, target, self.rate, self.halt)
        return out[:, start - periods * made :]

    def _read_inside(self, start: int, stop: int) -> Samples:
        size = WINDOW_SECONDS * self.rate
        if stop - start >= size:
            return np.ascontiguousarray(self._read_resampled(start, stop, stop))
        first, samples = self.window
        end = first + samples.shape[1]
        if not first <= start < stop <= end:
            if first < start <= end:
                size = LOOP_WINDOW_SECONDS * self.rate
            samples = self._read_resampled(start, min(start + size, self.length), stop)
            self.window = first, samples = start, samples
        return samples[:, start - first : stop - first].copy()

    def _read_padded(self, start: int, stop: int) -> Samples:
        first, last = max(start, 0), min(stop, self.length)
        if first >= last:
            return self._silence(max(stop - start, 0))
        # No ranges are planned, but a wait for a server must end when the reader closes.
        with self.storage.expecting((), halt=self.halt):
            samples = self._read_inside(first, last)
        if (first, last) == (start, stop):
            return samples
        out = self._silence(stop - start)
        out[:, first - start : last - start] = samples
        return out

    def read(self, start: int, stop: int) -> Samples:
        """A new (channels, samples) array. What lies outside the track is silence."""
        try:
            return self._in_turn(self._read_padded, start, stop)
        except MediaError as error:
            raise read_error(self.name, error) from None

    def pick(self, positions: NDArray[np.int64]) -> Samples:
        """Read samples in any order. Long stretches between them are not decoded."""
        out, size = self._silence(len(positions)), WINDOW_SECONDS * self.rate
        order = np.argsort(positions, kind="stable")
        for run in np.split(order, np.flatnonzero(np.diff(positions[order]) > size) + 1):
            wanted = positions[run]
            start, stop = (int(wanted[0]), int(wanted[-1]) + 1) if len(run) else (0, 0)
            out[:, run] = self.read(start, stop)[:, wanted - start]
        return out
