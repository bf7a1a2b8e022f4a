"""Index videos into the cache or a folder; or show or clear the cache."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from pydecode._base import system
from pydecode.cli import options
from pydecode.cli.datasets import find_videos, try_each
from pydecode.cli.reading import open_video
from pydecode.cli.terminal import (
    DONE,
    FAILED,
    UsageError,
    aside,
    complain,
    counted,
    format_bytes,
    progress,
    say,
)
from pydecode.cli.writing import check_writable
from pydecode.errors import OpenError, PydecodeError
from pydecode.index import cache
from pydecode.index.build.builder import RULES_VERSION
from pydecode.index.folder import find_in, save_in
from pydecode.index.index import Index
from pydecode.source.opening import Source, open_source


def add_arguments(parser: ArgumentParser) -> None:
    options.add_videos(parser, "*")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FOLDER",
        help="write into this folder, for index=FOLDER, instead of the cache",
    )
    options.add_overwrite(parser)
    options.add_jobs(parser)
    options.add_stream(parser)
    one = parser.add_mutually_exclusive_group().add_argument
    one("--show-cache", action="store_true", help="show the cache's place and size")
    one("--clear-cache", action="store_true", help="delete the cache's indexes and GPU verdicts")


def describe_cache() -> str:
    sizes = [entry.size for entry in cache.entries()]
    use = f"{format_bytes(sum(sizes))} of at most {format_bytes(cache.size_limit())}"
    return f"{cache.folder()}: {counted(len(sizes), 'index file')}, {use}"


def _clear_cache() -> str:
    """Return what was done."""
    indexes, verdicts = [Path(entry.path) for entry in cache.entries()], cache.verdicts()
    for path in (*indexes, *verdicts):
        with suppress(FileNotFoundError):
            system.once_closed(path.unlink)
    others = f" and {counted(len(verdicts), 'GPU verdict')}" if verdicts else ""
    return f"Deleted {counted(len(indexes), 'index file')}{others} from {cache.folder()}"


def _is_in_folder(source: Source, folder: Path, stream: int | None) -> bool:
    try:
        index = find_in(folder, source, stream)
    except OpenError as error:
        raise OSError(f"--overwrite replaces its unusable index ({error})") from None
    if index and index.rules != RULES_VERSION:
        raise OSError(f"--overwrite replaces its outdated index ({index.name})")
    return index is not None


def _store(index: Index, source: Source, folder: Path | None) -> None:
    try:
        if folder:
            save_in(folder, index)
        # An open ignores a cache that fails. Writing again gives the cause.
        elif cache.get(index.cache_key) != (data := index.to_bytes(source.stamp())):
            cache.write(index.cache_key, data)
    except OSError as error:
        place, cause = folder or cache.folder(), error.strerror or error
        raise PydecodeError(
            f"cannot store the index of {source.name} in {place}: {cause}"
        ) from None


def run(arguments: Namespace) -> int:
    if arguments.show_cache or arguments.clear_cache:
        if arguments.paths or arguments.output:
            raise UsageError("--show-cache and --clear-cache take no videos and no --output")
        say(_clear_cache() if arguments.clear_cache else describe_cache())
        return DONE
    if not arguments.paths:
        raise UsageError("name videos or folders, or give --show-cache or --clear-cache")
    folder, stream = arguments.output, arguments.stream
    if arguments.overwrite and not folder:
        raise UsageError("--overwrite goes with --output; the cache notices a changed video")
    videos, is_complete = find_videos(arguments.paths)
    check_writable(folder or cache.folder())
    keys: list[str] = []

    def index_one(uri: str) -> str:
        source = open_source(uri)
        with closing(source.storage):
            if folder and not arguments.overwrite and _is_in_folder(source, folder, stream):
                return "kept"
            video = open_video(
                source, False if folder else "auto", stream, "full", len(videos) == 1
            )
        _store(video.index, source, folder)
        if not folder:
            keys.append(video.index.cache_key)
        return "indexed"

    tally: Counter[str] = Counter()
    with progress("Indexing", len(videos), " videos") as bar:
        for _, outcome in try_each(index_one, videos, arguments.jobs):
            if isinstance(outcome, Exception):
                complain(outcome)
                outcome = "failed"
            tally[outcome] += 1
            bar.update()
    if evicted := sum(not cache.holds(key) for key in keys):
        complain(
            f"the cache is too small, and has dropped {evicted:,} of these indexes again:"
            " raise PYDECODE_CACHE_SIZE, or write them to a folder with --output"
        )
        tally.update(indexed=-evicted, failed=evicted)
    summary = f"Indexed {counted(tally['indexed'], 'video')} into {folder or cache.folder()}"
    say(summary + aside(tally["kept"], "already there") + aside(tally["failed"], "failed"))
    return DONE if is_complete and not tally["failed"] else FAILED
