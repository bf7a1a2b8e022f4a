"""pydecode.data beside the real pytorchvideo."""

import random
import shutil
from fractions import Fraction

import pytest
import pytorchvideo.data as theirs
import torch
from pytorchvideo.data.labeled_video_paths import LabeledVideoPaths
from pytorchvideo.data.utils import MultiProcessSampler
from torch.utils.data import DataLoader, IterableDataset, SequentialSampler

from pydecode import data as ours
from pydecode.data.clip_sampling import clips_of
from tests.corpus import ffmpeg, quote, video
from tests.data.samples import shown

SAMPLERS = [
    ("uniform", 1),
    ("uniform", Fraction(8, 5), Fraction(4, 5)),
    ("uniform", Fraction(6, 5), None, True),
    ("constant_clips_per_video", 1, 1, 2),
    ("random", 1),
    ("random_multi", 1, 2),
]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    for name, case in (("b/one.mp4", "h264_bpyramid"), ("a/deep/two.mp4", "hevc_open_gop")):
        (folder / name).parent.mkdir(parents=True)
        shutil.copy(video(case), folder / name)
    shutil.copy(video("text"), folder / "a" / "broken.mp4")
    return folder


def epoch(library, root, sampler):
    random.seed(0)
    return list(library.Kinetics(str(root), sampler, SequentialSampler, decode_audio=False))


def assert_alike(found, expected):
    assert len(found) == len(expected) >= 2
    for sample, wanted in zip(found, expected, strict=True):
        pair = [one.pop("video") for one in (sample, wanted)]
        # Without sound, it gives a sample of several clips a list of None, which cannot be batched.
        assert wanted.pop("audio", [None, None]) == [None, None]
        assert sample == wanted
        assert type(pair[0]) is type(pair[1])
        clips = zip(*pair, strict=True) if isinstance(pair[0], list) else [pair]
        for clip, wanted_clip in clips:
            assert shown(clip) == shown(wanted_clip)
            # PyAV brings another version of swscale.
            torch.testing.assert_close(clip, wanted_clip, rtol=0, atol=3)


@pytest.mark.parametrize("arguments", SAMPLERS)
def test_samples_are_the_same(root, arguments):
    found = epoch(ours, root, ours.make_clip_sampler(*arguments))
    assert_alike(found, epoch(theirs, root, theirs.make_clip_sampler(*arguments)))


@pytest.mark.parametrize("arguments", [*SAMPLERS[1::2], ("constant_clips_per_video", 2, 2)])
def test_its_sampler_objects_work(root, arguments):
    sampler = theirs.make_clip_sampler(*arguments)
    assert_alike(epoch(ours, root, sampler), epoch(theirs, root, sampler))


@pytest.mark.parametrize("backpad", [False, True])
def test_uniform_clips_are_the_same_at_any_length(backpad):
    arguments = "uniform", Fraction(3, 2), Fraction(1, 2), backpad
    for eighths in range(1, 60):
        found, expected = (
            list(clips_of(library.make_clip_sampler(*arguments), Fraction(eighths, 8), {}))
            for library in (ours, theirs)
        )
        assert found == expected


def test_lists_and_folders_load_the_same(root, tmp_path):
    (listing := tmp_path / "list.csv").write_text("a b/c.mp4 3\nd.avi\ne,f.mp4\t0\n")
    for path in (str(root), str(listing)):
        assert list(ours.LabeledVideoPaths.from_path(path)) == list(
            LabeledVideoPaths.from_path(path)
        )


def test_workers_get_the_same_videos(root):
    videos = [(str(root / "b" / "one.mp4"), {})] * 5

    class TheirShares(IterableDataset):
        """Without decoding: PyAV hangs in a forked worker once the parent has used it."""

        def __iter__(self):
            return iter(MultiProcessSampler(SequentialSampler(videos)))

    sampler = ours.make_clip_sampler("random", 0.1)
    dataset = ours.LabeledVideoDataset(videos, sampler, SequentialSampler)
    found = [sample["video_index"] for sample in DataLoader(dataset, None, num_workers=2)]
    assert found == list(DataLoader(TheirShares(), None, num_workers=2)) == [0, 3, 1, 4, 2]


def test_audio_is_the_same(tmp_path):
    path = tmp_path / "sound.mp4"
    # pytorchvideo cuts at packets, and at this rate a clip is a whole number of them.
    sound = "-f lavfi -i sine=443:sample_rate=64000:duration=4"
    ffmpeg(f"-i {quote(video('h264_bpyramid'))} {sound} -c:v copy -c:a aac", path)
    sampler = theirs.make_clip_sampler("uniform", Fraction(8, 5))
    found, expected = (
        [sample["audio"] for sample in library.LabeledVideoDataset([(str(path), {})], sampler)]
        for library in (ours, theirs)
    )
    assert len(found) == 2
    assert found[1].abs().max() > 0.1
    for clip, wanted in zip(found, expected, strict=True):
        # It starts its decoder cold, which spoils the first packet.
        torch.testing.assert_close(clip[1024:], wanted[1024:], rtol=0, atol=0.01)


@pytest.mark.parametrize(("arguments", "each"), [(SAMPLERS[3], 2), (SAMPLERS[4], 1)])
def test_its_samplers_give_a_length(arguments, each):
    sampler = theirs.make_clip_sampler(*arguments)
    assert len(ours.LabeledVideoDataset([("unopened.mp4", {})] * 3, sampler)) == 3 * each
