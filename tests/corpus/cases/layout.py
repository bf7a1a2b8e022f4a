"""Which streams a file has, and in what order."""

from pathlib import Path

from tests.corpus.drawing import SIZE
from tests.corpus.encoding import encode, ffmpeg, quote, x264
from tests.corpus.inspection import probe, require, require_stream, streams
from tests.corpus.mp4 import find_box
from tests.corpus.registry import case


@case("cover_art_first.mp4", "A cover picture that comes before the video stream.")
def cover_art_first(out: Path) -> None:
    video, cover = out.with_name("video.mp4"), out.with_name("cover.png")
    encode(video, x264())
    encode(cover, "", (320, 240), count=1, first=999)
    inputs = f"-i {quote(video)} -i {quote(cover)}"
    ffmpeg(f"{inputs} -map 0 -map 1 -c copy -disposition:1 attached_pic", out)
    # Streams are numbered in box order, and the cover lives in udta.
    data = out.read_bytes()
    trak, udta = find_box(data, "moov/trak"), find_box(data, "moov/udta")
    out.write_bytes(
        data[: trak.start] + data[udta] + data[trak.start : udta.start] + data[udta.stop :]
    )
    require([s["disposition"]["attached_pic"] for s in streams(out)] == [1, 0], "the cover first")


@case("two_video_streams.mp4", "A default video stream followed by a larger, longer one.")
def two_video_streams(out: Path) -> None:
    first, second = out.with_name("first.mp4"), out.with_name("second.mp4")
    encode(first, x264())
    encode(second, x264(), (320, 240), count=120, first=500)
    inputs = f"-i {quote(first)} -i {quote(second)}"
    ffmpeg(f"{inputs} -map 0 -map 1 -c copy -disposition:0 default -disposition:1 0", out)
    layout = [(s["width"], s["disposition"]["default"]) for s in streams(out)]
    require(layout == [(SIZE[0], 1), (320, 0)], "two video streams")


@case("audio_first_longer.mkv", "An audio stream that comes first and outlasts the video.")
def audio_first_longer(out: Path) -> None:
    encode(out, f"-f lavfi -i sine=duration=7 -map 1:a -map 0:v -c:a aac {x264()}")
    require_stream(out, codec_type="audio")
    require(float(probe(out, "-show_format")["format"]["duration"]) >= 7, "a longer duration")


@case("one_frame.mp4", "A video of one frame.", range(1))
def one_frame(out: Path) -> None:
    encode(out, x264(), count=1)
