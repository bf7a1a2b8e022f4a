import gc
import os
import signal

import pytest
from hypothesis import HealthCheck, settings
from PIL import ImageDraw

from pydecode import bridge
from tests.corpus import MissingEncoderError, ffmpeg, quote, video

# Idle threads of torch and of NumPy's BLAS spin, on cores that other workers could use.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("random", settings.get_profile("seeded"), derandomize=False)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


def pytest_collection_finish():
    """Spare every later garbage collection a walk through torch and the other imports."""
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except MissingEncoderError as error:
        pytest.skip(str(error))


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Keep the tests away from the user's index cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYDECODE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("PYDECODE_CACHE_SIZE", raising=False)
        yield


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_works():
    """A shell starts a background job with SIGINT ignored, and its children inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def no_collection_timer():
    """Hypothesis leaves a callback in the garbage collector, where a Ctrl-C would be swallowed."""
    gc.callbacks[:] = [each for each in gc.callbacks if "hypothesis" not in str(each.__module__)]


@pytest.fixture(autouse=True)
def native_bridge():
    yield
    bridge.reset_bridge()


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def texts(monkeypatch):
    """The words that are drawn on contact sheets."""
    written, text = [], ImageDraw.ImageDraw.text

    def recorded(draw, place, words, *rest):
        written.append(words)
        text(draw, place, words, *rest)

    monkeypatch.setattr(ImageDraw.ImageDraw, "text", recorded)
    return written


@pytest.fixture(scope="session")
def long_video(tmp_path_factory):
    """An hour of video: one small file of 100 frames, 900 times over."""
    path = tmp_path_factory.mktemp("long") / "hour.mp4"
    ffmpeg(f"-stream_loop 899 -i {quote(video('h264_bpyramid'))} -c copy", path)
    return path
