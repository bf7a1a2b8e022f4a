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
        return next((item for item in self[::-1] if fits(item) and self.claim(item)), None)

    def put(self, item: T, size: Callable[[T], int], most_items: int, most_bytes: int) -> None:
        """Drop the oldest beyond the bounds, but never the newest."""
        self.append(item)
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
