"""Choosing the command, and turning whatever goes wrong into one line and an exit code."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from pydecode import __version__
from pydecode._base import system
from pydecode.cli import doctor, frames, index, info, sheet, verify
from pydecode.cli.terminal import FAILED, INTERRUPTED, MISUSED, PIPE_CLOSED, UsageError, complain
from pydecode.errors import PydecodeError
from pydecode.source.remote import urls

COMMANDS = info, frames, sheet, index, verify, doctor


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def _parser() -> _ArgumentParser:
    # An abbreviation that works today would break with the next option.
    parser = _ArgumentParser(
        prog="pydecode",
        description="Look into videos, take frames from them, and prepare datasets.",
        epilog="Exit codes: 0 done, 1 a file or device failed, 2 bad arguments, 130 interrupted.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"pydecode {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in COMMANDS:
        name, summary = module.__name__.rpartition(".")[2], module.__doc__
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def _hide_credentials(message: str, words: Sequence[str]) -> str:
    """argparse quotes the words that it refuses."""
    for word in words:
        if "://" in word:
            message = message.replace(word, urls.shown(word))
    return message


def main(argv: Sequence[str] | None = None) -> int:
    words = system.command_arguments() if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file's name need not be valid text.
        sys.stdout.reconfigure(encoding=system.output_encoding(), errors="backslashreplace")
    try:
        arguments = _parser().parse_args(words or ["--help"])
        code: int = arguments.run(arguments)
        sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        complain("interrupted")
        return INTERRUPTED
    except (PydecodeError, OSError, MemoryError) as error:
        if system.is_closed_pipe(error):
            # Python would complain when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return PIPE_CLOSED
        complain(error)
        return FAILED
    except (UsageError, ValueError) as error:
        complain(_hide_credentials(str(error), words))
        return MISUSED if isinstance(error, UsageError) else FAILED
