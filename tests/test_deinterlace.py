"""`deinterlace=True`: an interlaced frame is its first field, with the rows between filled in."""

from dataclasses import replace

import numpy as np
import pytest

from pydecode import FrameFormat, VideoReader
from tests import pictures
from tests.corpus import encode, ffmpeg, quote, video, x264, x265
from tests.pictures import GEOMETRIES, mixed_mpeg2, telecined, woven_noise

ONE_FIELD = FrameFormat(deinterlace=True)
GRAY = FrameFormat(channels="gray")
# Limited-range luma of 0 and of 255, as unclipped gray.
LOWEST, HIGHEST = (np.array([0, 255]) - 16) * 255 / 219


def assert_same(woven, whole, **options):
    """tests/converter holds the other converter to the formulas."""
    plain = FrameFormat(**options, converter="swscale")
    frame = VideoReader(woven, format=replace(plain, deinterlace=True))[0]
    assert np.array_equal(frame, VideoReader(whole, format=plain)[0])


@pytest.mark.parametrize("order", ["tff", "bff"])
@pytest.mark.parametrize(
    "kind",
    [
        ("yuv420p",),
        ("yuv422p10le",),
        ("yuv420p", (37, 27)),
        ("yuv444p16le", (13, 4)),
        ("yuv444p16le", (5, 2)),
    ],
    ids=str,
)
def test_luma_and_chroma_come_from_the_first_field(order, kind):
    woven, whole = woven_noise(order, *kind)
    assert VideoReader(woven).metadata.interlaced
    assert_same(woven, whole)
    assert_same(woven, whole, dtype="uint16")
    assert not np.array_equal(VideoReader(woven)[0], VideoReader(whole)[0])


def test_with_any_other_option():
    woven, whole = woven_noise("bff")
    for options, _ in GEOMETRIES:
        assert_same(woven, whole, **options)
    assert_same(woven, whole, channels="gray", crop=(3, 5, 20, 30))
    assert_same(woven, whole, channels="bgr", dtype="float16", layout="CHW", mean=0.5)


def test_with_tone_mapping():
    woven, whole = woven_noise("bff", "yuv420p10le", tags=pictures.hdr_tags(pictures.HLG))
    assert_same(woven, whole, tone_map=True)


def test_fields_are_rows_of_the_stored_picture_even_if_it_is_turned(tmp_path):
    encode(path := tmp_path / "a.mp4", x264("bff=1"), count=2)
    upright = VideoReader(path, format=replace(GRAY, deinterlace=True))[1]
    turned = VideoReader(pictures.rotated(path), format=replace(GRAY, deinterlace=True))[1]
    assert np.array_equal(turned, np.rot90(upright, -1))


@pytest.mark.parametrize("pixels", ["uyvy422", "rgb24", "rgb48be", "rgb555le"])
def test_packed_formats(pixels, tmp_path):
    # Within the legal range, because clipping does not commute with a mean.
    source = f"-i {quote(woven_noise('tff')[0])} -vf limiter=16:235 -c:v rawvideo -pix_fmt {pixels}"
    source += " -field_order tt"
    ffmpeg(source, path := tmp_path / "packed.mov")
    assert fields_kept(path) == "t"


def fields_kept(path, frames=slice(None), **options):
    """A letter for each frame: it is untouched, or made from its top or its bottom field."""
    plain = VideoReader(path, format=GRAY)[frames][..., 0].astype(int)
    treated = VideoReader(path, format=replace(GRAY, deinterlace=True), **options)[frames][..., 0]

    def letter(frame, woven):
        if np.array_equal(frame, woven):
            return "."
        # The mean is taken before clipping, so a 0 or a 255 may stand for any code beyond it.
        least, most = np.where(woven == 0, LOWEST, woven), np.where(woven == 255, HIGHEST, woven)
        near = [
            (frame >= pictures.spread(least, first) - 2).all()
            and (frame <= pictures.spread(most, first) + 2).all()
            for first in (0, 1)
        ]
        return "tb?"[[*near, True].index(True)]

    return "".join(map(letter, treated, plain))


def assert_kept_however_reached(path, letters):
    for threads in 1, 3:
        assert fields_kept(path, num_threads=threads) == letters
    for frame in range(0, len(letters), 5):
        assert fields_kept(path, [frame]) == letters[frame]


def test_each_frame_of_a_mixed_stream_has_its_own_order():
    assert_kept_however_reached(mixed_mpeg2(), "." * 12 + "t" * 12 + "b" * 12)


@pytest.mark.parametrize("order", ["tff", "bff"])
def test_frame_coded_h264(order, tmp_path):
    encode(
        path := tmp_path / "mbaff.mp4",
        f"-vf setfield={order} {x264(f'{order}=1', 'keyint=6')}",
        count=12,
    )
    assert_kept_however_reached(path, order[0] * 12)


@pytest.mark.parametrize(("name", "letter"), [("paff_raw", "t"), ("paff_fields", "b")])
def test_field_coded_h264(name, letter):
    assert fields_kept(video(name), [0, 1, 30]) == letter * 3


@pytest.mark.parametrize("suffix", ["h264", "mp4"])
@pytest.mark.parametrize(
    ("params", "letters"),
    [
        ((), "...."),
        (("nal-hrd=vbr", "vbv-maxrate=500", "vbv-bufsize=500", "cqm=jvt", "sar=7/5"), "...."),
        # Its headers allow fields, and then nothing tells these frames from video.
        (("fake-interlaced=1",), "t.b."),
    ],
)
def test_film_with_pulldown_does_not_depend_on_the_frames_before(params, letters, suffix, tmp_path):
    ffmpeg(f"-i {quote(telecined(*params))} -c copy", path := tmp_path / f"film.{suffix}")
    assert_kept_however_reached(path, letters * 5)


def test_progressive_frames_and_lone_fields_are_untouched(tmp_path):
    encode(fields := tmp_path / "fields.mp4", x265("interlace=tff"), count=4)
    for path in fields, video("h264_bpyramid"):
        assert np.array_equal(VideoReader(path, format=ONE_FIELD)[:4], VideoReader(path)[:4])
