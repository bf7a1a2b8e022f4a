"""Writing a file whole or not at all."""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydecode._base.system import once_closed


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Give a new name to write to. That file takes the place of `path` if the block succeeds.

    Readers see the old file or the new one, even if this process is killed.
    """
    draft = path.with_name(f".{secrets.token_hex(8)}{path.suffix}.tmp")
    try:
        yield draft
        once_closed(lambda: draft.replace(path))
    except BaseException as error:
        with suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError) and error.strerror:
            error.filename = str(path)  # The caller knows no draft.
            del error.filename2
        raise
