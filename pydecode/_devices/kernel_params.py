"""A conversion worked out for one kind of source picture: the kernel's tables and matrix."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydecode._base.colour import Tags
from pydecode._devices.tone_curves import ICTCP, Tones, lms_from_ictcp, make_tones
from pydecode._ext.converting.filters import filter_table
from pydecode.format import Conversion

# The shares of red and blue in luma, by the matrix's number in H.273. Like swscale, take all
# others, and untagged streams, for BT.601.
BT601 = (0.299, 0.114)
LUMA_SHARES = {
    1: (0.2126, 0.0722),
    4: (0.30, 0.11),
    7: (0.212, 0.087),
    9: (0.2627, 0.0593),
    10: (0.2627, 0.0593),
}


class PictureFormat(NamedTuple):
    """A picture as it was decoded."""

    width: int
    height: int
    # The second and third planes have a sample for every `1 << shift` pixels.
    chroma_shift_x: int
    chroma_shift_y: int
    # 1 for gray, else 3.
    components: int
    rgb: bool
    depth: int
    # How many bits a sample is moved up within its word.
    shift: int
    color_space: int
    full_range: bool
    # H.273's numbers; 0 where the decoder does not tell them.
    transfer: int = 0
    primaries: int = 0
    # The `Field` from which the frame is built; 0 for both.
    field: int = 0


# The fields of a `kernel_filter`.
Filter = tuple[int, ...]
WEIGHT_BITS = 14


class KernelParams(NamedTuple):
    """The fields after `tables` are those of a `kernel_job`."""

    # Owns the memory at the addresses below.
    tables: Any
    across: list[Filter]
    down: list[Filter]
    components: int
    middle: int
    down_shift: int
    matrix: list[list[float]]
    gain: list[float]
    bias: list[float]
    # The address of the tones' curves, or 0.
    curves: int
    tones: Tones | None


def _levels(source: PictureFormat) -> NDArray[np.float64]:
    """From samples and 1 to luma from 0 to 1 and chroma from -0.5 to 0.5; or to RGB."""
    top, step = 2**source.depth - 1, 2 ** (source.depth - 8)
    if source.rgb:
        return np.eye(3, 4) / top
    black, spans = (0, [top] * 3) if source.full_range else (16, step * np.array([219, 224, 224]))
    levels = np.eye(3, 4)
    levels[:, 3] = -step * np.array([black, 128, 128])
    levels[source.components :] = 0
    return levels / np.array(spans)[:, None]


@lru_cache
def _matrix(source: PictureFormat, channels: str, hdr: Tags | None, bits: int) -> list[list[float]]:
    """From the kernel's three sums and 1 to each channel; or to HDR's own three.

    A sum counts from the middle sample, and has so many `bits` before it is weighed across.
    """
    if hdr:
        source, channels = source._replace(color_space=hdr.matrix), "rgb"
    red, blue = BT601 if source.rgb else LUMA_SHARES.get(source.color_space, BT601)
    green = 1 - red - blue
    if channels == "gray":
        mix = np.array([[red, green, blue] if source.rgb else [1.0, 0, 0]])
    elif source.rgb:
        mix = np.eye(3)
    elif hdr and hdr.matrix == ICTCP:
        mix = lms_from_ictcp(hdr.transfer)
    else:
        r, b = np.array([1, 0, 2 * (1 - red)]), np.array([1, 2 * (1 - blue), 0])
        mix = np.array([r, [1, -blue * b[1] / green, -red * r[2] / green], b])
    matrix = (mix[::-1] if channels == "bgr" else mix) @ _levels(source)
    matrix[:, 3] += matrix[:, :3].sum(axis=1) * 2 ** (source.depth - 1)
    matrix[:, :3] /= 2 ** (WEIGHT_BITS + bits - source.depth)
    return list(matrix.tolist())


def _region(conversion: Conversion, source: PictureFormat) -> tuple[int, int, int, int]:
    size = source.height, source.width
    return conversion.region_in(*size[:: -1 if conversion.orientation.transpose else 1])


def _filters(
    conversion: Conversion, source: PictureFormat
) -> list[tuple[bytearray, int, int, int, int]]:
    """Across for luma and chroma, then down for both."""
    turn, left, top = conversion.orientation, conversion.left, conversion.top
    y, x, tall, wide = _region(conversion, source)
    columns = range(left, left + conversion.width)[:: -1 if conversion.flip else 1]
    rows = range(top, top + conversion.height)
    axes = [
        (range(x, x + wide), conversion.resized_width, columns, turn.mirror_x),
        (range(y, y + tall), conversion.resized_height, rows, turn.mirror_y),
    ]
    across, down = axes[::-1] if turn.transpose else axes
    method = conversion.interpolation
    shift_x, shift_y = source.chroma_shift_x, source.chroma_shift_y
    return [
        *(filter_table(method, source.width, *across, by, 0, 2) for by in (0, shift_x)),
        *(filter_table(method, source.height, *down, by, source.field, 1) for by in (0, shift_y)),
    ]


def _hdr_tags(conversion: Conversion, source: PictureFormat) -> Tags | None:
    """The picture's, if it is to be tone-mapped."""
    if conversion.tone_map is None:
        return None
    tags = conversion.tone_map.of_picture(source.transfer, source.primaries, source.color_space)
    return tags if tags.is_hdr else None


def make_kernel_params(
    conversion: Conversion,
    source: PictureFormat,
    place: Callable[[bytes], tuple[Any, int]],
) -> KernelParams:
    """`place` puts the tables on the device, and returns their owner and their address."""
    tables, hdr = _filters(conversion, source), _hdr_tags(conversion, source)
    tones = make_tones(hdr, conversion.channels) if hdr else None
    curves = tones.curves.tobytes() if tones else b""
    owner, address = place(b"".join([*(table[0] for table in tables), curves]))
    filters = []
    for table, *fields in tables:
        filters.append((address, *fields))
        address += len(table)
    if conversion.dtype.startswith("float"):
        gain = [1 / std for std in conversion.std]
        bias = [-mean / std for mean, std in zip(conversion.mean, conversion.std, strict=True)]
    else:
        # The kernel rounds down.
        gain, bias = [float(np.iinfo(conversion.dtype).max)] * 3, [0.5] * 3
    is_deep_gray = source.components == 1 and source.depth > 8 and not hdr
    if is_deep_gray and conversion.channels == "gray" and conversion.dtype != "uint8":
        source = source._replace(full_range=True)  # Such codes are measurements.
    # Bicubic weights overshoot, which takes a bit; but without a resize every code is kept.
    resized = conversion.resized_height, conversion.resized_width
    is_resized = resized != _region(conversion, source)[2:]
    bits = 15 if conversion.interpolation == "bicubic" and is_resized else 16
    matrix = _matrix(source._replace(width=0, height=0), conversion.channels, hdr, bits)
    components = 3 if any(row[1] or row[2] for row in matrix) else 1
    stored_bits = source.depth + source.shift
    sums = components, 1 << (stored_bits - 1), WEIGHT_BITS + stored_bits - bits
    curves_at = address if tones else 0
    return KernelParams(
        owner, filters[:2], filters[2:], *sums, matrix, gain, bias, curves_at, tones
    )
