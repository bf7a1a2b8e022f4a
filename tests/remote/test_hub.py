"""The real huggingface_hub, and a server on loopback that behaves as the Hub and its CDN."""

import logging
import pickle
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import trustme

from pydecode import (
    AudioReader,
    ByteRange,
    Clip,
    MissingFileError,
    PydecodeError,
    VideoReader,
    read_clips,
)
from pydecode.index import cache, fit
from pydecode.source.remote import origin, route
from pydecode.source.remote.outage import is_outage
from tests.remote.conftest import FRAGMENTED, repeated
from tests.remote.hub import REPO, URL, serving
from tests.remote.server import Server

SPREAD = list(range(100, 6000, 300))
# It crosses a keyframe.
CLIP = list(range(220, 284, 4))


def open_on(hub, url=URL, **options):
    return VideoReader(url, storage_options=hub.options, **options)


def resolves_of(hub, work):
    """As a new process would need them."""
    fit._digests.clear()
    hub.resolves.clear()
    work()
    assert not hub.refusals
    return len(hub.resolves)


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


@pytest.mark.parametrize("by_web_address", [False, True])
@pytest.mark.parametrize(("times", "suffix"), [(1, "mp4"), (12, "mp4"), (12, "mkv"), (60, "mkv")])
def test_a_clip_costs_six_resolves_and_then_two(hub, clip, times, suffix, by_web_address):
    path = repeated(clip, times, f"hub.{suffix}")
    hub.put(path)
    expected = VideoReader(path, index=False)[CLIP]

    def read():
        url, options = (hub.web_address, None) if by_web_address else (URL, hub.options)
        reader = VideoReader(url, storage_options=options, num_threads=4)
        assert np.array_equal(reader[CLIP], expected)

    assert resolves_of(hub, read) <= 6
    assert hub.sent < path.stat().st_size + 2**20
    hub.forget()
    assert resolves_of(hub, read) == resolves_of(hub, read) == 2
    assert hub.sent < 2**20


@pytest.mark.parametrize(
    ("times", "name", "options"),
    [
        (12, "plain.mp4", ""),
        (12, "plain.mkv", ""),
        (12, "plain.ts", ""),
        (12, "fragments.mp4", FRAGMENTED),
        (90, "fragments.mp4", FRAGMENTED),
    ],
)
def test_torchcodecs_face_costs_as_little(hub, clip, times, name, options):
    from pydecode.torchcodec.video_decoder import VideoDecoder

    hub.put(path := repeated(clip, times, name, options))
    local = VideoDecoder(path)
    expected = local.get_frames_at(CLIP).data

    def read():
        decoder = VideoDecoder(hub.web_address)
        assert np.array_equal(decoder.get_frames_at(CLIP).data, expected)
        assert decoder.metadata == local.metadata

    assert resolves_of(hub, read) <= 5
    assert hub.sent < path.stat().st_size + 2**20
    assert resolves_of(hub, read) == 2
    for entry in cache.entries():
        Path(entry.path).write_bytes(b"damaged")
    read()


@pytest.mark.parametrize("by_torchcodecs_face", [False, True])
def test_sound_costs_no_request_for_each_fragment(hub, clip, by_torchcodecs_face):
    from pydecode.torchcodec.audio_decoder import AudioDecoder

    hub.put(path := repeated(clip, 30, "sound.mp4", FRAGMENTED))
    kind = AudioDecoder if by_torchcodecs_face else AudioReader
    assert resolves_of(hub, lambda: kind(hub.web_address)) <= 4
    assert hub.sent < path.stat().st_size + 2**20


def test_tags_cost_no_request_for_each_fragment(hub, clip):
    hub.put(path := repeated(clip, 12, "tagged.mp4", f"{FRAGMENTED} -metadata title=pieces"))
    expected = VideoReader(path).metadata.tags
    open_on(hub)
    found = []
    assert resolves_of(hub, lambda: found.append(open_on(hub).metadata.tags)) <= 2
    assert found == [expected]
    assert expected["title"] == "pieces"


def test_a_clip_of_a_long_video_costs_few_bytes_too(hub, half_hour):
    (data, table), frames = half_hour, range(30_100, 30_164, 4)
    hub.put(data)
    expected = VideoReader(data)[frames]

    def read():
        assert np.array_equal(open_on(hub)[frames], expected)

    assert resolves_of(hub, read) <= 5
    assert hub.sent < table + 2**20
    assert resolves_of(hub, read) == 2
    assert resolves_of(hub, lambda: read_clips([Clip(URL, CLIP)], storage_options=hub.options)) == 2


@pytest.mark.parametrize("way", ["file", "folder", "object", "pickle"])
def test_an_index_that_travels_costs_two_resolves(hub, local, long_video, tmp_path, way):
    first = open_on(hub, index=False)
    (folder := tmp_path / "indexes").mkdir()
    saved = first.frame_index.save(folder) if way in ("file", "folder") else None
    index = {"file": saved, "folder": folder}.get(way, first.frame_index)

    def read():
        reader = pickle.loads(pickle.dumps(first)) if way == "pickle" else open_on(hub, index=index)
        assert np.array_equal(reader[CLIP], local[CLIP])

    assert resolves_of(hub, read) == 2
    assert np.array_equal(VideoReader(long_video, index=index)[CLIP], local[CLIP])


