"""Requests through huggingface_hub's own client, with its certificates, proxies and hooks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from huggingface_hub import get_session
from huggingface_hub.errors import OfflineModeIsEnabled

from pydecode.source.remote.connections import Address, Reply, hiding_queries, plain_error
from pydecode.source.remote.redirects import is_same_server


@contextmanager
def _plain_errors(url: str, timeout: float) -> Iterator[None]:
    try:
        with hiding_queries():
            yield
    except OfflineModeIsEnabled:
        raise OSError("HF_HUB_OFFLINE forbids reading from the Hub") from None
    except MemoryError:
        raise
    except Exception as error:
        raise plain_error(error, url, timeout) from None


def _reply(response: Any, timeout: float) -> Reply:
    pieces, errors = response.iter_bytes(), partial(_plain_errors, str(response.url), timeout)

    def read_some() -> bytes:
        with errors():
            return next(pieces, b"")

    def close() -> None:
        # The connection is used again only if the client has seen the body end.
        if response.headers.get("Content-Length") == str(response.num_bytes_downloaded):
            read_some()
        response.close()

    return Reply(response.status_code, response.headers, read_some, close)


class HubClient:
    def __init__(self, endpoint: str) -> None:
        self.endpoint = endpoint

    def get(
        self, address: Address, wanted: str | None, timeout: float, follows: bool = True
    ) -> tuple[Reply, Address]:
        shared = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={wanted}"} if wanted else {})
        with _plain_errors(address.url, timeout):
            client: Any = get_session()
            for _ in range(client.max_redirects + 1):
                headers = {**address.headers, **shared}
                request = client.build_request("GET", address.url, headers=headers, timeout=timeout)
                options: dict[str, Any] = {"stream": True, "follow_redirects": False}
                if not is_same_server(self.endpoint, address.url):
                    # The client may have a login of its own.
                    request.headers.pop("Authorization", None)
                    options["auth"] = None
                response = client.send(request, **options)
                if response.next_request is not None:
                    response.read()
                if response.next_request is None or not follows:
                    return _reply(response, timeout), address
                address = address.redirected(str(response.next_request.url))
        raise OSError("the server redirects without end")
