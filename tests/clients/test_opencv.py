"""The same calls on OpenCV's VideoCapture and on pydecode's, with local files alone."""

import importlib
import io
import json
import os
import sys

import numpy as np
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from hypothesis.stateful import run_state_machine_as_test as run_machine
from numpy.testing import assert_array_equal
from PIL import Image

from pydecode import opencv as cv
from tests.corpus import CASES, ffmpeg, pictures, video
from tests.helpers import ROOT, run_python
from tests.loopback import loopback_only

PACKAGES = ROOT / "build/clients/opencv"
# OpenCV counts these rightly, and seeks in them exactly.
SOUND = [
    *("h264_bpyramid", "h264_10bit", "hevc_10bit", "bt709", "full_range", "grey", "mjpeg"),
    *("prores", "ffv1", "odd_size_420", "unaligned_width", "rotate_90", "rotate_180", "h264_mbaff"),
]
COMPARED = [
    getattr(cv, f"CAP_PROP_{name}")
    for name in (
        *("POS_FRAMES", "POS_MSEC", "FRAME_WIDTH", "FRAME_HEIGHT", "FPS", "FOURCC", "FRAME_COUNT"),
        *("BITRATE", "ORIENTATION_META", "ORIENTATION_AUTO", "BACKEND", "CONVERT_RGB"),
    )
]
# Where a plain loop gives other pictures. Each has its row in docs/opencv.md.
DIFFERENT = {
    *("bt2020", "phone_hdr"),
    *("phone_mirrored", "flipped"),
    "cover_art_first",
}


