"""What a pool keeps for reuse."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class Idle(list[T]):
    """Oldest first.

    Destructors put things back at any moment, even inside these methods. So there is no lock: each
    change is one list operation.
    """

    def take(self, fits: Callable[[T], bool]) -> T | None:
        # Whoever took the item first may have put another back.
        while (item := next(filter(fits, self[::-1]), None)) is not None and not self.claim(item):
            pass
        return item

    def put(self, item: T, size: Callable[[T], int], most_items: int, most_bytes: int) -> None:
        """Drop the oldest beyond the bounds, but never the newest."""
        self.append(item)
        if len(self) <= most_items and sum(map(size, self[:])) <= most_bytes:
            return
        total = 0
        for count, each in enumerate(self[::-1]):
            total += size(each)
            if count and (total > most_bytes or count >= most_items):
                self.claim(each)

    def claim(self, item: T) -> bool:
        try:
            self.remove(item)
        except ValueError:
            return False
        return True
