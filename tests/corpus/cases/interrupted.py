"""Interrupted downloads and recordings."""

from functools import partial
from pathlib import Path

from tests.corpus.drawing import FRAMES
from tests.corpus.editing import truncate
from tests.corpus.encoding import GOP, encode, x264
from tests.corpus.inspection import counters, packets, require
from tests.corpus.registry import case
from tests.corpus.store import video


def truncated(options: str, out: Path) -> None:
    encode(out, options)
    truncate(out)
    shown = counters(out)
    require(shown == list(range(len(shown))) and 2 * GOP < len(shown) < FRAMES, "a beginning only")


case("mp4_truncated.mp4", "A faststart MP4 that ends inside a packet.", None)(
    partial(truncated, f"{x264()} -movflags +faststart")
)
case("mkv_truncated.mkv", "A Matroska file that ends inside a packet.", None)(
    partial(truncated, x264())
)


def cut_off(original: str, out: Path) -> None:
    """End a copy of another case inside a packet, a little past its middle."""
    out.write_bytes(video(original).read_bytes())
    listed = [packet for packet in packets(out) if "pos" in packet]
    packet = max(listed[len(listed) * 5 // 9 :][:5], key=lambda packet: int(packet["size"]))
    out.write_bytes(out.read_bytes()[: int(packet["pos"]) + int(packet["size"]) * 2 // 3])
    require(GOP < len(counters(out)) < 3 * GOP, "a beginning only")


for filename, original, title in (
    ("ts_truncated.ts", "ts_h264", "A transport stream"),
    ("hevc_truncated.ts", "ts_hevc", "An HEVC transport stream"),
    ("ps_truncated.mpg", "mpeg2_open_gop", "A program stream"),
    ("flv_truncated.flv", "flv_h264", "An FLV file"),
    ("avi_truncated.avi", "avi_mpeg4_bframes", "An AVI file"),
    ("webm_truncated.webm", "webm_piped", "A WebM file"),
    ("fragments_truncated.mp4", "mp4_fragmented", "A fragmented MP4"),
    ("paff_truncated.ts", "paff_ts", "Field-coded H.264"),
    ("nut_truncated.nut", "nut_h264", "A NUT file"),
    ("wmv_truncated.wmv", "wmv", "An ASF file"),
    ("sized_truncated.ts", "ts_sized_packets", "A transport stream of sized packets"),
    ("raw_truncated.h264", "raw_h264", "A raw H.264 stream"),
):
    case(filename, f"{title} that ends inside a packet.", None, original=original)(
        partial(cut_off, original)
    )
