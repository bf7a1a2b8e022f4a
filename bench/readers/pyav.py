"""PyAV. It has no frame numbers, so this lists the timestamps and seeks as its users do."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from bench.readers.base import Settings
from bench.readers.framewise import FramewiseReader


class PyAV(FramewiseReader):
    def __init__(self, path: Path | str, settings: Settings) -> None:
        self._settings = settings
        self._container = av.open(str(path))
        self._stream = self._container.streams.video[0]
        self._stream.thread_type = "AUTO"
        self._stream.thread_count = settings.threads
        self._reformatter = av.video.reformatter.VideoReformatter()
        self._times: list[int] = []
        self._key_times: list[int] = []
        self._key_decode_times: dict[int, int] = {}
        for packet in self._container.demux(self._stream):
            if packet.pts is not None and not packet.is_discard:
                self._times.append(packet.pts)
            if packet.pts is not None and packet.is_keyframe:
                self._key_times.append(packet.pts)
                self._key_decode_times[packet.pts] = packet.dts or 0
        self._times.sort()
        self._pictures: Iterator[Any] = iter(())
        self._picture: Any = None

    @classmethod
    def version(cls) -> str:
        return str(av.__version__)

    def __len__(self) -> int:
        return len(self._times)

    def frame(self, index: int) -> Any:
        time = self._times[index]
        key_time = self._key_times[max(bisect_right(self._key_times, time) - 1, 0)]
        if self._picture is None or not key_time <= self._picture.pts <= time:
            # Some containers seek by decoding time, and so overshoot at the first try.
            for target in (key_time, self._key_decode_times[key_time]):
                self._container.seek(target, stream=self._stream)
                self._pictures = self._container.decode(self._stream)
                self._picture = next(self._pictures, None)
                if self._picture is not None and self._picture.pts <= time:
                    break
        while self._picture.pts < time:
            self._picture = next(self._pictures)
        side, threads = self._settings.side, self._settings.threads
        rgb = self._reformatter.reformat(self._picture, side, side, "rgb24", threads=threads)
        return np.rot90(rgb.to_ndarray(), self._picture.rotation // 90)

    def close(self) -> None:
        self._container.close()
