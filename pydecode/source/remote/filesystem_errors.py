"""From the exceptions of fsspec's file systems to those that an origin raises."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from pydecode.errors import Kind, kind_of_code
from pydecode.source.remote.outage import OutageError
from pydecode.source.remote.statuses import may_pass, quota_error
from pydecode.source.remote.urls import scrub

# By name, since the clients are optional: Python's, botocore's, aiohttp's, Azure's, httpx's.
CONNECTION_ERRORS = {
    *("ConnectionError", "TimeoutError", "gaierror", "HTTPClientError", "IncompleteReadError"),
    *("ClientConnectionError", "ClientPayloadError", "ServiceRequestError", "ServiceResponseError"),
    *("NetworkError", "TimeoutException", "RemoteProtocolError"),
}


def _status(error: BaseException) -> object:
    """The HTTP status, wherever botocore, aiohttp, gcsfs, Azure or the Hub keeps it."""
    if isinstance(response := getattr(error, "response", None), dict):
        return response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    holder = response if hasattr(response, "status_code") else error
    found = (getattr(holder, name, None) for name in ("status", "status_code", "code"))
    return next(filter(None, found), None)


def _outage_behind(error: BaseException) -> BaseException | None:
    """The client's own error, if that is of a server that cannot be reached or is in trouble."""
    names = {kind.__name__ for kind in type(error).__mro__}
    if names & CONNECTION_ERRORS or may_pass(_status(error)):
        return error
    # s3fs gives EIO to any answer that it has no name for, so a cause knows better.
    if error.__cause__ is not None:
        return _outage_behind(error.__cause__)
    return None if kind_of_code(getattr(error, "errno", None)) is Kind.OTHER else error


def _plain_error(error: Exception, url: str) -> OSError:
    """Each file system has exceptions of its own, which may quote the URL."""
    if isinstance(error, TimeoutError):
        return TimeoutError("the server timed out")
    # Over HTTP, fsspec reports any failure as a missing file.
    outage = _outage_behind(error)
    headers = getattr(getattr(outage, "response", outage), "headers", None)
    if outage and headers and (quota := quota_error(_status(outage), headers)):
        return quota
    text = " ".join(scrub(str(outage or error), url).split()) or type(outage or error).__name__
    if isinstance(error, ConnectionError):
        return ConnectionError(text)
    if outage:
        return OutageError(text)  # These clients have made their own attempts.
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError("there is no such file")
    return PermissionError(text) if isinstance(error, PermissionError) else OSError(text)


@contextmanager
def plain_errors(url: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise _plain_error(error, url) from None
