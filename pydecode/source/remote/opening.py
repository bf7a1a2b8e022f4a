"""Opening a URL with the client that its scheme needs."""

from __future__ import annotations

from typing import Any

from pydecode._ext.demuxing.storage import Storage
from pydecode.errors import MediaError, open_error
from pydecode.source.base import END_BYTES, QUICK_REMOTE_BYTES, Source
from pydecode.source.remote import urls
from pydecode.source.remote.origin import Origin
from pydecode.source.remote.versions import location_of


def open_url(url: str, options: dict[str, Any]) -> Source:
    name = urls.shown(url)
    try:
        storage, origin = _connect(url, options)
    except (OSError, MediaError, MemoryError) as error:
        raise open_error(name, error) from None
    place = location_of(url, options, origin.has_strong_stamp)
    return Source(
        name,
        storage,
        ("url", url, options, origin.stamp),
        location=f"{place} {storage.size} {origin.stamp}",
        version=origin.stamp,
        has_strong_version=origin.has_strong_stamp,
        quick_from=QUICK_REMOTE_BYTES,
        is_public=name == url and not options,
    )


def _connect(url: str, options: dict[str, Any]) -> tuple[Storage, Origin]:
    # The clients are imported here, since they take long to load.
    if urls.is_http(url):
        from pydecode.source.remote.http import HttpOrigin

        server = HttpOrigin(url, options)
        return server.open(END_BYTES), server
    from pydecode.source.remote.hub import hub_origin

    if on_hub := hub_origin(url, options):
        return on_hub.open(END_BYTES), on_hub
    from pydecode.source.remote.filesystem import FilesystemOrigin

    file = FilesystemOrigin(url, options)
    return file.open(), file


def reopen_url(url: str, options: dict[str, Any], version: str) -> Source:
    source = open_url(url, options)
    if source.version != version:
        source.storage.close()
        raise open_error(source.name, "it has changed since its reader was pickled")
    return source
