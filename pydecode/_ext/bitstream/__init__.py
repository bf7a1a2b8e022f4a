"""Header parsers, one per codec, that tell the scan what each packet is."""

from __future__ import annotations

from pydecode._ext.bitstream.av1 import Av1Parser
from pydecode._ext.bitstream.ffv1 import Ffv1Parser
from pydecode._ext.bitstream.h264 import H264Parser
from pydecode._ext.bitstream.hevc import HevcParser
from pydecode._ext.bitstream.mjpeg import MjpegParser
from pydecode._ext.bitstream.mpeg import Mpeg2Parser
from pydecode._ext.bitstream.mpeg4 import Mpeg4Parser
from pydecode._ext.bitstream.msmpeg4 import MsMpeg4Parser
from pydecode._ext.bitstream.parser import IntraParser, Parser, PngParser
from pydecode._ext.bitstream.theora import TheoraParser
from pydecode._ext.bitstream.vp8 import Vp8Parser
from pydecode._ext.bitstream.vp9 import Vp9Parser

# Listed by name because some codecs that FFmpeg calls intra-only do carry state between packets.
INTRA_ONLY = (
    *("bmp", "dnxhd", "dpx", "dvvideo", "exr", "ffvhuff", "hap", "huffyuv", "jpeg2000"),
    *("magicyuv", "prores", "r210", "rawvideo", "tiff", "utvideo", "v210"),
)
PARSERS: dict[str, type[Parser]] = {
    "av1": Av1Parser,
    "ffv1": Ffv1Parser,
    "h264": H264Parser,
    "hevc": HevcParser,
    "mjpeg": MjpegParser,
    "mpeg1video": Mpeg2Parser,
    "mpeg2video": Mpeg2Parser,
    "mpeg4": Mpeg4Parser,
    "png": PngParser,
    "theora": TheoraParser,
    "vp8": Vp8Parser,
    "vp9": Vp9Parser,
    **dict.fromkeys(("msmpeg4v2", "msmpeg4v3", "wmv1"), MsMpeg4Parser),
    **dict.fromkeys(INTRA_ONLY, IntraParser),
}


def parser_for(codec: str) -> Parser:
    return PARSERS.get(codec, Parser)()
