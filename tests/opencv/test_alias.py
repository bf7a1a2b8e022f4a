"""What is left to OpenCV, here a fake that records its calls and touches no device or network."""

import io
import os
import sys
import types

import pytest

import pydecode
from pydecode import opencv as cv
from pydecode.opencv import real
from tests.corpus import video
from tests.helpers import run_python
from tests.opencv.test_capture import NAME, shown
from tests.remote.server import Server

FRAME_TYPE, SAR_NUM, FORMAT, BUFFERSIZE = 69, 40, 8, 38


@pytest.fixture
def cv2(monkeypatch):
    class Fake:
        def __init__(self, *arguments):
            self.arguments, self.position, self.is_open, self.raises = arguments, 0, True, False
            module.made.append(self)

        def isOpened(self):
            return self.is_open and "absent" not in str(self.arguments)

        def grab(self):
            self.position += 1
            return True

        def read(self, image=None):
            return self.grab(), f"frame {self.position - 1}"

        def retrieve(self, image=None, flag=0):
            return True, f"flag {flag}"

        def get(self, name):
            return self.position if name in (cv.CAP_PROP_POS_FRAMES, FRAME_TYPE) else 1000 + name

        def set(self, name, value):
            self.position = value if name == cv.CAP_PROP_POS_FRAMES else self.position
            return name != BUFFERSIZE

        def release(self):
            self.is_open = False

        def getBackendName(self):
            return "FAKE"

        def setExceptionMode(self, enable):
            self.raises = enable

        @staticmethod
        def waitAny(streams, timeout):
            return streams

    module = types.ModuleType("cv2")
    vars(module).update(
        VideoCapture=Fake, Fake=Fake, made=[], error=type("error", (Exception,), {})
    )
    monkeypatch.setitem(sys.modules, "cv2", module)
    monkeypatch.setattr(real, "replaced", None)
    return module


def test_the_alias_replaces_the_class_alone_and_isinstance_holds(cv2):
    before, earlier = dict(vars(cv2)), cv2.VideoCapture(0)
    for _ in range(2):
        pydecode.alias_as_opencv()
    assert vars(cv2) == before | {"VideoCapture": cv.VideoCapture}

    class Own(cv2.VideoCapture):
        pass

    for capture in earlier, cv2.VideoCapture(0), cv2.VideoCapture(video(NAME)):
        assert isinstance(capture, cv2.VideoCapture)
        assert isinstance(capture, cv2.Fake)
        assert not isinstance(capture, Own)
    assert isinstance(Own(), cv2.VideoCapture)
    assert Own().__class__ is Own
    assert not isinstance(io.BytesIO(), cv2.VideoCapture)


def test_the_alias_needs_opencv():
    with pytest.raises(ModuleNotFoundError, match="cv2"):
        pydecode.alias_as_opencv()


@pytest.mark.parametrize("is_aliased", [False, True])
@pytest.mark.parametrize(
    "arguments",
    [
        (0, 0),
        (1, 200, [3, 640]),
        (os.devnull, 0),
        ("rtsp://127.0.0.1:1/live", 0),
        ("udp://127.0.0.1:1", 1900),
        ("http://127.0.0.1:1/live.m3u8?token=1", 0),
        ("videotestsrc ! appsink", 0),
        ("frame_%04d.png", 0),
        ("pipe:0", 0),
        (NAME, 1800),
        (NAME, 0, [FORMAT, -1]),
        (NAME, 0, [cv.CAP_PROP_CONVERT_RGB, 0]),
        (NAME, 0, [cv.CAP_PROP_HW_ACCELERATION, 3]),
    ],
)
def test_what_is_no_plain_file_goes_to_opencv(cv2, arguments, is_aliased):
    arguments = tuple(str(video(NAME)) if each == NAME else each for each in arguments)
    if is_aliased:
        pydecode.alias_as_opencv()
    capture = cv.VideoCapture(*arguments)
    [fake] = cv2.made
    assert fake.arguments == arguments
    assert (capture.isOpened(), capture.getBackendName(), capture.grab()) == (True, "FAKE", True)
    assert (capture.read(), capture.retrieve()) == ((True, "frame 1"), (True, "flag 0"))
    assert (capture.get(cv.CAP_PROP_FPS), capture.set(cv.CAP_PROP_FPS, 5)) == (1005, True)
    assert cv.VideoCapture.waitAny([capture, fake]) == [fake, fake]
    capture.setExceptionMode(True)
    assert capture.open(video(NAME))
    assert (fake.raises, fake.is_open, shown(capture.read())) == (True, False, 0)


