"""A batch of any format and on any device, as a contact sheet for a notebook."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pydecode._base.arguments import as_array
from pydecode._display.contact_sheet import MIN_CELL_WIDTH, draw_sheet

# A notebook stores every picture that it shows.
MAX_TILES = 24
DEPTHS = (1, 3, 4)

# A format's layout, channels, mean and std.
Look = tuple[str, str, Sequence[float], Sequence[float]]


def _on_host(frame: Any) -> NDArray[Any]:
    torch = sys.modules.get("torch")
    is_foreign = torch is not None and getattr(frame, "dtype", None) is torch.bfloat16
    return as_array(frame.float() if is_foreign else frame)


def _guess_look(frames: Sequence[NDArray[Any]]) -> Look:
    """For data that no reader made. Floats outside 0 to 1 are stretched to fit."""
    layout = "HWC" if frames[0].shape[2] in DEPTHS else "CHW"
    if frames[0].dtype.kind != "f":
        return layout, "rgb", [0], [1]
    finite = np.concatenate([frame[np.isfinite(frame)] for frame in frames])
    low, high = float(finite.min(initial=0)), float(finite.max(initial=1))
    return layout, "rgb", [-low / (high - low)], [1 / (high - low)]


def _tile(frame: NDArray[Any], look: Look) -> NDArray[np.uint8]:
    layout, channels, mean, std = look
    frame = frame.transpose(1, 2, 0) if layout == "CHW" else frame
    if frame.dtype != np.uint8:
        white = 1 if frame.dtype.kind == "f" else 65535 if frame.dtype == np.uint16 else 255
        values = frame * np.array(std, np.float32) / white + np.array(mean, np.float32)
        frame = np.rint(np.nan_to_num(values).clip(0, 1) * 255).astype(np.uint8)
    frame = frame[..., ::-1] if channels == "bgr" else frame[..., :3]
    rgb = np.broadcast_to(frame, (*frame.shape[:2], 3))
    image = Image.fromarray(np.ascontiguousarray(rgb))
    image.thumbnail((MIN_CELL_WIDTH * 5 // 4,) * 2)
    return np.asarray(image)


def draw_preview(
    data: Any, numbers: Sequence[int], times: Sequence[float], look: Look | None
) -> bytes | None:
    """A PNG file; or None, if `data` holds no pictures."""
    shape, count = tuple(getattr(data, "shape", ())), len(numbers)
    if len(shape) != 4 or shape[0] != count or 0 in shape or {*shape[1::2]}.isdisjoint(DEPTHS):
        return None
    places = np.linspace(0, count - 1, min(count, MAX_TILES)).round().astype(int).tolist()
    # A reader's frames are fetched one at a time, since each may be large.
    frames: Iterable[NDArray[Any]] = (_on_host(data[place]) for place in places)
    if look is None:
        frames = list(frames)
        look = _guess_look(frames)
    tiles = np.stack([_tile(frame, look) for frame in frames])
    height, width = shape[2:] if look[0] == "CHW" else shape[1:3]
    title = f"{count:,} frame{'s' * (count != 1)}"
    title = f"{len(places)} of {title}" if len(places) < count else title
    facts = f"{width}x{height}, {str(data.dtype).removeprefix('torch.')}"
    captions = [numbers[place] for place in places], [times[place] for place in places]
    file = io.BytesIO()
    draw_sheet(title, facts, tiles, *captions).save(file, "PNG")
    return file.getvalue()
