"""Reading any range of an audio track, at any rate, from the packets near it."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from itertools import accumulate, groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydecode._base.arguments import one_of
from pydecode._base.budget import Budget, Usage
from pydecode._base.system import memory_limit
from pydecode._ext.audio.resample import resample
from pydecode._ext.waiting import Turn
from pydecode._read import memory_budget
from pydecode._read.locked import Locked
from pydecode._read.pickling import VERSION, State, check_version, load_limits
from pydecode.audio.build import complete_audio_index, obtain_audio_index
from pydecode.audio.decoding import DamageError, PartReader, open_decoder
from pydecode.audio.index import AudioIndex, Part
from pydecode.audio.packets import Packets, Samples, part_of
from pydecode.errors import Kind, MediaError, MemoryLimitError, OpenError, open_error, read_error
from pydecode.index.obtain import SCANS, discard_if_unfit, indexing
from pydecode.limits import DEFAULT_LIMITS, Limits
from pydecode.source.opening import Source, open_recipe

ON_ERROR = ("raise", "silence")
# Short reads are widened, so that a loop over frames seldom pays for a preroll; more so once
# they turn out to follow one another.
WINDOW_SECONDS = 2
LOOP_WINDOW_SECONDS = 16
# The resampler's filter spans 32 samples of the lower rate.
FILTER_MARGIN = 64

MISLISTED = (
    "its sample table does not list its audio as it decodes, so this reader has the wrong length."
    ' Open it again: the cache now has the full index. Without a cache, pass scan="full"'
)


class TrackOptions(NamedTuple):
    """Pickles hold these by name."""

    # Below 1, each keeps the stream's first.
    sample_rate: int
    mixed_channels: int
    # The stream's number.
    wanted: int | None
    uses_cache: bool = True
    scan: str = "auto"
    on_error: str = "raise"


def open_track(source: Source, options: TrackOptions, limits: Limits = DEFAULT_LIMITS) -> Track:
    """Closes the source if it fails."""
    try:
        one_of("scan", options.scan, SCANS)
        one_of("on_error", options.on_error, ON_ERROR)
        return Track(source, options, limits)
    except BaseException as error:
        source.storage.close()
        if isinstance(error, MediaError | MemoryError) and not isinstance(error, OpenError):
            raise open_error(source.name, error) from None
        raise


def load_track(state: State) -> Track:
    """Pickles name this function."""
    check_version(state)
    source = open_recipe(state["source"])
    with indexing(source):
        is_validated = source.validator and source.validator == state.get("validator")
        has_changed = not is_validated and source.digest() != state["digest"]
    if has_changed:
        source.storage.close()
        raise open_error(source.name, "it has changed since its reader was pickled")
    return open_track(source, TrackOptions(**state["options"]), load_limits(state))


class _Section:
    """Consecutive parts at one rate. They are resampled as one, so their joins leave no mark."""

    def __init__(self, parts: list[Part], start_seconds: float) -> None:
        self.parts, self.rate, self.start_seconds = parts, parts[0].rate, start_seconds
        self.bounds = [0, *accumulate(part.timeline.length for part in parts)]
        self.length = self.bounds[-1]


def _sections(index: AudioIndex) -> Iterator[_Section]:
    seconds = 0.0
    for rate, parts in groupby(index.parts, attrgetter("rate")):
        yield (section := _Section(list(parts), seconds))
        seconds += section.length / rate


class Track(Locked):
    """Safe to share between threads, to pickle, and to use after a fork."""

    def __init__(self, source: Source, options: TrackOptions, limits: Limits) -> None:
        self.reader: PartReader | None = None
        super().__init__(source, limits)
        self.options = options
        self.index = obtain_audio_index(source, options.wanted, options.uses_cache, options.scan)
        first = self.index.parts[0]
        self.header = self.index.files[first.file].header
        # When sample 0 is heard, in seconds on the container's clock.
        self.start_time = first.timeline.start_time
        self.decoder = open_decoder(self.index, first, options.mixed_channels)
        self.channels, self.source_rate = self.decoder.channels, first.rate
        self.rate = options.sample_rate if options.sample_rate > 0 else self.source_rate
        self.sections, self.bounds = self._lay_out(self.index)
        self.length = self.bounds[-1]
        self.duration = sum(section.length / section.rate for section in self.sections)
        self.is_mislisted = False
        # The latest short read: its first sample, and its samples.
        self.window: tuple[int, Samples] = 0, self._silence(0)
        self.report_usage()

    def __reduce__(self) -> tuple[Any, ...]:
        state = {"version": VERSION, "source": self.open_source().recipe}
        state |= {"options": self.options._asdict(), "digest": self.index.identity.digest}
        state["validator"] = self.open_source().validator
        return load_track, (state | {"limits": asdict(self.limits)},)

    def _lay_out(self, index: AudioIndex) -> tuple[list[_Section], list[int]]:
        """The sections, and where they begin and end at the track's rate."""
        sections = list(_sections(index))
        lengths = (-(-section.length * self.rate // section.rate) for section in sections)
        return sections, [0, *accumulate(lengths)]

    def _release(self) -> None:
        self.reader, self.window = None, (0, self._silence(0))

    def _forget_decoders(self) -> None:
        self.reader = None

    def _usages(self) -> Iterator[tuple[Budget, Usage]]:
        yield memory_budget.host, Usage(self.window[1].nbytes + self.storage.spare_bytes)

    def _silence(self, count: int) -> Samples:
        if 4 * self.channels * count > memory_limit():
            raise MemoryLimitError(
                f"{count:,} samples of {self.name} need more memory than there is: read slices"
            )
        return np.zeros((self.channels, count), np.float32)

    def _reader_of(self, part: Part) -> PartReader:
        index, latest, file = self.index, self.reader, self.index.files[part.file]
        if latest and latest.part is part:
            return latest
        if latest and latest.part.file == part.file:
            packets = latest.packets
        else:
            storage, places = part_of(self.storage, file.span), index.places.between(*file.rows)
            packets = Packets(storage, self.halt, places, file.number, index.is_quick)
        self.decoder = open_decoder(index, part, self.options.mixed_channels)
        silences = self.options.on_error == "silence"
        self.reader = PartReader(index, part, packets, self.decoder, silences)
        return self.reader

    def _read_across(
        self,
        bounds: Sequence[int],
        read: Callable[[int, int, int, range], Samples],
        start: int,
        stop: int,
        needed: range,
    ) -> Samples:
        """Join what `read` gives of each stretch between `bounds`, counted from its own start.

        Like all the reads here, it raises for damage in `needed`, and ends early at damage beyond.
        """
        out, filled = None, 0
        for number in range(bisect_right(bounds, start) - 1, len(bounds) - 1):
            base = bounds[number]
            first, last = max(start, base) - base, min(stop, bounds[number + 1]) - base
            samples = read(number, first, last, range(needed.start - base, needed.stop - base))
            if last - first == stop - start:
                return samples
            out = self._silence(stop - start) if out is None else out
            out[:, filled : filled + samples.shape[1]] = samples
            filled += samples.shape[1]
            if filled == stop - start or samples.shape[1] < last - first:
                break
        return self._silence(0) if out is None else out[:, :filled]

    def _read_part(
        self, section: _Section, number: int, start: int, stop: int, needed: range
    ) -> Samples:
        reader = self._reader_of(section.parts[number])
        try:
            return reader.read(start, self._silence(stop - start), needed)
        except DamageError as error:
            seconds = section.start_seconds + (section.bounds[number] + error.sample) / section.rate
            raise MediaError(f"its audio is damaged at {seconds:.3f} s: {error}") from None

    def _read_section(self, number: int, start: int, stop: int, needed: range) -> Samples:
        section = self.sections[number]
        read = partial(self._read_across, section.bounds, partial(self._read_part, section))
        if self.rate == section.rate:
            return read(start, stop, needed)
        common = math.gcd(self.rate, section.rate)
        given, made = section.rate // common, self.rate // common
        margin, least = FILTER_MARGIN * -(-given // made), min(max(needed.stop, start), stop)
        # Starting where both rates have a sample gives the filter the phases of a whole read.
        periods = max(start * given // made - margin, 0) // given
        end = min(stop * given // made + margin, section.length)
        reach = least * given // made + margin if least > start else 0
        source = read(periods * given, end, range(start * given // made - margin, reach))
        if source.shape[1] < end - periods * given:
            stop = least
        out = self._silence(stop - periods * made)
        for channel, target in zip(source, out, strict=True):
            resample(channel, section.rate, target, self.rate, self.halt)
        return out[:, start - periods * made :]

    def _read_resampled(self, start: int, stop: int, least: int) -> Samples:
        """Ends early, but not before `least`, at damage."""
        request = self._read_section, start, stop, range(start, least)
        try:
            return self._read_across(self.bounds, *request)
        except MediaError as error:
            if error.kind is not Kind.MISLISTED:
                raise
        self._complete_index()
        return self._read_across(self.bounds, *request)

    def _complete_index(self) -> None:
        """Only a scan can tell a damaged packet from one that the sample table has wrong."""
        full = complete_audio_index(self.open_source(), self.halt, self.index)
        sections, bounds = self._lay_out(full)
        self._release()
        if bounds[-1] != self.length:
            self.is_mislisted = True
            raise MediaError(MISLISTED, Kind.MISLISTED)
        self.index, self.sections, self.bounds = full, sections, bounds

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
        if self.is_mislisted:
            raise MediaError(MISLISTED, Kind.MISLISTED)
        first, last = max(start, 0), min(stop, self.length)
        if first >= last:
            return self._silence(max(stop - start, 0))
        samples = self._read_inside(first, last)
        if (first, last) == (start, stop):
            return samples
        out = self._silence(stop - start)
        out[:, first - start : last - start] = samples
        return out

    @contextmanager
    def _reading(self, count: int) -> Iterator[None]:
        try:
            self.limits.check_result(4 * self.channels * count)
            with self.timed():
                yield
        except MediaError as error:
            discard_if_unfit(self.index, error)
            raise read_error(self.name, error) from None

    def read(self, start: int, stop: int) -> Samples:
        """A new (channels, samples) array. What lies outside the track is silence."""
        with self._reading(stop - start), Turn(self):
            return self._read_padded(start, stop)

    def pick(self, positions: NDArray[np.int64]) -> Samples:
        """Read samples in any order. Long stretches between them are not decoded."""
        with self._reading(len(positions)), Turn(self):
            out, size = self._silence(len(positions)), WINDOW_SECONDS * self.rate
            order = np.argsort(positions, kind="stable")
            for run in np.split(order, np.flatnonzero(np.diff(positions[order]) > size) + 1):
                wanted = positions[run]
                start, stop = (int(wanted[0]), int(wanted[-1]) + 1) if len(run) else (0, 0)
                out[:, run] = self._read_padded(start, stop)[:, wanted - start]
            return out