@pytest.fixture(scope="module")
def cv2():
    """Only these tests find it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [str(PACKAGES), *sys.path])
        patch.setenv("OPENCV_FFMPEG_LOGLEVEL", "-8")
        # Its import changes this one.
        patch.setenv("LD_LIBRARY_PATH", os.environ.get("LD_LIBRARY_PATH", ""))
        yield importlib.import_module("cv2")
    del sys.modules["cv2"]


def assert_same(ours, theirs):
    if isinstance(theirs, tuple):
        assert (ours[0], type(ours[1])) == (theirs[0], type(theirs[1]))
        assert_array_equal(ours[1], theirs[1], strict=True)
    else:
        assert (ours, type(ours)) == (theirs, type(theirs))


class SideBySide(RuleBasedStateMachine):
    def __init__(self, cv2, name):
        super().__init__()
        self.path, self.captures = str(video(name)), (cv.VideoCapture(), cv2.VideoCapture())
        self.cv2, self.has_sought = cv2, False

    def both(self, method, *arguments):
        results = [getattr(capture, method)(*arguments) for capture in self.captures]
        assert_same(*results)
        return results[0]

    def teardown(self):
        self.both("release")

    @initialize()
    def begin(self):
        self.open(0)

    @rule(threads=st.integers(0, 3))
    def open(self, threads):
        params = [cv.CAP_PROP_N_THREADS, threads] if threads else []
        assert self.both("open", self.path, cv.CAP_FFMPEG, params)
        if threads and "mjpeg" not in self.path:
            assert self.both("get", cv.CAP_PROP_N_THREADS) == threads
        assert self.both("getBackendName") == "FFMPEG"
        self.has_sought = False

    @precondition(lambda self: self.captures[1].get(cv.CAP_PROP_POS_FRAMES) > 80)
    @rule()
    def release(self):
        self.has_sought = False
        self.both("release")

    @rule(count=st.integers(1, 12))
    def read(self, count):
        for _ in range(count):
            self.both("read")

    @rule(count=st.integers(1, 30))
    def grab(self, count):
        for _ in range(count):
            self.both("grab")

    def is_at_the_start(self):
        """There OpenCV retrieves the frame from before a seek, which is a listed difference."""
        return self.has_sought and self.captures[1].get(cv.CAP_PROP_POS_FRAMES) == 0

    @rule()
    def retrieve(self):
        if self.is_at_the_start():
            first = self.cv2.VideoCapture(self.path)
            first.set(cv.CAP_PROP_ORIENTATION_AUTO, self.both("get", cv.CAP_PROP_ORIENTATION_AUTO))
            assert_same(self.captures[0].retrieve(), first.read())
        else:
            self.both("retrieve")

    @rule(method=st.sampled_from(["read", "retrieve"]), spare=st.sampled_from([0, 0, 1]))
    def into_an_array(self, method, spare):
        method = "read" if self.is_at_the_start() else method
        sides = cv.CAP_PROP_FRAME_HEIGHT, cv.CAP_PROP_FRAME_WIDTH
        shape = [max(int(self.both("get", side)), 1) + spare for side in sides]
        images = [np.ones((*shape, 3), np.uint8) for _ in self.captures]
        ours, theirs = (
            getattr(c, method)(its) for c, its in zip(self.captures, images, strict=True)
        )
        assert_same(ours, theirs)
        if self.both("get", cv.CAP_PROP_ORIENTATION_META) != 90:
            assert (ours[1] is images[0]) == (theirs[1] is images[1])
            assert_array_equal(*images)

    @rule(frame=st.integers(0, 105) | st.floats(0, 105))
    def seek_to_frame(self, frame):
        self.has_sought = self.both("set", cv.CAP_PROP_POS_FRAMES, frame)

    @rule(time=st.integers(0, 210).map(lambda step: 20 * step) | st.floats(0, 4200))
    def seek_to_time(self, time):
        self.has_sought = self.both("set", cv.CAP_PROP_POS_MSEC, time)

    @rule(is_on=st.booleans())
    def orient(self, is_on):
        self.both("set", cv.CAP_PROP_ORIENTATION_AUTO, int(is_on))

    @rule(name=st.sampled_from([3, 4, 5, 6, 7, 10, 38, 47, 48, 70]), value=st.integers(1, 9))
    def set_in_vain(self, name, value):
        assert not self.both("set", name, value)

    @rule(name=st.sampled_from([8, 10, 40, 41, 46]))
    def get_what_only_opencv_has(self, name):
        self.both("get", name)

    @invariant()
    def properties_agree(self):
        self.both("isOpened")
        for name in COMPARED:
            self.both("get", name)


@pytest.mark.parametrize("name", SOUND)
def test_call_by_call(cv2, name):
    chosen = settings(max_examples=12, stateful_step_count=30, phases=[Phase.generate])
    run_machine(lambda: SideBySide(cv2, name), settings=chosen)


def test_a_plain_loop_gives_opencvs_bytes_on_the_corpus(cv2):
    different, compared = set(), 0
    for name in (name for name, case in CASES.items() if not case.damaged):
        ours = cv.VideoCapture(video(name))
        # On several threads, OpenCV's Theora and interlaced MPEG-4 are not always FFmpeg's.
        theirs = cv2.VideoCapture(video(name), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        while (mine := ours.read())[0] and (other := theirs.read())[0]:
            compared += 1
            if not np.array_equal(mine[1], other[1]):
                different.add(name)
                break
    # That one depends on FFmpeg's version.
    assert (different - {"joined_cuts_hevc"}, compared > 10_000) == (DIFFERENT, True)


def test_the_constants_are_opencvs(cv2):
    ours = {name: value for name, value in vars(cv).items() if name.startswith("CAP_")}
    assert len(ours) > 15
    assert ours == {name: getattr(cv2, name) for name in ours}
    assert {name for name in dir(cv2.VideoCapture) if name[0] != "_"} <= set(dir(cv.VideoCapture))


@pytest.mark.parametrize("as_file", [False, True])
def test_opencv_answers_about_the_same_frame_and_takes_over_there(cv2, as_file):
    path = video("h264_bpyramid")
    sources = [io.BytesIO(path.read_bytes()) if as_file else path for _ in range(2)]
    ours, theirs = (its.VideoCapture(sources.pop(), cv2.CAP_FFMPEG, []) for its in (cv, cv2))
    for position in 0, 1, 2, 24, 70, 5:
        for capture in ours, theirs:
            capture.set(cv2.CAP_PROP_POS_FRAMES, position)
        assert_same(ours.read(), theirs.read())
        for name in cv2.CAP_PROP_FRAME_TYPE, cv2.CAP_PROP_PTS, cv2.CAP_PROP_LRF_HAS_KEY_FRAME:
            assert ours.get(name) == theirs.get(name), (position, name)
    assert_same(ours.retrieve(None, 1), theirs.retrieve(None, 1))
    assert_array_equal(*(its.read(cv2.UMat())[1].get() for its in (ours, theirs)))
    # OpenCV's pixels in this mode depend on whether it has converted any before.
    theirs = cv2.VideoCapture(path)
    assert [its.set(cv2.CAP_PROP_CONVERT_RGB, 0) for its in (ours, theirs)] == [True, True]
    theirs.set(cv2.CAP_PROP_POS_FRAMES, 7)
    assert_same(luma := ours.read(), theirs.read())
    assert luma[1].shape == (144, 192)


def test_a_pattern_of_images_goes_to_opencv(cv2, tmp_path):
    wanted = np.frombuffer(pictures((96, 64), 3, 0), np.uint8).reshape(3, 64, 96, 3)
    for number, picture in enumerate(wanted):
        Image.fromarray(picture).save(tmp_path / f"{number:02}.png")
    capture = cv.VideoCapture(tmp_path / "%02d.png")
    for picture in wanted:
        assert_array_equal(capture.read()[1], picture[..., ::-1])


ALIAS = """
import json, sys, zlib
import pydecode
served, read = [], pydecode._read.video.Video.read
def counting(self, frames, *rest):
    served.extend(frames)
    return read(self, frames, *rest)
