"""Running a read's lanes side by side."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence

from pydecode._ext.halt import Halt


class _Helper(threading.Thread):
    def __init__(self, job: Callable[[], None], halt: Halt) -> None:
        super().__init__(name="pydecode lane")
        self.job, self.halt = job, halt
        # Unlike `start` and `join`, waiting for this survives a KeyboardInterrupt.
        self.busy = threading.Lock()
        self.dismissed = False

    def run(self) -> None:
        with self.busy:
            try:
                if not self.dismissed:
                    self.job()
            except BaseException as error:
                self.halt.stop(error)


def run_together(jobs: Sequence[Callable[[], None]], halt: Halt) -> None:
    """Run jobs that take work from one queue, the first on this thread. Raise the first error.

    Whatever happens, none is running on return, because their output may be freed then.
    """
    helpers = [_Helper(job, halt) for job in jobs[1:]]
    try:
        for helper in helpers:
            try:
                helper.start()
            except RuntimeError:
                break  # The system has no thread to spare; the others share the work.
        jobs[0]()
    except BaseException as error:
        halt.stop(error)
    while helpers:
        try:
            with helpers[-1].busy:
                helpers[-1].dismissed = True
            if helpers[-1].is_alive():
                helpers[-1].join()
            helpers.pop()
        except BaseException as error:
            halt.stop(error)
    halt.raise_if_stopped()
