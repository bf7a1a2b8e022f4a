"""Drawing a file's name. Pillow's own font has only ASCII, and a container may have no other."""

from __future__ import annotations

import unicodedata
from contextlib import suppress

from PIL import Image, ImageDraw, ImageFont

SIZE = 20
# Pillow looks for these where Linux, macOS and Windows keep fonts. The later ones have Chinese.
SYSTEM_FONTS = (
    *("DejaVuSans.ttf", "NotoSans-Regular.ttf", "arial.ttf", "Arial Unicode.ttf"),
    *("NotoSansCJK-Regular.ttc", "msyh.ttc", "malgun.ttf"),
)
Accents = dict[str, list[tuple[float, ...]]]
# Strokes, each through points that are so many pixels right of a letter's middle, and above it.
ABOVE: Accents = {
    "\u0300": [(-2, 3, 1, 0)],
    "\u0301": [(-1, 0, 2, 3)],
    "\u0302": [(-3, 0, 0, 3, 3, 0)],
    "\u0303": [(-3.5, 0.5, -1.5, 2.5, 1.5, 0.5, 3.5, 2.5)],
    "\u0304": [(-3, 1, 3, 1)],
    "\u0306": [(-3, 3, -1.5, 0.5, 1.5, 0.5, 3, 3)],
    "\u0307": [(0, 0, 0, 2)],
    "\u0308": [(-2, 0, -2, 2), (2, 0, 2, 2)],
    "\u030a": [(0, -0.5, -2, 1.5, 0, 3.5, 2, 1.5, 0, -0.5)],
    "\u030b": [(-3, 0, -1, 3), (1, 0, 3, 3)],
    "\u030c": [(-3, 3, 0, 0, 3, 3)],
}
# Likewise, from its foot.
BELOW: Accents = {
    "\u0323": [(0, -2, 0, -4)],
    "\u0326": [(0.5, -1.5, -1, -5)],
    "\u0327": [(0, 0, 0, -1.5, 2, -3, -1.5, -4.5)],
    "\u0328": [(3, 0, 1, -2.5, 2, -4, 4, -4)],
}
# The strokes are drawn so many times too large, and shrunk to smooth them.
ZOOM = 4

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


def _has(font: Font, text: str) -> bool:
    def shape(letter: str) -> bytes:
        image = Image.new("L", (2 * SIZE, 2 * SIZE))
        ImageDraw.Draw(image).text((0, 0), letter, 255, font)
        return image.tobytes()

    letters = {letter for letter in text if not letter.isascii()}
    return not letters or shape("\U0010ffff") not in map(shape, letters)


def _split(letter: str) -> tuple[str, str]:
    """Into ASCII and an accent that can be drawn; or else into its escape."""
    parts = unicodedata.normalize("NFD", letter)
    if parts[0].isascii() and parts[1:] in ("", *ABOVE, *BELOW):
        return parts[0], parts[1:]
    return ascii(letter)[1:-1], ""


def _choose_font(title: str) -> tuple[Font, list[tuple[str, str]]]:
    letters = [_split(letter) for letter in title]
    if any(len(text) > 1 for text, _ in letters):
        for name in SYSTEM_FONTS:
            with suppress(OSError):
                if _has(font := ImageFont.truetype(name, SIZE), title):
                    return font, [(letter, "") for letter in title]
    return ImageFont.load_default(SIZE), letters


def _draw_accent(draw: ImageDraw.ImageDraw, x: float, y: float, mark: str, colour: str) -> None:
    mask = Image.new("L", (SIZE * ZOOM, SIZE * ZOOM))
    for stroke in (ABOVE | BELOW)[mark]:
        pairs = zip(stroke[::2], stroke[1::2], strict=True)
        points = [((SIZE / 2 + a + x % 1) * ZOOM, (SIZE / 2 - b) * ZOOM) for a, b in pairs]
        ImageDraw.Draw(mask).line(points, 255, round(1.5 * ZOOM), "curve")
    draw.bitmap((int(x) - SIZE // 2, int(y) - SIZE // 2), mask.reduce(ZOOM), colour)


def draw_title(
    sheet: Image.Image, corner: tuple[int, int], title: str, width: int, colour: str
) -> None:
    """If it is too wide, its start is left out."""
    draw, background = ImageDraw.Draw(sheet), sheet.getpixel(corner)
    title = " ".join(title.encode(errors="replace").decode().split())
    font, letters = _choose_font(unicodedata.normalize("NFC", title))

    def plain(count: int | None = None) -> str:
        return "".join(text for text, _ in letters[:count])

    while len(letters) > 2 and font.getlength(plain()) > width:
        letters = [("...", ""), *letters[2:]]
    draw.text(corner, plain(), colour, font)
    for at, (text, mark) in enumerate(letters):
        if mark:
            left, top, right, bottom = font.getbbox(text)
            x = corner[0] + font.getlength(plain(at + 1)) - font.getlength(text)
            # The accent takes the place of a dot.
            if text in "ij" and mark in ABOVE:
                dot, top = top, font.getbbox("x")[1]
                box = x + left, corner[1] + dot, x + right - 1, corner[1] + top - 1
                draw.rectangle(box, background)
            y = corner[1] + (top - 2 if mark in ABOVE else bottom)
            _draw_accent(draw, x + (left + right) / 2, y, mark, colour)
