"""Write videos with the ffmpeg program."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from tests.corpus.drawing import FRAMES, SIZE, pictures
from tests.corpus.programs import run_program

RATE = 25
GOP = 24

# FFmpeg 7.1 gives retimed frames no duration, and so writes an edit list without the last.
KEEP_LAST_FRAME = "-bsf:v setts=pts=PTS:dts=DTS:duration=10"
LACKING = re.compile(rb"Unknown encoder '|Unrecognized option '\w+-params'|No such filter")


class MissingEncoderError(Exception):
    """The installed ffmpeg cannot make this kind of file."""


def run(command: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    words = shlex.split(command)
    result = run_program(words, stdin)
    # conda-forge's FFmpeg 9 can read Xvid, Theora and rav1e's AV1, but needs help to write them.
    if LACKING.search(result.stderr) and (spare := os.environ.get("SPARE_FFMPEG")):
        result = run_program([spare, *words[1:]], stdin)
    if result.returncode:
        log = result.stderr.decode(errors="replace")
        if missing := re.search(r"Unknown encoder '(.+?)'|option '(\w+)-params'", log):
            raise MissingEncoderError(f"this ffmpeg has no {missing[1] or missing[2]} encoder")
        raise RuntimeError(f"{command}\n{log[-1000:]}")
    return result


def quote(path: Path) -> str:
    return shlex.quote(str(path))


def ffmpeg(options: str, out: Path | None, stdin: bytes = b"") -> bytes:
    """Write to `out`, or to an unseekable pipe whose content is returned."""
    target = quote(out) if out else "pipe:1"
    return run(f"ffmpeg -v error -y {options} -threads 1 -bitexact {target}", stdin).stdout


def encode(
    out: Path | None,
    options: str,
    size: tuple[int, int] = SIZE,
    count: int = FRAMES,
    first: int = 0,
) -> bytes:
    source = f"-f rawvideo -pix_fmt rgb24 -s {size[0]}x{size[1]} -r {RATE} -i pipe:0"
    return ffmpeg(f"{source} {options}", out, pictures(size, count, first))


def encode_two_pass(out: Path, options: str) -> None:
    log = quote(out.with_name("pass"))
    encode(None, f"{options} -pass 1 -passlogfile {log} -f null")
    encode(out, f"{options} -pass 2 -passlogfile {log}")


def x264(*params: str, pix_fmt: str = "yuv420p") -> str:
    """H.264 with a fixed closed GOP and runs of three B-frames, unless overridden."""
    base = (f"keyint={GOP}", "scenecut=0", "bframes=3", "b-adapt=0", "ref=3")
    joined = ":".join(base + params)
    return f"-c:v libx264 -preset veryfast -pix_fmt {pix_fmt} -x264-params {joined}"


def x265(*params: str, pix_fmt: str = "yuv420p") -> str:
    """HEVC with a fixed open GOP and runs of three B-frames, unless overridden."""
    base = (f"keyint={GOP}", "scenecut=0", "bframes=3", "b-adapt=0", "open-gop=1", "crf=23")
    joined = ":".join((*base, "pools=none", "frame-threads=1", "log-level=error", *params))
    return f"-c:v libx265 -preset ultrafast -pix_fmt {pix_fmt} -x265-params {joined}"


VP8 = f"-c:v libvpx -pix_fmt yuv420p -b:v 300k -g {GOP} -cpu-used 4"
VP9 = f"-c:v libvpx-vp9 -pix_fmt yuv420p -b:v 200k -g {GOP} -cpu-used 5"
AV1 = "-c:v libsvtav1 -pix_fmt yuv420p -preset 10 -crf 30 -svtav1-params lp=1"
MPEG2 = "-c:v mpeg2video -q:v 4 -g 12 -bf 2 -sc_threshold 1000000000"
ALTREF = "-auto-alt-ref 1 -lag-in-frames 16 -g 40"
