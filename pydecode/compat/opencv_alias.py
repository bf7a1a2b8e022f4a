"""Putting pydecode's `VideoCapture` into `cv2`."""

from __future__ import annotations

from pathlib import Path

from pydecode.compat.finder import import_past_shim, reach_subprocesses
from pydecode.opencv import VideoCapture, real

SHIM = Path(__file__).resolve().with_name("opencv_shim")


def install(subprocesses: bool) -> None:
    cv2 = import_past_shim("cv2", SHIM)
    if real.replaced is None:
        real.replaced = real.class_in(cv2)
        # For the captures that were made before, and by modules that have imported the name.
        VideoCapture.register(real.replaced)
    vars(cv2)["VideoCapture"] = VideoCapture
    if subprocesses:
        reach_subprocesses(SHIM)
