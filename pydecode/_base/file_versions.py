"""Text that changes whenever a file's content does."""

from __future__ import annotations

import os
import secrets
import time

# The longest step of a file system's clock: FAT's.
COARSE_TICK_SECONDS = 2


def unknown_version() -> str:
    """It equals no other, so no cached index fits."""
    return f"unknown {secrets.token_hex(16)}"


def file_version(status: os.stat_result) -> str:
    """Programs can put back the modification time, but not the inode's change time.

    The status is from `system.status_of`. The device is left out, since machines number one
    network mount differently.
    """
    is_coarse = status.st_ctime_ns % 10**9 == 0
    if is_coarse and abs(time.time() - status.st_ctime) < COARSE_TICK_SECONDS:
        return unknown_version()  # Another write within this tick would leave no trace.
    return f"{status.st_ino} {status.st_mtime_ns} {status.st_ctime_ns}"
