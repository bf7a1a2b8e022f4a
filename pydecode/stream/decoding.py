"""Decoding a stream's packets in turn, and finding a way back in after damage."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from pydecode._base.limits import MAX_PIXELS
from pydecode._ext.bitstream.parser import Fact
from pydecode._ext.decoding.software import SoftwareDecoder
from pydecode._ext.decoding.stream_decoder import HeldPicture, StreamDecoder
from pydecode.errors import Kind, MediaError
from pydecode.index.build.pictures import NO_FRAMES
from pydecode.index.stamps import NO_TIME
from pydecode.index.stream import DecoderState
from pydecode.stream.clock import StreamClock
from pydecode.stream.packets import Packet, Packets

# No decoder holds a picture back for this many packets.
MAX_PENDING = 128
# B-frames in a pyramid need two. Streams with a deeper one say so in their headers.
MAX_GUESSED_DEPTH = 2


class Decoded(NamedTuple):
    picture: HeldPicture
    number: int
    time: float


class Loss(NamedTuple):
    # The first frame that is lost.
    number: int
    cause: str


def _is_frame(packet: Packet) -> bool:
    is_part = packet.facts & (Fact.SECOND_FIELD | Fact.DISCARD)
    return bool(packet.facts & (Fact.PICTURE | Fact.UNPARSABLE)) and not is_part


def _is_start(packet: Packet) -> bool:
    is_likely = packet.facts & Fact.CANDIDATE and packet.facts & Fact.KEY
    return bool(packet.facts & Fact.ENTRY or is_likely) and not packet.facts & Fact.UNPARSABLE


class StreamDecoding:
    def __init__(self, packets: Packets) -> None:
        self.packets, self.clock = packets, StreamClock(packets.heading)
        # None while it waits for an entry point.
        self.decoder: StreamDecoder | None = None
        # A missing decoder should show at once.
        SoftwareDecoder(packets.heading.setup, MAX_PIXELS)
        # The frames that were sent and have not come out, by their tags.
        self.pending: dict[int, Packet] = {}
        # Those that came out, with their packets. They wait here while a loss is suspected.
        self.ready: list[tuple[HeldPicture, Packet]] = []
        self.number, self.cause = 0, ""
        # Since the decoder started: the entry points; the order of the latest, and the highest.
        self.entries = self.entry_order = self.highest_order = 0
        self.signs = Counter[int]()
        # A parser of a byte stream flags the packet before the one that lacks bytes.
        self.flags = [False, False]

    def __iter__(self) -> Iterator[Decoded | Loss]:
        for tag, packet in enumerate(self.packets):
            if self.decoder and (cause := self._sign_of_loss(tag, packet)):
                yield from self._give_up(cause)
            if _is_start(packet):
                yield from self._enter(packet)
            yield from self._hand_over()
            is_cut_off = self.entries == 1 and packet.facts & Fact.NEEDS_EARLIER
            if self.decoder and not is_cut_off:
                yield from self._decode(self.decoder, tag, packet)
            elif self.number:
                self.number += _is_frame(packet)
            self.flags = [self.flags[1], self._is_rare(tag, packet, Fact.CORRUPT)]
            self._is_rare(tag, packet, Fact.LACKS_REFERENCE, counts=True)
            if not (self.flags[0] and self.packets.is_byte_stream):
                yield from self._hand_over()
        if self.decoder and any(self.flags) and self.packets.is_byte_stream:
            yield from self._give_up("it ends inside a packet")
        yield from self._finish()
        if not self.number:
            raise MediaError(
                f"{NO_FRAMES}: {self.cause}" if self.cause else NO_FRAMES, Kind.NO_FRAMES
            )

    def _is_rare(self, tag: int, packet: Packet, sign: int, counts: bool = True) -> bool:
        """A sign that is everywhere shows a muxer or an encoder that does not count."""
        self.signs[sign] += counts and bool(packet.facts & sign)
        return bool(packet.facts & sign) and self.signs[sign] <= 4 + tag // 4

    def _sign_of_loss(self, tag: int, packet: Packet) -> str:
        facts = packet.facts
        if facts & Fact.UNPARSABLE:
            return "a packet's headers are damaged"
        if facts & Fact.CORRUPT and not self.packets.is_byte_stream:
            return "a packet lacks bytes"
        # The other signs also show where two sound streams were joined.
        if _is_start(packet) or (self.entries == 1 and facts & Fact.NEEDS_EARLIER):
            return ""
        is_lacking = self._is_rare(tag, packet, Fact.LACKS_REFERENCE, counts=False)
        if (
            is_lacking
            or facts & Fact.AFTER_ERROR
            or (self.flags[0] and self.packets.is_byte_stream)
        ):
            return "packets are missing"
        # After a loss, what this picture refers to is gone.
        is_false = self.cause and self.entries == 1 and facts & Fact.REACHES_BACK
        return self.cause if is_false else ""

    def _enter(self, packet: Packet) -> Iterator[Decoded | Loss]:
        is_spliced = packet.facts & (Fact.LACKS_REFERENCE | Fact.AFTER_ERROR)
        if packet.facts & Fact.ENTRY and (is_spliced or packet.order <= self.entry_order):
            yield from self._finish()
        if self.decoder is None:
            # From a mere candidate, the decoder must withhold pictures until they are whole.
            setup = replace(
                self.packets.heading.setup, entries_proven=bool(packet.facts & Fact.ENTRY)
            )
            decoder = SoftwareDecoder(setup, MAX_PIXELS)
            decoder.limit_pixels(self.packets.halt.limits)
            decoder.restart(DecoderState(*self.packets.scanner.latest_state), 1, True)
            self.decoder, self.entries = StreamDecoder(self.packets.scanner, decoder), 0
        self.entries, self.entry_order = self.entries + 1, packet.order

    def _decode(self, decoder: StreamDecoder, tag: int, packet: Packet) -> Iterator[Loss]:
        if _is_frame(packet):
            self._expect_reordering(decoder, packet)
            self.pending[tag] = packet
            self.pending.pop(tag - MAX_PENDING, None)
        pictures, is_sound = decoder.decode(tag)
        if is_sound or packet.facts & Fact.EMPTY:
            self._take(pictures, packet)
        else:
            yield from self._give_up(decoder.decoder.explain())

    def _expect_reordering(self, decoder: StreamDecoder, packet: Packet) -> None:
        """Left to guess, H.264's decoder throws away the first picture that comes late."""
        if self.packets.heading.setup.codec.name == "h264" and not _is_start(packet):
            # It counts fields.
            skipped = (packet.order - self.highest_order) // 2 - 1
            decoder.decoder.hold_back(min(skipped, MAX_GUESSED_DEPTH))
        self.highest_order = (
            packet.order if _is_start(packet) else max(packet.order, self.highest_order)
        )

    def _take(self, pictures: list[HeldPicture], latest: Packet) -> None:
        unknown = latest._replace(pts=NO_TIME)
        self.ready += [(each, self.pending.pop(each.tag, unknown)) for each in pictures]

    def _hand_over(self) -> Iterator[Decoded]:
        while self.ready:
            picture, packet = self.ready.pop(0)
            if not packet.facts & (Fact.OPAQUE | Fact.UNPROVEN) and self.entries == 1:
                # The decoder has withheld these on its way back in.
                for tag in [tag for tag, its in self.pending.items() if its.order < packet.order]:
                    del self.pending[tag]
                    self.number += bool(self.number)
            self.number += 1
            time = self.clock.time(self.number - 1, packet.pts, packet.duration)
            yield Decoded(picture, self.number - 1, time)

    def _finish(self) -> Iterator[Decoded]:
        if self.decoder:
            self._take(self.decoder.drain(), Packet(Fact.OPAQUE, 0, NO_TIME, 0))
        yield from self._hand_over()
        self.decoder, self.pending = None, {}

    def _give_up(self, cause: str) -> Iterator[Loss]:
        """Pictures that are held back go too: lost ones may come before them."""
        # Before the first frame, a stream that was joined midway is expected to fail.
        if self.number:
            yield Loss(self.number, cause)
            self.number += len(self.pending) + len(self.ready)
        self.decoder, self.pending, self.ready, self.cause = None, {}, [], cause
