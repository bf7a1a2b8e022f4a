"""All that pydecode has to know of particular containers, or of FFmpeg's demuxers for them."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from pydecode._base.ranges import Range, Readable
from pydecode._containers import breaks, matroska, mp4, mp4_counts
from pydecode._containers.stated_sizes import asf_size, avi_size, flv_size

GIF_END = b"\0;"
MAX_PACKET_HEADER_BYTES = 32


class Container(NamedTuple):
    # Its table gives each packet's times and flags, so FFmpeg's parser would add nothing.
    has_sample_table: bool = False
    # An audio packet's position is that of its data.
    audio_lies_whole: bool = False
    # Edits and the track's duration say where audio begins and ends, in ticks.
    has_edits: bool = False
    # The demuxer puts 0 for a negative time.
    hides_negative_times: bool = False
    # The demuxer steps over damage without a word, though its index lists what was there.
    hides_damage: bool = False
    # The demuxer gives what there is of a packet that is cut short, and does not flag it.
    hides_truncation: bool = False
    # If whole files can be joined end to end: the bytes with which each begins.
    join_magic: bytes = b""
    # How long the file should be; 0 if it does not say.
    stated_size: Callable[[Readable], int] = lambda storage: 0
    # How many packets the demuxer will list as it opens, where a few bytes can stand for many.
    listed_packets: Callable[[Readable], int] = lambda storage: 0
    # What takes the demuxer further, if its last packet begins at this place.
    mend: Callable[[Readable, int], breaks.Mending] = lambda storage, last: breaks.UNBROKEN
    # In ticks, if the clock may wrap sooner than the demuxer expects.
    clock_period: int = 0
    # If nothing but these bytes follows the last packet. Such a demuxer gives up at damage.
    ending: bytes | None = None
    # The demuxer asks for as much memory as a damaged size says.
    trusts_sizes: bool = False

    def has_unread_packets(self, storage: Readable, end: int) -> bool:
        """`end` is the position and the size of the last packet that the demuxer gave."""
        if self.ending is None or storage.size - end <= MAX_PACKET_HEADER_BYTES:
            return False
        return storage.read(storage.size - len(self.ending), len(self.ending)) == self.ending


# By the first of the demuxer's names.
CONTAINERS = {
    "asf": Container(stated_size=asf_size),
    "avi": Container(hides_damage=True, stated_size=avi_size),
    "flv": Container(
        join_magic=breaks.FLV_MAGIC, stated_size=flv_size, mend=breaks.mend_flv, clock_period=2**31
    ),
    "gif": Container(ending=GIF_END),
    "ivf": Container(ending=b"", trusts_sizes=True),
    "matroska": Container(
        hides_negative_times=True, join_magic=matroska.MAGIC, stated_size=matroska.stated_size
    ),
    "mov": Container(
        has_sample_table=True,
        audio_lies_whole=True,
        has_edits=True,
        stated_size=mp4.stated_size,
        listed_packets=mp4_counts.count_packets,
        mend=breaks.mend_mp4,
    ),
    "nut": Container(hides_truncation=True),
    "obu": Container(ending=b""),
    "wav": Container(audio_lies_whole=True),
}


def container_named(names: str) -> Container:
    return CONTAINERS.get(names.partition(",")[0], Container())


def header_ranges(storage: Readable, track_id: int | None) -> list[Range]:
    """Where the streams are described, in the containers that may have that far from both ends."""
    if storage.read(0, 4) == matroska.MAGIC:
        return matroska.header_ranges(storage)
    return mp4.header_ranges(storage, track_id)
