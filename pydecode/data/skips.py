"""Keeping account of the videos that a dataset could not read."""

from __future__ import annotations

import logging

from pydecode.errors import (
    DecodeError,
    OpenError,
    OutOfMemoryError,
    PydecodeError,
    SubstituteLimitError,
)
from pydecode.source.listing import shown

# What may concern just one video. Anything else, such as a missing GPU, stops the run.
UNREADABLE = OpenError, DecodeError, OutOfMemoryError, SubstituteLimitError
MAX_FAILURES_IN_A_ROW = 10

logger = logging.getLogger("pydecode.data")


class TooManyFailuresError(PydecodeError, RuntimeError):
    """So many videos failed that the fault is probably not theirs."""


class NoSampleError(PydecodeError, RuntimeError):
    """An item cannot be read, or its transform drops it."""


class FailureStreak:
    """Counts the videos in a row that gave no sample."""

    def __init__(self) -> None:
        self.length = 0

    def extend(self, path: object, cause: object) -> None:
        self.length += 1
        if self.length >= MAX_FAILURES_IN_A_ROW:
            # The first sentence is pytorchvideo's, which callers match.
            raise TooManyFailuresError(
                f"Failed to load video after {self.length} retries."
                f" The last was {shown(path)}: {cause}"
            )
