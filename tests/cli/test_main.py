"""What all commands have in common, and `doctor`."""

import fcntl
import os
import pty
import re
import shutil
import struct
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from pydecode._ext.av_log import ffmpeg_version
from pydecode.cli import doctor
from pydecode.cli.main import COMMANDS
from tests import corpus
from tests.gpu import standin

ROOT = Path(__file__).resolve().parents[2]


def python(*words, env=os.environ, **options):
    return subprocess.Popen([sys.executable, *words], env={**env, "PYTHONPATH": ROOT}, **options)


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("play clip.mp4", 2, "invalid choice"),
        ("info", 2, "required"),
        ("info absent.mp4", 1, "absent.mp4: No such file"),
        ("info 'two\nlines.mp4'", 1, r"two\nlines.mp4"),
        ("info clip.mp4 --stream 5", 1, "cannot find video stream"),
        ("info clip.mp4 --index clip.mp4", 1, "the index clip.mp4"),
        ("frames clip.mp4", 2, "say which frames"),
        ("frames clip.mp4 --at 1:75", 2, "is not a time"),
        ("frames clip.mp4 --at 10:00", 2, "outside clip.mp4"),
        ("frames clip.mp4 --every 0", 2, "must be positive"),
        ("frames clip.mp4 --every 1 --fps 2", 2, "not allowed with"),
        ("frames clip.mp4 --start 2 --end 1", 2, "before start"),
        ("frames clip.mp4 --numbers 5000", 2, "no frame 5000 in clip.mp4"),
        ("frames clip.mp4 --numbers 5:5", 2, "selects no frame"),
        ("frames clip.mp4 --numbers ::0", 2, "is not a list"),
        ("frames clip.mp4 --numbers 1 --end 1", 2, "do not go with"),
        ("frames clip.mp4 --numbers 1,2 -o a.png", 2, "name a folder"),
        ("frames clip.mp4 --numbers 1 -o a.png --format jpg", 2, "contradicts"),
        ("frames clip.mp4 --numbers 1 -o clip.mp4", 1, "clip.mp4: "),
        ("frames clip.mp4 --numbers 1 --width 99999", 2, "limit"),
        ("frames clip.mp4 --numbers 1 --device tpu", 2, "is not cpu"),
        ("frames clip.mp4 --numbers 1 --device cuda:99", 1, "clip.mp4"),
        ("frames clip.mp4 --numbers 1,2 -o -", 2, "name a folder"),
        ("frames . --numbers 1 -o -", 2, "for a single video"),
        ("frames clip.mp4 other.mp4 --numbers 1 -o a.npy", 2, "for a single video"),
        ("frames clip.mp4 --keyframes --start 0.1 --end 0.2", 2, "selects no frame"),
        ("frames clip.mp4 --keyframes --tolerance 1", 2, "does not go with"),
        ("frames clip.mp4 --numbers 1 --short-side 9 --width 9", 2, "does not go with"),
        ("frames clip.mp4 --numbers 1 --quality 101", 2, "from 1 to 100"),
        ("frames clip.mp4 --numbers 1 --quality 50 -o a.png", 2, "is for jpg"),
        ("frames . --numbers 1 --device cuda:99", 1, "cannot be used"),
        ("frames . --numbers 1 -o clip.mp4/out", 1, "cannot write in"),
        ("sheet clip.mp4 --overwrite --skip-existing", 2, "does not go with"),
        ("sheet clip.mp4 -o a.txt", 2, "must end in"),
        ("sheet clip.mp4 --count 5000", 2, "cannot hold"),
        ("doctor a.mp4 nosuch://me:SECRET@host/v.mp4", 2, "nosuch://host/v.mp4"),
        ("index", 2, "name videos"),
        ("index clip.mp4 --clear-cache", 2, "take no videos"),
        ("verify clip.mp4 --device cuda:99", 1, "cannot be used"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(run, line, code, words):
    result = run(line)
    assert (result.code, result.out) == (code, "")
    assert re.fullmatch(r"pydecode: .+\n", result.err)
    assert words in result.err
    assert os.listdir() == ["clip.mp4"]


def test_a_closed_pipe_is_no_error_to_print(add):
    reading, writing = os.pipe()
    os.close(reading)
    process = python("-m", "pydecode", "info", "clip.mp4", stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (process.communicate()[1], process.returncode) == (b"", 141)


def test_bars_show_on_a_terminal_only(run, monkeypatch):
    code = (
        "from pydecode.cli import main, terminal; terminal.BAR_DELAY_SECONDS = 0\n"
        "for line in 'index .', 'verify .', 'sheet clip.mp4', 'sheet .':\n"
        "    assert not main.main(line.split())"
    )
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    process, screen = python("-c", code, stdout=theirs, stderr=theirs), b""
    os.close(theirs)
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while shown := terminal.read(4096):
            screen += shown
    assert process.wait() == 0
    labels = set(re.findall(rb"(\w+): +0%\|", screen))
    assert labels == {b"Scanning", b"Indexing", b"Verifying", b"Reading"}
    # A folder gets one bar, and none for each video.
    last = screen.split(b"to clip_sheet.png")[1]
    assert set(re.findall(rb"(\w+): +\d+%\|[^\r]*?(videos|frames|B)", last)) == {
        (b"Reading", b"videos")
    }
    monkeypatch.setattr("pydecode.cli.terminal.BAR_DELAY_SECONDS", 0)
    assert run("index clip.mp4").err == ""


def test_doctor_names_what_is_missing(run, monkeypatch):
    monkeypatch.setattr(doctor, "CODECS", ("h264", "nosuch"))
    monkeypatch.setattr(doctor, "EXTRAS", {"no-such-package": "nothing"})
    result = run("doctor")
    assert result.code == 0
    assert re.search(rf"{re.escape(ffmpeg_version())}\nCodecs +h264\n +Missing: nosuch", result.out)
    assert "pip install no-such-package" in result.out
    assert run("doctor --device cuda:99").code == 1


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("g++"), reason="needs the stand-in")
def test_commands_on_the_stand_in_for_a_gpu(add):
    code = (
        "from pydecode.cli.main import main\n"
        "for line in 'doctor', 'verify clip.mp4', 'frames clip.mp4 --numbers 50,3 -o out.npy':\n"
        "    assert not main([*line.split(), '--device', 'cuda:0']), line"
    )
    process = python("-c", code, env=standin.environment(), stdout=subprocess.PIPE, text=True)
    assert "gpu(0): " in process.communicate()[0]
    assert process.returncode == 0
    assert [corpus.read_counter(frame) for frame in np.load("out.npy")] == [50, 3]


def test_the_manual_s_commands_run(run):
    corpus.ffmpeg("-stream_loop 39 -i clip.mp4 -c copy", Path("talk.mp4"))
    os.renames("clip.mp4", "videos/clip.mp4")
    lines = re.findall(r"^pydecode ([^#\n]+)", (ROOT / "docs/cli.md").read_text(), re.MULTILINE)
    assert len({line.split()[0] for line in lines}) == len(COMMANDS)
    for line in lines:
        assert "://" not in line
        assert run(line).code == 0, line


def test_a_value_error_from_the_work_is_no_bad_argument(run, monkeypatch):
    def fail(*arguments):
        raise ValueError("the encoder refuses")

    monkeypatch.setattr("pydecode.cli.writing.Writer.encode", fail)
    assert run("frames clip.mp4 --count 1") == (1, "", "pydecode: the encoder refuses\n")
    assert run("frames clip.mp4 --count 1 --width 90000").code == 2
