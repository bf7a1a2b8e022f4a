"""A position in a video, with the properties that OpenCV gives a file."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode._base.lazy import lazy
from pydecode._base.resources import usable_cpus
from pydecode._ext.demuxing.header import usual_codec_tag
from pydecode._read.settings import Settings
from pydecode._read.video import Video
from pydecode.context import cpu
from pydecode.errors import Kind, PydecodeError
from pydecode.opencv import constants as cv
from pydecode.opencv.conversion import BGR, plan_bgr
from pydecode.sampling import ROUNDING, on_screen
from pydecode.source.opening import Source

logger = logging.getLogger("pydecode.opencv")


class FileCapture:
    """Only `retrieve` decodes, so a frame that is grabbed and passed over costs nothing."""

    def __init__(self, open_source: Callable[[], Source], num_threads: int) -> None:
        self.open_source, self.num_threads, self.is_upright = open_source, num_threads, True
        # The frame that `grab` takes next, and the one that `retrieve` gives.
        self.position = 0
        self.grabbed: int | None = None
        self._open("auto")

    def _open(self, scan: str) -> None:
        self.video = video = Video.open(self.open_source(), scan=scan)
        self.count, self.stream = len(video), video.index.stream
        self.settings = self._prepare()

    def _prepare(self) -> Settings:
        settings = self.video.prepare(cpu(), BGR, num_threads=self.num_threads, on_error="repeat")
        return replace(settings, conversion=plan_bgr(self.stream, self.is_upright))

    def grab(self) -> bool:
        with self.video.cursor_lock:
            frame = self.position
            if frame >= self.count:
                self.grabbed = None
                return False
            self.grabbed, self.position = frame, frame + 1
        return True

    def retrieve(self, image: Any) -> NDArray[np.uint8] | None:
        """Into `image`, if that fits."""
        if (frame := self.grabbed) is None:
            return None
        fits = (
            isinstance(image, np.ndarray)
            and (image.shape, image.dtype) == (self.settings.conversion.shape, np.uint8)
            and image.flags.writeable
        )
        out = image[None] if fits and image.flags.c_contiguous else None
        substituted = self.video.substituted
        known = len(substituted)
        try:
            pixels = self.video.read((frame,), self.settings, "native", out, True)
        except PydecodeError as error:
            if error.kind is not Kind.MISLISTED:
                raise
            self._renumber()
            return self.retrieve(image)
        if len(substituted) > known and frame - 1 not in substituted:
            logger.warning(
                "Frame %d of %s is lost to damage. The nearest intact frame stands in for it, and"
                " for any lost frames that follow it.",
                frame,
                self.video.name,
            )
        if fits and out is None:
            image[...] = pixels
        return image if fits else np.asarray(pixels)

    def read(self, image: Any) -> NDArray[np.uint8] | None:
        """After a failure, the next call tries the same frame."""
        with self.video.cursor_lock:
            before = self.position, self.grabbed
            try:
                return self.retrieve(image) if self.grab() else None
            except BaseException:
                self.position, self.grabbed = before
                raise

    def _renumber(self) -> None:
        """A scan has shown that the quick index was wrong. A `VideoReader` has to give up here."""
        mislisted = self.video
        self._open("full")
        mislisted.close()
        vars(self).pop("has_constant_rate", None)
        if self.position > self.count:
            self.position, self.grabbed = self.count, None
        logger.warning(
            "The sample table of %s does not list its frames as they decode. From now on they are"
            " numbered by a scan, which finds %d.",
            self.video.name,
            self.count,
        )

    def get(self, name: int) -> float | None:
        """None for a property that this lacks."""
        stream = self.stream
        match name:
            case cv.CAP_PROP_POS_FRAMES:
                return self.position
            case cv.CAP_PROP_POS_MSEC:
                ticks = int(self.video.index.clock.start[self.grabbed or 0])
                return ticks * (stream.tick_numerator / stream.tick_denominator) * 1000
            case cv.CAP_PROP_POS_AVI_RATIO:
                return self.position / self.count
            case cv.CAP_PROP_FRAME_COUNT:
                return self.count
            case cv.CAP_PROP_FPS:
                return stream.fps
            case cv.CAP_PROP_FRAME_WIDTH:
                return self.settings.conversion.width
            case cv.CAP_PROP_FRAME_HEIGHT:
                return self.settings.conversion.height
            case cv.CAP_PROP_FOURCC:
                codec = stream.setup.codec.name
                is_code = len(codec) == 4
                return (
                    int.from_bytes(codec.encode(), "little") if is_code else usual_codec_tag(codec)
                )
            case cv.CAP_PROP_BITRATE:
                return 8 * self.video.storage.size / stream.duration // 1000
            case cv.CAP_PROP_ORIENTATION_META:
                return stream.rotation
            case cv.CAP_PROP_ORIENTATION_AUTO:
                return self.is_upright
            case cv.CAP_PROP_N_THREADS:
                return self.num_threads or usable_cpus()
            case cv.CAP_PROP_BACKEND:
                return cv.CAP_FFMPEG
            case cv.CAP_PROP_CONVERT_RGB:
                return 1
            case cv.CAP_PROP_HW_ACCELERATION:
                return 0
        return None

    def set(self, name: int, value: float) -> bool | None:
        """None for a property, or a value, that this lacks."""
        match name:
            case cv.CAP_PROP_POS_FRAMES:
                self._seek(value)
            case cv.CAP_PROP_POS_MSEC:
                self._seek(self._frame_at(value / 1000))
            case cv.CAP_PROP_POS_AVI_RATIO:
                self._seek(value * self.count + 0.5)
            case cv.CAP_PROP_ORIENTATION_AUTO:
                self.is_upright = bool(value)
                self.settings = self._prepare()
            case cv.CAP_PROP_CONVERT_RGB:
                return True if value else None
            case _:
                return None if self.get(name) is None else False
        return True

    def _seek(self, frame: float) -> None:
        """As if the frame before had just been grabbed."""
        position = int(min(frame, self.count)) if frame > 0 else 0
        with self.video.cursor_lock:
            self.position, self.grabbed = position, max(position - 1, 0)

    @lazy
    def has_constant_rate(self) -> bool:
        even = np.arange(self.count) / self.stream.fps
        return bool(np.abs(self.video.index.times - even).max() <= ROUNDING)

    def _frame_at(self, seconds: float) -> float:
        """The frame on screen; or the next, if that is under half a frame away."""
        index, fps = self.video.index, self.stream.fps
        if self.has_constant_rate or not seconds > 0:
            return seconds * fps + 0.5
        frame = int(on_screen(index, np.array(seconds)))
        start, duration = index.times[frame], index.durations[frame]
        # Frames may share a time.
        if seconds <= start + ROUNDING:
            return int(np.searchsorted(index.times, start))
        return frame + int(start + duration - seconds <= min(duration, 1 / fps) / 2)
