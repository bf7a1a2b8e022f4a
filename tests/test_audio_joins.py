"""Files that were joined end to end, and tracks whose sample rate or channels change."""

import io
import pickle
import random
import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pydecode import AudioReader, DECORDError
from pydecode.audio import build
from tests.corpus import ffmpeg, quote
from tests.sound import lag, reference_samples, sweeps, write_audio

RATE = 44100
# Bytes with many that look like the start of an MP3 frame, as a picture in a tag has.
PICTURE = random.Random(0).randbytes(3000) + b"\xff\xfb\x90\x00" * 9
ID3V1 = b"TAG" + b"title".ljust(125, b"\0")
LYRICS = b"LYRICSBEGININD0000210" + b"000021LYRICS200"


def id3v2(body):
    return b"ID3\4\0\0" + bytes(len(body) >> shift & 127 for shift in (21, 14, 7, 0)) + body


def ape(value, has_header=True):
    item = struct.pack("<II", len(value), 2) + b"Cover\0" + value

    def edge(flags):
        return b"APETAGEX" + struct.pack("<4I8x", 2000, len(item) + 32, 1, flags)

    return edge(0xA000_0000) + item + edge(0x8000_0000) if has_header else item + edge(0)


def encoded(folder, name, options, seconds=1.31, rate=RATE, channels=2):
    return write_audio(folder / name, sweeps(seconds, rate, channels), rate, options).read_bytes()


def alone(parts, **options):
    return np.hstack([AudioReader(part, **options)[:] for part in parts])


@pytest.mark.parametrize("scan", ["full", "quick"])
def test_joined_alac_has_short_packets_in_the_middle(tmp_path, scan):
    encoded(tmp_path, "part.m4a", "-c:a alac", 7.31, 16000)
    (tmp_path / "list").write_text("file part.m4a\n" * 3)
    ffmpeg(f"-f concat -i {quote(tmp_path / 'list')} -c copy", tmp_path / "all.m4a")
    wanted = np.tile(reference_samples(tmp_path / "part.m4a"), 3)
    reader = AudioReader(tmp_path / "all.m4a", mono=False, index=False, scan=scan)
    assert_array_equal(reader[260_000:260_050], wanted[:, 260_000:260_050])
    assert_array_equal(reader[:], wanted)


@pytest.mark.parametrize("codec", ["libopus", "libvorbis", "flac"])
def test_a_chained_ogg_file_is_its_links_and_nothing_more(tmp_path, codec):
    # Vorbis at another bit rate has other codebooks. The first and last links share a serial.
    links = [
        encoded(tmp_path, "a.ogg", f"-c:a {codec} {options}", seconds, 48000)
        for seconds, options in [(1.31, ""), (11.07, "-b:a 64k -serial_offset 7"), (1.52, "")]
    ]
    reader, wanted = AudioReader(b"".join(links), mono=False), alone(links, mono=False)
    assert reader.shape == (2, round(13.9 * 48000))
    for start in 12 * 48000, 62_000:
        assert_allclose(reader[start : start + 30_000], wanted[:, start:][:, :30_000], atol=1e-4)
    assert_array_equal(reader[:], wanted)


def test_the_links_of_a_chain_may_differ_in_everything(tmp_path):
    links = [
        encoded(tmp_path, "a.ogg", "-c:a libvorbis", 2, RATE, 1),
        encoded(tmp_path, "a.ogg", "-c:a libopus", 2, 48000, 2),
        encoded(tmp_path, "a.ogg", "-c:a libvorbis", 2, 8000, 2),
    ]
    reader = AudioReader(b"".join(links), mono=False)
    assert (reader.shape, reader.sample_rate) == ((1, 6 * RATE), RATE)
    assert_array_equal(reader[:], alone(links, sample_rate=RATE))


def test_streams_side_by_side_are_one_link(tmp_path):
    link = encoded(tmp_path, "a.ogg", "-map 0 -map 0 -c:a libvorbis -filter:a:1 volume=0.5")
    for number in 0, 1:
        wanted = alone([link] * 2, stream_index=number)
        assert_array_equal(AudioReader(link * 2, stream_index=number)[:], wanted)


@pytest.mark.parametrize("kept", [20, 40, 700])
def test_a_chain_may_end_inside_a_links_headers(tmp_path, kept):
    link = encoded(tmp_path, "a.ogg", "-c:a libvorbis")
    assert_array_equal(AudioReader(link + link[:kept])[:], AudioReader(link)[:])


def test_looking_for_links_reads_no_byte_again(tmp_path):
    class Counting(io.BytesIO):
        count = 0

        def read(self, size):
            self.count += size
            return super().read(size)

    data = encoded(tmp_path, "a.ogg", "-c:a flac -sample_fmt s32", 30)
    AudioReader(file := Counting(data), lazy=True, index=False)
    assert len(data) < file.count < 1.7 * len(data)


TAGS = {
    "none": (b"", b""),
    "id3v2": (id3v2(bytes(30)), b""),
    "picture": (id3v2(PICTURE), b""),
    "id3v1": (b"", ID3V1),
    "ape": (b"", ape(PICTURE)),
    "ape_footer": (b"", ape(b"words", has_header=False) + ID3V1),
    "all": (id3v2(PICTURE) + bytes(100), ape(PICTURE) + LYRICS + ID3V1),
}


@pytest.mark.parametrize("tags", TAGS)
def test_joined_mp3_files_lose_their_tags_delay_and_padding(tmp_path, tags):
    parts = [encoded(tmp_path, "a.mp3", "-id3v2_version 0", time) for time in (1.31, 0.4, 0.77)]
    before, after = TAGS[tags]
    reader = AudioReader(b"".join(before + part + after for part in parts), mono=False)
    assert reader.shape == (2, round(2.48 * RATE))
    assert_array_equal(reader[:], alone(parts, mono=False))


