"""VideoReader's arguments, indexing and cursor."""

import dataclasses
import io
import os
import shutil

import numpy as np
import pytest

import pydecode
from pydecode import PydecodeError, VideoReader, bridge, cpu, gpu
from pydecode.context import as_context
from tests.corpus import GOP, video
from tests.helpers import numbers, run_python, truth
from tests.oracle import reference_frames

NAME = "h264_bpyramid"


@pytest.fixture
def reader():
    with VideoReader(video(NAME)) as opened:
        yield opened


def test_indexing(reader):
    assert len(reader) == reader._num_frame == 100
    singles = [reader[i] for i in (0, -1, -100, np.int64(7), np.array(8), np.uint8(9))]
    assert numbers(singles) == [0, 99, 0, 7, 8, 9]
    assert (singles[0].shape, singles[0].dtype) == ((144, 192, 3), np.uint8)
    assert numbers(reader[90::4]) == [90, 94, 98]
    assert numbers(reader[3::-1]) == [3, 2, 1, 0]
    assert numbers(reader[[5, 1, 5]]) == numbers(reader[np.array([5, 1, 5])]) == [5, 1, 5]
    assert reader[7:7].shape == reader.get_batch([]).shape == (0, 144, 192, 3)


@pytest.mark.parametrize(
    ("indices", "expected"),
    [
        ([50, -1, 50, 3], [50, 99, 50, 3]),
        (range(3), [0, 1, 2]),
        ((i for i in (4, 2)), [4, 2]),
        (np.array([[1, 2], [9, 8]], np.int8), [1, 2, 9, 8]),
        ([1.9, -1.9, 99.5], [1, 99, 99]),
        (3, [3]),
    ],
)
def test_batches(reader, indices, expected):
    batch = reader.get_batch(indices)
    assert batch.flags.c_contiguous
    assert np.array_equal(batch, truth(NAME)[expected])


@pytest.mark.parametrize(
    ("index", "error", "text"),
    [
        (100, IndexError, "Index: 100 out of bound: 100"),
        (-101, IndexError, "Index: -1 out of bound: 100"),
        ([3, 100], IndexError, r"Out of bound indices: \[100\]"),
        ([-101], IndexError, r"Invalid negative indices: \[-101\]"),
        ([10**30], IndexError, "Out of bound"),
        (np.array([2**64 - 1], np.uint64), IndexError, "Out of bound"),
        (range(10**15), IndexError, "Out of bound"),
        ([float("inf")], IndexError, "Out of bound"),
        ([float("nan")], ValueError, "NaN"),
        (True, TypeError, "boolean"),
        (np.True_, TypeError, "boolean"),
        ([1, True], TypeError, "boolean"),
        (np.ones(100, bool), TypeError, "boolean"),
        (1.5, TypeError, "integer"),
        ("3", TypeError, "numbers"),
        (None, TypeError, "integer"),
        ((1, 2), TypeError, "frames alone"),
    ],
)
def test_bad_indices(reader, index, error, text):
    with pytest.raises(error, match=text):
        reader[index]


@pytest.mark.parametrize("width", [192, 64, 50, 33])
@pytest.mark.parametrize("offset", [64, 61])
def test_out_is_filled_and_nothing_around_it(width, offset):
    reader = VideoReader(video(NAME), width=width)
    size = 3 * 144 * width * 3
    memory = np.full(size + 256, 0xAB, np.uint8)
    out = memory[offset : offset + size].reshape(3, 144, width, 3)
    assert reader.get_batch([60, 2, 60], out=out) is out
    assert np.array_equal(out, reader.get_batch([60, 2, 60]))
    assert (memory[:offset] == 0xAB).all()
    assert (memory[offset + size :] == 0xAB).all()


def test_an_unfit_out_is_refused(reader):
    good = np.empty((2, 144, 192, 3), np.uint8)
    frozen = good.copy()
    frozen.flags.writeable = False
    for out in (good[:1], good.astype(np.float32), good[::-1], np.asfortranarray(good), frozen):
        with pytest.raises(ValueError, match="out must"):
            reader.get_batch([0, 1], out=out)
    with pytest.raises(TypeError, match="out must"):
        reader.get_batch([0], out=[])


@pytest.mark.parametrize(
    ("name", "asked", "size"),
    [
        (NAME, (64, -1), (64, 144)),
        (NAME, (0, 77), (192, 77)),
        (NAME, (224, 224), (224, 224)),
        (NAME, (35, 21), (35, 21)),
        ("rotate_90", (96, -1), (96, 192)),
    ],
)
def test_width_and_height_are_swscales_bilinear(name, asked, size):
    reader = VideoReader(video(name), cpu(0), *asked)
    assert np.array_equal(reader[:5], reference_frames(video(name), size=size)[:5])


