import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pydecode import FrameFormat, VideoReader
from pydecode._display import contact_sheet
from pydecode._display.contact_sheet import CAPTION, GAP, HEADING, MARGIN
from scripts import demo
from tests import corpus
from tests.cli.conftest import TREATED
from tests.corpus.mp4 import set_matrix


def test_tiles_and_captions_are_the_chosen_frames(run, truth, texts):
    width, height = corpus.SIZE
    assert run(f"sheet clip.mp4 --numbers 3,50,26 --columns 2 --width {width}").code == 0
    sheet = np.asarray(Image.open("clip_sheet.png"))
    cell = max(width, contact_sheet.MIN_CELL_WIDTH)
    for (row, column), number in {(0, 0): 3, (0, 1): 50, (1, 0): 26}.items():
        top = MARGIN + HEADING + row * (height + CAPTION + GAP)
        left = MARGIN + column * (cell + GAP) + (cell - width) // 2
        assert np.array_equal(sheet[top : top + height, left : left + width], truth[number])
    assert texts[2:] == ["#3", "0:00.120", "#50", "0:02.000", "#26", "0:01.040"]
    assert run("sheet clip.mp4").code == 1


def test_a_short_video_does_not_repeat_its_frames(run, add, texts):
    add("one_frame", "one.mp4")
    assert "1 frame to" in run("sheet one.mp4").out
    assert texts[2:] == ["#0", "0:00.000"]


def test_lost_frames_are_marked(run, add, texts):
    add("h264_key_zeroed", "bad.mp4")
    result = run("sheet bad.mp4 --count 20")
    assert result.code == 0
    assert f" {texts.count('lost to damage')} frames lost" in result.err


def test_tiles_have_the_shape_that_a_player_shows():
    metadata = VideoReader(corpus.video("anamorphic")).metadata
    width, height = contact_sheet.tile_size(metadata)
    shape = metadata.width * metadata.sample_aspect_ratio / metadata.height
    assert width / height == pytest.approx(shape, 0.01)


@pytest.mark.parametrize("video", [[], ["clip.mp4"]])
def test_the_demo_writes_a_sheet_and_counts_packets(add, monkeypatch, capsys, truth, video):
    monkeypatch.setattr(demo, "FOLDER", Path("demo"))
    monkeypatch.setattr(demo, "FRAMES", 40)
    monkeypatch.setattr(sys, "argv", ["demo", *video])
    demo.main()
    printed = capsys.readouterr().out
    assert f"of its {len(truth) if video else 40} packets" in printed
    assert np.asarray(Image.open(printed.split("Contact sheet: ")[1].strip())).std() > 20


@pytest.mark.parametrize(("case", "treatment"), TREATED)
def test_the_treatments_are_on_unless_refused(run, add, case, treatment):
    add(case, "video")
    reader, tiles = VideoReader("video"), []
    for is_on in True, False:
        refusal = "" if is_on else f"--no-{treatment.replace('_', '-')}"
        run(f"sheet video --numbers 9 --short-side 160 {refusal} --overwrite")
        [tile] = reader.get_batch([9], format=FrameFormat(short_side=160, **{treatment: is_on}))
        sheet = np.asarray(Image.open("video_sheet.png"))[MARGIN + HEADING :, MARGIN:-MARGIN]
        assert np.array_equal(sheet[: len(tile)], tile)
        tiles.append(tile)
    assert not np.array_equal(*tiles)


def test_a_turned_anamorphic_tile_has_the_shape_that_a_player_shows(run, add):
    set_matrix(add("anamorphic", "turned.mp4"), 0, 1, -1, 0)
    run("sheet turned.mp4 --count 1")
    with Image.open("turned_sheet.png") as sheet:
        assert sheet.size == (180 + 2 * MARGIN, 320 + HEADING + CAPTION + 2 * MARGIN)


def test_dolby_vision_that_cannot_be_tone_mapped_still_gets_a_sheet(run, add):
    path = add("hevc_10bit", "dolby.mp4")
    path.write_bytes(path.read_bytes().replace(b"hev1", b"dvhe"))
    result = run("sheet dolby.mp4 --count 1")
    assert (result.code, "Dolby Vision" in result.err) == (0, True)
    result = run("sheet dolby.mp4 --count 1 --overwrite --tone-map")
    assert (result.code, "Dolby Vision" in result.err) == (1, True)
    report = run("info dolby.mp4").out
    assert ("Dolby Vision" in report, "--tone-map" in report) == (True, False)


def test_keyframes_are_not_limited_to_the_default_count(run, add, texts):
    add("mjpeg", "all.avi")
    assert "30 frames" in run("sheet all.avi --keyframes --end 1.2 --width 20").out
