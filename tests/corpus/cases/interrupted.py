"""Interrupted downloads and recordings."""

from functools import partial
from pathlib import Path

from tests.corpus.drawing import FRAMES
from tests.corpus.editing import truncate
from tests.corpus.encoding import GOP, encode, x264
from tests.corpus.inspection import counters, require
from tests.corpus.registry import case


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
