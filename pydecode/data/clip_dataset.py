"""The map-style dataset: one item for each clip."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from itertools import islice
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from torch.utils.data import Dataset, get_worker_info

from pydecode.data.base import UNREACHED, DatasetBase, LabeledVideos, Sample, Transform
from pydecode.data.batch_rows import BatchRows
from pydecode.data.callers import loader_iteration
from pydecode.data.clip_sampling import is_random
from pydecode.data.collation import for_collation
from pydecode.data.encoded_video import EncodedVideo
from pydecode.data.epochs import Epoch, read_state
from pydecode.data.randomness import Key, subkey
from pydecode.data.seats import Seat, group_seat
from pydecode.data.segment import path_of
from pydecode.data.side_by_side import SampleRequest, SideBySide
from pydecode.data.skips import UNREADABLE, FailureStreak, NoSampleError, TooManyFailuresError
from pydecode.errors import DecodeError
from pydecode.source.listing import lies_remote, shown

MAX_OPEN_VIDEOS = 64


class SampleId(NamedTuple):
    # The video's index, and which of that video's samples is meant.
    video: int
    number: int


class ClipDataset(DatasetBase, Dataset):  # type: ignore[misc]
    """The samples of `LabeledVideoDataset`, by number, for use with any torch sampler.

    Unless clips are random, each video is opened here, once, to count them. An item that cannot be
    read, or that the transform drops, is left out of its batch. Only a loader that shuffles gets
    another in its place, because an evaluation would count that one twice.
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
        counts = [1] * self.num_videos
        if not is_random(clip_sampler):
            counts = self._count_clips(range(self.num_videos), (group_seat() or Seat()).total > 1)
        # Per video, and one more: the number of its first item.
        self._firsts = np.cumsum([0, *counts], dtype=np.int64)
        if not len(self):
            raise TooManyFailuresError(f"none of the {self.num_videos} videos gives a clip")
        self._forget_iterations()

    def _forget_iterations(self) -> None:
        self._iterations: WeakKeyDictionary[object, Epoch] = WeakKeyDictionary()
        # The epoch of a checkpoint, until a loader's iteration takes it.
        self._loaded: Epoch | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_iterations": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._forget_iterations()

    @property
    def num_videos(self) -> int:
        return len(self._labeled_videos)

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def _loader_epoch(self) -> Epoch | None:
        """Each iteration of a loader is an epoch. None if no loader is asking."""
        if (iteration := loader_iteration()) is None:
            return None
        if iteration not in self._iterations:
            epoch = self._loaded or self._epochs.upcoming(self._find_caller().epoch)
            self._epochs.begin(epoch.number)
            self._iterations[iteration], self._loaded = epoch, None
        return self._iterations[iteration]

    def state_dict(self) -> dict[str, Any]:
        """The epoch. The place within it is the loader's to save."""
        epoch = self._loader_epoch() or self._epochs.upcoming()
        epoch.is_saved = True
        return asdict(epoch)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        epoch = read_state(Epoch, state)
        self._epochs.rewind(epoch.number)
        self._forget_iterations()
        if get_worker_info() or loader_iteration() is not None:
            self._loaded = epoch
            self._loader_epoch()

    def _locate(self, item: int) -> SampleId:
        if not -len(self) <= operator.index(item) < len(self):
            raise IndexError(f"item {item} is out of range for {len(self)} clips")
        place = operator.index(item) % len(self)
        index = int(np.searchsorted(self._firsts, place, "right")) - 1
        return SampleId(index, place - int(self._firsts[index]))

    def __iter__(self) -> Iterator[Any]:
        """One epoch, in order, without the items that give no sample."""
        if loader_iteration() is None:
            self._epochs.begin(self._epochs.upcoming_number())
        streak, failed = FailureStreak(), None
        for item in range(len(self)):
            index = self._locate(item).video
            try:
                sample = self[item]
            except NoSampleError as error:
                if error.__cause__ and index != failed:
                    streak.extend(self._labeled_videos[index][0], error.__cause__)
                failed = index
            else:
                streak.length = 0
                yield sample

    def __getitem__(self, item: int) -> Any:
        return self._samples([item])[0]

    def __getitems__(self, items: Sequence[int]) -> list[Any]:
        """What a `DataLoader` calls for a batch. Its videos are opened and decoded side by side."""
        if type(self).__getitem__ is ClipDataset.__getitem__:
            return self._samples(items)
        samples: list[Any] = []
        for at, item in enumerate(items):
            try:
                samples.append(self[item])
            except NoSampleError:
                if not samples and at == len(items) - 1:
                    raise
        return samples

    def _samples(self, items: Sequence[int]) -> list[Any]:
        key = (self._loader_epoch() or self._epochs.latest()).key
        caller, samples, cause = self._find_caller(), [], None
        rows = self._rows(len(items))
        for start in range(0, len(items), MAX_OPEN_VIDEOS):
            places = list(map(self._locate, items[start : start + MAX_OPEN_VIDEOS]))
            drafts = self._read_together(places, key, rows)
            for place in places:
                sample, cause = self._item(place, key, drafts.pop(place, None))
                if sample is None and caller.shuffles:
                    sample = self._stand_in(place, key, cause)
                if sample is not None:
                    samples.append(for_collation(sample, bool(caller.dispatched)))
        if len(items) and not samples:
            name = shown(self._labeled_videos[self._locate(items[-1]).video][0])
            raise NoSampleError(
                f"item {items[-1]}, of {name}, gives no sample: {cause or 'its transform drops it'}"
                ". No other may take its place unless the loader shuffles. To skip such items at"
                " any batch size, use LabeledVideoDataset."
            ) from cause
        return samples

    def _read_together(
        self, places: Sequence[SampleId], key: Key | None, rows: BatchRows | None
    ) -> dict[SampleId, Sample]:
        """Those that fail are left out. Each is then read alone, which shows whose fault it was."""
        shared = [place for place in places if self._states[place.video] != UNREACHED]
        if len(shared) < 2:
            return {}
        results = zip(shared, self._read(shared, key, rows), strict=True)
        return {place: result for place, result in results if not isinstance(result, Exception)}

    def _item(
        self, place: SampleId, key: Key | None, draft: Sample | None = None
    ) -> tuple[Any, Exception | None]:
        """The sample, or None with the error if it was not the transform that dropped it."""

        def read_alone() -> Sample:
            [result] = self._read([place], key)
            if isinstance(result, Exception):
                raise result
            return result

        if draft is None:
            try:
                draft = self._patiently(place.video, read_alone)
            except UNREADABLE as error:
                self._skip(place.video, error)
                return None, error
        return self._transformed(draft, subkey(key, *place)), None

    def _stand_in(self, place: SampleId, key: Key | None, cause: Exception | None) -> Any:
        """The next item that gives a sample."""
        item = first = int(self._firsts[place.video]) + place.number
        streak = FailureStreak()
        while True:
            if cause is None:
                streak.length, item = 0, item + 1
            else:
                streak.extend(self._labeled_videos[place.video][0], cause)
                # The video's next clips are likely to be damaged too.
                item += (
                    int(self._firsts[place.video + 1] - self._firsts[place.video]) - place.number
                )
            if item >= first + len(self):
                raise TooManyFailuresError(f"neither item {first} nor any other gives a sample")
            place = self._locate(item % len(self))
            sample, cause = self._item(place, key)
            if sample is not None:
                return sample

    def _read(
        self, places: Sequence[SampleId], key: Key | None, rows: BatchRows | None = None
    ) -> list[Sample | Exception]:
        def plan(at: int, video: EncodedVideo) -> SampleRequest:
            index, number = places[at]
            clips = self._clips(index, video.duration, subkey(key, index))
            if (clip := next(islice(clips, number, None), None)) is None:
                raise DecodeError(f"it has no clip {number} any more")
            plans = self._plan(video, clip, subkey(key, index, number))
            return plans, partial(self._sample, index, video.name, clip, plans)

        indices = [place.video for place in places]
        is_remote = any(lies_remote(path_of(self._labeled_videos[i][0])) for i in indices)
        return SideBySide(indices, self._open, plan, self._reader_options, is_remote, rows).run()
