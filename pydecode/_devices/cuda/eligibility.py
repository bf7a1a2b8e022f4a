"""What NVDEC can decode of one stream, and how its pictures then lie in a session."""

from __future__ import annotations

import os
import re
from functools import lru_cache
from typing import NamedTuple

from pydecode._base.colour import UNSPECIFIED, Tags
from pydecode._base.lazy import lazy
from pydecode._devices.cuda.decoders import Shape, StreamKind
from pydecode._devices.cuda.gpu import Gpu
from pydecode._devices.kernel_params import PictureFormat
from pydecode._ext.bitstream.h264 import H264Parser
from pydecode._ext.cuda.feed import Feed
from pydecode._ext.cuda.session import CODECS
from pydecode.index.stream import Codec, DecoderState, Stream

CODECS_VARIABLE = "PYDECODE_NVDEC_CODECS"
# AV1 is left out until hardware has confirmed it.
DEFAULT_CODECS = "h264,hevc,vp8,vp9"
# Their parameter sets, which the index keeps, give the picture's size, crop and colour.
WITH_PARAMETER_SETS = ("h264", "hevc")
# Whether chroma is at full size.
PIXEL_FORMATS = {
    **dict.fromkeys(("yuv420p", "yuvj420p", "yuv420p10le", "yuv420p12le"), False),
    **dict.fromkeys(("yuv444p", "yuvj444p", "yuv444p10le", "yuv444p12le"), True),
}
# Baseline, Main, High and High 10. The GPU's capabilities say nothing of the others' tools, such
# as lossless coding, and libavcodec imitates an old x264's mistakes in those.
H264_PROFILES = {66, 77, 100, 110}
H264_PROFILE = re.compile(rb"\x00\x00\x01[\x07\x27\x47\x67](.)", re.DOTALL)
HEVC_PROFILE = re.compile(rb"\x00\x00\x01\x42\x01.(.)", re.DOTALL)
# FFmpeg's names for the numbers of H.273, and its number for full range.
MATRICES = {"bt709": 1, "fcc": 4, "smpte240m": 7, "bt2020nc": 9, "bt2020c": 10}
RGB_MATRIX = 0
FULL_RANGE = 2

MAX_SLOTS = 32
# Beyond the parser's minimum, so that a wanted picture seldom has to be moved out of the way.
SPARE_SLOTS = 4
# For a parser that names no minimum.
DEFAULT_SLOTS = 20


class SequencePlan(NamedTuple):
    shape: Shape
    # Without a size, which is each picture's own.
    source: PictureFormat


def enabled_codecs() -> set[str]:
    names = set(os.environ.get(CODECS_VARIABLE, DEFAULT_CODECS).replace(",", " ").split())
    if unknown := names - CODECS.keys():
        raise ValueError(
            f"{CODECS_VARIABLE} may name {', '.join(CODECS)}; not {', '.join(sorted(unknown))}"
        )
    return names


