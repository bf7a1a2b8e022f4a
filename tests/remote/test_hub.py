"""The real huggingface_hub, and a server on loopback that behaves as the Hub and its CDN."""

import json
from urllib.parse import parse_qs, quote, unquote, urlsplit

import numpy as np
import pytest

from pydecode import MissingFileError, PydecodeError, VideoReader
from pydecode.source.remote.outage import is_outage
from tests.remote.server import Handler, Server

REPO, FILE = "someone/videos", "train/a clip #1.mp4"
URL = f"hf://datasets/{REPO}/{FILE}"
SPREAD = list(range(100, 6000, 300))


class Hub(Handler):
    """Each redirect is signed for the one range that was asked for."""

    def do_GET(self):
        server, (_, _, path, query, _) = self.server, urlsplit(self.path)
        wanted = self.headers.get("Range", "")
        if path.startswith("/api/"):
            server.api_calls.append(path)
            body = json.dumps({"id": REPO, "sha": "0" * 40}).encode()
            self.begin(server.api_status, len(body))
            self.wfile.write(body)
        elif "/resolve/" in path:
            server.logins.add(self.headers.get("Authorization"))
            if unquote(path) != f"/datasets/{REPO}/resolve/{server.revision}/{FILE}":
                return self.begin(404, 0)
            self.begin(302, 0, {"Location": f"{server.cdn}/video?signed={quote(wanted)}"})
        elif parse_qs(query)["signed"] != [wanted]:
            server.refusals += 1
            self.begin(403, 0)
        else:
            super().do_GET()


@pytest.fixture
def hub(server, long_video, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import HfFileSystem, constants

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    HfFileSystem.clear_instance_cache()
    server.RequestHandlerClass = Hub
    vars(server).update(api_calls=[], api_status=200, logins=set(), refusals=0, revision="main")
    server.cdn = ""
    server.put(long_video)
    return server


def open_on(hub, url=URL):
    return VideoReader(url, storage_options={"endpoint": hub.root, "token": "hf_secret"})


@pytest.mark.parametrize("revision", ["", "@v2", "@refs/pr/3"])
def test_an_open_and_a_read_cost_few_api_calls(hub, local, revision):
    hub.revision = revision[1:] or "main"
    for _ in range(3):
        assert np.array_equal(
            open_on(hub, URL.replace(REPO, REPO + revision))[SPREAD], local[SPREAD]
        )
    assert 0 < len(hub.api_calls) <= 3
    assert (hub.refusals, hub.logins) == (0, {"Bearer hf_secret"})


def test_the_token_stays_with_the_hub(hub, long_video, local):
    with Server() as cdn:
        hub.cdn = cdn.put(long_video).removesuffix("/video")
        assert np.array_equal(open_on(hub)[700], local[700])
    assert hub.logins == {"Bearer hf_secret"}
    assert cdn.requests
    assert "hf_" not in repr(cdn.requests)


def test_the_web_address_works_as_well(hub, local):
    reader = VideoReader(f"{hub.root}/datasets/{REPO}/resolve/main/{quote(FILE)}")
    refusals = hub.refusals
    assert np.array_equal(reader[SPREAD], local[SPREAD])
    assert (hub.refusals, hub.api_calls) == (refusals, [])


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_hub_is_an_outage_and_not_a_broken_video(hub, status):
    hub.api_status = status
    with pytest.raises(PydecodeError, match=f"{REPO}.*{status}") as caught:
        open_on(hub)
    assert is_outage(caught.value)
    assert "hf_secret" not in str(caught.value)


def test_a_missing_file_is_named(hub):
    with pytest.raises(MissingFileError, match=r"hf://datasets/someone/videos/other\.mp4"):
        open_on(hub, f"hf://datasets/{REPO}/other.mp4")
