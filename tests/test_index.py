"""Saving, loading and passing an index."""

import dataclasses
import hashlib
import pickle
import shutil
import struct
import zlib

import numpy as np
import pytest

from pydecode import FrameIndex, OpenError, PydecodeError, VideoReader
from pydecode.index import file_format, obtain, schema
from tests.corpus import encode, packets, video
from tests.helpers import ROOT, count_scans, numbers, truth

FIXTURES = ROOT / "tests/fixtures"
NAME = "h264_open_gop"


@pytest.fixture
def saved(tmp_path):
    return VideoReader(video(NAME), index=False).frame_index.save(tmp_path / "a.index")


def resealed(data):
    return data[:-4] + struct.pack("<I", zlib.crc32(data[:-4]))


@pytest.mark.parametrize(
    ("name", "expected"),
    [("avi_mpeg4_bframes", True), ("avi_xvid_open_gop", False), ("wmv", False)],
)
def test_packed_and_learned_streams_take_no_decoder_threads(name, expected):
    assert VideoReader(video(name)).frame_index._inner.stream.takes_decoder_threads == expected


@pytest.mark.parametrize("name", [NAME, "xvid_packed", "h264_parameter_change", "ts_h264"])
def test_an_index_fits_a_copy_and_needs_no_scan(name, tmp_path, monkeypatch):
    original = VideoReader(video(name), index=False)
    path = original.frame_index.save(tmp_path / "a.index")
    copy = shutil.copy(video(name), tmp_path / "another name")
    scans = count_scans(monkeypatch)
    loaded = FrameIndex.load(path)
    assert np.array_equal(loaded.times, original.frame_index.times)
    assert np.array_equal(loaded.keyframes, original.frame_index.keyframes)
    for index in (path, str(path), loaded, pickle.loads(pickle.dumps(loaded)), tmp_path):
        for uri in (copy, video(name).read_bytes()):
            reader = VideoReader(uri, index=index)
            assert reader.metadata == original.metadata
            assert np.array_equal(reader[[80, 47]], truth(name)[[80, 47]])
    assert not scans


def test_a_folder_holds_the_indexes_of_many_videos_and_streams(tmp_path):
    choices = [(NAME, None), ("two_video_streams", 0), ("two_video_streams", 1)]
    for name, stream in choices:
        VideoReader(video(name), stream_index=stream).frame_index.save(tmp_path)
    assert len(list(tmp_path.iterdir())) == 3
    choices.append(("two_video_streams", None))
    readers = [VideoReader(video(n), index=tmp_path, stream_index=s) for n, s in choices]
    assert [len(reader) for reader in readers] == [100, 100, 120, 100]
    with pytest.raises(OpenError, match=r"h264_plain.*holds no index") as caught:
        VideoReader(video("h264_plain"), index=tmp_path)
    assert not isinstance(caught.value, FileNotFoundError)


def test_an_index_that_does_not_fit_raises(saved, tmp_path):
    data = bytearray(video(NAME).read_bytes())
    data[len(data) * 3 // 7 + 100] ^= 1
    for uri in (video("h264_plain"), data):
        with pytest.raises(PydecodeError, match=r"a\.index does not fit"):
            VideoReader(uri, index=saved)
    with pytest.raises(PydecodeError, match="of stream 0"):
        VideoReader(video(NAME), index=saved, stream_index=1)
    with pytest.raises(FileNotFoundError, match=r"gone\.index"):
        VideoReader(video(NAME), index=tmp_path / "gone.index")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: b"", "not a pydecode index"),
        (lambda data: pickle.dumps(list(range(99))), "not a pydecode index"),
        (lambda data: data[:-9], "cut short"),
        (lambda data: data[:200] + bytes([data[200] ^ 1]) + data[201:], "checksum"),
        (lambda data: resealed(data[:8] + b"\2" + data[9:]), "version 2, from a newer release"),
        (lambda data: resealed(data[:8] + b"\0" + data[9:]), "no release wrote format version 0"),
        (lambda data: resealed(data[:40] + bytes(8) + data[48:]), "damaged"),
    ],
)
def test_a_spoiled_index_raises(saved, spoil, cause):
    saved.write_bytes(spoil(saved.read_bytes()))
    with pytest.raises(PydecodeError, match=rf"a\.index.*{cause}"):
        VideoReader(video(NAME), index=saved)


def test_entry_points_from_outdated_rules_are_derived_again(tmp_path, monkeypatch):
    index = VideoReader(video(NAME), index=False).frame_index
    index._inner.table.entry[:] = np.arange(100)
    path = index.save(tmp_path)
    monkeypatch.setattr(obtain, "RULES_VERSION", obtain.RULES_VERSION + 1)
    reader = VideoReader(video(NAME), index=path)
    assert np.array_equal(reader[40], truth(NAME)[40])
    assert reader.stats.recoveries == 0


def test_a_file_that_changes_under_its_reader_raises(tmp_path):
    path = shutil.copy(video(NAME), tmp_path / "live.mp4")
    reader = VideoReader(path)
    with open(path, "r+b") as file:
        file.write(video("h264_plain").read_bytes())
    with pytest.raises(PydecodeError, match=r"live\.mp4.*has changed"):
        reader[50]


