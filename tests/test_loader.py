import io
import os
import pickle
import shutil
import threading

import pytest

from pydecode import DECORDError, VideoLoader, VideoReader, bridge, cpu
from pydecode.loader import MAX_OPEN_VIDEOS
from pydecode.ndarray import NDArray
from pydecode.video import core_of
from tests.corpus import read_counter, video

SHAPE = (2, 72, 96, 3)


def loader(shuffle, uris=None, ctx=None, skip=20, **options):
    uris = uris or [video("h264_plain"), video("mpeg1"), video("one_frame")]
    return VideoLoader(uris, ctx or cpu(), SHAPE, 1, skip, shuffle, **options)


def epoch(batches):
    """Each batch's (video, first frame), after checking that it shows what it claims to."""
    starts = []
    for frames, indices in batches:
        (number, first), second = indices.tolist()
        assert second == [number, first + 2]
        assert (frames.shape, indices.dtype) == (SHAPE, "int64")
        assert [read_counter(frame) for frame in frames] == [first, first + 2]
        starts.append((number, first))
    return starts


ALL = [(number, first) for number in (0, 1) for first in range(0, 93, 23)]


@pytest.mark.parametrize(("shuffle", "count"), [(0, 12), (1, 13), (2, 12)])
def test_length_is_decords(shuffle, count):
    batches = loader(shuffle, [video("h264_plain")], skip=5)
    assert len(batches) == len(epoch(batches)) == count


def test_stays_exhausted_until_reset():
    batches = loader(0)
    assert isinstance(batches.next()[0], NDArray)
    assert epoch(batches) == ALL[1:]
    assert epoch(batches) == []
    batches.reset()
    assert epoch(batches) == ALL


def test_interleaving_keeps_each_video_in_order():
    starts = epoch(loader(1, seed=3))
    assert starts != ALL
    assert sorted(starts, key=lambda start: start[0]) == ALL


def test_a_seed_fixes_every_epoch_whatever_the_prefetch():
    def epochs(**options):
        batches = loader(2, **options)
        first = epoch(batches)
        batches.reset()
        next(batches)
        batches.reset()
        return first, epoch(batches)

    first, later = epochs(seed=1)
    assert sorted(first) == sorted(later) == ALL
    assert first != later
    assert epochs(seed=1, prefetch=3, ctx=[cpu(0), cpu(1)]) == (first, later)
    assert epoch(loader(2, seed=2)) != first


def test_prefetch_reads_ahead_on_other_threads(monkeypatch):
    reads, done, get_batch = [], threading.Semaphore(0), VideoReader.get_batch

    def noting(reader, frames):
        reads.append((core_of(reader).settings.ctx, threading.get_ident()))
        done.release()
        return get_batch(reader, frames)

    monkeypatch.setattr(VideoReader, "get_batch", noting)
    with loader(0, ctx=[cpu(0), cpu(1)], prefetch=6) as batches:
        next(batches)
        assert all(done.acquire(timeout=60) for _ in range(7))
    assert sorted(ctx.device_id for ctx, _ in reads) == [0] * 5 + [1] * 2
    assert [thread for _, thread in reads].count(threading.get_ident()) <= 1
    with pytest.raises(ValueError, match="closed"):
        next(batches)


@pytest.mark.parametrize("prefetch", [0, 2])
def test_the_bridge_is_the_callers(torch, prefetch):
    batches = loader(0, prefetch=prefetch)
    with bridge.use_torch():
        assert [part.dtype for part in next(batches)] == [torch.uint8, torch.int64]
    assert all(isinstance(part, NDArray) for part in next(batches))


@pytest.mark.parametrize("prefetch", [0, 3])
def test_a_missing_video_raises_when_its_turn_comes(tmp_path, prefetch):
    batches = loader(0, [video("h264_plain"), tmp_path / "gone.mp4"], prefetch=prefetch)
    assert epoch(next(batches) for _ in range(5)) == ALL[:5]
    with pytest.raises(FileNotFoundError, match=r"gone\.mp4"):
        next(batches)


def test_few_files_are_open_at_once_and_commas_are_fine(tmp_path):
    path = str(shutil.copy(video("h264_plain"), tmp_path / "a,b.mp4"))
    before = len(os.listdir("/dev/fd"))
    batches = loader(2, [path] * 30, skip=100)
    assert len(epoch(batches)) == 30
    assert len(os.listdir("/dev/fd")) <= before + MAX_OPEN_VIDEOS


def test_a_pickle_goes_on_from_the_same_batch():
    with video("h264_plain").open("rb") as file:
        batches = loader(2, [file], prefetch=2)
    next(batches)
    assert epoch(pickle.loads(pickle.dumps(batches))) == epoch(batches) != []


def test_bad_arguments():
    for shuffle in 3, -1:
        with pytest.raises(DECORDError, match="Invalid shuffle mode"):
            loader(shuffle)
    with pytest.raises(AssertionError, match="uris must be a list"):
        loader(0, "a.mp4")
    with pytest.raises(AssertionError, match="shape must be"):
        VideoLoader(["a.mp4"], cpu(), (2, 3, 72, 96), 0, 0, 0)


def test_a_file_in_text_mode_is_refused():
    with pytest.raises(TypeError, match="text mode"):
        VideoLoader([io.StringIO("a.mp4")], cpu(), (2, 32, 32, 3), 0, 0, 0)