pydecode._read.video.Video.read = counting
if sys.argv[2] == "ours":
    pydecode.alias_as_opencv()
"""
SCENEDETECT = """
from scenedetect import ContentDetector, SceneManager, detect, open_video
frames = lambda scenes: [[(at.frame_num, at.seconds) for at in scene] for scene in scenes]
result = [frames(detect(sys.argv[1], ContentDetector()))]
video, manager = open_video(sys.argv[1], backend="opencv"), SceneManager()
video.seek(1.5)
manager.add_detector(ContentDetector())
manager.detect_scenes(video, frame_skip=2)
result += [frames(manager.get_scene_list()), video.frame_size, video.aspect_ratio]
result += [video.duration.frame_num, str(video.frame_rate)]
for target in 100, 3, 0, 77, 2.5, 500:
    video.seek(target)
    frame = video.read()
    result.append([frame is not False and zlib.crc32(frame), video.frame_number, video.position_ms])
"""
SLEAP = """
import numpy as np, sleap_io
sleap_io.set_default_video_plugin("opencv")
video = sleap_io.load_video(sys.argv[1])
result = [len(video), video.shape, video.fps]
for wanted in 0, 77, 3, len(video) - 1, slice(40, 60, 3), [130, 5, 5, 64]:
    result.append(zlib.crc32(np.ascontiguousarray(video[wanted])))
"""


def run_isolated(program, *arguments):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, (ROOT, PACKAGES)))}
    command = [*loopback_only(), sys.executable, "-c", program, *map(str, arguments)]
    launch = "import subprocess, sys; subprocess.run(sys.argv[1:], check=True)"
    return run_python(launch, *command, env=environment)


@pytest.fixture(scope="module", params=["film.mp4", "film.mkv"])
def three_scenes(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("scenes") / request.param
    scenes = [f"{kind}=s=160x96:r=30000/1001:d=2" for kind in ("testsrc2", "smptebars", "testsrc")]
    inputs = " ".join(f"-f lavfi -i {scene}" for scene in scenes)
    ffmpeg(f"{inputs} -filter_complex concat=n=3 -c:v libx264 -pix_fmt yuv420p -g 40", path)
    return path


@pytest.mark.parametrize("client", [SCENEDETECT, SLEAP], ids=["PySceneDetect", "sleap-io"])
def test_a_client_gets_the_same_results(client, three_scenes):
    program = f"{ALIAS}{client}print(json.dumps([result, len(served)]))"
    (ours, served), (theirs, none) = (
        json.loads(run_isolated(program, three_scenes, side)) for side in ("ours", "theirs")
    )
    assert ours == theirs
    assert (served > 15, none) == (True, 0)
    if client is SCENEDETECT:
        assert [start[0] for start, _ in ours[0]] == [0, 60, 120]


def test_the_alias_holds_in_child_processes_of_the_real_package():
    program = """if True:
        import multiprocessing, subprocess, sys
        from cv2 import VideoCapture as Real
        import cv2, pydecode

        earlier = Real(sys.argv[1])
        pydecode.alias_as_opencv(subprocesses=True)
        assert isinstance(earlier, cv2.VideoCapture) and isinstance(cv2.VideoCapture(), Real)
        asked = (
            f"type(it := __import__('cv2.data').VideoCapture({sys.argv[1]!r})).__module__,"
            " it.read()[0], it.get(40)"
        )
        for method in "spawn", "forkserver":
            with multiprocessing.get_context(method).Pool(1) as pool:
                print(*pool.apply(eval, (asked, {})), flush=True)
        subprocess.run([sys.executable, "-c", f"print({asked})"], check=True)
    """
    lines = run_isolated(program, video("anamorphic")).splitlines()
    assert lines == ["pydecode.opencv.capture True 4.0"] * 3
