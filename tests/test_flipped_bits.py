"""One flipped bit renumbers no other GOP, and is found wherever the stream has a checksum."""

import random
from contextlib import nullcontext, suppress
from itertools import product

import numpy as np
import pytest

from pydecode import LostFrameError, VideoReader
from pydecode.cli.main import main
from tests.corpus import AV1, VP9, encode, packets, x264, x265
from tests.corpus.cases.framing import NOTE, encode_samples
from tests.corpus.cases.misleading import EXACT_RECOVERY, ROUGH_RECOVERY
from tests.corpus.inspection import TS_PACKET
from tests.corpus.mp4_writer import Sample, length_prefixed, write_mp4

SIZE, COUNT = (64, 64), 48
# With the bytes of a sample that hold its picture's type, number and place in the order.
CODECS = {
    "h264.mp4": (x264("keyint=12"), range(4, 7)),
    "h264.mkv": (x264("keyint=12"), range(8, 9)),
    "h264_open.mp4": (x264("keyint=12", "open-gop=1"), range(3, 7)),
    "hevc.mp4": (x265("keyint=12"), range(4, 8)),
    "av1.mp4": (f"{AV1} -g 12", range(3)),
    "vp9.mp4": (f"{VP9} -g 12", range(1)),
    "mpeg4.mp4": ("-c:v mpeg4 -bf 2 -g 12", range(3, 6)),
}


def flipped(data, at, bit):
    return data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :]


@pytest.mark.parametrize("name", CODECS)
def test_a_flipped_bit_in_a_samples_header_moves_no_frame_of_another_gop(name, tmp_path):
    options, places = CODECS[name]
    encode(path := tmp_path / name, options, SIZE, COUNT)
    data, listed, ends = path.read_bytes(), packets(path), [0, 5, 40, 47]
    wanted = VideoReader(data)[ends]
    for row, at, bit in product((13, 14, 15), places, range(8)):
        reader = VideoReader(flipped(data, int(listed[row]["pos"]) + at, bit), num_threads=1)
        assert len(reader) == COUNT, (row, at, bit)
        # What MPEG-4's decoder makes of a broken header can outlast a keyframe.
        with suppress(LostFrameError) if name == "mpeg4.mp4" else nullcontext():
            assert np.array_equal(reader[ends], wanted), (row, at, bit)


@pytest.mark.parametrize("kind", [32, 33, 34])
def test_a_slice_that_became_a_parameter_set_moves_no_later_frame(kind, tmp_path):
    encode(path := tmp_path / "a.mp4", x265("keyint=12"), SIZE, 10 * 12)
    data, last = path.read_bytes(), VideoReader(path)[-1]
    for packet in packets(path)[13:20]:
        at = int(packet["pos"]) + 4
        reader = VideoReader(data[:at] + bytes([kind << 1]) + data[at + 1 :], num_threads=1)
        assert len(reader) == 10 * 12
        # Any few bytes may pass for a PPS, which then stays in force.
        with suppress(LostFrameError) if kind == 34 else nullcontext():
            assert np.array_equal(reader[-1], last)


def test_a_slice_that_became_another_unit_is_lost_and_verify_says_so(tmp_path, capsys):
    encode(path := tmp_path / "a.mp4", x264("keyint=12"), SIZE, COUNT)
    data = path.read_bytes()
    at = next(at for packet in packets(path)[13:] if data[at := int(packet["pos"]) + 4] == 1)
    path.write_bytes(flipped(data, at, 3))
    for scan in "full", "quick":
        reader = VideoReader(path, index=False, scan=scan)
        with pytest.raises(LostFrameError):
            reader[:]
    assert main(["verify", str(path)])
    assert "lost to damage" in capsys.readouterr().out


@pytest.mark.parametrize("unit", [NOTE, b"\x09\x10", b"\x0c\xff\xff\x80", b"\x0a"])
def test_a_sound_sample_without_a_picture_is_no_frame_and_no_damage(unit, tmp_path):
    description, samples = encode_samples(path := tmp_path / "a.mp4", x264("bframes=0"), 30)
    wanted = VideoReader(path, index=False)[:]
    samples.insert(24, Sample(length_prefixed([unit]), samples[23].pts + 20, 20, False))
    samples[23].duration = 20
    write_mp4(path, [description], samples)
    assert np.array_equal(VideoReader(path, index=False)[:], wanted)


def flips_in_pixels(path):
    data, rng = path.read_bytes(), random.Random(0)
    for packet in packets(path)[4:12]:
        at = int(packet["pos"]) + int(packet["size"]) * rng.randrange(35, 55) // 100
        yield flipped(data, at, rng.randrange(8))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("gop", [1, 6])
def test_ffv1s_checksums_are_checked(gop, threads, tmp_path):
    encode(path := tmp_path / "a.mkv", f"-c:v ffv1 -level 3 -g {gop} -pix_fmt yuv420p", SIZE, 18)
    wanted = VideoReader(path)[:]
    for data in flips_in_pixels(path):
        reader = VideoReader(data, on_error="black", num_threads=threads)
        frames, lost = reader[:], list(reader.stats.substituted)
        assert 1 <= len(lost) <= gop
        assert np.array_equal(np.delete(frames, lost, 0), np.delete(wanted, lost, 0))


def test_verify_checks_hevcs_picture_hashes(tmp_path):
    encode(path := tmp_path / "a.mp4", x265("hash=1", "crf=8"), SIZE, 18)
    wanted, unseen = VideoReader(path)[:], 0
    assert not main(["verify", str(path)])
    for number, data in enumerate(flips_in_pixels(path)):
        (damaged := tmp_path / f"{number}.mp4").write_bytes(data)
        reader = VideoReader(data, on_error="black")
        is_wrong = not np.array_equal(reader[:], wanted)
        unseen += is_wrong and not reader.stats.substituted
        assert bool(main(["verify", str(damaged)])) == is_wrong
    assert unseen


@pytest.mark.parametrize("picture", range(21, 33))
def test_a_lost_transport_packet_misplaces_no_frame_of_a_learned_stream(picture):
    options = f"{x264('open-gop=1', 'qp=10')} -f mpegts"
    data = encode(None, options, count=80).replace(EXACT_RECOVERY, ROUGH_RECOVERY)
    sound = VideoReader(data, index=False)
    assert sound.frame_index._inner.stream.doubt
    starts = [at for at in range(0, len(data), TS_PACKET) if data[at + 1 : at + 3] == b"\x41\0"]
    cut = starts[picture] + TS_PACKET
    assert cut + TS_PACKET < starts[picture + 1]
    reader = VideoReader(data[:cut] + data[cut + TS_PACKET :], index=False, on_error="black")
    frames, lost = reader[:], list(reader.stats.substituted)
    assert 0 < len(lost) < 52
    assert np.array_equal(np.delete(frames, lost, 0), np.delete(sound[:], lost, 0))
