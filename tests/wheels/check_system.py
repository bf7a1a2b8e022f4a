"""Files, threads, processes, sockets and the command line, where systems differ."""

import io
import json
import multiprocessing
import os
import shutil
import struct
import subprocess
import sys
import sysconfig
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from pydecode import ByteRange, Clip, FrameFormat, OpenError, VideoReader, VideoStream, read_clips
from pydecode._base import system
from pydecode.index import cache
from tests.corpus.mp4 import find_box, replace_box
from tests.remote.server import Server
from tests.wheels.expected import COMMON, IS_FREE, KIT, VIDEOS, frames_of

FRAMES = frames_of(COMMON)
PICKS = [57, 3, 88, 4]
ALPHABETS = "видео 動画 é 🎞"
on_windows = pytest.mark.skipif(sys.platform != "win32", reason="only Windows does this")


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("PYDECODE_CACHE_DIR", str(tmp_path / f"cache {ALPHABETS}"))
    monkeypatch.chdir(tmp_path)


def reads_right(source, **options):
    with VideoReader(source, **options) as reader:
        return np.array_equal(reader[PICKS], FRAMES[PICKS])


def copy_to(name):
    path = Path(name).absolute()
    path.parent.mkdir(exist_ok=True)
    return Path(shutil.copy(COMMON, path))


def command(*words):
    """The installed program, which an emulator cannot start."""
    script = shutil.which("pydecode", path=sysconfig.get_path("scripts"))
    return [*([script] if script else [sys.executable, "-m", "pydecode"]), *map(str, words)]


def run(*words, code=0):
    result = subprocess.run(command(*words), capture_output=True, check=False)
    assert result.returncode == code, result.stderr
    return result.stdout


def test_every_spelling_of_a_path():
    path = copy_to(f"{ALPHABETS}/a#b%20 {ALPHABETS}.webm")
    spellings = [path, str(path), path.as_posix(), path.as_uri(), f"file://{path}"]
    spellings += [os.path.relpath(path), path.as_posix().replace("/", "//", 1)]
    if sys.platform == "win32":
        spellings += [rf"\\?\{path}", str(path).lower(), path.as_uri().replace("///", "//")]
    assert [each for each in spellings if not reads_right(each)] == []


def test_what_is_no_video_file_is_named():
    with pytest.raises(OpenError, match="it is a folder"):
        VideoReader(Path.cwd())
    with pytest.raises(OpenError, match="it is a pipe or a device"):
        VideoReader(os.devnull)
    with pytest.raises(FileNotFoundError, match=ALPHABETS):
        VideoReader(Path(ALPHABETS).absolute())


def test_a_closed_reader_lets_go_of_its_file():
    path = copy_to("a.webm")
    assert reads_right(path)
    path.unlink()


def test_an_open_file_keeps_its_position():
    with open(COMMON, "rb", buffering=0) as file:
        reader = VideoReader(file, lazy=True)
        file.seek(7)
        assert np.array_equal(reader[PICKS], FRAMES[PICKS])
        assert file.tell() == 7


def test_a_file_that_is_overwritten_with_its_old_time_is_noticed():
    path = copy_to("a.webm")
    before = os.stat(path)
    version = system.status_of(path).st_ctime_ns
    time.sleep(0.05)
    with open(path, "r+b") as file:
        file.write(b"other")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert system.status_of(path).st_ctime_ns > version


