"""The real gcsfs, and a server on loopback that behaves as Google Cloud Storage's JSON API."""

import json
import pickle
from urllib.parse import urlsplit

import numpy as np
import pytest

from pydecode import MissingFileError, PydecodeError, VideoReader
from pydecode.source.opening import open_recipe
from tests.remote.server import Handler
from tests.remote.test_http import altered

URL = "gs://bucket/a.mp4"


class Bucket(Handler):
    def do_GET(self):
        server, path = self.server, urlsplit(self.path).path
        if "alt=media" in self.path:
            self.path = "/video"
            return super().do_GET()
        server.listings += path.endswith("/o")
        status = 200 if path.endswith(("/o", "/a.mp4")) else 404
        body = server.record if path.endswith("/a.mp4") else {"kind": "storage#objects"}
        self.begin(status, len(data := json.dumps(body).encode()))
        self.wfile.write(data)


@pytest.fixture
def options(server, long_video, monkeypatch):
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.root)
    # The default class would first ask Google for the bucket's layout.
    monkeypatch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
    server.RequestHandlerClass, server.listings = Bucket, 0
    server.record = {"name": "a.mp4", "size": str(long_video.stat().st_size)}
    server.record |= {"generation": "17", "etag": "first"}
    server.put(long_video)
    return {"token": "anon", "endpoint_url": server.root, "project": "none"}


def test_nothing_is_listed_and_a_stored_index_needs_no_digest(server, options, local):
    for most in (14, 2):
        server.forget()
        assert np.array_equal(VideoReader(URL, storage_options=options)[4010], local[4010])
        assert len(server.requests) <= most
    assert not server.listings


def test_only_new_content_is_a_change(server, options, long_video, local):
    reader = VideoReader(URL, storage_options=options)
    pickled = pickle.dumps(reader)
    server.record["etag"] = "after a change of metadata"
    assert np.array_equal(reader[700], local[700])
    assert np.array_equal(pickle.loads(pickled)[700], local[700])
    server.record["generation"] = "18"
    server.put(altered(long_video))
    with pytest.raises(PydecodeError, match="has changed"):
        reader[4010]
    with pytest.raises(PydecodeError, match="has changed"):
        pickle.loads(pickled)


def test_a_pickle_may_name_the_version_by_its_etag(options):
    assert open_recipe(("url", URL, options, "first")).version == "17"


def test_a_missing_object_is_named(options):
    with pytest.raises(MissingFileError, match=r"gs://bucket/other\.mp4"):
        VideoReader("gs://bucket/other.mp4", storage_options=options)
