"""A list of videos as columns, whatever its file's format."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

# Titles, as `column_name` gives them. Of several that a list has, the earliest here is taken.
PATH_COLUMNS = (
    *("videopath", "filepath", "path", "filename", "file", "video", "videoname", "clip"),
    *("videofile", "videourl", "url"),
)
LABEL_COLUMNS = (
    *("label", "labelid", "classid", "class", "category", "target", "action"),
    *("labels", "labelname", "classname"),
)
KINETICS_COLUMNS = ("youtubeid", "timestart", "timeend")
# Such as start, time_start, "Start (s)" and stop_timestamp.
_TIME = "(?:time|clip|segment|t)?(?:{})(?:time|timestamp)?(s|secs?|seconds?|ms|frame)?"
START_COLUMN, END_COLUMN = (re.compile(_TIME.format(word)) for word in ("start|begin", "end|stop"))


class Line(NamedTuple):
    number: int
    text: str = ""
    unit: str = "line"

    def __str__(self) -> str:
        return f"{self.unit} {self.number}"


class LineError(Exception):
    def __init__(self, line: Line, cause: str) -> None:
        text = line.text.strip()
        super().__init__(f"{line}: {cause}: {text:.200}" if text else f"{line}: {cause}")


@dataclass(eq=False)
class Column:
    title: str
    cells: list[Any]

    @property
    def name(self) -> str:
        return column_name(self.title)


class Spreadsheet(NamedTuple):
    header: Line
    # Where each row is.
    lines: list[Line]
    columns: list[Column]
    # In a text file, whose values have no types.
    delimiter: str | None = None


def column_name(title: str) -> str:
    """In lower case, without punctuation."""
    return re.sub(r"[\W_]", "", title.lower())


def is_known_column(name: str) -> bool:
    is_time = START_COLUMN.fullmatch(name) or END_COLUMN.fullmatch(name)
    return bool(is_time) or name in (*PATH_COLUMNS, *LABEL_COLUMNS, *KINETICS_COLUMNS)
