"""A stream's video packets, each with what its headers say."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from pydecode._ext.bitstream import parser_for
from pydecode._ext.bitstream.parser import Fact
from pydecode._ext.demuxing.demux import Demuxer
from pydecode._ext.demuxing.scan import Scanner
from pydecode._ext.demuxing.storage import SequentialStorage
from pydecode._ext.halt import Halt
from pydecode.errors import MediaError
from pydecode.index.build.scanning import make_heading
from pydecode.stream.feed import PIECE_BYTES, Feed
from pydecode.stream.framing import framing_for

# What one demuxer reads of a fragmented MP4, to the end of a fragment.
PART_PACKETS = 4096
# What may follow the last packet, such as an index.
MAX_TRAILER_BYTES = 2**20


class Packet(NamedTuple):
    facts: int
    # Pictures are shown in rising order of this.
    order: int
    pts: int
    duration: int


class Packets:
    """While it yields a packet, `scanner` holds that one's bytes."""

    def __init__(self, feed: Feed, halt: Halt, stream_index: int | None) -> None:
        self.feed, self.halt, self.format = feed, halt, feed.find_format()
        self.framing = framing_for(feed, self.format)
        demuxer = self._open(0, stream_index)
        self.heading, self.is_byte_stream = make_heading(demuxer), demuxer.is_byte_stream
        parser = parser_for(self.heading.setup.codec.name)
        self.scanner = Scanner(demuxer, parser, self.heading.header["extradata"], False)

    def _open(self, position: int, stream_index: int | None) -> Demuxer:
        try:
            demuxer = Demuxer(
                SequentialStorage(self.framing.read, position, self.format), self.halt
            )
        except MediaError as error:
            if self.halt.stopped:
                raise
            raise MediaError(f"it cannot be read forwards as {self.format}: {error}") from None
        demuxer.await_video(stream_index)
        return demuxer

    def __iter__(self) -> Iterator[Packet]:
        count, framing = 0, self.framing
        while True:
            while row := self.scanner.read_row():
                count += 1
                framing.should_pause |= not count % PART_PACKETS
                facts, framing.has_gap = row[0] | Fact.AFTER_ERROR * framing.has_gap, False
                yield Packet(facts, *row[1:])
            while self.format == "mov" and framing.read(PIECE_BYTES):
                # Its demuxer gives up at a damaged fragment.
                framing.should_pause = framing.has_gap = True
            if not framing.is_paused:
                return
            heading = make_heading(demuxer := self._open(framing.resume(), self.heading.number))
            if len({(each.setup.codec.name, each.tick) for each in (heading, self.heading)}) > 1:
                raise MediaError("it begins again with another codec or clock")
            self.scanner.go_on_with(demuxer, heading.header["extradata"])

    def check_end(self) -> None:
        """Raise if the packets have ended long before the bytes, or for an error."""
        rest = len(self.feed.peek(MAX_TRAILER_BYTES))
        if rest == MAX_TRAILER_BYTES or (self.scanner.has_failed and not self.feed.has_ended):
            raise MediaError(f"its {self.format} framing is damaged, or cannot be read forwards")
