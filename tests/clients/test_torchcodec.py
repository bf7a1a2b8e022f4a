"""pydecode's face and the real torchcodec, call by call."""

import functools
import json
import pickle

import numpy as np
import pytest
import torch
import torchcodec
from hypothesis import given, settings
from hypothesis import strategies as st
from torchvision.transforms import v2

import pydecode.torchcodec as ours
from tests.corpus import ffmpeg, quote, video
from tests.helpers import run_python
from tests.sound import sweeps, write_audio

NAMES = [
    "h264_bpyramid",
    "hevc_short_gop",
    "av1_hidden_frames",
    "h264_open_gop",
    "rotate_90",
    "rotate_180",
]

numbers = st.integers(-110, 110)
seconds = st.floats(-0.5, 5) | st.integers(0, 100).map(lambda frame: frame / 25)
policies = st.sampled_from(["repeat_last", "wrap", "error"])
CALLS = st.one_of(
    st.tuples(
        st.just("__getitem__"), numbers | st.builds(slice, numbers, numbers, st.integers(5, 9))
    ),
    st.tuples(st.just("get_frame_at"), numbers),
    st.tuples(st.just("get_frames_at"), st.lists(numbers, min_size=1, max_size=4)),
    st.tuples(st.just("get_frames_in_range"), numbers, numbers, st.integers(-1, 30)),
    st.tuples(st.just("get_frame_played_at"), seconds),
    st.tuples(st.just("get_frames_played_at"), st.lists(seconds, max_size=4)),
    st.tuples(
        st.just("get_frames_played_in_range"), seconds, seconds, st.none() | st.floats(-1, 9)
    ),
    st.tuples(st.just("get_all_frames"), st.floats(0.1, 3)),
)


def outcome(call):
    """Anything that a caller could see of a result, or the builtin kind of the error."""
    try:
        result = call()
    except Exception as error:
        return next(
            k for k in (IndexError, ValueError, TypeError, RuntimeError) if isinstance(error, k)
        )
    data, *times = [result] if torch.is_tensor(result) else vars(result).values()
    # Whether the channels lie innermost. A rotated frame's other strides differ.
    strides = data.stride(-3) == 1 or not data.numel()
    return (
        data.shape,
        data.dtype,
        strides,
        data.numpy().tobytes(),
        [np.asarray(t).tolist() for t in times],
    )


@functools.cache
def pair(name):
    return [each.VideoDecoder(video(name)) for each in (torchcodec.decoders, ours)]


@settings(max_examples=600)
@given(st.sampled_from(NAMES), CALLS)
def test_calls(name, call):
    theirs, own = (outcome(lambda d=d: getattr(d, call[0])(*call[1:])) for d in pair(name))
    assert own == theirs


@pytest.mark.parametrize("name", NAMES)
def test_metadata(name):
    theirs, own = (vars(decoder.metadata).copy() for decoder in pair(name))
    # It does not tell an unstated aspect from 1 in H.264 and HEVC.
    theirs["pixel_aspect_ratio"] = theirs["pixel_aspect_ratio"] or own["pixel_aspect_ratio"]
    assert own == theirs


sides = st.integers(4, 60).map(lambda half: 2 * half) | st.sampled_from([32, 64, 96])
STEPS = st.lists(
    st.tuples(st.sampled_from(["Resize", "CenterCrop", "RandomCrop"]), st.tuples(sides, sides)),
    max_size=3,
)


@settings(max_examples=400)
@given(
    st.sampled_from([*NAMES, "hevc_10bit"]),
    STEPS,
    st.sampled_from([torch.uint8, torch.float32]),
    st.sampled_from([torchcodec.transforms, v2]),
)
def test_transforms(name, steps, dtype, library):
    def read(decoders):
        torch.manual_seed(0)
        transforms = [getattr(library, kind)(size) for kind, size in steps]
        return decoders.VideoDecoder(video(name), transforms=transforms, output_dtype=dtype)[7]

    own, theirs = outcome(lambda: read(ours)), outcome(lambda: read(torchcodec.decoders))
    # Of two crops that do not fit, either may raise.
    assert own == theirs or (len(steps) > 1 and (own, theirs) == (RuntimeError, ValueError))


counts = st.integers(0, 5)
BY_INDEX = {
    "num_clips": counts,
    "num_frames_per_clip": counts,
    "num_indices_between_frames": st.integers(0, 40),
    "sampling_range_start": st.integers(-100, 110),
    "sampling_range_end": numbers,
    "policy": policies,
}
BY_TIME = {
    "num_frames_per_clip": counts,
    "seconds_between_frames": st.integers(0, 40).map(lambda n: n * 0.037),
    "sampling_range_start": st.integers(-5, 50).map(lambda n: n * 0.093),
    "sampling_range_end": st.integers(-5, 50).map(lambda n: n * 0.093),
    "policy": policies,
}
SAMPLERS = {
    "clips_at_random_indices": st.fixed_dictionaries({}, optional=BY_INDEX),
    "clips_at_regular_indices": st.fixed_dictionaries({}, optional=BY_INDEX),
    "clips_at_random_timestamps": st.fixed_dictionaries({"num_clips": counts}, optional=BY_TIME),
    "clips_at_regular_timestamps": st.fixed_dictionaries(
        {"seconds_between_clip_starts": st.sampled_from([0, 0.7, 1, 9])}, optional=BY_TIME
    ),
}


