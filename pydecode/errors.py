"""The exceptions. Each also derives from the builtin that a caller would catch."""

from __future__ import annotations

import errno
from enum import Enum

# What disks, network mounts and routes report when they fail.
OUTAGE_CODES = (
    *(errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.ENOTCONN, errno.ECONNABORTED),
    *(errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.ENETDOWN, errno.ENETUNREACH),
)
SHORTAGE_CODES = errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.ENOSPC, errno.EDQUOT


class Kind(Enum):
    """Given to a failure where it arises, and carried by the exception that reports it."""

    OTHER = "other"
    # These four say nothing about the video.
    LIMIT = "limit"
    # The open would decode for long, which its caller would rather do later.
    POSTPONED = "postponed"
    OUTAGE = "outage"
    SHORTAGE = "shortage"
    # The file is not the one that its index describes.
    CHANGED = "changed"
    # Its frames are not those that its quick index lists.
    MISLISTED = "mislisted"
    NO_INDEX = "no index"
    NO_STREAM = "no stream"
    NO_DECODER = "no decoder"
    NO_FRAMES = "no frames"


class MediaError(Exception):
    """Internal. The text is the cause alone, and a caller that knows the file's name adds it."""

    def __init__(self, cause: str, kind: Kind = Kind.OTHER) -> None:
        super().__init__(cause)
        self.kind = kind


class PydecodeError(Exception):
    """A file, a codec or a device failed."""

    kind = Kind.OTHER


DECORDError = PydecodeError


class SubstituteLimitError(PydecodeError):
    """More frames were substituted than `fault_tol` allows."""


DECORDLimitReachedError = SubstituteLimitError


class OpenError(PydecodeError, RuntimeError):
    """A video or an index could not be opened."""


class MissingFileError(OpenError, FileNotFoundError):
    pass


class ForbiddenFileError(OpenError, PermissionError):
    pass


class NoAudioError(OpenError):
    """The file opens, but has no such audio stream."""


class DecodeError(PydecodeError, RuntimeError):
    """A frame could not be read."""


class LostFrameError(DecodeError):
    """The video's own damage is the cause, so reading it again or elsewhere would not help."""

    frame = -1


class OutOfMemoryError(PydecodeError, RuntimeError, MemoryError):
    """Memory ran out; or a header has absurd sizes, which FFmpeg reports in the same way."""

    kind = Kind.SHORTAGE


class OpenMemoryError(OutOfMemoryError, OpenError):
    pass


class LimitError(PydecodeError, ValueError):
    """An open or a read would pass one of its limits."""

    kind = Kind.LIMIT


class OpenLimitError(LimitError, OpenError):
    pass


class MemoryLimitError(LimitError, MemoryError):
    """The result would be larger than the machine's memory."""


class GpuError(PydecodeError, RuntimeError):
    """The GPU or its driver is missing, or failed."""


class GpuMemoryError(GpuError, MemoryError):
    kind = Kind.SHORTAGE


class ClosedError(PydecodeError, ValueError):
    """The reader was closed before or during the read."""


class TimeError(ValueError, IndexError):
    """A time lies outside the video."""


class ArgumentError(ValueError, AssertionError):
    """A bad argument, in the places where decord asserts."""


def changed_error(sign: str) -> MediaError:
    return MediaError(f"the file has changed: {sign}", Kind.CHANGED)


def kind_of_code(code: int | None) -> Kind:
    """For the system's error numbers."""
    if code in OUTAGE_CODES:
        return Kind.OUTAGE
    return Kind.SHORTAGE if code in SHORTAGE_CODES else Kind.OTHER


def kind_of(cause: object) -> Kind:
    if isinstance(kind := getattr(cause, "kind", None), Kind):
        return kind
    if isinstance(cause, MemoryError):
        return Kind.SHORTAGE
    return kind_of_code(cause.errno) if isinstance(cause, OSError) else Kind.OTHER


def _text(cause: object) -> str:
    text = getattr(cause, "strerror", None) or str(cause)
    return text or ("out of memory" if isinstance(cause, MemoryError) else type(cause).__name__)


def open_error(name: str, cause: object, error_class: type[OpenError] = OpenError) -> OpenError:
    if isinstance(cause, FileNotFoundError):
        error_class = MissingFileError
    elif isinstance(cause, PermissionError):
        error_class = ForbiddenFileError
    elif isinstance(cause, MemoryError):
        error_class = OpenMemoryError
    elif kind_of(cause) is Kind.LIMIT:
        error_class = OpenLimitError
    error = error_class(f"Error reading {name}: {_text(cause)}")
    error.kind = kind_of(cause)
    if isinstance(error, OSError) and isinstance(cause, OSError):
        error.errno = cause.errno
    return error


def read_error(name: str, cause: Exception) -> PydecodeError:
    if isinstance(cause, PydecodeError):
        return cause
    error_class: type[PydecodeError] = DecodeError
    if isinstance(cause, MemoryError):
        error_class = OutOfMemoryError
    elif kind_of(cause) is Kind.LIMIT:
        error_class = LimitError
    error = error_class(f"Error reading {name}: {_text(cause)}")
    error.kind = kind_of(cause)
    return error
