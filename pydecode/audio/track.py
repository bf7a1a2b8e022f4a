"""Reading any range of an audio track, at any rate, from the packets near it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode._base.arguments import one_of
from pydecode._base.budget import Budget, Usage
from pydecode._base.limits import memory_limit
from pydecode._ext.audio_decoder import AudioDecoder
from pydecode._ext.audio_resample import resample
from pydecode._read import memory_budget
from pydecode._read.locked import Locked
from pydecode.audio.build import obtain_audio_index
from pydecode.audio.packets import REJECTED, Packets, Samples, entry_for
from pydecode.errors import MediaError, OpenError, open_error, read_error
from pydecode.index.store import SCANS, indexing
from pydecode.source.opening import Source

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


def open_track(
    source: Source,
    sample_rate: int,
    mixed_channels: int,
    wanted: int | None,
    uses_cache: bool,
    scan: str,
) -> Track:
    """Closes the source if it fails."""
    try:
        return Track(
            source, sample_rate, mixed_channels, wanted, uses_cache, one_of("scan", scan, SCANS)
        )
    except BaseException as error:
        source.storage.close()
        if isinstance(error, MediaError | MemoryError) and not isinstance(error, OpenError):
            raise open_error(source.name, error) from None
        raise


def _reopen(
    source: Source,
    sample_rate: int,
    mixed_channels: int,
    digest: bytes,
    wanted: int | None = None,
    uses_cache: bool = True,
    scan: str = "auto",
) -> Track:
    with indexing(source):
        if source.digest() != digest:
            raise open_error(source.name, "it has changed since its reader was pickled")
    return open_track(source, sample_rate, mixed_channels, wanted, uses_cache, scan)


class Track(Locked):
    """Safe to share between threads, to pickle, and to use after a fork.

    A `sample_rate` below 1 keeps the stream's, and so does `mixed_channels` of 0.
    """

    def __init__(
        self,
        source: Source,
        sample_rate: int,
        mixed_channels: int,
        wanted: int | None,
        uses_cache: bool,
        scan: str,
    ) -> None:
        self.packets: Packets | None = None
        super().__init__(source)
        self.mixed_channels, self.choices = mixed_channels, (wanted, uses_cache, scan)
        self.index = index = obtain_audio_index(source, *self.choices)
        self.header, self.places, self.timeline = index.header, index.places, index.timeline
        self.decoder = AudioDecoder(index.codec, mixed_channels, index.sound)
        self.channels, self.source_rate = self.decoder.channels, self.decoder.sample_rate
        self.rate = sample_rate if sample_rate > 0 else self.source_rate
        self.length = -(-self.timeline.length * self.rate // self.source_rate)
        # The latest short read: its first sample, and its samples.
        self.window: tuple[int, Samples] = 0, self._silence(0)
        self.report_usage()

    def __reduce__(self) -> tuple[Any, ...]:
        digest = self.index.identity.digest
        return _reopen, (self.open_source(), self.rate, self.mixed_channels, digest, *self.choices)

    def _release(self) -> None:
        self.packets, self.window = None, (0, self._silence(0))

    def _forget_decoders(self) -> None:
        self.packets = None

    def _usages(self) -> Iterator[tuple[Budget, Usage]]:
        yield memory_budget.host, Usage(self.window[1].nbytes + self.storage.spare_bytes)

    def _decode(self, rows: range, start: int, out: Samples) -> NDArray[np.int32]:
        """Return each row's samples, or REJECTED. `out` begins at sample `start`."""
        if self.packets is None:
            stream = self.places, self.index.number, self.index.is_quick
            self.packets = Packets(self.storage, self.halt, *stream)
        offsets = self.timeline.starts[rows.start : rows.stop] - start
        return self.packets.decode(self.decoder, rows, offsets, out)

    def _preroll_start(self, start: int) -> int:
        """The row from which to decode, for the samples from `start` on to come out right."""
        if start <= FROM_START_SECONDS * self.source_rate:
            return 0
        row = max(self.timeline.rows(start, start).start - PREROLL_PACKETS, 0)
        if self.header.codec == "mp3":
            behind = np.cumsum(self.places.size[:row][::-1][:RESERVOIR_BYTES])
            row -= int(np.searchsorted(behind, RESERVOIR_BYTES))
        early = start - int(PREROLL_SECONDS * self.source_rate)
        return entry_for(self.places, min(row, self.timeline.rows(early, early).start))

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
