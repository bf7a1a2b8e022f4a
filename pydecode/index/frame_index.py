"""The index as an object of its own, which can be saved and travel with a dataset."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pydecode._base.drafts import drafting
from pydecode._base.limits import MAX_PIXELS
from pydecode.errors import open_error
from pydecode.index import stored
from pydecode.index.stored import FormatError, Identity, Unpacked
from pydecode.index.stream import Stream
from pydecode.index.table import LOST, Clock, Places, Table

Part = TypeVar("Part", Places, Table, Clock)


def name_in_folder(identity: Identity, stream_index: int | None) -> str:
    stream = "" if stream_index is None else f"-{stream_index}"
    return f"{identity.digest.hex()}{stream}{stored.SUFFIX}"


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view


class FrameIndex:
    """Where each frame of one video stream is, when it is shown, and what it depends on.

    Get one from `VideoReader.frame_index` or `FrameIndex.load`, and pass it as `index=`.
    """

    def __init__(
        self,
        identity: Identity,
        rules: int,
        stream: Stream,
        parts: tuple[Places, Table, Clock] | Unpacked,
        name: str = "the index",
    ) -> None:
        self._identity, self._rules, self._stream = identity, rules, stream
        self._parts, self._name = parts, name

    def __len__(self) -> int:
        return self._stream.frame_count

    def __repr__(self) -> str:
        return f"<FrameIndex of {len(self)} frames, {self._stream.duration:.3f} s>"

    def __reduce__(self) -> tuple[Any, ...]:
        return FrameIndex._from_bytes, (self._to_bytes(), self._name)

    @cached_property
    def times(self) -> NDArray[np.float64]:
        """When each frame appears, in seconds from the first."""
        return _frozen(self._seconds(self._clock.start))

    @property
    def keyframes(self) -> NDArray[np.int64]:
        """The frames at which decoding can safely start."""
        return _frozen(self._table.keyframes)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write to a file; or into an existing folder, named so that `index=folder` finds it."""
        target = Path(path)
        if target.is_dir():
            number = None if self._stream.is_default else self._stream.number
            target /= name_in_folder(self._identity, number)
        with drafting(target) as draft:
            draft.write_bytes(self._to_bytes())
        return target

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> FrameIndex:
        name = f"the index {os.fspath(path)}"
        try:
            with open(path, "rb") as file:
                # A video passed by mistake is refused before it is read whole.
                data = file.read(stored.PREAMBLE.size)
                data += file.read() if stored.peek_identity(data) else b""
        except OSError as error:
            raise open_error(name, error) from None
        return cls._from_bytes(data, name)

    @classmethod
    def _from_bytes(cls, data: bytes, name: str) -> FrameIndex:
        try:
            unpacked = Unpacked(data)
            stream = unpacked.field("stream", Stream)
            _check_stream(stream)
            return cls(unpacked.identity, unpacked.field("rules", int), stream, unpacked, name)
        except FormatError as error:
            raise open_error(name, error) from None

    @property
    def _stamp(self) -> object:
        """The version of the video that the cache made this entry for."""
        return self._parts.header.get("stamp") if isinstance(self._parts, Unpacked) else None

    def _to_bytes(self, stamp: str | None = None) -> bytes:
        if isinstance(self._parts, Unpacked):
            return self._parts.data
        columns = {
            name: getattr(part, name) for part in self._parts for name in part.__dataclass_fields__
        }
        header = {"rules": self._rules, "stamp": stamp, "stream": stored.to_plain(self._stream)}
        return stored.pack(self._identity, header, columns)

    def _seconds(self, ticks: NDArray[np.int64]) -> NDArray[np.float64]:
        return ticks * float(self._stream.tick_numerator) / self._stream.tick_denominator

    def _part(self, kind: type[Part]) -> Part:
        if not isinstance(self._parts, Unpacked):
            return next(part for part in self._parts if isinstance(part, kind))
        try:
            part = self._parts.columns(kind)
            if not _is_consistent(part, self._stream):
                raise FormatError("its tables contradict each other")
        except FormatError as error:
            raise open_error(self._name, error) from None
        return part

    @cached_property
    def _places(self) -> Places:
        return self._part(Places)

    @cached_property
    def _table(self) -> Table:
        return self._part(Table)

    @cached_property
    def _clock(self) -> Clock:
        return self._part(Clock)


def _check_stream(stream: Stream) -> None:
    """Refuse numbers that would overflow in the extensions."""
    picture, codec = stream.picture, stream.setup.codec
    positive = [picture.width, picture.height, stream.frame_count]
    positive += [stream.tick_numerator, stream.tick_denominator]
    others = [value for name, value in vars(codec).items() if type(value) is int and name != "tag"]
    others += [stream.number, *(state.x264_build for state in stream.states)]
    if not (
        all(0 < value < 2**31 for value in positive)
        and all(abs(value) < 2**31 for value in others)
        and 0 <= codec.tag < 2**32
        and (codec.name + codec.pixel_format).isascii()
        and 0 <= stream.setup.reorder_depth <= 16
        and picture.width * picture.height <= MAX_PIXELS
    ):
        raise FormatError("its header has a value out of range")


def _within(values: NDArray[Any], low: int, stop: int) -> bool:
    return bool(low <= values.min() and values.max() < stop)


def _is_consistent(part: Places | Table | Clock, stream: Stream) -> bool:
    others = "row", "reads", "writes"
    lengths = {len(column) for name, column in vars(part).items() if name not in others}
    if len(lengths) != 1 or 0 in lengths:
        return False
    [count] = lengths
    if isinstance(part, Clock):
        rises = (part.start[1:] >= part.start[:-1]).all()
        return bool(count == stream.frame_count and part.start[0] == 0 and rises)
    return isinstance(part, Places) or bool(
        len(part.row) == stream.frame_count
        and len(part.reads) == len(part.writes) in (0, count)
        and _within(part.row, 0, count)
        and _within(part.frame, -1, stream.frame_count)
        and _within(part.state, 0, len(stream.states))
        and part.entry.min() >= LOST
        and (part.entry <= np.arange(count)).all()
        and not part.first_field[-1]
    )
