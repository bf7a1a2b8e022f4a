"""Small generated videos that are hard to index and to seek in.

Every frame shows its own number as a binary counter (see `read_counter`), and each case checks
that its file has the property that it is named after. `video(name)` returns a case's file.
"""

from tests.corpus import cases  # noqa: F401
from tests.corpus.drawing import FRAMES, SIZE, pictures, read_counter
from tests.corpus.encoding import (
    AV1,
    GOP,
    MPEG2,
    RATE,
    VP8,
    VP9,
    MissingEncoderError,
    encode,
    ffmpeg,
    quote,
    x264,
    x265,
)
from tests.corpus.inspection import counters, keyframes, packets, streams, timestamps
from tests.corpus.registry import CASES, Case
from tests.corpus.store import video

__all__ = [
    "AV1",
    "CASES",
    "FRAMES",
    "GOP",
    "MPEG2",
    "RATE",
    "SIZE",
    "VP8",
    "VP9",
    "Case",
    "MissingEncoderError",
    "counters",
    "encode",
    "ffmpeg",
    "keyframes",
    "packets",
    "pictures",
    "quote",
    "read_counter",
    "streams",
    "timestamps",
    "video",
    "x264",
    "x265",
]
