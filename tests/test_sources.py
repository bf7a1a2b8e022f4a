"""Arrays as sources, and videos that lie inside other files."""

import io
import os
import pickle
import tarfile

import numpy as np
import pytest

from pydecode import AudioReader, AVReader, ByteRange, OpenError, VideoReader
from tests.corpus import ffmpeg, quote, video
from tests.helpers import count_scans, numbers, truth

NAME = "h264_bpyramid"


def test_a_uint8_array_is_a_files_bytes():
    data = np.fromfile(video(NAME), np.uint8)
    reader = VideoReader(np.repeat(data, 2)[::2])
    other = VideoReader(data)
    data[:] = 0
    assert numbers(reader[[7]]) == numbers(other[[7]]) == [7]


def test_so_is_a_tensor(torch):
    assert numbers(VideoReader(torch.from_numpy(np.fromfile(video(NAME), np.uint8)))[[7]]) == [7]


@pytest.mark.parametrize("array", [np.zeros((2, 4, 4, 3), np.uint8), np.zeros(99, np.int64)])
def test_any_other_array_is_refused(array):
    with pytest.raises(TypeError, match="uint8 along one axis"):
        VideoReader(array)


def test_a_kept_error_does_not_keep_an_empty_file_open(tmp_path):
    (tmp_path / "empty.mp4").touch()
    before = len(os.listdir("/dev/fd"))
    with pytest.raises(OpenError, match="it is empty") as _kept:
        VideoReader(tmp_path / "empty.mp4")
    assert len(os.listdir("/dev/fd")) <= before


def test_nor_a_file_that_has_changed_since_its_audio_reader_was_pickled(tmp_path):
    path = tmp_path / "sound.wav"
    ffmpeg("-f lavfi -i sine=d=1", path)
    with AudioReader(path) as reader:
        pickled = pickle.dumps(reader)
    path.write_bytes(path.read_bytes()[:-2])
    before = len(os.listdir("/dev/fd"))
    with pytest.raises(OpenError, match="it has changed") as _kept:
        pickle.loads(pickled)
    assert len(os.listdir("/dev/fd")) <= before


@pytest.fixture(scope="module")
def shard(tmp_path_factory):
    """A tar file, and each member's offset and size."""
    folder = tmp_path_factory.mktemp("shard")
    ffmpeg(f"-i {quote(video(NAME))} -f lavfi -i sine=d=4 -c:v copy", folder / "sound.mp4")
    with tarfile.open(folder / "shard.tar", "w") as archive:
        for path in video("mkv_mpeg2"), video(NAME), folder / "sound.mp4":
            archive.add(path, path.stem)
    with tarfile.open(folder / "shard.tar") as archive:
        return folder / "shard.tar", {m.name: (m.offset_data, m.size) for m in archive}


def moved(path):
    (file := io.BytesIO(path.read_bytes())).seek(777)
    return file


@pytest.mark.parametrize("scan", ["full", "quick"])
@pytest.mark.parametrize("form", [str, lambda path: path.read_bytes(), moved])
def test_a_member_of_a_shard_opens_in_place(shard, form, scan):
    path, members = shard
    whole = form(path)
    for name in "mkv_mpeg2", NAME:
        reader = VideoReader(ByteRange(whole, *members[name]), scan=scan, num_threads=3)
        for each in reader, pickle.loads(pickle.dumps(reader)):
            assert np.array_equal(each[[55, 3, 40]], truth(name)[[55, 3, 40]])
    sound, frame = AVReader(ByteRange(whole, *members["sound"]), scan=scan)[50]
    assert numbers([frame]) == [50]
    assert np.array_equal(sound, AudioReader(path.with_name("sound.mp4"))[88200:89964])


def test_each_member_has_its_own_entry_in_the_cache(shard, monkeypatch, tmp_path):
    monkeypatch.setenv("PYDECODE_CACHE_DIR", str(tmp_path))
    scans, (path, members) = count_scans(monkeypatch), shard
    for place in [*members.values()] * 2:
        VideoReader(ByteRange(path, *place))
    assert len(scans) == 3


def test_a_wrong_range_names_the_file_and_itself(shard):
    with pytest.raises(OpenError, match=r"shard\.tar\[5:999999999\].*beyond the file"):
        VideoReader(ByteRange(shard[0], 5, 999_999_994))
    with pytest.raises(OpenError, match=r"shard\.tar\[0:400\]"):
        VideoReader(ByteRange(shard[0], 0, 400))
    with pytest.raises(ValueError, match="offset must not be negative"):
        ByteRange(shard[0], -1, 5)
    assert (
        repr(ByteRange("https://me:secret@host/a.tar?key=1", 1, 2)) == "https://host/a.tar?...[1:3]"
    )


def test_a_dataset_takes_members(shard, torch):
    from pydecode.data import ClipDataset, make_clip_sampler

    entries = [(ByteRange(shard[0], *place), {}) for place in shard[1].values()]
    dataset = ClipDataset(entries, make_clip_sampler("random", 4))
    assert [sample["video"].shape[1] for sample in dataset] == [60, 100, 100]


def test_frames_and_sound_share_a_lazy_file(shard):
    sizes = []

    class Watched(io.BytesIO):
        def read(self, size=-1):
            sizes.append(size)
            return super().read(size)

    file = Watched(shard[0].with_name("sound.mp4").read_bytes())
    sound, frame = AVReader(file, lazy=True)[50]
    assert (sound.shape, numbers([frame])) == ((1, 1764), [50])
    assert min(sizes) > 0
