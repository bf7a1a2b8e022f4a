"""All that differs between operating systems. No other Python module asks which this is."""

from __future__ import annotations

import errno
import functools
import math
import mmap
import os
import re
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

IS_WINDOWS = sys.platform == "win32"
# Whether `SharedMemory` works.
HAS_SHARED_MEMORY = sys.platform == "linux"

# Windows neither replaces nor deletes a file that is open. Readers and virus scanners soon let go.
BUSY_PAUSES_SECONDS = (0.001, 0.004, 0.015, 0.06, 0.12, 0.3) if IS_WINDOWS else ()
PIPE_POLL_SECONDS = 0.001

_FORBIDDEN_ON_WINDOWS = re.compile(r'[\x00-\x1f"*/:<>?\\|]|[. ]\Z')
_WINDOWS_DEVICE = re.compile(r"(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[\d¹²³]) *(\.|\Z)", re.I)

if sys.platform == "win32":
    import ctypes
    import glob
    import msvcrt
    from ctypes import wintypes

    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel.ReOpenFile.restype = wintypes.HANDLE
    _GENERIC_READ, _SHARE_ALL = 1 << 31, 7
    # From 1601 to 1970, in ticks of 100 ns.
    _EPOCH_TICKS = 116_444_736 * 10**9

    def _handle(descriptor: int) -> wintypes.HANDLE:
        return wintypes.HANDLE(msvcrt.get_osfhandle(descriptor))

    def _last_error() -> OSError:
        return ctypes.WinError(ctypes.get_last_error())

    def at_fork(**callbacks: Callable[[], None]) -> None:
        """Windows has no forks."""

    def physical_memory() -> int:
        # MEMORYSTATUSEX begins with its own size, and the second of its words is the total.
        status = (ctypes.c_uint64 * 8)(64)
        _kernel.GlobalMemoryStatusEx(status)
        return status[1]

    def allowed_cpus() -> int:
        own, all_in_group = ctypes.c_size_t(), ctypes.c_size_t()
        this_process = wintypes.HANDLE(-1)
        _kernel.GetProcessAffinityMask(this_process, ctypes.byref(own), ctypes.byref(all_in_group))
        # A mask covers one group of at most 64 CPUs.
        is_confined = own.value != all_in_group.value
        return own.value.bit_count() if is_confined else os.cpu_count() or 1

    def open_for_reading(path: str | os.PathLike[str]) -> int:
        return os.open(path, os.O_RDONLY | os.O_BINARY)

    def read_at(descriptor: int, count: int, offset: int) -> bytes:
        # Every read moves the position here, so the file is opened again.
        own = _kernel.ReOpenFile(_handle(descriptor), wintypes.DWORD(_GENERIC_READ), _SHARE_ALL, 0)
        if own == wintypes.HANDLE(-1).value:
            raise _last_error()
        with open(msvcrt.open_osfhandle(own, os.O_RDONLY | os.O_NOINHERIT), "rb", 0) as file:
            file.seek(offset)
            return file.read(count)

    def status_of(file: int | str | os.PathLike[str]) -> os.stat_result:
        if not isinstance(file, int):
            with open(file, "rb", 0) as opened:
                return status_of(opened.fileno())
        status = os.fstat(file)
        # Python gives the time of creation. FILE_BASIC_INFO has that of the last change, which
        # is 0 where the file system keeps none.
        times = (ctypes.c_int64 * 5)()
        _kernel.GetFileInformationByHandleEx(_handle(file), 0, times, ctypes.sizeof(times))
        changed = (times[3] - _EPOCH_TICKS) * 100 if times[3] else status.st_mtime_ns
        fields = {name: getattr(status, name) for name in ("st_mtime", "st_mtime_ns")}
        return os.stat_result(status, fields | {"st_ctime": changed / 1e9, "st_ctime_ns": changed})

    def wait_for_input(descriptor: int, seconds: float) -> bool:
        end, count = time.monotonic() + seconds, wintypes.DWORD()
        # It fails for a pipe that has ended, and for what is no pipe.
        while _kernel.PeekNamedPipe(_handle(descriptor), None, 0, None, ctypes.byref(count), None):
            if count.value or time.monotonic() >= end:
                return bool(count.value)
            time.sleep(PIPE_POLL_SECONDS)
        return True

    def command_arguments() -> list[str]:
        words = []
        for word in sys.argv[1:]:
            is_pattern = "://" not in word and ("*" in word or "?" in word)
            names = sorted(glob.glob(word.replace("[", "[[]"))) if is_pattern else []
            words += names or [word]
        return words

