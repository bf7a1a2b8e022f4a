"""The iterable dataset, with pytorchvideo's arguments and samples."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import asdict
from functools import partial
from itertools import islice
from typing import Any, Literal, Self

import numpy as np
import torch
from torch.utils.data import DistributedSampler, IterableDataset, RandomSampler, get_worker_info

from pydecode._base.arguments import positive_integer
from pydecode.data.base import DatasetBase, LabeledVideos, Sample, Transform
from pydecode.data.batch_rows import BatchRows
from pydecode.data.callers import Caller
from pydecode.data.clip_sampling import samples_per_video
from pydecode.data.collation import for_collation
from pydecode.data.epochs import read_state
from pydecode.data.passes import Passes, PlannedSample
from pydecode.data.progress import Progress
from pydecode.data.randomness import Key, subkey
from pydecode.data.seats import Seat, worker_seat
from pydecode.data.sharding import ALL_CLIPS, Integers, Sharding, deal_clips, deal_videos
from pydecode.data.skips import UNREADABLE, FailureStreak, TooManyFailuresError
from pydecode.source.remote.outage import is_outage, patiently

# Ends a video whose sampler never would.
MAX_FAILED_CLIPS_IN_A_ROW = 1000
# A worker counts the clips of so many videos before it looks at what the others have counted.
VIDEOS_PER_COUNT = 64
UNCOUNTED = -1

# A sample before its transform, and what to seed that with.
Draft = tuple[Sample, Key | None]


class LabeledVideoDataset(DatasetBase, IterableDataset):  # type: ignore[misc]
    """Yields dicts of "video" (C, T, H, W), "audio", "video_name", three indices and the labels.

    Args:
        labeled_video_paths: A sequence of `(path, dict)`, such as a `LabeledVideoPaths`.
        clip_sampler: From `make_clip_sampler`, or pytorchvideo's own.
        video_sampler: The class of a torch sampler, which orders the videos.
        transform: Applied to each sample. One that returns None drops the sample.
        decoder: Any name; see `EncodedVideo`.
        num_frames: Decode only so many frames of each clip, evenly spaced.
        seed: Fixes each epoch's order, its clips and the transform's random choices.
        distributed: Whether to share the videos out among the ranks of the process group. None
            does so for torch's own samplers, and repeats samples until all ranks have as many.
            True repeats none.
        samples_per_rank: Yield just so many samples an epoch, repeating videos or stopping early.
            "auto" is what the rank with the most videos has.
        reader_options: `format`, which may be a callable; `frame_stride`, `fps`, `axes`,
            `frame_info` and `sample_rate`; and `VideoReader`'s `ctx`, `index` and so on.
    """

    # For the present epoch, in this worker.
    _batch_rows: BatchRows | None = None

    def __init__(
        self,
        labeled_video_paths: LabeledVideos,
        clip_sampler: Any,
        video_sampler: Callable[..., Any] = RandomSampler,
        transform: Transform | None = None,
        decode_audio: bool = True,
        decode_video: bool = True,
        decoder: Any = "pyav",
        *,
        num_frames: int | None = None,
        seed: int | None = None,
        distributed: bool | None = None,
        samples_per_rank: int | Literal["auto"] | None = None,
        **reader_options: Any,
    ) -> None:
        if isinstance(decode_video, str):
            # pytorchvideo 0.1.5 has the decoder in this place.
            decode_video, decoder = True, decode_video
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
        if samples_per_rank not in (None, "auto"):
            positive_integer("samples_per_rank", samples_per_rank)
        if samples_per_rank == "auto" and samples_per_video(clip_sampler) is None:
            raise ValueError(
                f"with {type(clip_sampler).__name__}, the number of samples may depend on the"
                " videos: leave samples_per_rank out, give it a number, or use ClipDataset"
            )
        self._samples_per_rank = samples_per_rank
        self._sharding = Sharding(video_sampler, labeled_video_paths, distributed)
        if seed is not None and isinstance(self.video_sampler, DistributedSampler):
            self.video_sampler.seed = int(seed)
        # Each video's number of clips, which workers find together, and only if ranks need it.
        self._counts = torch.full([len(labeled_video_paths)], UNCOUNTED, dtype=torch.int32)
        self._counts.share_memory_()
        self._drafts: Generator[Draft] | None = None
        self._progress: Progress | None = None
        # Whether that comes from a checkpoint, and has yet to be gone on with.
        self._is_loaded = False
        # These two hold for the present epoch, in this worker.
        self._quota: int | None = None
        self._is_dispatched = False

    def __getstate__(self) -> dict[str, Any]:
        progress = self._progress if self._is_loaded else None
        return {
            **super().__getstate__(),
            "_drafts": None,
            "_batch_rows": None,
            "_progress": progress,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._counts.share_memory_()

    @property
    def video_sampler(self) -> Any:
        return self._sharding.sampler

    @property
    def num_videos(self) -> int:
        """How many videos this rank reads in an epoch, without repeats."""
        return self._sharding.rank().portion(len(self._sharding))

    def __len__(self) -> int:
        """This rank's samples in an epoch. Those that are skipped may be missing from it."""
        length, _ = self._length(self._find_caller())
        if length is None:
            raise TypeError(
                f"with {type(self._clip_sampler).__name__}, the dataset has no len(), which would"
                " depend on the videos: give samples_per_rank a number, or use ClipDataset"
            )
        return length

    def __bool__(self) -> bool:
        return True

    def _length(self, caller: Caller) -> tuple[int | None, bool]:
        """The samples of an epoch, if known; and whether repeats make up for any that are short."""
        sharding, asked = self._sharding, self._samples_per_rank
        rank, each = sharding.rank(), samples_per_video(self._clip_sampler)
        takers = rank.total if caller.shares_out else 1
        if asked is not None and asked != "auto":
            return asked * takers, True
        if each is None:
            return None, self._evens_ranks(caller) and rank.total > 1
        if asked or self._evens_ranks(caller):
            return Seat(0, rank.total).portion(len(sharding)) * each * takers, True
        videos = len(sharding) if caller.shares_out else rank.portion(len(sharding))
        return videos * each, caller.needs_full_length

    def _evens_ranks(self, caller: Caller) -> bool:
        has_ranks = max(self._sharding.rank().total, self._sharding.group().total) > 1
        return has_ranks and self._sharding.distributed is None and not caller.shares_out

    def __iter__(self) -> Self:
        # As in pytorchvideo the dataset is its own iterator, and this starts it again.
        self._drafts, progress = None, self._progress
        if self._is_loaded and progress and progress.is_begun and not progress.is_finished:
            return self
        if get_worker_info():
            # At once, since the loader may be left before this worker is asked for a sample.
            self._progress = None
            self._epochs.begin(self._present_progress().number)
        elif progress and progress.is_begun:
            self._progress = None
        return self

    def _present_progress(self) -> Progress:
        """Outside a worker, the epoch is settled only by its first sample."""
        progress = self._progress
        if progress and (progress.is_begun or get_worker_info()):
            return progress
        least = self._find_caller().epoch
        if progress is None or progress.number != self._epochs.upcoming_number(least):
            progress = self._progress = Progress(**asdict(self._epochs.upcoming(least)))
        return progress

    def state_dict(self) -> dict[str, Any]:
        """How far this process has come, as plain values. `StatefulDataLoader` asks each worker."""
        progress = self._present_progress()
        if progress.key is None:
            # Clips that were drawn ahead could not be drawn again.
            progress.is_saved, self._drafts = True, None
        return asdict(progress)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Have the present or the next iteration go on from there."""
        progress = self._progress = read_state(Progress, state)
        self._drafts, self._is_loaded = None, True
        self._epochs.rewind(progress.number)
        if progress.is_begun or get_worker_info():
            self._epochs.begin(progress.number)

    def __next__(self) -> Any:
        if self._drafts is None:
            self._drafts = self._begin(self._present_progress())
        progress = self._progress
        assert progress is not None
        if self._batch_rows:
            self._batch_rows.go_to(progress.yielded)
        # The transform runs outside the generator, so that its errors do not end the epoch.
        while progress.yielded != self._quota and (draft := next(self._drafts, None)):
            progress.drawn += 1
            if (sample := self._transformed(*draft)) is not None:
                progress.yielded += 1
                return for_collation(sample, self._is_dispatched)
        progress.is_finished = True
        self._drafts.close()
        raise StopIteration

    def _begin(self, progress: Progress) -> Generator[Draft]:
        """Deal this worker its parts of the epoch."""
        caller, sharding, worker = self._find_caller(), self._sharding, worker_seat()
        rank = Seat() if caller.shares_out else sharding.rank()
        if not get_worker_info():
            self._epochs.begin(progress.number)
        each, (length, is_exact) = samples_per_video(self._clip_sampler), self._length(caller)
        batch_size = caller.batch_size or each or 1
        progress.enter(rank, len(sharding), batch_size)
        # Accelerate saves the state when it has taken a part of the next step.
        unsent = progress.yielded % (caller.dispatched or 1)
        if unsent and self._is_loaded and not get_worker_info():
            progress.go_back(unsent)
        self._is_loaded, self._is_dispatched = False, bool(caller.dispatched)
        self._batch_rows = self._rows(caller.batch_size)
        sharding.set_epoch(progress.number, self._epochs.is_chosen)
        order = sharding.order(progress.order_key(rank.total > 1 or caller.shares_out))
        turns = np.arange(rank.number, len(order), rank.total)
        if each is not None and length is not None:
            counts, clips = np.full_like(turns, each), range(len(turns) * each)
            parts = deal_clips(turns, counts, clips, length, worker, batch_size)
        elif length is None and (is_exact or (caller.shares_out and worker.total > 1)):
            # Videos differ in length, so ranks get equal numbers of clips, not of videos. Workers
            # under Accelerate need whole batches, since it trims or pads any other.
            turns, counts = np.arange(len(order)), self._clip_counts(rank)[order]
            total = int(counts.sum(dtype=np.int64))
            length = Seat(0, rank.total).portion(total)
            clips = range(*(total * n // rank.total for n in (rank.number, rank.number + 1)))
            parts = deal_clips(turns, counts, clips, length, worker, batch_size)
        else:
            parts = deal_videos(turns, worker)
        self._quota = worker.portion(length or 0, batch_size) if is_exact else None
        return self._epoch_drafts(progress, order, parts, rank)

    def _clip_counts(self, rank: Seat) -> Integers:
        counts = self._counts.numpy()
        pending = np.roll(np.arange(len(counts)), -_own_start(len(counts), rank))
        for start in range(0, len(pending), VIDEOS_PER_COUNT):
            some = pending[start : start + VIDEOS_PER_COUNT]
            if len(some := some[counts[some] == UNCOUNTED]):
                counts[some] = self._count_clips(some.tolist(), has_ranks=True)
        if not counts.any():
            raise TooManyFailuresError(f"none of the {len(counts)} videos gives a clip")
        return counts.astype(np.int64)

    def _epoch_drafts(
        self, progress: Progress, order: Integers, parts: Integers, rank: Seat
    ) -> Generator[Draft]:
        """The worker's parts; those that an outage stopped; then repeats, up to the quota."""
        streak = FailureStreak()

        def own_drafts(part: int, streak: FailureStreak) -> Generator[Draft, None, bool]:
            turn, first, stop = parts[part].tolist()
            # The turn is in the key because a weighted sampler may give a video twice.
            key = subkey(progress.key, int(order[turn]), turn)
            clips = range(max(first, progress.clip), stop)
            return self._video_drafts(int(order[turn]), key, clips, progress, streak)

        while progress.part < len(parts):
            if (yield from own_drafts(progress.part, streak)):
                progress.interrupted.append([progress.part, progress.clip])
            progress.part, progress.clip = progress.part + 1, 0
        while progress.interrupted:
            part, clip = progress.interrupted[0]
            progress.clip = max(progress.clip, clip)
            # Each has been counted among its neighbours, and only here do they come in a row.
            yield from own_drafts(part, FailureStreak())
            progress.interrupted, progress.clip = progress.interrupted[1:], 0
        spare, in_vain = np.roll(order, -_own_start(len(order), rank)), 0
        while self._quota is not None:
            lap, place = divmod(progress.part - len(parts), len(spare))
            index, before = int(spare[place]), (progress.yielded, progress.to_pass)
            key = subkey(progress.key, index, "spare", rank.number, worker_seat().number, lap)
            clips = range(progress.clip, ALL_CLIPS)
            yield from self._video_drafts(index, key, clips, progress, streak, is_repeat=True)
            progress.part, progress.clip = progress.part + 1, 0
            in_vain = in_vain + 1 if (progress.yielded, progress.to_pass) == before else 0
            if in_vain > len(spare):
                raise TooManyFailuresError(
                    f"this rank's samples cannot be made up: none of {len(spare)} videos gives a"
                    " sample"
                )

    def _video_drafts(
        self,
        index: int,
        key: Key | None,
        numbers: range,
        progress: Progress,
        streak: FailureStreak,
        is_repeat: bool = False,
    ) -> Generator[Draft, None, bool]:
        """Those of the clips with these numbers. Returns whether an outage stopped them."""
        if not numbers:
            return False
        path = self._labeled_videos[index][0]
        try:
            video = self._patiently(index, partial(self._open, index))
        except UNREADABLE as error:
            self._skip(index, error)
            streak.extend(path, error)
            return is_outage(error)
        cause: object = None
        failures, is_sound, is_stopped = 0, numbers.start > 0, False

        def planned() -> Iterator[PlannedSample]:
            nonlocal is_sound
            clips = enumerate(self._clips(index, video.duration, key))
            for number, clip in islice(clips, numbers.start, numbers.stop):
                if progress.to_pass:
                    progress.to_pass, progress.clip = progress.to_pass - 1, number + 1
                    streak.length, is_sound = 0, True
                else:
                    yield PlannedSample(number, clip, self._plan(video, clip, subkey(key, number)))

        with video:
            for (number, clip, plans), read in Passes(video, planned(), self._batch_rows):
                try:
                    parts = patiently(read)
                    sample, failures = self._sample(index, video.name, clip, plans, parts), 0
                except UNREADABLE as error:
                    failures, cause, is_stopped = failures + 1, str(error), is_outage(error)
                    self._skip(index, error)
                    if failures == MAX_FAILED_CLIPS_IN_A_ROW or is_stopped:
                        break
                    continue
                streak.length, is_sound, progress.clip = 0, True, number + 1
                if self._quota is not None:
                    sample["is_repeat"] = is_repeat
                yield sample, subkey(key, number)
        if not is_sound:
            if cause is None:
                cause = f"the clip sampler chose nothing within its {video.duration:g} s"
                self._skip(index, cause)
            streak.extend(path, cause)
        return is_stopped


def _own_start(count: int, rank: Seat) -> int:
    """A place among `count`, which lies far from those of the job's other workers."""
    worker = worker_seat()
    return count * (rank.number * worker.total + worker.number) // (rank.total * worker.total)


class EncodedVideoDataset(LabeledVideoDataset):
    """`LabeledVideoDataset` under its earlier name, where `num_videos` is a method."""

    def __init__(
        self,
        labeled_video_paths: LabeledVideos,
        clip_sampler: Any,
        video_sampler: Callable[..., Any] = RandomSampler,
        transform: Transform | None = None,
        decode_audio: bool = True,
        decoder: Any = "pyav",
        **options: Any,
    ) -> None:
        arguments = labeled_video_paths, clip_sampler, video_sampler, transform, decode_audio
        super().__init__(*arguments, decoder=decoder, **options)

    def num_videos(self) -> int:  # type: ignore[override]
        return super().num_videos
