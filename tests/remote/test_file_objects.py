import io
import os
import shutil

import numpy as np
import pytest

from pydecode import VideoReader


class Counting(io.BytesIO):
    count = 0

    def read(self, size=-1):
        # As a socket's file may, it gives less than was asked for.
        data = super().read(min(size, 5000))
        self.count += len(data)
        return data


def test_a_lazy_file_is_read_on_demand_from_its_position(long_video, local):
    file = Counting(b"prefix" + long_video.read_bytes())
    file.seek(6)
    reader = VideoReader(file, lazy=True, index=local.frame_index)
    assert np.array_equal(reader[[4010, 1010]], local[[4010, 1010]])
    assert file.count < 0.02 * long_video.stat().st_size


def test_a_lazy_file_s_error_reaches_the_caller(long_video, local):
    with open(long_video, "rb") as file:
        reader = VideoReader(file, lazy=True, index=local.frame_index)
    with pytest.raises(ValueError, match="closed file"):
        reader[700]


def test_a_lazy_file_s_position_which_forks_share_is_not_used(long_video, local):
    with open(long_video, "rb") as file:
        reader = VideoReader(file, lazy=True, index=local.frame_index)
        os.lseek(file.fileno(), 123, os.SEEK_SET)
        assert np.array_equal(reader[700], local[700])
        assert os.lseek(file.fileno(), 0, os.SEEK_CUR) == 123


def test_a_pipe_cannot_be_lazy():
    reading, writing = os.pipe()
    os.close(writing)
    with open(reading, "rb") as file, pytest.raises(ValueError, match="can seek"):
        VideoReader(file, lazy=True)


def test_file_urls_with_and_without_escapes(clip, tmp_path):
    path = shutil.copy(clip, tmp_path / "a b#1.mp4")
    assert len(VideoReader(path.as_uri())) == len(VideoReader(f"file://{path}")) == 500


class Minimal:
    def __init__(self, data, tells_position):
        self.file, self.tells_position = io.BytesIO(data), tells_position

    def read(self, size):
        return self.file.read(min(size, 5000))

    def seek(self, offset, whence):
        position = self.file.seek(offset, whence)
        return position if self.tells_position else None


@pytest.mark.parametrize("tells_position", [True, False])
@pytest.mark.parametrize("lazy", [True, False])
def test_read_with_a_size_and_seek_are_enough(clip, lazy, tells_position):
    reader = VideoReader(Minimal(clip.read_bytes(), tells_position), lazy=lazy)
    assert np.array_equal(reader[[400, 3]], VideoReader(clip)[[400, 3]])
