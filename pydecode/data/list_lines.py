"""A list file's lines and records, without its comments and empty rows."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from pydecode.errors import open_error
from pydecode.source.listing import VIDEO_EXTENSIONS, shown
from pydecode.source.opening import is_remote

EXTENSION = "(?i:" + "|".join(map(re.escape, VIDEO_EXTENSIONS)) + ")"
# An empty row, Excel's hint, or a sure comment.
FILLER = re.compile(r"""[\s,;"]*|sep=.|\s*#+(\s.*)?""")


class Line(NamedTuple):
    number: int
    text: str


class Record(NamedTuple):
    # The first, if a quoted cell holds line breaks.
    line: Line
    cells: list[str]


class LineError(Exception):
    def __init__(self, line: Line, cause: str) -> None:
        super().__init__(f"line {line.number}: {cause}: {line.text.strip():.200}")


def read_lines(file: str) -> list[Line]:
    if is_remote(file):
        raise open_error(shown(file), "a list or a folder of classes must be local")
    try:
        text = Path(file).read_text("utf-8-sig", "surrogateescape")
    except OSError as error:
        raise open_error(file, error) from None
    lines = [Line(*pair) for pair in enumerate(text.split("\n"), 1)]
    for line in lines:
        if re.search("[\0\udc80-\udcff]", line.text):
            raise ValueError(
                f"{file}, line {line.number}: this is not UTF-8 text; save it as UTF-8"
            )
    return lines


def holds_data(line: Line) -> bool:
    """A "#" with no space after it may begin a file's name, as some of HMDB51's do."""
    is_comment = line.text.startswith("#") and not re.search(EXTENSION + r"\b", line.text)
    return not is_comment and not FILLER.fullmatch(line.text)


def records(lines: list[Line], delimiter: str, full_row: int | None = None) -> Iterator[Record]:
    """With `full_row`, a line of so many cells is data even if it begins like "#dance"."""
    unread = iter(lines)
    for line in unread:
        is_full = full_row is not None and line.text.count(delimiter) + 1 >= full_row
        if holds_data(line) or (is_full and not FILLER.fullmatch(line.text)):
            texts = (each.text.rstrip(" ") + "\n" for each in chain([line], unread))
            reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True)
            try:
                yield Record(line, [cell.strip() for cell in next(reader)])
            except csv.Error as error:
                raise LineError(line, f"its quotes do not pair up ({error})") from None
