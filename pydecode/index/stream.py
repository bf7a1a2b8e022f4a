"""What an index knows of a stream as a whole. Fields are plain, so that they store as JSON."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pydecode._base.lazy import lazy
from pydecode._ext.bitstream.mpeg4 import announces_packing
from pydecode.format import Orientation

HDR_TRANSFERS = {"smpte2084": "pq", "arib-std-b67": "hlg"}
# MP4's names for Dolby Vision that other decoders must not take for HEVC, H.264 or AV1.
DOLBY_ONLY_TAGS = {
    int.from_bytes(tag, "little") for tag in (b"dvh1", b"dvhe", b"dva1", b"dvav", b"dav1")
}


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
class Stream:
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
    # Degrees clockwise.
    rotation: int
    orientation: Orientation
    picture: Picture
    setup: DecoderSetup
    states: tuple[DecoderState, ...]
    # Why indexing had to decode the stream, if it had to.
    doubt: str

    @property
    def upright_size(self) -> tuple[int, int]:
        """Height and width."""
        size = self.picture.height, self.picture.width
        return size[::-1] if self.orientation.transpose else size

    @property
    def dolby_vision(self) -> str:
        return "only" if self.setup.codec.tag in DOLBY_ONLY_TAGS else ""

    @property
    def hdr(self) -> str | None:
        if self.dolby_vision == "only":
            return "dolby_vision"
        return HDR_TRANSFERS.get(self.picture.color_transfer)

    @lazy
    def takes_decoder_threads(self) -> bool:
        """Whether threads inside one decoder are safe, and of use."""
        # FFmpeg's threads take packed pictures strictly in turn.
        is_packed = self.setup.codec.name == "mpeg4" and any(
            announces_packing(state.extradata + state.headers) for state in self.states
        )
        return self.setup.entries_proven and not is_packed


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
    return angle, Orientation(True, c < 0, b < 0) if angle % 180 else Orientation(
        False, a < 0, d < 0
    )
