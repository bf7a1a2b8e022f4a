"""torchcodec's decoders, transforms and samplers, as a face over pydecode. It needs torch."""

from pydecode.torchcodec.audio_decoder import AudioDecoder
from pydecode.torchcodec.container import get_container_metadata
from pydecode.torchcodec.cuda import CpuFallbackStatus, set_cuda_backend
from pydecode.torchcodec.frames import AudioSamples, Frame, FrameBatch
from pydecode.torchcodec.metadata import (
    AudioStreamMetadata,
    ContainerMetadata,
    StreamMetadata,
    VideoStreamMetadata,
)
from pydecode.torchcodec.samplers import (
    clips_at_random_indices,
    clips_at_random_timestamps,
    clips_at_regular_indices,
    clips_at_regular_timestamps,
)
from pydecode.torchcodec.transforms import CenterCrop, DecoderTransform, RandomCrop, Resize
from pydecode.torchcodec.video_decoder import VideoDecoder

__all__ = [
    "AudioDecoder",
    "AudioSamples",
    "AudioStreamMetadata",
    "CenterCrop",
    "ContainerMetadata",
    "CpuFallbackStatus",
    "DecoderTransform",
    "Frame",
    "FrameBatch",
    "RandomCrop",
    "Resize",
    "StreamMetadata",
    "VideoDecoder",
    "VideoStreamMetadata",
    "clips_at_random_indices",
    "clips_at_random_timestamps",
    "clips_at_regular_indices",
    "clips_at_regular_timestamps",
    "get_container_metadata",
    "set_cuda_backend",
]
