"""torchcodec's face, without torchcodec. tests/clients compares the two."""

import io
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pydecode import VideoReader
from pydecode.plugins.webdataset import VideoHandler
from tests.corpus import encode, ffmpeg, quote, video
from tests.helpers import count_scans, numbers, run_python, truth
from tests.sound import sweeps, write_audio

torch = pytest.importorskip("torch")
face = pytest.importorskip("pydecode.torchcodec")

NAME = "h264_bpyramid"


def counters(data):
    return numbers(data.movedim(-3, -1).flatten(0, -4))


@pytest.fixture(scope="module")
def late(tmp_path_factory):
    """Its first frame is at 5 s."""
    path = tmp_path_factory.mktemp("face") / "late.mp4"
    ffmpeg(f"-i {quote(video(NAME))} -c copy -output_ts_offset 5", path)
    return path


@pytest.mark.parametrize("seek_mode", ["exact", "approximate"])
def test_frames_by_number_and_by_the_containers_time(late, seek_mode):
    decoder = face.VideoDecoder(late, seek_mode=seek_mode)
    assert np.array_equal(decoder[-1].permute(1, 2, 0), truth(NAME)[-1])
    assert counters(decoder.get_frames_at([7, -1]).data) == [7, 99]
    assert tuple(decoder.get_frame_played_at(6.01))[1:] == (6, 0.04)
    assert counters(decoder.get_frames_played_in_range(5.05, 5.16).data) == [1, 2, 3]
    assert decoder.get_all_frames(fps=0.5).pts_seconds.tolist() == [5, 7]
    found = decoder.metadata
    assert (found.begin_stream_seconds, found.end_stream_seconds, found.average_fps) == (5, 9, 25)
    assert counters(pickle.loads(pickle.dumps(decoder))[50:52]) == [50, 51]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda decoder: decoder[100], IndexError),
        (lambda decoder: decoder[[1]], TypeError),
        (lambda decoder: decoder[5:2], RuntimeError),
        (lambda decoder: decoder.get_frames_at([0.5]), RuntimeError),
        (lambda decoder: decoder.get_frame_played_at(4.9), IndexError),
        (lambda decoder: decoder.get_frames_played_at([9]), RuntimeError),
        (lambda decoder: decoder.get_frames_played_in_range(5, 10), ValueError),
        (lambda decoder: face.VideoDecoder("absent.mp4"), RuntimeError),
        (lambda decoder: face.VideoDecoder(video(NAME), stream_index=1), ValueError),
        (lambda decoder: face.AudioDecoder(video(NAME)), ValueError),
    ],
)
def test_errors_are_of_torchcodecs_kinds(late, call, error):
    with pytest.raises(error):
        call(face.VideoDecoder(late))


def test_every_kind_of_source():
    data = video(NAME).read_bytes()
    with video(NAME).open("rb") as file:
        for source in (
            data,
            torch.tensor(list(data), dtype=torch.uint8),
            io.BytesIO(data),
            file,
            file,
        ):
            assert counters(face.VideoDecoder(source)[30:31]) == [30]


def test_crops_follow_one_another_exactly():
    crops = [face.CenterCrop((101, 91)), face.CenterCrop((50, 40))]
    decoder = face.VideoDecoder(video("rotate_90"), transforms=crops, dimension_order="NHWC")
    assert np.array_equal(decoder[3], truth("rotate_90")[3, 72:122, 52:92])
    clockwise = VideoReader(video("rotate_90")).metadata.rotation
    assert (decoder.metadata.height, decoder.metadata.rotation % 360) == (192, 360 - clockwise)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
@pytest.mark.parametrize("transforms", [[], [face.Resize((10, 9))]])
def test_the_last_of_an_odd_number_of_columns_is_right(tmp_path, dtype, transforms):
    source = "-f lavfi -i color=cyan:s=64x48:d=0.1,scale=41:30 -c:v ffv1 -pix_fmt yuv420p"
    ffmpeg(source, tmp_path / "odd.mkv")
    frame = face.VideoDecoder(tmp_path / "odd.mkv", transforms=transforms, output_dtype=dtype)[0]
    assert torch.equal(frame[..., -1], frame[..., 0])