def test_packets_beyond_4_gib():
    small, gap = Path("small.mp4"), 2**32 + 1000
    shutil.copy(KIT / VIDEOS["av1_hidden_frames" if IS_FREE else "h264_bpyramid"]["file"], small)
    wanted, route = frames_of(small), "moov/trak/mdia/minf/stbl/stco"
    table = small.read_bytes()[find_box(small.read_bytes(), route)]
    offsets = (np.frombuffer(table, ">u4", offset=16).astype(np.int64) + gap).astype(">u8")
    head = struct.pack(">I4s", 16 + offsets.nbytes, b"co64") + table[8:16]
    replace_box(small, route, head + offsets.tobytes())
    data = small.read_bytes()
    start = find_box(data, "mdat").start
    with open("large.mp4", "wb") as file:
        file.write(data[:start] + struct.pack(">I4sQ", 1, b"free", gap))
        file.seek(start + gap)
        file.write(data[start:])
    try:
        for options in {"scan": "quick"}, {"scan": "full"}, {}:
            with VideoReader("large.mp4", **options) as reader:
                assert np.array_equal(reader[PICKS], wanted[PICKS])
        with open("large.mp4", "rb") as file, VideoReader(file, lazy=True) as reader:
            assert np.array_equal(reader[PICKS], wanted[PICKS])
        end = os.path.getsize("large.mp4")
        with open("large.mp4", "ab") as file:
            size = file.write(COMMON.read_bytes())
        assert reads_right(ByteRange("large.mp4", end, size))
    finally:
        os.unlink("large.mp4")


def test_threads_share_a_reader():
    reader = VideoReader(COMMON, num_threads=4)
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(reader.__getitem__, range(99, -1, -1))), FRAMES[::-1])
    clips = read_clips([Clip(COMMON, range(k, k + 8)) for k in PICKS], num_threads=4)
    assert np.array_equal(clips, [FRAMES[k : k + 8] for k in PICKS])


def test_frame_numbers_have_64_bits():
    reader = VideoReader(COMMON, format=FrameFormat(size=32))
    batches = [reader.sample(), reader.sample(count=3), next(iter(reader.iter_batches(4)))]
    assert {batch.indices.dtype for batch in batches} == {np.dtype(np.int64)}


def test_spawned_workers_take_a_reader():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert np.array_equal(list(pool.map(VideoReader(COMMON).__getitem__, PICKS)), FRAMES[PICKS])


@pytest.mark.parametrize("fault", [None, "no ranges"])
def test_a_url(fault):
    with Server() as server:
        server.always = fault
        assert reads_right(server.put(COMMON))


def test_waiting_for_a_pipe():
    ours, theirs = os.pipe()
    assert not system.wait_for_input(ours, 0.02)
    threading.Timer(0.05, os.write, (theirs, b"a")).start()
    assert system.wait_for_input(ours, 30)
    assert os.read(ours, 9) == b"a"
    os.close(theirs)
    assert system.wait_for_input(ours, 30)
    assert os.read(ours, 9) == b""
    os.close(ours)


def test_a_stream_from_another_process():
    program = "import shutil, sys; shutil.copyfileobj(open(sys.argv[1], 'rb'), sys.stdout.buffer)"
    with subprocess.Popen(
        [sys.executable, "-c", program, COMMON], stdout=subprocess.PIPE
    ) as writer:
        frames = [each.data[0] for each in VideoStream(writer.stdout)]
    assert np.array_equal(frames, FRAMES)


def test_the_machine_is_measured():
    assert 1 <= system.cpu_count() <= os.cpu_count()
    assert 2**28 < system.memory_limit() < 2**46
    assert system.can_allocate(2**28)
    assert not system.can_allocate(2**60)


@contextmanager
def opened_by_another_process(path):
    """Give a function that makes it let go."""
    program = "import sys; file = open(sys.argv[1], 'rb'); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program, path], **pipes) as holder:
        holder.stdout.readline()
        yield lambda: os.write(holder.stdin.fileno(), b"\n")


def test_a_cache_entry_is_replaced_once_another_process_closes_it(monkeypatch):
    monkeypatch.setattr(system, "BUSY_PAUSES_SECONDS", [0.05] * 600)
    cache.put("key", b"old")
    with opened_by_another_process(cache.path_of("key")) as let_go:
        (timer := threading.Timer(0.2, let_go)).start()
        cache.write("key", b"new")
        timer.join()
    assert cache.get("key") == b"new"


