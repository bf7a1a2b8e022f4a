"""Servers that redirect, fail, stall, ignore ranges, or change their files."""

import gzip
import os
import pickle
import signal
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import trustme

from pydecode import AudioReader, PydecodeError, VideoReader
from pydecode.errors import ClosedError, DecodeError
from pydecode.index import cache
from pydecode.source.remote import buffer, http, origin
from pydecode.source.remote.outage import is_outage
from tests.oracle import reference_frames
from tests.remote.server import Server

SPREAD = [5900, 700, 3100, 1900]


@pytest.fixture
def remote(server, long_video, local):
    """A reader that has fetched nothing of SPREAD yet."""
    reader = VideoReader(server.put(long_video), index=local.frame_index, num_threads=2)
    server.forget()
    return reader


def altered(path):
    """The same size and sampled digest, with another byte in the middle."""
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    return bytes(data)


def zeroed_middle(data):
    return data[: 2**19] + bytes(2**20) + data[2**19 + 2**20 :]


def test_frames_match_ffmpeg(server, clip):
    frames = [499, 0, 251, 17]
    assert np.array_equal(VideoReader(server.put(clip))[frames], reference_frames(clip)[frames])


def test_sound_is_read_too(server, clip):
    assert np.array_equal(AudioReader(server.put(clip))[9000:9900], AudioReader(clip)[9000:9900])


def test_https_checks_the_certificate(clip, tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with Server(tls) as server:
        with pytest.raises(PydecodeError, match="certificate is not trusted"):
            VideoReader(server.put(clip))
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
        assert np.array_equal(VideoReader(server.put(clip))[300], VideoReader(clip)[300])


def test_the_environment_names_a_proxy(server, clip, monkeypatch):
    monkeypatch.setenv("http_proxy", server.root)
    server.put(clip)
    with Server() as behind:
        assert len(VideoReader(f"{behind.root}/video")) == 500
    assert server.requests
    assert not behind.requests


def test_a_proxy_that_fails_is_named(server, monkeypatch):
    url = f"https://127.0.0.1:{server.server_port}/video"
    with Server() as proxy:
        monkeypatch.setenv("https_proxy", proxy.root)
        with pytest.raises(PydecodeError, match="the proxy answered 501"):
            VideoReader(url)
    with pytest.raises(PydecodeError, match="connection to the proxy failed"):
        VideoReader(url)


@pytest.mark.parametrize(
    ("status", "kind"),
    [(404, FileNotFoundError), (403, PermissionError), (400, RuntimeError), (501, RuntimeError)],
)
def test_a_refusal_is_named_and_not_retried(server, status, kind):
    server.always = status
    with pytest.raises(kind, match=rf"{server.root}/v\.mp4.*answered {status}") as caught:
        VideoReader(f"{server.root}/v.mp4")
    assert isinstance(caught.value, PydecodeError)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "it is empty"), (b"<html>Log in</html>", "not in any video")]
)
def test_what_is_no_video_is_refused(server, content, cause):
    with pytest.raises(PydecodeError, match=cause):
        VideoReader(server.put(content))


@pytest.mark.parametrize("status", [507, 520, 522, 524, 599])
def test_any_5xx_that_may_pass_is_tried_again_and_then_an_outage(server, clip, status):
    server.faults.append(status)
    assert len(VideoReader(server.put(clip))) == 500
    server.always = status
    with pytest.raises(PydecodeError, match=f"{status}.*5 attempts") as caught:
        VideoReader(server.put(clip))
    assert is_outage(caught.value)


@pytest.mark.parametrize("stated", [None, "bytes */0", "bytes */123456"])
def test_a_416_does_not_mean_that_the_file_is_empty(server, clip, stated):
    server.headers = {"Content-Range": stated} if stated else {}
    server.always = 416
    with pytest.raises(PydecodeError, match="answered 416"):
        VideoReader(server.put(clip))
    server.always = None
    server.faults.append(416)
    assert len(VideoReader(server.put(clip))) == 500


def test_a_416_for_a_range_that_the_file_has_is_no_change(server, remote, long_video, local):
    server.headers["Content-Range"] = f"bytes */{long_video.stat().st_size}"
    server.faults.append(416)
    assert np.array_equal(remote[700], local[700])


@pytest.mark.parametrize("url", ["http://", "http://127.0.0.1:99999/v.mp4", "https://[::1/v"])
def test_a_malformed_url_is_refused(url):
    with pytest.raises(PydecodeError, match="is not valid"):
        VideoReader(url)


