"""Run a reader in a process of its own, where it can crash, hang or leak without harm."""

from __future__ import annotations

import multiprocessing
import os
import re
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from bench import readers
from bench.readers.base import Reader

T = TypeVar("T")

TIMEOUT = 600.0


class WorkerError(Exception):
    """The reader raised, crashed or gave no answer."""


class Worker:
    """Calls `function(adapter, *arguments)` in a process that has imported one reader.

    `scratch` holds pydecode's index cache, in a folder for each reader's name.
    """

    def __init__(self, name: str, scratch: Path, forked: bool = False) -> None:
        self._name, self._scratch = name, scratch
        self._context: Any = multiprocessing.get_context("fork" if forked else "spawn")
        self._process: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def call(self, function: Callable[..., T], *arguments: object, timeout: float = TIMEOUT) -> T:
        if self._process is None:
            self._start()
        try:
            self._pipe.send((function, arguments))
            if not self._pipe.poll(timeout):
                self._stop()
                raise WorkerError(f"no answer in {timeout:g} s")
            error, result = self._pipe.recv()
        except (EOFError, OSError):
            raise WorkerError(f"crashed with exit code {self._stop()}") from None
        if error:
            raise WorkerError(error)
        return cast(T, result)

    def call_in_fork(
        self, function: Callable[..., T], *arguments: object, timeout: float = TIMEOUT
    ) -> T:
        """Call in a copy of the process that is then thrown away, which saves importing again."""
        details = (self._name, self._scratch, function, arguments, timeout)
        return cast(T, self.call(_call_in_fork, *details, timeout=timeout + TIMEOUT))

    def _start(self) -> None:
        self._pipe, far_end = self._context.Pipe()
        arguments = (self._name, self._scratch, far_end)
        self._process = self._context.Process(target=_serve, args=arguments)
        self._process.start()
        far_end.close()

    def _stop(self) -> int | None:
        process, self._process = self._process, None
        if process is None:
            return None
        process.kill()
        process.join()
        self._pipe.close()
        return cast(int, process.exitcode)


def _call_in_fork(
    _: type[Reader],
    name: str,
    scratch: Path,
    function: Callable[..., T],
    arguments: tuple[object, ...],
    timeout: float,
) -> T:
    with Worker(name, scratch, forked=True) as child:
        return child.call(function, *arguments, timeout=timeout)


def _serve(name: str, scratch: Path, pipe: Connection) -> None:
    # Python's own handler would wait for a reader that is stuck in C.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.environ["PYDECODE_CACHE_DIR"] = os.environ["BENCH_INDEX_CACHE"] = str(scratch / name)
    # Some peers log every packet that they dislike.
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    # A fork holds both ends of the pipe, so it would never see the caller's end close.
    caller: Any = multiprocessing.parent_process()
    while caller.sentinel not in wait([pipe, caller.sentinel]):
        function, arguments = pipe.recv()
        try:
            pipe.send((None, function(readers.load(name), *arguments)))
        except BaseException as error:  # A panic in Rust is no Exception.
            pipe.send((_one_line(error), None))


def _one_line(error: BaseException) -> str:
    kind = "" if isinstance(error, WorkerError) else f"{type(error).__name__}: "
    # decord starts with the time of day and a place in its source.
    text = re.sub(r"\[\d\d:\d\d:\d\d\] \S+ (Check failed: .*?\) )?", "", str(error))
    return f"{kind}{' '.join(text.split())}"[:200]
