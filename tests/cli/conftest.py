import shlex
from typing import NamedTuple

import pytest

from pydecode.cli.main import main
from tests import corpus
from tests.oracle import reference_frames

# Each with the one treatment that changes it.
TREATED = [
    ("phone_hdr", "tone_map"),
    ("anamorphic", "square_pixels"),
    ("h264_mbaff", "deinterlace"),
]


class Result(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def add(tmp_path, monkeypatch):
    """Work in an empty folder with an empty cache; `add` copies a case of the corpus there."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("PYDECODE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")

    def copy(case, name):
        path = tmp_path / "work" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(corpus.video(case).read_bytes())
        return path

    copy("h264_bpyramid", "clip.mp4")
    return copy


@pytest.fixture
def run(add, capsys):
    def command(line):
        code = main(shlex.split(line))
        return Result(code, *capsys.readouterr())

    return command


@pytest.fixture(scope="session")
def truth():
    """The frames of clip.mp4."""
    return reference_frames(corpus.video("h264_bpyramid"))
