"""Wherever Ctrl-C or a timeout lands, it comes out, and every reader still works."""

import gc
import os
import random
import sys
import threading
from functools import partial

import numpy as np
import pytest

from pydecode import AudioReader, Clip, VideoReader, read_clips
from pydecode._read import ahead, memory_budget
from tests.corpus import encode, x264
from tests.helpers import numbers
from tests.remote.server import Server
from tests.sound import sweeps, write_audio

# Each of a job's first steps is tried, and a seeded sample of the rest.
FIRST_STEPS, OTHER_STEPS = 150, int(os.environ.get("INTERRUPT_STEPS", "150"))
FRAMES = [2, 9, 10, 17]


class Timeout(Exception):
    """As a handler of SIGALRM raises."""


def interrupted(job, step, error):
    """Raise where Python looks for signals: as a function begins, and as a call returns.

    Return how many steps the job took, and what came out of it.
    """
    steps, outcome = 0, None

    def count(frame, event, _):
        nonlocal steps
        if event in ("call", "c_return") and frame.f_code is not interrupted.__code__:
            steps += 1
            if steps == step:
                raise error

    try:
        sys.setprofile(count)
        job()
    except BaseException as caught:
        outcome = type(caught)
    finally:
        sys.setprofile(None)
    return steps, outcome


def on_another_thread(work):
    """This thread could take its own locks again, and so would not notice one that it kept."""
    results = []
    thread = threading.Thread(target=lambda: results.append(work()), daemon=True)
    thread.start()
    thread.join(60)
    return results


def try_every_step(make_job, still_works, monkeypatch):
    dropped = []
    # Python itself drops an exception in a destructor, or in a weak reference's callback.
    monkeypatch.setattr(sys, "unraisablehook", lambda what: dropped.append(what.exc_type))
    make_job()()
    total, _ = interrupted(make_job(), 0, None)
    rest = range(FIRST_STEPS, total + 1)
    steps = [
        *range(1, min(total, FIRST_STEPS)),
        *random.Random(0).sample(rest, min(len(rest), OTHER_STEPS)),
    ]
    assert len(steps) > 20
    for step in steps:
        dropped.clear()
        error = Timeout if step % 4 == 0 else KeyboardInterrupt
        taken, outcome = interrupted(make_job(), step, error)
        assert outcome is error or (outcome is None and (taken < step or dropped == [error])), step
        assert on_another_thread(still_works) == [True], step
        assert still_works(), step
    gc.collect()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("interrupts") / "a.mp4"
    encode(path, x264("keyint=6"), (64, 48), 24)
    return path


def all_read(readers):
    return all(numbers(reader[FRAMES[1:3]]) == FRAMES[1:3] for reader in readers)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("scan", ["full", "quick"])
def test_a_read(path, scan, threads, monkeypatch):
    # So small that each read evicts the other reader.
    monkeypatch.setenv(memory_budget.VARIABLE, "2M")
    readers = [VideoReader(path, num_threads=1), None]

    def make_job():
        readers[1] = VideoReader(path, index=False, scan=scan, num_threads=threads)
        return lambda: (readers[1][FRAMES], readers[1][18], readers[1][19])

    try_every_step(make_job, partial(all_read, readers), monkeypatch)


@pytest.mark.parametrize("announced", [False, True])
def test_a_loop_that_decodes_ahead(path, announced, monkeypatch):
    monkeypatch.setattr(ahead, "STALL_SECONDS", 0.02)
    monkeypatch.setattr(ahead, "EXIT_SECONDS", 0.02)
    readers = [None]

    def make_job():
        reader = readers[0] = VideoReader(path, num_threads=2)
        if announced:
            return lambda: list(reader.iter_batches(3, indices=range(9)))
        assert numbers([reader[frame] for frame in range(5)]) == [0, 1, 2, 3, 4]
        return lambda: [reader[frame] for frame in (5, 6, 7, 16)]

    def still_works():
        return numbers([readers[0][frame] for frame in range(6, 14)]) == list(range(6, 14))

    try_every_step(make_job, still_works, monkeypatch)


@pytest.mark.parametrize("scan", ["full", "quick"])
def test_an_open(path, scan, monkeypatch, tmp_path):
    caches = iter(range(10**6))

    def make_job():
        monkeypatch.setenv("PYDECODE_CACHE_DIR", str(tmp_path / str(next(caches))))
        return partial(VideoReader, path, scan=scan)

    try_every_step(make_job, lambda: all_read([VideoReader(path, scan=scan)]), monkeypatch)


@pytest.mark.parametrize("threads", [1, 2])
def test_read_clips(path, threads, monkeypatch):
    readers = [VideoReader(path) for _ in range(3)]
    clips = [Clip(source, FRAMES) for source in [*readers, path]]
    job = partial(read_clips, clips, num_threads=threads)
    try_every_step(lambda: job, partial(all_read, readers), monkeypatch)
    assert [numbers(clip) for clip in job()] == [FRAMES] * 4


def test_a_remote_read(path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server() as server:
        reader = VideoReader(server.put(path), num_threads=2)

        def make_job():
            memory_budget.host.clear()
            return partial(reader.get_batch, FRAMES)

        try_every_step(make_job, partial(all_read, [reader]), monkeypatch)


def test_a_read_of_audio(tmp_path, monkeypatch):
    reader = AudioReader(write_audio(tmp_path / "a.flac", sweeps(3, 8000), 8000))
    wanted = reader[:]
    job = partial(reader.get_batch, range(20_000))
    try_every_step(lambda: job, lambda: np.array_equal(reader[:], wanted), monkeypatch)
