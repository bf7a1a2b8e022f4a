"""Videos that read through one file object, on several threads."""

import io
import tarfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from pydecode import ByteRange, VideoReader
from tests.corpus import encode, x264
from tests.helpers import numbers
from tests.twins import Window, write_tar

COUNT = 4


class Yielding(io.BytesIO):
    """It lets other threads run between a seek and the read that follows."""

    def read(self, size=-1):
        time.sleep(0.0005)
        return super().read(size)


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("members")
    paths = [folder / f"{number}.mp4" for number in range(COUNT)]
    for number, path in enumerate(paths):
        encode(path, x264(), count=5, first=10 * number)
    return paths


def places(videos):
    sizes = [path.stat().st_size for path in videos]
    return [(sum(sizes[:number]), size) for number, size in enumerate(sizes)]


def joined(videos):
    return b"".join(path.read_bytes() for path in videos)


def tar_members(videos, mode="w"):
    data = write_tar(videos[0].with_name("shard"), videos, mode).read_bytes()
    archive = tarfile.open(fileobj=Yielding(data))  # noqa: SIM115
    return [archive.extractfile(member) for member in archive.getmembers()]


def compressed_tar_members(videos):
    return tar_members(videos, "w:gz")


def ranges_of_a_zip_member(videos):
    with zipfile.ZipFile(file := Yielding(), "w") as archive:
        archive.writestr("shard", joined(videos))
    shard = zipfile.ZipFile(file).open("shard")  # noqa: SIM115
    return [ByteRange(shard, *place) for place in places(videos)]


def windows(videos):
    shard = Yielding(joined(videos))
    return [Window(shard, *place) for place in places(videos)]


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    "members", [tar_members, compressed_tar_members, ranges_of_a_zip_member, windows]
)
def test_members_of_one_file_are_read_side_by_side(videos, members, lazy):
    def read(member):
        return numbers(VideoReader(member, lazy=lazy, index=False)[[3]])[0]

    with ThreadPoolExecutor(COUNT) as pool:
        for _ in range(3):
            assert list(pool.map(read, members(videos))) == [3, 13, 23, 33]


def test_a_lazy_tar_member_leaves_the_archives_position_alone(videos, tmp_path):
    with tarfile.open(write_tar(tmp_path / "a.tar", videos)) as archive:
        member = archive.extractfile("2")
        position = archive.fileobj.raw.tell()
        assert numbers(VideoReader(member, lazy=True)[[3]]) == [23]
        assert archive.fileobj.raw.tell() == position
