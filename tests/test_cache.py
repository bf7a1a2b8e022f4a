"""The index cache."""

import io
import os
import random
import shutil
import signal
import subprocess
import sys

import pytest

from pydecode import DecodeError, FrameIndex, VideoReader
from pydecode.index import cache
from pydecode.source import files
from tests.corpus import encode, video, x264
from tests.helpers import ROOT, count_scans, numbers, run_python
from tests.twins import write_twins


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYDECODE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "videos").mkdir()
    return shutil.copy(video("h264_bpyramid"), tmp_path / "videos" / "a.mp4")


def files_in(folder):
    return sorted(file for file in folder.rglob("*") if file.is_file())


def test_another_process_reuses_the_index(path, folder, monkeypatch):
    run_python("import sys, pydecode; pydecode.VideoReader(sys.argv[1])", path)
    scans = count_scans(monkeypatch)
    assert numbers(VideoReader(path)[[70]]) == [70]
    assert not scans
    assert [len(FrameIndex.load(file)) for file in files_in(folder)] == [100]
    assert files_in(path.parent) == [path]


def test_index_false_touches_no_disk(path, folder, monkeypatch):
    VideoReader(path, index=False)
    assert not folder.exists()
    VideoReader(path)
    scans = count_scans(monkeypatch)
    VideoReader(path, index=False)
    assert len(scans) == 1


def test_bytes_are_cached_only_where_the_index_took_a_decode(monkeypatch):
    scans = count_scans(monkeypatch)
    for name, expected in (("wmv", 1), ("h264_plain", 3)):
        for _ in range(2):
            assert numbers(VideoReader(video(name).read_bytes())[[50]]) == [50]
        assert len(scans) == expected


def test_a_touched_file_is_scanned_again(path, folder, monkeypatch):
    VideoReader(path)
    os.utime(path, (0, 0))
    scans = count_scans(monkeypatch)
    VideoReader(path)
    VideoReader(path)
    assert len(scans) == len(files_in(folder)) == 1


