"""Making each successive read of a file fail, in each way, on any device."""

import errno
import io
import itertools
import random
import threading
from contextlib import suppress

import numpy as np

from pydecode import PydecodeError, VideoReader
from tests.corpus import video

ERRORS = {
    "disk": lambda: OSError(errno.EIO, "Input/output error"),
    "memory": MemoryError,
    "interrupt": KeyboardInterrupt,
}
FAILURES = [*ERRORS, "close", "truncation"]
ALLOWED = OSError, MemoryError, KeyboardInterrupt, PydecodeError
# One from each GOP, so that every lane has work.
FRAMES = [2, 26, 50, 74, 97]
MOST_TRIALS = 40


class Failing(io.BytesIO):
    """Fails once, at the read that `fail_at` names."""

    def __init__(self, name, failure):
        super().__init__(video(name).read_bytes())
        self.failure, self.reader, self.closing = failure, None, None
        self.fail_at(None)

    def fail_at(self, number):
        self.left, self.has_failed, self.reads = number, False, 0

    def read(self, size=-1):
        self.reads += 1
        if self.reads == self.left:
            self.has_failed = True
            if self.failure in ERRORS:
                raise ERRORS[self.failure]()
            if self.failure == "truncation":
                return b""
            self.closing = threading.Thread(target=self.reader.close)
            self.closing.start()
        return super().read(size)

    def open(self, **options):
        self.seek(0)
        self.reader = VideoReader(self, lazy=True, num_threads=3, **options)
        return self.reader


def successive(count, seed):
    """Each of `count` reads; or if they are many, the first ones and a sample of the rest."""
    rest = range(MOST_TRIALS // 2 + 1, count + 1)
    sample = random.Random(seed).sample(rest, min(len(rest), MOST_TRIALS // 2))
    return itertools.chain(range(1, min(count + 1, rest.start)), sample)


def assert_exact(reader, wanted):
    assert np.array_equal(reader[FRAMES].asnumpy(), wanted[FRAMES])


def check_failing_reads(name, failure, wanted, **options):
    """The exact frames or an error; and afterwards, exact frames."""
    file, errors = Failing(name, failure), 0
    index = file.open(index=False, **options).frame_index
    file.fail_at(None)
    assert_exact(file.reader, wanted)
    for number in successive(file.reads, name):
        # A substitute must not cover the failure up.
        reader = file.open(index=index, on_error="black", **options)
        file.fail_at(number)
        try:
            assert_exact(reader, wanted)
        except ALLOWED:
            assert file.has_failed
            errors += 1
        file.fail_at(None)
        if file.closing:
            file.closing.join()
            reader, file.closing = file.open(index=index, **options), None
        assert_exact(reader, wanted)
        assert reader.stats.substituted == ()
    return errors


def check_failing_opens(name, failure, wanted, cache, monkeypatch, **options):
    """Nothing that a failed open leaves in the cache misleads the next."""
    file = Failing(name, failure)
    file.open(index=False, **options)
    for number in successive(file.reads, name):
        monkeypatch.setenv("PYDECODE_CACHE_DIR", str(cache / str(number)))
        file.fail_at(number)
        first = None
        with suppress(*ALLOWED):
            first = file.open(**options)
        assert file.has_failed
        file.fail_at(None)
        for reader in filter(None, [first, file.open(**options)]):
            assert len(reader) == len(wanted)
            assert_exact(reader, wanted)
