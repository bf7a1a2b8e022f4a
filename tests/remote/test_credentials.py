import base64
import logging
import traceback

import pytest

from pydecode import PydecodeError, VideoReader
from pydecode.index import cache
from pydecode.source.remote.urls import shown
from tests.remote.server import Server


def with_secrets(url):
    return url.replace("://", "://SECRETuser:SECRET%2Fword@") + "?token=SECRETtoken"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://me:pw@host/a.mp4?sig=1#t", "https://host/a.mp4?..."),
        ("https://me:p@w@host:8/a.mp4", "https://host:8/a.mp4"),
        ("s3://key:un/esc?ap#ed@bucket/a.mp4", "s3://bucket/a.mp4"),
        ("https://host:8/@me/a@2x.mp4", "https://host:8/@me/a@2x.mp4"),
        ("https://host/a.mp4#token", "https://host/a.mp4?..."),
        ("s3://bucket/run/#1_a.avi?versionId=1", "s3://bucket/run/#1_a.avi?..."),
        ("http://[::1]:8/@me", "http://[::1]:8/@me"),
        ("zip://a.mp4::ftp://me:pw@host/b.zip?x=1", "zip://a.mp4::ftp://host/b.zip?..."),
    ],
)
def test_what_is_shown_of_a_url(url, expected):
    assert shown(url) == expected


def test_credentials_reach_the_server_and_nothing_else(server, clip, caplog):
    caplog.set_level(logging.DEBUG)
    server.faults += ["hang up"]
    reader = VideoReader(with_secrets(server.put(clip)))
    login = base64.b64encode(b"SECRETuser:SECRET/word").decode()
    for request in server.requests:
        assert request.headers["Authorization"] == f"Basic {login}"
        assert request.path == "/video?token=SECRETtoken"
    assert "GET /video" in caplog.text
    assert "SECRET" not in caplog.text + repr(reader)
    [entry] = cache.entries()
    with open(entry.path, "rb") as file:
        assert b"SECRET" not in file.read() + entry.path.encode()


@pytest.mark.parametrize("fault", [403, 503, "hang up", "cut at once", "stall", "closed", "fsspec"])
def test_errors_name_no_credential(server, clip, fault):
    url, server.always = with_secrets(server.put(clip)), fault
    if fault == "closed":
        server.__exit__()
    options = {"timeout": 0.1}
    if fault == "fsspec":
        url, options = with_secrets("zip://video::memory://folder/absent.zip"), {}
    with pytest.raises(PydecodeError, match="video") as caught:
        VideoReader(url, storage_options=options)
    assert "SECRET" not in "".join(traceback.format_exception(caught.value))


def test_a_file_system_does_not_quote_where_a_redirect_led(server, clip):
    server.put(clip)
    with Server() as mirror:
        server.redirects["/video"], mirror.always = f"{mirror.root}/video?signature=SECRET", 400
        with pytest.raises(PydecodeError, match=f"400.*{mirror.root}") as caught:
            VideoReader(f"dir://video::{server.root}")
    assert "SECRET" not in str(caught.value)


def test_a_login_does_not_follow_a_redirect_to_another_server(server, clip):
    with Server() as mirror:
        server.redirects["/video"] = mirror.put(clip)
        options = {"headers": {"Authorization": "Bearer SECRET", "Cookie": "id=SECRET"}}
        assert len(VideoReader(f"{server.root}/video", storage_options=options)) == 500
    assert server.requests[0].headers["Authorization"] == "Bearer SECRET"
    assert len(mirror.requests) > 1
    assert "SECRET" not in repr(mirror.requests)


def test_a_login_follows_a_redirect_on_its_own_server(server, clip, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login other password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    server.redirects["/moved"] = server.put(clip)
    login = {"Authorization": "Bearer SECRET", "Cookie": "id=SECRET"}
    assert len(VideoReader(f"{server.root}/moved", storage_options={"headers": login})) == 500
    assert len(server.requests) > 2
    assert all(login.items() <= request.headers.items() for request in server.requests)
