"""The same calls on decord 0.6.0 and on pydecode, with files that decord reads correctly."""

import inspect
import io
import random

import decord
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pydecode
from tests.corpus import video
from tests.sound import sweeps, write_audio

FILES = [
    "bt709",
    "grey",
    "h264_10bit",
    "h264_bpyramid",
    "h264_plain",
    "h264_single_keyframe",
    "hevc_10bit",
    "mjpeg",
    "prores",
    "odd_size_444",
    "rotate_90",
    "rotate_180",
    "variable_rate",
]


def both(call):
    """Return pydecode's result, and decord's."""
    return call(pydecode), call(decord)


def readers(name, **options):
    return both(lambda library: library.VideoReader(str(video(name)), **options))


def assert_same(ours, theirs):
    assert ours.dtype == theirs.dtype
    assert_array_equal(ours.asnumpy(), theirs.asnumpy(), strict=True)


def test_this_is_the_real_decord():
    assert (decord.__version__, decord.VideoReader.__module__) == ("0.6.0", "decord.video_reader")


@pytest.mark.parametrize(
    "name",
    [
        "VideoReader",
        "VideoLoader",
        "AudioReader",
        "AVReader",
        "cpu",
        "gpu",
        "nd.array",
        "nd.context",
        "nd.empty",
        "nd.from_dlpack",
        "nd.zerocopy_from_numpy",
        "logging.set_level",
        "bridge.set_bridge",
        "bridge.bridge_in",
        "bridge.bridge_out",
        "bridge.torchdl.to_torch",
        "bridge.torchdl.from_torch",
    ],
)
def test_arguments_have_decords_names_order_and_defaults(name):
    def parameters(function):
        found = inspect.signature(function).parameters.values()
        return [(p.name, repr(p.default)) for p in found if p.kind == p.POSITIONAL_OR_KEYWORD]

    ours, theirs = both(lambda library: eval(name, None, vars(library)))
    assert parameters(ours) == parameters(theirs)
    for method, function in inspect.getmembers(theirs, inspect.isfunction):
        if inspect.isclass(theirs) and not method.startswith("_"):
            expected = parameters(function)
            assert parameters(getattr(ours, method))[: len(expected)] == expected


def test_log_levels():
    levels = {name: value for name, value in vars(decord.logging).items() if name.isupper()}
    assert levels == {name: getattr(pydecode.logging, name) for name in levels} != {}


@pytest.mark.parametrize("name", FILES)
def test_frames_and_facts(name):
    ours, theirs = readers(name)
    assert len(ours) == len(theirs) == ours._num_frame
    assert ours.get_key_indices() == theirs.get_key_indices()
    times = [reader.get_frame_timestamp(range(len(ours))) for reader in (ours, theirs)]
    assert_allclose(times[0][:, 0], times[1][:, 0], atol=1e-5, strict=True)
    if name == "variable_rate":
        assert ours.get_avg_fps() == pytest.approx(len(ours) / times[0][-1, 1])
    else:
        assert ours.get_avg_fps() == pytest.approx(theirs.get_avg_fps())
        assert_allclose(*times, atol=1e-5)
    indices = [*random.Random(0).choices(range(len(ours)), k=12), -1, 0]
    assert_same(ours.get_batch(indices), theirs.get_batch(indices))


@pytest.mark.parametrize("name", ["h264_plain", "rotate_90"])
@pytest.mark.parametrize("size", [{"width": 64}, {"width": 225, "height": 99}])
def test_resizing(name, size):
    ours, theirs = readers(name, **size)
    assert_same(ours[7], theirs[7])


@pytest.mark.parametrize(
    "key", [5, -1, np.int64(30), slice(3, 9), slice(None, None, -20), slice(5, 5)], ids=str
)
def test_indexing(key):
    assert_same(*(reader[key] for reader in readers("h264_bpyramid")))


@pytest.mark.parametrize("indices", [[], range(2, 90, 30), [2.9, 7.1], [[1, 2], [9, 1]]], ids=str)
def test_batch_coercions(indices):
    assert_same(*(reader.get_batch(indices) for reader in readers("h264_bpyramid")))


@pytest.mark.parametrize(
    "moves",
    [
        "r.seek(30)",
        "r.seek(98)",
        "r[80], r.seek(30)",
        "r[50], r.seek(0)",
        "r.seek_accurate(37)",
        "r.next(), r.skip_frames(9)",
        "r.get_batch([50, 7])",
        "r.get_batch([5, 9, 5])",
    ],
)
def test_the_cursor(moves):
    ours, theirs = readers("h264_plain")
    for reader in ours, theirs:
        eval(moves, {"r": reader})
    assert_same(ours.next(), theirs.next())


