"""One HTTP request through `requests`, with errors and logs that name no credential."""

from __future__ import annotations

import logging
import re
import ssl
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, Self

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.utils import check_header_validity

from pydecode._base.forks import PerProcess
from pydecode.source.remote.redirects import is_same_server
from pydecode.source.remote.urls import scrub, shown

# Idle connections kept to each host, for all of the process's readers.
POOL_SIZE = 32
LOGGERS = (
    *("urllib3.connectionpool", "urllib3.connection"),
    *("httpx", "httpx2", "huggingface_hub.utils._http"),
)

_adapter = PerProcess(lambda: HTTPAdapter(pool_maxsize=POOL_SIZE))

_thread = threading.local()


def _hide_queries(record: logging.LogRecord) -> bool:
    """The clients log each request's path and query. httpx has a class of its own for URLs."""
    if getattr(_thread, "is_ours", False) and isinstance(record.args, tuple):
        record.args = tuple(
            shown(str(part)) if isinstance(part, str) or hasattr(part, "query") else part
            for part in record.args
        )
    return True


for _name in LOGGERS:
    logging.getLogger(_name).addFilter(_hide_queries)


@contextmanager
def hiding_queries() -> Iterator[None]:
    _thread.is_ours = True
    try:
        yield
    finally:
        _thread.is_ours = False


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def plain_error(error: Exception, url: str, timeout: float) -> OSError:
    """The libraries' own messages quote the URL."""
    if isinstance(error, requests.TooManyRedirects):
        return OSError("the server redirects without end")
    if isinstance(error, requests.exceptions.InvalidHeader):
        return OSError("a header is not valid")
    if isinstance(error, requests.exceptions.InvalidSchema) and "SOCKS" in str(error):
        return OSError('the proxy needs SOCKS: pip install "requests[socks]"')
    if isinstance(error, ValueError):
        return OSError("the URL, or one that it redirects to, is not valid")
    to_proxy = " to the proxy" if isinstance(error, requests.exceptions.ProxyError) else ""
    for cause in _chain(error):
        if refusal := re.match(r"Tunnel connection failed: (\d+)", str(cause)):
            return ConnectionError(f"the proxy answered {refusal[1]}")
        if isinstance(cause, ssl.SSLCertVerificationError):
            return OSError(f"the server's certificate is not trusted: {cause.verify_message}")
        if isinstance(cause, TimeoutError):
            return TimeoutError(f"the server timed out: nothing came for {timeout:g} s")
        if isinstance(cause, OSError) and cause.strerror:
            reason = scrub(str(cause.strerror), url)
            return ConnectionError(f"the connection{to_proxy} failed: {reason}")
    if isinstance(error, urllib3.exceptions.DecodeError):
        return OSError("the server's compressed answer is corrupt")
    return ConnectionError(f"the connection{to_proxy} was dropped")


@contextmanager
def _plain_errors(url: str, timeout: float) -> Iterator[None]:
    try:
        with hiding_queries():
            yield
    except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
        raise plain_error(error, url, timeout) from None


class Address(NamedTuple):
    url: str
    # For that URL's server alone. None leaves a header out.
    headers: Mapping[str, Any]

    def redirected(self, target: str) -> Address:
        return Address(target, self.headers if is_same_server(self.url, target) else {})


@dataclass
class Reply:
    status: int
    # Their names match in any case.
    headers: Mapping[str, str]
    # Returns what has arrived, as soon as anything has; nothing at the end.
    read_some: Callable[[], bytes]
    close: Callable[[], None]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Client(Protocol):
    """This module is one."""

    def get(
        self, address: Address, wanted: str | None, timeout: float, follows: bool = True
    ) -> tuple[Reply, Address]: ...


def _prepare(
    session: requests.Session, address: Address, shared: Mapping[str, str]
) -> requests.PreparedRequest:
    request = session.prepare_request(requests.Request("GET", address.url))
    # Set afterwards, or ~/.netrc would replace a login, and a cookie those that a redirect set.
    for name, value in (*address.headers.items(), *shared.items()):
        if value is None:
            request.headers.pop(name, None)
            continue
        check_header_validity((name, value))
        is_added = name.lower() == "cookie" and name in request.headers
        request.headers[name] = f"{request.headers[name]!s}; {value}" if is_added else value
    return request


def get(
    address: Address, wanted: str | None, timeout: float, follows: bool = True
) -> tuple[Reply, Address]:
    """Ask for the range `wanted`, and return once the headers are in. Close the reply.

    Also returns where the redirects led; `address` itself if there were none. They are followed
    here, since `requests` would pass the caller's headers to any server, and keep the first proxy.
    """
    # Sessions are not thread-safe; the adapter's pools are.
    session = requests.Session()
    session.headers["Accept-Encoding"] = "identity"
    session.mount("http://", _adapter.get())
    session.mount("https://", _adapter.get())
    with _plain_errors(address.url, timeout):
        for redirects in range(session.max_redirects + 1):
            request = _prepare(session, address, {"Range": f"bytes={wanted}"} if wanted else {})
            settings = session.merge_environment_settings(str(request.url), {}, True, None, None)
            response = session.send(request, allow_redirects=False, timeout=timeout, **settings)
            if response.next is None or not follows:
                if redirects and (cookie := request.headers.get("Cookie")):
                    others = {k: v for k, v in address.headers.items() if k.lower() != "cookie"}
                    address = Address(address.url, {**others, "Cookie": cookie})
                body = partial(_read_some, response, timeout)
                return Reply(response.status_code, response.headers, body, response.close), address
            address = address.redirected(str(response.next.url))
        raise requests.TooManyRedirects


def _read_some(response: requests.Response, timeout: float) -> bytes:
    with _plain_errors(response.url, timeout):
        return response.raw.read1(2**18, decode_content=True)
