"""What an HTTP server means by a refusal, and how long it asks a client to wait."""

from __future__ import annotations

import re
from collections.abc import Mapping
from http.client import responses

from pydecode.source.remote.origin import BusyError, QuotaError

# The server lacks a feature, and will still lack it later.
LASTING_SERVER_ERRORS = (501, 505)
# What a server may answer to too many requests at once.
CROWDED_STATUSES = (429, 503)


def may_pass(status: object) -> bool:
    """CDNs have 5xx statuses of their own, and RFC 9110 has an unknown one count as 500."""
    is_server_error = isinstance(status, int) and 500 <= status < 600
    return status in (408, 429) or (is_server_error and status not in LASTING_SERVER_ERRORS)


def _retry_after(headers: Mapping[str, str]) -> float:
    from urllib3 import Retry
    from urllib3.exceptions import InvalidHeader

    try:
        return Retry().parse_retry_after(headers.get("Retry-After", "0"))
    except (InvalidHeader, ValueError, OverflowError):
        return 0


def quota_error(status: object, headers: Mapping[str, str]) -> QuotaError | None:
    """`RateLimit` lists quotas, each with the requests that remain and the seconds to its reset."""
    waits = []
    for quota in headers.get("RateLimit", "").split(",") if status == 429 else ():
        fields = dict(re.findall(r";\s*([rt])\s*=\s*(\d{1,9})\b", quota))
        if "t" in fields and int(fields.get("r", 1)) == 0:
            waits.append(int(fields["t"]))
    if not waits:
        return None
    seconds = max(*waits, _retry_after(headers))
    return QuotaError(f"the server answered 429: its quota is used up for {seconds:g} s", seconds)


def refusal(status: int, headers: Mapping[str, str]) -> OSError:
    cause = f"the server answered {status} {responses.get(status, '')}".strip()
    if may_pass(status):
        busy = BusyError(cause, _retry_after(headers), status in CROWDED_STATUSES)
        return quota_error(status, headers) or busy
    if status in (404, 410):
        return FileNotFoundError(cause)
    return PermissionError(cause) if status in (401, 403) else OSError(cause)