@pytest.mark.parametrize("options", [{"anon": True}, {"timeout": 0}, {"timeout": "5"}])
def test_bad_options_are_refused(server, options):
    with pytest.raises(ValueError, match="timeout"):
        VideoReader(f"{server.root}/video", storage_options=options)


def test_headers_must_be_a_dict(server):
    with pytest.raises(TypeError, match="headers must be a dict, not str"):
        VideoReader(f"{server.root}/video", storage_options={"headers": "Cookie: a=b"})


def test_a_redirect_is_followed_once_and_again_when_it_expires(server, long_video, local):
    with Server() as mirror:
        server.redirects["/video"] = mirror.put(long_video, "first")
        reader = VideoReader(f"{server.root}/video", index=local.frame_index)
        assert np.array_equal(reader[700], local[700])
        assert len(server.requests) == 1
        mirror.files.clear()
        server.redirects["/video"] = mirror.put(long_video, "second")
        assert np.array_equal(reader[3100], local[3100])
        assert len(server.requests) == 2


def test_a_redirect_loop_ends(server):
    server.redirects["/video"] = "/video"
    with pytest.raises(PydecodeError, match="redirects without end"):
        VideoReader(f"{server.root}/video")


@pytest.mark.parametrize("fault", ["no ranges", "no ranges or length", "no total"])
def test_without_ranges_the_file_is_fetched_once(server, clip, fault):
    server.always = fault
    reader = VideoReader(server.put(clip))
    assert np.array_equal(reader[[400, 3]], VideoReader(clip)[[400, 3]])
    assert server.sent <= clip.stat().st_size + 16384


def test_a_compressed_answer_is_unpacked(server, clip):
    server.headers["Content-Encoding"] = "gzip"
    reader = VideoReader(server.put(gzip.compress(clip.read_bytes(), 1)))
    assert np.array_equal(reader[400], VideoReader(clip)[400])


def test_a_stream_without_end_is_given_up(server, clip, monkeypatch):
    monkeypatch.setattr(http, "MAX_UNSIZED_BYTES", 100_000)
    server.always = "no ranges or length"
    with pytest.raises(PydecodeError, match="sends no end"):
        VideoReader(server.put(clip))
    server.headers["Content-Type"] = "multipart/x-mixed-replace; boundary=frame"
    with pytest.raises(PydecodeError, match="live stream"):
        VideoReader(server.put(clip))


@pytest.mark.parametrize(
    "fault", ["hang up", "cut", 503, 429, "wrong range", "no ranges", "short ranges"]
)
def test_passing_faults_are_overcome(server, remote, local, fault):
    server.faults += [fault] * 4
    assert np.array_equal(remote[SPREAD], local[SPREAD])
    assert not server.faults


@pytest.mark.parametrize("fault", ["hang up", "cut", 500])
def test_passing_faults_are_overcome_while_opening(server, clip, fault):
    server.faults += [fault, fault, None, fault]
    assert len(VideoReader(server.put(clip))) == 500


def test_a_cut_body_goes_on_where_it_broke_off(server, remote, local):
    server.faults += ["cut"] * 3
    assert np.array_equal(remote[740], local[740])
    ranges = [request.headers["Range"][6:].split("-") for request in server.requests]
    assert len(ranges) == 4
    assert server.sent == int(ranges[0][1]) + 1 - int(ranges[0][0])


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("hang up", "dropped"), ("cut at once", "dropped"), (503, "503"), ("wrong range", "range")],
)
def test_retries_are_bounded_and_the_reader_survives(server, remote, local, fault, cause):
    server.always = fault
    with pytest.raises(DecodeError, match=rf"{server.root}/video: .*{cause}.*5 attempts"):
        remote[700]
    assert len(server.requests) == origin.ATTEMPTS
    server.always = None
    assert np.array_equal(remote[700], local[700])


def test_a_network_failure_is_not_taken_for_damage(server, long_video, local):
    reader = VideoReader(server.put(long_video), index=local.frame_index, on_error="black")
    server.always = 503
    with pytest.raises(DecodeError, match="503"):
        reader[SPREAD]
    assert reader.stats.substituted == ()


@pytest.mark.parametrize("passed", [1, 9, 12])
def test_a_failed_scan_leaves_no_short_index(server, long_video, passed):
    server.faults += [None] * passed
    server.always = "cut at once"
    with pytest.raises(PydecodeError, match="dropped"):
        VideoReader(server.put(long_video), scan="full")
    assert not list(cache.entries())


