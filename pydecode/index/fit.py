"""Whether an index fits a source: by a server's validator, or else by a digest and headers."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Protocol

from pydecode.index.file_format import Checksum, Identity
from pydecode.index.header_checksums import headers_match
from pydecode.source.opening import Source

# A quick index goes without a digest where the requests for one would count against a quota.
NO_DIGEST = bytes(16)
MAX_REMEMBERED = 2**16

# What this process has measured of the files that have a validator.
_digests: dict[Hashable, bytes] = {}
_header_verdicts: dict[Hashable, bool] = {}


class Described(Protocol):
    identity: Identity
    headers: tuple[Checksum, ...]
    # That of the source which it was made from.
    validator: str


def _make_room() -> None:
    if len(_digests) + len(_header_verdicts) >= MAX_REMEMBERED:
        _digests.clear()
        _header_verdicts.clear()


def identity_of(source: Source) -> Identity:
    if (digest := _digests.get(source.validator)) is None:
        digest = source.digest()
        if source.validator:
            _make_room()
            _digests[source.validator] = digest
    return Identity(source.storage.size, digest)


def has_headers(source: Source, headers: tuple[Checksum, ...]) -> bool:
    key = source.validator, hash(headers)
    if (verdict := _header_verdicts.get(key)) is None:
        verdict = headers_match(source, headers)
        if source.validator:
            _make_room()
            _header_verdicts[key] = verdict
    return verdict


def is_validated(source: Source, index: Described) -> bool:
    return bool(source.validator) and index.validator == source.validator


def fits(source: Source, index: Described) -> bool:
    return is_validated(source, index) or (
        index.identity == identity_of(source) and has_headers(source, index.headers)
    )
