import io
import multiprocessing
import pickle
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pydecode import AudioReader, DECORDError, bridge
from pydecode.ndarray import NDArray
from tests.corpus import ffmpeg, quote, video
from tests.sound import lag, reference_samples, sweeps, write_audio

RATE = 16000
SECONDS = 14.9
# Options, rate, and how far a range may be from a whole decode: some decoders add random noise.
TRACKS = {
    "aac.mp4": ("-c:a aac -aac_coder fast -aac_pns 0", RATE, 1e-6),
    "aac_noise.ts": ("-c:a aac -aac_coder fast", RATE, 0.02),
    "aac.flv": ("-c:a aac -aac_coder fast -aac_pns 0", RATE, 1e-6),
    "reservoir.mp3": ("-b:a 8k -compression_level 9", RATE, 1e-6),
    "mp2.mpg": ("-c:a mp2", RATE, 2e-4),
    "ac3.mkv": ("-c:a ac3", 32000, 0.005),
    "opus.webm": ("-c:a libopus -compression_level 0", 48000, 1e-4),
    "vorbis.ogg": ("-c:a libvorbis", RATE, 1e-6),
    "flac.mkv": ("-c:a flac", RATE, 0),
    "pcm.wav": ("-c:a pcm_s16le", RATE, 0),
    "wma.asf": ("-c:a wmav2", 32000, 1e-6),
}


