"""Datasets for training with PyTorch, with pytorchvideo's interface."""

from pydecode.data.clip_dataset import ClipDataset
from pydecode.data.clip_sampling import (
    ClipInfo,
    ClipSampler,
    ConstantClipsPerVideoSampler,
    RandomClipSampler,
    RandomMultiClipSampler,
    UniformClipSampler,
    make_clip_sampler,
)
from pydecode.data.encoded_video import EncodedVideo
from pydecode.data.factories import (
    Kinetics,
    Ucf101,
    labeled_encoded_video_dataset,
    labeled_video_dataset,
)
from pydecode.data.formats import ClipView, RandomResizedCrop, SpatialViews
from pydecode.data.iterable_dataset import EncodedVideoDataset, LabeledVideoDataset
from pydecode.data.labeled_video_paths import LabeledVideoPaths
from pydecode.data.segment import Segment

__all__ = [
    "ClipDataset",
    "ClipInfo",
    "ClipSampler",
    "ClipView",
    "ConstantClipsPerVideoSampler",
    "EncodedVideo",
    "EncodedVideoDataset",
    "Kinetics",
    "LabeledVideoDataset",
    "LabeledVideoPaths",
    "RandomClipSampler",
    "RandomMultiClipSampler",
    "RandomResizedCrop",
    "Segment",
    "SpatialViews",
    "Ucf101",
    "UniformClipSampler",
    "labeled_encoded_video_dataset",
    "labeled_video_dataset",
    "make_clip_sampler",
]
