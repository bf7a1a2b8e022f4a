"""`index` succeeds only for what it has stored."""

import errno
import os
from pathlib import Path

import pytest

from pydecode.index import cache


def fill_the_disk(monkeypatch):
    def refuse(path, data):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", refuse)


def assert_failed(result, cause):
    assert result.code == 1
    assert "cannot store the index of clip.mp4 in " in result.err
    assert cause in result.err
    assert "Indexed 0 videos" in result.out


@pytest.mark.parametrize("options", ["", "-o indexes"])
def test_a_full_disk(run, monkeypatch, options):
    fill_the_disk(monkeypatch)
    assert_failed(run(f"index clip.mp4 {options}"), "No space left")


def test_an_older_entry_does_not_pass_for_the_new_one(run, monkeypatch):
    run("index clip.mp4")
    fill_the_disk(monkeypatch)
    assert run("index clip.mp4").code == 0
    os.utime("clip.mp4", (0, 0))
    assert_failed(run("index clip.mp4"), "No space left")


@pytest.mark.parametrize("size", ["0", "1K"])
def test_a_cache_that_has_no_room_for_one_index(run, monkeypatch, size):
    monkeypatch.setenv("PYDECODE_CACHE_SIZE", size)
    assert_failed(run("index clip.mp4"), "PYDECODE_CACHE_SIZE")


def test_indexes_that_later_ones_evict_are_not_counted(run, add, monkeypatch):
    for number in range(6):
        add("h264_bpyramid", f"set/{number}.mp4")
    monkeypatch.setenv("PYDECODE_CACHE_SIZE", "12K")
    result, kept = run("index set --jobs 1"), len(list(cache.entries()))
    assert (result.code, kept) == (1, 2)
    assert "Indexed 2 videos" in result.out
    assert "dropped 4 of these" in result.err
