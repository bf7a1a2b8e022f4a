"""The kit, as the checks see it."""

import json
import os
from importlib import metadata
from pathlib import Path

import numpy as np

from pydecode import VideoReader
from tests.wheels.observing import MACHINE

KIT = Path(os.environ["WHEEL_KIT"])
CONTENTS = json.loads((KIT / "kit.json").read_text())
VIDEOS = CONTENTS["videos"]
# swscale, and the inverse transforms of JPEG and of MPEG-1 to 4, round by the kind of CPU.
IS_SAME_MACHINE = CONTENTS["machine"] == MACHINE
IS_FREE = metadata.version("pydecode-video").endswith("+free")
# Every wheel can read it.
COMMON = KIT / VIDEOS["vp9_altref"]["file"]


def frames_of(path):
    return np.stack(list(VideoReader(path, index=False, num_threads=1)))
