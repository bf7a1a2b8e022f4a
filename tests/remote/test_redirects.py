"""What a redirect's target is told."""

import base64
import io
import ssl
import zipfile

import numpy as np
import pytest
import trustme

from pydecode import VideoReader
from pydecode.source.remote.redirects import is_same_server
from tests.remote.server import Handler, Server

HEADERS = dict.fromkeys(("X-Api-Key", "Authorization", "Cookie", "User-Agent"), "SECRET")


@pytest.fixture
def mirror():
    with Server() as mirror:
        yield mirror


def read(url, clip, options):
    reader = VideoReader(url, storage_options=options)
    assert np.array_equal(reader[[400, 3]], VideoReader(clip)[[400, 3]])


def have_headers(requests):
    return all(HEADERS.items() <= request.headers.items() for request in requests)


@pytest.mark.parametrize(
    ("other", "is_same"),
    [
        ("https://HOST:443/b?c", True),
        ("https://me@host/b", True),
        ("http://host/a", False),
        ("http://host:443/a", False),
        ("https://host:8443/a", False),
        ("https://cdn.host/a", False),
        ("https://host@other/a", False),
        ("https://other\\@host/a", False),
    ],
)
def test_a_server_is_a_scheme_a_host_and_a_port(other, is_same):
    assert is_same_server("https://host/a", other) == is_same


@pytest.mark.parametrize("other", ["port", "host", "scheme"])
def test_no_header_reaches_another_server(server, clip, other, tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    with Server(tls if other == "scheme" else None) as mirror:
        target = server if other == "host" else mirror
        url = target.put(clip)
        server.redirects["/start"] = url.replace("127.0.0.1", "localhost", other == "host")
        read(f"{server.root}/start", clip, {"headers": HEADERS})
    arrived = [request for request in target.requests if request.path == "/video"]
    assert have_headers(server.requests[:1])
    assert len(arrived) > 1
    assert "SECRET" not in repr(arrived)
    assert all({"Range", "Accept-Encoding"} <= request.headers.keys() for request in arrived)


def test_a_remembered_target_that_redirects_later_passes_nothing_on(
    server, mirror, long_video, local
):
    server.redirects["/start"] = server.put(long_video)
    options = {"index": local.frame_index, "storage_options": {"headers": HEADERS}}
    reader = VideoReader(f"{server.root}/start", **options)
    server.redirects["/video"] = mirror.put(long_video)
    for frame in (700, 3100):
        assert np.array_equal(reader[frame], local[frame])
    assert have_headers(server.requests)
    assert len(mirror.requests) > 1
    assert "SECRET" not in repr(mirror.requests)


def test_a_server_that_signs_for_one_range_refuses_one_request_in_a_process(server, long_video):
    refused = []

    class Signing(Handler):
        def do_GET(self):
            signed = f"/video?{self.headers['Range']}"
            if self.path == "/start":
                return self.begin(302, 0, {"Location": signed})
            if self.path == signed:
                return super().do_GET()
            refused.append(self.path)
            self.begin(403, 0)

    server.RequestHandlerClass = Signing
    server.put(long_video)
    for _ in range(2):
        read(f"{server.root}/start", long_video, {})
    assert len(refused) == 1


def test_another_server_cannot_aim_the_headers_at_the_first(server, mirror, clip):
    server.redirects["/start"], mirror.redirects["/back"] = f"{mirror.root}/back", server.put(clip)
    read(f"{server.root}/start", clip, {"headers": HEADERS})
    assert "SECRET" not in repr(mirror.requests + server.requests[1:])


def test_a_cookie_that_a_redirect_sets_joins_the_callers(server, clip):
    class Greeting(Handler):
        def begin(self, status, length, headers=()):
            cookie = {"Set-Cookie": "visit=1"} if status == 302 else {}
            super().begin(status, length, dict(headers) | cookie)

    server.RequestHandlerClass, server.redirects["/start"] = Greeting, server.put(clip)
    read(f"{server.root}/start", clip, {"headers": {"Cookie": "id=2"}})
    assert {request.headers["Cookie"] for request in server.requests[1:]} == {"visit=1; id=2"}


def test_the_proxys_login_goes_to_the_proxy_alone(server, mirror, clip, monkeypatch):
    monkeypatch.setenv("http_proxy", server.root.replace("://", "://me:word@"))
    monkeypatch.setenv("no_proxy", "localhost")
    server.redirects["/start"] = mirror.put(clip).replace("127.0.0.1", "localhost")
    read(f"{server.root}/start", clip, {})
    login = f"Basic {base64.b64encode(b'me:word').decode()}"
    assert [request.headers["Proxy-Authorization"] for request in server.requests] == [login]
    assert len(mirror.requests) > 1
    assert not any("Proxy-Authorization" in request.headers for request in mirror.requests)


@pytest.mark.parametrize("way", ["headers", "client_kwargs", "target_options"])
def test_a_chain_of_file_systems_passes_no_header_on(server, mirror, clip, way):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as writer:
        writer.write(clip, "a.mp4")
    server.put(archive.getvalue(), "set.zip")
    server.redirects["/set.zip"] = mirror.put(archive.getvalue(), "set.zip")
    url, own = f"{server.root}/set.zip", {"headers": HEADERS}
    if way == "target_options":
        read("zip://a.mp4", clip, {"fo": url, way: own})
    else:
        read(f"zip://a.mp4::{url}", clip, {"http": own if way == "headers" else {way: own}})
    assert have_headers(server.requests)
    assert mirror.requests
    assert "SECRET" not in repr(mirror.requests)
