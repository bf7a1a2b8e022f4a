"""Keeping the caller's headers from any other server that a redirect names."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any
from urllib.parse import urljoin

from pydecode.source.remote.urls import is_http

DEFAULT_PORTS = {"http": 80, "https": 443}


def server_of(url: str) -> tuple[object, ...]:
    # The client's own parser, since parsers disagree on the hosts of odd URLs.
    from urllib3.util import parse_url

    parts = parse_url(url)
    return parts.scheme, parts.host, parts.port or DEFAULT_PORTS.get(parts.scheme or "")


def is_same_server(first: str, second: str) -> bool:
    return server_of(first) == server_of(second)


async def _on_redirect(session: object, context: object, redirect: Any) -> None:
    """aiohttp sends `redirect.headers` with the next request."""
    answer, url = redirect.response.headers, str(redirect.url)
    if not is_same_server(url, urljoin(url, answer.get("Location") or answer.get("URI", ""))):
        for name in {name.lower() for name in redirect.headers} - {"range", "accept-encoding"}:
            del redirect.headers[name]


@cache
def _guard() -> Any:
    """One for all, since fsspec reuses a file system only for the same options."""
    from aiohttp import TraceConfig

    guard = TraceConfig()
    guard.on_request_redirect.append(_on_redirect)
    return guard


def with_private_headers(options: Mapping[str, Any]) -> dict[str, Any]:
    """For fsspec, whose own client serves the web address in "zip://a.mp4::https://..."."""
    guarded, keys = dict(options), [*DEFAULT_PORTS]
    if options.get("target_protocol") in keys or is_http(str(options.get("fo"))):
        keys.append("target_options")
    for key in keys:
        if own := options.get(key):
            client = dict(own.get("client_kwargs") or {})
            client["trace_configs"] = [*(client.get("trace_configs") or ()), _guard()]
            guarded[key] = {**own, "client_kwargs": client}
    return guarded
