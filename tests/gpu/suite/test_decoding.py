"""Which pictures NVDEC is given, and which come back."""

import re

import numpy as np
import pytest

from pydecode import VideoReader
from tests.corpus import GOP, encode, video, x264, x265
from tests.gpu.suite.helpers import (
    ALL_CODECS,
    assert_frames,
    counting,
    distance,
    expected,
    gpu_for,
    open_gpu,
    open_without_nvdec,
)
from tests.helpers import ROOT, numbers

DECODE, MAP, LAUNCH = "cuvidDecodePicture", "cuvidMapVideoFrame64", "cuLaunchKernel"
SPARSE = [97, 2, 30, 47, 49, 70, 30]


@pytest.mark.parametrize(
    "name",
    [
        *("h264_bpyramid", "h264_open_gop", "h264_parameter_change", "ts_resolution_change"),
        *("hevc_open_gop", "hevc_10bit", "vp8_altref", "vp9_altref", "resolution_change"),
    ],
)
def test_frames_have_the_same_bytes_however_they_are_reached(name, either_driver):
    reader = open_gpu(name)
    assert distance(expected(name)[SPARSE], VideoReader(video(name))[SPARSE]) < 2.5
    assert_frames(reader[SPARSE], name, SPARSE)
    for frame in (45, 45, 46, 47, 48, 52, 21):
        assert_frames(reader[frame], name, frame)
    assert_frames(reader[40:60], name, slice(40, 60))
    assert (reader.stats.decoder, reader.stats.recoveries) == ("nvdec", 0)


@pytest.mark.parametrize("name", ["av1_hidden_frames", "av1_short_gop"])
def test_av1_when_it_is_turned_on(name, monkeypatch, either_driver):
    if (device := gpu_for("av1")) is None:
        pytest.skip("no GPU here decodes AV1")
    monkeypatch.setenv("PYDECODE_NVDEC_CODECS", ALL_CODECS)
    reader = open_gpu(name, device)
    assert_frames(reader[SPARSE], name, SPARSE)
    assert reader.stats.decoder == "nvdec"


@pytest.mark.parametrize("name", ["av1_hidden_frames", "av1_libaom", "av1_film_grain"])
def test_av1_decodes_only_what_a_wanted_frame_depends_on(name, driver, any_size, monkeypatch):
    monkeypatch.setenv("PYDECODE_NVDEC_CODECS", ALL_CODECS)
    decodes = {}
    for skips in "01":
        monkeypatch.setenv("PYDECODE_NVDEC_SKIP", skips)
        reader, on_cpu = open_gpu(name, gpu_for("av1")), VideoReader(video(name), num_threads=1)
        with counting(driver, DECODE) as calls:
            assert_frames(reader[[23]], name, [23])
        decodes[skips] = calls[DECODE]
        on_cpu[[23]]
        assert skips == "0" or reader.stats.packets == on_cpu.stats.packets
        for frames in ([9], [20, 23], [24], [25], [27], [31]):
            assert_frames(reader[frames], name, frames)
        assert (reader.stats.decoder, reader.stats.recoveries) == ("nvdec", 0)
    assert decodes["1"] <= decodes["0"] // (4 if name == "av1_hidden_frames" else 1)


def test_av1_on_the_fallback_decodes_as_little_as_on_the_cpu():
    name = "av1_hidden_frames"
    on_cpu, reader = VideoReader(video(name)), open_without_nvdec(name)
    assert numbers(reader[[31]]) == numbers(on_cpu[[31]]) == [31]
    assert reader.stats.packets == on_cpu.stats.packets < 16


@pytest.mark.parametrize("name", ["h264_bpyramid", "hevc_open_gop"])
def test_only_needed_pictures_are_decoded_and_only_wanted_ones_mapped(name, driver):
    on_cpu, reader = VideoReader(video(name), num_threads=1), open_gpu(name)
    with counting(driver, DECODE, MAP, LAUNCH) as calls:
        frames = reader[[19, 42, 67, 42]]
    assert numbers(frames) == numbers(on_cpu[[19, 42, 67, 42]]) == [19, 42, 67, 42]
    assert calls == {DECODE: reader.stats.packets, MAP: 3, LAUNCH: 3}
    assert reader.stats.packets == on_cpu.stats.packets < 45


