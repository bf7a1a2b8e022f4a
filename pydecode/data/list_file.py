"""Reading a file that lists videos: text, JSON Lines or Parquet."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any

from pydecode.data.columns import VideoList, interpret
from pydecode.data.skips import logger
from pydecode.data.spreadsheet import Column, Line, LineError, Spreadsheet
from pydecode.data.text_list import holds_data, split_text
from pydecode.errors import open_error
from pydecode.source.listing import has_video_extension, shown
from pydecode.source.opening import is_remote


def read_list(file: str, trusts_hashes: bool = False) -> VideoList:
    """`trusts_hashes` is for a list in which no row is ever commented out."""
    if is_remote(file):
        raise open_error(shown(file), "a list or a folder of classes must be local")
    try:
        if file.lower().endswith((".parquet", ".pq")):
            return interpret(_parquet_spreadsheet(file))
        lines = read_lines(file)
        first = next(filter(holds_data, lines), Line(1)).text
        if file.lower().endswith((".jsonl", ".ndjson", ".json")) or re.match(r'\s*{\s*"', first):
            return interpret(_json_spreadsheet(lines))
        videos = interpret(split_text(lines))
        _check_paths(file, videos)
        if not trusts_hashes:
            _check_hashes(file, videos)
        return videos
    except LineError as error:
        raise ValueError(f"{file}, {error}") from None


def read_lines(file: str) -> list[Line]:
    try:
        text = Path(file).read_text("utf-8-sig", "surrogateescape")
    except OSError as error:
        raise open_error(file, error) from None
    lines = [Line(*pair) for pair in enumerate(text.split("\n"), 1)]
    for line in lines:
        if re.search("[\0\udc80-\udcff]", line.text):
            raise ValueError(f"{file}, {line}: this is not UTF-8 text; save it as UTF-8")
    return lines


def _json_spreadsheet(lines: list[Line]) -> Spreadsheet:
    lines = list(filter(holds_data, lines))
    rows: list[dict[str, Any]] = []
    for line in lines:
        try:
            rows.append(json.loads(line.text))
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise LineError(line, f"expected one JSON object on each line ({cause})") from None
        if not isinstance(rows[-1], dict):
            raise LineError(line, "expected one JSON object on each line")
    titles = dict.fromkeys(title for row in rows for title in row)
    columns = [Column(title, [row.get(title) for row in rows]) for title in titles]
    return Spreadsheet(lines[0] if lines else Line(1), lines, columns)


def _parquet_spreadsheet(file: str) -> Spreadsheet:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise ImportError(f"reading {file} needs pyarrow: pip install pyarrow") from None
    try:
        with open(file, "rb") as opened:
            # Its threads would not survive the fork of a worker.
            table = parquet.ParquetFile(opened).read(use_threads=False)
    except (OSError, ArrowException) as error:
        raise open_error(file, error) from None
    lines = [Line(number + 1, unit="row") for number in range(table.num_rows)]
    titles, cells = table.column_names, [column.to_pylist() for column in table.columns]
    return Spreadsheet(Line(1, ", ".join(titles), "row"), lines, list(map(Column, titles, cells)))


def _is_near(file: str, path: str) -> bool:
    return any(map(os.path.exists, (path, os.path.join(os.path.dirname(file), path))))


def _check_paths(file: str, videos: VideoList) -> None:
    """A title or a total would otherwise pass for a folder of images."""
    if any(has_video_extension(row.path) for row in videos.rows):
        for row in videos.rows:
            if not (re.search(r"/|\.\w+$", row.path) or _is_near(file, row.path)):
                cause = 'other lines name video files, but not this one; end a folder with "/"'
                raise LineError(row.line, cause)


def _check_hashes(file: str, videos: VideoList) -> None:
    """A row that begins with "#" and no space is data, unless it looks commented out."""
    marked = [row for row in videos.rows if row.line.text.startswith("#")]
    usual = {row.label for row in videos.rows if not row.line.text.startswith("#")}
    cure = 'put a space after "#" to leave the row out, or quote its first cell to keep it'
    doubtful = []
    for row in marked:
        is_in_path = row.path.startswith("#")
        if isinstance(row.label, str) and row.label.startswith("#"):
            is_suspect = row.label.lstrip("#") in usual
        elif is_in_path and (re.match(r"#\d+_", row.path) or _is_near(file, row.path)):
            continue  # HMDB51 has such names.
        else:
            is_suspect = not is_in_path or (isinstance(row.label, str) and row.label not in usual)
            doubtful.append(row.line)
        if is_suspect:
            raise LineError(row.line, f"cannot tell whether this is a comment; {cure}")
    if doubtful:
        logger.warning('%s, %s: took "#" for part of a path; %s', file, doubtful[0], cure)
