"""Checksums, silence in place of damage, and the failures that are not damage."""

import errno
import io
import os
import pickle
import random
import signal
import struct
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pydecode import AudioReader, AVReader, DECORDError
from pydecode.index import cache
from tests.corpus import ffmpeg, quote, video
from tests.sound import reference_samples, sweeps, write_audio

RATE = 48000
# Options, and the decoder's dither, which depends on the packets before.
CHECKSUMMED = {
    "a.flac": ("-frame_size 1152", 0),
    "flac.mkv": ("-c:a flac -frame_size 1152", 0),
    "a.ac3": ("", 0.01),
    "a.eac3": ("", 0.01),
    "ac3.mp4": ("-c:a ac3", 0.01),
    "a.tta": ("", 0),
    "a.wv": ("", 0),
}


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PYDECODE_CACHE_DIR", str(tmp_path / "cache"))


def encoded(folder, name, options, seconds=2):
    return write_audio(folder / name, sweeps(seconds, RATE), RATE, options).read_bytes()


def middle_of(data, row):
    places = AudioReader(data)._track.index.places
    return int(places.position[row] + places.size[row] // 2)


def flipped(data, at, bit=0):
    return data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :]


def assert_lost_in_place(data, intact, tolerance):
    """Reading raises; or else gives silence for some samples, and the others where they belong."""
    with pytest.raises(DECORDError, match="its audio is damaged at"):
        AudioReader(data)[:]
    heard = AudioReader(data, on_error="silence")[:]
    assert heard.shape == intact.shape
    is_wrong = np.abs(heard - intact) > tolerance
    assert is_wrong.any()
    assert not heard[is_wrong].any()
    return np.flatnonzero(is_wrong)


@pytest.mark.parametrize("where", [0, 0.5, 1])
@pytest.mark.parametrize("name", CHECKSUMMED)
def test_a_flipped_bit_is_found_in_any_packet(tmp_path, name, where):
    options, tolerance = CHECKSUMMED[name]
    data = encoded(tmp_path, name, options, 4)
    intact = AudioReader(data)
    row = round(where * (len(intact._track.index.places.size) - 1))
    wrong = assert_lost_in_place(flipped(data, middle_of(data, row)), intact[:], tolerance)
    assert np.ptp(wrong) < (1.1 * RATE if name in ("a.tta", "a.wv") else 7000)


