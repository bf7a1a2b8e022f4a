"""Serving a read from kept frames, and adding to those what its habits call for."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pydecode._read.habits import Forecast
from pydecode._read.kept import ENTRY_BYTES, Block, Shelf
from pydecode._read.playback import Playback
from pydecode._read.tasks import Output

# Decodes into the outputs, and returns the lost frames. The flag is the forecast's `goes_on`.
Read = Callable[[Sequence[Output], bool], list[int]]


def recall_or_read(video: Playback, output: Output, later: Sequence[int], read: Read) -> list[int]:
    """Return the frames that are lost. `later` are frames that the next read is known to want."""
    (conversion, addresses), size = output, output.conversion.frame_bytes
    shelf, missing = video.kept.shelf_for(conversion), sorted(addresses)
    if shelf.blocks:
        missing = [frame for frame in missing if frame not in shelf.blocks]
        for frame, address in addresses.items():
            if frame in shelf.blocks:
                video.device.copy(address, video.kept.take(shelf, frame), size)
        output = Output(conversion, {frame: addresses[frame] for frame in missing})

    def room() -> int:
        return video.room_for_frames() // (size + ENTRY_BYTES)

    forecast = shelf.habits.note(video.table, addresses, missing, room)
    if later and missing:
        passed = [frame for frame in later if frame <= missing[-1]]
        forecast = Forecast(passed, goes_on=True, keeps_wanted=False)
    if forecast:
        return _read_and_keep(video, output, shelf, forecast, room(), read)
    return read([output], False) if missing else []


def _read_and_keep(
    video: Playback, output: Output, shelf: Shelf, forecast: Forecast, room: int, read: Read
) -> list[int]:
    (conversion, wanted), size = output, output.conversion.frame_bytes
    worth = {*video.originals(list(forecast.others)), *(wanted if forecast.keeps_wanted else ())}
    frames = [frame for frame in worth if frame not in shelf.blocks]
    if not 0 < len(frames) <= room:
        return read([output], forecast.goes_on)
    video.kept.trim((room - len(frames)) * (size + ENTRY_BYTES))
    try:
        batch = video.device.allocate((len(frames),), conversion, "native", None)
    except MemoryError:
        return read([output], forecast.goes_on)
    block, table = Block(shelf, batch, frames), video.table
    lost = read([Output(conversion, block.addresses | wanted)], forecast.goes_on)
    # A read that has found damage keeps nothing.
    if video.table is table:
        for frame in lost:
            block.addresses.pop(frame, None)
        for frame in wanted.keys() & block.addresses.keys():
            video.device.copy(block.addresses[frame], wanted[frame], size)
        video.kept.add(shelf, block)
    return [frame for frame in lost if frame in wanted]