@pytest.mark.parametrize("tags", TAGS)
def test_tags_inside_one_mp3_stream_leave_its_sound_as_it_is(tmp_path, tags):
    data = encoded(tmp_path, "a.mp3", "-id3v2_version 0 -write_xing 0 -q:a 5", 12)
    plain, (before, after) = AudioReader(data), TAGS[tags]
    cuts = [0, *plain._track.index.places.position[[40, 440]], len(data)]
    pieces = [before + data[cuts[i] : cuts[i + 1]] + after for i in range(3)]
    reader = AudioReader(b"".join(pieces))
    assert_array_equal(reader[:], plain[:])
    assert_array_equal(reader[500_000:], plain[500_000:])


@pytest.mark.parametrize("name", ["a.ac3", "a.eac3"])
def test_the_tags_of_a_streams_segments_are_skipped(tmp_path, name):
    data = encoded(tmp_path, name, "", rate=48000)
    assert_array_equal(
        AudioReader((id3v2(bytes(63)) + data) * 3 + ID3V1)[:], AudioReader(data * 3)[:]
    )


def test_an_mp3_that_was_cut_short_may_be_followed_by_another(tmp_path):
    data = encoded(tmp_path, "a.mp3", "")
    parts = [data[:-2000], data]
    assert_array_equal(AudioReader(b"".join(parts))[:], alone(parts))


def test_joined_files_at_one_rate_are_resampled_as_one(tmp_path):
    data = encoded(tmp_path, "a.mp3", "", 0.5001, channels=1) * 3
    whole = write_audio(tmp_path / "a.wav", AudioReader(data)[:], RATE, "-c:a pcm_f32le")
    wanted = AudioReader(whole, sample_rate=16000)[:]
    assert_array_equal(AudioReader(data, sample_rate=16000)[:], wanted)


CHANGING = {
    "a.mp3": "",
    "bare.mp3": "-id3v2_version 0 -write_xing 0",
    "a.mp2": "",
    "a.aac": "-aac_coder fast -aac_pns 0",
    "a.latm": "-c:a aac -aac_coder fast -aac_pns 0",
    "a.ac3": "",
    "a.eac3": "",
    "a.dts": "-strict -2",
    "mp2.ts": "-c:a mp2",
    "aac.ts": "-c:a aac -aac_coder fast -aac_pns 0",
}


@pytest.mark.parametrize("rate", [-1, 16000])
@pytest.mark.parametrize("name", CHANGING)
def test_a_change_of_rate_is_resampled(tmp_path, name, rate):
    """The middle alone differs, so the ends of the file give no sign of it."""
    kinds = (1.5, RATE, 2), (2.5, 48000, 1), (1.5, RATE, 2)
    parts = [encoded(tmp_path, name, CHANGING[name], *kind) for kind in kinds]
    reader = AudioReader(b"".join(parts), sample_rate=rate)
    rate = RATE if rate < 0 else rate
    assert reader.sample_rate == rate
    wanted = alone(parts, sample_rate=rate)
    assert_allclose(reader[:], wanted, atol=1e-6)
    for start in rate, 3 * rate + 1, 5 * rate:
        assert_allclose(reader[start : start + 999], wanted[:, start : start + 999], atol=1e-5)


def test_a_change_of_rate_keeps_the_gap_that_the_clock_states(tmp_path):
    first = encoded(tmp_path, "a.ts", "-c:a mp2", 2, 48000, 1)
    second = encoded(tmp_path, "a.ts", "-c:a mp2 -output_ts_offset 3", 2, 32000, 1)
    reader, later = AudioReader(first + second), AudioReader(second, sample_rate=48000)
    at = round((later.start_time - reader.start_time) * 48000)
    assert 2.9 < at / 48000 < 3.1
    assert not reader[110_000 : at - 100].any()
    assert abs(lag(reader[at : at + 20_000][0], later[:20_000][0])) <= 1


def test_a_new_configuration_from_the_container_is_used(tmp_path):
    options = "-c:a aac -aac_coder fast -aac_pns 0 -flvflags no_metadata+no_sequence_end"
    first = encoded(tmp_path, "a.flv", options, 2, RATE, 2)
    second = encoded(tmp_path, "a.flv", options, 2, 22050, 1)
    header_bytes = 13
    reader = AudioReader(first + second[header_bytes:])
    assert_allclose(reader[:], alone([first, second], sample_rate=RATE), atol=1e-6)


def test_the_parts_are_stored_in_the_cache(tmp_path, monkeypatch):
    kinds = (1, RATE, 2), (0.3, RATE, 1), (1, 24000, 2)
    path = tmp_path / "all.mp3"
    path.write_bytes(b"".join(encoded(tmp_path, "a.mp3", "", *kind) for kind in kinds))
    first = AudioReader(path, mono=False)
    monkeypatch.delattr(build._Builder, "from_scan")
    assert first.shape == (2, round(2.3 * RATE))
    assert_array_equal(pickle.loads(pickle.dumps(first))[:], first[:])


def test_damage_in_a_later_file_is_reported_at_its_time_in_the_whole(tmp_path):
    second = bytearray(encoded(tmp_path, "a.ac3", "", 2, 32000))
    second[len(second) // 42 * 21 + 99] ^= 1
    reader = AudioReader(encoded(tmp_path, "a.ac3", "", 3.199, 48000)[: 100 * 768] + second)
    intact = reader[190_000:190_100]
    with pytest.raises(DECORDError, match=r"damaged at 4\.208 s"):
        reader[:]
    assert_array_equal(reader[190_000:190_100], intact)
