"""What the datasets share: opening videos, making samples, the epoch, and skipped videos."""

from __future__ import annotations

import copy
import inspect
import operator
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count, islice, repeat
from typing import Any, Protocol

import torch

from pydecode._base.arguments import natural_number, positive_integer
from pydecode.context import as_context
from pydecode.data.clip_sampling import ClipInfo, as_list, clips_of
from pydecode.data.clipping import Clip, Clipping, Plan
from pydecode.data.encoded_video import EncodedVideo
from pydecode.data.frame_folder import FrameFolder
from pydecode.data.randomness import Key, seeded, subkey
from pydecode.data.skips import logger
from pydecode.errors import DecodeError, DECORDLimitReachedError, Kind, OpenError, OutOfMemoryError
from pydecode.source.listing import shown
from pydecode.source.remote.outage import is_outage, is_shortage, patiently
from pydecode.video import VideoReader

Sample = dict[str, Any]
Transform = Callable[[Sample], Any]
Video = EncodedVideo | FrameFolder

# What may concern just one video; see `_skip`. Anything else, such as a missing GPU, stops the run.
UNREADABLE = OpenError, DecodeError, OutOfMemoryError, DECORDLimitReachedError
# What is known of a video.
SOUND, UNREACHED, BROKEN = range(3)
NO_EPOCH = -1
# Seeding costs far more than drawing a clip.
CLIPS_PER_SEEDING = 64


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
        self._seed = None if seed is None else operator.index(seed)
        self._reader_options = _checked_reader_options(reader_options)
        self._epoch = torch.tensor(NO_EPOCH)
        self._states = torch.full([len(videos)], SOUND, dtype=torch.uint8)
        self._share()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._share()

    def _share(self) -> None:
        """Through these the epoch reaches persistent workers, and their skips come back."""
        self._epoch.share_memory_()
        self._states.share_memory_()

    def set_epoch(self, epoch: int) -> None:
        """Call before each epoch, for new random choices under a seed or across ranks."""
        self._epoch.fill_(natural_number("epoch", epoch))

    @property
    def skipped(self) -> list[Any]:
        """The videos that this process or its workers have skipped so far, wholly or in part.

        One that could not be reached is listed only until it opens again.
        """
        return [self._labeled_videos[i][0] for i in self._states.nonzero()[:, 0].tolist()]

    def _epoch_key(self) -> Key | None:
        return None if self._seed is None else (self._seed, max(int(self._epoch), 0))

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
            logger.warning("Skipping in %s: %s", name, str(cause))

    def _open(self, index: int, with_audio: bool = True) -> Video:
        # A server that is gone for good is waited for only once.
        was_unreached = int(self._states[index]) == UNREACHED
        video = patiently(partial(self._open_once, index, with_audio), not was_unreached)
        if was_unreached:
            self._states[index] = SOUND
        return video

    def _open_once(self, index: int, with_audio: bool) -> Video:
        path, options = self._labeled_videos[index][0], self._reader_options
        try:
            return self._open_path(path, with_audio, options)
        except OpenError as error:
            if error.kind is not Kind.NO_INDEX:
                raise
        return self._open_path(path, with_audio, {**options, "index": "auto"})

    def _open_path(self, path: Any, with_audio: bool, options: Mapping[str, Any]) -> Video:
        try:
            if isinstance(path, str | os.PathLike) and os.path.isdir(path):
                return FrameFolder(os.fspath(path), self._num_frames, **options)
            return EncodedVideo.from_path(
                path,
                self._decode_audio and with_audio,
                self._decoder,
                decode_video=self._decode_video,
                num_frames=self._num_frames,
                **options,
            )
        except ValueError as error:
            raise ValueError(f"{shown(path)}: {error}") from error

    def _clips(self, index: int, duration: float, key: Key | None) -> Iterator[ClipInfo]:
        clips = clips_of(self._clip_sampler, duration, self._labeled_videos[index][1])
        for number in count():
            with seeded(subkey(key, "clips", number)):
                drawn = list(islice(clips, CLIPS_PER_SEEDING))
            if not drawn:
                return
            yield from drawn

    def _plan(self, video: Video, clip: ClipInfo, key: Key | None) -> list[Plan]:
        """One for each of the sample's clips."""
        is_random = callable(self._reader_options.get("format"))
        with seeded(subkey(key, "format") if is_random else None):
            numbers = (field if isinstance(field, list) else repeat(field) for field in clip[2:4])
            parts = zip(as_list(clip[0]), as_list(clip[1]), *numbers, strict=False)
            return [video.plan(*part) for part in parts]

    def _decode(
        self,
        video: Video,
        clip: ClipInfo,
        plans: Sequence[Plan],
        ready: Sequence[Callable[[], Clip]] | None = None,
    ) -> Clip:
        """`ready` has the sample's clips, if a pass for several has read them."""

        def read() -> list[Clip]:
            return [finish() for finish in ready or video.read(plans, video.allocate(plans))]

        return self._join(clip, patiently(read))

    def _join(self, clip: ClipInfo, parts: Sequence[Clip]) -> Clip:
        needed = "video" if self._decode_video else "audio"
        for start, end, part in zip(as_list(clip[0]), as_list(clip[1]), parts, strict=True):
            if part[needed] is None:
                raise DecodeError(f"there is no {needed} from {float(start):g} to {float(end):g} s")
        if not isinstance(clip.clip_start_sec, list):
            return parts[0]
        lists = {name: [part[name] for part in parts] for name in parts[0]}
        return {name: None if any(t is None for t in ts) else ts for name, ts in lists.items()}

    def _sample(self, index: int, video: Video, clip: ClipInfo, decoded: Clip) -> Sample:
        sample = {
            "video": decoded["video"],
            "video_name": video.name,
            "video_index": index,
            "clip_index": clip.clip_index,
            "aug_index": clip.aug_index,
            **(self._labeled_videos[index][1] or {}),
        }
        for name in ("audio", "frame_indices", "frame_times"):
            if decoded.get(name) is not None:
                sample[name] = decoded[name]
        if not self._decode_video:
            del sample["video"]  # None cannot be collated.
        return sample

    def _transformed(self, sample: Sample, key: Key | None) -> Any:
        if self._transform is None:
            return sample
        with seeded(subkey(key, "transform")):
            return self._transform(sample)
