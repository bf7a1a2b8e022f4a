"""Decoding a range of one part of an audio track, at the part's own sample rate."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from pydecode._ext.audio.decoder import AudioDecoder
from pydecode.audio.damage import REJECTED, spoiled_by
from pydecode.audio.index import AudioIndex, Part
from pydecode.audio.packets import Decoded, Packets, Samples
from pydecode.errors import Kind, MediaError

# Decoded and dropped before a range: for overlapping transforms and predictors to settle.
PREROLL_SECONDS = 0.6
PREROLL_PACKETS = 4
# An MP3 packet may keep its data in earlier ones: at the lowest bit rate, this many bytes back.
PREROLL_MP3_BYTES = 2400
# A read that starts this early decodes from the first packet, so short clips are bit-exact.
FROM_START_SECONDS = 10


class DamageError(MediaError):
    """The text is the cause alone. `sample` counts within the part."""

    def __init__(self, cause: str, sample: int) -> None:
        super().__init__(cause)
        self.sample = sample


def open_decoder(index: AudioIndex, part: Part, mixed_channels: int) -> AudioDecoder:
    """Every part is mixed to the channels of the first."""
    sound = [part.rate, *index.parts[0].sound[1:]]
    return AudioDecoder(part.codec, part.verifies_checksums, mixed_channels, sound)


class PartReader:
    """Rows count from the part's first. With `silences`, damage gives zeros and never raises."""

    def __init__(
        self,
        index: AudioIndex,
        part: Part,
        packets: Packets,
        decoder: AudioDecoder,
        silences: bool,
    ) -> None:
        self.part, self.timeline, self.packets, self.decoder = part, part.timeline, packets, decoder
        self.codec, self.is_quick = index.files[part.file].header.codec, index.is_quick
        self.sizes, self.silences = packets.places.size[part.first_row :], silences

    def _preroll_start(self, start: int) -> int:
        """The row from which to decode, for the samples from `start` on to come out right."""
        rate, base = self.part.rate, self.part.first_row
        if start <= FROM_START_SECONDS * rate:
            return 0
        row = max(self.timeline.rows(start, start).start - PREROLL_PACKETS, 0)
        if self.codec == "mp3":
            behind = np.cumsum(self.sizes[:row][::-1][:PREROLL_MP3_BYTES])
            row -= int(np.searchsorted(behind, PREROLL_MP3_BYTES))
        early = start - int(PREROLL_SECONDS * rate)
        row = min(row, self.timeline.rows(early, early).start)
        return self.packets.entry_for(base + row, base) - base

    def _cause(self, decoded: Decoded, due: NDArray[np.int64], row: int) -> str:
        count, rate = decoded.counts[row], decoded.rates[row]
        if count == REJECTED:
            return self.decoder.explain()
        if rate not in (0, self.part.rate):
            return f"a packet is at {rate} Hz instead of {self.part.rate} Hz"
        if 0 < count < due[row]:
            return "samples are missing"
        return f"a packet holds {count} samples instead of {due[row]}"

    def read(self, start: int, out: Samples, needed: range) -> Samples:
        """Fill `out`, from sample `start` on. The result ends early at damage beyond `needed`."""
        timeline, base = self.timeline, self.part.first_row
        wanted = timeline.rows(start, start + out.shape[1])
        if not wanted:
            return out
        first, stop = self._preroll_start(start), wanted.stop
        starts, due = timeline.starts[first:stop] - start, timeline.counts[first:stop]
        rows, last = range(base + first, base + stop), base + len(timeline.starts) - 1
        decoded = self.packets.decode(self.decoder, rows, last, starts, out)

        is_rejected = decoded.counts == REJECTED
        is_other = (decoded.counts != due) | (decoded.rates != self.part.rate)
        # A decoder that has just started may give no samples for a sound packet.
        has_started = np.arange(first, stop) >= wanted.start
        has_started[1:] |= np.logical_or.accumulate(decoded.counts[:-1] > 0)
        lost = is_other & has_started & (due > 0)
        if self.is_quick and (lost & ~is_rejected & (starts + due > 0)).any():
            raise MediaError("a packet differs from the sample table", Kind.MISLISTED)

        spoiled = spoiled_by(lost, self.sizes[first:stop], self.codec)
        for row in np.flatnonzero(spoiled & (due > 0) & (starts + due > 0)):
            at, end = max(int(starts[row]), 0), int(starts[row] + due[row])
            if self.silences:
                out[:, at:end] = 0
            elif start + at >= needed.stop:
                return out[:, :at]
            elif start + end > needed.start:
                cause = int(np.flatnonzero(lost[: row + 1])[-1])
                sample = max(start + int(starts[cause]), 0)
                raise DamageError(self._cause(decoded, due, cause), sample)
        return out
