"""`VideoStream`: the face. A worker decodes, and the caller converts the frames that it takes."""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Self

import numpy as np

from pydecode import _threads, bridge
from pydecode._base import forks
from pydecode._base.arguments import check_output, natural_number, one_of
from pydecode._base.closeable import Closeable
from pydecode._devices import cpu
from pydecode._ext.halt import Halt
from pydecode._ext.interfaces import Converter
from pydecode._ext.waiting import Task
from pydecode._read.bounds import check_result
from pydecode._threads import POLL_SECONDS
from pydecode.errors import (
    ClosedError,
    LostFrameError,
    MediaError,
    PydecodeError,
    open_error,
    read_error,
)
from pydecode.format import Conversion, FrameFormat, check_format
from pydecode.index.build.builder import describe_appearance
from pydecode.index.build.scanning import Heading
from pydecode.limits import Limits, checked_limits
from pydecode.sampling import Frames, label_frames
from pydecode.source.pipes import end_reading, open_pipe
from pydecode.stream.decoding import Loss, StreamDecoding
from pydecode.stream.feed import Feed
from pydecode.stream.numbering import Decoded
from pydecode.stream.packets import Packets

ON_ERROR = ("skip", "raise")
# Without `latest`, so many frames are decoded before they are asked for.
AHEAD = 2


class _Bell:
    """It wakes one thread. Ctrl-C cannot leave it locked, as it can a Condition."""

    def __init__(self) -> None:
        self.rings = SimpleQueue[None]()

    def ring(self) -> None:
        if self.rings.empty():
            self.rings.put(None)

    def wait(self, halt: Halt) -> None:
        with suppress(Empty):
            self.rings.get(timeout=POLL_SECONDS)
        halt.raise_if_stopped()


class _Worker:
    """It does not refer to the `VideoStream`, so that dropping that stops it."""

    def __init__(self, file: Any, owns_file: bool, limits: Limits, latest: bool) -> None:
        self.feed, self.owns_file = Feed(file), owns_file
        # It may wait for as long as it likes; only the caller's waits have a deadline.
        self.halt = Halt(Limits(pixels=limits.pixels))
        self.frames: deque[Any] = deque(maxlen=1 if latest else None)
        # A newer frame must not push a loss out.
        self.losses: deque[Any] = deque(maxlen=1) if latest else self.frames
        self.has_news, self.has_room = _Bell(), _Bell()
        self.task: Task | None = None
        self.heading: Heading | None = None
        self.has_ended, self.failure = False, list[Exception]()

    def start(self, stream_index: int | None, reports_losses: bool) -> None:
        self.task = Task(lambda: self._run(stream_index, reports_losses), self.halt)
        if not _threads.start(self.task):
            self.task = None
            raise MemoryError("the system has no thread to spare")

    def _run(self, stream_index: int | None, reports_losses: bool) -> None:
        try:
            packets = Packets(self.feed, self.halt, stream_index)
            self.heading = packets.heading
            decoding = StreamDecoding(packets)
            # The next packet may show that the last was damaged, but no frame waits for its bytes.
            self.feed.before_waiting = lambda: self._pass_on(decoding.hand_over(), reports_losses)
            self._pass_on(decoding, reports_losses)
            packets.check_end()
        except Exception as error:
            self.failure.append(error)
        finally:
            self.feed.before_waiting = lambda: None
            self._close_file()
            self.has_ended = True
            self.has_news.ring()

    def _pass_on(self, items: Iterable[Decoded | Loss], reports_losses: bool) -> None:
        for item in items:
            if isinstance(item, Decoded):
                self.frames.append(item)
            elif reports_losses:
                self.losses.append(item)
            self.has_news.ring()
            while len(self.frames) >= AHEAD:
                self.has_room.wait(self.halt)

    def _close_file(self) -> None:
        if self.owns_file:
            self.feed.file.close()

    def take(self, halt: Halt) -> Decoded | Loss:
        while True:
            has_ended = self.has_ended
            for items in (self.losses, self.frames):
                with suppress(IndexError):
                    item = items.popleft()
                    self.has_room.ring()
                    return item
            if has_ended:
                halt.raise_if_stopped()
                raise self.failure.pop() if self.failure else StopIteration
            self.has_news.wait(halt)

    def stop(self) -> None:
        self.halt.stop(None)
        self.has_room.ring()
        if self.task is None:
            self._close_file()
        elif not self.task.done.wait(2 * POLL_SECONDS):
            if self.feed.is_waiting:
                end_reading(self.feed.file)
            # In any other object's `read` it stays, until that returns.
            self.task.done.wait(2 * POLL_SECONDS if self.feed.is_waiting else _threads.EXIT_SECONDS)
        self.frames.clear()

    def after_fork(self) -> None:
        """The thread stays with the parent, and so do its pictures, whose pool may be locked."""
        if self.task:
            self.task, self.owns_file, self.inherited = None, False, self.frames
            self.frames = self.losses = deque()
            self.has_ended = True
            self.failure = [
                PydecodeError("a VideoStream that has begun cannot be used after a fork")
            ]


