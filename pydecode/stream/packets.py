"""A stream's video packets, each with what its headers say."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from pydecode._ext.bitstream import parser_for
from pydecode._ext.demuxing.demux import Demuxer
from pydecode._ext.demuxing.scan import Scanner
from pydecode._ext.demuxing.storage import SequentialStorage
from pydecode._ext.halt import Halt
from pydecode.index.build.scanning import make_heading
from pydecode.stream.feed import Feed, Fragments

# What one demuxer reads of a fragmented MP4, to the end of a fragment.
PART_PACKETS = 4096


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
        self.fragments = Fragments(feed) if self.format == "mov" else None
        demuxer = self._open((self.fragments or feed), 0, stream_index)
        self.heading, self.is_byte_stream = make_heading(demuxer), demuxer.is_byte_stream
        parser, extradata = (
            parser_for(self.heading.setup.codec.name),
            self.heading.header["extradata"],
        )
        self.scanner = Scanner(demuxer, parser, extradata, False)

    def _open(self, feed: Feed | Fragments, position: int, stream_index: int | None) -> Demuxer:
        demuxer = Demuxer(SequentialStorage(feed.read, position, self.format), self.halt)
        demuxer.await_video(stream_index)
        return demuxer

    @property
    def has_ended(self) -> bool:
        """Whether the demuxer is giving out its last packets."""
        return self.feed.has_ended

    def __iter__(self) -> Iterator[Packet]:
        count = 0
        while True:
            while row := self.scanner.read_row():
                count += 1
                if self.fragments and not count % PART_PACKETS:
                    self.fragments.should_end = True
                yield Packet(*row)
            if not (self.fragments and self.fragments.has_ended):
                return
            position = self.fragments.resume()
            self.scanner.go_on_with(self._open(self.fragments, position, self.heading.number))
