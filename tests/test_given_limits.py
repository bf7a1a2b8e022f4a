"""`Limits` tightens what an open and a read may cost, and `probe` tells a size beforehand."""

import io
import os
import pickle
import threading
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import numpy as np
import pytest

from pydecode import (
    AudioReader,
    AVReader,
    ByteRange,
    Clip,
    FrameFormat,
    LimitError,
    Limits,
    OpenError,
    VideoLoader,
    VideoReader,
    cpu,
    probe,
    read_clips,
)
from pydecode.index.build import builder
from pydecode.index.build.pictures import Pictures
from tests.corpus import AV1, CASES, FRAMES, SIZE, VP9, MissingEncoderError, ffmpeg, quote, video
from tests.helpers import Watched, count_scans, numbers, truth

PIXELS = SIZE[0] * SIZE[1]
FRAME_BYTES = 3 * PIXELS


@pytest.fixture
def decoders(monkeypatch):
    """It grows each time that indexing opens a decoder."""
    opened, original = [], Pictures._new_decoder
    monkeypatch.setattr(
        Pictures,
        "_new_decoder",
        lambda *rest, **named: opened.append(1) or original(*rest, **named),
    )
    return opened


@pytest.mark.parametrize("scan", ["full", "quick"])
@pytest.mark.parametrize("name", ["h264_bpyramid", "av1_short_gop", "ts_mpeg2", "wmv", "gif"])
def test_a_video_at_its_limits_opens_and_one_past_them_is_never_decoded(name, scan, decoders):
    for tight, cause in (
        (Limits(pixels=PIXELS - 1), "192x144"),
        (Limits(frames=len(truth(name)) - 4), "frames than"),
    ):
        with pytest.raises(LimitError, match=f"{name}.*{cause}") as caught:
            VideoReader(video(name), index=False, scan=scan, limits=tight)
        assert isinstance(caught.value, OpenError)
    assert not decoders
    exact = Limits(PIXELS, len(truth(name)), FRAME_BYTES, 60)
    reader = VideoReader(video(name), index=False, scan=scan, limits=exact)
    assert np.array_equal(reader[-1], truth(name)[-1])
    assert decoders


@pytest.mark.parametrize("limits", [Limits(pixels=PIXELS - 1), Limits(frames=FRAMES - 1)])
def test_a_stored_index_is_held_to_them_and_a_refusal_leaves_it_stored(limits, monkeypatch):
    path = video("h264_plain")
    index, scans = VideoReader(path).frame_index, count_scans(monkeypatch)
    for choice in ("auto", index):
        with pytest.raises(LimitError):
            VideoReader(path, index=choice, limits=limits)
    with pytest.raises(LimitError, match="clip 0"):
        read_clips([Clip(VideoReader(path), [0])], limits=limits)
    assert not scans


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("codec", ["-c:v libx264", "-c:v mjpeg", VP9, AV1])
def test_a_picture_that_grows_later_is_refused_and_is_no_damage(tmp_path, codec, threads):
    for number, size in enumerate(["64x64", "320x240"]):
        ffmpeg(f"-f lavfi -i testsrc2=s={size}:d=0.4 {codec}", tmp_path / f"{number}.nut")
    if "264" in codec:
        for number in range(2):
            ffmpeg(f"-i {quote(tmp_path / f'{number}.nut')} -c copy", tmp_path / f"{number}.ts")
    suffix = "ts" if "264" in codec else "nut"
    (tmp_path / "list").write_text(f"file 0.{suffix}\nfile 1.{suffix}\n")
    ffmpeg(f"-f concat -i {quote(tmp_path / 'list')} -c copy", path := tmp_path / "grows.mkv")
    options = {"num_threads": threads, "on_error": "black"}
    expected = VideoReader(path, **options)[:]
    reader = VideoReader(path, limits=Limits(pixels=64 * 64), **options)
    with pytest.raises(LimitError, match=r"grows\.mkv.*limit of 4,096 pixels"):
        reader[15]
    assert np.array_equal(reader[0], expected[0])
    assert reader.stats.substituted == ()
    assert VideoReader(path)[15].any()


