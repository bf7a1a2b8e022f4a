"""Generated audio tracks, and the samples that the ffmpeg program decodes from them."""

import numpy as np

from tests.corpus import ffmpeg, quote


def sweeps(seconds, rate, channels=2):
    """A different rising tone on each channel: it never repeats, so any shift shows."""
    time = np.arange(round(seconds * rate)) / rate
    pitch = 600.0 * np.arange(1, channels + 1)[:, None]
    return (0.3 * np.sin(2 * np.pi * (pitch + 300 * time / seconds) * time)).astype(np.float32)


def write_audio(path, samples, rate, options="", before=""):
    """`before` are options for the samples as an input; `options` may name more inputs."""
    source = f"{before} -f f32le -ar {rate} -ac {len(samples)} -i pipe:0"
    ffmpeg(f"{source} {options}", path, samples.T.tobytes())
    return path


def reference_samples(path, channels=2, options=""):
    data = ffmpeg(f"-i {quote(path)} -vn {options} -ac {channels} -f f32le", None)
    return np.frombuffer(data, np.float32).reshape(-1, channels).T


def lag(heard, played, reach=2000):
    """By how many samples `heard` is later than `played`, judged away from their ends."""
    middle = played[reach : min(len(played), len(heard)) - reach].astype(float)
    around = np.asarray(heard[: len(middle) + 2 * reach], float)
    energy = np.cumsum(np.append(0, around**2))
    distance = energy[len(middle) :] - energy[: -len(middle)] - 2 * np.correlate(around, middle)
    return int(np.argmin(distance)) - reach
