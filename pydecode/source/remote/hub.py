"""A file on the Hugging Face Hub, by its address on the web.

The Hub's file system lists a whole folder to tell a file's version, and the API has a small quota.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pydecode.source.remote.filesystem import connect
from pydecode.source.remote.filesystem_errors import plain_errors
from pydecode.source.remote.http import HttpOrigin
from pydecode.source.remote.origin import persist


def hub_origin(url: str, options: Mapping[str, Any]) -> HttpOrigin | None:
    """None for any URL but that of a file in one of the Hub's repositories."""
    if not url.startswith("hf://") or "::" in url:
        return None
    system, path = connect(url, options)
    from huggingface_hub import hf_hub_url
    from huggingface_hub.utils import build_hf_headers

    def resolve() -> Any:
        with plain_errors(url):
            return system.resolve_path(path)

    if not hasattr(found := persist(resolve), "repo_id"):
        return None
    if not found.path_in_repo:
        raise OSError("it is a folder")
    place = {"repo_type": found.repo_type, "revision": found.revision, "endpoint": system.endpoint}
    with plain_errors(url):
        address = hf_hub_url(found.repo_id, found.path_in_repo, **place)
        origin = HttpOrigin(address, {"headers": build_hf_headers(token=system.token)})
    # Its CDN may sign each redirect for one range alone.
    origin.takes_shortcuts = False
    return origin
