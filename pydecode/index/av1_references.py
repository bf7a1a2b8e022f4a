"""Following pictures through a decoder's reference slots, where an index knows them. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

ALL_SLOTS = 0xFF

# The slots that a picture reads and those that it writes, as bits.
Use = tuple[int, int]


def uses(reads: int, writes: int) -> list[Use]:
    """Split a row's `reads` and `writes` by picture. The last is the one that is shown."""
    if not reads | writes:
        return [(ALL_SLOTS, ALL_SLOTS)]
    count = ((reads | writes).bit_length() + 7) // 8
    return list(zip(reads.to_bytes(count, "little"), writes.to_bytes(count, "little"), strict=True))


def needed_pictures(pictures: Sequence[Use], is_wanted: bool, live: int) -> tuple[int, int]:
    """Take one step backwards, over a row after which the `live` slots are needed.

    Return the row's needed pictures, as bits, and the slots that are needed before it.
    """
    needed = 0
    for place in reversed(range(len(pictures))):
        reads, writes = pictures[place]
        if is_wanted or writes & live:
            needed |= 1 << place
            live = live & ~writes | reads
        is_wanted = False
    return needed, live


def depends_on_first(reads: Sequence[int], writes: Sequence[int]) -> Iterator[bool]:
    """For each of these rows, tell whether its shown picture depends on the first row."""
    spoiled = 0
    for row, masks in enumerate(zip(reads, writes, strict=True)):
        for read, written in uses(*masks):
            is_spoiled = row == 0 or bool(read & spoiled)
            spoiled = spoiled | written if is_spoiled else spoiled & ~written
        yield is_spoiled
