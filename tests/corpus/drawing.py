"""The pictures in every video: a panning texture, a moving square and a frame counter."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

SIZE = (192, 144)
FRAMES = 100
COUNTER_BITS = 10


@cache
def pictures(size: tuple[int, int], count: int, first: int) -> bytes:
    """Return `count` RGB frames, numbered from `first`."""
    width, height = size
    y, x = np.mgrid[:height, :width].astype(np.float32)
    cell = np.arange(width) * COUNTER_BITS // width
    band, side = height // 8, height // 5
    frames = np.empty((count, height, width, 3), np.uint8)
    for number, frame in enumerate(frames, first):
        u, v = x + 2 * number, y + number
        weave = 24 * np.sin(u / 2.3) * np.sin(v / 2.9)
        frame[..., 0] = 128 + 76 * np.sin(u / 19) + weave
        frame[..., 1] = 128 + 76 * np.sin(v / 13 + u / 47) + weave
        frame[..., 2] = 128 + 76 * np.cos((u - v) / 29) + weave
        left = 5 * number % (width - side)
        top = 2 * band + 3 * number % (height - 2 * band - side)
        frame[top : top + side, left : left + side] = (215, 50, 40)
        bits = (number >> (COUNTER_BITS - 1 - cell) & 1)[:, None]
        frame[:band] = np.where(bits, 230, 25)
        frame[band : 2 * band] = np.where(bits, 25, 230)
    return frames.tobytes()


def read_counter(frame: Pixels) -> int | None:
    """Return the number on an upright frame, or None if it is unreadable.

    The top eighth holds the bits, highest first, and the next eighth their inverse.
    """
    height, width = frame.shape[:2]
    number = 0
    for bit in range(COUNTER_BITS):
        x = (2 * bit + 1) * width // (2 * COUNTER_BITS)
        upper, lower = (
            float(frame[y - 2 : y + 2, x - 2 : x + 2].mean())
            for y in (height // 16, 3 * height // 16)
        )
        if abs(upper - lower) < 100:
            return None
        number = 2 * number + (upper > lower)
    return number
