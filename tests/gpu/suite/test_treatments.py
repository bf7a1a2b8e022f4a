"""Tone mapping, deinterlacing and square pixels in the kernel."""

from dataclasses import replace

import numpy as np
import pytest

from pydecode import FrameFormat, VideoReader
from tests import pictures
from tests.corpus import encode, video, x264, x265
from tests.gpu.suite.helpers import allowing_fallback, open_gpu, open_without_nvdec
from tests.pictures import GEOMETRIES, HLG, PQ, assert_tones, encoded_tags, hdr_noise
from tests.test_planes import joined, noise

# NVDEC takes no smaller HEVC.
SIZE = 160, 144


def fallback(path, **options):
    return open_without_nvdec(path, format=FrameFormat(**options))[:].asnumpy()


@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_tone_mapping_follows_the_standards_with_either_decoder(transfer):
    path, signal = hdr_noise(transfer, size=SIZE)
    reader = open_gpu(path, format=FrameFormat(tone_map=True))
    assert_tones(reader[0].asnumpy(), signal, transfer)
    assert reader.stats.decoder == "nvdec"
    assert np.array_equal(reader[:].asnumpy(), fallback(path, tone_map=True))


def test_tone_mapping_is_the_cpus_with_any_option():
    path = pictures.rotated(hdr_noise(HLG, size=SIZE)[0])
    on_gpu, on_cpu = open_gpu(path), VideoReader(path)
    others = {"channels": "gray"}, {"channels": "bgr", "layout": "CHW"}, {"dtype": "uint16"}
    for options in *(options for options, _ in GEOMETRIES), *others:
        mapped = FrameFormat(tone_map=True, **options)
        frame, wanted = (each.get_batch([0], format=mapped).asnumpy() for each in (on_gpu, on_cpu))
        assert np.abs(frame - wanted.astype(float)).max() <= np.iinfo(frame.dtype).max / 255


def test_what_needs_no_treatment_is_untouched():
    reader = open_gpu(video("bt2020"))
    treated = FrameFormat(square_pixels=True, tone_map=True, deinterlace=True)
    assert np.array_equal(reader.get_batch([3], format=treated).asnumpy(), reader[[3]].asnumpy())


@pytest.mark.parametrize("order", ["tff", "bff"])
@pytest.mark.parametrize("kind", [("yuv420p",), ("yuv422p10le", (37, 27))], ids=str)
def test_luma_and_chroma_come_from_the_first_field(order, kind):
    woven, whole = pictures.woven_noise(order, *kind)
    assert np.array_equal(fallback(woven, deinterlace=True), fallback(whole))
    assert not np.array_equal(fallback(woven), fallback(whole))


def test_deinterlacing_with_any_geometry():
    woven, whole = pictures.woven_noise("bff")
    for options, _ in GEOMETRIES:
        frame = fallback(woven, deinterlace=True, dtype="float32", **options)
        assert np.abs(frame - fallback(whole, dtype="float32", **options)).max() < 0.1 / 255


def test_each_frame_of_a_mixed_stream_has_its_own_order():
    path, gray = pictures.mixed_mpeg2(), FrameFormat(channels="gray")
    plain, treated = (
        fallback(path, channels="gray"),
        fallback(path, channels="gray", deinterlace=True),
    )
    assert np.array_equal(treated[:12], plain[:12])
    on_cpu = VideoReader(path, format=replace(gray, deinterlace=True))[:]
    assert np.abs(treated.astype(int) - on_cpu).max() <= 2


def test_frame_coded_h264_that_is_turned(tmp_path):
    encode(path := tmp_path / "mbaff.mp4", x264("bff=1"), count=4)
    with allowing_fallback():
        turned = open_gpu(pictures.rotated(path), format=FrameFormat(deinterlace=True))[:].asnumpy()
    assert np.array_equal(turned, np.rot90(fallback(path, deinterlace=True), -1, (1, 2)))
    assert not np.array_equal(turned, np.rot90(fallback(path), -1, (1, 2)))


def test_a_reader_leaves_nvdec_only_once_it_must_deinterlace(tmp_path):
    encode(path := tmp_path / "mbaff.mp4", x264("tff=1"), count=6)
    reader, treated = open_gpu(path), FrameFormat(deinterlace=True)
    assert np.array_equal(reader[:2].asnumpy(), fallback(path)[:2])
    assert reader.stats.decoder == "nvdec"
    with pytest.warns(RuntimeWarning, match="deinterlace=True"):
        frame = reader.get_batch([2], format=treated).asnumpy()
    assert np.array_equal(frame, fallback(path, deinterlace=True)[2:3])
    assert np.array_equal(reader[3].asnumpy(), fallback(path)[3])

    progressive = open_gpu("bt709", format=treated)
    assert np.array_equal(progressive[4].asnumpy(), fallback("bt709")[4])
    assert progressive.stats.decoder == "nvdec"


def test_each_part_of_a_spliced_stream_gets_its_own_tones(tmp_path):
    sdr = encoded_tags("bt709", "bt709", "bt709")
    codec = f"{x265(pix_fmt='yuv420p10le')} -f hevc"
    parts = [
        encode(None, f"{codec} {tags}", SIZE, 2)
        for tags in (encoded_tags(PQ), sdr, encoded_tags(HLG))
    ]
    (path := tmp_path / "joined.hevc").write_bytes(b"".join(parts))
    reader = open_gpu(path, format=FrameFormat(tone_map=True))
    assert np.array_equal(reader[:].asnumpy(), fallback(path, tone_map=True))
    assert reader.stats.decoder == "nvdec"


def test_square_pixels(tmp_path):
    encode(path := tmp_path / "wide.mp4", f"-vf setsar=4/3 {x264()}", (144, 96), 2)
    for source, stretched in (path, {"width": 192}), (pictures.rotated(path), {"height": 192}):
        frame = open_gpu(source, format=FrameFormat(square_pixels=True))[1].asnumpy()
        assert np.array_equal(frame, open_gpu(source, **stretched)[1].asnumpy())


@pytest.mark.parametrize("name", ["h264_plain", "rotate_90", "gif_transparent"])
@pytest.mark.parametrize(
    "options",
    [
        {"max_pixels": 9000, "multiple_of": 28},
        {"size": (50, 90), "fit": "cover"},
        {"size": (50, 90), "fit": "pad", "flip": True},
        {"size": 81, "fit": "pad", "layout": "CHW", "dtype": "float16", "mean": 0.4, "std": 0.3},
        {"size": (200, 40), "fit": "pad", "crop": (0, 0, 9, 9)},
        {"channels": "rgba", "converter": "pydecode"},
        {"channels": "rgba", "size": 64, "fit": "pad", "layout": "CHW", "dtype": "float32"},
    ],
    ids=str,
)
def test_budgets_bars_and_alpha_are_the_cpus(name, options):
    frames, frame_format = [11, 2, 11, 3], FrameFormat(**options)
    with allowing_fallback():
        found = open_gpu(name, format=frame_format)[frames].asnumpy()
    assert np.array_equal(found, VideoReader(video(name), format=frame_format)[frames])


def test_alpha_is_uploaded_and_planes_stay_on_the_host(tmp_path):
    path = noise(tmp_path, "yuva420p", "ffv1")
    rgba = FrameFormat(channels="rgba", size=(20, 31))
    reader, on_cpu = open_without_nvdec(path, format=rgba), VideoReader(path, format=rgba)
    assert np.array_equal(reader[:].asnumpy(), on_cpu[:])
    assert joined(reader.get_planes([1])) == joined(on_cpu.get_planes([1]))
