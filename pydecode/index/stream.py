"""What an index knows of a stream as a whole. Fields are plain, so that they store as JSON."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydecode._base.colour import HLG, PQ, Tags
from pydecode._base.lazy import lazy
from pydecode._ext.bitstream.mpeg4 import announces_packing
from pydecode.errors import MediaError
from pydecode.format import Conversion, FrameFormat, Orientation, plan_conversion
from pydecode.index.rounding import Rounding

# Whether a Dolby Vision stream's base layer is also HDR10, HLG or SDR.
DOLBY_COMPATIBLE, DOLBY_ONLY = "compatible", "only"
# MP4's names for the second kind.
DOLBY_ONLY_TAGS = (b"dvh1", b"dvhe", b"dva1", b"dvav", b"dav1")
# Their base layers are compatible, though early records do not say so.
DOLBY_LAYERED_PROFILES = (4, 7)
NO_BASE_LAYER = (
    "it is Dolby Vision without a compatible base layer, as in profile 5, and only Dolby's own"
    " processing gives its colours. tone_map=True needs HDR10 or HLG: convert the video first, or"
    " read it without tone_map, in false colours"
)


@dataclass(frozen=True)
class Codec:
    """What the container tells a decoder. The last five are FFmpeg's enums."""

    name: str
    tag: int
    width: int
    height: int
    pixel_format: str
    bits_per_sample: int
    field_order: int
    color_range: int
    color_space: int
    color_primaries: int
    color_transfer: int


@dataclass(frozen=True)
class DecoderSetup:
    codec: Codec
    intra_only: bool
    # False where entry points were learned by decoding. They then hold only for a decoder that
    # is set up as that one was: fresh, on one thread.
    entries_proven: bool
    # Whether a flushed decoder is as good as a new one.
    reusable: bool
    # The most pictures that a decoder must hold back to show them in order.
    reorder_depth: int
    # For a quick index: whether the first sample has parameter sets of its own.
    begins_with_sets: bool = False
    # Whether to hold HEVC's pictures against their MD5 sums.
    checks_hashes: bool = False


@dataclass(frozen=True)
class DecoderState:
    """What a sequential decode would have been told by the time it reached some packet."""

    extradata: bytes
    # In-band parameter sets or sequence headers, in the packets' own framing.
    headers: bytes
    palette: bytes
    x264_build: int


@dataclass(frozen=True)
class Picture:
    """The first picture, as decoded: not yet upright."""

    width: int
    height: int
    pixel_format: str
    bit_depth: int
    color_range: str
    color_space: str
    color_primaries: str
    color_transfer: str
    interlaced: bool
    sample_aspect: float


@dataclass(frozen=True)
class Appearance:
    """All that a conversion depends on."""

    # Degrees clockwise.
    rotation: int
    orientation: Orientation
    picture: Picture
    setup: DecoderSetup
    # DOLBY_COMPATIBLE, DOLBY_ONLY or nothing.
    dolby_vision: str

    @property
    def upright_size(self) -> tuple[int, int]:
        """Height and width."""
        size = self.picture.height, self.picture.width
        return size[::-1] if self.orientation.transpose else size

    @property
    def pixel_aspect(self) -> float:
        """A stored pixel's width over its height."""
        return self.picture.sample_aspect or 1.0

    @property
    def square_size(self) -> tuple[int, int]:
        """The upright height and width, once the stored width is stretched for square pixels."""
        size = self.picture.height, max(round(self.picture.width * self.pixel_aspect), 1)
        return size[::-1] if self.orientation.transpose else size

    @property
    def tags(self) -> Tags:
        first = self.picture
        return Tags.named(first.color_transfer, first.color_primaries, first.color_space)

    @property
    def hdr(self) -> str | None:
        if self.dolby_vision == DOLBY_ONLY:
            return "dolby_vision"
        return {PQ: "pq", HLG: "hlg"}.get(self.tags.transfer)

    def plan_conversion(self, frame_format: FrameFormat, asked: tuple[int, int]) -> Conversion:
        if frame_format.tone_map and self.dolby_vision == DOLBY_ONLY:
            raise MediaError(NO_BASE_LAYER)
        upright = self.square_size if frame_format.square_pixels else self.upright_size
        conversion = plan_conversion(frame_format, self.orientation, upright, asked)
        if upright != self.upright_size and max(asked) < 1 and not frame_format.converter:
            conversion = replace(conversion, converter="pydecode")
        if frame_format.tone_map:
            conversion = replace(conversion, tone_map=self.tags)
        # HEVC's decoder calls a picture interlaced when it is one field alone.
        if frame_format.deinterlace and self.setup.codec.name != "hevc":
            conversion = replace(conversion, deinterlace=True)
        return conversion


@dataclass(frozen=True)
class Stream(Appearance):
    number: int
    # Whether this is the stream that a reader takes when none is named.
    is_default: bool
    container: str
    frame_count: int
    fps: float
    # One tick is `tick_numerator / tick_denominator` seconds.
    tick_numerator: int
    tick_denominator: int
    # Seconds.
    duration: float
    # When the first frame is shown, in seconds on the clock that all the file's streams share.
    start_time: float
    bit_rate: int
    states: tuple[DecoderState, ...]
    # Why indexing had to decode the stream, if it had to.
    doubt: str
    rounding: Rounding
    # Whether the file ends before its container says it should, or inside a packet.
    truncated: bool

    @lazy
    def takes_decoder_threads(self) -> bool:
        """Whether threads inside one decoder are safe, and of use."""
        # FFmpeg's threads take packed pictures strictly in turn.
        is_packed = self.setup.codec.name == "mpeg4" and any(
            announces_packing(state.extradata + state.headers) for state in self.states
        )
        return self.setup.entries_proven and not is_packed


def judge_dolby_vision(
    record: tuple[int, int] | None, tag: int, has_data: bool, transfer: str
) -> str:
    """`record` is the container's profile and compatibility. The last two are a picture's."""
    if record is not None:
        is_compatible = record[1] != 0 or record[0] in DOLBY_LAYERED_PROFILES
    elif tag.to_bytes(4, "little") in DOLBY_ONLY_TAGS:
        is_compatible = False
    elif has_data:
        # A bare stream, or one that was remuxed without its record.
        is_compatible = transfer != "unknown"
    else:
        return ""
    return DOLBY_COMPATIBLE if is_compatible else DOLBY_ONLY


def read_display_matrix(matrix: Sequence[int] | None) -> tuple[int, Orientation]:
    """Return the rotation, and the steps that make a picture upright: right angles only."""
    if not matrix:
        return 0, Orientation()
    a, b, _, c, d = matrix[:5]
    if not (a or c) or not (b or d):
        return 0, Orientation()
    angle = round(math.degrees(math.atan2(b / math.hypot(b, d), a / math.hypot(a, c)))) % 360
    if angle % 90:
        return 0, Orientation()
    if angle % 180:
        return angle, Orientation(True, c < 0, b < 0)
    return angle, Orientation(False, a < 0, d < 0)
