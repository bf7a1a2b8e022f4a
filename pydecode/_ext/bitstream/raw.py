"""Recognising raw streams that FFmpeg would know only by a file's extension."""

from __future__ import annotations

from pydecode._ext.bitstream import parser_for
from pydecode._ext.bitstream.parser import Fact

# FFmpeg's names of the demuxers, each with its codec.
PARSED = {"h264": "h264", "hevc": "hevc", "mpegvideo": "mpeg2video", "m4v": "mpeg4"}
# How the others begin: with a sequence header, a temporal delimiter or a picture's start code.
SIGNATURES = {
    "vc1": (b"\0\0\1\x0f",),
    "obu": (b"\x12\0\x0a",),
    "h263": tuple(bytes([0, 0, code]) for code in range(0x80, 0x84)),
    "h261": tuple(bytes([0, 1, code]) for code in range(0x10)),
}


def guess_raw_format(head: bytes) -> str:
    """The demuxer for a file that begins so, or nothing."""
    if head.lstrip(b"\0").startswith(b"\1") and head.startswith(b"\0\0"):
        for name, codec in PARSED.items():
            facts, _ = parser_for(codec).inspect(head)
            if facts & Fact.PICTURE and not facts & Fact.UNPARSABLE:
                return name
    return next((name for name, starts in SIGNATURES.items() if head.startswith(starts)), "")
