"""OpenCV's conventions, without OpenCV."""

import io
import logging
import os
import pickle
import re
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pydecode import ClosedError, PydecodeError, VideoReader, bridge
from pydecode import opencv as cv
from tests.corpus import encode, read_counter, video, x264
from tests.helpers import ROOT, truth
from tests.opencv.test_exactness import read_all
from tests.remote.server import Server

NAME = "h264_bpyramid"


@pytest.fixture
def capture():
    with cv.VideoCapture(str(video(NAME))) as opened:
        yield opened


def shown(result):
    is_read, frame = result
    assert is_read is (frame is not None)
    return read_counter(frame[..., ::-1]) if is_read else None


def packets(capture):
    file = capture._VideoCapture__file
    return file.video.stats(file.settings.ctx).packets


def test_properties(capture):
    kilobits = 8 * video(NAME).stat().st_size // 4000
    wanted = {
        "FRAME_WIDTH": 192,
        "FRAME_HEIGHT": 144,
        "FRAME_COUNT": 100,
        "FPS": 25,
        "FOURCC": int.from_bytes(b"h264", "little"),
        "BITRATE": kilobits,
        "BACKEND": 1900,
        "ORIENTATION_META": 0,
        "ORIENTATION_AUTO": 1,
        "CONVERT_RGB": 1,
        "HW_ACCELERATION": 0,
        "POS_FRAMES": 0,
        "POS_MSEC": 0,
        "POS_AVI_RATIO": 0,
    }
    found = {name: capture.get(getattr(cv, f"CAP_PROP_{name}")) for name in wanted}
    assert found == wanted
    assert {type(value) for value in found.values()} == {float}
    assert (capture.get(10), capture.getBackendName()) == (-1, "FFMPEG")
    for name in cv.CAP_PROP_FRAME_WIDTH, cv.CAP_PROP_FPS, cv.CAP_PROP_N_THREADS, 10:
        assert capture.set(name, 3) is False
    assert (capture.set(cv.CAP_PROP_CONVERT_RGB, 1), capture.set(cv.CAP_PROP_CONVERT_RGB, 0)) == (
        True,
        False,
    )


@pytest.mark.parametrize(
    ("name", "code"),
    [("ts_hevc", b"hevc"), ("cut_mpeg4", b"FMP4"), ("ivf_vp9", b"VP90"), ("qtrle", b"rle ")],
)
def test_fourcc_names_the_codec(name, code):
    assert int(cv.VideoCapture(video(name)).get(cv.CAP_PROP_FOURCC)).to_bytes(4, "little") == code


@pytest.mark.parametrize(
    ("name", "value", "position"),
    [
        *(("FRAMES", *pair) for pair in [(0, 0), (10.6, 10), (99, 99), (150, 100), (-3, 0)]),
        *(("MSEC", *pair) for pair in [(19, 0), (20, 1), (419, 10), (9000, 100), (-5, 0)]),
        *(("AVI_RATIO", *pair) for pair in [(0.5, 50), (0.29, 29), (1, 100), (2, 100)]),
        *((name, np.inf, 100) for name in ("FRAMES", "MSEC", "AVI_RATIO")),
        *((name, np.nan, 0) for name in ("FRAMES", "MSEC", "AVI_RATIO")),
    ],
)
def test_a_seek_is_as_if_the_frame_before_had_been_read(capture, name, value, position):
    assert capture.set(getattr(cv, f"CAP_PROP_POS_{name}"), value) is True
    assert packets(capture) == 0
    before = max(position - 1, 0)
    assert capture.get(cv.CAP_PROP_POS_FRAMES) == position
    assert capture.get(cv.CAP_PROP_POS_MSEC) == pytest.approx(40 * before)
    assert capture.get(cv.CAP_PROP_POS_AVI_RATIO) == position / 100
    assert shown(capture.retrieve()) == before
    assert shown(capture.read()) == (position if position < 100 else None)


def test_a_time_names_the_frame_on_screen_unless_the_next_is_about_to_be(tmp_path):
    """Frames are 40 ms apart, but frame 9 stays for two seconds more."""
    times = r"-vf 'setpts=PTS+2*gte(N\,10)/TB' -fps_mode passthrough"
    encode(tmp_path / "a.mkv", f"{times} {x264()}", count=50)
    capture = cv.VideoCapture(tmp_path / "a.mkv")
    wanted = {15: 0, 25: 1, 360: 9, 2300: 9, 2390: 10, 2400: 10, 3960: 49, 3990: None, np.inf: None}
    for milliseconds, frame in wanted.items():
        capture.set(cv.CAP_PROP_POS_MSEC, milliseconds)
        assert shown(capture.read()) == frame, milliseconds


