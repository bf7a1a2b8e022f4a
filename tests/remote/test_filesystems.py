"""fsspec's file systems, with S3 served by moto on loopback."""

import asyncio
import os
import pickle
import sys
import zipfile
from pathlib import Path

import fsspec
import numpy as np
import pytest

from pydecode import PydecodeError, VideoReader
from pydecode.errors import DecodeError
from pydecode.source.remote import filesystem
from tests.remote.test_http import SPREAD, altered


def options_for(endpoint):
    region = {"region_name": "eu-west-1"}
    return {"key": "test", "secret": "test", "endpoint_url": endpoint, "client_kwargs": region}


@pytest.fixture(scope="module")
def endpoint():
    from moto.server import ThreadedMotoServer

    moto = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    moto.start()
    yield f"http://127.0.0.1:{moto.get_host_and_port()[1]}"
    moto.stop()


@pytest.fixture
def s3(endpoint, long_video):
    # Not the readers' instance, whose listings a write would refresh for them.
    system = fsspec.filesystem("s3", skip_instance_cache=True, **options_for(endpoint))
    system.makedirs("videos", exist_ok=True)
    system.pipe("videos/long.mp4", long_video.read_bytes())
    return system


@pytest.fixture
def open_s3(s3, endpoint):
    def open_reader(key="long.mp4", **options):
        return VideoReader(f"s3://videos/{key}", storage_options=options_for(endpoint), **options)

    return open_reader


def test_s3_is_scanned_once_then_read_by_ranges(s3, open_s3, long_video, local, monkeypatch):
    counts, cat_file = [], type(s3)._cat_file

    async def counted(*arguments, **options):
        counts.append(len(data := await cat_file(*arguments, **options)))
        return data

    monkeypatch.setattr(type(s3), "_cat_file", counted)
    fsspec.get_filesystem_class("s3").clear_instance_cache()
    size = long_video.stat().st_size
    assert len(open_s3(scan="full")) == len(local)
    assert 0.9 * size < sum(counts) < 1.05 * size
    counts.clear()
    assert np.array_equal(open_s3()[[1010, 4010]], local[[1010, 4010]])
    assert 0 < sum(counts) < 0.02 * size


def test_a_changed_object_raises(s3, open_s3, long_video, local):
    reader = open_s3(index=local.frame_index)
    for content in altered(long_video), b"short":
        s3.pipe("videos/long.mp4", content)
        with pytest.raises(DecodeError, match=r"s3://videos/long\.mp4.*has changed"):
            reader[700]


def test_a_missing_object_or_a_folder_is_named(s3, open_s3):
    with pytest.raises(FileNotFoundError, match=r"s3://videos/absent\.mp4"):
        open_s3("absent.mp4")
    s3.pipe("videos/folder/file", b"x")
    with pytest.raises(PydecodeError, match="it is a folder"):
        open_s3("folder")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_an_s3_reader_survives_pickling_and_a_fork(open_s3, local):
    reader, expected = open_s3(index=local.frame_index), local[SPREAD[:2]]
    assert np.array_equal(pickle.loads(pickle.dumps(reader))[SPREAD[:2]], expected)
    if not (child := os.fork()):
        try:
            os._exit(not np.array_equal(reader[SPREAD[:2]], expected))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_s3_overcomes_a_drop_and_gives_up_a_stall(server, long_video, local, monkeypatch):
    server.put(long_video, "videos/long.mp4")
    options = {"index": local.frame_index, "storage_options": options_for(server.root)}
    reader = VideoReader("s3://videos/long.mp4", **options)
    server.faults += ["cut"]
    assert np.array_equal(reader[700], local[700])
    assert not server.faults
    monkeypatch.setattr(filesystem, "DEADLINE_SECONDS", 0.2)
    monkeypatch.setattr(filesystem, "SLOW_BYTES_PER_SECOND", 1e9)
    server.always = "stall"
    with pytest.raises(DecodeError, match="timed out"):
        reader[3100]
    with pytest.raises(PydecodeError, match="timed out"):
        VideoReader("s3://videos/long.mp4", **options)


def open_cached(kind, endpoint, folder, **options):
    settings = {"s3": options_for(endpoint), kind: {"cache_storage": str(folder)}}
    return VideoReader(f"{kind}::s3://videos/long.mp4", storage_options=settings, **options)


@pytest.mark.parametrize("kind", ["simplecache", "filecache", "blockcache"])
def test_a_cache_before_s3_is_not_read_while_it_fills(
    s3, endpoint, local, tmp_path, kind, monkeypatch
):
    get_file = type(s3)._get_file

    async def get_slowly(system, source, target, **options):
        Path(target).write_bytes(bytes(2**24))
        await asyncio.sleep(0.2)
        await get_file(system, source, target, **options)

    monkeypatch.setattr(type(s3), "_get_file", get_slowly)
    type(s3).clear_instance_cache()
    reader = open_cached(kind, endpoint, tmp_path / "copies")
    assert len(reader) == len(local)
    assert np.array_equal(reader[SPREAD], local[SPREAD])
    type(s3).clear_instance_cache()


def test_an_unfinished_copy_in_a_cache_is_refused(s3, endpoint, local, tmp_path):
    open_cached("simplecache", endpoint, tmp_path / "copies", index=local.frame_index)
    [copy] = (tmp_path / "copies").iterdir()
    os.truncate(copy, 100_000)
    with pytest.raises(PydecodeError, match="cached copy has another size"):
        open_cached("simplecache", endpoint, tmp_path / "copies")


def test_a_video_inside_an_archive(tmp_path, long_video, local):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.write(long_video, "long.mp4")
    reader = VideoReader(f"zip://long.mp4::{tmp_path}/set.zip", num_threads=4)
    assert np.array_equal(reader[SPREAD], local[SPREAD])


def test_a_missing_driver_is_named(monkeypatch):
    with pytest.raises(PydecodeError, match="not known: nosuch"):
        VideoReader("nosuch://bucket/video.mp4")
    monkeypatch.setitem(sys.modules, "fsspec.core", None)
    with pytest.raises(PydecodeError, match="pip install fsspec"):
        VideoReader("memory://video.mp4")
