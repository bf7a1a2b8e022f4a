import pytest

from pydecode import VideoReader
from pydecode.cli.datasets import find_videos
from pydecode.listing import base_name, files_under
from pydecode.ray.paths import expand
from tests import corpus


def test_a_folder_behind_two_links_is_listed_twice_or_once(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/v.mp4").touch()
    (tmp_path / "a/loop").symlink_to(tmp_path)
    (tmp_path / "b").symlink_to(tmp_path / "a")
    both = [str(tmp_path / name / "v.mp4") for name in "ab"]
    assert list(files_under(str(tmp_path))) == both
    assert list(files_under(str(tmp_path), each_once=True)) == both[:1]


@pytest.mark.parametrize("cache", ["", "simplecache::"])
def test_a_remote_folder_lists_urls_that_open(cache):
    memory = pytest.importorskip("fsspec").filesystem("memory")
    for name in ("a.mp4", ".hidden/b.mp4", "._a.mp4"):
        memory.pipe(f"/chained/{name}", corpus.video("h264_bpyramid").read_bytes())
    folder = f"{cache}memory://chained"
    assert expand(folder, {}) == [f"{folder}/a.mp4"]
    assert find_videos([folder]) == ([f"{folder}/a.mp4"], True)
    assert corpus.read_counter(VideoReader(f"{folder}/a.mp4")[30]) == 30


@pytest.mark.parametrize(
    "path",
    [
        "videos/a.mp4",
        "https://me:pw@[::1]:8/videos/a.mp4?sig=x/y",
        "zip://videos/a.mp4::s3://bucket/set.zip",
        "simplecache::s3://bucket/a.mp4",
    ],
)
def test_a_video_is_named_after_its_own_file(path):
    assert base_name(path) == "a.mp4"