def test_decoders_that_are_open_together_share_an_index(monkeypatch, tmp_path):
    monkeypatch.setenv("PYDECODE_CACHE_DIR", str(tmp_path))
    scans, data = count_scans(monkeypatch), video(NAME).read_bytes()
    with ThreadPoolExecutor(8) as pool:
        decoders = list(pool.map(face.VideoDecoder, [data] * 16))
    assert [counters(each[n : n + 1]) for n, each in enumerate(decoders)] == [
        [n] for n in range(16)
    ]
    assert len(scans) == 1


@pytest.mark.parametrize(
    ("policy", "last"), [("repeat_last", [97, 99, 99]), ("wrap", [97, 99, 97])]
)
def test_samplers(late, policy, last):
    decoder, options = face.VideoDecoder(late), {"num_frames_per_clip": 3, "policy": policy}
    by_index = face.clips_at_regular_indices(
        decoder, num_clips=2, num_indices_between_frames=2, sampling_range_end=98, **options
    )
    by_time = face.clips_at_regular_timestamps(
        decoder,
        seconds_between_clip_starts=3.88,
        seconds_between_frames=0.08,
        sampling_range_start=5.01,
        sampling_range_end=9,
        **options,
    )
    assert counters(by_index.data) == counters(by_time.data) == [0, 2, 4, *last]
    assert by_time.pts_seconds.shape == (2, 3)


def test_audio(tmp_path):
    played = sweeps(2, 8000)
    path = write_audio(tmp_path / "sound.wav", played, 8000, "-c:a pcm_f32le")
    samples = face.AudioDecoder(path).get_samples_played_in_range(0.5, 9)
    assert np.array_equal(samples.data, played[:, 4000:])
    assert tuple(samples)[1:] == (0.5, 1.5, 8000)
    mixed = face.AudioDecoder(path, sample_rate=4000, num_channels=1)
    assert mixed.get_all_samples().data.shape == (1, 8000)


@pytest.mark.parametrize(
    "installed", ["", "raise OSError('no libavutil')", "ffmpeg_major_version = None"]
)
def test_the_alias_stands_in_for_a_missing_or_broken_torchcodec(installed, tmp_path):
    if installed:
        (tmp_path / "torchcodec.py").write_text(installed)
    program = """
        import subprocess, sys, pydecode
        pydecode.alias_as_torchcodec(subprocesses=True)
        check = (
            "from torchcodec.decoders import VideoDecoder; from importlib.metadata import version;"
            f"print(len(VideoDecoder({sys.argv[1]!r})), version('torchcodec'), flush=True)"
        )
        exec(check)
        subprocess.run([sys.executable, "-c", check], check=True)
    """
    output = run_python(program, video(NAME), env={**os.environ, "PYTHONPATH": str(tmp_path)})
    assert output.split() == ["100", "0.17.0"] * 2


def test_the_stand_in_reads_images_and_writes_wav(tmp_path):
    from pydecode.compat import torchcodec_media as media

    encode(tmp_path / "one.png", "", count=1)
    expected = VideoReader(tmp_path / "one.png")[0]
    assert np.array_equal(media.decode_image(tmp_path / "one.png").permute(1, 2, 0), expected)
    assert len(media.decode_image((tmp_path / "one.png").read_bytes(), mode="GRAY")) == 1
    encoder = media.AudioEncoder(torch.from_numpy(sweeps(1, 8000)), sample_rate=8000)
    heard = face.AudioDecoder(encoder.to_tensor("wav")).get_all_samples().data
    assert np.allclose(heard, sweeps(1, 8000), atol=2**-15)
    with pytest.raises(RuntimeError, match="only as WAV"):
        encoder.to_tensor("mp3")


def test_the_webdataset_handler():
    data = video(NAME).read_bytes()
    assert len(VideoHandler()("left.MP4", data)) == 100
    assert numbers(VideoHandler(count=2, num_threads=1)(".mp4", data)) == [0, 99]
    assert VideoHandler()("json", b"{}") is None
