"""Codecs from before H.264, screen codecs and palettes."""

from functools import partial
from pathlib import Path

from tests.corpus.encoding import GOP, encode, ffmpeg
from tests.corpus.inspection import counters, packets, payloads, require, require_stream
from tests.corpus.registry import case, simple_case

COUNT = 40
QCIF = (176, 144)
short_case = partial(simple_case, count=COUNT)
PALETTE = "split[a][b];[a]palettegen{}[p];[b][p]paletteuse=dither=none{}"
ONE_PALETTE = f"-vf '{PALETTE.format('', '')}'"
NEW_PALETTES = f"-vf '{PALETTE.format('=stats_mode=single', ':new=1')}'"
TINY = (96, 64)

for filename, title, codec, options, size in (
    ("h263.3gp", "H.263 in 3GP", "h263", "-c:v h263 -q:v 4", QCIF),
    ("h261.avi", "H.261", "h261", "-c:v h261 -q:v 4", QCIF),
    ("msmpeg4.avi", "DivX 3", "msmpeg4v3", "-c:v msmpeg4 -q:v 4", QCIF),
    ("sorenson.flv", "Sorenson Spark in FLV", "flv1", "-c:v flv -q:v 4", QCIF),
    ("svq1.mov", "Sorenson Video 1", "svq1", "-c:v svq1 -q:v 4", TINY),
    ("realvideo.rm", "RealVideo 2", "rv20", "-c:v rv20 -q:v 4", QCIF),
    ("theora.ogv", "Theora in Ogg", "theora", "-c:v libtheora -pix_fmt yuv420p -q:v 6", QCIF),
    ("cinepak.avi", "Cinepak", "cinepak", "-c:v cinepak -max_strips 1 -pix_fmt gray", TINY),
    ("msvideo1.avi", "Microsoft Video 1", "msvideo1", "-c:v msvideo1", TINY),
    ("huffyuv.avi", "Lossless HuffYUV", "huffyuv", "-c:v huffyuv -pix_fmt yuv422p", TINY),
    ("qtrle.mov", "QuickTime Animation", "qtrle", "-c:v qtrle", TINY),
    ("flash_screen.flv", "Flash Screen Video", "flashsv", "-c:v flashsv", TINY),
    ("zmbv.avi", "DOSBox's screen codec", "zmbv", "-c:v zmbv -keyint_min 12", TINY),
    (
        "mov_palette.mov",
        "QuickTime Graphics, with a palette",
        "smc",
        f"{ONE_PALETTE} -c:v smc",
        TINY,
    ),
):
    short_case(filename, f"{title}.", f"{options} -g 12", size, codec_name=codec)


@case("avi_palette_change.avi", "Uncompressed AVI whose palette keeps changing.", range(12))
def avi_palette_change(out: Path) -> None:
    encode(out, f"{NEW_PALETTES} -c:v rawvideo", TINY, count=12)
    require(sum("side_data_list" in packet for packet in packets(out)) > 6, "many palettes")


@case("gif_transparent.gif", "A GIF whose frames are patches with their own palettes.", range(12))
def gif_transparent(out: Path) -> None:
    encode(out, f"{NEW_PALETTES} -gifflags +offsetting+transdiff", TINY, count=12)
    require_stream(out, codec_name="gif", nb_frames="12")


@case("mpeg1.mpg", "MPEG-1 with B-frames and audio in a system stream, as on a Video CD.")
def mpeg1(out: Path) -> None:
    encode(out, "-f lavfi -i sine=d=4 -c:a mp2 -c:v mpeg1video -q:v 4 -g 15 -bf 2 -f mpeg")
    require_stream(out, codec_name="mpeg1video", format_name="mpeg")


simple_case(
    "mpeg4_bframes.mp4",
    "MPEG-4 part 2 with B-frames.",
    f"-c:v mpeg4 -q:v 4 -bf 2 -g {GOP}",
    codec_name="mpeg4",
    has_b_frames=1,
)
simple_case(
    "avi_mpeg4_bframes.avi",
    "MPEG-4 part 2 with B-frames that are not packed.",
    f"-c:v mpeg4 -q:v 4 -bf 2 -g {GOP}",
    codec_name="mpeg4",
    has_b_frames=1,
)
simple_case(
    "avi_mpeg2.avi",
    "MPEG-2 with open GOPs, in AVI.",
    f"-c:v mpeg2video -q:v 4 -bf 2 -g {GOP}",
    codec_name="mpeg2video",
)


@case("avi_mpeg4_interlaced.avi", "MPEG-4 part 2 with field prediction and B-frames.", None)
def avi_mpeg4_interlaced(out: Path) -> None:
    moving = "testsrc2=s=192x144:r=50:d=2.4,scroll=h=0.02:v=0.013,interlace=lowpass=off"
    ffmpeg(f"-f lavfi -i {moving} -c:v mpeg4 -q:v 4 -bf 2 -g {GOP} -flags +ildct+ilme", out)
    require_stream(out, codec_name="mpeg4", has_b_frames=1)


@case("avi_mpeg4_wrong_clock.avi", "MPEG-4 whose header misstates the width of time fields.")
def avi_mpeg4_wrong_clock(out: Path) -> None:
    other = out.with_name("other.avi")
    encode(out, f"-c:v mpeg4 -q:v 4 -g {GOP}")
    encode(other, "-c:v mpeg4 -r 100", count=1)
    right, wrong = (layer_header(path) for path in (out, other))
    require(len(right) == len(wrong) and right != wrong, "headers that can be swapped")
    out.write_bytes(out.read_bytes().replace(right, wrong))


def layer_header(path: Path) -> bytes:
    return next(unit for unit in payloads(path)[0].split(b"\0\0\1") if unit[:1] == b"\x20")


@case("mpeg4_simple_bframes.m4v", "MPEG-4 whose header rules out the B-frames that it has.", None)
def mpeg4_simple_bframes(out: Path) -> None:
    encode(out, "-c:v mpeg4 -q:v 4 -bf 2 -g 12 -f m4v", count=COUNT)
    stated = layer_header(out)
    bits = f"{int.from_bytes(stated):0{8 * len(stated)}b}".rstrip("1")
    # The Simple object type, and no control parameters.
    bits = bits[:9] + "00000001" + bits[17:29] + "0" + bits[34:]
    bits += "1" * (-len(bits) % 8)
    out.write_bytes(out.read_bytes().replace(stated, int(bits, 2).to_bytes(len(bits) // 8)))
    require(counters(out)[:5] == [0, 3, 1, 2, 3], "a picture that comes out twice")


@case("theora_repeats.ogv", "Theora in which empty packets stand for repeated frames.", None)
def theora_repeats(out: Path) -> None:
    encode(out, "-vf setpts=3*PTS,fps=25 -c:v libtheora -pix_fmt yuv420p -q:v 2 -g 32", TINY, 30)
    # FFmpeg 9 lists the empty packets too.
    listed = [packet for packet in packets(out) if int(packet["size"])]
    require(listed[-1]["pts"] >= len(listed), "fewer packets with data than frame periods")
