"""What several test files share."""

import functools
import io
import os
import re
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

from pydecode.index import obtain
from tests.corpus import ffmpeg, read_counter, video
from tests.oracle import reference_frames

ROOT = Path(__file__).parent.parent


@functools.lru_cache(maxsize=8)
def truth(name):
    """A corpus video's frames, as the ffmpeg program decodes them."""
    return reference_frames(video(name))


def numbers(frames):
    """The counters drawn on a batch of frames."""
    return [read_counter(frame) for frame in np.asarray(frames)]


def run_python(program, *arguments, timeout=120, python=sys.executable, **options):
    """Run a program in a new interpreter, and return what it prints."""
    command = [python, "-c", textwrap.dedent(program), *map(str, arguments)]
    result = subprocess.run(
        command, cwd=ROOT, capture_output=True, text=True, timeout=timeout, check=False, **options
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def passes_in_a_child(check):
    """Whether it returns without an error in a forked process, within a minute."""
    if not (child := os.fork()):
        code = 1
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            check()
            code = 0
        finally:
            os._exit(code)
    return os.waitpid(child, 0)[1] == 0


def count_scans(monkeypatch):
    """Return a list that grows by one each time that an index is built."""
    scans, build = [], obtain.build_index

    def counting(*arguments):
        scans.append(arguments)
        return build(*arguments)

    monkeypatch.setattr(obtain, "build_index", counting)
    return scans


def write_depth(folder, bits, options=""):
    """A lossless gray video that holds both extremes, and its codes."""
    codes = np.random.default_rng(0).integers(0, 2**bits, (2, 64, 96)).astype("<u2")
    codes[0, 0, :2] = 0, 2**bits - 1
    source = f"-f rawvideo -pix_fmt gray{bits}le -s 96x64 {options} -i pipe:0"
    ffmpeg(f"{source} -c:v ffv1 {options}", folder / "depth.mkv", codes.tobytes())
    return folder / "depth.mkv", codes


class Watched(io.BytesIO):
    """A file object that calls `on_read` before each read."""

    def __init__(self, name="h264_bpyramid"):
        super().__init__(video(name).read_bytes())
        self.on_read = lambda: None

    def read(self, size=-1):
        self.on_read()
        return super().read(size)


def examples_in(page):
    """The Python in a page of the manual. `py` marks what needs another library."""
    return re.findall(
        r"^```py(?:thon)?\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.S | re.M
    )
