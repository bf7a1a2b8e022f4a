"""How much FFmpeg prints to stderr: nothing, until a level is set."""

from __future__ import annotations

from pydecode._ext.av_log import set_log_level

__all__ = [
    "CRITICAL",
    "DEBUG",
    "ERROR",
    "FATAL",
    "INFO",
    "PANIC",
    "QUIET",
    "TRACE",
    "VERBOSE",
    "WARNING",
    "set_level",
]

# FFmpeg's numbers.
QUIET = -8
PANIC = 0
FATAL = CRITICAL = 8
ERROR = 16
WARNING = 24
INFO = 32
VERBOSE = 40
DEBUG = 48
TRACE = 56


def set_level(lvl: int = ERROR) -> None:
    """Print messages of this level and graver ones. It holds for every reader."""
    set_log_level(lvl)
