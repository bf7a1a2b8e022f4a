"""Pixel formats and colour."""

from tests.corpus.encoding import VP9, x264, x265
from tests.corpus.registry import simple_case

simple_case(
    "hevc_10bit.mp4",
    "10-bit HEVC.",
    x265("open-gop=0", pix_fmt="yuv420p10le"),
    pix_fmt="yuv420p10le",
)
simple_case("h264_10bit.mp4", "10-bit H.264.", x264(pix_fmt="yuv420p10le"), pix_fmt="yuv420p10le")
simple_case("h264_422.mp4", "H.264 with 4:2:2 chroma.", x264(pix_fmt="yuv422p"), pix_fmt="yuv422p")
simple_case("grey.mkv", "A single luma plane.", "-c:v ffv1 -pix_fmt gray", pix_fmt="gray")
simple_case("full_range.mp4", "Full-range H.264.", x264(pix_fmt="yuvj420p"), color_range="pc")
simple_case(
    "full_range_vp9.webm",
    "VP9 whose full range shows in a tag but not in the pixel format.",
    f"-vf scale=out_range=pc {VP9} -color_range pc",
    pix_fmt="yuv420p",
    color_range="pc",
)

for standard, space, primaries, transfer in (
    ("bt601", "smpte170m", "smpte170m", "smpte170m"),
    ("bt709", "bt709", "bt709", "bt709"),
    ("bt2020", "bt2020nc", "bt2020", "bt2020-10"),
):
    simple_case(
        f"{standard}.mp4",
        f"H.264 converted with, and tagged as, the BT.{standard[2:]} matrix.",
        f"-vf scale=out_color_matrix={standard},setparams=color_primaries={primaries}"
        f":color_trc={transfer} {x264()} -color_range tv"
        f" -colorspace {space} -color_primaries {primaries} -color_trc {transfer}",
        color_space=space,
        color_primaries=primaries,
    )
