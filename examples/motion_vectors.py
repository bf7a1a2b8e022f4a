"""Find the frame of a video in which most moves, from its motion vectors, and draw them on it.

Run it with `python examples/motion_vectors.py [VIDEO]`. Without a video it makes one, which needs
the ffmpeg program.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from pydecode import PydecodeError, VideoReader

# Frames at a time. A 1080p frame's vectors take up to 1.5 MB.
BATCH = 256
# Small videos are enlarged to about this width, so that the lines stay apart.
WIDTH = 1280
FROM_EARLIER, FROM_LATER = "#00ff66", "#ff33cc"


def offsets(vectors: NDArray[np.void]) -> NDArray[np.float64]:
    """For each block, where its picture lies in the other frame: pixels right, and down."""
    return (
        np.stack([vectors["motion_x"], vectors["motion_y"]], 1) / vectors["motion_scale"][:, None]
    )


def amount_of_motion(vectors: NDArray[np.void]) -> float:
    """The mean length of the vectors, weighted by their blocks' areas. A keyframe has none."""
    if not len(vectors):
        return 0.0
    return float(np.average(np.hypot(*offsets(vectors).T), weights=vectors["w"] * vectors["h"]))


def busiest_frame(reader: VideoReader) -> int:
    """No picture is converted for this."""
    batches = (range(len(reader))[at : at + BATCH] for at in range(0, len(reader), BATCH))
    amounts = [amount_of_motion(v) for batch in batches for v in reader.get_motion_vectors(batch)]
    return int(np.argmax(amounts))


def draw(frame: NDArray[np.uint8], vectors: NDArray[np.void]) -> Image.Image:
    """A dot on each block that moves, and a line to the place that it is predicted from."""
    height, width, _ = frame.shape
    zoom = max(WIDTH // width, 1)
    image = Image.fromarray(frame // 2).resize((width * zoom, height * zoom))
    pen = ImageDraw.Draw(image)
    for vector, (right, down) in zip(vectors, zoom * offsets(vectors), strict=True):
        if right or down:
            x, y = zoom * int(vector["dst_x"]), zoom * int(vector["dst_y"])
            colour = FROM_EARLIER if vector["source"] < 0 else FROM_LATER
            pen.line((x, y, x + right, y + down), colour)
            pen.ellipse((x - 2, y - 2, x + 2, y + 2), colour)
    return image


def make_video(path: Path) -> Path:
    scene = "testsrc2=s=640x360:d=0.5,noise=alls=30,rotate=t"
    command = f"ffmpeg -v error -f lavfi -i {scene} -c:v mpeg4 -q:v 3"
    subprocess.run([*command.split(), path], check=True)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", nargs="?", help="in H.264, MPEG-1, MPEG-2 or MPEG-4")
    parser.add_argument("--frame", type=int, help="draw this frame instead")
    parser.add_argument("-o", "--output", default="motion_vectors.png")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        video = arguments.video or make_video(Path(folder, "turning.mp4"))
        try:
            with VideoReader(video) as reader:
                number = busiest_frame(reader) if arguments.frame is None else arguments.frame
                [vectors] = reader.get_motion_vectors([number])
                draw(reader[number], vectors).save(arguments.output)
        except (PydecodeError, IndexError) as error:
            sys.exit(str(error))
    amount = f"{amount_of_motion(vectors):.1f} pixels long on average"
    print(f"Frame {number} has {len(vectors):,} vectors, {amount}: see {arguments.output}")


if __name__ == "__main__":
    main()