@pytest.mark.parametrize("fault", ["stall", "trickle"])
def test_a_stalled_server_times_out(server, clip, fault):
    server.always = fault
    with pytest.raises(PydecodeError, match=r"timed out.* 0\.2 s.*2 attempts"):
        VideoReader(server.put(clip), storage_options={"timeout": 0.2})


@pytest.mark.timeout(60)
@pytest.mark.parametrize("error", [KeyboardInterrupt, ClosedError])
def test_a_stalled_read_can_be_stopped(server, long_video, local, error):
    options = {"index": local.frame_index, "storage_options": {"timeout": 1000}, "num_threads": 4}
    reader = VideoReader(server.put(long_video), **options)
    server.always = "stall"

    def stop():
        server.is_stalling.wait()
        reader.close() if error is ClosedError else os.kill(os.getpid(), signal.SIGINT)

    # A shell makes its background jobs ignore the signal.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=stop, daemon=True).start()
    with pytest.raises(error):
        reader[SPREAD]
    signal.signal(signal.SIGINT, previous)
    if error is KeyboardInterrupt:
        server.always = None
        assert np.array_equal(reader[SPREAD], local[SPREAD])


@pytest.mark.timeout(60)
def test_closing_stops_a_stalled_read_of_sound(server, long_video, monkeypatch):
    monkeypatch.setattr(buffer, "MAX_SPENT_BYTES", 2**18)
    reader = AudioReader(server.put(long_video), storage_options={"timeout": 1000})
    server.always = "stall"
    pool = ThreadPoolExecutor(1)
    read = pool.submit(reader.get_batch, [900_000])
    server.is_stalling.wait()
    reader.close()
    assert isinstance(read.exception(), ClosedError)
    pool.shutdown()


def test_a_failure_in_unpickling_sound_names_the_file(server, long_video):
    server.validator = "Last-Modified"  # So that the digest is fetched.
    pickled = pickle.dumps(AudioReader(server.put(long_video)))
    server.faults += [None] * 3
    server.always = 503
    with pytest.raises(PydecodeError, match=rf"{server.root}/video.*503"):
        pickle.loads(pickled)


@pytest.mark.parametrize("validator", ["ETag", "Last-Modified"])
def test_a_file_that_changes_raises(server, long_video, local, validator):
    server.validator = validator
    reader = VideoReader(server.put(long_video), index=local.frame_index)
    pickled = pickle.dumps(reader)
    server.put(altered(long_video))
    with pytest.raises(DecodeError, match="has changed"):
        reader[700]
    with pytest.raises(PydecodeError, match="has changed"):
        pickle.loads(pickled)


@pytest.mark.parametrize("change", [lambda data: data[:9999], zeroed_middle])
def test_a_change_shows_without_a_validator(server, long_video, local, change):
    server.validator = None
    reader = VideoReader(server.put(long_video), index=local.frame_index)
    server.put(change(long_video.read_bytes()))
    with pytest.raises(DecodeError, match="has changed"):
        reader[700]


def is_scanned(server, url):
    server.forget()
    VideoReader(url, scan="full")
    return server.sent > len(server.files["/video"][0]) / 2


@pytest.mark.parametrize("validator", ["ETag", "Last-Modified", None])
def test_the_cache_serves_a_url_until_its_file_changes(server, clip, long_video, validator):
    server.validator = validator
    url = server.put(long_video)
    assert is_scanned(server, f"{url}?signature=1")
    assert not is_scanned(server, f"{url}?signature=1")
    # Only an ETag shows that another query gives the same file.
    assert is_scanned(server, f"{url}?signature=2") == (validator != "ETag")
    assert not is_scanned(server, f"{url}?signature=2")
    server.put(altered(long_video) if validator else clip)
    assert is_scanned(server, f"{url}?signature=2")


def test_a_pickled_reader_needs_no_scan(server, remote, local):
    assert np.array_equal(pickle.loads(pickle.dumps(remote))[700], local[700])
    assert len(server.requests) == 2  # The head and the frame.


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_parent_and_child_read_side_by_side(remote, local):
    expected = local[SPREAD]
    remote[10]
    if not (child := os.fork()):
        try:
            os._exit(not np.array_equal(remote[SPREAD], expected))
        finally:
            os._exit(2)
    assert np.array_equal(remote[SPREAD], expected)
    assert os.waitpid(child, 0)[1] == 0


def test_importing_loads_no_client():
    code = "import sys, pydecode; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "pydecode.source.opening" in modules
    assert not {"requests", "urllib3", "fsspec", "PIL", "tqdm"} & set(modules)
