"""Numbers and stamps for a stream's pictures. A frame that is lost keeps its number."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pydecode._ext.bitstream.parser import Fact
from pydecode._ext.decoding.stream_decoder import HeldPicture
from pydecode.index.build.scanning import Heading
from pydecode.index.stamps import NO_TIME
from pydecode.stream.clock import StreamClock
from pydecode.stream.packets import Packet

# No picture is shown after this many that were decoded later.
MAX_REORDERED = 128
UNKNOWN = Packet(Fact.OPAQUE, 0, NO_TIME, 0)


class Decoded(NamedTuple):
    picture: HeldPicture
    number: int
    time: float


def _has_order(packet: Packet) -> bool:
    return not packet.facts & (Fact.OPAQUE | Fact.UNPROVEN | Fact.UNPARSABLE | Fact.LACKS_REFERENCE)


class Numbering:
    def __init__(self, heading: Heading) -> None:
        self.clock = StreamClock(heading)
        # The next frame's. What comes before the first picture is no frame.
        self.number = 0
        # By their tags: the frames that were sent, and have yet to be numbered.
        self.pending: dict[int, Packet] = {}
        # The pictures of those that have come out.
        self.ready: list[HeldPicture] = []
        # Frames that were lost, and that one of those pictures may come before.
        self.lost: list[Packet] = []

    def expect(self, tag: int, packet: Packet) -> None:
        self.pending[tag] = packet
        self.pending.pop(tag - MAX_REORDERED, None)

    def lose(self, packets: Iterable[Packet]) -> None:
        self.lost += packets
        if not self.pending:
            self._count(len(self.lost))
            self.lost = []

    def _count(self, lost: int) -> None:
        self.number += lost if self.number else 0

    def _stamp(self, packet: Packet) -> int:
        """Some muxers hand the stamps out in decode order. Swapping them back sorts them."""
        is_before = [
            (its.pts, tag)
            for tag, its in self.pending.items()
            if _has_order(its)
            and its.order > packet.order
            and self.clock.stamp < its.pts < packet.pts
        ]
        if not (is_before and _has_order(packet) and self.number):
            return packet.pts
        stamp, tag = min(is_before)
        self.pending[tag] = self.pending[tag]._replace(pts=packet.pts)
        return stamp

    def hand_over(self, may_withhold: bool = False) -> Iterator[Decoded]:
        """`may_withhold` if the decoder leaves out pictures until it has recovered."""
        while self.ready:
            picture = self.ready.pop(0)
            packet = self.pending.pop(picture.tag, UNKNOWN)
            if may_withhold and _has_order(packet):
                earlier = [tag for tag, its in self.pending.items() if its.order < packet.order]
                self.lost += filter(_has_order, map(self.pending.pop, earlier))
            later = [its for its in self.lost if its.order > packet.order]
            self._count(len(self.lost) - len(later))
            time = self.clock.time(
                self.number, self._stamp(packet), packet.duration, picture.seconds
            )
            self.lost, self.number = later, self.number + 1
            yield Decoded(picture, self.number - 1, time)

    def settle(self) -> Iterator[Decoded]:
        """Once no frame can follow that comes before the pictures in hand."""
        if not all(map(_has_order, self.lost)):
            # The pictures in hand can no longer be numbered.
            self.lost += [self.pending.pop(each.tag, UNKNOWN) for each in self.ready]
            self.ready = []
        yield from self.hand_over()
        self.pending = {}
        self.lose(())