def test_grab_decodes_nothing_and_retrieve_needs_one(capture):
    assert capture.retrieve() == (False, None)
    assert [capture.grab() for _ in range(25)] == [True] * 25
    assert packets(capture) == 0
    first, second = capture.retrieve()[1], capture.retrieve()[1]
    assert packets(capture) == 1
    first[:] = 0
    assert_array_equal(second, truth(NAME)[24, ..., ::-1])
    assert sum(capture.grab() for _ in range(80)) == 75
    assert capture.retrieve() == capture.read() == (False, None)
    assert capture.get(cv.CAP_PROP_POS_FRAMES) == 100


@pytest.mark.parametrize(("stride", "most"), [(1, 100), (15, 75)])
def test_a_loop_decodes_no_packet_twice(stride, most):
    capture = cv.VideoCapture(video(NAME), cv.CAP_FFMPEG, [cv.CAP_PROP_N_THREADS, 1])
    assert capture.get(cv.CAP_PROP_N_THREADS) == 1
    for i in range(100):
        assert capture.grab()
        assert i % stride or shown(capture.retrieve()) == i
    # The first frame is drained out, as a lone read's is.
    assert packets(capture) <= most + 1


def test_lost_frames_cost_no_more_than_intact_ones():
    capture = cv.VideoCapture(video("zeroed_mp4"), cv.CAP_FFMPEG, [cv.CAP_PROP_N_THREADS, 1])
    assert len(read_all(capture)) == 100
    assert packets(capture) <= 125


def test_frames_are_plain_arrays_whatever_the_bridge(capture, torch):
    bridge.set_bridge("torch")
    frame = capture.read()[1]
    assert (type(frame), frame.flags.c_contiguous, frame.flags.writeable) == (np.ndarray, 1, 1)


def test_an_array_that_fits_is_filled_and_any_other_left_alone(capture):
    canvas = np.zeros((150, 200, 3), np.uint8)
    for image in np.zeros((144, 192, 3), np.uint8), canvas[3:-3, 4:-4]:
        capture.set(cv.CAP_PROP_POS_FRAMES, 0)
        for wanted in truth(NAME)[:30]:
            assert capture.read(image)[1] is image
            assert_array_equal(image, wanted[..., ::-1])
    assert canvas.sum() == canvas[3:-3, 4:-4].sum()
    for image in np.zeros((2, 2, 3), np.uint8), np.zeros((144, 192, 3), np.float32):
        assert shown(capture.retrieve(image=image)) == 29
        assert not image.any()


@pytest.mark.parametrize("name", ["rotate_90", "rotate_180", "phone_hdr"])
def test_orientation_can_be_turned_off_and_on(name):
    capture = cv.VideoCapture(video(name))
    upright, angle = capture.read()[1], capture.get(cv.CAP_PROP_ORIENTATION_META)
    assert angle == VideoReader(video(name)).metadata.rotation > 0
    assert capture.set(cv.CAP_PROP_ORIENTATION_AUTO, 0)
    assert_array_equal(capture.retrieve()[1], np.rot90(upright, angle // 90))
    sizes = capture.get(cv.CAP_PROP_FRAME_HEIGHT), capture.get(cv.CAP_PROP_FRAME_WIDTH)
    assert (capture.get(cv.CAP_PROP_ORIENTATION_AUTO), *sizes) == (0, 144, 192)
    assert capture.set(cv.CAP_PROP_ORIENTATION_AUTO, 1)
    assert_array_equal(capture.retrieve()[1], upright)


def assert_closed(capture):
    assert capture.isOpened() is capture.grab() is capture.set(cv.CAP_PROP_POS_FRAMES, 1) is False
    assert capture.read() == capture.retrieve() == (False, None)
    assert capture.get(cv.CAP_PROP_FRAME_COUNT) == -1
    with pytest.raises(ClosedError):
        capture.getBackendName()
    capture.release()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("absent.mp4", "absent.mp4: No such file"),
        ("no_moov", "moov atom not found"),
        ("playlist", "playlist|not in any video format"),
        (".", "it is a folder"),
        ("a\0b", "null"),
        (None, "No such file"),
        (0, "camera 0 in this way needs OpenCV"),
        ("rtsp://me:secret@127.0.0.1:1/live", "rtsp://127.0.0.1:1/live in this way needs OpenCV"),
        ("rtspsrc user-pw=secret ! appsink", "the pipeline rtspsrc ... in this way needs OpenCV"),
        ("frame_%04d.png", "needs OpenCV"),
    ],
)
def test_a_failed_open_is_logged_and_not_raised(capture, source, cause, caplog):
    source = video(source) if source in ("no_moov", "playlist") else source
    assert capture.open(source) is False
    [record] = caplog.records
    assert (record.name, record.levelno) == ("pydecode.opencv", logging.WARNING)
    assert re.search(cause, record.message)
    assert "secret" not in record.message
    assert_closed(capture)
    assert capture.open(filename=video(NAME)) is True
    assert shown(capture.read()) == 0


