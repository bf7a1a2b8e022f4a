"""OpenCV's own `VideoCapture`, and what is left to it."""

from __future__ import annotations

import os
import re
from importlib import import_module
from types import ModuleType
from typing import Any

from pydecode.source.opening import is_remote, local_path
from pydecode.source.remote import urls

LIVE_URL = re.compile(
    r"(?:rtsps?|rtmp\w*|s?rtp|srt|rist|udp\w*|tcp|tls|sctp|mms[ht]?|unix|zmq)://"
    r"|[^?#]*\.(?:m3u8|mpd|sdp)(?:[?#]|$)",
    re.IGNORECASE,
)
# A pattern of images, a GStreamer pipeline, or a protocol of FFmpeg's such as "pipe:0".
NO_FILE = re.compile(r"%\d*[du]|\s!|!\s|://|^\w{2,}:")
TIMEOUT_SECONDS = 15.0

# The class that `alias_as_opencv` has taken out of cv2.
replaced: Any = None


def class_in(cv2: ModuleType) -> Any:
    is_ours = cv2.VideoCapture.__module__.startswith("pydecode.")
    # A program may have put ours there by hand. The extension inside the package still has its own.
    return (vars(cv2)["_native"] if is_ours else cv2).VideoCapture


def capture_class() -> Any:
    """None without OpenCV."""
    try:
        cv2 = import_module("cv2")
    except ImportError:
        return None
    return replaced or class_in(cv2)


def _may_be_endless(url: str, timeout: float) -> bool:
    """pydecode would download a body of no stated length, and a camera's never ends."""
    import requests

    headers = {"Range": "bytes=0-0", "Accept-Encoding": "identity"}
    try:
        with requests.get(url, headers=headers, stream=True, timeout=timeout) as response:
            return response.status_code == 200 and "Content-Length" not in response.headers
    except (OSError, ValueError):
        return False


def needs_opencv(name: str, timeout: float | None) -> bool:
    """Whether the name is that of something else than a file, here or on a server."""
    if not is_remote(name):
        if os.path.exists(path := local_path(name)):
            return not (os.path.isfile(path) or os.path.isdir(path))
        return bool(NO_FILE.search(path))
    if LIVE_URL.match(name):
        return True
    # Without the alias, the caller has chosen pydecode for this URL.
    return (
        bool(replaced) and urls.is_http(name) and _may_be_endless(name, timeout or TIMEOUT_SECONDS)
    )


def shown(source: object) -> str:
    """For messages. A camera's URL often holds a password, and a pipeline may do so anywhere."""
    if not isinstance(source, str):
        return f"camera {source}" if isinstance(source, int) else f"a {type(source).__name__}"
    if "!" in source and not (urls.is_url(source) or os.path.lexists(source)):
        return f"the pipeline {source.partition('!')[0].strip().partition(' ')[0]} ..."
    return urls.shown(source) if "://" in source else source
