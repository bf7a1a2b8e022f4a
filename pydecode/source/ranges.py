"""A range of another source's bytes."""

from __future__ import annotations

from dataclasses import replace

from pydecode._ext.demuxing.storage import PartStorage
from pydecode.errors import open_error
from pydecode.source.base import Recipe, Source, concealed
from pydecode.source.kinds import part_name
from pydecode.source.memory import open_bytes


def narrow(whole: Source, offset: int, size: int, name: str, recipe: Recipe) -> Source:
    """The part has a place of its own in the cache, and a checksum of its own bytes alone."""
    content = whole.content
    return replace(
        whole,
        name=name,
        storage=PartStorage(whole.storage, offset, size, True),
        recipe=recipe,
        location=whole.location and part_name(whole.location, offset, size),
        # For a source without a location, the offset counts only here.
        version=f"{whole.version} at {offset} " if offset else whole.version,
        validator=whole.validator and concealed(whole.validator, offset, size),
        content=(lambda: content()[offset : offset + size]) if content else None,
    )


def cut(whole: Source, offset: int, size: int) -> Source:
    name, total = part_name(whole.name, offset, size), whole.storage.size
    if offset + size > total:
        whole.storage.close()
        raise open_error(name, f"the range ends beyond the file, which has {total:,} bytes")
    if whole.is_in_memory:
        # A copy, so that neither the reader nor its pickle holds the whole shard.
        return open_bytes(whole.storage.read(offset, size), None)
    return narrow(whole, offset, size, name, ("range", whole.recipe, offset, size))
