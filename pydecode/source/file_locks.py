"""Letting one thread at a time use a file object, or any other that reads through the same file.

The members of a tar file are separate objects, but all of them move one file's position.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pydecode._base.forks import lock_for
from pydecode._ext.waiting import Holding

Result = TypeVar("Result")


def _wrapped_by(file: Any) -> list[Any]:
    held = [getattr(file, "raw", None), *getattr(file, "__dict__", {}).values()]
    return [each for each in held if hasattr(each, "read") and hasattr(each, "seek")]


def files_to_lock(file: Any) -> list[Any]:
    """The object and the innermost files that it wraps, in the one order that all threads use."""
    seen, pending, found = {id(file): file}, [file], {id(file): file}
    while pending:
        if not (inner := _wrapped_by(outer := pending.pop())):
            found[id(outer)] = outer
        pending += [each for each in inner if id(each) not in seen]
        seen.update((id(each), each) for each in inner)
    return [found[key] for key in sorted(found)]


def locked(files: Sequence[Any], action: Callable[..., Result], *arguments: Any) -> Result:
    if not files:
        return action(*arguments)
    # Not an ExitStack, with which Ctrl-C could leave a lock held.
    with Holding(lock_for(id(files[0]))):
        return locked(files[1:], action, *arguments)
