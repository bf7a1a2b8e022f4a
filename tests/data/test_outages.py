"""A failure of the network or the machine is not the fault of the video that it hits."""

import errno
import os
from pathlib import Path

import pytest
from torch.utils.data import DataLoader, SequentialSampler

from pydecode import PydecodeError
from pydecode._read import execute
from pydecode.data import ClipDataset, LabeledVideoDataset, clip_dataset, make_clip_sampler, passes
from pydecode.data.sharding import Seat
from pydecode.index import obtain
from pydecode.source.remote import buffer, origin, outage
from tests.corpus import video
from tests.data.samples import summary
from tests.remote.server import Server

RANDOM = make_clip_sampler("random", 0.2)
SECONDS = make_clip_sampler("uniform", 1)
OPTIONS = {"transform": summary, "num_frames": 1, "decode_audio": False}
WHOLE = [(0, 0), (0, 25), (1, 0), (1, 25)]


def in_order(videos, sampler=SECONDS, **options):
    return LabeledVideoDataset(videos, sampler, SequentialSampler, **OPTIONS, **options)


def by_number(videos, sampler=SECONDS):
    return ClipDataset(videos, sampler, **OPTIONS)


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """Those that were asked for. None is waited out."""
    asked = []
    monkeypatch.setattr(origin, "FIRST_PAUSE_SECONDS", 0)
    monkeypatch.setattr(outage, "pause", asked.append)
    return asked


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server() as server:
        yield server


@pytest.fixture
def urls(server, tiny):
    return [(server.put(tiny, f"{number}.mp4"), {}) for number in range(2)]


@pytest.mark.parametrize("make", [in_order, by_number])
@pytest.mark.parametrize("fault", [503, "hang up"])
def test_a_short_outage_costs_nothing(server, urls, make, fault, pauses):
    server.faults += [fault] * 2 * origin.ATTEMPTS
    samples = make(urls[:1])
    assert list(samples) == WHOLE[:2]
    assert (samples.skipped, pauses) == ([], list(outage.PAUSES_SECONDS))


def test_a_longer_outage_puts_the_video_last(server, urls, caplog):
    server.faults += [503] * 3 * origin.ATTEMPTS
    samples = in_order(urls)
    assert list(samples) == WHOLE[2:] + WHOLE[:2]
    assert samples.skipped == []
    assert "Cannot reach" in caplog.text


def test_a_video_goes_on_from_the_clip_that_an_outage_stopped(server, plain, tiny, monkeypatch):
    monkeypatch.setattr(buffer, "MAX_SPENT_BYTES", 0)
    monkeypatch.setattr(passes, "PASS_BYTES", 1)
    samples = in_order([(server.put(plain), {}), (tiny, {})])
    assert next(samples) == (0, 0)
    server.always = 503
    assert [next(samples), next(samples)] == WHOLE[2:]
    server.always = None
    assert [next(samples) for _ in range(3)] == [(0, 25), (0, 50), (0, 75)]
    assert next(samples, None) is None
    assert samples.skipped == []


def test_a_checkpoint_keeps_the_videos_that_an_outage_stopped(server, urls, tiny):
    videos, server.always = [urls[0], (tiny, {})], 503
    samples = in_order(videos)
    assert next(samples) == WHOLE[2]
    server.always = None
    (resumed := in_order(videos)).load_state_dict(samples.state_dict())
    assert list(resumed) == [WHOLE[3], *WHOLE[:2]]


def test_a_video_is_listed_only_while_it_cannot_be_reached(server, urls, tiny, pauses):
    samples, server.always = in_order([urls[0], (tiny, {})]), 503
    assert list(samples) == WHOLE[2:]
    assert (samples.skipped, pauses) == ([urls[0][0]], list(outage.PAUSES_SECONDS))
    server.always = None
    assert list(DataLoader(samples, None, num_workers=1, collate_fn=tuple)) == WHOLE
    assert samples.skipped == []


def test_dead_addresses_end_the_run_only_if_they_come_in_a_row(server, urls, tiny):
    server.always = 503
    assert len(list(in_order([urls[0], (tiny, {})] * 11, RANDOM))) == 11
    with pytest.raises(RuntimeError, match=r"after 10 retries.*503"):
        list(in_order([urls[0]] * 10, RANDOM))


def test_an_outage_while_counting_clips_raises_among_ranks(server, urls, tiny, monkeypatch):
    server.always = 503
    assert by_number([urls[0], (tiny, {})]).skipped == [urls[0][0]]
    monkeypatch.setattr(clip_dataset, "group_seat", lambda: Seat(0, 2))
    with pytest.raises(PydecodeError, match=r"0\.mp4.*503"):
        by_number([urls[0], (tiny, {})])
    server.always = 404
    assert by_number([urls[0], (tiny, {})]).skipped == [urls[0][0]]


def fail(monkeypatch, owner, name, errors):
    """Raise each of `errors` in turn, and then work again."""
    original, errors = getattr(owner, name), iter(errors)

    def failing(*arguments):
        if error := next(errors, None):
            raise error
        return original(*arguments)

    monkeypatch.setattr(owner, name, failing)


@pytest.mark.parametrize("make", [in_order, by_number])
@pytest.mark.parametrize("place", [(obtain.Lookup, "check"), (execute, "decode")])
def test_a_lack_of_memory_passes_or_raises(entries, make, place, monkeypatch):
    videos = entries("vv")
    fail(monkeypatch, *place, [MemoryError])
    assert list(make(videos)) == WHOLE
    samples = make(videos, RANDOM)
    monkeypatch.setattr(outage, "AMPLE_BYTES", 2**62)
    fail(monkeypatch, *place, [MemoryError] * 2)
    with pytest.raises(MemoryError, match=r"0\.mp4"):
        list(samples)
    assert samples.skipped == []


@pytest.mark.parametrize("make", [in_order, by_number])
def test_a_header_that_asks_for_absurd_memory_is_damage(entries, make, caplog):
    videos = entries("vvv")
    path = Path(videos[2][0])
    before, box, after = path.read_bytes().rpartition(b"stts")
    path.write_bytes(before + box + after[:4] + b"\x7f\xff\xff\xff" + after[8:])
    samples = make(videos)
    assert list(samples) == WHOLE
    assert samples.skipped == [str(path)]


@pytest.mark.parametrize("make", [in_order, by_number])
def test_a_failing_mount_is_waited_for_but_a_lack_of_descriptors_raises(entries, make, monkeypatch):
    samples = make(entries("vv"), RANDOM)
    fail(monkeypatch, os, "open", [OSError(errno.ESTALE, "Stale file handle")])
    assert [index for index, _ in samples] == [0, 1]
    fail(monkeypatch, os, "open", [OSError(errno.EMFILE, "Too many open files")])
    with pytest.raises(PydecodeError, match=r"0\.mp4.*Too many open files"):
        list(samples)
    assert samples.skipped == []


def test_more_damage_than_fault_tol_allows_costs_only_those_clips():
    path = video("h264_key_zeroed")
    samples = in_order([(path, {})], make_clip_sampler("uniform", 0.48), fault_tol=1)
    assert [frame for _, frame in samples] == [0, 12, 23, 48, 60, 72, 84]
    assert samples.skipped == [path]