def test_a_replacement_of_the_same_size_and_time_is_noticed(path):
    old, new = path.read_bytes(), encode(None, f"{x264()} -f matroska", count=40, first=500)
    status = path.stat()
    VideoReader(path)
    path.write_bytes(new.ljust(len(old), b"\0"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert (path.stat().st_size, path.stat().st_mtime_ns) == (status.st_size, status.st_mtime_ns)
    assert numbers(VideoReader(path)[[-1]]) == [539]


@pytest.mark.parametrize(
    "spoil",
    [lambda data: b"", lambda data: data[:-40], lambda data: data[:8] + b"\x63" + data[9:]],
    ids=["empty", "cut", "newer"],
)
def test_a_spoiled_entry_is_rebuilt(path, folder, spoil):
    VideoReader(path)
    [entry] = files_in(folder)
    whole = entry.read_bytes()
    entry.write_bytes(spoil(whole))
    assert numbers(VideoReader(path)[[70]]) == [70]
    assert entry.read_bytes() == whole


def test_a_cache_that_cannot_be_made_fails_no_read(path, monkeypatch):
    monkeypatch.setenv("PYDECODE_CACHE_DIR", str(path / "below a file"))
    assert numbers(VideoReader(path)[[70]]) == [70]


def test_a_full_disk_fails_no_read_and_leaves_nothing(path, folder):
    program = """
        import resource, sys, pydecode
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        print(len(pydecode.VideoReader(sys.argv[1])[:3]))
    """
    assert run_python(program, path) == "3\n"
    assert folder.exists()
    assert not files_in(folder)


def test_writers_that_race_and_are_killed_leave_whole_entries(folder):
    program = """
import sys
from pydecode.index import cache
data = sys.argv[1].encode() * 200_000
cache.put("key", data)
print(flush=True)
while True:
    cache.put("key", data)
"""
    writers = [
        subprocess.Popen([sys.executable, "-c", program, mark], cwd=ROOT, stdout=subprocess.PIPE)
        for mark in "abc"
    ]
    try:
        for writer in writers:
            assert writer.stdout.readline()
        seen = {cache.get("key") for _ in range(500)}
    finally:
        for writer in writers:
            writer.send_signal(signal.SIGKILL)
            writer.communicate()
    assert {*seen, cache.get("key")} <= {mark * 200_000 for mark in (b"a", b"b", b"c")}


def test_eviction_takes_the_least_recently_used_and_only_indexes(folder, monkeypatch):
    monkeypatch.setenv("PYDECODE_CACHE_SIZE", "100K")
    cache.put("cherished", bytes(4000))
    shard = files_in(folder)[0].parent
    strangers = [folder / "notes.pdx", shard / "mine.pdx", shard / ("0" * 30 + ".mp4")]
    draft = shard / f".{'0' * 16}.pdx.tmp"
    for file in (*strangers, draft):
        file.write_bytes(bytes(5000))
        os.utime(file, (0, 0))
    for i in range(1, 101):
        os.utime(cache.path_of("cherished"), (0, 0))
        assert cache.get("cherished")
        cache.put(str(i), bytes(4000))
        os.utime(cache.path_of(str(i)), (i, i))
        assert sum(entry.size for entry in cache.entries()) <= 100 * 1024
    assert [i for i in range(1, 101) if cache.get(str(i))] == list(range(81, 101))
    assert all(file.exists() for file in strangers)
    assert not draft.exists()


def test_a_large_cache_is_bounded_without_listing_all_of_it(monkeypatch):
    monkeypatch.setenv("PYDECODE_CACHE_SIZE", "8M")
    monkeypatch.setattr(cache, "SAMPLE_FILES", 256)
    monkeypatch.setattr(cache, "MAX_SWEEP_BYTES", 2**16)
    listed, sweep, listing = [], cache._sweep, cache._shard_entries
    monkeypatch.setattr(cache, "_sweep", lambda *args: (listed.append(0), sweep(*args)))
    monkeypatch.setattr(cache, "_shard_entries", lambda n: (listed.append(1), listing(n))[1])
    for i in range(5000):
        cache.put(str(i), b"x")
    sweeps = "".join(map(str, listed)).split("0")
    assert max(map(len, sweeps[-50:])) < cache.SHARDS / 4
    assert 0.7 * 2**23 < sum(entry.size for entry in cache.entries()) <= 2**23


def test_the_cache_leaves_a_seeded_generator_alone(path):
    state = random.getstate()
    VideoReader(path)
    assert random.getstate() == state


@pytest.mark.skipif(sys.platform != "linux", reason="macOS has another default")
def test_the_default_folder(monkeypatch, tmp_path):
    monkeypatch.delenv("PYDECODE_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cache.folder() == tmp_path / ".cache/pydecode"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "other"))
    assert cache.folder() == tmp_path / "other/pydecode"


@pytest.fixture
def twins(tmp_path):
    return write_twins(tmp_path)


@pytest.mark.parametrize("kind", [open, lambda path, _: io.BytesIO(path.read_bytes())])
def test_lazy_files_with_one_digest_are_told_apart(twins, kind, monkeypatch):
    wanted, scans = [VideoReader(path, index=False)[5] for path in twins], count_scans(monkeypatch)
    for number in (0, 1, 1):
        with kind(twins[number], "rb") as file:
            assert (VideoReader(file, lazy=True)[5] == wanted[number]).all()
    assert len(scans) == 2


def test_an_entry_that_turns_out_not_to_fit_is_dropped(twins, monkeypatch):
    """As on a mount that makes up its files' inodes and times."""
    monkeypatch.setattr(files, "file_version", lambda status: "always the same")
    first, second = twins
    VideoReader(first)
    shutil.copy(second, first)
    with pytest.raises(DecodeError, match="has changed"):
        VideoReader(first)[5]
    assert (VideoReader(first)[5] == VideoReader(second)[5]).all()
