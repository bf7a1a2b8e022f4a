"""A file on the Hugging Face Hub, by its address on the web.

The Hub's file system lists a whole folder to tell a file's version, and the API has a small quota.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from pydecode.source.remote.filesystem import connect
from pydecode.source.remote.filesystem_errors import plain_errors
from pydecode.source.remote.http import HttpOrigin
from pydecode.source.remote.origin import persist


def hub_origin(url: str, options: Mapping[str, Any]) -> HttpOrigin | None:
    """None for any URL but that of a file in one of the Hub's repositories."""
    if not url.startswith("hf://") or "::" in url:
        return None
    system, path = connect(url, options)
    from huggingface_hub.constants import REPO_TYPES_URL_PREFIXES
    from huggingface_hub.utils import build_hf_headers

    def resolve() -> Any:
        with plain_errors(url):
            return system.resolve_path(path)

    if not hasattr(found := persist(resolve), "repo_id"):
        return None
    if not found.path_in_repo:
        raise OSError("it is a folder")
    # Not by `hf_hub_url`, which may ignore an endpoint, and so send the token to another host.
    repository = REPO_TYPES_URL_PREFIXES.get(found.repo_type, "") + found.repo_id
    file = f"{quote(found.revision, safe='')}/{quote(found.path_in_repo)}"
    with plain_errors(url):
        headers = build_hf_headers(token=system.token)
    origin = HttpOrigin(f"{system.endpoint}/{repository}/resolve/{file}", {"headers": headers})
    # Its CDN may sign each redirect for one range alone.
    origin.takes_shortcuts = False
    return origin
