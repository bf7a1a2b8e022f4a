"""Draw docs/treatments.jpg: the demo's footage before and after each of three treatments."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pydecode import FrameFormat, VideoReader
from pydecode._display.contact_sheet import BACKGROUND, BRIGHT, CAPTION, GAP
from scripts.demo import HEIGHT, WIDTH, landscape

TARGET = Path(__file__).resolve().parents[1] / "docs/treatments.jpg"
AS_PQ = "zscale=tin=bt709:pin=bt709:npl=203:agamma=0:t=smpte2084:p=bt2020:m=bt2020nc:r=tv"
PQ_TAGS = "-color_trc smpte2084 -color_primaries bt2020 -colorspace bt2020nc"
# For each option: the kind of video, the demo's frames that it is made of, and how.
KINDS = {
    "tone_map": ("HDR", [700], f"-vf format=gbrp,{AS_PQ},format=yuv420p10le {PQ_TAGS}"),
    "square_pixels": ("Anamorphic", [330], "-vf scale=iw*2/3:ih,setsar=3/2 -pix_fmt yuv420p"),
    "deinterlace": (
        "Interlaced",
        [150, 175],
        "-vf tinterlace=interleave_top,setfield=tff -pix_fmt yuv422p -flags +ildct",
    ),
}


def encode(path: Path, numbers: Sequence[int], options: str) -> None:
    command = f"ffmpeg -v error -f rawvideo -pix_fmt rgb24 -s {WIDTH}x{HEIGHT} -i - {options}"
    pixels = b"".join(landscape(number).tobytes() for number in numbers)
    subprocess.run([*command.split(), "-crf", "8", path], input=pixels, check=True)


def main() -> None:
    step = WIDTH + GAP, HEIGHT + CAPTION + GAP
    sheet = Image.new("RGB", (GAP + 2 * step[0], GAP + len(KINDS) * step[1]), BACKGROUND)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)
    with tempfile.TemporaryDirectory() as folder:
        for row, (option, (kind, numbers, options)) in enumerate(KINDS.items()):
            encode(path := Path(folder, f"{option}.mp4"), numbers, options)
            for column, caption in enumerate([f"{kind}, as stored", f"{option}=True"]):
                switch: dict[str, Any] = {option: bool(column)}
                with VideoReader(path, format=FrameFormat(**switch), index=False) as reader:
                    picture = Image.fromarray(np.asarray(reader[0]))
                left, top = GAP + column * step[0], GAP + row * step[1]
                sheet.paste(picture, (left, top))
                draw.text((left, top + HEIGHT + 4), caption, BRIGHT, font)
    sheet.save(TARGET, quality=85)


if __name__ == "__main__":
    main()
