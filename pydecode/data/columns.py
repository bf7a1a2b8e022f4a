"""What a list's columns mean: paths, labels, spans, and values for the sample."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from pydecode.data.spreadsheet import (
    END_COLUMN,
    KINETICS_COLUMNS,
    LABEL_COLUMNS,
    PATH_COLUMNS,
    START_COLUMN,
    Column,
    Line,
    LineError,
    Spreadsheet,
)
from pydecode.data.text_list import NAMES_VIDEO
from pydecode.source.listing import has_video_extension

# A column with one of these titles gets another key, so that it replaces nothing in the sample.
SAMPLE_KEYS = (
    *("video", "audio", "has_audio", "video_name", "video_index", "clip_index", "aug_index"),
    *("frame_indices", "frame_times", "is_repeat", "label"),
)

# Some spreadsheets write a thousand as 1.000.
WHOLE_NUMBER = re.compile(r"([-+]?[0-9]+)(?:\.(?!000$)0+)?")
WHOLE_SECONDS = re.compile(r"([0-9]+)(?:\.(?![0-9]{3}$)[0-9]*)?")
# Fractions, or several numbers.
NUMERIC = re.compile(r"[-+\[(]?\d[-+\d\s.,;eE]*[\])]?")
# Identifiers, which have leading zeros or overflow a tensor, stay text.
INTEGER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,17})")
REAL = re.compile(rf"(?:{INTEGER.pattern}(?:\.[0-9]*)?|[-+]?\.[0-9]+)(?:[eE][-+][0-9]+)?")
TIME = re.compile(r"(?:(?:(\d+):)?(\d+):(?=[0-5]?\d(?!\d)))?(\d*[.,]?\d+(?:[eE][-+]?\d+)?) ?s?")
THOUSANDS = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}")

# In seconds. A time that is None was left empty.
Times = list[float | None]
OpenSpan = tuple[float, float | None]


class Row(NamedTuple):
    line: Line
    path: str
    # A number, a class's name, None, or any other value of a typed file.
    label: Any
    span: OpenSpan | None


class VideoList(NamedTuple):
    rows: list[Row]
    # By key in the sample, a value for each row.
    others: dict[str, list[Any]]
    # Kinetics is unpacked flat or by class, and its list does not say which.
    may_be_in_class_folders: bool = False


def interpret(table: Spreadsheet) -> VideoList:
    if not table.lines:
        return VideoList([], {})
    # Each column is taken out of these once it has a meaning.
    unused = list(table.columns)
    label, path = _take(table, unused, LABEL_COLUMNS), _take(table, unused, PATH_COLUMNS)
    is_kinetics = path is None and set(KINETICS_COLUMNS) <= {column.name for column in unused}
    if is_kinetics:
        parts = [_take(table, unused, [name]) or [] for name in KINETICS_COLUMNS]
        path = list(map(_kinetics_name, table.lines, *parts))
    elif path is None:
        videos = [column for column in unused if has_video_extension(str(column.cells[0]))]
        if len(videos) != 1:
            raise LineError(table.header, 'cannot tell which column has the paths; name it "path"')
        unused.remove(videos[0])
        path = videos[0].cells
    spans = _spans(table, unused, path)
    if label is None and table.delimiter and not is_kinetics:
        label = _take_untitled_label(table, unused)
    labels = [None] * len(path) if label is None else _labels(table, label)
    rows = list(map(Row, table.lines, map(_path, table.lines, path), labels, spans))
    others = {}
    # A column without a title is a DataFrame's index.
    for column in (column for column in unused if column.name):
        key = f"{column.title}_column" if column.title in SAMPLE_KEYS else column.title
        if key in others:
            raise LineError(table.header, f"two columns are named {column.title!r}")
        others[key] = _values(column.cells, table.delimiter)
    return VideoList(rows, others, is_kinetics)


def _take(table: Spreadsheet, unused: list[Column], names: Sequence[str]) -> list[Any] | None:
    for name in names:
        if len(found := [column for column in unused if column.name == name]) > 1:
            raise LineError(table.header, f"two columns are named {name!r}")
        if found:
            unused.remove(found[0])
            return found[0].cells
    return None


def _take_untitled_label(table: Spreadsheet, unused: list[Column]) -> list[Any] | None:
    """Under a title, or a header in another language, a lone other column is as with no header."""
    index = None if table.columns[0].name else table.columns[0]  # A DataFrame's.
    filled = [column for column in unused if any(column.cells) and column is not index]
    if len(filled) != 1 or any(column.name in PATH_COLUMNS for column in table.columns):
        return None
    [column] = filled
    if column.name and not all(map(WHOLE_NUMBER.fullmatch, column.cells)):
        return None
    unused.remove(column)
    return column.cells


def _path(line: Line, path: Any) -> str:
    if path is None or path == "":
        raise LineError(line, "the path is empty")
    if not isinstance(path, str):
        raise LineError(line, f"the path must be text, not {type(path).__name__}")
    if "\n" in path:
        raise LineError(line, "its quotes do not pair up before the next video's line")
    return path


def _label(line: Line, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if "\n" in value and NAMES_VIDEO.search(value):
        raise LineError(line, "its quotes do not pair up before the next video's line")
    if whole := WHOLE_NUMBER.fullmatch(value):
        return int(whole[1])
    if NUMERIC.fullmatch(value):
        raise LineError(line, f"the label {value!r} is neither one whole number nor a name")
    return " ".join(value.split()) or None


def _labels(table: Spreadsheet, column: list[Any]) -> list[Any]:
    labels = list(map(_label, table.lines, column))
    # A DataFrame makes floats of whole numbers when some are missing.
    if all(x is None or (isinstance(x, float) and (x.is_integer() or x != x)) for x in labels):
        return [None if x is None or x != x else int(x) for x in labels]
    named = [at for at, label in enumerate(labels) if isinstance(label, str)]
    numbered = [at for at, label in enumerate(labels) if not isinstance(label, str | None)]
    if named and numbered:
        odd, usual = (places[0] for places in sorted([named, numbered], key=len))
        cause = f"labels must be all numbers or all names, and {table.lines[usual]} has"
        raise LineError(table.lines[odd], f"{cause} {labels[usual]!r}")
    return labels


def _kinetics_name(line: Line, youtube_id: Any, start: Any, end: Any) -> str:
    # Spreadsheets take an id that begins with "-" for a formula, and save "#NAME?".
    if not re.fullmatch(r"[\w-]+", str(youtube_id)):
        raise LineError(line, f"{youtube_id!r} is not a YouTube id")
    times = [WHOLE_SECONDS.fullmatch(str(time)) for time in (start, end)]
    if not (times[0] and times[1]):
        raise LineError(line, "time_start and time_end must be whole seconds")
    return f"{youtube_id}_{int(times[0][1]):06d}_{int(times[1][1]):06d}.mp4"


def _times(table: Spreadsheet, cells: list[Any]) -> Times:
    """Where semicolons separate the cells, commas mark decimals, unless points do throughout."""
    has_commas = table.delimiter == ";" and not all("." in cell for cell in cells if cell)
    mark = "," if has_commas else "."
    return [_seconds(line, value, mark) for line, value in zip(table.lines, cells, strict=True)]


def _seconds(line: Line, value: Any, decimal_mark: str) -> float | None:
    if value is None or value != value or not (text := str(value).strip()):
        return None
    if (thousands := THOUSANDS.fullmatch(text)) and thousands[1] != decimal_mark:
        cure = f"write {decimal_mark!r} before decimals, and nothing between thousands"
        raise LineError(line, f"cannot tell whether the time {text!r} has decimals; {cure}")
    if not (match := TIME.fullmatch(text)):
        raise LineError(line, f"the time {text!r} is neither seconds, as 62.5, nor as 0:01:02.5")
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
    return hours * 3600 + minutes * 60 + seconds


def _take_times(table: Spreadsheet, unused: list[Column], name: re.Pattern[str]) -> Times | None:
    units = {column: match[1] for column in unused if (match := name.fullmatch(column.name))}
    if not units:
        return None
    if len(found := [column for column, unit in units.items() if unit != "frame"]) != 1:
        titles = " and ".join(repr(column.title) for column in units)
        cause = "a span needs one start and one end column, in seconds or as clock times"
        raise LineError(table.header, f"cannot tell the span from {titles}; {cause}")
    [column] = found
    unused.remove(column)
    per_second = 1000 if units[column] == "ms" else 1
    return [time and time / per_second for time in _times(table, column.cells)]


def _spans(table: Spreadsheet, unused: list[Column], paths: list[Any]) -> list[OpenSpan | None]:
    starts, ends = _take_times(table, unused, START_COLUMN), _take_times(table, unused, END_COLUMN)
    durations = [column.cells for column in unused if column.name == "duration"]
    if starts and not ends and durations:
        lengths = _times(table, durations[0])
        ends = [n and (start or 0) + n for start, n in zip(starts, lengths, strict=True)]
    blank = [None] * len(paths)
    return list(map(_span, table.lines, paths, starts or blank, ends or blank))


def _span(line: Line, path: Any, start: float | None, end: float | None) -> OpenSpan | None:
    if start is None and end is None:
        return None
    start = start or 0.0
    if not start < (math.inf if end is None else end):
        raise LineError(line, "the span must end after it starts")
    # Kinetics' files are cut already, and named for their times in the whole video.
    is_cut = end is not None and f"_{start:06.0f}_{end:06.0f}." in str(path)
    return None if is_cut else (start, end)


def _values(column: list[Any], delimiter: str | None) -> list[Any]:
    """Of one type, with no None, so that they can be batched."""
    if delimiter:
        numbers = [cell.replace(",", ".") for cell in column] if delimiter == ";" else column
        if all(map(INTEGER.fullmatch, numbers)):
            return list(map(int, numbers))
        if any(numbers) and all(map(REAL.fullmatch, filter(None, numbers))):
            return [float(cell or "nan") for cell in numbers]
        return column
    kinds = set(map(type, column))
    if len(kinds) == 1 and kinds <= {int, bool, bytes}:
        return column
    if kinds & {int, float, bool} and kinds <= {int, float, bool, type(None)}:
        return [math.nan if value is None else float(value) for value in column]
    blank: Any = [] if list in kinds else {} if dict in kinds else ""
    return [blank if v is None else v if isinstance(v, list | dict) else str(v) for v in column]
