"""Opening a URL with the client that its scheme needs."""

from __future__ import annotations

from typing import Any

from pydecode.errors import MediaError, open_error
from pydecode.source.base import Source
from pydecode.source.remote import urls
from pydecode.source.remote.origin import Origin
from pydecode.source.remote.versions import location_of


def open_url(url: str, options: dict[str, Any]) -> Source:
    name = urls.shown(url)
    try:
        origin = _origin_of(url, options)
        storage = origin.open()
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
        is_costly=True,
        is_public=name == url and not options,
    )


def _origin_of(url: str, options: dict[str, Any]) -> Origin:
    # The clients are imported here, since they take long to load.
    if urls.is_http(url):
        from pydecode.source.remote.http import HttpOrigin

        return HttpOrigin(url, options)
    from pydecode.source.remote.filesystem import FilesystemOrigin
    from pydecode.source.remote.hub import hub_origin

    return hub_origin(url, options) or FilesystemOrigin(url, options)


def reopen_url(url: str, options: dict[str, Any], version: str) -> Source:
    source = open_url(url, options)
    if source.version != version:
        source.storage.close()
        raise open_error(source.name, "it has changed since its reader was pickled")
    return source
