"""How to open a source again, in this process or another, as plain data."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

# A kind's name, and then its opener's arguments. Pickles hold these, so they must stay as they are:
#   ("path", path)              ("bytes", data, name)         ("file_object", file, start)
#   ("url", url, options, version)                            ("range", recipe, offset, size)
Recipe = tuple[Any, ...]

Opener = TypeVar("Opener", bound=Callable[..., Any])

_openers: dict[str, Callable[..., Any]] = {}


def opens(kind: str) -> Callable[[Opener], Opener]:
    """Marks the function that opens the recipes of a kind."""

    def register(opener: Opener) -> Opener:
        _openers[kind] = opener
        return opener

    return register


def open_recipe(recipe: Recipe) -> Any:
    """Return the `Source`."""
    kind, *arguments = recipe
    return _openers[kind](*arguments)
