"""A video reader for machine learning: exact random access from the fewest packets."""

from pydecode import bridge, ndarray
from pydecode.audio import AudioReader, AVReader
from pydecode.context import cpu, gpu
from pydecode.errors import DECORDError, DECORDLimitReachedError, PydecodeError
from pydecode.format import FrameFormat
from pydecode.index.frame_index import FrameIndex
from pydecode.sampling import Frames
from pydecode.video import VideoReader

__version__ = "0.1.0"

__all__ = [
    "AVReader",
    "AudioReader",
    "DECORDError",
    "DECORDLimitReachedError",
    "FrameFormat",
    "FrameIndex",
    "Frames",
    "PydecodeError",
    "VideoReader",
    "bridge",
    "cpu",
    "gpu",
    "ndarray",
]
