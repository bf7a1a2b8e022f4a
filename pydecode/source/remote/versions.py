"""Which version of which file a URL gave, as far as its server tells."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from pydecode.source.base import concealed
from pydecode.source.remote import urls

# What file systems call a file's version, the most telling first. Many files may share one time.
# Google's "etag" changes with an object's metadata too, and its "generation" does not.
TAG_KEYS = ("generation", "ETag", "etag", "blob_id", "CRC")
TIME_KEYS = ("mtime", "LastModified", "last_modified", "Last-Modified", "updated", "modify")

# The parameters that sign a URL: those of S3, Google, Alibaba, CloudFront, Akamai and Azure.
_SIGNING = re.compile(
    r"(?<=[?&])(?:x-(?:amz|goog|oss)-[\w-]+|\w*(?:signature|token|accesskeyid|accessid)_*|expires?"
    r"|policy|key-pair-id|hdnts|hmac|sig|s[eiprstv]|srt|spr|sip|sk(?:oid|tid|[estv]))"
    r"=[^&]*?(?:&|(?=::)|\Z)",
    re.IGNORECASE,
)
_PASSWORD_OPTION = re.compile("pass|secret", re.IGNORECASE)


def version_in(info: Mapping[str, Any]) -> tuple[str, bool]:
    """From a file system's `info`: the version, and whether that is a strong validator."""
    for key in (*TAG_KEYS, *TIME_KEYS, "created"):
        if version := str(info.get(key) or ""):
            return version, key in TAG_KEYS and not version.startswith("W/")
    return "", False


def location_of(url: str, options: Mapping[str, Any], is_strong: bool) -> str:
    """For the index cache. `is_strong` says whether the server gave a strong validator.

    Only such a validator shows that a URL with a new signature or login gives the same file. It
    says nothing about other parameters: many servers make it from a time and a size.
    """
    if is_strong:
        request = concealed(_SIGNING.sub("", urls.without_users(url)))
    else:
        # Even a hash of a password would let it be guessed.
        named = sorted(item for item in options.items() if not _PASSWORD_OPTION.search(item[0]))
        request = concealed(urls.without_users(url), urls.user_names(url), named)
    return f"{urls.shown(url)} {request}"
