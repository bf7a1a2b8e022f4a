"""What outlives a reader: its index, its decoder and its results' memory."""

import os
import shutil

import numpy as np
import pytest

from pydecode import Clip, FrameFormat, VideoReader, read_clips
from pydecode._ext.decoding.contexts import limit_spare_decoders
from pydecode._ext.results import limit_spare_blocks
from pydecode._read import memory_budget
from pydecode.errors import LostFrameError
from pydecode.index import cache, recent
from pydecode.index.index import Index
from pydecode.index.quick.proofs import Prover
from tests.corpus import CASES, encode, video, x264
from tests.helpers import count_scans, numbers, passes_in_a_child, truth
from tests.oracle import reference_frames

PLENTY = 2**30


@pytest.fixture(autouse=True)
def nothing_kept(monkeypatch, tmp_path):
    monkeypatch.setenv("PYDECODE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("PYDECODE_MEMORY", raising=False)
    memory_budget.host.clear()
    VideoReader(video("mjpeg"), index=False)[0]
    recent.forget_all()


def counting(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: (calls.append(given), original(*given))[1])
    return calls


def read(path, frames, **options):
    return VideoReader(path, num_threads=1, **options)[frames]


@pytest.mark.parametrize("way", ["cache", "file", "folder"])
def test_an_index_file_is_unpacked_once(way, tmp_path, monkeypatch):
    path = video("h264_bpyramid")
    saved = VideoReader(path).frame_index.save(f"{tmp_path}/saved/")
    loads = counting(monkeypatch, Index, "from_bytes")
    for frame in 5, 50, 90:
        index = {"cache": "auto", "file": saved, "folder": saved.parent}[way]
        assert numbers(read(path, [frame], index=index)) == [frame]
    assert len(loads) == 1


def test_a_recent_index_is_checked_as_the_caches_is(tmp_path, monkeypatch):
    path, scans = shutil.copy(video("h264_bpyramid"), tmp_path), count_scans(monkeypatch)
    for _ in range(3):
        read(path, 0)
    before = os.stat(path)
    shutil.copyfile(video("hevc_open_gop"), path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    for _ in range(3):
        assert np.array_equal(read(path, [60]), truth("hevc_open_gop")[[60]])
    assert len(scans) == 2
    shutil.rmtree(cache.folder())
    read(path, 0)
    assert (len(scans), len(list(cache.entries()))) == (3, 1)


def test_an_index_in_use_stays_young_in_the_cache():
    for _ in range(2):
        read(video("h264_bpyramid"), 0)
        [entry] = cache.entries()
        os.utime(entry.path, (0, 0))
    read(video("h264_bpyramid"), 0)
    assert os.stat(entry.path).st_mtime > 0


def test_a_cache_that_cannot_be_written_costs_one_scan(tmp_path, monkeypatch):
    (tmp_path / "cache").write_text("This is no folder.")
    scans = count_scans(monkeypatch)
    for frame in 5, 50, 90:
        assert numbers(read(video("h264_bpyramid"), [frame])) == [frame]
    assert len(scans) == 1
    read(video("h264_bpyramid"), 0, index=False)
    assert len(scans) == 2


def test_few_indexes_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(recent, "MAX_FILES", 2)
    paths = [shutil.copy(video("h264_plain"), tmp_path / f"{n}.mp4") for n in range(4)]
    for path in paths * 2:
        read(path, 0)
    loads = counting(monkeypatch, Index, "from_bytes")
    for path in paths[::-1]:
        read(path, 0)
    assert len(loads) == 2


def test_proofs_pass_only_from_a_reader_that_is_gone(monkeypatch):
    path = video("h264_bpyramid")
    read(path, 0, scan="quick")
    proofs = counting(monkeypatch, Prover, "_prove_stretch")
    for _ in range(3):
        assert numbers(read(path, [60], scan="quick")) == [60]
        assert len(proofs) == 1
        proofs[0] = None
    readers = [VideoReader(path, scan="quick") for _ in range(2)]
    assert [numbers(reader[[60]]) for reader in readers] == [[60], [60]]
    assert len(proofs) == 2


@pytest.mark.parametrize("name", ["h264_bpyramid", "hevc_open_gop", "av1_short_gop", "vp9_altref"])
def test_one_decoder_serves_one_video_after_another(name, tmp_path):
    paths = [shutil.copy(video(name), tmp_path / f"{n}{video(name).suffix}") for n in range(4)]
    for path in paths:
        VideoReader(path).close()
    limit_spare_decoders(0)
    read(paths[0], slice(None))
    one = limit_spare_decoders(PLENTY)
    clips = [Clip(path, [7 + 11 * n, 3]) for n, path in enumerate(paths)]
    batch = read_clips(clips, num_threads=1)
    assert np.array_equal(batch, [truth(name)[clip.indices] for clip in clips])
    assert 0 < one == limit_spare_decoders(PLENTY)
    reader = VideoReader(paths[0], num_threads=1)
    reader[0]
    assert limit_spare_decoders(PLENTY) == 0


def test_no_video_shows_a_trace_of_those_before():
    """The corpus has many that were encoded with the same settings, and many odd ones."""
    names = [name for name in CASES if name.startswith(("h264_", "hevc_", "av1_", "vp9_", "bt"))]

    def frames(name):
        with VideoReader(video(name), num_threads=1, on_error="black") as reader:
            return reader[[len(reader) // 2, 1]].tobytes()

    alone = {}
    for name in names:
        memory_budget.host.clear()
        alone[name] = frames(name)
    for name in names + names[::-1]:
        assert frames(name) == alone[name], name


@pytest.mark.parametrize(
    "options",
    [x264("repeat-headers=1"), x264("alternative-transfer=arib-std-b67"), x264("tff=1")],
    ids=["parameter sets", "a message", "fields"],
)
def test_a_decoder_that_may_remember_something_is_not_passed_on(options, tmp_path):
    encode(path := tmp_path / "a.mp4", options, count=5)
    assert np.array_equal(read(path, slice(None)), reference_frames(path))
    assert limit_spare_decoders(PLENTY) == 0


def test_nor_is_one_that_has_met_damage():
    reader = VideoReader(video("h264_flipped"), num_threads=1)
    limit_spare_decoders(0)
    limit_spare_decoders(PLENTY)
    with pytest.raises(LostFrameError):
        reader[:]
    reader.close()
    assert limit_spare_decoders(PLENTY) == 0


def test_a_forked_child_makes_its_own():
    read(video("h264_bpyramid"), 5)

    def check():
        assert limit_spare_decoders(PLENTY) == 0
        assert numbers(read(video("h264_bpyramid"), [9])) == [9]

    assert limit_spare_decoders(PLENTY) > 0
    assert passes_in_a_child(check)


@pytest.mark.parametrize("output", ["numpy", "torch"])
def test_a_results_memory_is_used_again_once_its_last_view_is_gone(output):
    if output == "torch":
        pytest.importorskip("torch")
    reader = VideoReader(video("h264_bpyramid"), num_threads=1, output=output)
    wanted = truth("h264_bpyramid")
    for frames in [5], range(40):
        first = reader.get_batch(frames)
        address, part = np.asarray(first).ctypes.data, first[-1, 10:20]
        del first
        second = reader.get_batch([frame + 30 for frame in frames])
        assert np.asarray(second).ctypes.data != address
        assert np.array_equal(part, wanted[frames[-1], 10:20])
        del part
        assert np.asarray(reader.get_batch([frame + 50 for frame in frames])).ctypes.data == address
        assert address % 64 == 0


@pytest.mark.parametrize("bound", [0, 2**23])
def test_all_of_it_stays_within_the_memory_bound(bound, monkeypatch):
    monkeypatch.setenv("PYDECODE_MEMORY", str(bound))
    with VideoReader(video("h264_bpyramid"), num_threads=1) as reader:
        [reader.get_batch(range(count), format=FrameFormat(size=200)) for count in range(1, 20)]
    assert bool(bound) <= limit_spare_blocks(PLENTY) + limit_spare_decoders(PLENTY) <= bound / 2
