"""Which URLs share an index."""

import pickle

import fsspec
import numpy as np
import pytest

from pydecode import PydecodeError, VideoReader
from pydecode.index import cache
from pydecode.source.opening import open_source
from pydecode.source.remote.versions import location_of
from tests.helpers import count_scans
from tests.remote.server import Handler
from tests.remote.test_filesystems import endpoint, s3  # noqa: F401
from tests.twins import fifth_frames, write_twins

VALIDATORS = {
    "none": {},
    "one time": {"Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"},
    "one weak tag": {"ETag": 'W/"same"'},
    "one strong tag": {"ETag": '"same"'},
}


class ByRequest(Handler):
    """The last character of the query, or a header, chooses the file."""

    def send_file(self, data, version, fault):
        number = int(self.headers.get("X-Video") or self.path[-1])
        super().send_file(self.server.choices[number], version, fault)


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    return write_twins(tmp_path_factory.mktemp("twins"))


@pytest.fixture
def url(server, twins):
    server.RequestHandlerClass, server.validator = ByRequest, None
    server.choices = [path.read_bytes() for path in twins]
    return server.put(b"")


@pytest.mark.parametrize(
    ("validator", "parameter"),
    [*((each, "id") for each in VALIDATORS), *((each, "token") for each in list(VALIDATORS)[:3])],
)
def test_the_query_names_the_video(server, url, twins, validator, parameter, monkeypatch):
    server.headers, wanted = VALIDATORS[validator], fifth_frames(twins)
    scans = count_scans(monkeypatch)
    for number in (0, 1, 0, 1):
        assert np.array_equal(VideoReader(f"{url}?{parameter}={number}")[5], wanted[number])
    assert len(scans) == 2


@pytest.mark.parametrize("on_the_hub", [False, True])
def test_a_changed_file_is_never_read_with_its_old_index(hub, server, twins, on_the_hub, tmp_path):
    store, url = (hub, hub.web_address) if on_the_hub else (server, server.put(twins[0]))
    store.put(twins[0])
    (folder := tmp_path / "indexes").mkdir()
    saved = (first := VideoReader(url)).frame_index.save(folder)
    pickled = pickle.dumps(first)
    store.put(twins[1])
    assert np.array_equal(VideoReader(url)[5], fifth_frames(twins)[1])
    with pytest.raises(PydecodeError, match="has changed"):
        pickle.loads(pickled)
    store.put(twins[1].read_bytes()[:-1] + b"!")
    for index in (saved, folder):
        with pytest.raises(PydecodeError, match="fit"):
            VideoReader(url, index=index)


def test_a_tag_that_stays_is_not_believed_if_the_head_changes(server, long_video, monkeypatch):
    server.headers["ETag"] = '"same"'
    data, scans = long_video.read_bytes(), count_scans(monkeypatch)
    for content in (data, data, data.replace(b"x264 - core", b"x264 - CORE", 1)):
        VideoReader(server.put(content), scan="full")
    assert len(scans) == 2


def test_a_header_names_the_video(url, twins):
    for number, wanted in enumerate(fifth_frames(twins)):
        options = {"headers": {"X-Video": str(number)}}
        assert np.array_equal(VideoReader(url, storage_options=options)[5], wanted)


@pytest.mark.parametrize("validator", VALIDATORS)
def test_decoders_of_urls_that_differ_in_the_query(server, url, twins, validator, torch):
    from pydecode.torchcodec import VideoDecoder

    server.headers = VALIDATORS[validator]
    decoders = [VideoDecoder(f"{url}?id={number}") for number in (0, 1)]
    for decoder, path in zip(decoders, twins, strict=True):
        assert torch.equal(decoder[5], VideoDecoder(path)[5])


def test_a_decoder_of_a_url_that_now_gives_another_video(server, url, torch):
    from pydecode.torchcodec import VideoDecoder

    first = VideoDecoder(f"{url}?id=0")
    before = first[8]
    server.choices[0] = server.choices[0][:-9000] + bytes(9000)
    assert torch.equal(VideoDecoder(f"{url}?id=0")[8], VideoDecoder(server.choices[0])[8])
    assert not torch.equal(VideoDecoder(f"{url}?id=0")[8], before)


@pytest.mark.parametrize(
    "query",
    [
        "X-Amz-Algorithm=A&X-Amz-Credential={0}&X-Amz-Date={0}&X-Amz-Signature={0}",
        "AWSAccessKeyId={0}&Signature={0}&x-amz-security-token={0}&Expires={0}",
        "X-Goog-Date={0}&X-Goog-Signature={0}&generation=7",
        "id=7&Policy={0}&Signature={0}&Key-Pair-Id={0}",
        "sp=r&st={0}&se={0}&skoid={0}&sv=2024&sr=b&sig={0}",
    ],
)
def test_a_new_signature_keeps_the_place_if_the_validator_is_strong(query):
    first, second = (f"https://me{n}:{n}@host/a.mp4?{query.format(n)}" for n in (1, 2))
    assert location_of(first, {}, True) == location_of(second, {}, True)
    assert location_of(first, {}, True) != location_of(f"{first}&versionId=2", {}, True)
    assert location_of(first, {}, False) != location_of(second, {}, False)


def test_no_credential_reaches_the_cache_or_its_keys(url):
    url = url.replace("://", "://SECRET:SECRET@") + "?key=SECRET0"
    options = {"headers": {"X-Api-Key": "SECRET"}}
    VideoReader(url, storage_options=options)
    source, [entry] = open_source(url, storage_options=options), cache.entries()
    assert "SECRET" not in source.location + source.stamp() + entry.path


def test_a_file_systems_own_file_is_known_by_its_tag(s3, twins, monkeypatch):  # noqa: F811
    wanted, scans = fifth_frames(twins), count_scans(monkeypatch)
    for number in (0, 1, 1):
        s3.pipe("videos/twin.y4m", twins[number].read_bytes())
        with s3.open("videos/twin.y4m") as file:
            assert isinstance(file, fsspec.spec.AbstractBufferedFile)
            assert np.array_equal(VideoReader(file, lazy=True)[5], wanted[number])
    assert len(scans) == 2
