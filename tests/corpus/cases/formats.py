"""Other codecs and containers."""

from pathlib import Path

from tests.corpus.drawing import FRAMES
from tests.corpus.encoding import GOP, encode, x264
from tests.corpus.inspection import keyframes, require
from tests.corpus.registry import case, simple_case

simple_case("flv_h264.flv", "H.264 with B-frames in FLV.", x264(), has_b_frames=2)
simple_case("mjpeg.avi", "Motion JPEG.", "-c:v mjpeg -q:v 5 -pix_fmt yuvj422p", codec_name="mjpeg")
simple_case("prores.mov", "ProRes 422.", "-c:v prores -pix_fmt yuv422p10le", codec_name="prores")
simple_case("gif.gif", "An animated GIF.", "-sws_dither none -pix_fmt rgb8", codec_name="gif")
simple_case("wmv.wmv", "WMV 8 in ASF.", f"-c:v wmv2 -q:v 4 -g {GOP}", codec_name="wmv2")


@case("ffv1.mkv", "Lossless FFV1 whose coder state carries over between frames.")
def ffv1(out: Path) -> None:
    encode(out, f"-c:v ffv1 -pix_fmt yuv420p -g {GOP}")
    require(keyframes(out) == list(range(0, FRAMES, GOP)), "frames that are not keyframes")