class VideoStream(Closeable):
    """Reads forwards from a pipe, a socket or a camera. It yields a `Frames` for each frame.

    Args:
        file: A socket or anything that has `read`, which is left open; or a path, such as a FIFO's.
        format: The frames' size, crop, channels, type and layout.
        output: "numpy" or "torch". None follows `pydecode.bridge` at each frame.
        latest: Decode all the time, and give the newest frame whenever one is asked for.
        on_error: After damage, "skip" goes on from the next entry point. "raise" first raises a
            `LostFrameError`, and goes on if it is asked again.
        stream_index: The stream's number in the file. None is the first video stream.
        limits: As in `VideoReader`. `seconds` bounds each wait for a frame.
    """

    def __init__(
        self,
        file: Any,
        format: FrameFormat | None = None,
        output: str | None = None,
        latest: bool = False,
        *,
        on_error: str = "skip",
        stream_index: int | None = None,
        limits: Limits | None = None,
    ) -> None:
        check_format(format)
        check_output(output)
        if stream_index is not None:
            stream_index = natural_number("stream_index", stream_index)
        self._options = stream_index, one_of("on_error", on_error, ON_ERROR) == "raise"
        self._format, self._output = format or FrameFormat(), output
        self._limits, self._is_closed = checked_limits(limits), False
        opened, self._name = open_pipe(file)
        self._halt = Halt(self._limits, self._name)
        self._worker = _Worker(opened, opened is not file, self._limits, bool(latest))
        self._converting: tuple[Conversion, Converter] | None = None
        self._stop = weakref.finalize(self, self._worker.stop)
        forks.watch(self._worker)
        if latest:
            self._worker.start(*self._options)

    def __repr__(self) -> str:
        return f"<VideoStream of {self._name}>"

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Frames:
        worker = self._worker
        try:
            with self._halt:
                if self._is_closed:
                    raise self._refusal()
                if worker.task is None and not worker.has_ended:
                    worker.start(*self._options)
                item = worker.take(self._halt)
            if isinstance(item, Loss):
                error = LostFrameError(
                    f"Error reading frame {item.number} of {self._name}: {item.cause}"
                )
                error.frame = item.number
                raise error
            return self._convert(item)
        except (MediaError, MemoryError) as error:
            raise (read_error if self._converting else open_error)(self._name, error) from None

    def _convert(self, item: Decoded) -> Frames:
        self._limits.check_frames(item.number + 1)
        conversion, converter = self._converting or self._plan(item)
        output = self._output or bridge.current_bridge()
        batch = cpu.allocate_batch((1,), conversion, output, None)
        item.picture.convert(converter, batch.address)
        labels = np.array([item.number], np.int64), np.array([item.time])
        return label_frames(batch.finish(False), *labels, conversion)

    def _plan(self, first: Decoded) -> tuple[Conversion, Converter]:
        """Every frame gets the size that the first one does."""
        assert self._worker.heading is not None
        appearance = describe_appearance(self._worker.heading, first.picture.describe())
        conversion = appearance.plan_conversion(self._format, (-1, -1))
        check_result(self._name, self._limits, (1,), conversion)
        self._converting = conversion, cpu.make_converter(conversion)
        return self._converting

    def _refusal(self) -> ClosedError:
        return ClosedError(f"the stream of {self._name} is closed")

    def close(self) -> None:
        """Stop decoding. A thread that waits for a frame gets a `ClosedError`."""
        self._is_closed = True
        self._halt.stop(self._refusal())
        self._worker.has_news.ring()
        self._stop()
