"""The frames that a reader must return, from the ffmpeg program and none of our code."""

import re

import numpy as np

from tests.corpus.programs import run_program

PPM_HEADER = re.compile(rb"P6\n(\d+) (\d+)\n255\n")


def reference_frames(path, *, size=None, stream=None, interpolation="bilinear", options=()):
    """Decode a file front to back on one thread, and return (frames, height, width, 3) RGB.

    Frames are upright, and have `size` (width, height) or else the first frame's size. `stream`
    is an index among all the file's streams; the default is the first video that is no cover.
    `options` go to ffmpeg's demuxer and decoder.
    """
    command = ["ffmpeg", "-v", "error", "-threads", "1", *options, "-i", f"file:{path}"]
    command += ["-map", "0:V:0" if stream is None else f"0:{stream}", "-fps_mode", "passthrough"]
    command += ["-filter_threads", "1", "-sws_flags", interpolation, "-pix_fmt", "rgb24"]
    if size:
        command += ["-vf", f"scale={size[0]}:{size[1]}:flags={interpolation}"]
    command += ["-c:v", "ppm", "-threads", "1", "-f", "rawvideo", "-"]
    result = run_program(command)
    header = PPM_HEADER.match(result.stdout)
    if not header:
        raise RuntimeError(f"ffmpeg decodes no frame of {path}:\n{result.stderr.decode()[-1000:]}")
    width, height = int(header[1]), int(header[2])
    rows = np.frombuffer(result.stdout, np.uint8).reshape(-1, header.end() + height * width * 3)
    return rows[:, header.end() :].reshape(-1, height, width, 3)
