"""Options that several commands take, and the checks of their values."""

from __future__ import annotations

import math
from argparse import ArgumentParser, ArgumentTypeError

from pydecode._display.clock import parse_time
from pydecode.context import DECORDContext, as_context
from pydecode.errors import GpuError


def time(text: str) -> float:
    try:
        return parse_time(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def positive_integer(text: str, most: int = 2**31 - 1) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= most):
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1 to {most}")
    return int(text)


def positive_number(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a positive number")


def device(text: str) -> DECORDContext:
    try:
        return as_context(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not cpu, cuda or cuda:N") from None


def require_device(ctx: DECORDContext) -> None:
    """Before many videos would each be blamed for it."""
    if not ctx.exist:
        raise GpuError(f"{ctx} cannot be used; see pydecode doctor")


def add_stream(parser: ArgumentParser) -> None:
    parser.add_argument("--stream", type=int, metavar="N", help="the stream's number in the file")


def add_opening(parser: ArgumentParser) -> None:
    add_stream(parser)
    parser.add_argument(
        "--index",
        default="auto",
        metavar="PATH",
        help="an index file, or a folder of them, instead of the cache",
    )


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--device", type=device, default="cpu", help="cpu (the default), cuda or cuda:N"
    )


def add_videos(parser: ArgumentParser, count: str = "+") -> None:
    parser.add_argument("paths", nargs=count, metavar="PATH", help="videos, folders or URLs")


def add_jobs(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--jobs", type=positive_integer, metavar="N", help="videos at a time (default: one per CPU)"
    )


def add_overwrite(parser: ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace files that exist")
