"""fsspec's file systems that are not thread-safe."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest

from pydecode import VideoReader
from tests.corpus import video
from tests.helpers import numbers


class Fussy(fsspec.AbstractFileSystem):
    """Reads of "stalled" wait for relief, and an instance allows one read at a time."""

    def __init__(self, **options):
        super().__init__(**options)
        self.in_use = threading.Lock()

    def info(self, path, **options):
        return {"name": path, "size": video("mjpeg").stat().st_size, "type": "file"}

    def _open(self, path, **options):
        self.files.append(File(self, path))
        return self.files[-1]


class File(io.BytesIO):
    def __init__(self, system, path):
        super().__init__(video("mjpeg").read_bytes())
        self.system, self.path = system, path

    def read(self, size=-1):
        assert self.system.in_use.acquire(blocking=False)
        try:
            if self.path == "stalled":
                self.system.stalling.set()
                self.system.relief.wait(120)
            return super().read(size)
        finally:
            self.system.in_use.release()


@pytest.fixture(autouse=True)
def fussy():
    fsspec.register_implementation("fussy", Fussy, clobber=True)
    Fussy.files, Fussy.stalling, Fussy.relief = [], threading.Event(), threading.Event()
    yield
    Fussy.relief.set()


def test_close_closes_the_file():
    reader = VideoReader("fussy://sound")
    assert numbers(reader[[40]]) == [40]
    assert [file.closed for file in Fussy.files] == [False]
    reader.close()
    assert [file.closed for file in Fussy.files] == [True]


def test_a_stalled_file_holds_up_no_other_on_its_file_system():
    earlier = VideoReader("fussy://earlier", index=False)
    with ThreadPoolExecutor(1) as threads:
        stalled = threads.submit(VideoReader, "fussy://stalled", index=False)
        assert Fussy.stalling.wait(60)
        assert numbers(VideoReader("fussy://later", index=False)[[7]]) == [7]
        assert numbers(earlier[[8]]) == [8]
        assert not stalled.done()
        Fussy.relief.set()
        assert numbers(stalled.result()[[9]]) == [9]
