"""What a signed URL says about the requests that it is good for. Pure."""

from __future__ import annotations

import base64
import math
import re
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

# CloudFront's own alphabet for base 64.
_ALPHABET = str.maketrans("-_~", "+=/")


class Terms(NamedTuple):
    # None if the URL does not tell.
    allows_any_range: bool | None = None
    # In seconds since 1970.
    expires: float = math.inf


def terms_of(url: str) -> Terms:
    query = {name.lower(): value for name, value in parse_qsl(urlsplit(url).query)}
    for name in ("x-amz-signedheaders", "x-goog-signedheaders"):
        if "range" in query.get(name, "").lower().split(";"):
            return Terms(False)
    try:
        policy = base64.b64decode(query.get("policy", "").translate(_ALPHABET) + "==")
    except ValueError:
        return Terms()
    if b'"Statement"' not in policy:
        return Terms()
    end = re.search(rb'"DateLessThan"\s*:\s*\{[^:}]*(?::EpochTime)?"\s*:\s*(\d{1,12})', policy)
    return Terms(b'"ByteRange"' not in policy, int(end[1]) if end else math.inf)