@pytest.mark.parametrize("name", ["raw.y4m", "raw.avi", "raw.nut"])
def test_a_change_in_the_middle_of_a_packet_raises(name, tmp_path):
    path = tmp_path / name
    encode(path, "-c:v rawvideo" * (name != "raw.y4m") + " -pix_fmt yuv420p", count=9)
    reader, packet = VideoReader(path, index=False), packets(path)[5]
    with open(path, "r+b") as file:
        file.seek(int(packet["pos"]) + int(packet["size"]) // 2)
        file.write(b"\xff")
    with pytest.raises(PydecodeError, match=rf"{name}.*has changed"):
        reader[5]


def test_a_failed_save_leaves_the_old_file_and_no_other(saved, monkeypatch):
    before, index = saved.read_bytes(), VideoReader(video("h264_plain")).frame_index

    def fill_the_disk(path, data):
        with open(path, "wb") as file:
            file.write(data[:50])
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(type(saved), "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        index.save(saved)
    assert list(saved.parent.iterdir()) == [saved]
    assert saved.read_bytes() == before


def test_the_schema_stores_every_field():
    records = [schema.STREAM]
    for record in records:
        assert {*record.fields} == {field.name for field in dataclasses.fields(record.make)}
        forms = (form[0] if isinstance(form, list) else form for form in record.fields.values())
        records += [form for form in forms if isinstance(form, schema.Record)]
    assert len(records) == 7
    for part, columns in schema.COLUMNS.items():
        assert {*columns} == {field.name for field in dataclasses.fields(part)}


def test_a_release_with_a_default_and_a_migration_opens_todays_index(saved, monkeypatch):
    @dataclasses.dataclass(frozen=True)
    class Later(schema.STREAM.make):
        language: str
        title: str

    def migrate(header):
        return {**header, "stream": {**header["stream"], "title": header["stream"]["container"]}}

    fields = {**schema.STREAM.fields, "language": str, "title": str}
    monkeypatch.setattr(schema, "STREAM", schema.Record(Later, {"language": "und"}, **fields))
    with pytest.raises(PydecodeError, match=r"malformed.*title"):
        FrameIndex.load(saved)
    monkeypatch.setattr(file_format, "MIGRATIONS", {file_format.FORMAT_VERSION: migrate})
    monkeypatch.setattr(file_format, "FORMAT_VERSION", file_format.FORMAT_VERSION + 1)
    scans, reader = count_scans(monkeypatch), VideoReader(video(NAME), index=saved)
    stream = reader.frame_index._inner.stream
    assert (stream.language, stream.title[:4], scans) == ("und", "mov,", [])
    assert np.array_equal(reader[40], truth(NAME)[40])


def test_a_pickled_reader_of_outdated_rules_scans_again(monkeypatch):
    data = pickle.dumps(VideoReader(video(NAME), index=False))
    monkeypatch.setattr(obtain, "RULES_VERSION", obtain.RULES_VERSION + 1)
    scans = count_scans(monkeypatch)
    assert np.array_equal(pickle.loads(data)[40], truth(NAME)[40])
    assert len(scans) == 1


def test_every_format_version_has_a_fixture():
    versions = {struct.unpack_from("<I", p.read_bytes(), 8)[0] for p in FIXTURES.glob("*.pdx")}
    assert versions == set(range(1, file_format.FORMAT_VERSION + 1))


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.pdx")), ids=lambda path: path.name)
def test_indexes_of_every_version_open_whole(path):
    index = FrameIndex.load(path)
    assert np.array_equal(index.times, np.arange(30) / 25)
    assert index.keyframes.tolist() == [0, 12, 24]
    reader = VideoReader(FIXTURES / "indexed.mp4", index=path)
    assert [numbers(reader[[i]])[0] for i in range(29, -1, -1)] == list(range(29, -1, -1))
    assert (reader.metadata.width, reader.metadata.codec) == (96, "h264")
    assert reader.stats.recoveries == 0


def test_the_fingerprint_is_as_documented():
    path, wrap = video(NAME), 2**64
    places = VideoReader(path).frame_index._inner.places
    for position, size, stored_value in zip(
        *(column[:9].tolist() for column in (places.position, places.size, places.fingerprint)),
        strict=True,
    ):
        lanes, total = list(range(1, 33)), size
        data = path.read_bytes()[position : position + size] + bytes(-size % 256)
        for at, (word,) in enumerate(struct.iter_unpack("<Q", data)):
            lane = (lanes[at % 32] + word) % wrap
            lanes[at % 32] = (lane ^ lane >> 29) * (2**17 + 1) % wrap
        for lane in lanes:
            total = (total ^ total >> 32 ^ lane) * 0x9E3779B97F4A7C15 % wrap
        assert total >> 32 == stored_value


def test_the_digest_is_as_documented(saved):
    data = video(NAME).read_bytes() + bytes(100_000)
    middle = [data[len(data) * i // 7 :][:4096] for i in range(1, 7)]
    sampled = [struct.pack("<Q", len(data)), data[:16384], *middle, data[-16384:]]
    VideoReader(data).frame_index.save(saved)
    identity = struct.pack("<Q", len(data)) + hashlib.sha256(b"".join(sampled)).digest()[:16]
    assert saved.read_bytes()[16:40] == identity
