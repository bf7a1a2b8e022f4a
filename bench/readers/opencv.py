"""OpenCV's VideoCapture, on its FFmpeg backend."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import cv2

from bench.readers.base import Settings
from bench.readers.framewise import FramewiseReader

# A seek decodes from the keyframe before an earlier frame, so short gaps are cheaper to walk.
LONGEST_WALK = 64


class OpenCV(FramewiseReader):
    def __init__(self, path: Path | str, settings: Settings) -> None:
        options = [cv2.CAP_PROP_N_THREADS, settings.threads]
        self._capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, options)
        if not self._capture.isOpened():
            raise RuntimeError("cannot open the video")
        self._side, self._is_bgr = settings.side, settings.bgr
        self._position = 0

    @classmethod
    def version(cls) -> str:
        return str(cv2.__version__)

    @classmethod
    def prepare(cls, settings: Settings) -> None:
        cv2.setNumThreads(settings.threads)

    def __len__(self) -> int:
        return max(int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)

    def frame(self, index: int) -> Any:
        if 0 <= index - self._position <= LONGEST_WALK:
            for _ in range(index - self._position):
                self._capture.grab()
        else:
            self._capture.set(cv2.CAP_PROP_POS_FRAMES, index)
        found, picture = self._capture.read()
        if not found:
            raise RuntimeError(f"cannot read frame {index}")
        self._position = index + 1
        if self._side:
            picture = cv2.resize(picture, (self._side, self._side))
        return picture if self._is_bgr else cv2.cvtColor(picture, cv2.COLOR_BGR2RGB, dst=picture)

    def close(self) -> None:
        self._capture.release()
