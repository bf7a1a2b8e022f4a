import os
import socket

import pytest

from pydecode import VideoReader
from pydecode.source.remote import origin, route
from tests import corpus
from tests.corpus.mp4 import find_box
from tests.remote.hub import serving
from tests.remote.server import Server

FRAGMENTED = "-movflags frag_keyframe+empty_moov"


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("AWS_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("NETRC", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    monkeypatch.setenv("PYDECODE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(origin, "FIRST_PAUSE_SECONDS", 0.001)
    # A later server may get the same port.
    monkeypatch.setattr(route, "_single_use_servers", set())
    look_up, strangers = socket.getaddrinfo, []

    def look_up_loopback(host, *arguments, **options):
        if host not in ("127.0.0.1", "localhost", "::1"):
            strangers.append(host)
            raise socket.gaierror(socket.EAI_NONAME, "only loopback is allowed")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up_loopback)
    yield
    assert not strangers


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """Twenty seconds of x264's default GOPs, with sound, at about 300 kbit/s."""
    path = tmp_path_factory.mktemp("remote") / "clip.mp4"
    inputs = "-f lavfi -i testsrc2=160x96:25:20,noise=alls=20:allf=t -f lavfi -i sine=d=20:r=8000"
    corpus.ffmpeg(f"{inputs} -c:v libx264 -preset superfast -b:v 300k -c:a aac -b:a 16k", path)
    return path


def repeated(clip, times, name, options=""):
    path = clip.with_name(name)
    corpus.ffmpeg(f"-stream_loop {times - 1} -i {corpus.quote(clip)} -c copy {options}", path)
    return path


@pytest.fixture(scope="session")
def long_video(clip):
    return repeated(clip, 12, "long.mp4")


@pytest.fixture(scope="session", params=["-movflags +faststart", ""])
def half_hour(clip, request):
    """With its table at the front, or at the end."""
    path = clip.with_name("half_hour.mp4")
    corpus.ffmpeg(f"-stream_loop 89 -i {corpus.quote(clip)} -c copy {request.param}", path)
    data = path.read_bytes()
    moov = find_box(data, "moov")
    return data, moov.stop - moov.start


@pytest.fixture(scope="session")
def local(long_video):
    return VideoReader(long_video, index=False)


@pytest.fixture
def hub(long_video, monkeypatch, tmp_path):
    with serving(monkeypatch, tmp_path / "hub") as server:
        server.put(long_video)
        yield server