@pytest.mark.parametrize("name", ["a.flac", "a.ac3", "a.eac3"])
def test_a_flipped_bit_in_a_header_moves_no_other_sample(tmp_path, name):
    options, tolerance = CHECKSUMMED[name]
    data = encoded(tmp_path, name, options)
    intact = AudioReader(data)
    start = int(intact._track.index.places.position[30])
    for bit in range(48):
        assert_lost_in_place(flipped(data, start + bit // 8, bit % 8), intact[:], tolerance)


@pytest.mark.parametrize("codec", ["libopus", "libvorbis", "flac"])
def test_an_ogg_page_that_fails_its_checksum_keeps_its_place(tmp_path, codec):
    data = encoded(tmp_path, "a.ogg", f"-c:a {codec}", 5.5)
    reader = AudioReader(data)
    intact, pages = reader[:], np.unique(reader._track.index.places.position)
    damaged = flipped(data, int(pages[len(pages) // 2 - 1]) + 400)
    with pytest.raises(DECORDError, match="its audio is damaged at"):
        AudioReader(damaged)[:]
    heard = AudioReader(damaged, on_error="silence")[:]
    assert 0.3 * RATE < np.count_nonzero(heard == 0) < 1.3 * RATE
    for part in slice(RATE), slice(4 * RATE, None):
        assert_allclose(heard[:, part], intact[:, part], atol=1e-3)

    damaged = flipped(data, int(pages[-2]) + 400)
    with pytest.raises(DECORDError, match="its audio is damaged at"):
        AudioReader(damaged)[:]
    heard = AudioReader(damaged, on_error="silence")[:]
    assert_array_equal(heard[heard != 0], intact[:, : heard.shape[1]][heard != 0])


def test_what_a_demuxer_steps_over_is_damage_and_no_pause(tmp_path):
    data = encoded(tmp_path, "a.mkv", "-c:a pcm_s16le -af asetnsamples=960 -cluster_time_limit 500")
    intact = AudioReader(data)
    block = int(intact._track.index.places.position[40])
    assert_lost_in_place(data[: block - 3] + bytes(9) + data[block + 6 :], intact[:], 0)


def protected_mp3(folder):
    """FFmpeg writes no checksums in MP3. Each takes the place of its frame's last two bytes."""
    data = encoded(folder, "a.mp3", "-b:a 320k -reservoir 0 -write_xing 0 -id3v2_version 0")
    frames = []
    for at in range(0, len(data), 960):
        frame, checksum = data[at : at + 960], 0xFFFF
        for byte in frame[2:36]:
            checksum ^= byte << 8
            for _ in range(8):
                checksum = (checksum << 1 ^ 0x8005 * (checksum >> 15)) & 0xFFFF
        frames.append(flipped(frame[:4], 1) + checksum.to_bytes(2) + frame[4:-2])
    return b"".join(frames)


def test_mp3_may_have_checksums(tmp_path):
    (tmp_path / "b.mp3").write_bytes(data := protected_mp3(tmp_path))
    intact = AudioReader(data)[:]
    assert_allclose(intact, reference_samples(tmp_path / "b.mp3", 1), atol=1e-5)
    assert_lost_in_place(flipped(data, 40 * 960 + 11), intact, 1e-5)


@pytest.mark.parametrize(("name", "at"), [("a.mp4", 2), ("a.mp3", 4)])
def test_an_encoder_that_gets_every_checksum_wrong_is_forgiven(tmp_path, name, at):
    is_mp3 = name == "a.mp3"
    data = bytearray(protected_mp3(tmp_path) if is_mp3 else encoded(tmp_path, name, "-c:a ac3"))
    intact = AudioReader(data)
    for position in intact._track.index.places.position:
        data[position + at] ^= 1
    (tmp_path / name).write_bytes(data)
    for _ in "built", "cached":
        assert_array_equal(AudioReader(tmp_path / name)[:], intact[:])


@pytest.mark.parametrize("name", ["a.flac", "a.ac3", "a.eac3", "flac.mkv", "flac.nut", "a.wv"])
def test_a_file_that_is_cut_short_is_not_damaged(tmp_path, name):
    data, chance = encoded(tmp_path, name, "-c:a flac" * ("flac" in name)), random.Random(name)
    whole = AudioReader(data)[:]
    for _ in range(10):
        part = AudioReader(data[: chance.randrange(len(data) // 2, len(data) * 9 // 10)])[:]
        assert 0.2 < part.shape[1] / whole.shape[1] < 1
        assert_array_equal(part, whole[:, : part.shape[1]])


def test_a_tag_after_flac_is_not_damage(tmp_path):
    data = encoded(tmp_path, "a.flac", "")
    assert_array_equal(AudioReader(data + b"TAG" + b" " * 125)[:], AudioReader(data)[:])


@pytest.fixture
def broadcast(tmp_path):
    """Video with AC-3 sound: intact, and with one bad packet at 2.048 s."""
    options = f"-i {quote(video('h264_bpyramid'))} -c:v copy -c:a ac3"
    data = encoded(tmp_path, "a.mkv", options, 4)
    return data, flipped(data, middle_of(data, 64))


@pytest.mark.parametrize("rate", [RATE, 16000])
def test_silence_is_the_same_however_it_is_read(broadcast, rate):
    intact, reader = (AudioReader(data, sample_rate=rate, on_error="silence") for data in broadcast)
    whole, lost = reader[:], slice(round(2.05 * rate), round(2.1 * rate))
    assert intact[lost].any()
    assert not whole[:, lost].any()
    for part in slice(2 * rate), slice(round(2.12 * rate), None):
        assert_allclose(whole[:, part], intact[part], atol=0.01)
    pieces = [reader[at : at + 999] for at in range(0, whole.shape[1], 999)]
    assert_allclose(np.hstack(pieces), whole, atol=1e-6)
    assert_array_equal(pickle.loads(pickle.dumps(reader))[:], whole)


def test_the_packet_that_overlaps_a_lost_one_is_lost_too(broadcast):
    intact, reader = map(AudioReader, broadcast)
    with pytest.raises(DECORDError, match=r"damaged at 2\.04"):
        reader[round(2.085 * RATE)]
    assert_allclose(reader[round(2.12 * RATE) :], intact[round(2.12 * RATE) :], atol=0.01)


@pytest.mark.parametrize(
    "options", [{"on_error": "repeat"}, {"on_error": "black"}, {"fault_tol": 3}, {"fault_tol": 0.1}]
)
def test_sound_becomes_silence_where_frames_get_substitutes(broadcast, options):
    sounds, _ = AVReader(broadcast[1], sample_rate=RATE, **options)[50:54]
    assert [bool(sound[:, :999].any()) for sound in sounds] == [True, True, False, True]


@pytest.mark.parametrize("options", [{}, {"fault_tol": 0}, {"fault_tol": 3, "on_error": "raise"}])
def test_sound_raises_where_frames_do(broadcast, options):
    with pytest.raises(DECORDError, match="its audio is damaged"):
        AVReader(broadcast[1], **options)[50:54]


def test_an_unknown_policy_is_refused(broadcast):
    with pytest.raises(ValueError, match="on_error"):
        AudioReader(broadcast[0], on_error="black")


class Failing(io.BytesIO):
    """Raises `failure` at the read that `reads_left` counts down to."""

    failure, reads_left = None, -1

    def read(self, size):
        self.reads_left -= 1
        if self.reads_left == 0:
            raise self.failure
        return super().read(size)


@pytest.mark.parametrize(
    "failure", [OSError(errno.EIO, "down"), MemoryError(), KeyboardInterrupt()]
)
@pytest.mark.parametrize("name", ["a.ogg", "a.mp3"])
def test_only_the_files_own_damage_becomes_silence(tmp_path, name, failure):
    data = encoded(tmp_path, name, "", 1) * 2
    wanted, counting = AudioReader(data)[:], Failing(data)
    AudioReader(counting, lazy=True, index=False)[:]
    for reads in range(1, -counting.reads_left):
        file = Failing(data)
        file.failure, file.reads_left = failure, reads
        with pytest.raises((type(failure), DECORDError)):
            AudioReader(file, lazy=True, on_error="silence")[:]
        file.seek(0)
        assert_array_equal(AudioReader(file, lazy=True, on_error="silence")[:], wanted)
        for entry in cache.entries():
            os.unlink(entry.path)


def test_a_read_that_finds_the_file_changed_drops_its_index(tmp_path):
    played, path = sweeps(4, RATE, 1), tmp_path / "a.wav"
    reader = AudioReader(write_audio(path, played, RATE, "-c:a pcm_f32le"), on_error="silence")
    assert len(list(cache.entries())) == 1
    write_audio(path, -played, RATE, "-c:a pcm_f32le")
    with pytest.raises(DECORDError, match=r"a\.wav: the file has changed"):
        reader[:]
    assert not list(cache.entries())
    assert_array_equal(AudioReader(path)[:], -played)


@pytest.mark.parametrize("on_error", ["raise", "silence"])
def test_a_sample_table_that_misleads_is_not_taken_for_damage(tmp_path, on_error):
    """The table gives the short packet at a join the length of the others."""
    part = write_audio(tmp_path / "part.m4a", sweeps(5.2, 16000), 16000, "-c:a alac")
    (tmp_path / "list").write_text("file part.m4a\nduration 5.376\n" * 2)
    ffmpeg(f"-f concat -i {quote(tmp_path / 'list')} -c copy", path := tmp_path / "all.m4a")
    assert struct.pack(">2I", 41, 4096) in path.read_bytes()
    reader = AudioReader(path, scan="quick", on_error=on_error)
    sound = AudioReader(part)[:]
    assert_array_equal(reader[:], np.hstack([sound, np.zeros((1, 2816)), sound]))


def test_a_quick_index_of_the_wrong_length_is_replaced(tmp_path):
    kinds = (2, 44100), (2, 32000), (2, 44100)
    bare = "-id3v2_version 0 -write_xing 0"
    parts = [write_audio(tmp_path / "a.mp3", sweeps(*k), k[1], bare).read_bytes() for k in kinds]
    (tmp_path / "a.mp3").write_bytes(b"".join(parts))
    steady = "-bsf:a setts=ts=N*1152/44100/TB:duration=1152/44100/TB"
    ffmpeg(f"-i {quote(tmp_path / 'a.mp3')} -c copy {steady}", path := tmp_path / "a.mp4")
    reader = AudioReader(path, scan="quick", on_error="silence")
    for part in slice(None), slice(9):
        with pytest.raises(DECORDError, match="Open it again"):
            reader[part]
    assert_array_equal(AudioReader(path, scan="quick")[:], AudioReader(path, index=False)[:])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_that_is_forked_during_a_read_has_its_own_decoder(tmp_path):
    path = write_audio(tmp_path / "a.m4a", sweeps(3, RATE), RATE, "-aac_coder fast")
    reader, stop = AudioReader(path), threading.Event()
    wanted = reader[:]

    def loop():
        while not stop.is_set():
            reader[:]

    def child():
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(60)
        inherited = reader._track.decoder
        return np.array_equal(reader[:], wanted) and reader._track.decoder is not inherited

    (thread := threading.Thread(target=loop)).start()
    try:
        for _ in range(20):
            if not (process := os.fork()):
                try:
                    os._exit(0 if child() else 1)
                finally:
                    os._exit(2)
            assert os.waitpid(process, 0)[1] == 0
    finally:
        stop.set()
        thread.join()


def test_a_pickled_reader_without_an_index_writes_nothing(broadcast, tmp_path):
    (path := tmp_path / "film.mkv").write_bytes(broadcast[0])
    assert pickle.loads(pickle.dumps(AudioReader(path, index=False)))[:].any()
    assert pickle.loads(pickle.dumps(AVReader(path, index=False)))[9][0].any()
    assert not list(cache.entries())
