"""A scan under a quota downloads a large file with one request, by way of the disk."""

import gc
import time

import numpy as np
import pytest

from pydecode import ByteRange, LimitError, Limits, PydecodeError, VideoReader
from pydecode.source.remote import spool
from pydecode.source.remote.outage import is_outage
from tests.remote.conftest import FRAGMENTED, repeated
from tests.remote.hub import URL
from tests.remote.test_hub import CLIP, open_on, resolves_of


@pytest.fixture(scope="module")
def large(clip):
    """More than a reader holds in memory."""
    path = repeated(clip, 100, "large.mkv")
    return path, VideoReader(path, index=False)


def check(reader, local):
    assert len(reader) == len(local)
    assert reader.frame_index._inner.identity == local.frame_index._inner.identity
    assert np.array_equal(reader.frame_index.sizes, local.frame_index.sizes)
    assert np.array_equal(reader[CLIP], local[CLIP])


@pytest.mark.parametrize("offset", [0, 10**6])
@pytest.mark.parametrize(("name", "options"), [("whole.mkv", ""), ("whole.mp4", FRAGMENTED)])
def test_a_large_file_is_downloaded_once(hub, clip, name, options, offset):
    data = repeated(clip, 100, name, options).read_bytes()
    hub.put(bytes(offset) + data)
    source, local = ByteRange(URL, offset, len(data)) if offset else URL, VideoReader(data)
    assert resolves_of(hub, lambda: check(open_on(hub, source), local)) <= 5
    assert hub.sent < len(data) + 2**20


@pytest.mark.parametrize("faults", [["cut"] * 7, ["hang up", 503, "short ranges", "cut at once"]])
def test_a_broken_download_goes_on(hub, large, faults):
    hub.put(large[0])
    hub.faults += [None, *faults]
    check(open_on(hub), large[1])
    assert not hub.faults


@pytest.mark.parametrize("way", ["little room", "a failed write", "no folder"])
def test_the_disk_is_not_needed(hub, large, monkeypatch, tmp_path, way):
    hub.put(large[0])
    write = spool.Spool._write
    if way == "little room":
        monkeypatch.setattr(spool, "MAX_BYTES", 20_000_000)
    elif way == "a failed write":
        monkeypatch.setattr(spool.Spool, "_write", lambda s, p: s.filled < 10**7 and write(s, p))
    else:
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    check(open_on(hub), large[1])


def test_an_outage_and_a_limit_end_it(hub, large):
    hub.put(large[0])
    hub.faults += [None]
    hub.always = 502
    with pytest.raises(PydecodeError) as caught:
        open_on(hub)
    assert is_outage(caught.value)
    hub.always = None
    open_on(hub, index=large[1].frame_index)
    hub.faults += [None, "trickle"]
    with pytest.raises(LimitError):
        open_on(hub, limits=Limits(seconds=0.5))


@pytest.mark.timeout(60)
def test_the_file_goes_as_the_open_ends(hub, large, monkeypatch):
    files, make = [], spool.tempfile.TemporaryFile
    monkeypatch.setattr(
        spool.tempfile, "TemporaryFile", lambda **named: files.append(make(**named)) or files[-1]
    )
    hub.put(large[0])
    gc.disable()
    try:
        with open_on(hub):
            [file] = files
            while not file.closed:
                time.sleep(0.01)
    finally:
        gc.enable()