def _round_up(size: int, step: int) -> int:
    return -(-size // step) * step


def _configured(codec: Codec, state: DecoderState) -> tuple[Feed, bytes]:
    feed = Feed(codec)
    return feed, feed.configure(state.extradata, state.headers)


@lru_cache(64)
def _profiles_in(codec: Codec, state: DecoderState) -> tuple[int, ...]:
    """A dataset's videos share a few headers, and a parser is costly to make."""
    sets = _configured(codec, state)[1]
    if codec.name == "h264":
        return tuple(map(ord, H264_PROFILE.findall(sets)))
    return tuple(ord(found) & 31 for found in HEVC_PROFILE.findall(sets))


class Eligibility:
    def __init__(self, gpu: Gpu, stream: Stream) -> None:
        self.gpu, self.stream = gpu, stream
        picture = stream.picture
        full_chroma = PIXEL_FORMATS.get(picture.pixel_format, False)
        self.kind = StreamKind(stream.setup.codec.name, full_chroma, picture.bit_depth)

    def find_obstacle(self) -> str:
        """Why the stream belongs on the CPU, if it does."""
        picture, codec, enabled = self.stream.picture, self.kind.codec, enabled_codecs()
        if self.gpu.kernel_problem:
            return self.gpu.kernel_problem
        if codec not in CODECS:
            return f"pydecode does not use NVDEC for {codec}"
        if codec not in enabled:
            return f"NVDEC is off for {codec}; name it in {CODECS_VARIABLE} to turn it on"
        if picture.pixel_format not in PIXEL_FORMATS:
            return f"pydecode does not use NVDEC for the pixel format {picture.pixel_format}"
        if codec == "h264" and (unusual := self._profiles - H264_PROFILES):
            return f"pydecode does not use NVDEC for H.264 profile {min(unusual)}"
        # H.264's fields show in each slice. Other codecs' parsers may pair theirs up.
        if picture.interlaced and codec != "h264":
            return "the stream is interlaced"
        if not self.stream.setup.entries_proven:
            return "the stream's entry points are known to hold for libavcodec alone"
        # The coded size is known only once the parser has read a header.
        width, height = _round_up(picture.width, 16), _round_up(picture.height, 16)
        return self._check_limits(self.kind, width, height)

    @property
    def profile(self) -> int:
        """The highest of the stream's, in H.264 and HEVC."""
        return max(self._profiles, default=0)

    @lazy
    def _profiles(self) -> set[int]:
        if self.kind.codec not in WITH_PARAMETER_SETS:
            return set()
        codec = self.stream.setup.codec
        return {each for state in self.stream.states for each in _profiles_in(codec, state)}

    @lazy
    def may_be_interlaced(self) -> bool:
        """Whether NVDEC may be given an interlaced picture, which only libavcodec would tell."""
        if self.kind.codec != "h264":
            return False
        parsers = (
            _configured(self.stream.setup.codec, state)[0].parser for state in self.stream.states
        )
        return self.stream.picture.interlaced or any(
            isinstance(each, H264Parser) and each.allows_fields() for each in parsers
        )

    def _check_limits(self, kind: StreamKind, width: int, height: int) -> str:
        limits, name = self.gpu.sessions.limits(kind), self.gpu.context.name
        if limits is None:
            return self.gpu.sessions.problem or f"{name} cannot decode {kind}"
        return "" if limits.allow(width, height) else f"{name} decodes {kind} only from {limits}"

    def plan_sequence(
        self,
        *,
        coded: tuple[int, int],
        visible: tuple[int, int],
        depths: tuple[int, int],
        chroma: str | None,
        progressive: bool,
        min_slots: int,
        tags: Tags,
        full_range: bool,
    ) -> SequencePlan | str:
        """Take what the parsers found in a header. Return the obstacle, if there is one.

        `visible` is our own parser's, and zeros until it has seen a picture.
        """
        kind, first = StreamKind(self.kind.codec, chroma == "4:4:4", depths[0]), self.stream.picture
        has_one_size = kind.codec in WITH_PARAMETER_SETS and not self._varies
        if not progressive and kind.codec != "h264":
            obstacle = "the stream is interlaced"
        elif (
            chroma is None or depths[0] != depths[1] or (self._varies and tags.matrix == RGB_MATRIX)
        ):
            obstacle = "the stream changes to a pixel format that NVDEC is not used for"
        elif has_one_size and visible not in ((0, 0), (first.width, first.height)):
            obstacle = "the headers and libavcodec disagree about the picture's size"
        else:
            obstacle = self._check_limits(kind, *coded)
        if obstacle:
            return obstacle
        slots = min(min_slots + SPARE_SLOTS, MAX_SLOTS) if min_slots else DEFAULT_SLOTS
        halved, shift = int(not kind.full_chroma), 16 - kind.depth if kind.depth > 8 else 0
        color = self._color(tags, full_range)
        source = PictureFormat(0, 0, halved, halved, 3, False, kind.depth, shift, *color)
        return SequencePlan(Shape(kind, *coded, slots), source)

    @property
    def _varies(self) -> bool:
        """Whether H.264's or HEVC's headers change, so that the first picture speaks for some."""
        return self.kind.codec in WITH_PARAMETER_SETS and len(self.stream.states) > 1

    def _color(self, tags: Tags, full_range: bool) -> tuple[int, bool, int, int]:
        """Prefer libavcodec's too: the parser knows no container's tags, and invents defaults."""
        first, container = self.stream.picture, self.stream.setup.codec
        if not self._varies:
            is_full = first.color_range == "pc" or first.pixel_format.startswith("yuvj")
            return MATRICES.get(first.color_space, UNSPECIFIED), is_full, 0, 0
        matrix = tags.matrix
        if matrix == UNSPECIFIED:
            matrix, full_range = (
                container.color_space,
                full_range or container.color_range == FULL_RANGE,
            )
        return matrix, full_range, tags.transfer, tags.primaries
