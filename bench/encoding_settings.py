"""What encoding settings cost a dataset of random clips: python -m bench.encoding_settings

Give it videos to use them in place of the sample clips. It counts bytes, packets and CPU time,
which depend little on what else the machine is doing.
"""

from __future__ import annotations

import random
import sys
import time
from pathlib import Path

from bench.footage import Encoded, Footage, Video
from bench.pipelines import CROP, FRAMES, STRIDE
from pydecode import FrameFormat, VideoReader

CLIPS, ROUNDS, SECONDS = 40, 3, 30
SMALL, LARGE = (456, 256), (1280, 720)
SETTINGS = [
    (LARGE, ""),
    (SMALL, ""),
    (SMALL, "-g 50"),
    (SMALL, "-g 16"),
    (SMALL, "-g 16 -bf 0"),
    (SMALL, "-g 16 -tune fastdecode"),
    (SMALL, "-g 1"),
]


def _video(size: tuple[int, int], options: str) -> Video:
    name = f"h264_{size[1]}p_{SECONDS}s{options.replace(' ', '')}"
    return Encoded(name, "libx264", *size, SECONDS, tuple(options.split()))


def measure(path: Path) -> tuple[float, float]:
    """The packets and the CPU seconds of a clip, for which the video is opened anew."""
    index = VideoReader(path, index=False).frame_index
    draw, span = random.Random(0), FRAMES * STRIDE
    firsts = [draw.randrange(len(index.times) - span) for _ in range(CLIPS)]
    options = FrameFormat(short_side=256, crop=CROP)
    rounds = []
    for _ in range(ROUNDS):
        packets, start = 0, time.process_time()
        for first in firsts:
            with VideoReader(path, num_threads=1, format=options, index=index) as reader:
                reader.get_batch(range(first, first + span, STRIDE))
                packets += reader.stats.packets
        rounds.append(time.process_time() - start)
    return packets / CLIPS, min(rounds) / CLIPS


def main() -> None:
    footage = Footage([Path(source) for source in sys.argv[1:]])
    print("| Size | x264 options | File, MB | Packets for a clip | CPU for a clip, ms |")
    print("|---|---|---|---|---|")
    for size, options in SETTINGS:
        path = footage.path(_video(size, options))
        packets, seconds = measure(path)
        settings = f"`{options}`" if options else "the defaults"
        cells = f"{path.stat().st_size / 1e6:.1f} | {packets:.0f} | {seconds * 1000:.0f}"
        print(f"| {size[0]}x{size[1]} | {settings} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
