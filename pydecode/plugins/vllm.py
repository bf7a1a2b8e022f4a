"""vLLM's video loaders, decoding through pydecode. None is used until it is chosen by name."""

from __future__ import annotations

import logging
from typing import Any

NAME = "pydecode"
# These are other decoders, and no ways to sample.
DECODERS = ("opencv", "pynvvideocodec")


def _load_bytes(
    cls: Any,
    /,
    data: bytes,
    num_frames: int = -1,
    fps: float = -1,
    max_duration: float = 300,
    frame_recovery: bool = False,
    *,
    backend: str = NAME,
    num_ffmpeg_threads: int = 0,
    seek_mode: str = "exact",
    device: str = "cpu",
    **sampling: Any,
) -> tuple[Any, dict[str, Any]]:
    """The options are those of vLLM's torchcodec backend. `backend` plays no part."""
    from vllm.multimodal import video_decoders as vllm

    from pydecode.torchcodec import VideoDecoder

    if frame_recovery:
        raise ValueError(f"frame_recovery is not supported by the {NAME} loader")
    options: dict[str, Any] = {"seek_mode": seek_mode, "device": device, "dimension_order": "NHWC"}
    decoder = VideoDecoder(data, num_ffmpeg_threads=num_ffmpeg_threads, **options)
    found = decoder.metadata
    vllm.check_frame_pixel_limit(found.width, found.height)
    source = vllm.VideoSourceMetadata(len(decoder), found.average_fps, found.duration_seconds)
    source = cls._prepare_source(source)
    target = vllm.VideoTargetMetadata(num_frames, fps, max_duration)
    indices = list(cls.compute_frames_index_to_sample(source=source, target=target, **sampling))
    vllm.charge_sampled_frames(len(indices), found.width, found.height)
    frames = decoder.get_frames_at(indices).data
    metadata = cls.create_hf_metadata(source, indices, NAME + cls._sampling_suffix)
    return frames if frames.is_cuda else frames.numpy(), metadata


def register() -> None:
    """Add "pydecode", which samples evenly; and "pydecode_NAME" for each model's own loader."""
    try:
        from vllm.multimodal.video import VIDEO_LOADER_REGISTRY, VideoBackend
        from vllm.multimodal.video_decoders import charge_sampled_frames  # noqa: F401
    except ImportError as error:
        # Every vLLM in this environment calls this, whether or not its user wants pydecode.
        logging.getLogger(__name__).info("This vLLM is too old for pydecode's loader: %s", error)
        return
    even = type("PydecodeVideoBackend", (VideoBackend,), {"load_bytes": classmethod(_load_bytes)})
    for name, loader in list(VIDEO_LOADER_REGISTRY.name2class.items()):
        if name not in DECODERS and not name.startswith(NAME) and issubclass(loader, VideoBackend):
            # Its own `load_bytes` runs first, with its defaults, and then reaches ours.
            own = type(f"Pydecode{loader.__name__}", (loader, even), {})
            VIDEO_LOADER_REGISTRY.register(f"{NAME}_{name}")(own)
    VIDEO_LOADER_REGISTRY.register(NAME)(even)
