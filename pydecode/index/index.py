"""The index as the package uses it. `FrameIndex` is its public face."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode._base.atomic_write import atomic_write
from pydecode._base.lazy import lazy
from pydecode.errors import open_error
from pydecode.index import file_format, schema
from pydecode.index.file_format import Checksum, FormatError, Identity, Unpacked
from pydecode.index.quick.claims import Claims, SampleTable
from pydecode.index.schema import AnyTable
from pydecode.index.stream import Stream
from pydecode.index.table import LOST, Clock, Places, Table
from pydecode.limits import MAX_PIXELS


class Index:
    """One stream's description and tables. Those of a stored index are unpacked on first use."""

    def __init__(
        self,
        identity: Identity,
        headers: tuple[Checksum, ...],
        rules: int,
        stream: Stream,
        tables: tuple[Places, Table, Clock] | tuple[SampleTable, Clock] | Unpacked,
        name: str = "the index",
        top_layer: int = -1,
    ) -> None:
        self.identity, self.rules, self.stream, self.name = identity, rules, stream, name
        self.headers = headers
        # Of a quick index: the highest temporal layer of its first GOP.
        self.top_layer, self.is_quick = top_layer, top_layer >= 0
        self._tables = tables
        # For an entry of the cache: its key, and the version of the video that it was made for.
        self.cache_key, self.uses_cache = "", True
        stored = tables.header if isinstance(tables, Unpacked) else {}
        self.stamp: object = stored.get("stamp")
        self.validator = str(stored.get("validator", ""))

    def __len__(self) -> int:
        return self.stream.frame_count

    def for_another_reader(self) -> Index:
        """Each reader of a quick index has proofs of its own."""
        if not self.is_quick:
            return self
        other, own = object.__new__(Index), ("claims", "places", "table")
        vars(other).update({k: v for k, v in vars(self).copy().items() if k not in own})
        return other

    def checking_hashes(self) -> Index:
        """The same, for decoders that hold each picture against the hash in the stream."""
        stream = replace(self.stream, setup=replace(self.stream.setup, checks_hashes=True))
        other = Index(self.identity, self.headers, self.rules, stream, self._tables, self.name)
        other.validator = self.validator
        return other

    @lazy
    def claims(self) -> Claims:
        """Only a quick index has them."""
        return Claims(self._table(SampleTable), self.stream.setup.codec.name == "av1")

    @lazy
    def places(self) -> Places:
        return self.claims.places if self.is_quick else self._table(Places)

    @lazy
    def table(self) -> Table:
        return self.claims.table if self.is_quick else self._table(Table)

    @lazy
    def clock(self) -> Clock:
        return self._table(Clock)

    @lazy
    def times(self) -> NDArray[np.float64]:
        return self.true_seconds(self.clock.start)

    @lazy
    def durations(self) -> NDArray[np.float64]:
        # A packet's stated duration may be shorter than the wait for the next frame.
        return self.true_seconds(np.append(np.diff(self.clock.start), self.clock.duration[-1]))

    @lazy
    def sizes(self) -> NDArray[np.int64]:
        """A packet that yields several frames counts for its own, and the others have 0."""
        table, size = self.table, self.places.size.astype(np.int64)
        size[1:] += np.where(table.first_field[:-1], size[:-1], 0)
        return np.where(table.frame[table.row] == np.arange(len(self)), size[table.row], 0)

    def seconds(self, ticks: NDArray[np.int64]) -> NDArray[np.float64]:
        return ticks * float(self.stream.tick_numerator) / self.stream.tick_denominator

    def true_seconds(self, ticks: NDArray[np.int64]) -> NDArray[np.float64]:
        """With the container's rounding undone."""
        return self.stream.rounding.restore(self.seconds(ticks))

    def save(self, target: Path) -> Path:
        with atomic_write(target) as draft:
            draft.write_bytes(self.to_bytes())
        return target

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Index:
        name = f"the index {os.fspath(path)}"
        try:
            with open(path, "rb") as file:
                # A video passed by mistake is refused before it is read whole.
                data = file.read(file_format.PREAMBLE.size)
                data += file.read() if file_format.peek_identity(data) else b""
        except OSError as error:
            raise open_error(name, error) from None
        return cls.from_bytes(data, name)

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> Index:
        try:
            unpacked = Unpacked(data)
            rules, stream, top_layer, headers = schema.read_header(unpacked.header)
            _check_stream(stream)
        except FormatError as error:
            raise open_error(name, error) from None
        return cls(unpacked.identity, headers, rules, stream, unpacked, name, top_layer)

    def to_bytes(self, stamp: str | None = None) -> bytes:
        if isinstance(self._tables, Unpacked):
            return self._tables.data
        columns = {n: getattr(its, n) for its in self._tables for n in schema.COLUMNS[type(its)]}
        header = {"rules": self.rules, "stamp": stamp, "stream": schema.STREAM.write(self.stream)}
        header["headers"] = schema.write_checksums(self.headers)
        header |= {"validator": self.validator} if self.validator else {}
        header |= {"top_layer": self.top_layer} if self.is_quick else {}
        return file_format.pack(self.identity, header, columns, self.is_quick)

    def _table(self, kind: type[AnyTable]) -> AnyTable:
        if not isinstance(tables := self._tables, Unpacked):
            return next(table for table in tables if isinstance(table, kind))
        try:
            table = schema.read_table(kind, tables)
            if not _is_consistent(table, self.stream):
                raise FormatError("its tables contradict each other")
        except FormatError as error:
            raise open_error(self.name, error) from None
        return table


def _check_stream(stream: Stream) -> None:
    """Refuse numbers that would overflow in the extensions."""
    picture, codec = stream.picture, stream.setup.codec
    positive = [picture.width, picture.height, stream.frame_count]
    positive += [stream.tick_numerator, stream.tick_denominator, stream.rounding.seconds]
    others = [value for name, value in vars(codec).items() if type(value) is int and name != "tag"]
    others += [
        stream.number,
        stream.rounding.frames,
        *(state.x264_build for state in stream.states),
    ]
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


def _is_consistent(table: Places | Table | Clock | SampleTable, stream: Stream) -> bool:
    others = "row", "reads", "writes"
    lengths = {len(column) for name, column in vars(table).items() if name not in others}
    if len(lengths) != 1 or 0 in lengths:
        return False
    [count] = lengths
    if isinstance(table, SampleTable):
        is_order = _within(table.rank, 0, count) and np.bincount(table.rank).max() == 1
        is_shown = count - np.count_nonzero(table.hidden) == stream.frame_count
        return bool(is_order and is_shown and table.key[0] and len(stream.states) == 1)
    if isinstance(table, Clock):
        rises = (table.start[1:] >= table.start[:-1]).all()
        return bool(count == stream.frame_count and table.start[0] == 0 and rises)
    return isinstance(table, Places) or bool(
        len(table.row) == stream.frame_count
        and len(table.reads) == len(table.writes) in (0, count)
        and _within(table.row, 0, count)
        and _within(table.frame, -1, stream.frame_count)
        and _within(table.state, 0, len(stream.states))
        and table.entry.min() >= LOST
        and (table.entry <= np.arange(count)).all()
        and not table.first_field[-1]
    )
