"""Decoding a stream's packets in turn, and finding a way back in after damage."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from pydecode._ext.bitstream.parser import Fact
from pydecode._ext.decoding.software import SoftwareDecoder
from pydecode._ext.decoding.stream_decoder import StreamDecoder
from pydecode.errors import Kind, MediaError
from pydecode.index.build.order import MAX_REORDER_DEPTH
from pydecode.index.build.pictures import NO_FRAMES
from pydecode.index.stream import DecoderState
from pydecode.stream.last_packet import LastGop
from pydecode.stream.numbering import Decoded, Numbering
from pydecode.stream.packets import Packet, Packets

# B-frames in a pyramid need two. Streams with a deeper one say so in their headers.
MAX_GUESSED_DEPTH = 2
MISSING = "packets are missing"


class Loss(NamedTuple):
    # The frame that would have come next.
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
        self.packets, self.frames = packets, Numbering(packets.heading)
        self.setup, self.codec = packets.heading.setup, packets.heading.setup.codec.name
        # A missing decoder should show at once.
        SoftwareDecoder(self.setup)
        # None while it waits for an entry point.
        self.decoder: StreamDecoder | None = None
        self.gop: LastGop | None = None
        # That of the latest loss.
        self.cause = ""
        # Whether the decoder began at the latest entry point, and whether that one's leading
        # pictures lack their references.
        self.is_first_gop = self.is_cut_off = False
        self.entry_order = self.highest_order = self.last_frame_tag = self.last_pts = 0
        self.signs = Counter[int]()
        # Whether a byte stream's counters broke in the latest packet, and in the one before.
        self.is_suspect = self.next_is_suspect = False

    def __iter__(self) -> Iterator[Decoded | Loss]:
        is_skipped = False
        for tag, packet in enumerate(self.packets):
            yield from self._check(tag, packet)
            if self.decoder:
                yield from self.frames.hand_over(self._may_withhold)
            if _is_start(packet):
                yield from self._enter(packet)
            if not packet.facts & Fact.SECOND_FIELD:
                is_skipped = self.is_cut_off and bool(packet.facts & Fact.NEEDS_EARLIER)
            if self.decoder and not is_skipped:
                yield from self._decode(self.decoder, tag, packet)
            elif _is_frame(packet):
                self.frames.lose([packet])
            if not self.decoder and len(self.frames.lost) > 2 * MAX_REORDER_DEPTH:
                yield from self.frames.settle()
        is_suspect = self.is_suspect or self.next_is_suspect
        if self.decoder and (is_suspect or (self.gop and self.gop.is_cut(self.packets.halt))):
            yield from self._give_up("it ends inside a packet", self.last_frame_tag)
        # As in a file, a packet that is cut short is no frame.
        if not self.decoder:
            del self.frames.lost[-1:]
        yield from self._finish()
        if not self.frames.number:
            raise MediaError(f"{NO_FRAMES}: {self.cause}".removesuffix(": "), Kind.NO_FRAMES)

    def hand_over(self) -> Iterator[Decoded]:
        """The frames that have come out, unless their packet is still in doubt."""
        if self.decoder and not self.is_suspect:
            yield from self.frames.hand_over(self._may_withhold)

    @property
    def _may_withhold(self) -> bool:
        return self.is_first_gop and not self.setup.entries_proven

    def _shows(self, tag: int, packet: Packet, sign: int) -> bool:
        """A sign that is everywhere shows a muxer or an encoder that does not count, not damage."""
        self.signs[sign] += bool(packet.facts & sign)
        return bool(packet.facts & sign) and self.signs[sign] <= 4 + tag // 4

    def _check(self, tag: int, packet: Packet) -> Iterator[Loss]:
        """Give up if this packet shows that it, or the one before, is damaged."""
        facts, is_byte_stream = packet.facts, self.packets.is_byte_stream
        is_corrupt = self._shows(tag, packet, Fact.CORRUPT)
        is_lacking = self._shows(tag, packet, Fact.LACKS_REFERENCE)
        # A parser ends a picture only on seeing the next, and gives it the flag of that one.
        was_suspect, self.is_suspect = self.is_suspect, self.next_is_suspect
        self.next_is_suspect = is_corrupt and is_byte_stream
        # Counters, and Matroska's demuxer, also break where two sound streams were joined.
        # The clock of a joined stream starts anew.
        skips = facts & Fact.AFTER_ERROR and packet.pts >= self.last_pts
        skips = skips and not self.packets.heading.header["clock_may_jump"]
        is_join, self.last_pts = _is_start(packet) and not skips, packet.pts
        if not self.decoder:
            return
        if (was_suspect or facts & Fact.AFTER_ERROR) and not is_join:
            yield from self._give_up(MISSING, self.last_frame_tag)
        elif facts & Fact.UNPARSABLE or (is_corrupt and not is_byte_stream):
            is_paired = not _is_frame(packet)
            yield from self._give_up(
                "a packet is damaged", self.last_frame_tag if is_paired else tag
            )
        elif facts & Fact.NEEDS_EARLIER:
            if is_lacking and not self.is_cut_off:
                self.is_cut_off = True
                yield Loss(self.frames.number, MISSING)
        elif is_lacking and not is_join:
            yield from self._give_up(MISSING, tag)
        elif facts & Fact.REACHES_BACK and self.is_first_gop and self.cause:
            yield from self._give_up(self.cause, tag)

    def _enter(self, packet: Packet) -> Iterator[Decoded]:
        is_spliced = packet.facts & (Fact.LACKS_REFERENCE | Fact.AFTER_ERROR)
        is_proven = bool(packet.facts & Fact.ENTRY)
        if not self.decoder or (is_proven and (is_spliced or packet.order <= self.entry_order)):
            yield from self._finish()
        state = DecoderState(*self.packets.scanner.latest_state)
        self.is_first_gop = self.is_cut_off = self.decoder is None
        self.entry_order = self.highest_order = packet.order
        if self.decoder is None:
            # From a mere candidate, the decoder must withhold pictures until they are whole.
            self.setup = replace(self.setup, entries_proven=is_proven)
            decoder = SoftwareDecoder(self.setup)
            decoder.limit_pixels(self.packets.halt.limits)
            decoder.restart(state, 1, True)
            self.decoder = StreamDecoder(self.packets.scanner, decoder)
        if self.codec == "hevc" and self.packets.is_byte_stream:
            self.gop = LastGop(self.setup, state)

    def _decode(self, decoder: StreamDecoder, tag: int, packet: Packet) -> Iterator[Loss]:
        if _is_frame(packet):
            self.last_frame_tag = tag
            self.frames.expect(tag, packet)
            if self.codec == "h264":
                # Left to guess, it throws away the first picture that comes late. It counts fields.
                skipped = (packet.order - self.highest_order) // 2 - 1
                decoder.decoder.hold_back(min(max(skipped, 0), MAX_GUESSED_DEPTH))
                self.highest_order = max(packet.order, self.highest_order)
        if self.gop:
            self.gop.add(decoder.packet)
        pictures, is_sound = decoder.decode(tag)
        self.frames.ready += pictures
        if not (is_sound or packet.facts & Fact.EMPTY):
            yield from self._give_up(decoder.decoder.explain(), self.last_frame_tag)

    def _finish(self) -> Iterator[Decoded]:
        if self.decoder:
            self.frames.ready += self.decoder.drain()
            yield from self.frames.hand_over(self._may_withhold)
        yield from self.frames.settle()
        self.decoder = None

    def _give_up(self, cause: str, first_bad_tag: int) -> Iterator[Loss]:
        """The sound pictures in hand wait, since frames yet to be lost may precede them."""
        frames = self.frames
        frames.ready += self.decoder.drain() if self.decoder else []
        frames.ready = [each for each in frames.ready if each.tag < first_bad_tag]
        # Before the first picture, a stream that was joined midway is expected to fail.
        if frames.number or frames.ready:
            yield Loss(frames.number, cause)
        sound = {each.tag for each in frames.ready}
        frames.lose([frames.pending.pop(tag) for tag in list(frames.pending) if tag not in sound])
        self.decoder, self.cause = None, cause
