"""The fields and columns that an index stores. The classes in memory may change; these names stay.

A field that is added gets a default, so that earlier indexes still open.
"""

from __future__ import annotations

import base64
import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from pydecode.format import Orientation
from pydecode.index.file_format import Checksum, FormatError, Unpacked
from pydecode.index.quick.claims import SampleTable
from pydecode.index.rounding import Rounding
from pydecode.index.stream import Codec, DecoderSetup, DecoderState, Picture, Stream
from pydecode.index.table import Clock, Places, Table

AnyTable = TypeVar("AnyTable", Places, Table, Clock, SampleTable)


class Record:
    """A JSON object. A field is a plain type, `bytes`, a Record, or a list of one Record."""

    def __init__(
        self, make: Callable[..., Any], defaults: Mapping[str, Any] = {}, /, **fields: Any
    ) -> None:
        self.make, self.defaults, self.fields = make, defaults, fields

    def write(self, value: Any) -> dict[str, Any]:
        return {name: _write(form, getattr(value, name)) for name, form in self.fields.items()}

    def read(self, stored: Mapping[str, Any]) -> Any:
        stored = {**self.defaults, **stored}
        return self.make(**{name: _read(form, stored[name]) for name, form in self.fields.items()})


def _write(form: Any, value: Any) -> Any:
    if isinstance(form, Record):
        return form.write(value)
    if isinstance(form, list):
        return [_write(form[0], item) for item in value]
    return base64.b64encode(value).decode() if form is bytes else value


def _read(form: Any, value: Any) -> Any:
    if type(value) is form and (form is not float or math.isfinite(value)):
        return value
    if form is bytes and isinstance(value, str):
        return base64.b64decode(value)
    if isinstance(form, Record) and isinstance(value, dict):
        return form.read(value)
    if isinstance(form, list) and isinstance(value, list):
        return tuple(_read(form[0], item) for item in value)
    raise FormatError(f"its header has {value!r:.40} where another type belongs")


def _all(form: type, names: str) -> dict[str, type]:
    return dict.fromkeys(names.split(), form)


CODEC = Record(
    Codec,
    **_all(str, "name pixel_format"),
    **_all(int, "tag width height bits_per_sample field_order"),
    **_all(int, "color_range color_space color_primaries color_transfer"),
)
SETUP = Record(
    DecoderSetup,
    {"begins_with_sets": False, "checks_hashes": False},
    codec=CODEC,
    reorder_depth=int,
    **_all(bool, "intra_only entries_proven reusable begins_with_sets checks_hashes"),
)
STATE = Record(DecoderState, x264_build=int, **_all(bytes, "extradata headers palette"))
PICTURE = Record(
    Picture,
    **_all(int, "width height bit_depth"),
    **_all(str, "pixel_format color_range color_space color_primaries color_transfer"),
    interlaced=bool,
    sample_aspect=float,
)
STREAM = Record(
    Stream,
    {"doubt": "", "dolby_vision": "", "rounding": vars(Rounding()), "truncated": False},
    **_all(int, "number frame_count tick_numerator tick_denominator bit_rate rotation"),
    **_all(float, "fps duration start_time"),
    is_default=bool,
    container=str,
    doubt=str,
    dolby_vision=str,
    rounding=Record(Rounding, resolution=float, frames=int, seconds=int),
    truncated=bool,
    orientation=Record(Orientation, **_all(bool, "transpose mirror_x mirror_y")),
    picture=PICTURE,
    setup=SETUP,
    states=[STATE],
)
HEADERS = [Record(Checksum, **_all(int, "start stop crc"))]

COLUMNS: dict[type, dict[str, str]] = {
    Places: {
        "position": "i8",
        "seek_time": "i8",
        "lead": "i2",
        "size": "i4",
        "fingerprint": "u4",
        "key": "?",
    },
    Table: {
        **dict.fromkeys(("entry", "frame", "state", "row"), "i4"),
        **dict.fromkeys(("barrier", "first_field", "side_data"), "?"),
        **dict.fromkeys(("reads", "writes"), "u8"),
        "lifetime": "u1",
    },
    # In a quick index, in place of the two above.
    SampleTable: {"position": "i8", "size": "i4", "key": "?", "hidden": "?", "rank": "i4"},
    Clock: {"start": "i8", "duration": "i8"},
}


def read_table(kind: type[AnyTable], unpacked: Unpacked) -> AnyTable:
    return kind(**{name: unpacked.column(name, dtype) for name, dtype in COLUMNS[kind].items()})


def write_checksums(headers: tuple[Checksum, ...]) -> Any:
    return _write(HEADERS, headers)


def read_checksums(header: Mapping[str, Any]) -> tuple[Checksum, ...]:
    return _read(HEADERS, header.get("headers", []))


def read_header(header: Mapping[str, Any]) -> tuple[int, Stream, int, tuple[Checksum, ...]]:
    """Return the rules' version, the stream, a quick index's top layer or -1, and the checksums."""
    try:
        rules, top_layer = _read(int, header["rules"]), _read(int, header.get("top_layer", -1))
        return rules, _read(STREAM, header["stream"]), top_layer, read_checksums(header)
    except (ValueError, KeyError) as error:
        raise FormatError(f"its header is malformed ({error!r:.80})") from None
