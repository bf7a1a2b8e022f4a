"""One HTTP request through `requests`, with errors and logs that name no credential."""

from __future__ import annotations

import logging
import re
import ssl
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import requests
import urllib3
from requests.adapters import HTTPAdapter

from pydecode._base.forks import PerProcess
from pydecode.source.remote.urls import scrub, shown

# Idle connections kept to each host, for all of the process's readers.
POOL_SIZE = 32

_adapter = PerProcess(lambda: HTTPAdapter(pool_maxsize=POOL_SIZE))

_thread = threading.local()


def _hide_queries(record: logging.LogRecord) -> bool:
    """urllib3 logs each request's path and query."""
    if getattr(_thread, "is_ours", False) and isinstance(record.args, tuple):
        record.args = tuple(shown(part) if isinstance(part, str) else part for part in record.args)
    return True


for _name in ("urllib3.connectionpool", "urllib3.connection"):
    logging.getLogger(_name).addFilter(_hide_queries)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _plain_error(error: Exception, url: str, timeout: float) -> OSError:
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
    _thread.is_ours = True
    try:
        yield
    except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
        raise _plain_error(error, url, timeout) from None
    finally:
        _thread.is_ours = False


class _Session(requests.Session):
    """Sends the caller's own login for as long as redirects stay on its server.

    At each redirect, `requests` would drop its cookies, and let ~/.netrc replace its Authorization.
    """

    def __init__(self, headers: Mapping[str, str]) -> None:
        super().__init__()
        given = {name.lower(): value for name, value in headers.items() if value is not None}
        self.login = {name: given[name] for name in ("authorization", "cookie") if name in given}
        if "authorization" in self.login:
            self.auth = lambda request: request  # Otherwise ~/.netrc would win.

    def rebuild_auth(
        self, prepared_request: requests.PreparedRequest, response: requests.Response
    ) -> None:
        super().rebuild_auth(prepared_request, response)
        if self.should_strip_auth(str(response.request.url), str(prepared_request.url)):
            self.login = {}
        headers = prepared_request.headers
        for name, value in self.login.items():
            # A redirect may set cookies of its own.
            is_shared = name == "cookie" and name in headers
            headers[name.title()] = f"{headers[name]!s}; {value}" if is_shared else value


def get(url: str, headers: Mapping[str, str], timeout: float) -> requests.Response:
    """Follow redirects, and return once the headers are in. Close the result."""
    # Sessions are not thread-safe; the adapter's pools are.
    session = _Session(headers)
    session.mount("http://", _adapter.get())
    session.mount("https://", _adapter.get())
    with _plain_errors(url, timeout):
        return session.get(url, headers=headers, timeout=timeout, stream=True)


def read_some(response: requests.Response, timeout: float) -> bytes:
    """Return what has arrived, as soon as anything has; nothing at the end."""
    with _plain_errors(response.url, timeout):
        return response.raw.read1(2**18, decode_content=True)
