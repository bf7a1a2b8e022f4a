"""Reading a text file that lists videos, however it was saved, without guessing."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydecode.data.list_lines import (
    EXTENSION,
    Line,
    LineError,
    Record,
    holds_data,
    read_lines,
    records,
)
from pydecode.data.skips import logger
from pydecode.source.listing import has_video_extension

DELIMITERS = "\t;,"
# Column names, in lower case without punctuation. Of several, the earliest here is taken.
PATH_COLUMNS = ("videopath", "filepath", "path", "filename", "file", "video", "videoname", "clip")
LABEL_COLUMNS = ("label", "labelid", "classid", "class", "category", "target", "action")
KINETICS_COLUMNS = ("youtubeid", "timestart", "timeend")
MAX_TITLE_LINES = 5

# Some spreadsheets write a thousand as 1.000.
WHOLE_NUMBER = re.compile(r"([-+]?[0-9]+)(?:\.(?!000$)0+)?")
SECONDS = re.compile(r"([0-9]+)(?:\.(?![0-9]{3}$)[0-9]*)?")
# Fractions, or several numbers.
NUMERIC = re.compile(r"[-+\[(]?\d[-+\d\s.,;eE]*[\])]?")
QUOTED_PATH = re.compile(r"""(["'])(.+?)\1(?:\s+(.+))?""")
VIDEO_PATH = re.compile(rf"(.+{EXTENSION})(?:\s+(.+))?")
OTHER_PATH = re.compile(rf"(.+?)\s+({WHOLE_NUMBER.pattern})")


class Row(NamedTuple):
    line: Line
    path: str
    # A number, a class's name, or None.
    label: int | str | None
    # Kinetics is unpacked flat or by class, and its list does not say which.
    may_be_in_class_folder: bool = False


def read_rows(file: str, trusts_hashes: bool = False) -> list[Row]:
    """`trusts_hashes` is for a list in which no row is ever commented out."""
    try:
        rows = list(_rows(read_lines(file)))
        _check_alike(rows)
        if not trusts_hashes:
            _check_hashes(file, rows)
    except LineError as error:
        raise ValueError(f"{file}, {error}") from None
    return rows


def _without_title(lines: list[Line]) -> list[Line]:
    """Drop what stands above a header that names its columns, unless that could be a video."""
    for line in filter(holds_data, lines[: MAX_TITLE_LINES + 1]):
        if re.search(rf"{EXTENSION}\b", line.text):
            break
        names = {_column_name(cell) for cell in re.split(f"[{DELIMITERS}]", line.text)}
        if set(KINETICS_COLUMNS) <= names or (names & {*PATH_COLUMNS} and names & {*LABEL_COLUMNS}):
            return lines[line.number - 1 :]
    return lines


def _rows(lines: list[Line]) -> Iterator[Row]:
    """The first line decides the form, and the others must keep to it."""
    lines = _without_title(lines)
    plain = list(filter(holds_data, lines))
    if not plain:
        return
    for delimiter in DELIMITERS:
        try:
            cells = next(records(lines, delimiter)).cells
        except LineError:
            continue
        if len(cells) < 2:
            continue
        if _is_header(cells):
            yield from _table(lines, delimiter)
            return
        if has_video_extension(cells[0]) or (len(cells) == 2 and WHOLE_NUMBER.fullmatch(cells[1])):
            yield from (_pair(record, delimiter) for record in records(lines, delimiter))
            return
    names = [_column_name(word) for word in plain[0].text.split()]
    if set(KINETICS_COLUMNS) <= set(names):
        yield from _table(lines, " ")
        return
    has_header = len(names) <= 2 and names[0] in PATH_COLUMNS and _is_header(names)
    yield from map(_spaced, plain[has_header:])


def _column_name(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


def _is_header(cells: Sequence[str]) -> bool:
    return not any(re.search(rf"{EXTENSION}\b|/|(^|\s)-?[0-9.]+$", cell) for cell in cells)


def _label(line: Line, text: str | None) -> int | str | None:
    if not text:
        return None
    if whole := WHOLE_NUMBER.fullmatch(text):
        return int(whole[1])
    if NUMERIC.fullmatch(text):
        raise LineError(line, f"the label {text!r} is neither one whole number nor a name")
    return " ".join(text.split())


def _row(line: Line, path: str, label: str | None) -> Row:
    if not path:
        raise LineError(line, "the path is empty")
    if "\n" in path or (label and "\n" in label and re.search(rf"{EXTENSION}\b", label)):
        raise LineError(line, "its quotes do not pair up before the next video's line")
    return Row(line, path, _label(line, label))


def _pair(record: Record, delimiter: str) -> Row:
    line, (path, *rest) = record
    if any(rest[1:]):
        cause = "there are more than two columns; add a header, or quote the path"
        raise LineError(line, cause)
    if not rest and not has_video_extension(path):
        raise LineError(line, f"the first line has {delimiter!r} before its label, but not this")
    return _row(line, path, rest[0] if rest else None)


def _spaced(line: Line) -> Row:
    """A `path label` line, where either may hold spaces."""
    # V-JEPA's lists have "::" for the space.
    text = re.sub(r"::(?=-?\d+$)", " ", line.text.strip())
    if match := QUOTED_PATH.fullmatch(text):
        path, label = match[2], match[3]
    elif match := VIDEO_PATH.fullmatch(text) or OTHER_PATH.fullmatch(text):
        path, label = match[1], match[2]
        is_split = re.search(rf"{EXTENSION}\s*[{DELIMITERS}]", path)
        if is_split or (not label and any(mark in path for mark in DELIMITERS)):
            cause = "cannot tell whether a comma, semicolon or tab is part of the path"
            raise LineError(line, f"{cause}; quote the path, and put it first")
        if re.search(r"\s\d+$", path):
            raise LineError(line, "cannot tell which number is the label; quote the path")
    elif re.fullmatch(rf"[^\s{DELIMITERS}]+", text):
        path, label = text, None
    else:
        raise LineError(line, "expected a video's path, then its label")
    if label and (quoted := re.fullmatch(r"""(["'])(.*)\1""", label)):
        label = quoted[2]
    return _row(line, path, label)


def _table(lines: list[Line], delimiter: str) -> Iterator[Row]:
    header, titles = next(records(lines, delimiter))
    names = [_column_name(title) for title in titles]
    full_row = len(names) if names[0] in (*LABEL_COLUMNS, *KINETICS_COLUMNS) else None
    _, *found = records(lines[lines.index(header) :], delimiter, full_row)
    body = [(line, _padded(line, cells, names)) for line, cells in found]
    if not body:
        return
    label = _find_column(header, names, LABEL_COLUMNS)
    path = _find_column(header, names, PATH_COLUMNS)
    if path is None and set(KINETICS_COLUMNS) <= set(names):
        columns = [names.index(name) for name in KINETICS_COLUMNS]
        for line, cells in body:
            name = _kinetics_name(line, *(cells[column] for column in columns))
            yield Row(line, name, None if label is None else _label(line, cells[label]), True)
        return
    if path is None:
        videos = [i for i, cell in enumerate(body[0][1]) if has_video_extension(cell)]
        if len(videos) != 1:
            raise LineError(header, 'cannot tell which column has the paths; name it "path"')
        [path] = videos
    if label is None:
        # A first column without a name is a DataFrame's index.
        filled = {i for _, cells in body for i, cell in enumerate(cells) if cell}
        others = sorted(filled - {path} - (set() if names[0] else {0}))
        if len(others) > 1:
            raise LineError(header, 'cannot tell which column has the labels; name it "label"')
        label = others[0] if others else None
    for line, cells in body:
        yield _row(line, cells[path], None if label is None else cells[label])


def _padded(line: Line, cells: list[str], names: list[str]) -> list[str]:
    if any(names[len(cells) :]) or any(cells[len(names) :]):
        raise LineError(line, f"there are {len(cells)} columns, but {len(names)} in the header")
    return cells + [""] * (len(names) - len(cells))


def _find_column(header: Line, names: list[str], wanted: Sequence[str]) -> int | None:
    for name in wanted:
        if names.count(name) > 1:
            raise LineError(header, f"two columns are named {name!r}")
        if name in names:
            return names.index(name)
    return None


def _kinetics_name(line: Line, youtube_id: str, start: str, end: str) -> str:
    # Spreadsheets take an id that begins with "-" for a formula, and save "#NAME?".
    if not re.fullmatch(r"[\w-]+", youtube_id):
        raise LineError(line, f"{youtube_id!r} is not a YouTube id")
    times = [SECONDS.fullmatch(time) for time in (start, end)]
    if not (times[0] and times[1]):
        raise LineError(line, "time_start and time_end must be whole seconds")
    return f"{youtube_id}_{int(times[0][1]):06d}_{int(times[1][1]):06d}.mp4"


def _check_alike(rows: list[Row]) -> None:
    """A title, a total or a mistyped label would otherwise pass for data."""
    if any(has_video_extension(row.path) for row in rows):
        for row in rows:
            if not re.search(r"/|\.\w+$", row.path):
                raise LineError(row.line, "other lines name video files, but not this one")
    numbered = [row for row in rows if isinstance(row.label, int)]
    named = [row for row in rows if isinstance(row.label, str)]
    if numbered and named:
        odd, usual = sorted([named, numbered], key=len)
        cause = f"labels must be all numbers or all names, and line {usual[0].line.number} has"
        raise LineError(odd[0].line, f"{cause} {usual[0].label!r}")


def _check_hashes(file: str, rows: list[Row]) -> None:
    """A row that begins with "#" and no space is data, unless it looks commented out."""
    marked = [row for row in rows if row.line.text.startswith("#")]
    usual = {row.label for row in rows if not row.line.text.startswith("#")}
    cure = 'put a space after "#" to leave the row out, or quote its first cell to keep it'
    doubtful = []
    for row in marked:
        if isinstance(row.label, str) and row.label.startswith("#"):
            is_suspect = row.label.lstrip("#") in usual
        elif re.match(r"#\d+_", row.path) or _is_near(file, row.path):
            continue  # HMDB51 has such names.
        else:
            is_suspect = isinstance(row.label, str) and row.label not in usual
            is_suspect |= not row.path.startswith("#")
            doubtful.append(row.line.number)
        if is_suspect:
            raise LineError(row.line, f"cannot tell whether this is a comment; {cure}")
    if doubtful:
        logger.warning('%s, line %d: took "#" for part of a path; %s', file, doubtful[0], cure)


def _is_near(file: str, path: str) -> bool:
    places = path, os.path.join(os.path.dirname(file), path)
    return path.startswith("#") and any(map(os.path.exists, places))
