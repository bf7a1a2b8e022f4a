"""The process's bound on the decoders, frames and buffers that readers keep on the host."""

from __future__ import annotations

from pydecode._base.budget import Bounds, Budget, Usage
from pydecode._base.resources import sibling_workers, size_in_variable
from pydecode._base.system import memory_limit
from pydecode._ext.decoding.contexts import limit_spare_decoders
from pydecode._ext.heap import return_free_memory
from pydecode._ext.results import limit_spare_blocks
from pydecode.index import recent

VARIABLE = "PYDECODE_MEMORY"
# The default is this share of the container's memory, for all its DataLoader workers together.
DEFAULT_SHARE = 1 / 8
MAX_DEFAULT_BYTES = 2**30
MAX_READERS = 64
# Inside resting decoders. A few readers that take turns, like a robot's cameras, may have more.
MAX_THREADS = 64
FEW_READERS = 8
# A reader's further lanes save only the opening of a decoder, which counts for small pictures.
SPARE_LANE_BYTES = 2**26
# For one reader's kept frames.
MAX_FRAME_BYTES = 2**29
# A loop's decoder is kept small enough for this many to fit, if there are others.
SHARERS = 4
# Spare decoders may take one of so many parts of the bound, and so may spare memory for results.
SPARE_PARTS, RECENT_INDEX_PARTS = 4, 16
# The heap is trimmed each time that about this much has been given up.
MIN_TRIM_BYTES, MAX_TRIM_BYTES = 2**24, 2**27


def find_bounds() -> Bounds:
    if (size := size_in_variable(VARIABLE)) is not None:
        return Bounds(size, MAX_READERS, MAX_THREADS, FEW_READERS)
    size = min(int(memory_limit() * DEFAULT_SHARE) // sibling_workers(), MAX_DEFAULT_BYTES)
    # Nobody asked for this bound, so it must not make a loop decode its GOP again for each frame.
    return Bounds(size, MAX_READERS, MAX_THREADS, FEW_READERS, spared_size=1)


class _Host(Budget):
    """Each reader's small blocks lie among the pictures of those before it, and pin their pages."""

    freed = 0

    def after_eviction(self, usage: Usage, bounds: Bounds) -> None:
        self.freed += usage.size
        if self.freed >= min(max(bounds.size // 2, MIN_TRIM_BYTES), MAX_TRIM_BYTES):
            self.freed = 0
            return_free_memory()

    def share_rest(self, size: int, bounds: Bounds) -> None:
        """What outlives its reader gives way to what readers keep."""
        recent.max_bytes = min(size // 2, bounds.size // RECENT_INDEX_PARTS)
        spare = min((size - recent.max_bytes) // 2, bounds.size // SPARE_PARTS)
        limit_spare_decoders(spare)
        limit_spare_blocks(spare)


host = _Host(find_bounds)


def room_for_one() -> int:
    """What a reader may expect to keep, beside those that are resting."""
    return find_bounds().size // min(len(host.usages) + 1, SHARERS)
