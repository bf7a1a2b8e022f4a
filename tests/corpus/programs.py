"""Run ffmpeg and ffprobe, without loading their libraries each time.

Loading takes three quarters of a run on these small files, and the tests make thousands of runs.
So each program is loaded once and then forked, by `fork_server.c`. That needs glibc and shared
FFmpeg libraries; elsewhere the programs are started in the ordinary way.
"""

import hashlib
import os
import platform
import socket
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

SOURCE = Path(__file__).resolve().with_name("fork_server.c")


def run_program(command: Sequence[str], stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    server = start_server(command[0])
    if not server:
        return subprocess.run(command, input=stdin, capture_output=True, check=False)
    request = b"".join(os.fsencode(word) + b"\0" for word in (os.getcwd(), *command))
    (output, its_output), (status, its_status) = os.pipe(), os.pipe()
    with (
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as log,
        open(output, "rb") as printed,
        open(status, "rb") as reported,
    ):
        try:
            given.write(stdin)
            given.seek(0)
            files = given.fileno(), its_output, log.fileno(), its_status
            socket.send_fds(server[0], [request], files)
        finally:
            os.close(its_output)
            os.close(its_status)
        stdout, code = printed.read(), reported.read()
        log.seek(0)
        # A program that crashes reports no status.
        return subprocess.CompletedProcess(command, code[0] if code else -1, stdout, log.read())


@cache
def start_server(program: str) -> tuple[socket.socket, subprocess.Popen[bytes]] | None:
    """The server ends when the socket is closed, and so with this process."""
    if platform.libc_ver()[0] != "glibc":
        return None
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        process = subprocess.Popen(
            [program],
            stdin=theirs,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "LD_PRELOAD": str(server_library())},
            # Some tests send Ctrl-C to their process group.
            start_new_session=True,
        )
    if ours.recv(1):
        return ours, process
    ours.close()
    process.wait()
    return None


def server_library() -> Path:
    name = hashlib.sha256(SOURCE.read_bytes()).hexdigest()[:16]
    library = SOURCE.parents[2] / "build" / "fork-server" / f"{name}.so"
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        draft = library.with_suffix(f".{os.getpid()}")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", draft, SOURCE, "-ldl"], check=True)
        draft.replace(library)
    return library
