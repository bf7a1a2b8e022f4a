"""A container's headers are checked against a stored index, and explain a failure."""

import builtins
import struct

import numpy as np
import pytest

from pydecode import FrameIndex, OpenError, VideoReader
from pydecode.cli.main import main
from tests.corpus import CASES, encode, ffmpeg, quote, video, x264
from tests.corpus.mp4 import find_box, replace_box
from tests.corpus.mp4_writer import box, words

TRACK = "moov/trak"
# A box, an offset in it, and what an editor might put there.
EDITS = {
    "rotation": (f"{TRACK}/tkhd", 48, struct.pack(">5i", -65536, 0, 0, 0, -65536)),
    "time scale": (f"{TRACK}/mdia/mdhd", 20, words(25600)),
    "edit list": (f"{TRACK}/edts/elst", 16, words(5000)),
    "durations": (f"{TRACK}/mdia/minf/stbl/stts", 20, words(256)),
}


@pytest.fixture(scope="module")
def long_table(tmp_path_factory):
    """The start of its movie box lies outside the ranges that the digest covers."""
    path = tmp_path_factory.mktemp("headers") / "a.mp4"
    ffmpeg(f"-stream_loop 29 -i {quote(video('h264_bpyramid'))} -c copy", path)
    return path.read_bytes()


def described(reader):
    return reader.metadata, reader[5].tobytes()


def check_told_apart(first, second, folder):
    indexes = [VideoReader(data).frame_index for data in (first, second)]
    assert indexes[0]._inner.identity == indexes[1]._inner.identity
    with pytest.raises(OpenError, match="another file's"):
        VideoReader(second, index=indexes[0])
    saved = indexes[0].save(folder)
    with pytest.raises(OpenError, match="no index that fits"):
        VideoReader(second, index=folder)
    assert indexes[1].save(folder) != saved == indexes[0].save(folder)
    found = [described(VideoReader(data, index=folder)) for data in (first, second)]
    assert found == [described(VideoReader(data)) for data in (first, second)]
    assert found[0] != found[1]


@pytest.mark.parametrize("edit", EDITS)
def test_an_index_does_not_fit_a_copy_with_other_headers(long_table, edit, tmp_path):
    route, offset, value = EDITS[edit]
    at = find_box(long_table, route).start + offset
    check_told_apart(long_table, long_table[:at] + value + long_table[at + len(value) :], tmp_path)


def test_nor_matroska_whose_tracks_lie_far_from_its_start(long_table, tmp_path):
    ffmpeg(f"-stream_loop 9 -i {quote(video('h264_bpyramid'))} -c copy", path := tmp_path / "a.mkv")
    data = path.read_bytes()
    at = data.index(b"\x15\x49\xa9\x66", 200)
    padding = b"\xec" + (1 << 56 | 20_000).to_bytes(8) + bytes(20_000)
    size_at = data.index(b"\x18\x53\x80\x67") + 4
    size = (int.from_bytes(data[size_at : size_at + 8]) + len(padding)).to_bytes(8)
    # Without the table of positions, which the padding would put out.
    first = data[:size_at] + size + padding + data[at:].ljust(len(data) - size_at - 8, b"\0")
    scale = b"\x2a\xd7\xb1\x83"
    second = first.replace(scale + (10**6).to_bytes(3), scale + (2 * 10**6).to_bytes(3), 1)
    (tmp_path / "indexes").mkdir()
    check_told_apart(first, second, tmp_path / "indexes")


def test_a_folders_indexes_are_looked_into_once(tmp_path, monkeypatch):
    stored = VideoReader(video("h264_plain")).frame_index.save(tmp_path).read_bytes()
    for number in range(20):
        (tmp_path / f"{number}.pdx").write_bytes(stored)
    path, opened, real = video("h264_bpyramid"), [], open
    index = VideoReader(path).frame_index
    monkeypatch.setattr(builtins, "open", lambda *a, **k: opened.append(a[0]) or real(*a, **k))
    for _ in range(3):
        with pytest.raises(OpenError, match="no index that fits"):
            VideoReader(path, index=tmp_path)
    assert len(opened) == 21
    index.save(tmp_path / "under another name")
    assert len(VideoReader(path, index=tmp_path)) == 100


