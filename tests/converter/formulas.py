"""What the kernel should compute, in float64, from the standards' formulas."""

import numpy as np

from tests.corpus import ffmpeg, quote

# From BT.601, BT.709 and BT.2020: the shares of red and blue in luma.
SHARES = {"bt470bg": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020nc": (0.2627, 0.0593)}
CHROMA_STEPS = {"420": (2, 2), "422": (1, 2), "444": (1, 1), "410": (4, 4), "440": (2, 1)}


def depth_of(pixel_format):
    return int(pixel_format.partition("p")[2].removesuffix("le") or 8)


def plane_shapes(pixel_format, width, height):
    down, across = CHROMA_STEPS[pixel_format.lstrip("yuvj")[:3]]
    return [(height, width), *[(-(-height // down), -(-width // across))] * 2]


def decode_planes(path, pixel_format, width, height):
    """The first picture's Y, U and V as the ffmpeg program decodes it, with chroma repeated."""
    data = ffmpeg(f"-noautorotate -flags unaligned -i {quote(path)} -frames:v 1 -f rawvideo", None)
    samples = np.frombuffer(data, "<u2" if depth_of(pixel_format) > 8 else "u1")
    shapes = plane_shapes(pixel_format, width, height)
    down, across = CHROMA_STEPS[pixel_format.lstrip("yuvj")[:3]]
    luma, *chroma = np.split(samples, np.cumsum([np.prod(shape) for shape in shapes[:2]]))
    chroma = [plane.reshape(shapes[1]).repeat(down, 0).repeat(across, 1) for plane in chroma]
    planes = [luma.reshape(height, width), *(plane[:height, :width] for plane in chroma)]
    return np.stack(planes, axis=-1).astype(np.float64)


def to_rgb(planes, depth, matrix, full_range):
    """From 0 to 1 for colours that exist; others are not clipped."""
    y, cb, cr = np.moveaxis(planes, -1, 0)
    if full_range:
        top, middle = 2**depth - 1, 2 ** (depth - 1)
        y, cb, cr = y / top, (cb - middle) / top, (cr - middle) / top
    else:
        y, cb, cr = (plane / 2 ** (depth - 8) for plane in (y, cb, cr))
        y, cb, cr = (y - 16) / 219, (cb - 128) / 224, (cr - 128) / 224
    kr, kb = SHARES[matrix]
    red, blue = y + 2 * (1 - kr) * cr, y + 2 * (1 - kb) * cb
    return np.stack([red, (y - kr * red - kb * blue) / (1 - kr - kb), blue], axis=-1)


def _weights(length, resized, interpolation):
    """A dense matrix, from source positions to resized ones."""
    source, target = np.arange(length), np.arange(resized)[:, None]
    scale = length / resized
    x = np.abs(source + 0.5 - (target + 0.5) * scale) / max(scale, 1)
    if interpolation == "nearest":
        weights = source == (2 * target + 1) * length // (2 * resized)
    elif interpolation == "area":
        overlap = np.minimum(source + 1, (target + 1) * scale) - np.maximum(source, target * scale)
        weights = overlap.clip(0)
    elif interpolation == "bilinear":
        weights = (1 - x).clip(0)
    else:
        inner, outer = 1.5 * x**3 - 2.5 * x**2 + 1, -0.5 * x**3 + 2.5 * x**2 - 4 * x + 2
        weights = np.select([x <= 1, x < 2], [inner, outer])
    return weights / weights.sum(axis=1, keepdims=True)


def resize(image, height, width, interpolation="bilinear"):
    down = _weights(image.shape[0], height, interpolation)
    across = _weights(image.shape[1], width, interpolation)
    return np.einsum("ay,yxc,bx->abc", down, image, across, optimize=True)
