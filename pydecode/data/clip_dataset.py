"""The map-style dataset: one item for each clip."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from torch.utils.data import Dataset

from pydecode._base.limits import usable_cpus
from pydecode._read.crew import Crew
from pydecode.context import cpu
from pydecode.data.base import (
    UNREACHED,
    UNREADABLE,
    DatasetBase,
    LabeledVideos,
    Sample,
    Transform,
    Video,
)
from pydecode.data.clip_sampling import ClipInfo, samples_per_video
from pydecode.data.clipping import Plan
from pydecode.data.passes import read_together
from pydecode.data.randomness import subkey
from pydecode.data.sharding import Seat, group_seat
from pydecode.data.skips import FailureStreak, TooManyFailuresError
from pydecode.errors import DecodeError
from pydecode.source.listing import lies_remote
from pydecode.source.remote.outage import is_outage, is_shortage

MAX_OPEN_VIDEOS = 64


class _Due(NamedTuple):
    """A sample of a batch that has yet to be read."""

    position: int
    clip: ClipInfo
    plans: list[Plan]
    batches: list[Any]


class _Opener:
    """Each video is opened by the first of a crew's threads that needs it."""

    def __init__(
        self, indices: Sequence[int], open_video: Callable[[int], Video], crew: Crew
    ) -> None:
        self.open_video, self.crew = open_video, crew
        self.unclaimed = dict.fromkeys(indices, True)
        self.videos: dict[int, Video | None] = {}

    def get(self, index: int) -> Video | None:
        """None if it cannot be read."""
        if self.unclaimed.pop(index, False):
            try:
                self.videos[index] = self.open_video(index)
            except UNREADABLE:
                self.videos[index] = None
            self.crew.announce()
        self.crew.wait_until(lambda: index in self.videos)
        return self.videos[index]

    def close(self) -> None:
        for video in filter(None, self.videos.values()):
            video.close()