@pytest.mark.parametrize("container", ["mp4", "mkv", "avi", "flv", "wmv", "ts"])
def test_half_a_download_is_truncated(container, tmp_path, capsys):
    options = {"mp4": f"{x264()} -movflags faststart", "wmv": "-c:v wmv2"}.get(container, x264())
    encode(path := tmp_path / f"a.{container}", options)
    assert not VideoReader(path).metadata.truncated
    assert not main(["info", str(path)])
    assert "Cut short" not in capsys.readouterr().out
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    reader = VideoReader(path, scan="quick")
    assert reader.metadata.truncated
    assert FrameIndex.load(reader.frame_index.save(tmp_path))._inner.stream.truncated
    main(["info", str(path)])
    assert "Cut short" in capsys.readouterr().out


def test_only_a_cut_file_is_truncated():
    whole = [name for name, case in CASES.items() if not (case.damaged or case.original)]
    few = [name for name in whole if CASES[name].path.suffix not in (".mp4", ".mov")]
    assert [name for name in few if VideoReader(video(name)).metadata.truncated] == [
        "mkv_truncated"
    ]


@pytest.mark.parametrize("scan", ["full", "quick"])
def test_an_encrypted_mp4_says_so(scan, tmp_path):
    key = "00112233445566778899aabbccddeeff"
    options = f"-encryption_scheme cenc-aes-ctr -encryption_key {key} -encryption_kid {key}"
    encode(path := tmp_path / "secret.mp4", f"{x264()} {options}")
    with pytest.raises(OpenError, match=r"secret\.mp4.*encrypted"):
        VideoReader(path, scan=scan)


def alias_record(name):
    """A Macintosh alias with nothing but an absolute path."""
    return bytes(150) + struct.pack(">hH", 2, len(name)) + name + struct.pack(">hH", -1, 0)


@pytest.mark.parametrize("scan", ["full", "quick"])
@pytest.mark.parametrize("entry", [("url ", b"media.mp4\0"), ("alis", alias_record(b"disk:m.mp4"))])
def test_a_movie_that_only_refers_to_its_frames_says_so(entry, scan, tmp_path):
    encode(path := tmp_path / "reference.mov", x264())
    references = box("dref", words(0, 1), box(entry[0], words(0), entry[1]))
    replace_box(path, f"{TRACK}/mdia/minf/dinf/dref", references)
    data = path.read_bytes()
    media = find_box(data, "mdat")
    path.write_bytes(data[: media.start] + data[media.stop :])
    with pytest.raises(OpenError, match=r"reference\.mov.*another file"):
        VideoReader(path, scan=scan)


def test_a_raw_stream_is_known_without_its_name():
    path = video("layer_prefixes")
    assert np.array_equal(VideoReader(path.read_bytes())[:], VideoReader(path)[:])


@pytest.mark.parametrize("name", ["h264_open_gop", "ts_h264"])
def test_the_usual_recovery_points_stay_entry_points(name):
    assert VideoReader(video(name)).get_key_indices() == [0, 24, 48, 72, 96]


@pytest.mark.parametrize(
    "params",
    ["ref=16", "ref=1", "b-pyramid=strict", "weightp=2:bframes=5", "interlaced=1", "keyint=4"],
)
def test_x264s_open_gops_need_no_learning_decode_with_any_settings(params, tmp_path):
    encode(path := tmp_path / "a.ts", x264("open-gop=1", "keyint=12", params), (64, 64), 48)
    reader = VideoReader(path)
    assert not reader.frame_index._inner.stream.doubt
    assert reader.get_key_indices() == list(range(0, 48, 4 if params == "keyint=4" else 12))


def test_saving_to_a_name_with_a_final_slash_makes_the_folder(tmp_path):
    path, folder = video("h264_plain"), tmp_path / "new" / "indexes"
    assert VideoReader(path).frame_index.save(f"{folder}/").parent == folder
    assert len(VideoReader(path, index=folder)) == len(VideoReader(path))
