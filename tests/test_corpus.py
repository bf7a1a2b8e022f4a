"""On every ordinary file of the corpus, reader[i] is frame i, however it is reached."""

import random

import numpy as np
import pytest

from pydecode import FrameIndex, VideoReader
from pydecode._ext.bitstream import parser_for
from pydecode._ext.decoding.software import SoftwareDecoder
from pydecode.index.build import builder as build
from pydecode.index.build.pictures import Pictures
from tests.corpus import CASES, VP8, encode, video
from tests.corpus.inspection import payloads
from tests.oracle import reference_frames

ORDINARY = [name for name, case in CASES.items() if not case.damaged]
INDEXED = [name for name in ORDINARY if CASES[name].path.suffix in (".mp4", ".mkv", ".webm")]


def expected_frames(name):
    frames = reference_frames(video(name))
    if original := CASES[name].original:
        # ffmpeg patches up the picture in which a file ends. That one is no frame.
        whole = {frame.tobytes() for frame in reference_frames(video(original))}
        intact = np.array([frame.tobytes() in whole for frame in frames])
        assert intact.sum() >= len(frames) - 1
        frames = frames[intact]
    return frames


def assert_frames(got, wanted, indices, how):
    assert np.shape(got) == wanted[indices].shape, how
    wrong = [
        i for i, frame in zip(indices, got, strict=True) if not np.array_equal(frame, wanted[i])
    ]
    assert not wrong, f"frames {wrong} differ, {how}"


@pytest.mark.parametrize("name", ORDINARY)
def test_every_way_to_a_frame_gives_ffmpegs_bytes(name, tmp_path):
    path = video(name)
    wanted = expected_frames(name)
    rng, everything = random.Random(name), list(range(len(wanted)))

    first = VideoReader(path, index=False, num_threads=1)
    assert len(first) == len(wanted)
    assert_frames(list(first), wanted, everything, "read in order")
    assert np.all(np.diff(first.frame_index.times) >= 0)
    first.frame_index.save(tmp_path / "index")
    stored = FrameIndex.load(tmp_path / "index")
    readers = [first]

    # An entry point that lacks something shows only in a decoder that has seen nothing else.
    for i in {*rng.sample(list(stored.keyframes), min(len(stored.keyframes), 5)), everything[-1]}:
        readers.append(VideoReader(path, index=stored))
        assert_frames([readers[-1][i]], wanted, [i], "from a new reader")

    for threads, index, singles in ((1, stored, len(wanted)), (3, stored, 6), (4, False, 12)):
        reader = VideoReader(path, index=index, num_threads=threads)
        readers.append(reader)
        picks = rng.sample(everything, min(singles, len(wanted)))
        assert_frames([reader[i] for i in picks], wanted, picks, f"shuffled, {threads} threads")
        for batch in (rng.choices(everything, k=3), rng.choices(everything, k=12), everything):
            assert_frames(reader.get_batch(batch), wanted, batch, f"batched, {threads} threads")

    # A decoder that began at a false recovery point withholds a picture as it drains.
    if name != "false_recovery_point_b":
        assert [reader.stats.recoveries for reader in readers] == [0] * len(readers)


@pytest.mark.parametrize("name", [*INDEXED, "avi_xvid_packed", "avi_xvid_open_gop"])
def test_mp4_matroska_and_packed_avi_need_no_learning_decode(name, monkeypatch):
    monkeypatch.setattr(build, "learn_yield", lambda trials: pytest.fail("a learning decode"))
    assert len(VideoReader(video(name), index=False)) > 0


@pytest.mark.parametrize("name", ORDINARY)
def test_a_glance_describes_the_first_picture_as_a_decode_does(name, monkeypatch):
    decode = Pictures.first
    decodes = []

    def counted(builder, table):
        decodes.append(table)
        return decode(builder, table)

    monkeypatch.setattr(Pictures, "first", counted)
    stream = VideoReader(video(name), index=False).frame_index._inner.stream
    # A first field alone gives no picture.
    if stream.setup.codec.name == "h264" and stream.setup.entries_proven and "paff" not in name:
        assert not decodes
    monkeypatch.setattr(Pictures, "glance", lambda pictures, start: None)
    assert VideoReader(video(name), index=False).frame_index._inner.stream == stream


def test_a_start_code_is_found_at_any_offset():
    """The search goes in stretches, and skips those that show no sign of one."""
    key = payloads(video("mkv_mpeg2"))[0][:600]
    for filler in (b"\x55", b"\x55\0\1", b"\0\0\3"):
        found = {repr(parser_for("mpeg2video").inspect((filler * n)[:n] + key)) for n in range(400)}
        assert len(found) == 1
        assert found != {repr(parser_for("mpeg2video").inspect(filler * 400))}


def test_vp8_gets_no_slice_threads(tmp_path):
    """They race in FFmpeg's loop filter, and change a few pixels now and then."""
    encode(tmp_path / "a.webm", f"{VP8} -g 1 -slices 4", count=2)
    stream = VideoReader(tmp_path / "a.webm").frame_index._inner.stream
    decoder = SoftwareDecoder(stream.setup, 2**20)
    decoder.restart(stream.states[0], 4, False)
    assert stream.setup.intra_only
    assert decoder.threads == 1
