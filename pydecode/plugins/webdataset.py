"""A handler for WebDataset's `decode`."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

from pydecode.sampling import Sampling
from pydecode.source.listing import has_video_extension
from pydecode.video import VideoReader


class VideoHandler:
    """Turns a sample's videos into readers, and declines its other parts.

    Given any of `sample`'s arguments, such as `count=16`, it gives that batch of frames instead.
    Other keywords go to `VideoReader`.
    """

    def __init__(self, **options: Any) -> None:
        names = {field.name for field in fields(Sampling)} & options.keys()
        self.sampling, self.options = {name: options.pop(name) for name in names}, options
        Sampling(**self.sampling)

    def __call__(self, key: str, data: bytes) -> Any:
        # A GIF or an APNG is for the image handlers.
        if not has_video_extension(f".{key}") or key.lower().endswith(("gif", "apng")):
            return None
        reader = VideoReader(data, **self.options)
        if not self.sampling:
            return reader
        with reader:
            return reader.sample(**self.sampling).data
