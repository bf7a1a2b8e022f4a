"""Cut and spoil finished files."""

from pathlib import Path

from tests.corpus.encoding import GOP, ffmpeg, quote
from tests.corpus.inspection import keyframes, packets


def drop_first_gop(source: Path, out: Path) -> None:
    drop = f"'noise=drop=lt(n\\,{keyframes(source)[1]})'"
    ffmpeg(f"-i {quote(source)} -c copy -bsf:v {drop}", out)


def truncate(path: Path) -> None:
    """End the file halfway through a packet in the third GOP."""
    packet = packets(path)[2 * GOP + 13]
    path.write_bytes(path.read_bytes()[: int(packet["pos"]) + int(packet["size"]) // 2])


def zero_middle(path: Path) -> None:
    data = bytearray(path.read_bytes())
    start, length = len(data) * 2 // 5, len(data) // 20
    data[start : start + length] = bytes(length)
    path.write_bytes(data)


def concat(out: Path, script: str, options: str = "") -> None:
    """Join files beside `out` with ffmpeg's concat demuxer, copying their packets."""
    playlist = out.with_name("parts.txt")
    playlist.write_text(script)
    ffmpeg(f"-f concat -i {quote(playlist)} -c copy {options}", out)