def test_the_cursor(reader):
    def upcoming():
        return numbers([reader.next()])[0]

    assert [upcoming(), upcoming()] == [0, 1]
    for indices, following in (([50, 7], 8), ([5, 9, 5], 10), ([], 11)):
        reader.get_batch(indices)
        assert upcoming() == following
    reader.seek(30)
    assert upcoming() == 2 * GOP
    assert numbers([reader[30]]) == [30]
    reader.seek(98)
    assert upcoming() == 4 * GOP
    reader.seek(30)
    assert upcoming() == GOP
    reader.seek_accurate(41)
    reader.skip_frames(2)
    assert upcoming() == 43
    assert numbers(list(reader)) == list(range(100))
    reader.skip_frames(5)
    with pytest.raises(StopIteration):
        reader.next()
    with pytest.raises(TypeError):
        next(reader)


def test_where_decord_asserts_the_error_is_both_kinds(reader):
    for mistake in (
        lambda: reader.seek(100),
        lambda: reader.seek_accurate(-1),
        lambda: reader.skip_frames(0),
        lambda: VideoReader(video(NAME), ctx=0),
        lambda: bridge.set_bridge("caffe"),
    ):
        with pytest.raises(AssertionError) as caught:
            mistake()
        assert isinstance(caught.value, ValueError)


def test_times_and_keyframes(reader):
    assert reader.get_avg_fps() == 25.0
    assert reader.get_key_indices() == reader.frame_index.keyframes.tolist() == [0, 24, 48, 72, 96]
    assert np.array_equal(reader.frame_index.times, np.arange(100) / 25)
    assert reader.get_frame_timestamp(-1).tolist() == np.float32([3.96, 4]).tolist()
    assert reader.get_frame_timestamp([[1, 2]]).shape == (1, 2, 2)
    assert reader.get_frame_timestamp(slice(3)).dtype == np.float32
    with pytest.raises(ValueError, match="read-only"):
        reader.frame_index.times[0] = 1


@pytest.mark.parametrize(
    "name",
    [
        "ts_late_start",
        "ts_wrap",
        "ts_concatenated",
        "mpeg2_open_gop",
        "raw_h264",
        "raw_hevc",
        "avi_h264_bframes",
        "avi_to_mp4",
        "mp4_edit_list",
        "ts_mid_gop",
    ],
)
def test_times_are_regular_whatever_the_timestamps(name):
    reader = VideoReader(video(name))
    assert np.allclose(reader.frame_index.times, np.arange(len(reader)) / 25)
    assert reader.metadata.duration == pytest.approx(len(reader) / 25)


def test_metadata():
    metadata = VideoReader(video("rotate_90"), width=32).metadata
    assert (metadata.codec, metadata.pixel_format, metadata.bit_depth) == ("h264", "yuv420p", 8)
    assert (metadata.width, metadata.height, metadata.rotation) == (144, 192, 90)
    assert (metadata.num_frames, metadata.fps, metadata.duration) == (100, 25, 4)
    with pytest.raises(dataclasses.FrozenInstanceError):
        metadata.width = 1
    assert VideoReader(video("bt709")).metadata.color_space == "bt709"
    assert VideoReader(video("full_range_vp9")).metadata.color_range == "pc"
    assert VideoReader(video("hevc_10bit")).metadata.bit_depth == 10
    assert VideoReader(video("h264_mbaff")).metadata.interlaced
    assert VideoReader(video("anamorphic")).metadata.sample_aspect_ratio == pytest.approx(4 / 3)


def test_stream_index():
    path = video("two_video_streams")
    second = VideoReader(path, stream_index=1)
    assert (len(VideoReader(path)), len(second), second.metadata.stream_index) == (100, 120, 1)
    assert numbers(second[[119, 0]]) == [619, 500]
    for path, number in ((video("two_video_streams"), 2), (video("audio_first_longer"), 0)):
        with pytest.raises(PydecodeError, match=f"cannot find video stream .* index: {number}"):
            VideoReader(path, stream_index=number)


class Unseekable:
    def __init__(self, data):
        self.data = data

    def read(self):
        return self.data


def test_every_kind_of_source():
    path = video(NAME)
    data = path.read_bytes()
    offset = io.BytesIO(b"junk" + data)
    offset.seek(4)
    with open(path, "rb") as file:
        sources = [str(path), path, path.as_uri(), data, bytearray(data), memoryview(data), file]
        readers = [VideoReader(uri) for uri in (*sources, offset, Unseekable(data))]
        assert not file.closed
    offset.seek(4)
    for reader in (*readers, VideoReader(offset, lazy=True)):
        assert numbers(reader[[77, 5]]) == [77, 5]


