"""The phrases by which decord's callers tell its errors apart, worked into our own messages."""

from __future__ import annotations

import re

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


def _append(error: PydecodeError, sentence: str) -> None:
    error.args = (f"{str(error).removesuffix('.')}. {sentence}",)


def _replace(error: PydecodeError, pattern: str, phrase: str, otherwise: str) -> None:
    """Put the phrase in the place of our own words for it, or else append `otherwise`."""
    text, count = re.subn(pattern, phrase, str(error), count=1)
    error.args = (text,)
    if not count:
        _append(error, otherwise)


def reword_video_open(error: PydecodeError, ctx: DECORDContext, stream_index: int | None) -> None:
    if error.kind in (Kind.NO_STREAM, Kind.NO_DECODER):
        is_named = stream_index is not None and error.kind is Kind.NO_STREAM
        wanted = stream_index if is_named else "-1 (any that it can decode)"
        phrase = f"cannot find video stream with wanted index: {wanted}"
        ours = r"cannot find video (streams|stream \d+)(?= among)"
        _replace(error, ours, f"pydecode {phrase}", f"So pydecode {phrase}.")
    elif error.kind is Kind.NO_FRAMES:
        _append(error, "Failed to measure duration/frame-count without a frame.")
    elif isinstance(error, GpuError) and not isinstance(error, MemoryError):
        _append(error, f"CUDA not enabled. Requested context GPU({ctx.device_id}).")


def reword_video_read(error: PydecodeError) -> None:
    if isinstance(error, LostFrameError):
        advice = 'pass on_error="repeat" or "black" to get a substitute'
        _append(error, f"Error sending packets of this frame through the decoder; {advice}.")
    elif isinstance(error, DECORDLimitReachedError):
        advice = "Raise fault_tol to have more of them"
        _append(error, f"{advice} recovered from nearest frames, or left black.")


def reword_audio_open(error: OpenError) -> None:
    if isinstance(error, NoAudioError):
        phrase = "Can't find audio stream"
        _replace(error, "it has no audio stream", phrase, f"{phrase} in it.")
    else:
        _replace(error, "^Error reading", "ERROR opening the audio of", "ERROR opening its audio.")
