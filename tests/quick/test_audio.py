"""Audio from a sample table, and from a stored index."""

import pickle

import numpy as np
import pytest

from pydecode import AudioReader
from pydecode.audio import build
from pydecode.index import cache
from tests.corpus import ffmpeg, quote
from tests.sound import sweeps, write_audio

RATE = 48000
LISTED = {
    "aac.mp4": "-c:a aac -aac_coder fast",
    "mp3.mp4": "-c:a libmp3lame -compression_level 9",
    "ac3.mp4": "-c:a ac3",
    "opus.mp4": "-c:a libopus -compression_level 0",
    "flac.mp4": "-c:a flac -strict -2",
    "alac.mov": "-c:a alac",
    "pcm.mov": "-c:a pcm_s24be",
}
OTHERS = {"wma.asf": "-c:a wmav2", "vorbis.ogg": "-c:a libvorbis", "adpcm.wav": "-c:a adpcm_ms"}


@pytest.fixture
def builds(monkeypatch, scans):
    """The names of the ways in which an index was built."""
    found = []
    for name in ("from_scan", "from_table"):
        way = getattr(build._Builder, name)
        monkeypatch.setattr(build._Builder, name, lambda b, w=way: found.append(w.__name__) or w(b))
    return found


def write(folder, name, channels=2):
    return write_audio(folder / name, sweeps(13.3, RATE, channels), RATE, (LISTED | OTHERS)[name])


def assert_same(first, second):
    assert (first.shape, first.sample_rate) == (second.shape, second.sample_rate)
    assert first.add_padding() == second.add_padding()
    for part in slice(12 * RATE, None), slice(None):
        assert np.array_equal(first[part], second[part])


@pytest.mark.parametrize("cut", ["", "-ss 1.01", "-itsoffset 0.5"])
@pytest.mark.parametrize("name", LISTED)
def test_the_table_gives_the_samples_of_a_scan(name, cut, tmp_path, builds):
    ffmpeg(f"{cut} -i {quote(write(tmp_path, name))} -c copy -strict -2", tmp_path / f"cut_{name}")
    quick = AudioReader(tmp_path / f"cut_{name}", mono=False, index=False, scan="quick")
    assert builds == ["from_table"]
    assert_same(quick, AudioReader(tmp_path / f"cut_{name}", mono=False, index=False, scan="full"))


@pytest.mark.parametrize("mono", [False, True])
@pytest.mark.parametrize("name", ["aac.mp4", "ac3.mp4", "pcm.mov", *OTHERS])
def test_a_second_open_builds_nothing(name, mono, tmp_path, builds):
    path = write(tmp_path, name, 6 if name in LISTED else 2)
    AudioReader(path, mono=not mono, scan="quick")
    builds.clear()
    second = pickle.loads(pickle.dumps(AudioReader(path, mono=mono, scan="quick")))
    assert not builds
    assert_same(second, AudioReader(path, mono=mono, index=False))


def test_a_stored_index_is_dropped_with_its_file_or_when_damaged(tmp_path, builds):
    path = write(tmp_path, "aac.mp4")
    AudioReader(path, index=False)
    assert not list(cache.entries())
    AudioReader(path)
    [entry] = cache.entries()
    with open(entry.path, "r+b") as file:
        file.truncate(100)
    assert AudioReader(path).duration() == pytest.approx(13.3)
    write_audio(path, sweeps(2, RATE), RATE)
    assert AudioReader(path).duration() == pytest.approx(2)
    assert builds == ["from_scan"] * 4