def test_concealment_in_the_pictures_that_lead_an_open_gop_is_no_damage(tmp_path, either_driver):
    # Of the three B pictures before each keyframe, one is a reference, and so is always decoded.
    path = tmp_path / "open.mp4"
    encode(path, x264("open-gop=1", "keyint=12"), count=30)
    reader = open_gpu(path)
    assert list(reader.get_key_indices()) == [0, 12, 24]
    assert_frames(reader[16], path, 16)
    assert (reader.stats.decoder, reader.stats.recoveries) == ("nvdec", 0)


def test_only_the_base_layer_of_hevc_is_parsed(tmp_path):
    """Spatial video, and video with alpha, has a second picture in each packet."""
    plain, layered = tmp_path / "plain.mp4", tmp_path / "layered.mp4"
    encode(plain, x265("hash=1"), count=12)
    # The unit with each picture's checksum is relabelled as the first slice of one in layer 1.
    checksum, second_layer = b"\x50\x01\x84\x31", b"\x02\x09\x84\x31"
    assert plain.read_bytes().count(checksum) == 12
    layered.write_bytes(plain.read_bytes().replace(checksum, second_layer))
    reader = open_gpu(layered)
    assert_frames(reader[:], plain, slice(None))
    assert reader.stats.decoder == "nvdec"


def test_skipping_has_an_off_switch(driver, monkeypatch):
    monkeypatch.setenv("PYDECODE_NVDEC_SKIP", "0")
    reader = open_gpu("h264_bpyramid")
    with counting(driver, DECODE) as calls:
        frame = reader[19]
    assert calls[DECODE] == reader.stats.packets == 21
    assert_frames(frame, "h264_bpyramid", 19)


@pytest.mark.parametrize("chunk", [1, 7])
@pytest.mark.parametrize("name", ["h264_bpyramid", "hevc_open_gop", "vp9_altref"])
def test_reading_forwards_decodes_each_packet_once(name, chunk):
    reader = open_gpu(name)
    parts = [reader[start : start + chunk].asnumpy() for start in range(0, 100, chunk)]
    assert np.array_equal(np.concatenate(parts), expected(name))
    assert reader.stats.packets == 100


def test_the_same_frame_again_costs_no_packet():
    reader = open_gpu("h264_bpyramid")
    # The later frame is decoded first, and the earlier one's references may take its surface.
    reader[[1, 8]]
    packets = reader.stats.packets
    assert_frames(reader[8], "h264_bpyramid", 8)
    assert reader.stats.packets == packets


def test_a_wanted_picture_is_moved_before_its_surface_is_reused(driver):
    driver["lowest surface"] = 1
    reader = open_gpu("h264_bpyramid")
    with counting(driver, "cuMemcpyDtoDAsync_v2", MAP) as calls:
        frames = reader[:GOP]
    assert calls["cuMemcpyDtoDAsync_v2"] > 0
    assert calls[MAP] == GOP
    assert_frames(frames, "h264_bpyramid", slice(GOP))


def test_times_and_chunks_work_as_on_the_cpu():
    reader = open_gpu("h264_bpyramid")
    sample = reader.sample(every=0.7)
    assert_frames(sample.data, "h264_bpyramid", sample.indices)
    chunks = [chunk.data.asnumpy() for chunk in reader.iter_batches(30)]
    assert np.array_equal(np.concatenate(chunks), expected("h264_bpyramid"))
    assert numbers([frame.asnumpy() for frame in reversed(reader)]) == list(range(100))[::-1]


def test_the_examples_in_the_docs(tmp_path, monkeypatch, capsys):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/gpu.md").read_text(), re.DOTALL)
    # Those with torch need its CUDA side.
    program = "".join(example for example in examples if "torch" not in example)
    (tmp_path / "video.mp4").symlink_to(video("h264_bpyramid"))
    monkeypatch.chdir(tmp_path)
    exec(program, {})
    printed = capsys.readouterr().out.splitlines()
    assert printed
    assert printed == re.findall(r"^print.*  # (.*)", program, re.MULTILINE)
