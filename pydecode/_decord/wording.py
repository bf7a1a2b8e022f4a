"""The phrases by which decord's callers tell its errors apart. Each is added to an error's text."""

from __future__ import annotations

from pydecode.context import DECORDContext
from pydecode.errors import (
    DECORDLimitReachedError,
    GpuError,
    Kind,
    LostFrameError,
    NoAudioError,
    OpenError,
    PydecodeError,
)


def _add(error: PydecodeError, phrase: str) -> None:
    error.args = (f"{error} ({phrase})",)


def reword_video_open(error: PydecodeError, ctx: DECORDContext, stream_index: int | None) -> None:
    if error.kind in (Kind.NO_STREAM, Kind.NO_DECODER):
        is_named = stream_index is not None and error.kind is Kind.NO_STREAM
        wanted = stream_index if is_named else -1
        _add(error, f"cannot find video stream with wanted index: {wanted}")
    elif error.kind is Kind.NO_FRAMES:
        _add(error, "Failed to measure duration/frame-count")
    elif isinstance(error, GpuError) and not isinstance(error, MemoryError):
        _add(error, f"CUDA not enabled. Requested context GPU({ctx.device_id}).")


def reword_video_read(error: PydecodeError) -> None:
    if isinstance(error, LostFrameError):
        _add(error, 'Error sending packet; on_error="repeat" or "black" gives a substitute.')
    elif isinstance(error, DECORDLimitReachedError):
        _add(error, "fault_tol limits how many are recovered from nearest frames, or left black.")


def reword_audio_open(error: OpenError) -> None:
    if isinstance(error, NoAudioError):
        _add(error, "Can't find audio stream")
    _add(error, "ERROR opening it for audio")