@pytest.fixture(scope="session")
def track(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audio")

    def make(name):
        options, rate, _ = TRACKS[name]
        if not (folder / name).exists():
            write_audio(folder / name, sweeps(SECONDS, rate), rate, options)
        return folder / name

    return make


@pytest.mark.parametrize("name", TRACKS)
def test_whole_track_is_ffmpegs_and_ranges_agree_with_it(track, name):
    reader, expected = AudioReader(track(name), mono=False), reference_samples(track(name))
    _, rate, tolerance = TRACKS[name]
    whole = reader[:]
    assert (reader.sample_rate, whole.shape, whole.dtype) == (rate, reader.shape, np.float32)
    # An older ffmpeg program keeps the padding at an MP4's end.
    assert 0 <= expected.shape[1] - whole.shape[1] < (1024 if name == "aac.mp4" else 1)
    assert_allclose(whole, expected[:, : whole.shape[1]], atol=1e-5)
    for start, stop in (13 * rate + 7, None), (11 * rate - 1, 11 * rate + 300), (-1, None):
        assert_allclose(reader[start:stop], whole[:, start:stop], rtol=0, atol=tolerance)
    assert_array_equal(reader[5 * rate : 6 * rate], whole[:, 5 * rate : 6 * rate])


@pytest.mark.parametrize("name", ["aac.mp4", "reservoir.mp3", "opus.webm", "vorbis.ogg"])
def test_encoder_delay_and_padding_are_dropped(track, name):
    reader = AudioReader(track(name), mono=False)
    played = sweeps(SECONDS, reader.sample_rate)
    assert reader.shape == played.shape
    assert reader.duration() == pytest.approx(SECONDS)
    assert lag(reader[:20000][0], played[0]) == 0


@pytest.mark.parametrize("rate", [8000, 11025, 44100, 16001])
def test_resampled_ranges_are_those_of_ffmpegs_whole_track(track, rate):
    reader = AudioReader(track("pcm.wav"), sample_rate=rate)
    expected = reference_samples(track("pcm.wav"), 1, f"-ar {rate}")
    assert abs(reader.shape[1] - expected.shape[1]) <= 1
    count = min(reader.shape[1], expected.shape[1])
    for start, stop in (0, count), (0, 5), (12 * rate + 3, 12 * rate + 900), (count - 99, count):
        assert_allclose(reader[start:stop], expected[:, start:stop], atol=1e-5)


@pytest.mark.parametrize("channels", [1, 6, 11])
def test_any_number_of_channels(tmp_path, channels):
    played = sweeps(0.2, RATE, channels)
    path = write_audio(tmp_path / "a.wav", played, RATE, "-c:a pcm_f32le")
    reader = AudioReader(path, mono=False)
    assert len(reader) == channels
    assert_array_equal(reader[:], played)
    # Eleven channels stand for no loudspeakers, and are averaged.
    mixed = played.mean(0, keepdims=True) if channels == 11 else reference_samples(path, 1)
    assert_allclose(AudioReader(path)[:], mixed, atol=1e-6)


@pytest.mark.parametrize("name", ["aac.mp4", "aac_noise.ts", "opus.webm"])
def test_a_range_of_a_long_track_decodes_few_packets(track, tmp_path, name):
    ffmpeg(f"-stream_loop 19 -i {quote(track(name))} -c copy", tmp_path / name)
    reader = AudioReader(tmp_path / name, sample_rate=8000)
    total = len(reader._track.index.places.size)
    assert reader.duration() > 290
    assert np.abs(reader[200 * 8000 : 201 * 8000]).max() > 0.2
    assert reader.get_batch([280 * 8000, 20 * 8000]).shape == (1, 2)
    assert reader._track.decoder.packets < total / 20


def test_a_loop_of_short_reads_decodes_each_packet_about_once(track):
    reader = AudioReader(track("flac.mkv"))
    pieces = [reader[at : at + 640] for at in range(0, reader.shape[1], 640)]
    assert reader._track.decoder.packets < 2 * len(reader._track.index.places.size)
    assert_array_equal(np.concatenate(pieces, axis=1), reader[:])


def test_indexing(track):
    reader = AudioReader(track("pcm.wav"), mono=False)
    whole = reader._array
    assert type(whole) is np.ndarray
    picks = [200_000, 3, -1, 3, 90_000]
    for key in 7, -1, np.int64(9), slice(9, 2, -3), slice(5, 5), slice(None, None, 50_000), picks:
        assert isinstance(reader[key], NDArray)
        assert_array_equal(reader[key].asnumpy(), whole[:, key], strict=True)
    assert reader.get_batch([]).shape == (2, 0)
    with pytest.raises(IndexError, match="out of bound"):
        reader[reader.shape[1]]
    with pytest.raises(IndexError, match="Out of bound indices"):
        reader.get_batch(range(reader.shape[1] + 1))
    reader[10:20][:] = 9
    assert_array_equal(reader[10:20], whole[:, 10:20])


def test_numpy_takes_a_reader_as_its_samples_in_one_pass(track):
    reader = AudioReader(track("flac.mkv"), mono=False)
    array = np.asarray(reader)
    assert reader._track.decoder.packets == len(reader._track.index.places.size)
    assert_array_equal(array, reference_samples(track("flac.mkv")), strict=True)
    assert np.array(reader, np.float64).dtype == np.float64
    array[:] = 9
    assert np.asarray(reader).max() < 1


def test_bridge_and_output(track, torch):
    reader, plain = AudioReader(track("pcm.wav")), AudioReader(track("pcm.wav"), output="numpy")
    with bridge.use_torch():
        assert isinstance(reader[3], torch.Tensor)
        assert isinstance(plain[3], np.ndarray)
        assert_array_equal(reader[:99].numpy(), plain[:99])


def test_padding_reaches_back_to_time_zero(tmp_path):
    played = sweeps(1, RATE, 1)
    path = write_audio(tmp_path / "a.mkv", played, RATE, "-c:a pcm_f32le -output_ts_offset 0.25")
    reader = AudioReader(path)
    assert_array_equal(reader._array, played)
    assert reader.start_time == 0.25
    assert [reader.add_padding(), reader.add_padding()] == [4000, 4000]
    assert (reader.shape, reader.duration(), reader.start_time) == ((1, 20000), 1.25, 0)
    assert_array_equal(np.asarray(reader), reader[:])
    assert_array_equal(reader[:], np.pad(played, ((0, 0), (4000, 0))))
    assert_array_equal(reader._array, reader[:])


def test_a_gap_is_silence_but_jitter_is_not(tmp_path):
    played = sweeps(3, RATE, 1)
    clock = "asetnsamples=1600,asetpts=PTS+(0.5*gte(T\\,1)+0.01*eq(mod(N\\,4800)\\,3200))/TB"
    path = write_audio(tmp_path / "a.mkv", played, RATE, f"-af '{clock}' -c:a pcm_f32le")
    assert_array_equal(AudioReader(path)[:], np.insert(played, [RATE] * 8000, 0, axis=1))


@pytest.mark.parametrize("gap", [0, 0.3])
@pytest.mark.parametrize("late", [5, 9])
def test_a_browsers_late_stamps_make_no_holes_but_its_gaps_do(tmp_path, gap, late):
    played = sweeps(20, RATE, 1)
    clock = f"PTS+({gap}*gte(T\\,12)+0.08*eq(mod(N\\,16000)\\,{1600 * late}))/TB"
    options = f"-af 'asetnsamples=1600,asetpts={clock}' -c:a pcm_f32le"
    path = write_audio(tmp_path / "a.mkv", played, RATE, options)
    wanted = np.insert(played, [12 * RATE] * round(gap * RATE), 0, axis=1)
    assert_array_equal(AudioReader(path)[:], wanted)


def test_the_first_track_with_a_decoder_is_read_unless_another_is_named(tmp_path):
    played = sweeps(1, RATE, 1)
    tracks = "-map 0 -map 0 -map 0 -c:a pcm_f32le -c:a:0 alac -filter:a:2 volume=0.5"
    data = write_audio(tmp_path / "a.mov", played, RATE, tracks).read_bytes()
    data = data.replace(b"alac", b"zzzz")
    assert_array_equal(AudioReader(data)[:], played)
    assert_array_equal(pickle.loads(pickle.dumps(AudioReader(data, stream_index=2)))[:], played / 2)
    with pytest.raises(DECORDError, match="no decoder"):
        AudioReader(data, stream_index=0)
    with pytest.raises(DECORDError, match="find audio stream with index 3"):
        AudioReader(data, stream_index=3)
    with pytest.raises(ValueError, match="stream_index"):
        AudioReader(data, stream_index=-1)


def test_joined_files_play_on_and_keep_the_first_channel_count(tmp_path):
    def part(channels, rate):
        path = write_audio(tmp_path / "part.ts", sweeps(2, rate, channels), rate, "-c:a mp2")
        return path.read_bytes(), reference_samples(path, 2)

    (first, stereo), (second, mono) = part(2, RATE), part(1, RATE)
    joined = AudioReader(first + second, mono=False)[:]
    assert joined.shape == (2, stereo.shape[1] + mono.shape[1])
    assert_allclose(joined[:, -RATE:], mono[:, -RATE:], atol=1e-3)
    third = part(2, 24000)[0]
    resampled = AudioReader(third, sample_rate=RATE)[:]
    assert_array_equal(AudioReader(first + third)[stereo.shape[1] :], resampled)


@pytest.mark.parametrize("rate", [RATE, 8000])
def test_damage_raises_only_where_it_is(track, tmp_path, rate):
    intact = AudioReader(track("aac.mp4"), sample_rate=rate)
    places, data = intact._track.index.places, bytearray(track("aac.mp4").read_bytes())
    data[places.position[101] : places.position[102]] = b"\x00" * int(places.size[101])
    (tmp_path / "hole.mp4").write_bytes(data)
    reader = AudioReader(tmp_path / "hole.mp4", sample_rate=rate)
    assert reader.shape == intact.shape
    for start in 6 * rate, 7 * rate:
        assert_array_equal(reader[start : start + 999], intact[start : start + 999])
    for start, stop in (0, None), (6 * rate, 7 * rate), (int(6.46 * rate), 7 * rate):
        with pytest.raises(DECORDError, match=r"hole\.mp4: its audio is damaged at 6\.400 s"):
            reader[start:stop]


@pytest.mark.parametrize("name", ["aac_noise.ts", "reservoir.mp3", "flac.mkv", "pcm.wav"])
def test_a_truncated_file_gives_what_it_has(track, name):
    data = track(name).read_bytes()
    whole, part = AudioReader(data)[:], AudioReader(data[: len(data) // 2 + 1])[:]
    assert 0.4 < part.shape[1] / whole.shape[1] < 0.6
    assert_array_equal(part[:, :-1152], whole[:, : part.shape[1] - 1152])


@pytest.mark.parametrize("name", TRACKS)
def test_spoiled_files_give_samples_or_our_error(track, name):
    rng, original, reads = random.Random(name), track(name).read_bytes(), 0
    for _ in range(25):
        data = bytearray(original if name.endswith("mp4") else original[:20000])
        for _ in range(rng.choice([1, 3, 20])):
            at = rng.choice([rng.randrange(700), -rng.randrange(2000), rng.randrange(len(data))])
            data[at] = rng.choice([0, 127, 255])
        with suppress(DECORDError):
            reader = AudioReader(data, sample_rate=8000)
            assert reader[:999].shape == (1, min(reader.shape[1], 999))
            reads += 1
    assert reads > 5


def test_open_errors(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"ERROR opening .*gone\.wav: No such") as caught:
        AudioReader(tmp_path / "gone.wav")
    assert isinstance(caught.value, DECORDError)
    with pytest.raises(DECORDError, match=r"h264_plain.*Can't find audio stream"):
        AudioReader(video("h264_plain"))
    with pytest.raises(RuntimeError, match="ERROR opening the audio of 900 bytes"):
        AudioReader(b"no sound " * 100)
    with pytest.raises(ValueError, match="sample_rate"):
        AudioReader(b"", sample_rate=2**31)


def test_file_objects(track):
    data = track("flac.mkv").read_bytes()
    with io.BytesIO(data) as file:
        eager = AudioReader(file)
    assert_array_equal(AudioReader(io.BytesIO(data), lazy=True)[-500:], eager[-500:])


def test_a_closed_reader_raises(track):
    with AudioReader(track("pcm.wav")) as reader:
        reader[0]
    with pytest.raises(ValueError, match=r"pcm\.wav is closed"):
        reader[0]


def test_threads_pickles_and_forks_read_the_same(track):
    reader = AudioReader(track("flac.mkv"), sample_rate=8000)
    whole, starts = reader[:], range(110_000, 0, -9000)
    with ThreadPoolExecutor(4) as pool:
        pieces = list(pool.map(lambda at: reader[at : at + 50], starts))
    assert_array_equal(pieces, [whole[:, at : at + 50] for at in starts])
    assert_array_equal(pickle.loads(pickle.dumps(reader))[:], whole)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_array_equal(reader[:], whole), daemon=True
    )
    starter = threading.Thread(target=child.start)
    with reader._track.lock:
        starter.start()
        starter.join()
    child.join(60)
    assert child.exitcode == 0


def test_get_info_describes_the_track(track, capsys):
    assert AudioReader(track("flac.mkv"), sample_rate=8000).get_info() is None
    assert "flac at 16000 Hz, read as 1 channel(s) at 8000 Hz, 14.900 s" in capsys.readouterr().err
