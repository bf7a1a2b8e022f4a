"""A reader's core as plain data, which any later release can open."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, astuple
from typing import Any

from pydecode._read.settings import Settings
from pydecode._read.video import Video
from pydecode.context import GPU, DECORDContext
from pydecode.errors import Kind, OpenError, changed_error, open_error
from pydecode.format import FrameFormat
from pydecode.index.index import Index
from pydecode.limits import DEFAULT_LIMITS, Limits
from pydecode.source.opening import Source, open_recipe

# Raise it when a key changes its meaning, and convert the earlier form in `_released`.
VERSION = 1

State = Mapping[str, Any]


def check_version(state: State) -> None:
    if state["version"] > VERSION:
        raise OpenError("this reader was pickled by a newer release of pydecode")


def dump(video: Video, settings: Settings) -> State:
    return {
        "version": VERSION,
        "source": video.open_source().recipe,
        "index": video.index.to_bytes(),
        "uses_cache": video.index.uses_cache,
        "limits": asdict(video.limits),
        "is_mislisted": video.is_mislisted,
        "ctx": astuple(settings.ctx),
        "format": asdict(settings.format),
        "size": settings.size,
        "num_threads": settings.num_threads,
        "on_error": settings.on_error,
        "max_substitutes": settings.max_substitutes,
    }


def reopen(source: Source, index: Index, limits: Limits = DEFAULT_LIMITS) -> Video:
    try:
        return Video.open(source, index, limits=limits)
    except OpenError as error:
        if error.kind is not Kind.CHANGED:
            raise
        raise open_error(source.name, changed_error("it is not the one that was pickled")) from None


def load_limits(state: State) -> Limits:
    values = state.get("limits", {})
    return Limits(**values) if any(values.values()) else DEFAULT_LIMITS


def load_settings(video: Video, state: State) -> Settings:
    """The device is left for the first read: the process that unpickles may have no GPU."""
    ctx = DECORDContext(*state["ctx"])
    # A reader from before there was a choice keeps its pixels.
    frame_format = FrameFormat(
        **{"converter": None if ctx.device_type == GPU else "swscale", **state["format"]}
    )
    size = (-1, -1) if frame_format.resizers else state["size"]
    conversion = video.index.stream.plan_conversion(frame_format, size)
    reading = state["num_threads"], state["on_error"], state["max_substitutes"]
    return Settings(ctx, frame_format, state["size"], conversion, *reading)


def load(state: State) -> tuple[Video, Settings]:
    check_version(state)
    index = Index.from_bytes(state["index"], "the pickled index")
    index.uses_cache = state["uses_cache"]
    video = reopen(open_recipe(state["source"]), index, load_limits(state))
    video.is_mislisted = state["is_mislisted"]
    return video, load_settings(video, state)