else:
    import fcntl
    import select

    at_fork = os.register_at_fork

    def physical_memory() -> int:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")

    def allowed_cpus() -> int:
        return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1

    def open_for_reading(path: str | os.PathLike[str]) -> int:
        """Return a descriptor. A named pipe does not wait for a writer."""
        return os.open(path, os.O_RDONLY | os.O_NONBLOCK)

    def read_at(descriptor: int, count: int, offset: int) -> bytes:
        """It leaves the file's position alone, and may read less."""
        return os.pread(descriptor, count, offset)

    def status_of(file: int | str | os.PathLike[str]) -> os.stat_result:
        """Its `st_ctime` is the time of the last change, which no program can put back."""
        return os.stat(file)

    def wait_for_input(descriptor: int, seconds: float) -> bool:
        """Return whether a read of a pipe would return at once, with bytes or with its end."""
        poll = select.poll()
        poll.register(descriptor, select.POLLIN)
        return bool(poll.poll(1000 * seconds))

    def command_arguments() -> list[str]:
        """With patterns such as *.mp4 expanded, which only Windows leaves to the program."""
        return sys.argv[1:]


def _cgroup_numbers(*names: str) -> list[int]:
    """Read this container's limits. The list is empty where there is none."""
    if sys.platform != "linux":
        return []
    try:
        texts = [Path("/sys/fs/cgroup", name).read_text() for name in names]
        numbers = [int(word) for text in texts for word in text.split()]
    except (OSError, ValueError):
        return []
    return numbers if min(numbers, default=0) > 0 else []


@functools.cache
def memory_limit() -> int:
    limits = _cgroup_numbers("memory.max") or _cgroup_numbers("memory/memory.limit_in_bytes")
    return min([physical_memory(), *limits])


@functools.cache
def _cpu_quota() -> int:
    limits = _cgroup_numbers("cpu.max") or _cgroup_numbers(
        "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"
    )
    return math.ceil(limits[0] / limits[1]) if len(limits) == 2 else sys.maxsize


def cpu_count() -> int:
    """How many CPUs this process may use."""
    return min(allowed_cpus(), _cpu_quota())


def can_allocate(size: int) -> bool:
    try:
        # Untouched, so it costs nothing.
        mmap.mmap(-1, size, access=mmap.ACCESS_COPY).close()
    except OSError:
        return False
    return True


def once_closed(change: Callable[[], object]) -> None:
    """Replace or delete a file, waiting briefly if the system refuses because it is open."""
    for seconds in BUSY_PAUSES_SECONDS:
        try:
            change()
            return
        except PermissionError:
            time.sleep(seconds)
    change()


def url_path(host: str, path: str) -> str:
    """The file that these parts of a file: URL name."""
    if not IS_WINDOWS:
        return unquote(path)
    server = "" if host in ("", "localhost") else f"//{host}"
    return re.sub("^/+(?=[A-Za-z]:)", "", unquote(server + path)).replace("/", "\\")


def allowed_name(name: str) -> str:
    """The name, with an underscore for whatever this system forbids in a file's."""
    if not IS_WINDOWS:
        return name
    return "_" * bool(_WINDOWS_DEVICE.match(name)) + _FORBIDDEN_ON_WINDOWS.sub("_", name)


def output_encoding() -> str | None:
    """For standard output, or None to keep Python's. A Windows code page lacks most alphabets."""
    return "utf-8" if IS_WINDOWS else None


def is_closed_pipe(error: BaseException) -> bool:
    """Whether a write failed because the reader has gone."""
    is_vague = isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename
    return isinstance(error, BrokenPipeError) or (IS_WINDOWS and is_vague)


if sys.platform == "linux":

    class SharedMemory:
        """Memory that can be lent to other processes, and tells when they have all let go."""

        def __init__(self, size: int) -> None:
            self.file = open(os.memfd_create("pydecode"), "r+b", 0)  # noqa: SIM115
            weakref.finalize(self, self.file.close)
            # A shortage is then an error here, and not a signal later.
            os.posix_fallocate(self.file.fileno(), 0, size)
            self.bytes = mmap.mmap(self.file.fileno(), size, mmap.MAP_SHARED | mmap.MAP_POPULATE)

        def is_lent(self) -> bool:
            try:
                fcntl.flock(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
            fcntl.flock(self.file, fcntl.LOCK_UN)
            return False

        @contextmanager
        def lend(self) -> Iterator[int]:
            """Give a descriptor. The loan lasts until every process has closed its copies."""
            with open(f"/proc/self/fd/{self.file.fileno()}", "r+b", 0) as file:
                fcntl.flock(file, fcntl.LOCK_SH)
                if not self.is_lent():
                    raise OSError("this system's locks cannot tell whether the buffer is in use")
                yield file.fileno()
