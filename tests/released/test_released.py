"""Whatever was stored with a release opens, whole, and reads."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pydecode
from pydecode import AudioReader, FrameFormat, FrameIndex, VideoReader, read_clips
from pydecode.ray.tasks import decode_pieces, plan_videos
from tests.helpers import numbers
from tests.oracle import reference_frames
from tests.released import RELEASES

VIDEOS = [index.with_suffix("") for folder in RELEASES for index in sorted(folder.glob("*.pdx"))]
FORMAT = FrameFormat(short_side=48, crop=40, dtype="float32", layout="CHW", mean=0.5, std=0.25)
SINCE_THE_SECOND_RELEASE = {
    *("reader_of_quick", "reader_of_range", "reader_with_treatments", "quick_index", "clip"),
    *("video_decoder", "audio_decoder", "cropping_dataset", "views"),
}


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def load(request, monkeypatch):
    monkeypatch.chdir(request.param)

    def load(name):
        if request.param.name == "0.1.0" and name in SINCE_THE_SECOND_RELEASE:
            pytest.skip("the first release had no such thing")
        return pickle.loads(Path("pickles", f"{name}.pickle").read_bytes())

    return load


@pytest.mark.parametrize("path", VIDEOS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_saved_index_opens_and_reads(path):
    index = FrameIndex.load(f"{path}.pdx")
    assert index.times == pytest.approx(np.arange(30) / 25)
    assert index.keyframes[0] == 0
    assert len(index.keyframes) == 3
    for passed in (index, pickle.loads(pickle.dumps(index)), f"{path}.pdx", path.parent):
        reader = VideoReader(path, index=passed)
        assert np.array_equal([reader[i] for i in range(29, -1, -1)], reference_frames(path)[::-1])


@pytest.mark.parametrize("source", ["path", "bytes", "file", "url", "quick", "range"])
def test_a_reader_keeps_its_video_and_cursor(load, source):
    reader, wanted = load(f"reader_of_{source}"), reference_frames("h264.mp4")
    assert np.array_equal(reader.next(), wanted[7])
    assert np.array_equal(reader[:], wanted)
    assert np.array_equal(pickle.loads(pickle.dumps(reader))[29], wanted[29])
    assert reader.metadata == VideoReader("h264.mp4").metadata


def test_a_reader_keeps_its_format_and_size(load, torch):
    """And its pixels, which were swscale's."""
    formatted = VideoReader("hevc.mkv", format=replace(FORMAT, converter="swscale"), output="torch")
    assert torch.equal(load("reader_with_format")[[20, 3]], formatted[[20, 3]])
    resized = reference_frames("wmv2.wmv", size=(48, 40))
    assert np.array_equal(load("reader_with_size")[:], resized)


def test_a_reader_keeps_its_treatments(load):
    wanted = reference_frames("h264.ts")[:, 8:56, 8:72][:, :, ::-1]
    assert np.array_equal(load("reader_with_treatments")[:], wanted)


def test_a_quick_index_reads_and_completes_itself(load):
    index = load("quick_index")
    assert np.array_equal(VideoReader("h264.mp4", index=index)[:], reference_frames("h264.mp4"))
    assert index.times == pytest.approx(np.arange(30) / 25)
    assert index.keyframes.tolist() == [0, 12, 24]


def test_a_clip_and_a_byte_range(load):
    assert np.array_equal(
        read_clips([load("clip")])[0], VideoReader("h264.mp4", format=FORMAT)[3:6]
    )
    assert np.array_equal(VideoReader(load("byte_range"))[:], reference_frames("h264.mp4"))


def test_torchcodecs_video_decoders(load, torch):
    from pydecode.torchcodec import Resize, VideoDecoder

    resized = VideoDecoder("hevc.mkv", dimension_order="NHWC", transforms=[Resize((40, 48))])
    assert torch.equal(load("video_decoder")[:], resized[:])
    assert load("video_decoder").metadata == resized.metadata
    assert np.array_equal(load("quick_video_decoder")[:], reference_frames("h264.mp4"))
    assert load("quick_video_decoder").get_frame_played_at(0.21).pts_seconds == 0.2
    assert numbers(load("frame_batch").data.permute(0, 2, 3, 1)) == [4]


def test_torchcodecs_audio_decoder(load, torch):
    samples = load("audio_decoder").get_all_samples().data
    assert np.array_equal(samples, AudioReader("h264.mp4", sample_rate=8000)[:])


def test_readers_of_audio(load):
    samples = AudioReader("h264.mp4", sample_rate=8000)[:]
    assert np.abs(samples).max() > 0.05
    assert np.array_equal(load("audio_reader")[:], samples)
    sound, frame = load("av_reader")[10]
    assert np.allclose(sound, samples[:, 3200:3520], atol=1e-6)
    assert numbers([frame]) == [10]


def test_a_loader_goes_on_where_it_was(load):
    frames, indices = load("loader").next()
    assert (numbers(frames), indices.tolist()) == ([5, 7], [[0, 5], [0, 7]])


def test_values(load):
    reader = VideoReader("h264.mp4", index=load("index"))
    assert np.array_equal(load("index").times, reader.frame_index.times)
    assert (load("format"), hash(load("format"))) == (FORMAT, hash(FORMAT))
    assert VideoReader("h264.mp4", format=load("format"))[0].shape == (3, 40, 40)
    assert load("metadata") == reader.metadata
    assert (load("stats").packets, load("stats").decoder) == (1, "cpu")
    assert (numbers(load("frames").data), load("frames").times.tolist()) == ([0], [0])
    assert load("context") == pydecode.gpu(1)
    assert load("array").asnumpy().tolist() == [0, 1, 2]
    missing, unreadable, late = load("errors")
    assert isinstance(missing, FileNotFoundError)
    assert isinstance(unreadable, pydecode.PydecodeError)
    assert isinstance(late, IndexError)


def test_a_job_for_ray(load):
    job = load("ray_job")
    [pieces] = plan_videos({"path": ["h264.mp4"], "location": ["h264.mp4"]}, job)
    assert [numbers(batch["frame"]) for batch in decode_pieces(pieces, job)] == [[0, 29]]


def shown(sample):
    return numbers(sample["video"].permute(1, 2, 3, 0))


@pytest.mark.parametrize(
    "name", ["iterable_dataset", "encoded_dataset", "clip_dataset", "cropping_dataset"]
)
def test_datasets(load, name, torch):
    clips = [[0, 9], [10, 19], [20, 29]]
    found = [(sample["label"], shown(sample)) for sample in load(name)]
    assert found == [(label, clip) for label in (3, 5) for clip in clips]


def test_formats_for_each_clip(load, torch):
    from pydecode.data import ClipView

    assert load("views")(ClipView(64, 96, 0, 2)).crop == (4, 32, 40, 40)


def test_paths_and_an_encoded_video(load, torch):
    assert list(load("paths")) == [("h264.mp4", {"label": 1}), ("hevc.mkv", {"label": 0})]
    assert load("paths").class_to_idx == {"run": 0, "walk": 1}
    clip = load("encoded_video").get_clip(0.4, 0.8)
    assert (shown(clip), len(clip["audio"])) == ([10, 19], 6400)


@pytest.mark.parametrize("kind", ["random", "uniform", "constant_clips_per_video", "random_multi"])
def test_samplers(load, kind, torch):
    clip = load(f"sampler_{kind}")(0, 1.2, {})
    starts, ends = (np.array(times, float).ravel() for times in clip[:2])
    assert ends - starts == pytest.approx([0.4] * (2 if kind == "random_multi" else 1))
    assert starts.min() >= 0
    assert ends.max() <= 1.2
