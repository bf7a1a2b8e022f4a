"""The exceptions. Each also derives from the builtin that a caller would catch."""

from __future__ import annotations


class PydecodeError(Exception):
    """A file, a codec or a device failed."""


DECORDError = PydecodeError


class DECORDLimitReachedError(PydecodeError):
    """More frames were substituted than `fault_tol` allows."""


class OpenError(PydecodeError, RuntimeError):
    """A video or an index could not be opened."""


class MissingFileError(OpenError, FileNotFoundError):
    pass


class ForbiddenFileError(OpenError, PermissionError):
    pass


class OutOfMemoryError(OpenError, MemoryError):
    """Memory ran out; or a header has absurd sizes, which FFmpeg reports in the same way."""


class NoAudioError(OpenError):
    """The file opens, but has no audio stream."""


class DecodeError(PydecodeError, RuntimeError):
    """A frame could not be read."""


class LostFrameError(DecodeError):
    """The video's own damage is the cause, so reading it again or elsewhere would not help."""


class ClosedError(PydecodeError, ValueError):
    """The reader was closed before or during the read."""


class TimeError(ValueError, IndexError):
    """A time lies outside the video."""


class ArgumentError(ValueError, AssertionError):
    """A bad argument, in the places where decord asserts."""


def open_error(name: str, cause: object, kind: type[OpenError] = OpenError) -> OpenError:
    """The wording is decord's, which callers match."""
    if isinstance(cause, FileNotFoundError):
        kind = MissingFileError
    elif isinstance(cause, PermissionError):
        kind = ForbiddenFileError
    elif isinstance(cause, MemoryError):
        kind, cause = OutOfMemoryError, str(cause) or "out of memory"
    error = kind(f"Error reading {name}...: {getattr(cause, 'strerror', None) or cause}")
    if isinstance(error, OSError) and isinstance(cause, OSError):
        error.errno = cause.errno
    return error
