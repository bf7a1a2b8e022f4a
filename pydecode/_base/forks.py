"""What a forked child must do: of its parent's threads, only the one that forked comes along."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, MutableMapping
from typing import Generic, Protocol, TypeVar

from pydecode._base.system import at_fork

Value = TypeVar("Value")


class Watcher(Protocol):
    def after_fork(self) -> None:
        """In the child: replace locks, and let go of what other threads may have been using."""


_watchers: weakref.WeakSet[Watcher] = weakref.WeakSet()
watch = _watchers.add


def _in_child() -> None:
    for watcher in list(_watchers):
        watcher.after_fork()


at_fork(after_in_child=_in_child)


def before_fork(prepare: Callable[[], None]) -> Callable[[], None]:
    at_fork(before=prepare)
    return prepare


class PerProcess(Generic[Value]):
    """A value that each process makes for itself, when it first needs it.

    A parent's is never freed, since that may take its locks or close its connections.
    """

    def __init__(self, make: Callable[[], Value]) -> None:
        self._make, self._own = make, dict[None, Value]()
        self._inherited: list[Value] = []
        watch(self)

    def get(self) -> Value:
        own = self._own
        # Of threads that race, all get the first one's.
        return own[None] if own else own.setdefault(None, self._make())

    def peek(self) -> Value | None:
        return self._own.get(None)

    def after_fork(self) -> None:
        self._inherited += self._own.values()
        self._own = {}


_locks: PerProcess[MutableMapping[object, threading.Lock]] = PerProcess(weakref.WeakValueDictionary)
_making_lock = PerProcess(threading.Lock)


def lock_for(key: object) -> threading.Lock:
    """The same lock for all who ask with an equal key, for as long as one of them has it."""
    with _making_lock.get():
        return _locks.get().setdefault(key, threading.Lock())
