"""Splitting a text list into columns. Its header, or else its first line, decides the form."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

from pydecode.data.spreadsheet import (
    KINETICS_COLUMNS,
    LABEL_COLUMNS,
    PATH_COLUMNS,
    Column,
    Line,
    LineError,
    Spreadsheet,
    column_name,
    is_known_column,
)
from pydecode.source.listing import VIDEO_EXTENSIONS, has_video_extension

DELIMITERS = "\t;,|"
MAX_TITLE_LINES = 5

EXTENSION = "(?i:" + "|".join(map(re.escape, VIDEO_EXTENSIONS)) + ")"
NAMES_VIDEO = re.compile(rf"{EXTENSION}\b")
# An empty row, Excel's hint, or a sure comment.
FILLER = re.compile(r"""[\s,;|"]*|sep=.|\s*#+(\s.*)?""")
NUMBER = r"[-+]?[0-9]+(?:\.0+)?"
SPACED_FORMS = (
    re.compile(r"""(?P<quote>["'])(?P<path>.+?)(?P=quote)(?:\s+(?P<label>.+))?"""),
    re.compile(rf"(?P<path>.+{EXTENSION})(?:\s+(?P<label>.+))?"),
    re.compile(rf"(?P<path>.+?)\s+(?P<label>{NUMBER})"),
    re.compile(r"(?P<path>\S*/[^\s;,]*)\s+(?P<label>\S+)"),
    re.compile(r"(?P<path>[^\s;,]+)(?P<label>)"),
)


def holds_data(line: Line) -> bool:
    """A "#" with no space after it may begin a file's name, as some of HMDB51's do."""
    is_comment = line.text.startswith("#") and not NAMES_VIDEO.search(line.text)
    return not is_comment and not FILLER.fullmatch(line.text)


def _records(
    lines: list[Line], delimiter: str, full_row: int | None = None
) -> Iterator[tuple[Line, list[str]]]:
    """With `full_row`, a line of so many cells is data even if it begins like "#dance"."""
    unread = iter(lines)
    for line in unread:
        is_full = full_row is not None and line.text.count(delimiter) + 1 >= full_row
        if holds_data(line) or (is_full and not FILLER.fullmatch(line.text)):
            # A quoted cell may take further lines.
            texts = (each.text.rstrip(" ") + "\n" for each in chain([line], unread))
            reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True)
            try:
                yield line, [cell.strip() for cell in next(reader)]
            except csv.Error as error:
                raise LineError(line, f"its quotes do not pair up ({error})") from None


def _splits(lines: list[Line], delimiters: str) -> Iterator[tuple[str, list[str]]]:
    """The first record, by each delimiter that its quotes allow."""
    for delimiter in delimiters:
        with suppress(LineError):
            yield delimiter, next(_records(lines, delimiter))[1]


def _find_header(lines: list[Line]) -> tuple[Line, str, list[str]] | None:
    """Of the lines above the first video, the one with the most titles that are known."""
    best, found = (0, 0), None
    for line in islice(filter(holds_data, lines), MAX_TITLE_LINES + 1):
        if NAMES_VIDEO.search(line.text):
            break
        for delimiter, titles in _splits([line], DELIMITERS + " "):
            if any(re.search(r"/|(^|\s)-?[0-9.]+$", title) for title in titles[:2]):
                continue
            names = [column_name(title) for title in titles]
            is_named = bool({*names} & {*PATH_COLUMNS}) or {*KINETICS_COLUMNS} <= {*names}
            score = sum(map(is_known_column, names)), sum(map(bool, names))
            if delimiter == " ":
                is_header = is_named and (score[0] > 1 or len(names) == 1)
            else:
                is_header = is_named or len(names) > 1
            if is_header and score > best:
                best, found = score, (line, delimiter, titles)
    return found


def split_text(lines: list[Line]) -> Spreadsheet:
    if header := _find_header(lines):
        line, delimiter, titles = header
        lines = lines[line.number :]
        names = [column_name(title) for title in titles]
        is_pair = names[0] in PATH_COLUMNS and names[-1] in LABEL_COLUMNS and len(names) == 2
        if not (delimiter == " " and is_pair):
            full_row = len(names) if names[0] in (*LABEL_COLUMNS, *KINETICS_COLUMNS) else None
            records = _records(lines, delimiter, full_row)
            rows = [(at, _padded(at, cells, titles)) for at, cells in records]
            return _spreadsheet(line, titles, rows, delimiter)
    return _split_pairs(lines)


def _split_pairs(lines: list[Line]) -> Spreadsheet:
    """Without a header, each line has a path and perhaps a label."""
    if not any(map(holds_data, lines)):
        return _spreadsheet(Line(1), ["path"], [], " ")
    for delimiter, (path, *rest) in _splits(lines, DELIMITERS):
        is_nested = "/" in path or os.sep in path
        is_folder = rest and not NAMES_VIDEO.search(" ".join([path, *rest])) and is_nested
        is_numbered = len(rest) == 1 and re.fullmatch(NUMBER, rest[0])
        if rest and (has_video_extension(path) or is_folder or is_numbered):
            rows = [(at, _pair(at, cells, delimiter)) for at, cells in _records(lines, delimiter)]
            return _spreadsheet(rows[0][0], ["path", "label"], rows, delimiter)
    rows = [(line, _spaced(line)) for line in filter(holds_data, lines)]
    return _spreadsheet(rows[0][0], ["path", "label"], rows, " ")


def _spreadsheet(
    header: Line, titles: list[str], rows: list[tuple[Line, list[str]]], delimiter: str
) -> Spreadsheet:
    columns = [
        Column(title.lower(), [cells[at] for _, cells in rows]) for at, title in enumerate(titles)
    ]
    return Spreadsheet(header, [line for line, _ in rows], columns, delimiter)


def _padded(line: Line, cells: list[str], titles: list[str]) -> list[str]:
    if any(titles[len(cells) :]) or any(cells[len(titles) :]):
        raise LineError(line, f"there are {len(cells)} columns, but {len(titles)} in the header")
    return cells + [""] * (len(titles) - len(cells))


def _pair(line: Line, cells: list[str], delimiter: str) -> list[str]:
    if any(cells[2:]):
        raise LineError(line, "there are more than two columns; add a header, or quote the path")
    if len(cells) == 1 and not has_video_extension(cells[0]):
        raise LineError(line, f"the first line has {delimiter!r} before its label, but not this")
    return [*cells, ""]


def _spaced(line: Line) -> list[str]:
    """A `path label` line, where either may hold spaces."""
    # V-JEPA's lists have "::" for the space.
    text = re.sub(r"::(?=-?\d+$)", " ", line.text.strip())
    if not (match := next(filter(None, (form.fullmatch(text) for form in SPACED_FORMS)), None)):
        raise LineError(line, "expected a video's path, then its label")
    path, label = match["path"], match["label"] or ""
    if match.re is not SPACED_FORMS[0]:
        if re.search(rf"{EXTENSION}\s*[\t;,]" if label else "[\t;,]", path):
            cause = "cannot tell whether a comma, semicolon or tab is part of the path"
            raise LineError(line, f"{cause}; quote the path, and put it first")
        if re.search(r"\s\d+$", path):
            raise LineError(line, "cannot tell which number is the label; quote the path")
    return [path, re.sub(r"""^(["'])(.*)\1$""", r"\2", label)]