def test_a_result_is_refused_before_anything_is_decoded():
    reader = VideoReader(video("h264_plain"), limits=Limits(PIXELS, FRAMES, 4 * FRAME_BYTES))
    tiny, floats = FrameFormat(size=2), FrameFormat(dtype="float32")
    for read in (
        lambda: reader[:5],
        lambda: reader.sample(count=10**7),
        lambda: reader.sample(),
        lambda: reader.get_frames_played_at([0] * 5),
        lambda: reader.get_batch([0, 1], format=floats),
        lambda: reader.get_batch([0], format=FrameFormat(size=200)),
        lambda: reader.sample(count=FRAMES + 1, format=tiny),
        lambda: reader.get_planes(range(9)),
        lambda: next(reader.iter_batches(5)),
        lambda: pickle.loads(pickle.dumps(reader))[:5],
        lambda: read_clips([Clip(reader, [0, 1, 2])] * 2),
    ):
        with pytest.raises(LimitError, match="h264_plain"):
            read()
    assert reader.stats.packets == 0
    assert numbers(reader[:4]) == [0, 1, 2, 3]
    assert sum(map(len, reader.iter_batches(4))) == FRAMES


def test_the_other_readers_take_them():
    path, limits = video("audio_first_longer"), Limits(result_bytes=4000)
    audio = pickle.loads(pickle.dumps(AudioReader(path, limits=limits)))
    assert audio[:1000].shape == (1, 1000)
    for read in (
        lambda: audio[:1001],
        lambda: audio.get_batch([0] * 1001),
        lambda: AVReader(path, limits=limits)[0],
        lambda: next(VideoLoader([path], cpu(), (1, 64, 64, 3), 0, 0, 0, limits=limits)),
        lambda: read_clips([Clip(path, [0])] * 3, format=FrameFormat(size=30), limits=limits),
    ):
        with pytest.raises(LimitError, match="limit of 4,000"):
            read()


def test_a_call_leaves_an_open_reader_its_own_limits():
    reader = VideoReader(video("h264_plain"))
    read_clips([Clip(reader, [0])], limits=Limits(result_bytes=FRAME_BYTES, seconds=0.5))
    time.sleep(0.5)
    assert len(reader[:]) == FRAMES


@pytest.mark.parametrize("threads", [1, 2])
def test_a_slow_read_ends_and_leaves_the_reader_usable(threads):
    file, reads = Watched(), []
    index = VideoReader(video("h264_bpyramid")).frame_index
    options = {"lazy": True, "num_threads": threads, "limits": Limits(seconds=0.5)}
    reader = VideoReader(file, index=index, on_error="black", **options)
    file.on_read = lambda: reads.append(time.sleep(0.1))
    for read in (lambda: reader[:], lambda: read_clips([Clip(reader, range(FRAMES))])):
        with pytest.raises(LimitError, match=r"longer than the limit of 0\.5 s"):
            read()
    assert len(reads) <= 14
    file.on_read = lambda: None
    assert numbers(reader[[0, 50, 99]]) == [0, 50, 99]
    assert reader.stats.substituted == ()


@pytest.mark.parametrize("kind", ["video", "audio", "clips", "probe"])
def test_a_slow_open_ends(kind):
    file, reads = Watched("audio_first_longer"), []
    file.on_read = lambda: reads.append(time.sleep(0.05))
    options = {"lazy": True, "limits": Limits(seconds=0.08)}
    opens = {
        "video": lambda: VideoReader(file, **options),
        "audio": lambda: AudioReader(file, **options),
        "clips": lambda: read_clips([Clip(file, [0])], **options),
        "probe": lambda: probe(file, limits=options["limits"]),
    }
    with pytest.raises(LimitError, match="longer than the limit"):
        opens[kind]()
    assert len(reads) <= 2


def test_waiting_for_another_threads_read_counts():
    file, is_inside, may_go = Watched(), threading.Event(), threading.Event()
    reader = VideoReader(file, lazy=True, num_threads=1)
    file.on_read = lambda: (is_inside.set(), may_go.wait(30))
    (other := threading.Thread(target=lambda: reader[5])).start()
    is_inside.wait()
    try:
        with pytest.raises(LimitError, match="longer than the limit"):
            read_clips([Clip(reader, [0])], limits=Limits(seconds=0.1))
        assert other.is_alive()
    finally:
        may_go.set()
        other.join()


@pytest.mark.parametrize("bad", [{"pixels": 0}, {"frames": 1.5}, {"seconds": -1}, {"seconds": "1"}])
def test_a_bad_limit_is_named(bad):
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        Limits(**bad)
    with pytest.raises(TypeError, match="limits must be a Limits"):
        VideoReader(video("h264_plain"), limits=bad)