def test_an_entry_that_stays_open_fails_no_read():
    assert reads_right(COMMON)
    (entry,) = cache.entries()
    Path(entry.path).write_bytes(b"spoiled")
    with opened_by_another_process(entry.path) as let_go:
        assert reads_right(copy_to("a.webm"))
        result = run("frames", COMMON, "--numbers", 3, "--format", "npy", "-o", "-")
        let_go()
    assert np.array_equal(np.load(io.BytesIO(result)), FRAMES[[3]])
    assert not list(cache.folder().rglob("*.tmp"))


def test_standard_output_carries_bytes_and_any_alphabet():
    assert b"\n" in FRAMES.tobytes()
    result = run("frames", COMMON, "--numbers", ":", "--format", "npy", "-o", "-")
    assert np.array_equal(np.load(io.BytesIO(result)), FRAMES)
    path = copy_to(f"{ALPHABETS}.webm")
    assert ALPHABETS in run("info", path).decode()
    assert json.loads(run("info", path, "--json"))["path"] == str(path)


def test_a_closed_pipe_ends_a_command_quietly():
    words = command("frames", COMMON, "--numbers", ":", "--format", "npy", "-o", "-")
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_commands_work_on_a_folder():
    path = copy_to(f"{ALPHABETS}/{ALPHABETS}.webm")
    run("frames", path.parent, "--numbers", 5, "-o", "stills")
    run("sheet", path.parent, "-o", "stills")
    assert sorted(os.listdir("stills")) == [
        f"{ALPHABETS}{end}" for end in ("_frames", "_sheet.png")
    ]
    run("index", path.parent, "-o", "indexes")
    assert reads_right(path, index="indexes")
    run("verify", path.parent)
    assert b"libdav1d" not in run("doctor")


@on_windows
def test_a_pattern_is_expanded():
    names = [copy_to(name).name for name in ("a[1].webm", "b.webm")]
    lines = run("info", "a[*.webm", "?.webm", "--json").splitlines()
    assert [json.loads(line)["path"] for line in lines] == names


def test_names_from_urls_stay_apart_and_inside_the_output():
    names = [
        "a:b/con.webm",
        "a_b/con.webm",
        "nul/a*b.webm",
        "nul/a|b.webm",
        "dot./..%5C..%5Cx.webm",
    ]
    with Server() as server, Server() as other:
        urls = [server.put(COMMON, name) for name in names] + [other.put(COMMON, "aux.x.webm")]
        server.files |= {name.replace("|", "%7C"): file for name, file in server.files.items()}
        run("frames", *urls, "--numbers", 0, "-o", "out")
    assert len(list(Path("out").rglob("*.png"))) == len(urls)
    assert all(system.allowed_name(path.name) == path.name for path in Path("out").rglob("*"))


@on_windows
def test_the_gpu_path_asks_for_windows_libraries():
    if Path(os.environ["SYSTEMROOT"], "System32/nvcuda.dll").exists():
        pytest.skip("this machine has NVIDIA's driver")
    assert b"cannot load nvcuda.dll" in run("doctor", "--device", "cuda:0", code=1)


@on_windows
def test_another_ffmpegs_libraries_are_left_alone():
    """These lack FFmpeg's functions, so an extension that took one would not load."""
    (folder,) = Path(sysconfig.get_path("platlib")).glob("pydecode_video.libs")
    for path in folder.glob("*.dll"):
        shutil.copy(Path(sys.base_prefix, "python3.dll"), path.name.rpartition("-")[0] + ".dll")
    program = """if 1:
        import ctypes, glob, os, sys
        assert len([ctypes.CDLL(os.path.abspath(name)) for name in glob.glob("*.dll")]) == 5
        import pydecode
        assert pydecode.VideoReader(sys.argv[1])[9].any()
    """
    subprocess.run([sys.executable, "-c", program, COMMON], check=True)
