"""A file on any of fsspec's file systems."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from pydecode._base.forks import PerProcess, lock_for
from pydecode.source.base import END_BYTES
from pydecode.source.remote.background import interruptibly
from pydecode.source.remote.filesystem_errors import plain_errors
from pydecode.source.remote.origin import CHANGED, Origin, persist
from pydecode.source.remote.outage import OutageError
from pydecode.source.remote.redirects import with_private_headers
from pydecode.source.remote.storage import RemoteStorage
from pydecode.source.remote.versions import version_in

# A file system's own timeouts multiply with its retries, to many minutes. So a request gets this
# long, and the time that its bytes take on a slow link.
DEADLINE_SECONDS = 30.0
SLOW_BYTES_PER_SECOND = 16384

# A reader that waits this long for a file system that others are using makes one of its own.
PATIENCE_SECONDS = 0.25


def connect(url: str, options: Mapping[str, Any]) -> tuple[Any, str]:
    """Return the file system, and the URL's path in it."""
    try:
        from fsspec.core import url_to_fs
    except ImportError:
        raise OSError(
            "such a URL needs fsspec and its driver: pip install fsspec, and s3fs for s3://"
            " or gcsfs for gs://"
        ) from None
    with plain_errors(url):
        return url_to_fs(url, **with_private_headers(options))


def _is_folder(system: Any, path: str) -> bool:
    try:
        return bool(system.info(path)["type"] == "directory")
    except FileNotFoundError:
        return False


def _walk(system: Any, folder: str) -> Iterator[str]:
    for entry in system.ls(folder, detail=True):
        if entry["type"] != "directory":
            yield entry["name"]
        elif entry["name"].rstrip("/") != folder.rstrip("/"):
            yield from _walk(system, entry["name"])


def list_folder(url: str, options: Mapping[str, Any]) -> list[str] | None:
    """The paths below a folder, relative to it; None if the URL names no folder."""
    return interruptibly(partial(_list_folder, url, options))


def _list_folder(url: str, options: Mapping[str, Any]) -> list[str] | None:
    system, path = connect(url, options)
    from fsspec import AbstractFileSystem

    with plain_errors(url):
        if type(system).async_impl or type(system).find is not AbstractFileSystem.find:
            if not system.isdir(path):
                return None
            files = system.find(path)
        else:
            # The inherited `isdir` and `find` take any failure to mean that nothing is there.
            if not _is_folder(system, path):
                return None
            files = list(_walk(system, path))
    return [found.removeprefix(path).lstrip("/") for found in files]


class _Link:
    """A process's hold on the file.

    fsspec shares its file systems between readers, and only the asynchronous are thread-safe.
    """

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self.url, self.options = url, options
        self.system, self.path = connect(url, options)
        self.file: Any = None
        self.is_closed = False
        # A cache's instance answers for the file system behind it. But it is not thread-safe: a
        # second read would find the copy that the first is still writing.
        self.is_async: bool = type(self.system).async_impl
        # A chain shares the file system at its end with every chain that leads to that server.
        self.is_chain = "::" in url
        end = url.rpartition("::")[2]
        self.lock = lock_for(urlsplit(end).netloc or end if self.is_chain else url)
        self.system_lock = lock_for(id(self.system))

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if self.is_async:
            yield
            return
        try:
            with self.lock:
                while not self.system_lock.acquire(True, -1 if self.is_chain else PATIENCE_SECONDS):
                    own = {**self.options, "skip_instance_cache": True}
                    self.system, self.file = connect(self.url, own)[0], None
                    self.system_lock = threading.Lock()
                try:
                    yield
                finally:
                    self.system_lock.release()
        finally:
            if self.is_closed:
                self.close()

    def close(self) -> None:
        """A read that is under way has the file, and comes here when it ends."""
        self.is_closed = True
        # Left to the collector, it would be closed without the lock in any case.
        locked = self.file is not None and self.system_lock.acquire(timeout=PATIENCE_SECONDS)
        file, self.file = self.file, None
        try:
            with suppress(Exception):
                if file is not None:
                    file.close()
        finally:
            if locked:
                self.system_lock.release()

    def _ask_for_info(self) -> Mapping[str, Any]:
        if not self.is_async:
            return self.system.info(self.path)
        # gcsfs's `info` also lists the bucket, in case the path is a folder's.
        if "gcs" in self.system.protocol:
            bucket, key, generation = self.system.split_path(self.path)
            options = {"generation": generation, "json_out": True, "timeout": DEADLINE_SECONDS}
            if key and not key.endswith("/"):
                with suppress(FileNotFoundError):
                    return self.system.call("GET", "b/{}/o/{}", bucket, key, **options)
        return self.system.info(self.path, timeout=DEADLINE_SECONDS)

    def info(self) -> Mapping[str, Any]:
        """What the server says of the file now. It has a size."""
        with self._turn(), plain_errors(self.url):
            self.system.invalidate_cache(self.path)
            info = self._ask_for_info()
        if info.get("type") == "directory":
            raise OSError("it is a folder")
        if info.get("size") is None:
            raise OSError("its file system does not tell its size")
        return info

    def _open(self, size: int) -> Any:
        from fsspec.implementations.cached import CachingFileSystem

        if not isinstance(self.system, CachingFileSystem):
            # Without "none", each read would fetch megabytes.
            return self.system.open(self.path, "rb", cache_type="none")
        file = self.system.open(self.path, "rb")
        # A cache of whole files trusts any copy that it finds, and tells the original's size.
        if file.seek(0, os.SEEK_END) != size:
            file.close()
            raise OSError("its cached copy has another size: it is unfinished or outdated")
        return file

    def read(self, start: int, stop: int, size: int) -> bytes:
        with self._turn(), plain_errors(self.url):
            if self.is_async:
                seconds = DEADLINE_SECONDS + (stop - start) / SLOW_BYTES_PER_SECOND
                return bytes(
                    self.system.cat_file(self.path, start=start, end=stop, timeout=seconds)
                )
            # A file that fails is not used again.
            file, self.file = self.file, None
            if file is None:
                file = self._open(size)
            file.seek(start)
            data, self.file = file.read(stop - start), file
            return bytes(data)


class FilesystemOrigin(Origin):
    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self.link = PerProcess(partial(_Link, url, options))

    def close(self) -> None:
        if link := self.link.peek():
            link.close()

    def open(self) -> RemoteStorage:
        info = persist(lambda: self.link.get().info())
        self.size, (self.stamp, self.has_strong_stamp) = int(info["size"]), version_in(info)
        self.other_stamps = (str(info["etag"]),) if "etag" in info else ()
        # A cache in a chain may hold other bytes than those that the stamp names.
        if self.has_strong_stamp and self.size and not self.link.get().is_chain:
            self.head = persist(lambda: b"".join(self.pieces(0, min(END_BYTES, self.size))))
        return RemoteStorage(self)

    def pieces(self, start: int, stop: int) -> Iterator[bytes]:
        link = self.link.get()
        try:
            data = link.read(start, stop, self.size)
        except (ConnectionError, TimeoutError, OutageError):
            raise
        except OSError:
            self._check_version(link)  # A file that has shrunk refuses the range.
            raise
        # fsspec has no conditional read, but bytes read before a look at the version are of it.
        self._check_version(link)
        if len(data) > stop - start:
            raise OSError("its file system ignores ranges")
        yield data

    def _check_version(self, link: _Link) -> None:
        info = link.info()
        if (int(info["size"]), version_in(info)[0]) != (self.size, self.stamp):
            raise OSError(CHANGED)