@pytest.mark.parametrize(
    ("call", "text"),
    [
        ("d.VideoReader('/no/such.mp4')", "Error reading /no/such.mp4"),
        ("d.VideoReader(io.BytesIO(b'x' * 99))", "Error reading 99 bytes"),
        ("d.VideoReader(audio)", "cannot find video stream with wanted index: -1"),
        ("d.VideoReader(path, ctx=0)", ""),
        ("d.VideoReader(path)[100]", "Index: 100 out of bound: 100"),
        ("d.VideoReader(path).get_batch([100])", "Out of bound indices: [100]"),
        ("d.VideoReader(path).get_batch([-101])", "Invalid negative indices"),
        ("d.VideoReader(path).seek(100)", ""),
        ("d.VideoReader(path).skip_frames(0)", ""),
        ("next(d.VideoReader(path))", ""),
        ("d.AudioReader('/no/such.mp4')", "ERROR opening"),
        ("d.AudioReader(path)", "Can't find audio stream"),
        ("d.VideoLoader([path], d.cpu(), (2, 9, 9, 3), 0, 0, 3)", "Invalid shuffle mode"),
        ("d.bridge.set_bridge('jax')", ""),
    ],
)
def test_a_handler_of_decords_error_catches_ours(call, text):
    def failure(library):
        names = {"path": str(video("h264_plain")), "audio": str(video("audio_only"))}
        with pytest.raises(Exception) as caught:  # noqa: PT011
            eval(call, {"d": library, "io": io, **names})
        assert text in str(caught.value)
        return caught.type

    ours, theirs = both(failure)
    assert issubclass(ours, pydecode.DECORDError if theirs is decord.DECORDError else theirs)


@pytest.mark.parametrize("shuffle", [0, 1, 2])
@pytest.mark.parametrize(
    ("size", "interval", "skip"), [(2, 1, 5), (7, 0, 0), (3, 4, 0), (9, -1, -1)]
)
def test_loader(shuffle, size, interval, skip):
    def batches(library):
        paths = [str(video(name)) for name in ("h264_plain", "h264_bpyramid")]
        loader = library.VideoLoader(
            paths, library.cpu(), (size, 48, 64, 3), interval, skip, shuffle
        )
        loader.reset()
        found = [(at.asnumpy().tolist(), at.dtype, f.asnumpy().tobytes()) for f, at in loader]
        return len(loader), sorted(found) if shuffle else found

    ours, theirs = both(batches)
    assert ours == theirs


@pytest.mark.parametrize("mono", [True, False])
@pytest.mark.parametrize("rate", [-1, 16000])
def test_audio_shape(film, rate, mono):
    ours, theirs = both(lambda library: library.AudioReader(str(film), sample_rate=rate, mono=mono))
    assert len(ours) == len(theirs) == ours.shape[0]
    # decord keeps the encoder's padding after the end of the edit.
    assert 0 <= theirs.shape[1] - ours.shape[1] < 1024


def test_audio_samples(film):
    """Mono, at the file's rate: decord garbles several channels, and slips when it resamples."""
    ours, theirs = both(lambda library: library.AudioReader(str(film)))
    for key in 1234, slice(0, 176000), slice(30000, 30100):
        assert_allclose(ours[key].asnumpy(), theirs[key].asnumpy(), atol=1e-5, strict=True)
    assert_allclose(*(r.get_batch([9, 5000, 9]).asnumpy() for r in (ours, theirs)), atol=1e-5)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3"])
def test_audio_files(tmp_path, name):
    path = write_audio(tmp_path / name, sweeps(1, 44100), 44100)
    ours, theirs = both(lambda library: library.AudioReader(str(path)))
    assert_allclose(ours._array, theirs._array, atol=1e-5, strict=True)
    assert ours.add_padding() == theirs.add_padding()


def test_frames_with_audio(film):
    ours, theirs = both(lambda library: library.AVReader(str(film))[:])
    assert_same(ours[1], theirs[1])
    sounds = [[sound.asnumpy() for sound in side[0]] for side in (ours, theirs)]
    # decord works out the bounds in float32, which moves some by a sample.
    assert all(abs(a.shape[1] - b.shape[1]) <= 1 for a, b in zip(*sounds, strict=True))
    assert_allclose(*(np.hstack(side)[:, :176000] for side in sounds), atol=1e-5)
