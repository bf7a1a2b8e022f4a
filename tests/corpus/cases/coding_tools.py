"""Other encoders, and coding tools that carry state from one picture to the next."""

import re
from functools import partial
from pathlib import Path

from tests.corpus.encoding import GOP, VP9, encode, ffmpeg, quote, x264, x265
from tests.corpus.inspection import (
    packets,
    require,
    syntax,
)
from tests.corpus.registry import case

COUNT = 50
SMALL = (96, 64)
AOM = "-c:v libaom-av1 -pix_fmt yuv420p -cpu-used 8 -crf 35 -g 20"
small_case = partial(case, shows=range(COUNT))


@small_case("av1_libaom.webm", "AV1 from libaom, with hidden frames.")
def av1_libaom(out: Path) -> None:
    encode(out, AOM, SMALL, COUNT)
    require(1 in syntax(out, "show_existing_frame"), "frames shown later")


@small_case("av1_rav1e.mp4", "AV1 from rav1e, with switch frames.")
def av1_rav1e(out: Path) -> None:
    options = "-c:v librav1e -pix_fmt yuv420p -speed 10 -qp 120 -g 20"
    encode(out, f"{options} -rav1e-params low_latency=true:switch_frame_interval=8", SMALL, COUNT)
    require(3 in syntax(out, "frame_type"), "switch frames")


@small_case("av1_film_grain.mp4", "AV1 whose decoder adds film grain.")
def av1_film_grain(out: Path) -> None:
    encode(out, f"{AOM} -aom-params film-grain-test=1", SMALL, COUNT)
    require(1 in syntax(out, "apply_grain"), "film grain")


@small_case("vp9_alpha.webm", "VP9 with an alpha plane in side data.")
def vp9_alpha(out: Path) -> None:
    encode(out, f"{VP9} -pix_fmt yuva420p", SMALL, COUNT)
    require(all("side_data_list" in packet for packet in packets(out)), "alpha data")


@small_case("vp9_show_existing.webm", "VP9 with layers of hidden frames that are shown later.")
def vp9_show_existing(out: Path) -> None:
    log = quote(out.with_name("pass"))
    options = f"{VP9} -cpu-used 2 -auto-alt-ref 6 -lag-in-frames 25 -passlogfile {log}"
    encode(None, f"{options} -pass 1 -f null", SMALL, COUNT)
    encode(out, f"{options} -pass 2", SMALL, COUNT)
    require(1 in syntax(out, "show_existing_frame"), "frames shown later")


@small_case("vp9_temporal_layers.webm", "VP9 in three temporal layers, as in a video call.")
def vp9_temporal_layers(out: Path) -> None:
    layers = "ts_number_layers=3:ts_target_bitrate=100,150,200:ts_layering_mode=3"
    options = f"{VP9} -deadline realtime -lag-in-frames 0 -error-resilient 1"
    encode(out, f"{options} -ts-parameters {layers}", SMALL, COUNT)
    require(0 in syntax(out, "refresh_frame_flags"), "frames that nothing refers to")


@case("h264_slices.mp4", "H.264 with four slices in each picture.")
def h264_slices(out: Path) -> None:
    encode(out, x264("slices=4"))
    require(len(set(syntax(out, "first_mb_in_slice"))) == 4, "four slices")


@case("h264_deep_references.mkv", "H.264 with 16 references, 16 B-frames and temporal direct mode.")
def h264_deep_references(out: Path) -> None:
    encode(out, x264("ref=16", "bframes=16", "direct=temporal", "keyint=40", "open-gop=1"))
    require(set(syntax(out, "max_num_ref_frames")) == {16}, "16 references")


@case(
    "h264_old_x264.mp4",
    "Lossless H.264 whose first packet asks for an old encoder's workaround.",
    None,
)
def h264_old_x264(out: Path) -> None:
    # Lossless intra prediction is where the label changes the pixels but not the parsing.
    encode(
        out,
        x264("qp=0", "bframes=0", "8x8dct=1", "keyint=10"),
        SMALL,
        30,
    )
    as_written = ffmpeg(f"-i {quote(out)} -f rawvideo", None)
    out.write_bytes(re.sub(rb"x264 - core \d{3}", b"x264 - core 150", out.read_bytes()))
    require(ffmpeg(f"-i {quote(out)} -f rawvideo", None) != as_written, "the label to matter")


@case("hevc_slices.mkv", "HEVC with two slices in each picture, and wavefronts.")
def hevc_slices(out: Path) -> None:
    encode(out, x265("slices=2", "wpp=1", "pools=1", "ctu=16"))
    require(0 in syntax(out, "first_slice_segment_in_pic_flag"), "several slices")


@case("hevc_radl.mp4", "HEVC whose IDR pictures have leading pictures.")
def hevc_radl(out: Path) -> None:
    encode(out, x265("open-gop=0", "radl=2", f"min-keyint={GOP}"))
    require({6, 7} & set(syntax(out, "nal_unit_type")), "RADL pictures")
