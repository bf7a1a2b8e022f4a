"""Telling URLs from paths, and keeping their credentials out of what is shown."""

from __future__ import annotations

import re
from urllib.parse import quote, unquote

# fsspec chains file systems with "::", as in "simplecache::s3://bucket/key".
_URL = re.compile(r"(?:[a-z][\w+.-]+::)*[a-z][\w+.-]+://", re.IGNORECASE | re.ASCII)
# The second form is a password with an unescaped "/", "?" or "#", which no port number has.
_USER = re.compile(r"(?<=://)(?:[^/?#]*|[^/?#:\[]*:(?!:|\d*[/?#])[^@]*)@")
_QUERY = re.compile(r"[?#].*?(?=::[a-z][\w+.-]+://|\Z)", re.DOTALL)
# Only the web has fragments. Elsewhere "#" is a part of names, as of some in HMDB51.
_QUERY_ALONE = re.compile(_QUERY.pattern.replace("[?#]", r"\?"), re.DOTALL)
_WEB = re.compile(r"https?://[^\s'\"]+", re.IGNORECASE)


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


def is_http(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def split_chain(url: str) -> tuple[str, str]:
    """Cut after the file's own path: what follows, as in "::set.zip", names what holds the file.

    A cache, as in "simplecache::s3://bucket/key", comes before that path and has none of its own.
    """
    at = -1 if is_http(url) else url.find("::", url.index("://"))
    return (url, "") if at < 0 else (url[:at], url[at:])


def split_user(url: str) -> tuple[str, str]:
    """Return the URL without its "user:password", and that."""
    match = _USER.match(url, url.index("://") + 3)
    return (url.replace(match[0], "", 1), match[0][:-1]) if match else (url, "")


def without_users(url: str) -> str:
    return _USER.sub("", url)


def user_names(url: str) -> list[str]:
    return [user[:-1].partition(":")[0] for user in _USER.findall(url)]


def _query_pattern(url: str) -> re.Pattern[str]:
    return _QUERY if _WEB.search(url) else _QUERY_ALONE


def shown(url: str) -> str:
    """Leave out user, password and query: any parameter may be a signature or a token."""
    return _query_pattern(url).sub("?...", without_users(url))


def scrub(text: str, url: str) -> str:
    """Remove from a library's message whatever `shown` leaves out of the URL."""
    users = [user[:-1] for user in _USER.findall(url)]
    queries = [query[1:] for query in _query_pattern(url).findall(without_users(url))]
    # A library may quote any part alone. Very short parts would match ordinary words.
    parts = [part for whole in users + queries for part in re.split("[:/&=]", whole)]
    secrets = {*users, *queries, *(part for part in parts if len(part) > 3)}
    secrets |= {spell(secret) for secret in secrets for spell in (quote, unquote)}
    for secret in sorted(secrets - {""}, key=len, reverse=True):
        text = text.replace(secret, "...")
    # An endpoint, or where a redirect led, has credentials of its own.
    return _WEB.sub(lambda match: shown(match[0]), text)