@pytest.mark.parametrize(
    "name",
    [
        "a%d.png",
        "http:x.mp4",
        "concat:a|b",
        "file:x",
        "a b.mp4",
        "影片 🎬",
        "-",
        "pipe:0",
        b"\xff.mp4",
    ],
)
def test_a_file_name_is_just_a_name(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(video(NAME), os.fsdecode(name))
    assert numbers(VideoReader(os.fsdecode(name))[[40]]) == [40]


def test_open_errors_name_the_file_and_the_cause(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path, cause in (("gone.mp4", "No such file"), ("", "folder"), ("pipe", "pipe or a device")):
        with pytest.raises(
            RuntimeError, match=f"Error reading {tmp_path / path}.*{cause}"
        ) as caught:
            VideoReader(tmp_path / path)
        assert isinstance(caught.value, pydecode.DECORDError)
        assert isinstance(caught.value, FileNotFoundError) == (path == "gone.mp4")
    with pytest.raises(RuntimeError, match=r"Error reading 900 bytes: "):
        VideoReader(io.BytesIO(b"no video " * 100))


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"uri": 5}, TypeError),
        ({"uri": io.StringIO("text")}, TypeError),
        ({"uri": Unseekable(b"data"), "lazy": True}, ValueError),
        ({"width": "224"}, TypeError),
        ({"width": 10**6, "height": 10**6}, ValueError),
        ({"num_threads": 1.5}, TypeError),
        ({"fault_tol": "1"}, TypeError),
        ({"format": "rgb"}, TypeError),
        ({"output": "jax"}, ValueError),
        ({"index": 3}, TypeError),
        ({"on_error": "ignore"}, ValueError),
    ],
)
def test_bad_arguments(arguments, error):
    with pytest.raises(error):
        VideoReader(**{"uri": video(NAME), **arguments})


def test_contexts():
    assert [repr(cpu()), repr(gpu(1))] == ["cpu(0)", "gpu(1)"]
    assert [as_context(name) for name in ("cpu", "cuda", "cuda:2")] == [cpu(0), gpu(0), gpu(2)]
    assert numbers(VideoReader(video(NAME), cpu(5), num_threads=-1)[[9]]) == [9]


def test_a_subclass_may_override_and_add_anything():
    class Halved(VideoReader):
        def __init__(self, path):
            super().__init__(uri=str(path), num_threads=1)
            self.path = path

        @property
        def timestamps(self):
            return self.get_frame_timestamp(range(len(self)))

        def __getitem__(self, index):
            return super().__getitem__(index)[::2]

    reader = Halved(video(NAME))
    assert reader.timestamps.shape == (100, 2)
    assert next(iter(reader)).shape == next(reversed(reader)).shape == (72, 192, 3)


def test_results_are_numpy_arrays_with_decords_methods(reader):
    batch = reader[:2]
    assert isinstance(batch, pydecode.ndarray.NDArray)
    assert isinstance(batch[0], np.ndarray)
    assert (len(batch), batch.dtype, batch.ctx) == (2, "uint8", cpu(0))
    assert type(batch.asnumpy()) is np.ndarray
    assert np.shares_memory(batch.asnumpy(), batch)
    assert np.shares_memory(np.from_dlpack(batch), batch)
    assert type(batch.mean()) is np.float64
    assert type(batch.max()) is np.uint8
    assert type(batch.sum(axis=0)) is np.ndarray
    kept = batch.copy()
    reader[:50]
    assert np.array_equal(batch, kept)


def test_the_torch_bridge(reader, torch):
    from concurrent.futures import ThreadPoolExecutor

    with bridge.use_torch():
        tensor = reader[3]
        assert ThreadPoolExecutor().submit(lambda: reader[3].asnumpy()).result().shape[2] == 3
        assert isinstance(VideoReader(video(NAME), output="numpy")[0], np.ndarray)
    assert torch.equal(tensor, torch.tensor(truth(NAME)[3]))
    native = reader[torch.tensor(3)]
    assert bridge.bridge_out(native) is native
    bridge.set_bridge("torch")
    assert bridge.bridge_out(native).data_ptr() == native.ctypes.data
    assert torch.from_dlpack(native).data_ptr() == native.ctypes.data
    bridge.reset_bridge()
    tensors = VideoReader(video(NAME), torch.device("cpu"), output="torch")
    out = torch.empty(2, 144, 192, 3, dtype=torch.uint8)
    assert tensors.get_batch(torch.tensor([8, 4]), out=out) is out
    assert torch.equal(out, tensors[[8, 4]])


def test_importing_and_reading_load_only_numpy_and_print_nothing():
    program = """
        import os, sys
        os.dup2(1, 2)
        before = set(sys.modules)
        import pydecode
        pydecode.VideoReader(sys.argv[1], on_error="black")[:]
        loaded = {name.split(".")[0] for name in set(sys.modules) - before}
        print(*sorted(n for n in loaded - sys.stdlib_module_names if "cython" not in n))
    """
    assert run_python(program, video("zeroed_mp4")) == "numpy pydecode\n"