PROBED = [
    *("h264_plain", "rotate_90", "ts_h264", "ts_hevc", "ts_mpeg2", "ts_mid_gop", "ps_h264"),
    *("raw_h264", "raw_mpeg2", "flv_h264", "browser_vp8", "av1_short_gop", "gif", "wmv", "mjpeg"),
    *("mp4_fragmented", "cover_art_first", "audio_first_longer", "one_frame", "y4m", "theora"),
]


@pytest.mark.parametrize("name", PROBED)
def test_probe_agrees_with_a_reader(name, decoders, monkeypatch, capfd):
    scans = count_scans(monkeypatch)
    header = probe(video(name))
    assert (scans, decoders, capfd.readouterr().err) == ([], [], "")
    metadata = VideoReader(video(name)).metadata
    for field in ("codec", "container", "stream_index", "width", "height", "rotation"):
        assert getattr(header, field) == getattr(metadata, field), field
    assert header.num_frames in (None, metadata.num_frames)
    assert header.has_audio or name != "audio_first_longer"
    if name in ("h264_plain", "ts_h264", "flv_h264"):
        assert (header.fps, header.duration) == pytest.approx((25, 4), abs=0.15)
    if name.startswith("raw"):
        assert header.duration is header.num_frames is None


def test_probe_reads_little_and_leaves_a_file_where_it_was(long_video):
    class Counted(io.BytesIO):
        total = 0

        def read(self, size=-1):
            self.total += len(data := super().read(size))
            return data

    file = Counted(b"junk" + long_video.read_bytes())
    file.seek(4)
    assert probe(file).num_frames == 90_000
    assert file.tell() == 4
    assert file.total < len(file.getvalue()) / 10


def test_probe_tells_a_size_that_no_reader_would_take():
    header = probe(b"YUV4MPEG2 W16000 H16000 F25:1 C420\nFRAME\n" + bytes(1000))
    assert (header.width, header.height) == (16000, 16000)


@pytest.mark.parametrize("name", ["audio_only", "text", "empty", "no_moov"])
def test_probe_names_a_file_that_is_no_video(name):
    assert name in CASES
    with pytest.raises(OpenError, match=name):
        probe(video(name))


def test_a_whole_gif_needs_no_learning_decode(monkeypatch):
    monkeypatch.setattr(builder, "learn_yield", None)
    reader = VideoReader(video("gif_transparent"), index=False)
    assert np.array_equal(reader[::-7], truth("gif_transparent")[::-7])


@pytest.fixture(scope="module")
def costly(tmp_path_factory):
    """Its index has to be learned from 78 million pixels."""
    path = tmp_path_factory.mktemp("costly") / "screen.mov"
    source = "color=s=1024x768:d=4,format=rgb24,drawbox=x=t*9:w=9:h=9:c=red"
    ffmpeg(f"-f lavfi -i {source} -c:v qtrle -g 50", path)
    return path.read_bytes()


@pytest.mark.usefixtures("torch")
@pytest.mark.parametrize("first", ["len", "metadata", "frame", "repr", "pickle"])
def test_torchcodecs_face_shows_the_size_before_a_long_decode(costly, first, monkeypatch, tmp_path):
    from pydecode.torchcodec import VideoDecoder

    monkeypatch.setenv("PYDECODE_CACHE_DIR", str(tmp_path))
    learned, learn = [], builder.learn_yield
    monkeypatch.setattr(
        builder, "learn_yield", lambda its: learned.append(learn(its)) or learned[-1]
    )
    decoder = VideoDecoder(bytes(bytearray(costly)))
    metadata = decoder.metadata
    metadata.path = "kept"
    assert (metadata.width, metadata.height, decoder.stream_index, learned) == (1024, 768, 0, [])
    uses = {
        "len": lambda: len(decoder) == 100,
        "metadata": lambda: metadata.num_frames == 100,
        "frame": lambda: decoder[99].shape == (3, 768, 1024),
        "repr": lambda: "num_frames: 100" in repr(metadata),
        "pickle": lambda: len(pickle.loads(pickle.dumps(decoder))) == 100,
    }
    assert uses[first]()
    assert all(use() for use in uses.values())
    assert (len(learned), metadata.path, metadata.duration_seconds) == (1, "kept", 4)
    assert decoder.metadata is metadata


