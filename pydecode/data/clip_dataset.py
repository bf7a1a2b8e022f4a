"""The map-style dataset: one item for each clip."""

from __future__ import annotations

import operator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from typing import Any

import numpy as np
from torch.utils.data import Dataset

from pydecode._base.limits import usable_cpus
from pydecode.data.base import UNREADABLE, DatasetBase, LabeledVideos, Sample, Transform
from pydecode.data.clip_sampling import samples_per_video
from pydecode.data.randomness import Key, subkey
from pydecode.data.sharding import Seat, group_seat
from pydecode.data.skips import FailureStreak, TooManyFailuresError
from pydecode.errors import DecodeError
from pydecode.source.remote.outage import is_outage, is_shortage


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

    def __getitem__(self, item: int) -> Any:
        if not -len(self) <= operator.index(item) < len(self):
            raise IndexError(f"item {item} is out of range for {len(self)} clips")
        first, streak, step = operator.index(item), FailureStreak(), 0
        while step < len(self):
            place = (first + step) % len(self)
            index = int(np.searchsorted(self._firsts, place, "right")) - 1
            number, key = place - int(self._firsts[index]), subkey(self._epoch_key(), index)
            try:
                draft = self._draft(index, number, key)
            except UNREADABLE as error:
                self._skip(index, error)
                streak.extend(self._labeled_videos[index][0], error)
                # The video's next clips are likely to be damaged too.
                step += int(self._firsts[index + 1]) - place
                continue
            if (sample := self._transformed(draft, subkey(key, number))) is not None:
                return sample
            streak.length, step = 0, step + 1
        raise TooManyFailuresError(f"neither item {item} nor any in its place gives a sample")

    def _draft(self, index: int, number: int, key: Key | None) -> Sample:
        with closing(self._open(index)) as video:
            clip = next(islice(self._clips(index, video.duration, key), number, None), None)
            if clip is None:
                raise DecodeError(f"it has no clip {number} any more")
            return self._sample(index, video, clip, self._decode(video, clip))
