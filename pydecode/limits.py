"""What an open or a read may cost: by default, and within the `Limits` that a caller sets."""

from __future__ import annotations

from dataclasses import dataclass

from pydecode._base.arguments import positive_integer, positive_number
from pydecode.errors import Kind, MediaError

# Four times 8K.
MAX_PIXELS = 2**27
# Nearly four days at 60 frames a second.
MAX_PACKETS = 20_000_000


@dataclass(frozen=True)
class Allowance:
    """What a file may cost to open. It grows with the file, so that a small one costs little."""

    unit: str
    base: int
    per_byte: int
    ceiling: float = float("inf")

    def most(self, size: int) -> int:
        return int(min(self.base + self.per_byte * size, self.ceiling))

    def refusal(self, size: int) -> MediaError:
        most = self.most(size)
        scope = "" if most == self.ceiling else " for a file of its size"
        return MediaError(f"it has more {self.unit} than the limit of {most:,}{scope}", Kind.LIMIT)


# 8K in any file.
PICTURE_PIXELS = Allowance("pixels", 36_000_000, 256, MAX_PIXELS)
PACKETS = Allowance("packets", 2**16, 1, MAX_PACKETS)
# Packets can share their bytes, as when an edit list repeats a scene.
PACKET_BYTES = Allowance("bytes in its packets", 2**26, 16)
# In all of an MP4's tracks. A file that was cut short still lists what it has lost.
LISTED_PACKETS = Allowance("packets in its tables", 2**21, 1)
# Only a screen that stands still, or silence, comes near these.
DECODED_PIXELS = Allowance("pixels to decode", 2**30, 2**14)
DECODED_SAMPLES = Allowance("samples to decode", 2**26, 2**10)


@dataclass(frozen=True)
class Limits:
    """Bounds for videos that you do not trust. Past one, an open or a read raises `LimitError`.

    Args:
        pixels: The most pixels in one picture, as it is stored or as it is resized.
        frames: The most frames that a video may have, or that one read may take from it.
        result_bytes: The most bytes in the result of one read.
        seconds: The longest that one open, or one read, may take.
    """

    pixels: int | None = None
    frames: int | None = None
    result_bytes: int | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None:
                check = positive_number if name == "seconds" else positive_integer
                object.__setattr__(self, name, check(name, value))

    def check_picture(self, width: int, height: int, file_size: int | None = None) -> None:
        usual = MAX_PIXELS if file_size is None else PICTURE_PIXELS.most(file_size)
        if width * height > (most := min(self.pixels or usual, usual)):
            scope = " for a file of its size" if most == usual < MAX_PIXELS else ""
            cause = f"its {width}x{height} pictures pass the limit of {most:,} pixels{scope}"
            raise MediaError(cause, Kind.LIMIT)

    def probed_pixels(self, file_size: int) -> int:
        """For FFmpeg's own check, which counts the padding of a picture too."""
        return min(PICTURE_PIXELS.most(file_size), 4 * (self.pixels or MAX_PIXELS) + 2**16)

    def check_frames(self, count: int, cause: str = "it has") -> None:
        if self.frames and count > self.frames:
            raise MediaError(f"{cause} more frames than the limit of {self.frames:,}", Kind.LIMIT)

    def check_decoding(self, pixels: int, file_size: int) -> None:
        """Before so many are decoded for an index."""
        if pixels > DECODED_PIXELS.most(file_size):
            raise DECODED_PIXELS.refusal(file_size)

    def check_result(self, size: int) -> None:
        if self.result_bytes and size > self.result_bytes:
            cause = f"a result of {size:,} bytes passes the limit of {self.result_bytes:,}"
            raise MediaError(cause, Kind.LIMIT)


DEFAULT_LIMITS = Limits()


def checked_limits(limits: object) -> Limits:
    if not isinstance(limits, Limits | None):
        raise TypeError(f"limits must be a Limits, not {limits!r}")
    return limits or DEFAULT_LIMITS
