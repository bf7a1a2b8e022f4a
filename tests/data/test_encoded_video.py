import io
from fractions import Fraction

import numpy as np
import pytest
import torch

from pydecode import FrameFormat
from pydecode.data import EncodedVideo, LabeledVideoDataset, Segment, make_clip_sampler
from tests.corpus import encode, ffmpeg, quote, video
from tests.data.samples import shown
from tests.oracle import reference_frames

RATE = 8000


@pytest.fixture(scope="module")
def with_audio(tiny, tmp_path_factory):
    """Each sample of the sound is a quarter of its time."""
    path = tmp_path_factory.mktemp("audio") / "ramp.mov"
    ramp = f"-f lavfi -i aevalsrc=t/4:s={RATE}:d=2"
    ffmpeg(f"-i {quote(tiny)} {ramp} -c:v copy -c:a pcm_f32le", path)
    return path


def test_a_clip_has_every_frame_of_its_span_as_floats(plain):
    with EncodedVideo.from_path(plain) as opened:
        assert (opened.name, opened.duration) == (plain.name, 4)
        clip = opened.get_clip(Fraction(1), 1.2)
    expected = torch.tensor(reference_frames(plain)[25:30]).permute(3, 0, 1, 2)
    assert clip["video"].dtype == torch.float32
    assert torch.equal(clip["video"], expected.float())
    assert clip["audio"] is None


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [(0.01, 0.12, [1, 2]), (-1, 0.05, [0, 1]), (3.9, float("inf"), [98, 99])],
)
def test_the_ends_of_a_clip(plain, start, end, expected):
    assert shown(EncodedVideo.from_path(plain).get_clip(start, end)["video"]) == expected


@pytest.mark.parametrize(("start", "end"), [(4, 5), (2, 1), (0.01, 0.02)])
def test_a_span_without_frames_gives_none(plain, start, end):
    assert EncodedVideo.from_path(plain).get_clip(start, end)["video"] is None


def test_num_frames_decodes_only_what_those_frames_need(plain):
    every, few = EncodedVideo.from_path(plain), EncodedVideo.from_path(plain, num_frames=4)
    assert shown(few.get_clip(0, 4)["video"]) == [0, 33, 66, 99]
    assert len(shown(every.get_clip(0, 4)["video"])) == 100
    assert few._reader.stats.packets * 3 < every._reader.stats.packets
    assert shown(few.get_clip(3.9, 5)["video"]) == [98, 98, 98, 99]


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
def test_a_format_sets_size_and_type_but_not_the_order_of_axes(plain, layout):
    options = {"short_side": 72, "crop": (60, 96), "layout": layout, "converter": "swscale"}
    small = EncodedVideo.from_path(plain, format=FrameFormat(**options)).get_clip(1, 1.2)["video"]
    expected = reference_frames(plain, size=(96, 72))[25:30, 6:66].transpose(3, 0, 1, 2)
    assert (small.shape, small.dtype) == ((3, 5, 60, 96), torch.uint8)
    assert np.abs(small.numpy().astype(int) - expected).mean() < 1


def test_audio_is_cut_to_the_sample(with_audio):
    clip = EncodedVideo(io.BytesIO(with_audio.read_bytes())).get_clip(0.5, 1)
    assert shown(clip["video"])[0] == 13
    assert clip["audio"].dtype == torch.float32
    np.testing.assert_allclose(clip["audio"], np.arange(4000, 8000) / RATE / 4, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "length"),
    [({"decoder": "decord"}, 22050), ({"decoder": "anything"}, 4000), ({"num_frames": 1}, 22050)],
)
def test_random_clips_have_audio_of_one_length(with_audio, options, length):
    sampler = make_clip_sampler("random", 0.5)
    samples = LabeledVideoDataset([(with_audio, {})] * 4, sampler, **options)
    assert [sample["audio"].shape for sample in samples] == [(length,)] * 4


def test_audio_or_video_alone(with_audio):
    arguments = [(with_audio, {})], make_clip_sampler("random", 1)
    [silent] = LabeledVideoDataset(*arguments, decode_audio=False)
    [unseen] = LabeledVideoDataset(*arguments, decode_video=False)
    assert (silent.keys() - unseen.keys(), unseen.keys() - silent.keys()) == ({"video"}, {"audio"})


def test_a_broken_file_raises_what_callers_catch():
    with pytest.raises(RuntimeError, match=r"text\.mp4"):
        EncodedVideo.from_path(video("text"))


def test_a_folder_of_images_is_a_video_at_30_fps(tmp_path):
    encode(tmp_path / "%d.png", "-start_number 0", size=(80, 64), count=12)
    (tmp_path / "notes.txt").touch()
    arguments = [(tmp_path, {})], make_clip_sampler("uniform", 0.2)
    clips = [shown(sample["video"]) for sample in LabeledVideoDataset(*arguments)]
    assert clips == [[0, 1, 2, 3, 4, 5], [6, 7, 8, 9, 10, 11]]
    clips = [shown(sample["video"]) for sample in LabeledVideoDataset(*arguments, num_frames=3)]
    assert clips == [[0, 2, 5], [6, 8, 11]]
    with EncodedVideo.from_path(tmp_path, fps=10) as whole:
        assert (whole.duration, shown(whole.get_clip(0, 1)["video"])) == (0.4, [0, 3, 6, 9])
    assert shown(EncodedVideo(Segment(tmp_path, 0.1, 0.2)).get_clip(0, 1)["video"]) == [3, 4, 5]