def test_a_file_does_not_touch_opencv_until_a_property_is_lacking(cv2):
    pydecode.alias_as_opencv()
    capture = cv2.VideoCapture(str(video(NAME)), 0, [cv.CAP_PROP_HW_ACCELERATION, 1])
    assert (capture.set(cv.CAP_PROP_FRAME_WIDTH, 640), shown(capture.read())) == (False, 0)
    assert not cv2.made
    assert (capture.get(SAR_NUM), capture.set(BUFFERSIZE, 1)) == (1040, False)
    assert capture.retrieve(None, 1) == (True, "flag 1")
    for position in 5, 80, 3:
        capture.set(cv.CAP_PROP_POS_FRAMES, position)
        assert shown(capture.read()) == position
        assert capture.get(FRAME_TYPE) == position + 1
    assert capture.set(cv.CAP_PROP_POS_FRAMES, 50)
    assert capture.set(FORMAT, -1)
    assert capture.read() == (True, "frame 50")
    capture.release()
    assert [fake.is_open for fake in cv2.made] == [False]


def test_only_the_alias_lets_opencv_try_what_pydecode_refuses(cv2, caplog):
    capture = cv.VideoCapture(video("concat_script"))
    assert (capture.get(SAR_NUM), capture.isOpened()) == (1040, False)
    assert [fake.arguments for fake in cv2.made] == [()]
    pydecode.alias_as_opencv()
    caplog.clear()
    assert cv2.VideoCapture(video("concat_script")).getBackendName() == "FAKE"
    assert not cv2.VideoCapture("absent.mp4").isOpened()
    assert caplog.messages == ["Error reading absent.mp4: No such file or directory"]
    capture.setExceptionMode(True)
    with pytest.raises(cv2.error, match="No such file"):
        capture.open("absent.mp4")


def test_under_the_alias_a_body_without_a_length_is_taken_for_a_camera(cv2):
    pydecode.alias_as_opencv()
    with Server() as server:
        url = server.put(video(NAME))
        for server.always in None, "no ranges":
            assert shown(cv2.VideoCapture(url).read()) == 0
        server.always = "no ranges or length"
        assert cv2.VideoCapture(url).read() == (True, "frame 0")


@pytest.mark.parametrize(("subprocesses", "owner"), [(False, "cv2"), (True, "pydecode")])
def test_child_processes_are_reached_only_on_request(tmp_path, subprocesses, owner):
    """Like OpenCV's, this package puts its own folder on the path and imports "cv2" again."""
    (tmp_path / "cv2").mkdir()
    (tmp_path / "cv2/cv2.py").write_text("class VideoCapture: pass")
    (tmp_path / "cv2/data.py").write_text("")
    (tmp_path / "cv2/__init__.py").write_text(
        "import importlib, sys\n"
        "saved, package = sys.path[:], sys.modules.pop('cv2')\n"
        "sys.path.insert(1, __path__[0])\n"
        "VideoCapture = importlib.import_module('cv2').VideoCapture\n"
        "sys.modules['cv2'], sys.path = package, saved\n"
    )
    program = f"""
        import multiprocessing, subprocess, sys, pydecode

        for _ in range(2):
            pydecode.alias_as_opencv(subprocesses={subprocesses})
        asked = "__import__('cv2.data').VideoCapture.__module__.partition('.')[0]"
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.apply(eval, (asked,)), flush=True)
        subprocess.run([sys.executable, "-c", f"print({{asked}})"], check=True)
    """
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    assert run_python(program, env=environment).split() == [owner] * 2