@pytest.mark.parametrize("part", range(4))
def test_no_video_is_refused_for_a_size_or_a_length_that_it_has_not(part):
    opened = 0
    for name in list(CASES)[part::4]:
        with suppress(OpenError, MissingEncoderError):
            frames = len(VideoReader(video(name)))
            try:
                VideoReader(video(name), index=False, limits=Limits(2**20, frames))
            except LimitError as error:
                pytest.fail(str(error))
            opened += 1
    assert opened > 50


@pytest.mark.parametrize(("name", "muxer"), [("mjpeg", "avi"), ("vp9_altref", "ivf")])
def test_probe_takes_no_placeholder_for_a_length(name, muxer):
    header = probe(ffmpeg(f"-i {quote(video(name))} -c copy -f {muxer}", "-"))
    assert (header.num_frames, header.duration, header.width) == (None, None, SIZE[0])


@contextmanager
def held_up(file, work):
    """While another thread's work waits inside a read of the file."""
    is_inside, may_go = threading.Event(), threading.Event()
    file.on_read = lambda: (is_inside.set(), may_go.wait(30))

    def attempt():
        with suppress(LimitError):
            work()

    (other := threading.Thread(target=attempt)).start()
    is_inside.wait()
    try:
        with pytest.raises(LimitError, match="longer than the limit"):
            yield
        assert other.is_alive()
    finally:
        may_go.set()
        other.join()


def test_waiting_for_the_cursor_counts():
    reader = VideoReader(file := Watched(), lazy=True, num_threads=1, limits=Limits(seconds=1))
    with held_up(file, reader.next):
        reader.next()


def test_waiting_to_read_tags_counts():
    reader = VideoReader(file := Watched(), lazy=True, num_threads=1, limits=Limits(seconds=1))
    with held_up(file, lambda: reader[5]):
        _ = reader.metadata.tags
    assert reader.metadata.tags["handler_name"] == "VideoHandler"


def test_waiting_for_a_file_that_another_reader_uses_counts():
    whole = ByteRange(file := Watched(), 0, len(file.getvalue()))
    with held_up(file, lambda: VideoReader(whole)):
        VideoReader(whole, limits=Limits(seconds=0.1))


def test_black_bars_count_as_pixels():
    reader = VideoReader(video("h264_plain"), limits=Limits(pixels=2 * PIXELS))
    width, height = SIZE
    fitting, wider = (FrameFormat(size=(height, 2 * width + n), fit="pad") for n in (0, 1))
    assert reader.get_batch([0], format=fitting).shape == (1, height, 2 * width, 3)
    with pytest.raises(LimitError, match=f"{2 * width + 1}x{height}"):
        reader.get_batch([0], format=wider)
    with pytest.raises(ValueError, match="passes the limit"):
        VideoReader(video("h264_plain"), format=FrameFormat(size=(height, 10**7), fit="pad"))


def test_padding_and_colour_planes_do_not_count_as_pixels(tmp_path):
    ffmpeg("-f lavfi -i testsrc2=98x62:d=0.2 -pix_fmt yuv420p", path := tmp_path / "odd.mp4")
    free, held = VideoReader(path), VideoReader(path, limits=Limits(pixels=98 * 62))
    assert np.array_equal(held.get_motion_vectors([1]), free.get_motion_vectors([1]))
    assert np.array_equal(held.get_planes([1])[0][0], free.get_planes([1])[0][0])


def test_torchcodecs_audio_takes_them():
    from pydecode.torchcodec.audio_decoder import AudioDecoder

    decoder = AudioDecoder(video("audio_first_longer"), limits=Limits(result_bytes=10_000))
    assert decoder.get_samples_played_in_range(0, 0.01).data.numel()
    with pytest.raises(LimitError):
        decoder.get_all_samples()


def test_probe_leaves_any_file_object_where_it_was():
    data = video("h264_plain").read_bytes()
    (file := io.BytesIO(b"junk" + data)).seek(4)
    for source in SimpleNamespace(read=file.read, seek=file.seek), ByteRange(file, 4, len(data)):
        assert probe(source).num_frames == FRAMES
        assert file.tell() == 4


def test_probe_says_why_it_refuses_a_pipe():
    ends = os.pipe()
    os.close(ends[1])
    with open(ends[0], "rb") as pipe, pytest.raises(ValueError, match="cannot seek"):
        probe(pipe)
