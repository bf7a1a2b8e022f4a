"""Deep grey pictures, and the titles of sheets."""

import unicodedata
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from pydecode._display import titles
from pydecode._display.contact_sheet import GAP, HEADING, MARGIN, stretch
from tests.corpus import ffmpeg
from tests.helpers import write_depth


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_grey_is_written_with_16_bits(run, bits):
    _, codes = write_depth(Path.cwd(), bits)
    assert run("frames depth.mkv --numbers 0 -o a.png").code == 0
    samples = np.asarray(Image.open("a.png"))
    assert samples.dtype == np.uint16
    assert_array_equal(np.rint(samples / 65535 * (2**bits - 1)), codes[0])
    assert run("frames depth.mkv --numbers 0 --width 48 -o b.png").code == 0
    assert (Image.open("b.png").mode, Image.open("b.png").size) == ("I;16", (48, 32))
    assert run("frames depth.mkv --numbers 0 -o a.jpg").code == 0
    assert run("frames depth.mkv --numbers 0 -o a.npy").code == 0
    assert np.load("a.npy").shape == (1, 64, 96, 3)


@pytest.mark.parametrize("name", ["grey", "h264_10bit"])
def test_other_video_stays_rgb(run, add, name):
    add(name, "a.mkv")
    run("frames a.mkv --numbers 0 -o a.png")
    assert Image.open("a.png").mode == "RGB"


@pytest.mark.parametrize("bits", [12, 16])
def test_a_sheet_stretches_all_its_tiles_alike(run, texts, bits):
    ramp = np.tile(np.arange(160, dtype="<u2"), (32, 1))
    source = f"-f rawvideo -pix_fmt gray{bits}le -s 160x32 -i pipe:0 -c:v ffv1"
    ffmpeg(source, Path("a.mkv").resolve(), np.stack([500 + ramp, 596 + ramp]).tobytes())
    assert run("sheet a.mkv --numbers 0,1 --width 160 --columns 2").code == 0
    row = np.asarray(Image.open("a_sheet.png"))[MARGIN + HEADING + 5, MARGIN:-MARGIN, 1]
    assert_array_equal(row[:160], np.arange(160))
    assert_array_equal(row[160 + GAP :], np.arange(96, 256))
    assert texts[1].endswith("grey from 500 to 755")
    assert run("sheet a.mkv -o default.png").code == 0
    assert np.asarray(Image.open("default.png"))[MARGIN + HEADING + 5, :, 1].max() > 150


def test_lost_tiles_and_flat_ones_do_not_upset_the_scale():
    tiles = np.array([[0, 0], [900, 1000]], np.uint16).reshape(2, 1, 2, 1)
    shown, *span = stretch(tiles, np.array([False, True]), 16)
    assert (shown[..., 0].ravel().tolist(), span) == ([0, 0, 0, 255], [900, 1000])
    assert not stretch(tiles[:1], np.array([False]), 16)[0].any()


def drawn(title):
    sheet = Image.new("RGB", (200, 40))
    titles.draw_title(sheet, (5, 8), title, 190, "white")
    return sheet.tobytes()


def test_without_fonts_each_letter_still_looks_like_no_other(monkeypatch, texts):
    monkeypatch.setattr(titles, "SYSTEM_FONTS", ())
    letters = "aàáâãäåāăąeéèėěiíïîcçčsșšnñoőuüEÉß中文вд"
    assert len({drawn(f"caf{letter}.mp4") for letter in letters}) == len(letters)
    assert drawn(unicodedata.normalize("NFD", "café")) == drawn("café")
    assert {"cafe.mp4", r"caf\u4e2d.mp4"} <= set(texts)


def test_a_system_font_serves_only_if_it_has_every_letter(monkeypatch, texts):
    monkeypatch.setattr(titles, "SYSTEM_FONTS", ("absent.ttf", "DejaVuSans.ttf"))
    try:
        titles.ImageFont.truetype("DejaVuSans.ttf")
    except OSError:
        pytest.skip("DejaVu Sans is not installed")
    for title, text in ("видео", "видео"), ("в中", r"\u0432\u4e2d"):
        drawn(title)
        assert texts[-1] == text
