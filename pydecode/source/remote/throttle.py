"""How many requests for a file may be under way at once: any number, until the server objects."""

from __future__ import annotations

import math
import threading
from collections import deque

from pydecode._ext.waiting import Event
from pydecode._threads import POLL_SECONDS

# After so many answers in a row, one more request at a time is tried.
PROBE_ANSWERS = 32


class Throttle:
    """Requests go in the order in which they ask. Each is named by its `cancelled` event."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.limit, self.streak = math.inf, 0
        self.waiting: deque[Event] = deque()
        # For each request under way: the most that were, and whether another got its answer.
        self.crowds: dict[Event, int] = {}
        self.overtaken: set[Event] = set()

    def enter(self, cancelled: Event) -> None:
        with self.changed:
            self.waiting.append(cancelled)
            try:
                while not cancelled.is_set and (
                    self.waiting[0] is not cancelled or len(self.crowds) >= self.limit
                ):
                    self.changed.wait(POLL_SECONDS)
            finally:
                self.waiting.remove(cancelled)
                self.changed.notify_all()
            self.crowds[cancelled] = 0
            for request, crowd in self.crowds.items():
                self.crowds[request] = max(crowd, len(self.crowds))

    def note_answer(self) -> None:
        with self.changed:
            self.overtaken.update(self.crowds)
            self.streak = (self.streak + 1) % PROBE_ANSWERS
            self.limit += not self.streak

    def slow_down(self, request: Event, was_refused: bool) -> bool:
        """After a refusal or a stall. Return whether the other requests may have caused it."""
        with self.changed:
            crowd = self.crowds[request]
            if crowd < 2 or not (was_refused or request in self.overtaken):
                return False
            self.limit, self.streak = min(self.limit, crowd // 2 if was_refused else 1), 0
            return True

    def leave(self, request: Event) -> None:
        with self.changed:
            self.crowds.pop(request, None)
            self.overtaken.discard(request)
            self.changed.notify_all()
