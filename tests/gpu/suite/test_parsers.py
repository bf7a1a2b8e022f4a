"""Where NVIDIA's parser misreports a picture, or keeps silent about it, ours decides."""

import numpy as np
import pytest

from pydecode import VideoReader
from tests.corpus import VP8, VP9, encode, ffmpeg, quote, x264, x265
from tests.gpu.suite.helpers import assert_frames, distance, expected, open_gpu, path_of

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("either_driver")]

COUNT = 10
H264, HEVC = f"{x264('keyint=5')} -f h264", f"{x265('keyint=5')} -f hevc"


def h264(crop, *params, size=(192, 144)):
    return f"{x264('keyint=5', f'crop-rect={crop}', *params)} -f h264", size


def hevc(crop, size=(192, 176), pix_fmt="yuv420p"):
    return f"{x265('keyint=5', pix_fmt=pix_fmt)} -bsf:v hevc_metadata={crop} -f hevc", size


# Each is the parts of a stream, end to end.
GEOMETRIES = {
    "all_sides.h264": [h264("6,4,10,2")],
    "fields_allowed.h264": [h264("32,4,0,8", "fake-interlaced=1")],
    "late.h264": [(H264, (192, 144)), h264("0,8,0,0", size=(256, 192))],
    "only_the_crop_changes.h264": [h264("0,16,0,0"), h264("16,0,0,0", "cabac=0")],
    "late.hevc": [(HEVC, (192, 144)), hevc("crop_top=8:crop_left=2", (256, 192))],
    "only_the_crop_changes.hevc": [hevc("crop_top=16"), hevc("crop_left=32")],
    "odd_444.hevc": [hevc("crop_top=3:crop_left=1:crop_right=4", pix_fmt="yuv444p")],
    "odd.vp8": [(f"{VP8} -f ivf", (191, 143))],
    "odd.vp9": [(f"{VP9} -f ivf", (191, 143))],
}


@pytest.fixture(scope="module", params=GEOMETRIES)
def odd_geometry(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("geometry") / request.param
    parts = (encode(None, options, size, COUNT) for options, size in GEOMETRIES[request.param])
    path.write_bytes(b"".join(parts))
    return path


def check_on_nvdec(source):
    reader, count = open_gpu(source), len(expected(source))
    assert_frames(reader[::3], source, slice(None, None, 3))
    for frame in [*range(min(count, 30)), count - 1, count - 3]:
        assert_frames(reader[frame], source, frame)
    assert_frames(open_gpu(source)[:], source, slice(None))
    assert (reader.stats.decoder, reader.stats.recoveries) == ("nvdec", 0)


def test_crops_and_odd_sizes(odd_geometry):
    assert distance(expected(odd_geometry), VideoReader(odd_geometry)[:]) < 4
    check_on_nvdec(odd_geometry)


def test_a_container_that_cuts_h264_shorter(tmp_path):
    path = tmp_path / "short.mp4"
    encode(path, x264(), count=COUNT)
    data = path.read_bytes()
    size = data.index(b"avc1", data.index(b"stsd")) + 28
    path.write_bytes(data[:size] + bytes([0, 190, 0, 136]) + data[size + 4 :])
    check_on_nvdec(path)


def test_a_render_size_does_not_crop_the_picture(driver):
    driver["narrower display"] = 8
    check_on_nvdec("vp9_altref")


@pytest.mark.parametrize("name", ["vp8_altref", "vp9_show_existing", "h264_mbaff"])
def test_hidden_repeated_and_interlaced_frames(name, any_size):
    check_on_nvdec(name)


def test_a_repeat_of_each_reference_slot(tmp_path):
    """Encoders repeat only hidden frames, but any picture in a slot may be shown again."""
    plain, path = (
        ffmpeg(f"-i {quote(path_of('vp9_altref'))} -c copy -frames 20 -f ivf", None),
        tmp_path / "repeats.ivf",
    )
    repeats = [
        (1).to_bytes(4, "little") + (800 + 40 * slot).to_bytes(8, "little") + bytes([0x88 | slot])
        for slot in range(8)
    ]
    path.write_bytes(plain + b"".join(repeats))
    assert len(np.unique(expected(path)[20:], axis=0)) > 1
    check_on_nvdec(path)


@pytest.mark.parametrize("skips", "01")
@pytest.mark.parametrize("name", ["h264_open_gop", "hevc_open_gop"])
def test_leading_pictures_after_a_seek(name, skips, monkeypatch):
    monkeypatch.setenv("PYDECODE_NVDEC_SKIP", skips)
    reader = open_gpu(name)
    for frames in ([75], [48, 49], [30, 47, 48]):
        assert_frames(reader[frames], name, frames)
    assert (reader.stats.decoder, reader.stats.recoveries) == ("nvdec", 0)
