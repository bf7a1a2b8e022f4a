"""Less common containers, and streams with none."""

from functools import partial

from tests.corpus.encoding import AV1, GOP, MPEG2, VP9, x264, x265
from tests.corpus.registry import simple_case

short_case = partial(simple_case, count=60)
AUDIO = "-f lavfi -i sine=d=2.4:r=48000"

for filename, description, options, container in (
    ("mxf_mpeg2.mxf", "MPEG-2 with open GOPs in MXF.", f"{AUDIO} {MPEG2}", "mxf"),
    ("nut_h264.nut", "H.264 with B-frames in NUT.", x264(), "nut"),
    ("ivf_vp9.ivf", "VP9 in IVF.", VP9, "ivf"),
    (
        "m2ts_h264.m2ts",
        "H.264 in 192-byte transport packets.",
        f"{AUDIO} -c:a ac3 {x264('open-gop=1')}",
        "mpegts",
    ),
    ("ts_hevc.ts", "HEVC with open GOPs in a transport stream.", x265(), "mpegts"),
    (
        "ps_h264.mpg",
        "H.264 in a program stream, as security cameras write it.",
        f"{x264('bframes=0')} -f vob",
        "mpeg",
    ),
    ("wtv_mpeg2.wtv", "MPEG-2 as Windows Media Center recorded it.", MPEG2, "wtv"),
    ("asf_h264.asf", "H.264 with B-frames in ASF, which stores no pts.", x264(), "asf"),
    (
        "mkv_mpeg2.mkv",
        "Interlaced MPEG-2 in Matroska.",
        f"{MPEG2} -flags +ildct+ilme",
        "matroska,webm",
    ),
    ("swf_sorenson.swf", "Sorenson Spark in a Flash movie.", "-c:v flv -q:v 4", "swf"),
    ("raw_mpeg2.m2v", "MPEG-2 with no container.", MPEG2, "mpegvideo"),
    (
        "raw_mpeg4.m4v",
        "MPEG-4 part 2 with no container.",
        f"-c:v mpeg4 -q:v 4 -bf 2 -g {GOP} -f m4v",
        "m4v",
    ),
    ("raw_av1.obu", "AV1 with no container.", f"{AV1} -g {GOP}", "obu"),
):
    short_case(filename, description, options, format_name=container)

simple_case(
    "y4m.y4m", "Uncompressed YUV4MPEG.", "-pix_fmt yuv420p", count=20, format_name="yuv4mpegpipe"
)
simple_case("dv.dv", "DV from tape.", "-pix_fmt yuv420p", (720, 576), count=4, format_name="dv")
simple_case("apng.apng", "An animated PNG.", "", (96, 64), count=20, format_name="apng")
simple_case(
    "mov_png.mov", "PNG pictures in QuickTime.", "-c:v png", (96, 64), count=20, codec_name="png"
)
simple_case("raw_mjpeg.mjpeg", "JPEG pictures end to end.", "-q:v 5", count=20, codec_name="mjpeg")
