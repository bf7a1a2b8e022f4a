"""Opening a URL with the client that its scheme needs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from pydecode._ext.demuxing.storage import Storage
from pydecode.errors import MediaError, open_error
from pydecode.source.base import Source
from pydecode.source.remote import urls
from pydecode.source.remote.background import interruptibly
from pydecode.source.remote.origin import Origin
from pydecode.source.remote.versions import location_of


def open_origin(name: str, make: Callable[[], Origin]) -> tuple[Origin, Storage]:
    """It blocks on the network."""
    try:
        origin = make()
        return origin, origin.open()
    except (OSError, MediaError, MemoryError) as error:
        raise open_error(name, error) from None


def open_url(url: str, options: dict[str, Any], pickled_version: str | None = None) -> Source:
    name = urls.shown(url)
    origin, storage = interruptibly(partial(open_origin, name, partial(_origin_of, url, options)))
    if pickled_version not in (None, origin.stamp, *origin.other_stamps):
        storage.close()
        raise open_error(name, "it has changed since its reader was pickled")
    location = f"{location_of(url, options, origin.has_strong_stamp)} {storage.size} {origin.stamp}"
    return Source(
        name,
        storage,
        ("url", url, options, origin.stamp),
        location=location,
        version=origin.stamp,
        has_strong_version=origin.has_strong_stamp,
        validator=origin.validator(location),
        is_costly=True,
        is_metered=origin.is_metered,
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
