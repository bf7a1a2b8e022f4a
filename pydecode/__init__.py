"""A video reader for machine learning: exact random access from the fewest packets."""

from typing import TYPE_CHECKING

from pydecode import _released, bridge, ndarray
from pydecode import logging as logging
from pydecode.audio import AudioReader, AVReader
from pydecode.clips import Clip, read_clips
from pydecode.context import cpu, gpu
from pydecode.errors import (
    ArgumentError,
    ClosedError,
    DecodeError,
    DECORDError,
    DECORDLimitReachedError,
    ForbiddenFileError,
    GpuError,
    GpuMemoryError,
    LimitError,
    LostFrameError,
    MissingFileError,
    NoAudioError,
    OpenError,
    OutOfMemoryError,
    PydecodeError,
    TimeError,
)
from pydecode.format import FrameFormat
from pydecode.header import probe
from pydecode.index.frame_index import FrameIndex
from pydecode.limits import Limits
from pydecode.loader import VideoLoader
from pydecode.sampling import Frames
from pydecode.source.kinds import ByteRange
from pydecode.stream import VideoStream
from pydecode.video import VideoReader

__version__ = "0.2.0"

# `logging` is left out, so that a star import does not hide the standard library's.
__all__ = [
    "ALL",
    "AVReader",
    "ArgumentError",
    "AudioReader",
    "ByteRange",
    "Clip",
    "ClosedError",
    "DECORDError",
    "DECORDLimitReachedError",
    "DecodeError",
    "ForbiddenFileError",
    "FrameFormat",
    "FrameIndex",
    "Frames",
    "GpuError",
    "GpuMemoryError",
    "LimitError",
    "Limits",
    "LostFrameError",
    "MissingFileError",
    "NoAudioError",
    "OpenError",
    "OutOfMemoryError",
    "PydecodeError",
    "TimeError",
    "VideoLoader",
    "VideoReader",
    "VideoStream",
    "alias_as_decord",
    "alias_as_opencv",
    "alias_as_torchcodec",
    "bridge",
    "cpu",
    "gpu",
    "nd",
    "ndarray",
    "probe",
    "read_clips",
]

# decord's.
ALL = "__ALL__"
nd = ndarray

_released.keep_names()


def alias_as_decord(*, subprocesses: bool = False) -> None:
    """Make `import decord` give pydecode. Call it before importing a library that uses decord.

    With `subprocesses`, the same holds in spawned workers and in other Pythons started from here.
    """
    from pydecode.compat.alias import install

    install(subprocesses)


def alias_as_torchcodec(*, subprocesses: bool = False) -> None:
    """Make torchcodec's decoders pydecode's. Call it before importing a library that uses them.

    If torchcodec is missing or fails to load, pydecode stands in for it. With `subprocesses`, the
    same holds in spawned workers and in other Pythons started from here.
    """
    from pydecode.compat.torchcodec_alias import install

    install(subprocesses)


def alias_as_opencv(*, subprocesses: bool = False) -> None:
    """Make `cv2.VideoCapture` pydecode's. The rest of OpenCV stays, and serves cameras and streams.

    With `subprocesses`, the same holds in spawned workers and in other Pythons started from here.
    """
    from pydecode.compat.opencv_alias import install

    install(subprocesses)


# Type checkers would take any name for an attribute.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """After `import pydecode as decord`, paths like `decord._ffi.base` lead somewhere too."""
        if name not in ("_ffi", "base") and not name.endswith(("_reader", "_loader")):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from pydecode.compat.alias import MODULES

        return getattr(MODULES["decord"], name)
