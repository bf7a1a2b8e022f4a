"""No source gets the cached index of another that has the same size and digest."""

import gzip
import io
import os
import pickle
import shutil
import tarfile
import time
import zipfile
import zlib
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest

from pydecode import ByteRange, VideoReader
from pydecode._base.file_versions import file_version
from pydecode.index import cache
from pydecode.source.opening import open_recipe, open_source
from tests.helpers import count_scans
from tests.twins import Window, fifth_frames, write_tar, write_twins


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PYDECODE_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    return write_twins(tmp_path_factory.mktemp("twins"))


@pytest.fixture
def forms(twins, tmp_path):
    """For each form, a function that gives the first or the second twin."""
    size, joined = twins[0].stat().st_size, b"".join(path.read_bytes() for path in twins)
    (shard := tmp_path / "shard").write_bytes(joined)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for number, path in enumerate(twins):
            archive.write(path, str(number))
    tar = write_tar(tmp_path / "a.tar", twins)
    with ExitStack() as stack:
        keep = stack.enter_context
        file = keep(shard.open("rb"))

        def member(number, archive):
            return keep(tarfile.open(fileobj=archive)).extractfile(str(number))

        yield {
            "range of a path": lambda n: ByteRange(shard, n * size, size),
            "range of a file": lambda n: ByteRange(file, n * size, size),
            "range of a BytesIO": lambda n: ByteRange(io.BytesIO(joined), n * size, size),
            "outer range": lambda n: ByteRange(ByteRange(file, n * size, size), 0, size),
            "inner range": lambda n: ByteRange(ByteRange(file, 0, 2 * size), n * size, size),
            "tar member": lambda n: member(n, keep(tar.open("rb"))),
            "tar member in memory": lambda n: member(n, io.BytesIO(tar.read_bytes())),
            "tar.gz member": lambda n: member(n, io.BytesIO(gzip.compress(tar.read_bytes(), 1))),
            "zip member": lambda n: keep(zipfile.ZipFile(tmp_path / "a.zip")).open(str(n)),
            "window": lambda n: Window(file, n * size, size),
            "wrapper": lambda n: io.BufferedReader(io.BytesIO(twins[n].read_bytes())),
        }


IDENTIFIED = [
    *("range of a path", "range of a file", "range of a BytesIO", "outer range", "inner range"),
    *("tar member", "tar member in memory"),
]
UNIDENTIFIED = ["tar.gz member", "zip member", "window", "wrapper"]


@pytest.mark.parametrize("form", IDENTIFIED + UNIDENTIFIED)
def test_each_twin_is_read_with_its_own_index(twins, forms, form, monkeypatch):
    wanted, scans = fifth_frames(twins), count_scans(monkeypatch)
    for number in (0, 1, 1):
        assert np.array_equal(VideoReader(forms[form](number), lazy=True)[5], wanted[number])
    assert len(scans) == (2 if form in IDENTIFIED else 3)
    assert bool(list(cache.entries())) == (form in IDENTIFIED)


def test_a_lazy_files_position_is_part_of_its_place(twins):
    with open(twins[0], "rb") as file:
        places = set()
        for start in (0, 1, 1):
            file.seek(start)
            places.add(open_source(file, lazy=True).location)
    assert len(places - {""}) == 2


@pytest.mark.parametrize("is_lazy", [False, True])
@pytest.mark.parametrize("is_in_place", [False, True])
def test_a_file_that_changes_and_keeps_its_date(twins, tmp_path, is_in_place, is_lazy):
    def read():
        with open(path, "rb") as file:
            return VideoReader(file if is_lazy else path, lazy=True)[5]

    path = shutil.copy(twins[0], tmp_path / "a.y4m")
    before, _ = path.stat(), read()
    shutil.copy(twins[1], path if is_in_place else tmp_path / "new")
    if not is_in_place:
        os.replace(tmp_path / "new", path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    # The system's clock moves in ticks.
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert np.array_equal(read(), fifth_frames(twins)[1])


@pytest.mark.parametrize(("now", "is_trusted"), [(1000.5, False), (1003, True)])
def test_a_clock_of_whole_seconds_is_trusted_once_it_has_moved_on(now, is_trusted, monkeypatch):
    status = SimpleNamespace(st_ino=1, st_mtime_ns=0, st_ctime=1000, st_ctime_ns=1000 * 10**9)
    monkeypatch.setattr(time, "time", lambda: now)
    assert (file_version(status) == file_version(status)) == is_trusted


def test_a_member_of_a_shard_in_memory_checksums_only_itself(twins, monkeypatch):
    data, sizes, crc32 = twins[0].read_bytes(), [], zlib.crc32
    monkeypatch.setattr(zlib, "crc32", lambda d, *rest: (sizes.append(len(d)), crc32(d, *rest))[1])
    VideoReader(ByteRange(io.BytesIO(bytes(2**22) + data + bytes(99)), 2**22, len(data)))
    assert max(sizes) == len(data)


def test_a_recipe_is_plain_data(twins):
    path, data = str(twins[0].resolve()), twins[0].read_bytes()
    for uri, recipe, content in [
        (path, ("path", path), data),
        (data, ("bytes", data, None), data),
        (ByteRange(path, 5, 9), ("range", ("path", path), 5, 9), data[5:14]),
    ]:
        source = open_source(uri)
        assert source.recipe == recipe
        for copy in open_recipe(recipe), pickle.loads(pickle.dumps(source)):
            assert copy.storage.read(0, len(data)) == content
