"""What the datasets share: opening videos, making samples, the epoch, and skipped videos."""

from __future__ import annotations

import copy
import inspect
import operator
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import count, islice, repeat
from typing import Any, Protocol, TypeVar

import torch

from pydecode._base.arguments import natural_number, positive_integer
from pydecode._base.resources import usable_cpus
from pydecode._read.prefetch import map_together
from pydecode.context import as_context
from pydecode.data.batch_rows import BatchRows
from pydecode.data.callers import (
    Caller,
    find_caller,
    goes_straight_to_collation,
    is_accelerate_counting,
)
from pydecode.data.clip_plan import ClipPlan
from pydecode.data.clip_sampling import ClipInfo, as_list, clips_of
from pydecode.data.clipping import ClipData, Clipping, count_samples
from pydecode.data.collation import padded
from pydecode.data.encoded_video import DECORD_SAMPLE_RATE, EncodedVideo
from pydecode.data.epochs import Epochs
from pydecode.data.randomness import Key, seeded, subkey
from pydecode.data.released import upgrade_dataset
from pydecode.data.skips import UNREADABLE, FailureStreak, logger
from pydecode.errors import DecodeError, Kind, LimitError, OpenError
from pydecode.source.listing import shown
from pydecode.source.remote.outage import is_outage, is_shortage, patiently
from pydecode.video import VideoReader

Sample = dict[str, Any]
Transform = Callable[[Sample], Any]
Result = TypeVar("Result")

# What is known of a video.
SOUND, UNREACHED, BROKEN = range(3)
# Seeding costs far more than drawing a clip.
CLIPS_PER_SEEDING = 64
# A clip that overruns its video by more stands for "all of it", and is padded only in its batch.
MAX_SILENCE_SECONDS = 60


