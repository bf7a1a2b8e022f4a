"""Files that were joined, cut or moved to another container without encoding again."""

from functools import partial
from pathlib import Path

import numpy as np

from tests.corpus.drawing import FRAMES, SIZE
from tests.corpus.editing import concat
from tests.corpus.encoding import AV1, GOP, MPEG2, RATE, VP8, VP9, encode, ffmpeg, quote, x264, x265
from tests.corpus.inspection import (
    counters,
    frame_values,
    has_leading_frames,
    keyframes,
    packets,
    require,
    syntax,
    timestamps,
)
from tests.corpus.registry import case

HALF = FRAMES // 2


def encode_halves(out: Path, first: str, second: str, size: tuple[int, int] = SIZE) -> list[Path]:
    """Write the two halves beside `out`, in its container. `size` is the second's."""
    paths = [out.with_stem("first"), out.with_stem("second")]
    encode(paths[0], first, count=HALF)
    encode(paths[1], second, size, count=HALF, first=HALF)
    return paths


def concat_halves(out: Path, first: str, second: str, size: tuple[int, int] = SIZE) -> None:
    paths = encode_halves(out, first, second, size)
    concat(out, "".join(f"file {path.name}\n" for path in paths))


def cat_halves(out: Path, first: str, second: str, size: tuple[int, int] = SIZE) -> None:
    paths = encode_halves(out, first, second, size)
    out.write_bytes(b"".join(path.read_bytes() for path in paths))


@case("concat_settings.mp4", "H.264 without B-frames, joined to H.264 with a pyramid of them.")
def concat_settings(out: Path) -> None:
    concat_halves(out, x264("bframes=0", "cabac=0", "ref=1"), x264())
    require(set(syntax(out, "max_num_reorder_frames")) == {0, 2}, "two reorder depths")


@case("concat_colour.mkv", "Limited-range BT.709, joined to full-range 4:4:4.")
def concat_colour(out: Path) -> None:
    concat_halves(out, f"{x264()} -colorspace bt709", x264(pix_fmt="yuvj444p"))
    require(set(frame_values(out, "color_range")) == {"tv", "pc"}, "two ranges")


@case("concat_av1.mkv", "8-bit AV1 joined to 10-bit AV1.")
def concat_av1(out: Path) -> None:
    concat_halves(out, f"{AV1} -g {GOP}", f"{AV1} -g {GOP} -pix_fmt yuv420p10le")
    require(len(set(frame_values(out, "pix_fmt"))) == 2, "two bit depths")


@case("cat_raw_h264.h264", "Two raw H.264 streams end to end; only the first reorders.")
def cat_raw_h264(out: Path) -> None:
    cat_halves(out, x264("open-gop=1"), x264("bframes=0", "cabac=0"))
    require(set(syntax(out, "pic_order_cnt_type")) == {0, 2}, "two order count types")


@case("cat_raw_hevc.hevc", "Two raw HEVC streams of different sizes, end to end.")
def cat_raw_hevc(out: Path) -> None:
    cat_halves(out, x265(), x265("bframes=0"), (256, 192))
    require(frame_values(out, "width") == [SIZE[0]] * HALF + [256] * HALF, "two frame sizes")


@case("cat_program_streams.mpg", "Two program streams end to end, so that the clock restarts.")
def cat_program_streams(out: Path) -> None:
    cat_halves(out, f"{MPEG2} -f vob", f"{MPEG2} -f vob")
    dts = timestamps(out, "dts")
    require(dts.count(dts[0]) == 2, "a clock restart")


@case("cat_mpeg2_sizes.ts", "Two MPEG-2 transport streams of different sizes, end to end.", None)
def cat_mpeg2_sizes(out: Path) -> None:
    cat_halves(out, MPEG2, MPEG2, (256, 192))
    require(set(frame_values(out, "width")) == {SIZE[0], 256}, "two frame sizes")


def change_delay(first: str, second: str, out: Path) -> None:
    (cat_halves if out.suffix == ".ts" else concat_halves)(out, first, second)
    require("B" in frame_values(out, "pict_type"), "B-frames")


MPEG4 = "-c:v mpeg4 -q:v 4 -g 12"
for filename, first, second in (
    ("concat_mpeg4_delay_ends.avi", f"{MPEG4} -bf 2", MPEG4),
    ("cat_mpeg2_delay_ends.ts", MPEG2, f"{MPEG2} -bf 0 -flags +low_delay"),
):
    case(filename, "Two parts, of which only the first holds a picture back for reordering.", None)(
        partial(change_delay, first, second)
    )