def test_no_backend_is_any_backend():
    assert cv.VideoCapture(video("h264_plain"), None).read()[0]


def test_release_frees_the_file(capture):
    assert_closed(cv.VideoCapture())
    core = capture._VideoCapture__file.video
    capture.release()
    assert_closed(capture)
    assert core.source is None


def test_exception_mode(capture):
    assert capture.getExceptionMode() is False
    capture.setExceptionMode(True)
    capture.set(cv.CAP_PROP_POS_FRAMES, 100)
    calls = capture.grab, capture.read, capture.retrieve, lambda: capture.set(cv.CAP_PROP_FPS, 1)
    for call in *calls, lambda: capture.open("absent.mp4"):
        with pytest.raises(PydecodeError):
            call()
    assert capture.getExceptionMode() is True


def test_sources(tmp_path):
    path = tmp_path / "100%d! .mp4"
    path.write_bytes(data := video(NAME).read_bytes())
    with Server() as server, path.open("rb") as file:
        file.seek(50)
        for source in os.fsencode(path), path.as_uri(), server.put(data), io.BytesIO(data), file:
            capture = cv.VideoCapture(source, cv.CAP_FFMPEG, [])
            capture.set(cv.CAP_PROP_POS_FRAMES, 61)
            assert shown(capture.read()) == 61


def test_the_timeout_reaches_the_server(caplog):
    with Server() as server:
        url, server.always = server.put(video(NAME)), "stall"
        assert not cv.VideoCapture(url, cv.CAP_ANY, [cv.CAP_PROP_OPEN_TIMEOUT_MSEC, 20]).isOpened()
    assert "0.02 s" in caplog.text


def test_after_an_outage_the_same_frame_can_be_read(long_video, caplog):
    with Server() as server:
        capture = cv.VideoCapture(server.put(long_video))
        capture.set(cv.CAP_PROP_POS_FRAMES, 50_060)
        server.always = 403
        assert capture.read() == (False, None)
        [record] = caplog.records
        assert (record.levelname, "403" in record.message) == ("ERROR", True)
        server.always = None
        assert shown(capture.read()) == 60


def test_threads_share_out_the_frames(capture):
    def work():
        while (number := shown(capture.read())) is not None:
            seen.append(number)

    seen, threads = [], [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(seen) == list(range(100))


def test_a_subclass_may_override_anything():
    class Counting(cv.VideoCapture):
        def __init__(self, path):
            self._file = self.position = "its own"
            super().__init__(path)

        def open(self):
            pytest.fail("OpenCV's methods do not call each other's overrides")

        grab = release = retrieve = open

        def read(self):
            return shown(super().read())

    assert Counting(video(NAME)).read() == 0


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda capture: capture.open(1.5), TypeError),
        (lambda capture: capture.open(), TypeError),
        (lambda capture: capture.open(path="a.mp4"), TypeError),
        (lambda capture: capture.open("a.mp4", 0, [70]), ValueError),
        (lambda capture: capture.get(1.0), TypeError),
        (lambda capture: capture.set(1, "3"), TypeError),
        (pickle.dumps, TypeError),
    ],
)
def test_bad_arguments_raise_and_leave_it_open(capture, call, error):
    with pytest.raises(error):
        call(capture)
    assert shown(capture.read()) == 0


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    page = (ROOT / "docs/opencv.md").read_text().partition("## The alias")[0]
    encode(tmp_path / "video.mp4", x264(), count=250)
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert len(names["kept"]) == 17
