"""decord's VideoLoader: batches of evenly spaced frames from a list of videos."""

import threading
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pydecode import bridge
from pydecode._base.arguments import lenient_integer
from pydecode._base.closeable import Closeable
from pydecode._base.forks import PerProcess
from pydecode._base.lazy import lazy
from pydecode._ext.halt import Halt
from pydecode._ext.waiting import join
from pydecode._read.prefetch import Prefetch
from pydecode._threads import TaskQueue
from pydecode.context import DECORDContext, as_context
from pydecode.errors import ArgumentError, ClosedError, PydecodeError
from pydecode.limits import DEFAULT_LIMITS, Limits, checked_limits
from pydecode.ndarray import HostArray
from pydecode.source.opening import Uri, reusable
from pydecode.video import VideoReader

IN_ORDER, INTERLEAVED, SHUFFLED = 0, 1, 2
# Per context. The one used longest ago makes way.
MAX_OPEN_VIDEOS = 8


@dataclass(frozen=True)
class _Spacing:
    batch_size: int
    interval: int
    skip: int

    @property
    def span(self) -> int:
        return self.batch_size * (self.interval + 1) - self.interval

    def frames(self, batch: int) -> range:
        start = batch * (self.span + self.skip)
        return range(start, start + self.span, self.interval + 1)

    def count(self, frame_count: int, shuffle: int) -> int:
        """decord leaves one or two frames unused at the end, depending on the mode."""
        usable = frame_count - (1 if shuffle == INTERLEAVED else 2)
        return max((usable + self.skip) // (self.span + self.skip), 0)


class _OpenVideos:
    """One context's open videos, and the batches that a thread is to prefetch from them."""

    def __init__(self, ctx: DECORDContext, height: int, width: int, limits: Limits) -> None:
        self.ctx, self.height, self.width, self.limits = ctx, height, width, limits
        self.lock = threading.Lock()
        self.readers: dict[int, VideoReader] = {}
        self.queue = TaskQueue()

    def open(self, number: int, uri: Uri) -> VideoReader:
        with self.lock:
            reader = self.readers.pop(number, None)
            if reader is None:
                reader = VideoReader(uri, self.ctx, self.width, self.height, limits=self.limits)
            self.readers[number] = reader
            if len(self.readers) > MAX_OPEN_VIDEOS:
                # Not closed, because another thread may be reading it. It goes with its last user.
                del self.readers[next(iter(self.readers))]
            return reader

    def read(self, number: int, uri: Uri, frames: range) -> tuple[Any, Any]:
        with bridge.using("native"):
            batch = self.open(number, uri).get_batch(frames)
        indices = np.array([(number, frame) for frame in frames], np.int64)
        return batch, indices.view(HostArray)


class _ProcessState:
    def __init__(self, contexts: Sequence[DECORDContext], *options: Any) -> None:
        self.by_context = [_OpenVideos(ctx, *options) for ctx in contexts]
        # By their place in the epoch.
        self.ahead: dict[int, Prefetch[tuple[Any, Any]]] = {}


class VideoLoader(Closeable):
    """Yields (frames, indices); each row of `indices` is a video's number and a frame's.

    Args:
        uris: The videos. Each is opened when it is first needed.
        ctx: A context, or a list of them that the videos are dealt out to in turn.
        shape: A batch's (frames, height, width, 3). A side below 1 stays as it is.
        interval: Frames left out between those of a batch.
        skip: Frames left out between batches.
        shuffle: 0 keeps the order; 1 interleaves the videos at random; 2 shuffles all batches.
        prefetch: Batches to decode ahead, on a thread per context.
        seed: Makes the order of each epoch repeatable.
        limits: For each video, as in `VideoReader`.
    """

    # Pickles of earlier releases have none.
    _limits = DEFAULT_LIMITS

    def __init__(
        self,
        uris: Sequence[Uri],
        ctx: Any,
        shape: Sequence[int],
        interval: int,
        skip: int,
        shuffle: int,
        prefetch: int = 0,
        *,
        seed: int | None = None,
        limits: Limits | None = None,
    ) -> None:
        if not isinstance(uris, list | tuple) or not uris:
            raise ArgumentError(f"uris must be a list or tuple of videos, not {uris!r:.60}")
        contexts = [as_context(one) for one in (ctx if isinstance(ctx, list | tuple) else [ctx])]
        if not contexts:
            raise ArgumentError("ctx is an empty list")
        sides = (
            [lenient_integer("shape", n) for n in shape] if isinstance(shape, list | tuple) else []
        )
        if len(sides) != 4 or sides[0] < 1 or sides[3] != 3:
            raise ArgumentError(f"shape must be (frames, height, width, 3), not {shape!r}")
        if shuffle not in (IN_ORDER, INTERLEAVED, SHUFFLED):
            raise PydecodeError(f"Invalid shuffle mode: {shuffle!r}; it must be 0, 1 or 2")
        self._uris, self._limits = [reusable(uri) for uri in uris], checked_limits(limits)
        self._contexts, self._size, self._shuffle = contexts, sides[1:3], shuffle
        gaps = max(lenient_integer("interval", interval), 0), max(lenient_integer("skip", skip), 0)
        self._spacing = _Spacing(sides[0], *gaps)
        self._prefetch = max(lenient_integer("prefetch", prefetch), 0)
        self._seed = np.random.SeedSequence(seed).entropy
        # The number of batches before each video, as far as videos have been opened.
        self._firsts = [0]
        self._epoch = self._position = 0
        self._is_closed = False

    def __getstate__(self) -> dict[str, Any]:
        # Neither a fork nor a pickle brings the threads along.
        return {name: value for name, value in vars(self).items() if name != "_state"}

    @lazy
    def _state(self) -> PerProcess[_ProcessState]:
        return PerProcess(partial(_ProcessState, self._contexts, *self._size, self._limits))

    def _check_usable(self) -> None:
        if self._is_closed:
            raise ClosedError("the loader is closed")

    def _videos_for(self, video: int) -> _OpenVideos:
        by_context = self._state.get().by_context
        return by_context[video % len(by_context)]

    def _count_next_video(self) -> bool:
        video = len(self._firsts) - 1
        if video == len(self._uris):
            return False
        frame_count = len(self._videos_for(video).open(video, self._uris[video]))
        self._firsts.append(self._firsts[-1] + self._spacing.count(frame_count, self._shuffle))
        return True

    def __len__(self) -> int:
        """The number of batches. The first call opens every video, a few at a time."""
        self._check_usable()
        while self._count_next_video():
            pass
        return self._firsts[-1]

    @lazy
    def _order(self) -> NDArray[np.int64]:
        """This epoch's batches, numbered as they would come unshuffled."""
        seeds = np.random.SeedSequence(self._seed, spawn_key=(self._epoch,))
        order = np.random.default_rng(seeds).permutation(len(self))
        if self._shuffle == INTERLEAVED:
            videos = np.searchsorted(self._firsts, order, "right")
            order[np.argsort(videos, kind="stable")] = np.arange(len(order))
        return order

    def _locate(self, position: int) -> tuple[int, Uri, range] | None:
        while position >= self._firsts[-1]:
            if not self._count_next_video():
                return None
        batch = position if self._shuffle == IN_ORDER else int(self._order[position])
        video = bisect_right(self._firsts, batch) - 1
        return video, self._uris[video], self._spacing.frames(batch - self._firsts[video])

    def _read_ahead(self, positions: range) -> None:
        ahead = self._state.get().ahead
        # A video that cannot be opened raises again in its turn.
        with suppress(PydecodeError):
            for position in positions:
                if position not in ahead:
                    if not (task := self._locate(position)):
                        return
                    videos = self._videos_for(task[0])
                    ahead[position] = Prefetch(partial(videos.read, *task))
                    videos.queue.put([ahead[position].task.run], 1, Halt())

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> tuple[Any, Any]:
        self._check_usable()
        position = self._position
        if not (task := self._locate(position)):
            raise StopIteration
        self._position += 1
        if self._prefetch:
            self._read_ahead(range(position, position + 1 + self._prefetch))
        prefetch = self._state.get().ahead.pop(position, None)
        frames, indices = prefetch.result() if prefetch else self._videos_for(task[0]).read(*task)
        return bridge.bridge_out(frames), bridge.bridge_out(indices)

    def next(self) -> tuple[Any, Any]:
        return self.__next__()

    def reset(self) -> None:
        """Begin the next epoch, in a new order if the loader shuffles."""
        self._check_usable()
        while ahead := self._state.get().ahead:
            ahead.popitem()[1].cancel()
        self._epoch, self._position = self._epoch + 1, 0
        vars(self).pop("_order", None)

    def close(self) -> None:
        """Stop prefetching, and free the videos."""
        self._is_closed = True
        if state := self._state.peek():
            for prefetch in state.ahead.values():
                prefetch.cancel()
            join([prefetch.task for prefetch in state.ahead.values()])
            state.by_context, state.ahead = [], {}