@pytest.mark.parametrize("sampler", SAMPLERS)
@given(data=st.data())
def test_samplers(sampler, data):
    options, (theirs, own) = data.draw(SAMPLERS[sampler]), pair(NAMES[0])

    def sample(library, decoder):
        torch.manual_seed(1)
        return outcome(lambda: getattr(library, sampler)(decoder, **options))

    expected = sample(torchcodec.samplers, theirs)
    assert sample(ours, own) == sample(torchcodec.samplers, own) == expected


def test_the_best_stream_and_the_containers_clock(tmp_path):
    small, path = quote(video("h264_plain")), tmp_path / "two.mp4"
    options = "-map 0 -map 0 -filter:v:0 scale=64:48 -disposition:0 0 -disposition:1 default"
    ffmpeg(f"-i {small} {options} -output_ts_offset 5", path)
    theirs, own = (each.VideoDecoder(path) for each in (torchcodec.decoders, ours))
    assert own.stream_index == theirs.stream_index == 1
    assert vars(own.metadata).keys() == vars(theirs.metadata).keys()
    assert outcome(lambda: own.get_frame_played_at(6)) == outcome(
        lambda: theirs.get_frame_played_at(6)
    )
    mappings = json.dumps({"frames": [{"pts": 0, "duration": 1, "key_frame": 1}]})
    assert torch.equal(ours.VideoDecoder(path, custom_frame_mappings=mappings)[9], theirs[9])


@pytest.mark.parametrize(
    "options", [{}, {"sample_rate": 16000}, {"num_channels": 1}, {"num_channels": 6}]
)
@pytest.mark.parametrize("extension", ["wav", "flac", "mp3"])
def test_audio(extension, options, tmp_path):
    path = write_audio(tmp_path / f"sound.{extension}", sweeps(3.3, 44100), 44100)
    theirs, own = (each.AudioDecoder(path, **options) for each in (torchcodec.decoders, ours))
    assert vars(own.metadata) == vars(theirs.metadata)
    for span in (0, None), (0, 0), (1.00003, 2.00004), (3, 100):
        expected, found = (each.get_samples_played_in_range(*span) for each in (theirs, own))
        torch.testing.assert_close(found.data, expected.data, rtol=0, atol=1e-5)
        assert tuple(found)[1:] == tuple(expected)[1:]


def test_the_stand_in_decodes_a_deep_png():
    """In a process of its own, since decord's zlib breaks torchcodec's PNG decoder."""
    program = """
        from itertools import product
        import numpy as np, torch, torchcodec
        from pydecode.compat import torchcodec_media as media
        from tests.png import TURNED, deep_png, deep_samples

        modes, dtypes = media.ImageReadMode.__members__, (torch.uint8, torch.uint16, "auto")
        for case in product([1, 2, 3, 4], ["", "eXIf", "tRNS"], modes, dtypes):
            channels, extra, mode, dtype = case
            samples = deep_samples(channels)
            chunks = {"eXIf": TURNED} if extra == "eXIf" else {}
            if extra == "tRNS" and channels in (1, 3):
                chunks = {"tRNS": samples[3, 3].astype(">u2").tobytes()}
            own, theirs = (
                each.decode_image(deep_png(samples, **chunks), mode=mode, output_dtype=dtype)
                for each in (media, torchcodec.decoders)
            )
            np.testing.assert_array_equal(own.numpy(), theirs.numpy(), str(case), strict=True)
    """
    run_python(program)


def test_under_the_alias_metadata_is_of_torchcodecs_classes(film, tmp_path):
    program = """
        import copy, dataclasses, pickle, sys, pydecode, torchcodec.decoders as real
        classes = real.VideoStreamMetadata, real.AudioStreamMetadata
        pydecode.alias_as_torchcodec()
        pydecode.alias_as_torchcodec()
        decoders = real.VideoDecoder(sys.argv[1]), real.AudioDecoder(sys.argv[1])
        for decoder, kind in zip(decoders, classes):
            assert type(decoder).__module__.startswith("pydecode.")
            assert kind.__module__.startswith("torchcodec.")
            own = decoder.metadata
            for each in own, copy.copy(own), pickle.loads(pickle.dumps(decoder)).metadata:
                assert isinstance(each, kind) and each == own
            assert kind(**dataclasses.asdict(own)).codec == own.codec
        assert not isinstance(decoders[0].metadata, classes[1])
        pickle.dump([each.metadata for each in decoders], open(sys.argv[2], "wb"))
    """
    run_python(program, film, tmp_path / "pickle")
    expected = [ours.VideoDecoder(film).metadata, ours.AudioDecoder(film).metadata]
    assert pickle.loads((tmp_path / "pickle").read_bytes()) == expected