def test_a_quick_index_without_a_digest_fits_no_other_video(hub, clip):
    with pytest.raises(PydecodeError, match="does not fit"):
        VideoReader(clip, index=open_on(hub).frame_index)


def test_sound_and_members_of_shards_cost_as_little(hub, long_video):
    def listen():
        sound = AudioReader(URL, storage_options=hub.options)[800_000:816_000]
        assert np.array_equal(sound, AudioReader(long_video)[800_000:816_000])

    assert resolves_of(hub, listen) <= 6
    assert resolves_of(hub, listen) == 2
    data = long_video.read_bytes()
    hub.put(bytes(10**6) + data + bytes(10**6))
    member = ByteRange(URL, 10**6, len(data))
    assert resolves_of(hub, lambda: open_on(hub, member)[CLIP]) <= 6
    assert resolves_of(hub, lambda: open_on(hub, member)[CLIP]) == 2


def test_a_loop_costs_few_resolves(hub, local):
    reader = open_on(hub, index=local.frame_index)
    assert resolves_of(hub, lambda: [reader[number] for number in range(1000, 2000)]) < 10


def test_a_redirect_for_any_range_is_used_until_it_expires(hub, local, monkeypatch):
    hub.shows_policy = True
    reader = open_on(hub, num_threads=4)
    assert np.array_equal(reader[SPREAD[:10]], local[SPREAD[:10]])
    assert (hub.resolves, hub.refusals) == (["bytes=0-131071", ""], 0)
    later = route.time.time() + 3595
    monkeypatch.setattr(route, "time", SimpleNamespace(time=lambda: later))
    assert resolves_of(hub, lambda: reader[5000]) > 0


def test_connections_are_used_again(hub, local):
    reader = open_on(hub, index=local.frame_index)
    before = hub.connections
    for frame in SPREAD[::3]:
        reader[frame]
    assert hub.connections == before


def test_the_api_is_asked_once_by_all_threads(hub):
    barrier = threading.Barrier(6)

    def count_frames(_):
        barrier.wait()
        return len(open_on(hub))

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(count_frames, range(6))) == {6000}
    assert len(hub.api_calls) == 1


@pytest.mark.parametrize("limited", ["api_faults", "faults"])
def test_a_quota_is_waited_for(hub, monkeypatch, limited):
    pauses = []
    monkeypatch.setattr(origin, "Event", lambda: SimpleNamespace(wait=pauses.append))
    hub.headers["RateLimit"] = '"api";r=0;t=211'
    getattr(hub, limited).append(429)
    assert len(open_on(hub)) == 6000
    assert [int(pause) for pause in pauses] == [211]


@pytest.mark.parametrize("way", ["variable", "factory"])
def test_the_certificates_are_those_of_the_hubs_client(clip, monkeypatch, tmp_path, way):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(trusted := tmp_path / "ca.pem")
    with serving(monkeypatch, tmp_path / "hub", tls) as hub:
        from huggingface_hub import close_session, get_session

        hub.put(clip)
        with pytest.raises(PydecodeError, match=r"(?i)certificate"):
            open_on(hub)
        if way == "variable":
            monkeypatch.setenv("SSL_CERT_FILE", str(trusted))
        else:
            kind, context = type(get_session()), ssl.create_default_context(cafile=trusted)
            factory = "huggingface_hub.utils._http._GLOBAL_CLIENT_FACTORY"
            monkeypatch.setattr(factory, lambda: kind(verify=context))
        close_session()
        assert np.array_equal(open_on(hub)[CLIP], VideoReader(clip)[CLIP])


def test_the_timeout_is_that_of_the_hubs_client(hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DOWNLOAD_TIMEOUT", 0.3)
    hub.always = "stall"
    with pytest.raises(PydecodeError, match=r"timed out.* 0\.3 s") as caught:
        open_on(hub)
    assert is_outage(caught.value)


def test_offline_mode_is_obeyed(hub, monkeypatch):
    open_on(hub)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    hub.resolves.clear()
    with pytest.raises(PydecodeError, match="HF_HUB_OFFLINE"):
        open_on(hub)
    assert not hub.resolves


@pytest.mark.parametrize("fault", ["hang up", "cut", "cut at once", 522, "short ranges"])
def test_passing_faults_are_overcome(hub, local, fault):
    hub.faults += [fault, None, fault, fault]
    assert np.array_equal(open_on(hub)[CLIP], local[CLIP])


def test_the_clients_log_holds_no_signature(hub, caplog):
    caplog.set_level(logging.INFO)
    open_on(hub)[700]
    assert "/video?..." in caplog.text
    assert "signed=" not in caplog.text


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
