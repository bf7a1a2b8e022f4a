"""vLLM's video loaders, decoding through pydecode. None is used until it is chosen by name."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydecode._decord.indices import frame_list
from pydecode.errors import Kind, LostFrameError, OpenError
from pydecode.format import FrameFormat
from pydecode.header import probe
from pydecode.limits import Limits
from pydecode.sampling import frames_at

NAME = "pydecode"
# These are other decoders, and no ways to sample.
DECODERS = ("opencv", "pynvvideocodec")


@contextmanager
def _blaming_the_upload() -> Iterator[None]:
    """vLLM takes a ValueError for a bad request, and other errors for its own failures."""
    try:
        yield
    except (OpenError, LostFrameError) as error:
        if isinstance(error, ValueError) or error.kind is Kind.SHORTAGE:
            raise
        raise ValueError(str(error)) from error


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
    max_pixels: int | None = None,
    multiple_of: int = 1,
    tolerance: float = 0,
    seconds: float | None = None,
    **sampling: Any,
) -> tuple[Any, dict[str, Any]]:
    """Up to `device`, the options are vLLM's for torchcodec. `backend` plays no part."""
    from vllm import envs
    from vllm.multimodal import video_decoders as vllm

    from pydecode.torchcodec.video_decoder import VideoDecoder, core_of

    if frame_recovery:
        raise ValueError(f"frame_recovery is not supported by the {NAME} loader")
    budget = FrameFormat(max_pixels=max_pixels, multiple_of=multiple_of, interpolation="bicubic")
    limits = Limits(pixels=max(envs.VLLM_MAX_IMAGE_PIXELS, 0) or None, seconds=seconds)
    options: dict[str, Any] = {"seek_mode": seek_mode, "device": device, "limits": limits}
    with _blaming_the_upload():
        header = probe(data, limits=limits)
        vllm.check_frame_pixel_limit(header.width or 0, header.height or 0)
        decoder = VideoDecoder(data, num_ffmpeg_threads=num_ffmpeg_threads, **options)
        (video, settings), found = core_of(decoder), decoder.metadata
    with video, _blaming_the_upload():
        source = vllm.VideoSourceMetadata(len(decoder), found.average_fps, found.duration_seconds)
        source = cls._prepare_source(source)
        target = vllm.VideoTargetMetadata(num_frames, fps, max_duration)
        chosen = cls.compute_frames_index_to_sample(source=source, target=target, **sampling)
        indices = frame_list(list(chosen), len(video))
        settings = video.reformat(settings, budget if budget.resizers else None)
        vllm.charge_sampled_frames(len(indices), *settings.conversion.shape[1::-1])
        with video.timed():
            if tolerance:
                indices = frames_at(video, video.index.times[indices], tolerance).tolist()
            frames = video.read(indices, settings, "torch")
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
