import pytest

from pydecode import PydecodeError, VideoReader
from pydecode.cli.datasets import find_videos
from pydecode.ray.paths import expand
from pydecode.source.listing import base_name, files_under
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


def test_a_file_url_may_name_a_folder(tmp_path):
    (tmp_path / "a.mp4").touch()
    assert expand(tmp_path.as_uri(), {}) == [str(tmp_path / "a.mp4")]
    assert find_videos([tmp_path.as_uri()]) == ([str(tmp_path / "a.mp4")], True)


@pytest.mark.parametrize("method", ["info", "ls"])
def test_a_failed_listing_is_not_taken_for_an_empty_one(method, tmp_path, monkeypatch, capsys):
    kind, folder = pytest.importorskip("fsspec").get_filesystem_class("local"), tmp_path / "set"
    (folder / "deep/er").mkdir(parents=True)
    (folder / "a.mp4").touch()
    original, failing = getattr(kind, method), folder if method == "info" else folder / "deep/er"

    def fail(system, path, *arguments, **options):
        if path == str(failing):
            raise ConnectionResetError("the link broke")
        return original(system, path, *arguments, **options)

    assert expand(f"local://{folder}", {}) == [f"local://{folder}/a.mp4"]
    monkeypatch.setattr(kind, method, fail)
    with pytest.raises(PydecodeError, match=r"local://.*the link broke"):
        expand(f"local://{folder}", {})
    assert find_videos([f"local://{folder}"]) == ([], False)
    assert "the link broke" in capsys.readouterr().err
