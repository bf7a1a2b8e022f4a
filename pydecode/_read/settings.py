"""How to read. Each read of a video may have its own settings."""

from __future__ import annotations

from dataclasses import dataclass

from pydecode.context import GPU, DECORDContext
from pydecode.format import Conversion, FrameFormat

ON_ERROR = ("raise", "repeat", "black")


@dataclass(frozen=True)
class Settings:
    ctx: DECORDContext
    format: FrameFormat
    # The height and width that hold for any format without a size of its own; below 1 for none.
    size: tuple[int, int]
    # What those two come to for this video.
    conversion: Conversion
    num_threads: int
    on_error: str
    # The most distinct frames of the video that may be substituted.
    max_substitutes: float

    def __post_init__(self) -> None:
        if self.ctx.device_type == GPU and self.format.converter == "swscale":
            raise ValueError('converter="swscale" runs on the CPU alone; leave it out on a GPU')
