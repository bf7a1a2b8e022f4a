"""Numbering classes by their names, of which macOS and a keyboard give different forms."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterable

from pydecode.data.skips import logger


def composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _letters(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


class Classes:
    """Finds a name in either Unicode form. `numbers` keeps the spellings that it was given."""

    def __init__(self, classes: Iterable[str]) -> None:
        if isinstance(classes, str | os.PathLike):
            raise TypeError(f"classes must be the classes' names, not {classes!r}")
        if not isinstance(classes, dict):
            classes = {name: number for number, name in enumerate(classes)}
        self.numbers: dict[str, int] = dict(classes)
        self._by_form = {composed(str(name)): number for name, number in self.numbers.items()}

    def find(self, name: str) -> int | None:
        return self.numbers.get(name, self._by_form.get(composed(name)))


def classes_among(source: object, names: Iterable[str]) -> Classes:
    """Number the names in sorted order, and warn of those that look alike."""
    by_form: dict[str, str] = {}
    by_letters: dict[str, str] = {}
    for name in sorted(set(names), key=lambda name: (name != composed(name), name)):
        if (first := by_form.setdefault(composed(name), name)) != name:
            logger.warning("%s: %a and %a are one class in two Unicode forms", source, first, name)
        elif (first := by_letters.setdefault(_letters(name), name)) != name:
            logger.warning("%s: %r and %r are two classes, but look alike", source, first, name)
    return Classes(sorted(by_form.values()))
