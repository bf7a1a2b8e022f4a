"""Keeping blocking clients off the caller's thread, which must notice Ctrl-C and its time limit."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar, cast

from pydecode._ext.halt import Halt
from pydecode._ext.waiting import Task
from pydecode._threads import start

Result = TypeVar("Result")


def interruptibly(work: Callable[[], Result]) -> Result:
    """If the caller is stopped, the work is left behind, and ends at its next wait."""
    task = Task(work, Halt())
    try:
        if not start(task):
            task.cancel()
            return work()
        task.done.wait()
    except BaseException:
        task.halt.stop(None)
        raise
    task.halt.raise_if_stopped()
    return cast(Result, task.result)


def raise_if_abandoned() -> None:
    """For long work that never waits on an Event."""
    with Halt() as halt:
        halt.raise_if_stopped()
