"""Where FFmpeg's demuxer stops early: at damaged framing, and where FLV files were joined."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pydecode import AudioReader, DecodeError, VideoReader, VideoStream
from tests.corpus import ffmpeg, packets, x264
from tests.corpus.encoding import AV1, VP9
from tests.corpus.mp4 import boxes
from tests.oracle import reference_frames

SOURCES = "-f lavfi -i testsrc2=s=64x64:r=25:d=4 -f lavfi -i sine=d=4:r=48000"
FRAMES, GOP = 100, 20
# Fragments have 5 frames. This one is inside the third GOP.
BROKEN, NEXT_KEY = 9, 60
LAYOUTS = {
    "relative": f"{x264('bframes=0')} -movflags empty_moov+default_base_moof",
    "absolute": f"{x264('bframes=0')} -movflags empty_moov",
    "listed": f"{x264('bframes=0')} -movflags dash+global_sidx",
    "first in the table": f"{x264('bframes=0')} -movflags frag_keyframe",
    "vp9": f"{VP9} -movflags empty_moov+default_base_moof",
}
DAMAGE = {
    "zeros": lambda data, at: data[:at] + bytes(60) + data[at + 60 :],
    "other bytes": lambda data, at: data[:at] + b"junk" * 15 + data[at + 60 :],
    "bytes missing": lambda data, at: data[:at] + data[at + 70 :],
    "bytes missing before": lambda data, at: data[: at - 2000] + data[at - 1996 :],
    "a wrong size": lambda data, at: data[:at] + b"\1" + data[at + 1 :],
}


@pytest.fixture(scope="module", params=LAYOUTS)
def fragmented(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("fragments") / "a.mp4"
    keys = f"-g {GOP} -force_key_frames 'expr:not(mod(n,{GOP}))'"
    options = f"{LAYOUTS[request.param]} {keys} -c:a flac -strict -2 -frag_duration 200000"
    ffmpeg(f"{SOURCES} {options}", path)
    data = path.read_bytes()
    fragments = [box for name, box in boxes(data, slice(0, len(data))) if name == "mdat"]
    return data, fragments[BROKEN - 1].stop, reference_frames(path)


@pytest.mark.parametrize("damage", DAMAGE)
def test_the_fragments_after_a_damaged_one_are_read(fragmented, damage):
    data, at, whole = fragmented
    reader = VideoReader(DAMAGE[damage](data, at), on_error="black")
    frames = reader.sample()
    numbers = np.rint(frames.times * 25).astype(int)
    is_intact = ~np.isin(frames.indices, reader.stats.substituted)
    assert_array_equal(frames.data[is_intact], whole[numbers[is_intact]])
    assert {*range(GOP * 2), *range(NEXT_KEY, FRAMES)} <= set(numbers[is_intact])


@pytest.mark.parametrize("damage", ["zeros", "bytes missing"])
def test_the_sound_after_a_damaged_fragment_keeps_its_place(fragmented, damage):
    data, at, _ = fragmented
    whole, damaged = AudioReader(data)[:], DAMAGE[damage](data, at)
    mended = AudioReader(damaged, on_error="silence")[:]
    assert mended.shape == whole.shape
    assert_allclose(mended[:, -48000:], whole[:, -48000:], atol=0.01)


def test_the_sound_of_a_missing_fragment_raises(fragmented):
    data, at, _ = fragmented
    with pytest.raises(DecodeError):
        AudioReader(DAMAGE["bytes missing"](data, at))[:]


def test_bytes_after_the_last_fragment_are_no_damage(fragmented):
    data, _, whole = fragmented
    assert_array_equal(VideoReader(data + b"\xff" * 100)[:], whole)


def test_joined_flv_files_are_one_video(tmp_path):
    paths = [tmp_path / f"{number}.flv" for number in range(3)]
    for number, path in enumerate(paths):
        ffmpeg(f"{SOURCES} -t 1 -vf hue=h={60 * number} {x264()} -c:a aac", path)
    joined = b"".join(path.read_bytes() for path in paths)
    reader = VideoReader(joined)
    assert_array_equal(reader[:], np.concatenate([reference_frames(path) for path in paths]))
    assert_allclose(reader.frame_index.times, np.arange(75) / 25)
    last = AudioReader(paths[-1])[:][:, -24000:]
    assert_allclose(AudioReader(joined)[:][:, -24000:], last, atol=0.01)
    assert AudioReader(joined).shape[1] >= 3 * 48000


def test_times_run_on_where_flv_s_clock_wraps(tmp_path):
    path = tmp_path / "a.flv"
    ffmpeg(f"{SOURCES} {x264()} -c:a aac -output_ts_offset {2**31 // 1000 - 2}", path)
    times = np.arange(FRAMES) / 25
    assert_allclose(VideoReader(path).frame_index.times, times)
    assert_allclose([frames.times[0] for frames in VideoStream(path)], times)
    assert AudioReader(path).duration() == pytest.approx(4, abs=0.05)


@pytest.mark.parametrize("filler", [b"\0", b"\xff"])
@pytest.mark.parametrize(("name", "codec"), [("a.ivf", VP9), ("a.obu", AV1), ("a.gif", "")])
def test_a_file_that_cannot_be_read_past_damage_is_truncated(tmp_path, name, codec, filler):
    ffmpeg(f"{SOURCES} -t 1 -an {codec}", path := tmp_path / name)
    data, at = path.read_bytes(), int(packets(path)[12]["pos"])
    assert not VideoReader(data).metadata.truncated
    reader = VideoReader(data[:at] + filler * 40 + data[at + 40 :])
    assert reader.metadata.truncated
    assert_array_equal(reader[:10], reference_frames(path)[:10])


def test_bytes_after_a_gif_are_no_damage(tmp_path):
    ffmpeg(f"{SOURCES} -t 1 -an", path := tmp_path / "a.gif")
    assert not VideoReader(path.read_bytes() + b"trailer" * 100).metadata.truncated
