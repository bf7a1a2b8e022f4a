"""A forked ffmpeg behaves as one that is started in the ordinary way."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

from tests.corpus import video
from tests.corpus.programs import run_program


def test_output_and_status_are_the_programs_own(monkeypatch):
    path = video("ts_h264")
    given = path.read_bytes()
    commands = [
        "ffmpeg -v error -i pipe:0 -f framemd5 -",
        f"ffprobe -v error -show_packets {path.name}",
        "ffprobe -v error missing.mp4",
    ]

    def ordinary(command):
        result = subprocess.run(command.split(), input=given, capture_output=True, check=False)
        return result.returncode, result.stdout, result.stderr

    def forked(command):
        result = run_program(command.split(), given)
        return result.returncode, result.stdout, result.stderr

    monkeypatch.chdir(path.parent)
    wanted = list(map(ordinary, commands))
    assert [code for code, _, _ in wanted] == [0, 0, 1]
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(forked, commands * 3)) == wanted * 3
