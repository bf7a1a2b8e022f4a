"""Building a dataset straight from a list file or a folder, under pytorchvideo's names."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from torch.utils.data import RandomSampler

from pydecode.data.base import Transform
from pydecode.data.iterable_dataset import EncodedVideoDataset, LabeledVideoDataset
from pydecode.data.labeled_video_paths import AnyPath, LabeledVideoPaths


def labeled_video_dataset(
    data_path: AnyPath,
    clip_sampler: Any,
    video_sampler: Callable[..., Any] = RandomSampler,
    transform: Transform | None = None,
    video_path_prefix: AnyPath = "",
    decode_audio: bool = True,
    decoder: Any = "pyav",
    *,
    classes: Iterable[str] | None = None,
    **options: Any,
) -> LabeledVideoDataset:
    """`data_path` and `classes` go to `LabeledVideoPaths.from_path`; `options` to the dataset."""
    paths = LabeledVideoPaths.from_path(data_path, classes=classes)
    paths.path_prefix = video_path_prefix
    return LabeledVideoDataset(
        paths, clip_sampler, video_sampler, transform, decode_audio, decoder=decoder, **options
    )


def labeled_encoded_video_dataset(
    data_path: AnyPath,
    clip_sampler: Any,
    video_sampler: Callable[..., Any] = RandomSampler,
    transform: Transform | None = None,
    video_path_prefix: AnyPath = "",
    decode_audio: bool = True,
    decoder: Any = "pyav",
    *,
    classes: Iterable[str] | None = None,
    **options: Any,
) -> EncodedVideoDataset:
    """`labeled_video_dataset`, for the class of the earlier name."""
    paths = LabeledVideoPaths.from_path(data_path, classes=classes)
    paths.path_prefix = video_path_prefix
    return EncodedVideoDataset(
        paths, clip_sampler, video_sampler, transform, decode_audio, decoder, **options
    )


# Their lists are recognised by their content and their names.
Kinetics = Ucf101 = labeled_video_dataset
