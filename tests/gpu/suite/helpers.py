"""What the suite's files share."""

import functools
import os
import warnings
from contextlib import contextmanager
from unittest import mock

import numpy as np

from pydecode import VideoReader, gpu
from pydecode._devices.cuda import device_count, probe
from pydecode._devices.cuda.gpu import get_gpu
from tests.corpus import video
from tests.gpu.launch import DRIVER_VARIABLE, REAL

ON_HARDWARE = os.environ[DRIVER_VARIABLE] == REAL
ALL_CODECS = "h264,hevc,vp8,vp9,av1"


def path_of(source):
    return video(source) if isinstance(source, str) else source


def open_gpu(source, device=0, **options):
    """Open a corpus case by its name, or a file."""
    return VideoReader(path_of(source), gpu(device), **options)


@contextmanager
def allowing_fallback():
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "pydecode decode")
        yield


def open_without_nvdec(source, **options):
    with allowing_fallback(), mock.patch.dict(os.environ, PYDECODE_NVDEC_CODECS=""):
        return open_gpu(source, **options)


@functools.lru_cache(maxsize=8)
def expected(source):
    """libavcodec's pictures through the kernel. NVDEC's must give the very same bytes."""
    return open_without_nvdec(source, on_error="black")[:].asnumpy()


def assert_frames(result, source, frames):
    assert np.array_equal(result.asnumpy(), expected(source)[frames])


def distance(first, second):
    """The largest mean difference of any frame, in levels."""
    difference = np.abs(np.asarray(first, np.float32) - np.asarray(second))
    return difference.mean(axis=(-3, -2, -1)).max()


def gpu_for(codec):
    """The first GPU that decodes a codec, or None."""
    able = [each for each in probe().gpus if any(kind.codec == codec for kind in each.decodes)]
    return able[0].number if able else None


def wait_for_stock():
    for number in range(device_count()):
        get_gpu(number).sessions.wait_for_stock()


@contextmanager
def counting(driver, *names):
    """Yield a dict that ends up with how much each of the stand-in's numbers grew."""
    wait_for_stock()
    growth = {name: -driver[name] for name in names}
    yield growth
    wait_for_stock()
    for name in names:
        growth[name] += driver[name]
