"""How many samples damaged packets stand for, and which others they spoil. Pure."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode.audio.codecs import (
    CHECKSUMMED_CODECS,
    INDEPENDENT_CODECS,
    PARSED_CODECS,
    RESERVOIR_BYTES,
)
from pydecode.audio.timeline import AudioHeader
from pydecode.index.stamps import MAX_PAUSE_SECONDS, NO_TIME

Counts = NDArray[np.int64]

# In place of a packet's number of samples.
REJECTED = -1
# At a constant bit rate, packets still differ by this many bytes.
PADDING_BYTES = 2
MAX_SKIPPED_SAMPLES = 2**30
# An MP3 frame's header and side information, which the reservoir does not count, at most.
SIDE_BYTES = 38


def _last_is_whole(rows: NDArray[Any], header: AudioHeader) -> bool:
    if header.codec in INDEPENDENT_CODECS:
        # Nothing frames a raw FLAC file's packets. Its stated length tells instead.
        may_hide_cut = header.demuxer == "flac" or header.container.hides_truncation
        return not (may_hide_cut or rows["is_cut"][-1])
    return bool(rows["rate_code"][-1] and rows["size"][-1] >= rows["size"][-2] - PADDING_BYTES)


def _damaged(rows: NDArray[Any], counts: Counts, header: AudioHeader) -> NDArray[np.bool_]:
    """The rejected packets, but for those at the ends that the file holds only a part of."""
    first, last = np.flatnonzero(counts > 0)[[0, -1]]
    is_whole = np.zeros(len(rows), np.bool_)
    if header.codec in CHECKSUMMED_CODECS and len(rows) > 1:
        is_whole[:] = (rows["rate_code"] > 0) | (header.codec in INDEPENDENT_CODECS)
        is_whole[-1] = _last_is_whole(rows, header)
    is_whole[first:last] = True
    return is_whole & (counts == REJECTED)


def _add_frames_by_size(rows: NDArray[Any], counts: Counts, header: AudioHeader) -> None:
    """A parser that loses step joins frames. At a constant bit rate, their bytes tell how many."""
    size, is_odd = rows["size"].astype(np.int64), rows["rate_code"] == 0
    if header.codec in ("ac3", "eac3"):
        is_odd[1:-1] |= size[1:-1] > 1.5 * np.maximum(size[:-2], size[2:])
    edges = np.flatnonzero(np.diff(is_odd, prepend=False, append=False)).reshape(-1, 2)
    for start, stop in edges[(edges[:, 0] > 0) & (edges[:, 1] < len(rows))].tolist():
        usual, samples = size[stop], counts[stop]
        if start > 1 and abs(size[start - 1] - usual) > PADDING_BYTES:
            start -= 1
        total = size[start:stop].sum()
        frames = round(total / usual)
        is_constant = abs(size[start - 1] - usual) <= PADDING_BYTES
        if is_constant and frames > 1 and abs(total - frames * usual) <= frames * PADDING_BYTES:
            counts[start:stop] = 0
            counts[stop - 1] = samples
            counts[start] += (frames - 1) * samples


def _add_frames_by_number(rows: NDArray[Any], counts: Counts, header: AudioHeader) -> None:
    """FLAC's frames are numbered, so a jump in a raw file's clock is sound that was lost."""
    timed = np.flatnonzero(rows["pts"] != NO_TIME)
    if not len(timed) or len(rows) < 2:
        return
    ahead = rows["pts"][timed] - (np.cumsum(counts) - counts)[timed]
    counts[timed[1:] - 1] += np.diff(ahead).clip(0, max(header.duration, 2**20))
    # The stated length counts only if the last packet could hold the rest: files get cut short.
    rest = header.duration - int(rows["pts"][timed[-1]]) - int(counts[timed[-1] : -1].sum())
    room = 1.5 * int(counts[-2]) * int(rows["size"][-1]) / int(rows["size"][-2])
    if counts[-1] < rest <= room and np.diff(ahead).min(initial=0) >= 0:
        counts[-1] = rest


def _add_skipped(rows: NDArray[Any], counts: Counts, rate: int, header: AudioHeader) -> None:
    """A demuxer steps over what it cannot read, as an Ogg page that fails its checksum."""
    tick, pts, position = header.tick_seconds * rate, rows["pts"], rows["position"]
    least = float(np.median(counts)) / 2 + 2 * tick
    most = min(MAX_SKIPPED_SAMPLES, MAX_PAUSE_SECONDS * rate if header.clock_may_jump else np.inf)
    for row in (np.flatnonzero(rows["follows_error"][1:]) + 1).tolist():
        timed = row
        if header.demuxer == "ogg":
            # A page states when it ends. So its packets may get the times of the lost page.
            timed = int(np.searchsorted(position, position[row], "right"))
            if timed >= len(rows):
                counts[row - 1] += 1
                counts[row:] = 0  # Nothing tells where the last page belongs.
                return
            pts[row:timed] = NO_TIME
        if NO_TIME not in (pts[row - 1], pts[timed]):
            skipped = (int(pts[timed]) - int(pts[row - 1])) * tick - counts[row - 1 : timed].sum()
            counts[row - 1] += round(skipped) if least < skipped <= most else 0


def count_lost_samples(
    rows: NDArray[Any], counts: Counts, rate: int, header: AudioHeader
) -> Counts:
    """Give damaged packets the samples that they should have had, so that the rest stay in place.

    Such a packet then decodes to another number than its own, which is how a read finds damage.
    Times in `rows` that the damage has made wrong are removed.
    """
    damaged = _damaged(rows, counts, header)
    likely = np.full(len(rows), int(np.median(counts[counts > 0])))
    if header.codec in INDEPENDENT_CODECS:
        # Their last packet may be short.
        lasts = round(int(rows["duration"][-1]) * header.tick_seconds * rate)
        likely[-1] = min(lasts or likely[-1], likely[-1])
    stated = np.where(
        (rows["samples"] > 0) & (header.codec in PARSED_CODECS), rows["samples"], likely
    )
    counts = np.where(damaged, stated, np.maximum(counts, 0)).astype(np.int64)
    if header.demuxer == "flac":
        counts[damaged & (rows["pts"] == NO_TIME)] = 1
        _add_frames_by_number(rows, counts, header)
    elif header.codec in ("ac3", "eac3", "mp1", "mp2", "mp3"):
        _add_frames_by_size(rows, counts, header)
    _add_skipped(rows, counts, rate, header)
    return counts


def spoiled_by(lost: NDArray[np.bool_], sizes: NDArray[np.int32], codec: str) -> NDArray[np.bool_]:
    """The lost packets, and those after them that need something of theirs."""
    spoiled = lost.copy()
    if codec == "mp3":
        held = np.cumsum(np.maximum(sizes - SIDE_BYTES, 1), dtype=np.int64)
        for row in np.flatnonzero(lost):
            spoiled[row : np.searchsorted(held, held[row] + RESERVOIR_BYTES) + 1] = True
    if not codec.startswith(INDEPENDENT_CODECS):
        spoiled[1:] |= spoiled[:-1].copy()
    return spoiled
