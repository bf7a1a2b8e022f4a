"""`make demo`: read a spread of frames, and write them as a contact sheet under demo/."""

from __future__ import annotations

import argparse
import math
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pydecode import PydecodeError, VideoReader
from pydecode._display.contact_sheet import draw_sheet, summarise, tile_size
from pydecode.index.frame_index import unwrap
from pydecode.source.listing import shown

FOLDER = Path(__file__).resolve().parents[1] / "demo"
TILES = 12

WIDTH, HEIGHT, RATE, FRAMES = 480, 270, 30, 900
# The colours of the zenith, the horizon and the land, from dawn to night.
PALETTES = np.array(
    [
        [(38, 44, 96), (250, 150, 120), (30, 30, 60)],
        [(80, 150, 220), (255, 225, 180), (30, 85, 80)],
        [(50, 140, 235), (200, 235, 255), (25, 110, 70)],
        [(85, 125, 200), (255, 205, 140), (55, 80, 55)],
        [(70, 45, 115), (255, 115, 70), (40, 22, 50)],
        [(8, 12, 40), (60, 50, 110), (6, 8, 22)],
    ]
)


def landscape(number: int) -> Image.Image:
    """A day passes over hills that drift by. Each frame shows its own number."""
    day = number / FRAMES
    period, share = divmod(day * (len(PALETTES) - 1), 1)
    zenith, horizon, land = np.average(PALETTES[int(period) :][:2], 0, [1 - share, share])
    sky = np.linspace(zenith, horizon, HEIGHT * 2 // 3).astype(np.uint8)
    picture = Image.fromarray(sky[:, None]).resize((WIDTH, HEIGHT * 2 // 3))
    picture = picture.crop((0, 0, WIDTH, HEIGHT))
    draw = ImageDraw.Draw(picture)
    x, y = WIDTH * (0.1 + 0.9 * day), HEIGHT * (0.55 - 0.42 * math.sin(math.pi * day * 1.12))
    draw.ellipse((x - 20, y - 20, x + 20, y + 20), (255, 244, 205))
    across = np.arange(0, WIDTH + 1, 4)
    for nearness in range(1, 5):
        phase = (across + number * nearness / 3) / (40 + 14 * nearness) + 5 * nearness
        ridge = HEIGHT * (0.42 + 0.11 * nearness) + 14 * np.sin(phase) + 6 * np.sin(2.3 * phase)
        colour = horizon + (land - horizon) * (0.2 + 0.2 * nearness)
        outline = [*zip(across.tolist(), ridge.tolist(), strict=True), (WIDTH, HEIGHT), (0, HEIGHT)]
        draw.polygon(outline, tuple(colour.astype(int).tolist()))
    draw.text((14, HEIGHT - 36), f"frame {number}", "white", ImageFont.load_default(22))
    return picture


def make_sample(path: Path) -> None:
    draft = path.with_stem("unfinished")
    command = f"ffmpeg -v error -y -f rawvideo -pix_fmt rgb24 -s {WIDTH}x{HEIGHT} -r {RATE} -i -"
    command += f" -pix_fmt yuv420p -g {RATE}"
    with subprocess.Popen([*command.split(), draft], stdin=subprocess.PIPE, bufsize=0) as ffmpeg:
        assert ffmpeg.stdin
        with suppress(BrokenPipeError):
            for number in range(FRAMES):
                ffmpeg.stdin.write(landscape(number).tobytes())
    if ffmpeg.returncode:
        sys.exit("ffmpeg could not make the sample. Give a video: make demo VIDEO=path")
    draft.replace(path)


def show(video: str) -> None:
    name = shown(video)
    with VideoReader(video) as reader:
        metadata, index = reader.metadata, reader.frame_index
    numbers = np.linspace(0, len(index) - 1, min(TILES, len(index))).round().astype(int).tolist()
    width, height = tile_size(metadata)
    with VideoReader(video, width=width, height=height, index=index, on_error="black") as reader:
        tiles, stats = reader.get_batch(numbers), reader.stats
    target = FOLDER / "sheet.png"
    heading = Path(name).name, summarise(metadata)
    draw_sheet(*heading, tiles, numbers, index.times[numbers].tolist()).save(target)
    packets = len(unwrap(index).places.size)
    print(f"{name}: {metadata.codec}, {metadata.width}x{metadata.height}, {len(index):,} frames")
    print(f"Read frames {', '.join(map(str, numbers))}")
    if stats.substituted:
        print(f"Lost to damage, and left black: {', '.join(map(str, stats.substituted))}")
    print(f"Decoded {stats.packets:,} of its {packets:,} packets ({stats.packets / packets:.1%})")
    print(f"Contact sheet: {target}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.demo", description=__doc__)
    parser.add_argument("video", nargs="?", help="a path or URL; without one, a sample is made")
    video, sample = parser.parse_args().video, FOLDER / "sample.mp4"
    try:
        FOLDER.mkdir(exist_ok=True)
        if not video and not sample.exists():
            print("Making a sample video.", flush=True)
            make_sample(sample)
        show(video or str(sample))
    except (PydecodeError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
