"""The rules for Windows that need no Windows to try. tests/wheels has those that do."""

import errno
import os
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

from pydecode._base import system
from pydecode._base.atomic_write import atomic_write
from pydecode.cli.destinations import fitted_name, plan_destinations
from pydecode.source.opening import is_remote, local_path

FORBIDDEN = ["a:b", "a*b", "a?b", 'a"b', "a<b", "a|b", "a\\b", "a\nb", "dot.", "space "]
DEVICES = ["con", "NUL", "aux.x", "com1", "LPT9 .txt", "conout$"]


@pytest.fixture
def as_windows(monkeypatch):
    monkeypatch.setattr(system, "IS_WINDOWS", True)


@pytest.mark.parametrize("text", ["C:\\a.mp4", "c:/a.mp4", "C://a.mp4", "\\\\?\\C:\\a.mp4"])
def test_a_drive_letter_is_no_scheme(text):
    assert not is_remote(text)


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("file:///C:/my%20videos/a.mp4", "C:/my videos/a.mp4"),
        ("file://C:/a.mp4", "C:/a.mp4"),
        ("file://localhost/d:/a.mp4", "d:/a.mp4"),
        ("file://server/share/a.mp4", "//server/share/a.mp4"),
    ],
)
def test_a_file_url_names_a_drive_or_a_share(url, path, as_windows):
    assert local_path(url) == path.replace("/", "\\")


def test_forbidden_names_are_changed_and_stay_apart(as_windows):
    names = [fitted_name(name, "") for name in [*FORBIDDEN, *DEVICES, "a_b", "console", "com10"]]
    assert len(set(names)) == len(names)
    assert names[-3:] == ["a_b", "console", "com10"]
    assert [name[:-9] for name in names[:-3]] == [
        *["a_b"] * 8,
        *("dot_", "space_"),
        *(f"_{name}" for name in DEVICES),
    ]
    assert fitted_name("con", "_sheet.png") == "con_sheet.png"
    assert len(fitted_name("con." + "x" * 251, "")) == 255


def test_other_systems_keep_those_names():
    assert [fitted_name(name, "") for name in FORBIDDEN + DEVICES] == FORBIDDEN + DEVICES


def test_a_url_leads_to_no_other_folder_or_stream(as_windows):
    urls = ["http://127.0.0.1:1/..\\..\\up/a.mp4", "http://127.0.0.1:2/a.mp4"]
    places = plan_destinations({url: [url] for url in urls}, Path("out"), "")
    assert [len(place.folder.parts) for place in places.values()] == [3, 2]
    assert not {":", "\\"} & set("".join(str(place.folder) for place in places.values()))


@pytest.mark.parametrize(("refusals", "content"), [(2, "new"), (3, "old")])
def test_a_file_that_is_open_is_replaced_soon_or_not_at_all(
    refusals, content, tmp_path, monkeypatch
):
    replace, left = Path.replace, iter(range(refusals, -1, -1))

    def refusing(draft, target):
        if next(left):
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(draft, target)

    monkeypatch.setattr(system, "BUSY_PAUSES_SECONDS", (0, 0))
    monkeypatch.setattr(Path, "replace", refusing)
    (path := tmp_path / "entry").write_text("old")
    outcome = pytest.raises(PermissionError, match="entry") if content == "old" else nullcontext()
    with outcome, atomic_write(path) as draft:
        draft.write_text("new")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"entry": content}


def test_waiting_for_a_pipe():
    ours, theirs = os.pipe()
    with open(ours, "rb", 0) as reading, open(theirs, "wb", 0) as writing:
        assert not system.wait_for_input(ours, 0)
        writing.write(b"a")
        assert system.wait_for_input(ours, 0)
        assert reading.read(9) == b"a"
        writing.close()
        assert system.wait_for_input(ours, 0)


def test_all_of_a_videos_clips_are_dealt_where_numpys_integers_have_32_bits(torch):
    from pydecode.data.seats import Seat
    from pydecode.data.sharding import deal_videos

    assert deal_videos(np.arange(2, dtype=np.int32), Seat(0, 1))[:, 2].tolist() == [2**31] * 2
