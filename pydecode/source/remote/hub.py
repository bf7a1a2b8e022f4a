"""A file on the Hugging Face Hub, by its address on the web.

The Hub's file system lists a whole folder to tell a file's version, and the API has a small quota.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from requests import Session

from pydecode._base.forks import lock_for
from pydecode.source.remote import connections
from pydecode.source.remote.filesystem import connect
from pydecode.source.remote.filesystem_errors import plain_errors
from pydecode.source.remote.http import HttpOrigin
from pydecode.source.remote.origin import persist

# By endpoint and token. Each remembers which repositories exist, and fsspec would make a new one
# for every thread.
_systems: dict[tuple[str, object], Any] = {}


def hub_origin(url: str, options: Mapping[str, Any]) -> HttpOrigin | None:
    """None for any URL but that of a file in one of the Hub's repositories."""
    if not url.startswith("hf://") or "::" in url:
        return None
    own, path = connect(url, options)
    system = _systems.setdefault(key := (own.endpoint, own.token), own)

    def resolve() -> Any:
        with lock_for(key), plain_errors(url):
            return system.resolve_path(path)

    return origin_at(system, persist(resolve), options.get("timeout"))


def origin_at(system: Any, found: Any, timeout: float | None = None) -> HttpOrigin | None:
    """`found` is what the `HfFileSystem` has resolved a path to."""
    from huggingface_hub import constants, get_session
    from huggingface_hub.utils import build_hf_headers

    from pydecode.source.remote.hub_client import HubClient

    if not hasattr(found, "repo_id"):
        return None
    if not found.path_in_repo:
        raise OSError("it is a folder")
    # Not by `hf_hub_url`, which may ignore an endpoint, and so send the token to another host.
    repository = constants.REPO_TYPES_URL_PREFIXES.get(found.repo_type, "") + found.repo_id
    file = f"{quote(found.revision, safe='')}/{quote(found.path_in_repo)}"
    url = f"{system.endpoint}/{repository}/resolve/{file}"
    with plain_errors(url):
        headers = build_hf_headers(token=system.token)
        # Before version 1, the Hub's client is `requests`, as ours is.
        client = connections if isinstance(get_session(), Session) else HubClient(system.endpoint)
    timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT if timeout is None else timeout
    return HttpOrigin(url, {"headers": headers, "timeout": timeout}, client)