class ClipDataset(DatasetBase, Dataset):  # type: ignore[misc]
    """The samples of `LabeledVideoDataset`, by number, for use with any torch sampler.

    If the number of clips depends on the video, each is opened here, once, to count them. An item
    that cannot be read, or that the transform drops, is replaced by the next that can.
    """

    def __init__(
        self,
        labeled_video_paths: LabeledVideos,
        clip_sampler: Any,
        transform: Transform | None = None,
        *,
        decode_audio: bool = True,
        decode_video: bool = True,
        decoder: Any = "pyav",
        num_frames: int | None = None,
        seed: int | None = None,
        **reader_options: Any,
    ) -> None:
        super().__init__(
            labeled_video_paths,
            clip_sampler,
            transform,
            decode_audio,
            decode_video,
            decoder,
            num_frames,
            seed,
            reader_options,
        )
        each = samples_per_video(clip_sampler)
        counts = self._count_clips() if each is None else [each] * self.num_videos
        # Per video, and one more: the number of its first item.
        self._firsts = np.cumsum([0, *counts])
        if not len(self):
            raise TooManyFailuresError(f"none of the {self.num_videos} videos gives a clip")

    @property
    def num_videos(self) -> int:
        return len(self._labeled_videos)

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def _duration(self, index: int) -> float | str:
        """Or why the video cannot be opened."""
        try:
            with closing(self._open(index, with_audio=False)) as video:
                return video.duration
        except UNREADABLE as error:
            # The count is for good, and every rank must arrive at the same one.
            if is_shortage(error) or (is_outage(error) and (group_seat() or Seat()).total > 1):
                raise
            return str(error)

    def _count_clips(self) -> list[int]:
        counts, streak = [0] * self.num_videos, FailureStreak()
        pool = ThreadPoolExecutor(usable_cpus())
        try:
            for index, duration in enumerate(pool.map(self._duration, range(self.num_videos))):
                if isinstance(duration, str):
                    self._skip(index, duration)
                    streak.extend(self._labeled_videos[index][0], duration)
                else:
                    streak.length = 0
                    # Seeded in any case, so that all ranks agree on the length.
                    counts[index] = sum(1 for _ in self._clips(index, duration, (index,)))
        finally:
            pool.shutdown(cancel_futures=True)
        return counts

    def _place(self, item: int) -> tuple[int, int]:
        """The item's video, and which of that video's samples it is."""
        if not -len(self) <= operator.index(item) < len(self):
            raise IndexError(f"item {item} is out of range for {len(self)} clips")
        place = operator.index(item) % len(self)
        index = int(np.searchsorted(self._firsts, place, "right")) - 1
        return index, place - int(self._firsts[index])

    def __getitems__(self, items: Sequence[int]) -> list[Any]:
        """What a `DataLoader` calls for a batch. Its videos are opened and decoded side by side."""
        if type(self).__getitem__ is not ClipDataset.__getitem__:
            return [self[item] for item in items]
        samples = []
        for start in range(0, len(items), MAX_OPEN_VIDEOS):
            some = items[start : start + MAX_OPEN_VIDEOS]
            places = list(map(self._place, some))
            drafts = self._drafts(places)
            for at, (item, place) in enumerate(zip(some, places, strict=True)):
                sample = drafts.pop(at, None)
                if sample is not None:
                    sample = self._transformed(sample, subkey(self._epoch_key(), *place))
                    item = item if sample is not None else (item + 1) % len(self)
                samples.append(self[item] if sample is None else sample)
        return samples

    def _drafts(self, places: Sequence[tuple[int, int]]) -> dict[int, Sample]:
        """By their positions. Whatever fails is left out, for `__getitem__` to deal with."""
        indices = [i for i in dict.fromkeys(i for i, _ in places) if self._states[i] != UNREACHED]
        options, drafts = self._reader_options, dict[int, Sample]()
        is_remote = any(lies_remote(self._labeled_videos[index][0]) for index in indices)
        threads, ctx = int(options.get("num_threads", 0)), options.get("ctx", cpu(0))
        crew = Crew(len(indices), threads, ctx, is_remote, planners=1)
        videos = _Opener(indices, lambda index: self._open_once(index, True), crew)
        work: dict[int, list[_Due]] = {index: [] for index in indices}
        unplanned = {index: at for at, (index, _) in enumerate(places) if index in work}

        # On this thread: samplers draw from the global generators, and torch's stream is its own.
        def plan() -> None:
            for at, (index, number) in enumerate(places):
                if index in work and (video := videos.get(index)):
                    with suppress(*UNREADABLE):
                        clip, plans = self._choose(video, index, number)
                        work[index].append(_Due(at, clip, plans, video.allocate(plans)))
                if unplanned.get(index) == at:
                    del unplanned[index]
                    crew.announce()

        def read(index: int) -> None:
            video = videos.get(index)
            crew.wait_until(lambda: index not in unplanned)
            if video:
                with closing(video):
                    drafts.update(self._read_dues(index, video, work[index], crew))

        with closing(videos):
            crew.run(lambda job: read(indices[job - 1]) if job else plan())
        return drafts

    def _read_dues(
        self, index: int, video: Video, dues: Sequence[_Due], crew: Crew
    ) -> Iterator[tuple[int, Sample]]:
        if not dues:
            return
        batches = [batch for due in dues for batch in due.batches]
        read = partial(video.read, batches=batches, crew=crew)
        for due, ready in zip(dues, read_together([due.plans for due in dues], read), strict=True):
            with suppress(*UNREADABLE):
                if ready:
                    decoded = self._join(due.clip, [finish() for finish in ready])
                    yield due.position, self._sample(index, video, due.clip, decoded)

    def __getitem__(self, item: int) -> Any:
        self._place(item)
        first, streak, step = operator.index(item), FailureStreak(), 0
        while step < len(self):
            place = (first + step) % len(self)
            index, number = self._place(place)
            try:
                draft = self._draft(index, number)
            except UNREADABLE as error:
                self._skip(index, error)
                streak.extend(self._labeled_videos[index][0], error)
                # The video's next clips are likely to be damaged too.
                step += int(self._firsts[index + 1]) - place
                continue
            if (
                sample := self._transformed(draft, subkey(self._epoch_key(), index, number))
            ) is not None:
                return sample
            streak.length, step = 0, step + 1
        raise TooManyFailuresError(f"neither item {item} nor any in its place gives a sample")

    def _choose(self, video: Video, index: int, number: int) -> tuple[ClipInfo, list[Plan]]:
        key = subkey(self._epoch_key(), index)
        clip = next(islice(self._clips(index, video.duration, key), number, None), None)
        if clip is None:
            raise DecodeError(f"it has no clip {number} any more")
        return clip, self._plan(video, clip, subkey(key, number))

    def _draft(self, index: int, number: int) -> Sample:
        with closing(self._open(index)) as video:
            clip, plans = self._choose(video, index, number)
            return self._sample(index, video, clip, self._decode(video, clip, plans))