class LabeledVideos(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> tuple[Any, Mapping[str, Any] | None]: ...


def _checked_reader_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """A misspelt keyword should fail here, not in a worker."""
    known = inspect.signature(VideoReader).parameters.keys() - {"uri", "output"}
    Clipping.take_from(for_reader := dict(options))
    if unknown := sorted(for_reader.keys() - known):
        raise TypeError(f"the dataset got an unexpected keyword argument {unknown[0]!r}")
    # A worker would not know torch's current device.
    return {name: as_context(value) if name == "ctx" else value for name, value in options.items()}


class DatasetBase:
    def __init__(
        self,
        videos: LabeledVideos,
        clip_sampler: Any,
        transform: Transform | None,
        decode_audio: bool,
        decode_video: bool,
        decoder: Any,
        num_frames: int | None,
        seed: int | None,
        reader_options: Mapping[str, Any],
    ) -> None:
        if isinstance(videos, str | os.PathLike):
            raise TypeError(
                f"expected labelled videos; use LabeledVideoPaths.from_path({videos!r})"
            )
        if not len(videos):
            raise ValueError("the dataset has no videos")
        if not callable(clip_sampler) or isinstance(clip_sampler, type):
            raise TypeError(f"clip_sampler must come from make_clip_sampler; not {clip_sampler!r}")
        if not (decode_audio or decode_video):
            raise ValueError("one of decode_audio and decode_video must be true")
        self._labeled_videos, self._transform = videos, transform
        # Samplers count clips, and one is often given to the training and the validation set.
        self._clip_sampler = copy.copy(clip_sampler)
        self._decode_audio, self._decode_video, self._decoder = decode_audio, decode_video, decoder
        self._num_frames = (
            None if num_frames is None else positive_integer("num_frames", num_frames)
        )
        self._reader_options = _checked_reader_options(reader_options)
        self._epochs = Epochs(None if seed is None else operator.index(seed))
        # Through this the workers' skips come back.
        self._states = torch.full([len(videos)], SOUND, dtype=torch.uint8).share_memory_()
        # Only in a spawned worker, whose stack does not show it.
        self._caller: Caller | None = None

    def __getstate__(self) -> dict[str, Any]:
        caller = find_caller()
        return {**vars(self), "_caller": caller if caller.is_loader else None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgrade_dataset(state))
        self._states.share_memory_()

    def _find_caller(self) -> Caller:
        return self._caller or find_caller()

    def _rows(self, batch_size: int | None) -> BatchRows | None:
        """A transform or a subclass might keep a sample, and not expect it to be its batch."""
        is_unseen = self._transform is None and type(self).__module__.startswith("pydecode.")
        is_unseen = is_unseen and goes_straight_to_collation(self)
        return BatchRows(batch_size) if batch_size and is_unseen else None

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch, until the next call. Without any, each iteration is the next epoch."""
        if is_accelerate_counting():
            self._epochs.count_on()
        else:
            self._epochs.choose(natural_number("epoch", epoch))

    @property
    def class_to_idx(self) -> dict[str, int]:
        """The number of each class, where the list or the folders gave names."""
        return getattr(self._labeled_videos, "class_to_idx", {})

    @property
    def skipped(self) -> list[Any]:
        """The videos that this process or its workers have skipped so far, wholly or in part.

        One that could not be reached is listed only until it opens again.
        """
        return [self._labeled_videos[i][0] for i in self._states.nonzero()[:, 0].tolist()]

    def _skip(self, index: int, cause: object) -> None:
        """Raises a shortage, which would cost every video, or just the large ones."""
        if isinstance(cause, Exception) and is_shortage(cause):
            raise cause
        name = shown(self._labeled_videos[index][0])
        # As text, so that a handler that keeps records does not keep the video's frames.
        if isinstance(cause, Exception) and is_outage(cause):
            self._states[index] = max(int(self._states[index]), UNREACHED)
            logger.warning("Cannot reach %s, so skipping it for now: %s", name, str(cause))
        else:
            self._states[index] = BROKEN
            logger.warning("Skipping all or part of %s: %s", name, str(cause))

    def _patiently(self, index: int, work: Callable[[], Result]) -> Result:
        # A server that is gone for good is waited for only once.
        was_unreached = int(self._states[index]) == UNREACHED
        result = patiently(work, not was_unreached)
        if was_unreached:
            self._states[index] = SOUND
        return result

    @property
    def _batch_rate(self) -> int | None:
        """The rate of all sound, if samples must be alike so that they can be batched."""
        if self._num_frames is None or not self._decode_audio:
            return None
        return self._reader_options.get("sample_rate") or DECORD_SAMPLE_RATE

    def _open(self, index: int, with_audio: bool = True) -> EncodedVideo:
        path, options = self._labeled_videos[index][0], self._reader_options
        if self._batch_rate:
            options = {**options, "sample_rate": self._batch_rate}
        try:
            return self._open_path(path, with_audio, options)
        except OpenError as error:
            if error.kind is not Kind.NO_INDEX:
                raise
        return self._open_path(path, with_audio, {**options, "index": "auto"})

    def _open_path(self, path: Any, with_audio: bool, options: Mapping[str, Any]) -> EncodedVideo:
        try:
            return EncodedVideo.from_path(
                path,
                self._decode_audio and with_audio,
                self._decoder,
                decode_video=self._decode_video,
                num_frames=self._num_frames,
                **options,
            )
        except LimitError:
            raise
        except ValueError as error:
            raise ValueError(f"{shown(path)}: {error}") from error

    def _count_clips(self, indices: Sequence[int], has_ranks: bool) -> list[int]:
        """Open these videos. One that does not open has no clips."""

        def duration_of(index: int) -> float | str:
            """Or why the video cannot be opened."""
            try:
                with self._patiently(index, partial(self._open, index, False)) as video:
                    return video.duration
            except UNREADABLE as error:
                # The count is for good, and every rank must arrive at the same one.
                if is_shortage(error) or (is_outage(error) and has_ranks):
                    raise
                return str(error)

        counts, streak = [], FailureStreak()
        with closing(map_together(duration_of, indices, usable_cpus())) as durations:
            for index, duration in zip(indices, durations, strict=True):
                if isinstance(duration, str):
                    self._skip(index, duration)
                    streak.extend(self._labeled_videos[index][0], duration)
                    counts.append(0)
                else:
                    streak.length = 0
                    # Seeded in any case, so that all ranks agree.
                    counts.append(sum(1 for _ in self._clips(index, duration, (index,))))
        return counts

    def _clips(self, index: int, duration: float, key: Key | None) -> Iterator[ClipInfo]:
        clips = clips_of(self._clip_sampler, duration, self._labeled_videos[index][1])
        for number in count():
            with seeded(subkey(key, "clips", number)):
                drawn = list(islice(clips, CLIPS_PER_SEEDING))
            if not drawn:
                return
            yield from drawn

    def _plan(self, video: EncodedVideo, clip: ClipInfo, key: Key | None) -> list[ClipPlan]:
        """One for each of the sample's clips."""
        is_random = callable(self._reader_options.get("format"))
        with seeded(subkey(key, "format") if is_random else None):
            numbers = (field if isinstance(field, list) else repeat(field) for field in clip[2:4])
            parts = zip(as_list(clip[0]), as_list(clip[1]), *numbers, strict=False)
            return [video.plan(*part) for part in parts]

    def _sample(
        self,
        index: int,
        name: str | None,
        clip: ClipInfo,
        plans: Sequence[ClipPlan],
        parts: Sequence[ClipData],
    ) -> Sample:
        """From a decoded part for each plan."""
        needed = "video" if self._decode_video else "audio"
        for plan, part in zip(plans, parts, strict=True):
            if part[needed] is None:
                span = f"from {plan.start:g} to {plan.start + plan.seconds:g} s"
                raise DecodeError(f"there is no {needed} {span}")
        lists = {key: [part[key] for part in parts] for key in parts[0]}
        if rate := self._batch_rate:
            has_audio = parts[0]["audio"] is not None
            lists["audio"] = list(map(partial(_whole_sound, rate), plans, lists["audio"]))
        is_multi = isinstance(clip.clip_start_sec, list)
        # None cannot be collated.
        found = {
            key: values if is_multi else values[0]
            for key, values in lists.items()
            if all(value is not None for value in values)
        }
        return {
            # Accelerate takes a batch's size from its first value.
            needed: found.pop(needed),
            "video_name": name,
            "video_index": index,
            "clip_index": clip.clip_index,
            "aug_index": clip.aug_index,
            **(self._labeled_videos[index][1] or {}),
            **found,
            **({"has_audio": has_audio} if rate else {}),
        }

    def _transformed(self, sample: Sample, key: Key | None) -> Any:
        if self._transform is None:
            return sample
        with seeded(subkey(key, "transform")):
            return self._transform(sample)


def _whole_sound(rate: int, plan: ClipPlan, sound: Any) -> Any:
    """With silence where the video has no sound, or has ended."""
    sound = torch.zeros(0) if sound is None else sound
    is_open_ended = plan.seconds - plan.heard > MAX_SILENCE_SECONDS
    return padded(sound, count_samples(plan.heard if is_open_ended else plan.seconds, rate))
