"""Prediction structures: open GOPs, gradual refresh, hidden frames and layers."""

from pathlib import Path

from tests.corpus.drawing import FRAMES
from tests.corpus.editing import drop_first_gop
from tests.corpus.encoding import (
    ALTREF,
    AV1,
    GOP,
    RATE,
    VP8,
    VP9,
    encode,
    encode_two_pass,
    ffmpeg,
    x264,
    x265,
)
from tests.corpus.inspection import (
    H264_IDR,
    H264_PPS,
    H264_SPS,
    HEVC_CRA,
    HEVC_RASL,
    frame_values,
    has_leading_frames,
    keyframes,
    packets,
    payloads,
    require,
    syntax,
)
from tests.corpus.registry import case, simple_case

simple_case("h264_plain.mp4", "H.264 without B-frames.", x264("bframes=0"), has_b_frames=0)
simple_case(
    "h264_bpyramid.mp4",
    "H.264 whose B-frames are references for other B-frames.",
    x264("b-pyramid=normal"),
    has_b_frames=2,
)


@case("h264_open_gop.mp4", "H.264 whose later keyframes are not IDR and have leading B-frames.")
def h264_open_gop(out: Path) -> None:
    encode(out, x264("open-gop=1"))
    require(syntax(out, "nal_unit_type").count(H264_IDR) == 1, "one IDR picture")
    require(has_leading_frames(out), "leading frames")


@case(
    "h264_starts_on_open_gop.mkv",
    "H.264 cut at an open GOP, so that its leading B-frames cannot be decoded.",
    range(GOP, FRAMES),
)
def h264_starts_on_open_gop(out: Path) -> None:
    whole = out.with_name("whole.mkv")
    encode(whole, x264("open-gop=1"))
    drop_first_gop(whole, out)
    require(H264_IDR not in syntax(out, "nal_unit_type"), "no IDR picture")
    require(len(packets(out)) > FRAMES - GOP, "more packets than frames")


@case("h264_intra_refresh.mp4", "H.264 whose keyframes only begin a gradual refresh.")
def h264_intra_refresh(out: Path) -> None:
    encode(out, x264("intra-refresh=1", "bframes=0", "ref=1"))
    require(frame_values(out, "pict_type").count("I") == 1, "one I-frame")
    require(len(keyframes(out)) > 1, "several keyframes")
    require(max(syntax(out, "recovery_frame_cnt")) > 0, "delayed recovery points")


@case("h264_single_keyframe.mp4", "H.264 with one keyframe in 200 frames.", range(200))
def h264_single_keyframe(out: Path) -> None:
    encode(out, x264("keyint=infinite"), count=200)
    require(keyframes(out) == [0], "one keyframe")


@case("h264_mbaff.mp4", "Interlaced H.264 with macroblock-adaptive frame/field coding.")
def h264_mbaff(out: Path) -> None:
    encode(out, f"{x264('tff=1')} -flags +ildct+ilme")
    require(set(syntax(out, "mb_adaptive_frame_field_flag")) == {1}, "MBAFF")


@case("h264_parameter_change.mp4", "H.264 whose parameter sets change once and are not repeated.")
def h264_parameter_change(out: Path) -> None:
    stream = b""
    for first, cabac in ((0, 1), (50, 0)):
        part = encode(None, f"{x264('bframes=0', f'cabac={cabac}')} -f h264", count=50, first=first)
        seen: set[int] = set()
        for unit in part.split(b"\0\0\1")[1:]:
            kind = unit[0] & 0x1F
            if kind not in seen & {H264_SPS, H264_PPS}:
                stream += b"\0\0\0\1" + unit.rstrip(b"\0")
            seen.add(kind)
    ffmpeg(f"-f h264 -r {RATE} -i pipe:0 -c copy", out, stream)
    modes = syntax(out, "entropy_coding_mode_flag")
    require(modes[0] == 1 and modes.count(0) == 1, "one change of entropy coder")
    require(keyframes(out)[-1] > 50, "keyframes after the change")


@case("hevc_open_gop.mp4", "HEVC with CRA keyframes and RASL pictures.")
def hevc_open_gop(out: Path) -> None:
    encode(out, x265())
    kinds = set(syntax(out, "nal_unit_type"))
    require(HEVC_CRA in kinds and kinds & HEVC_RASL, "CRA and RASL pictures")


@case("hevc_short_gop.mp4", "HEVC with an open GOP of three frames.")
def hevc_short_gop(out: Path) -> None:
    encode(out, x265("keyint=3", "bframes=2"))
    require(len(keyframes(out)) > FRAMES // 4 and has_leading_frames(out), "short open GOPs")


@case("hevc_temporal_layers.mp4", "HEVC with disposable B-frames in a second temporal layer.")
def hevc_temporal_layers(out: Path) -> None:
    encode(out, x265("temporal-layers=1", "open-gop=0"))
    require(max(syntax(out, "nuh_temporal_id_plus1")) > 1, "a second temporal layer")


@case(
    "hevc_starts_on_cra.mkv",
    "HEVC cut at a CRA picture, so that its RASL pictures cannot be decoded.",
    range(GOP, FRAMES),
)
def hevc_starts_on_cra(out: Path) -> None:
    whole = out.with_name("whole.mkv")
    encode(whole, x265())
    drop_first_gop(whole, out)
    kinds = [kind for kind in syntax(out, "nal_unit_type") if kind < 32]
    require(kinds[0] == HEVC_CRA and kinds[1] in HEVC_RASL, "a CRA then a RASL picture")


@case("vp8_altref.webm", "VP8 with invisible reference frames in packets of their own.")
def vp8_altref(out: Path) -> None:
    encode_two_pass(out, f"{VP8} {ALTREF}")
    require(any(not data[0] & 0x10 for data in payloads(out)), "invisible frames")
    require(len(packets(out)) > FRAMES, "more packets than frames")


@case("vp9_altref.webm", "VP9 with invisible reference frames inside superframes.")
def vp9_altref(out: Path) -> None:
    encode_two_pass(out, f"{VP9} {ALTREF}")
    require(0 in syntax(out, "show_frame"), "invisible frames")
    require(syntax(out, "superframe_marker"), "superframes")


@case("av1_hidden_frames.mp4", "AV1 with frames that are decoded early and shown later.")
def av1_hidden_frames(out: Path) -> None:
    encode(out, f"{AV1} -g 32")
    require(0 in syntax(out, "show_frame"), "hidden frames")
    require(1 in syntax(out, "show_existing_frame"), "frames shown later")


@case("av1_short_gop.mp4", "AV1 with a keyframe on every second frame.")
def av1_short_gop(out: Path) -> None:
    encode(out, f"{AV1} -g 2")
    require(len(keyframes(out)) == FRAMES // 2, "a keyframe on every second frame")