@case("concat_mjpeg_sizes.mkv", "JPEG pictures that shrink to the height of a field.")
def concat_mjpeg_sizes(out: Path) -> None:
    concat_halves(out, "-c:v mjpeg -q:v 5", "-c:v mjpeg -q:v 5", (192, 96))


@case("cat_mjpeg_tables.mjpeg", "JPEG pictures without Huffman tables, then with their own.")
def cat_mjpeg_tables(out: Path) -> None:
    first, second = encode_halves(out, "-q:v 5 -huffman default", "-q:v 5 -huffman optimal")
    data = first.read_bytes()
    at = data.index(b"\xff\xc4")
    tables = data[at : at + 2 + int.from_bytes(data[at + 2 : at + 4])]
    require(data.count(tables) == HALF, "the same tables in every picture")
    out.write_bytes(data.replace(tables, b"") + second.read_bytes())


@case("cat_recordings.webm", "Two of a browser's recordings, end to end.")
def cat_recordings(out: Path) -> None:
    cat_halves(out, f"{VP8} -live 1", f"{VP8} -live 1")


@case("cat_theora.ogv", "Two Ogg files of different sizes, end to end.")
def cat_theora(out: Path) -> None:
    theora = f"-c:v libtheora -pix_fmt yuv420p -q:v 6 -g {GOP}"
    cat_halves(out, theora, theora, (256, 192))
    require(len(packets(out)) == FRAMES + 3, "the second file's headers among the packets")


def cut_both_ends(options: str, out: Path) -> None:
    whole = out.with_stem("whole")
    encode(whole, options)
    ffmpeg(f"-ss {30 / RATE} -i {quote(whole)} -t {43 / RATE} -c copy", out)
    shown = counters(out)
    require(has_leading_frames(out), "open GOPs")
    require(0 < shown[0] <= 30 and 70 < shown[-1] < 90, "frames from the middle")
    require(shown == sorted(set(shown)), "frames in order")


for filename, codec, options in (
    ("cut_h264.mp4", "H.264", x264("open-gop=1")),
    ("cut_hevc.mp4", "HEVC", x265()),
    ("cut_mpeg2.mkv", "MPEG-2", MPEG2),
    ("cut_mpeg4.mp4", "MPEG-4", f"-c:v mpeg4 -q:v 4 -bf 2 -g {GOP}"),
):
    case(filename, f"A stream-copy cut from the middle of {codec} with open GOPs.", None)(
        partial(cut_both_ends, options)
    )


@case("joined_cuts_hevc.mov", "Two cuts of open-GOP HEVC, whose times the muxer squeezed.", None)
def joined_cuts_hevc(out: Path) -> None:
    encode(out.with_stem("whole"), x265())
    cuts = (f"file whole.mov\ninpoint {start}\noutpoint {start + 1}\n" for start in (0.3, 2.2))
    concat(out, "".join(cuts))
    require(1 in np.diff(timestamps(out, "dts")), "times one tick apart")


def starts_between_keyframes(options: str, out: Path) -> None:
    whole = out.with_stem("whole")
    encode(whole, options)
    ffmpeg(f"-i {quote(whole)} -c copy -bsf:v 'noise=drop=lt(n\\,10)'", out)
    require(keyframes(out)[0] > 0, "packets before the first keyframe")


for filename, codec, options in (
    ("mid_gop_h264.mp4", "H.264", x264()),
    ("mid_gop_vp9.webm", "VP9", VP9),
):
    case(filename, f"{codec} that begins between keyframes.", range(GOP, FRAMES))(
        partial(starts_between_keyframes, options)
    )


@case("mid_gop_mpeg2.mpg", "The tail of a program stream, from any byte.", None)
def mid_gop_mpeg2(out: Path) -> None:
    data = encode(None, f"{MPEG2} -f vob")
    out.write_bytes(data[len(data) // 6 + 77 :])
    shown = counters(out)
    require(keyframes(out)[0] > 0, "packets before the first keyframe")
    require(shown == list(range(shown[0], FRAMES)), "the last frames, in order")


def decode_order_timestamps(out: Path) -> None:
    avi = out.with_suffix(".avi")
    encode(avi, x264())
    ffmpeg(f"-i {quote(avi)} -c copy -bsf:v setts=pts=DTS", out)
    stored = timestamps(out)
    require(stored == sorted(stored) and "B" in frame_values(out, "pict_type"), "rising times")


case("avi_to_mp4.mp4", "H.264 B-frames whose timestamps rise in decode order, in MP4.")(
    decode_order_timestamps
)
case("avi_to_mkv.mkv", "H.264 B-frames whose timestamps rise in decode order, in Matroska.")(
    decode_order_timestamps
)
