"""Rotation, odd sizes and changes of size."""

from functools import partial
from pathlib import Path

import numpy as np

from tests.corpus.drawing import SIZE
from tests.corpus.editing import concat
from tests.corpus.encoding import VP9, encode, x264
from tests.corpus.inspection import frame_values, require, streams, timestamps
from tests.corpus.mp4 import set_matrix
from tests.corpus.registry import case, simple_case


def rotated(degrees: int, out: Path) -> None:
    encode(out, x264())
    cos, sin = {90: (0, 1), 180: (-1, 0), 270: (0, -1)}[degrees]
    set_matrix(out, cos, sin, -sin, cos)
    require(-streams(out)[0]["side_data_list"][0]["rotation"] % 360 == degrees, "a rotation")


for angle in (90, 180, 270):
    case(f"rotate_{angle}.mp4", f"To be shown turned {angle} degrees clockwise.")(
        partial(rotated, angle)
    )


@case("resolution_change.webm", "VP9 whose frame size changes in the middle.")
def resolution_change(out: Path) -> None:
    encode(out.with_name("small.webm"), VP9, count=50)
    encode(out.with_name("large.webm"), VP9, (320, 240), count=50, first=50)
    concat(out, "file small.webm\nfile large.webm\n")
    require(frame_values(out, "width") == [SIZE[0]] * 50 + [320] * 50, "two frame sizes")
    require(len(set(np.diff(timestamps(out)))) == 1, "an unbroken clock")


simple_case(
    "odd_size_444.mp4",
    "H.264 4:4:4 with odd width and height.",
    x264(pix_fmt="yuv444p"),
    (191, 143),
    pix_fmt="yuv444p",
)
simple_case(
    "odd_size_420.webm", "VP9 4:2:0 with odd width and height.", VP9, (191, 143), pix_fmt="yuv420p"
)
simple_case("unaligned_width.mp4", "A width that is not a multiple of 4 or 16.", x264(), (202, 150))
simple_case(
    "anamorphic.mp4",
    "Pixels that are wider than they are tall.",
    f"-vf setsar=4/3 {x264()}",
    sample_aspect_ratio="4:3",
)
