"""The iterable dataset, with pytorchvideo's arguments and samples."""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import closing
from itertools import count, islice
from typing import Any, Literal, Self

import numpy as np
from torch.utils.data import IterableDataset, RandomSampler, get_worker_info

from pydecode._base.arguments import positive_integer
from pydecode.data.base import NO_EPOCH, UNREADABLE, DatasetBase, LabeledVideos, Sample, Transform
from pydecode.data.clip_sampling import samples_per_video
from pydecode.data.passes import Passes
from pydecode.data.randomness import Key, subkey
from pydecode.data.sharding import Order, Sharding, worker_seat
from pydecode.data.skips import FailureStreak, TooManyFailuresError, logger
from pydecode.source.remote.outage import is_outage

# Ends a video whose sampler never would.
MAX_FAILED_CLIPS_IN_A_ROW = 1000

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
        seed: With the epoch, fixes the order, the clips and the transform's random choices.
        distributed: Whether to share the videos out among the ranks of the process group. None
            does so for torch's own random and sequential samplers.
        samples_per_rank: Yield just so many samples an epoch, repeating videos or stopping early.
            "auto" is what the rank with the most videos has.
        reader_options: `format`, which may be a callable; `frame_stride`, `axes`, `frame_info`
            and `sample_rate`; and `VideoReader`'s `ctx`, `num_threads`, `index` and so on.
    """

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
                " videos: give samples_per_rank a number, or use ClipDataset"
            )
        self._samples_per_rank = samples_per_rank
        self._sharding = Sharding(video_sampler, labeled_video_paths, distributed)
        if self._seed is not None and self._sharding.sampler_shards:
            self._sharding.sampler.seed = self._seed
        self._drafts: Generator[Draft] | None = None
        self._passes = self._yielded = 0
        self._quota: int | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_drafts": None}

    @property
    def video_sampler(self) -> Any:
        return self._sharding.sampler

    @property
    def num_videos(self) -> int:
        """How many videos this rank reads in an epoch."""
        return self._sharding.count()

    def __iter__(self) -> Self:
        # As in pytorchvideo the dataset is its own iterator, and this starts it again.
        self._drafts = None
        return self

    def __next__(self) -> Any:
        if self._drafts is None:
            self._drafts = self._begin_epoch()
        # The transform runs outside the generator, so that its errors do not end the epoch.
        while self._yielded != self._quota:
            sample = self._transformed(*next(self._drafts))
            if sample is not None:
                self._yielded += 1
                return sample
        self._drafts.close()
        raise StopIteration

    def _begin_epoch(self) -> Generator[Draft]:
        if int(self._epoch) != NO_EPOCH and hasattr(self.video_sampler, "set_epoch"):
            self.video_sampler.set_epoch(int(self._epoch))
        self._passes, self._yielded, self._quota = self._passes + 1, 0, None
        if self._samples_per_rank == "auto":
            # In whole videos, as the workers get them, so that none stops short of its own.
            videos = worker_seat().portion(self._sharding.most_per_rank())
            self._quota = videos * (samples_per_video(self._clip_sampler) or 0)
        elif self._samples_per_rank is not None:
            self._quota = worker_seat().portion(self._samples_per_rank)
        elif self._passes == 1:
            self._warn_of_uneven_ranks()
        return self._epoch_drafts(*self._sharding.deal(self._order_key()), self._epoch_key())

    def _warn_of_uneven_ranks(self) -> None:
        rank = self._sharding.rank()
        if rank.total == 1 or worker_seat().number or self._sharding.distributed is not None:
            return
        if not self._sharding.sampler_shards or len(self._labeled_videos) % rank.total:
            logger.warning(
                "Rank %d reads %d of %d videos, and ranks may yield different numbers of samples,"
                " which hangs DDP. Pass samples_per_rank=; or distributed=True to accept this.",
                rank.number,
                self.num_videos,
                len(self._labeled_videos),
            )

    def _order_key(self) -> Key | None:
        """What all that share the videos have in common."""
        if self._seed is not None or self._sharding.rank().total > 1:
            return self._seed or 0, max(int(self._epoch), 0), "order"
        if worker := get_worker_info():
            # A persistent worker keeps its seed from one epoch to the next.
            return worker.seed - worker.id, self._passes
        return None

    def _epoch_drafts(self, order: Order, turns: Order, key: Key | None) -> Generator[Draft]:
        streak = FailureStreak()
        interrupted = []
        for turn in map(int, turns):
            # The turn is in the key because a weighted sampler may give a video twice.
            index = int(order[turn])
            own_key = subkey(key, index, turn)
            if (clip := (yield from self._video_drafts(index, own_key, streak))) is not None:
                interrupted.append((index, own_key, clip))
        for index, own_key, clip in interrupted:
            # Each has been counted among its neighbours, and only here do they come in a row.
            yield from self._video_drafts(index, own_key, FailureStreak(), clip)
        if self._quota is None:
            return
        # Workers begin their repeats in different places.
        spare = np.roll(order, -int(turns[0] if len(turns) else worker_seat().number))
        for lap in count():
            before = self._yielded
            seat = (self._sharding.rank().number, worker_seat().number, lap)
            for index in map(int, spare):
                yield from self._video_drafts(index, subkey(key, index, "spare", *seat), streak)
            if self._yielded == before:
                raise TooManyFailuresError(
                    f"samples_per_rank cannot be met: none of {len(spare)} videos gives a sample"
                )

    def _video_drafts(
        self, index: int, key: Key | None, streak: FailureStreak, first: int = 0
    ) -> Generator[Draft, None, int | None]:
        """From clip `first` on. Returns the clip at which an outage stopped it, if one did."""
        path = self._labeled_videos[index][0]
        try:
            video = self._open(index)
        except UNREADABLE as error:
            self._skip(index, error)
            streak.extend(path, error)
            return first if is_outage(error) else None
        cause: object = None
        failures, has_yielded, stopped_at = 0, False, None
        with closing(video):
            clips = islice(enumerate(self._clips(index, video.duration, key)), first, None)
            planned = (((n, clip), self._plan(video, clip, subkey(key, n))) for n, clip in clips)
            for (number, clip), plans, ready in Passes(video, planned):
                try:
                    decoded, failures = self._decode(video, clip, plans, ready), 0
                except UNREADABLE as error:
                    failures, cause = failures + 1, str(error)
                    self._skip(index, error)
                    stopped_at = number if is_outage(error) else None
                    if failures == MAX_FAILED_CLIPS_IN_A_ROW or stopped_at is not None:
                        break
                    continue
                streak.length, has_yielded = 0, True
                yield self._sample(index, video, clip, decoded), subkey(key, number)
        if not has_yielded:
            if cause is None:
                cause = f"the clip sampler chose nothing within its {video.duration:g} s"
                self._skip(index, cause)
            streak.extend(path, cause)
        return stopped_at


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
