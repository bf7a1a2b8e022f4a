"""torchcodec and PyNvVideoCodec on the GPU, each in every setting that may be its fastest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from .kit import require

# Gives a video's frames as a tensor of (frames, height, width, 3).
Read = Callable[[Sequence[int]], Any]
Opener = Callable[[Path, int], Read]


def _torchcodec(seek_mode: str, path: Path, device: int) -> Read:
    from torchcodec.decoders import VideoDecoder

    decoder = VideoDecoder(
        path, device=f"cuda:{device}", dimension_order="NHWC", seek_mode=seek_mode
    )

    def read(frames: Sequence[int]) -> Any:
        batch = decoder.get_frames_at(list(frames)).data
        require(not decoder.cpu_fallback, "torchcodec to use NVDEC")
        return batch

    return read


def _pynvvideocodec(path: Path, device: int) -> Read:
    import PyNvVideoCodec  # type: ignore[import-not-found]
    import torch

    rgb = PyNvVideoCodec.OutputColorType.RGB
    decoder = PyNvVideoCodec.SimpleDecoder(str(path), device, output_color_type=rgb)
    return lambda frames: torch.stack(
        [torch.from_dlpack(each) for each in decoder.get_batch_frames_by_index(list(frames))]
    )


PEERS: dict[str, dict[str, Opener]] = {
    "torchcodec": {mode: partial(_torchcodec, mode) for mode in ("exact", "approximate")},
    "PyNvVideoCodec": {"simple": _pynvvideocodec},
}
