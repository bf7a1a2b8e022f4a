"""Damaged files, and files that are not videos."""

from pathlib import Path

from tests.corpus.drawing import FRAMES
from tests.corpus.editing import zero_middle
from tests.corpus.encoding import encode, ffmpeg, x264
from tests.corpus.inspection import counters, require, streams
from tests.corpus.mp4 import find_box
from tests.corpus.registry import damaged_case


def zeroed(out: Path) -> None:
    encode(out, x264())
    zero_middle(out)
    shown = counters(out)
    require(shown[0] == 0 and shown[-1] == FRAMES - 1, "intact ends")
    require(shown != list(range(FRAMES)), "lost frames")


damaged_case("zeroed_mp4.mp4", "MP4 with a run of zeroed bytes in the middle.")(zeroed)
damaged_case("zeroed_mkv.mkv", "Matroska with a run of zeroed bytes in the middle.")(zeroed)
damaged_case("zeroed_ts.ts", "A transport stream with a run of zeroed bytes in the middle.")(zeroed)


@damaged_case("no_moov.mp4", "An MP4 recording that stopped before its index was written.")
def no_moov(out: Path) -> None:
    whole = out.with_name("whole.mp4")
    encode(whole, x264())
    data = whole.read_bytes()
    out.write_bytes(data[: find_box(data, "moov").start])
    require(find_box(out.read_bytes(), "mdat"), "media data")


@damaged_case("empty.mp4", "A file of zero bytes.")
def empty(out: Path) -> None:
    out.write_bytes(b"")


@damaged_case("audio_only.mp4", "An MP4 with no video stream.")
def audio_only(out: Path) -> None:
    ffmpeg("-f lavfi -i sine=duration=2 -c:a aac", out)
    require([s["codec_type"] for s in streams(out)] == ["audio"], "only audio")


@damaged_case("text.mp4", "Plain text under a video file name.")
def text(out: Path) -> None:
    out.write_text("This is not a video.\n" * 100)
