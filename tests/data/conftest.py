import shutil
from importlib.util import find_spec

import pytest

from pydecode._read.video import Video
from tests.corpus import encode, video, x264

if not find_spec("torch"):
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Two seconds, 50 frames."""
    path = tmp_path_factory.mktemp("tiny") / "tiny.mp4"
    encode(path, x264("keyint=10"), size=(80, 64), count=50)
    return path


@pytest.fixture(scope="session")
def plain():
    """Four seconds, 100 frames, with a keyframe every 24."""
    return video("h264_bpyramid")


@pytest.fixture
def entries(tiny, tmp_path):
    """Makes a dataset's entries from a pattern: "v" is a video, and "x" a broken file."""

    def make(pattern):
        paths = [tmp_path / f"{number}.mp4" for number in range(len(pattern))]
        for path, kind in zip(paths, pattern, strict=True):
            if kind == "v":
                shutil.copy(tiny, path)
            else:
                path.write_text("This is not a video.\n" * 20)
        return [(str(path), {"label": number}) for number, path in enumerate(paths)]

    return make


@pytest.fixture
def packets(monkeypatch):
    """Gets each video's count of decoded packets as it closes."""
    counts, close = {}, Video.close

    def counting(video):
        counts[video] = sum(session.counts()[0] for session in video.sessions.values())
        close(video)

    monkeypatch.setattr(Video, "close", counting)
    return counts.values()
