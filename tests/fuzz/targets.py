"""The fuzz targets. Each spoils a seed and reads it. The only failure allowed is PydecodeError."""

import io
import os
import pickle
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import numpy as np

from pydecode import (
    AudioReader,
    AVReader,
    FrameFormat,
    FrameIndex,
    PydecodeError,
    VideoReader,
    VideoStream,
    probe,
)
from pydecode._ext.bitstream import parser_for
from pydecode.index import file_format
from pydecode.index.index import Index
from tests.fuzz.spoiling import EXTREMES, overwrite, spoil, spoil_file, spoil_header, spoil_stored

# A spoiled header can ask for any size. Larger frames are only read shrunk.
FULL_SIZE_PIXELS = 2**20


def fuzz_headers(seed, rng):
    parser = parser_for(seed["codec"])
    extradata = seed["extradata"]
    parser.configure(spoil(extradata, rng, 200) if rng.random() < 0.4 else extradata)
    for packet in seed["packets"]:
        parser.inspect(spoil(packet, rng, rng.choice([12, 80])) if rng.random() < 0.5 else packet)
    parser.headers()


def some_frames(reader, rng):
    return [rng.randrange(len(reader)) for _ in range(3)]


def open_small(data, rng, **options):
    return VideoReader(data, "cpu", 48, 32, rng.choice([1, 2]), on_error="repeat", **options)


def use(data, index, rng):
    reader = open_small(data, rng, index=index)
    assert (np.diff(reader.frame_index.times) >= 0).all()
    reader.get_key_indices()
    reader.get_batch(some_frames(reader, rng))
    reader[:3]


def fuzz_index(seed, rng):
    data, choice = seed["index"], rng.randrange(5)
    if choice == 0:
        data = spoil_stored(data, rng)
    else:
        index, unpacked = Index.from_bytes(data, ""), file_format.Unpacked(data)
        parts = index.places, index.table, index.clock
        columns = {name: column.copy() for part in parts for name, column in vars(part).items()}
        name = rng.choice(list(columns))
        if choice == 1:
            spoil_header(unpacked.header, rng)
        elif choice == 2 and rng.random() < 0.3:
            columns[name] = columns[name][: rng.randrange(len(columns[name]) + 1)]
        else:
            values = np.array(rng.choices([*EXTREMES, *range(100)], k=rng.choice([1, 20])))
            for value in values.astype(columns[name].dtype) if len(columns[name]) else ():
                columns[name][rng.randrange(len(columns[name]))] = value
        data = file_format.pack(unpacked.identity, unpacked.header, columns)
    use(seed["file"], FrameIndex(Index.from_bytes(data, "the index")), rng)


def fuzz_files(seed, rng):
    use(spoil_file(seed["file"], rng), False, rng)


def fuzz_streams(seed, rng):
    data = spoil_file(seed["file"], rng)
    with suppress(PydecodeError):
        probe(data)
    with VideoStream(io.BytesIO(data), FrameFormat(size=16)) as stream:
        found = list(stream)
    assert (np.diff([each.indices[0] for each in found]) > 0).all()
    assert (np.diff([each.times[0] for each in found]) >= 0).all()


def spoil_part(seed, rng):
    """Spoil a file anywhere, or only its tables, or only the headers in one packet."""
    choice = rng.randrange(3)
    if choice == 0:
        return spoil_file(seed["file"], rng)
    return overwrite(
        seed["file"], rng, seed["tables"] if choice == 1 else rng.choice(seed["heads"])
    )


@contextmanager
def file_or_entry_spoiled(seed, rng, open_reader):
    """Yield a spoiled file; or the sound one, with a spoiled index of it in the cache."""
    if rng.random() < 0.8:
        yield spoil_part(seed, rng)
        return
    with (
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, PYDECODE_CACHE_DIR=cache, PYDECODE_CACHE_SIZE="1G"),
    ):
        (path := Path(cache, "sound")).write_bytes(seed["file"])
        open_reader(path).close()
        [entry] = Path(cache).rglob("*.pdx")
        entry.write_bytes(spoil_stored(entry.read_bytes(), rng))
        yield path


def fuzz_quick(seed, rng):
    def open_reader(data):
        return open_small(data, rng, scan="quick")

    with file_or_entry_spoiled(seed, rng, open_reader) as data:
        reader = open_reader(data)
        assert (np.diff(reader.frame_index.times) >= 0).all()
        for _ in range(2):
            reader.get_batch(some_frames(reader, rng))
        if rng.random() < 0.3:
            reader = pickle.loads(pickle.dumps(reader))
        reader[-1]
        # This completes the scan, so it comes last.
        if rng.random() < 0.3:
            reader.get_key_indices()


def fuzz_audio(seed, rng):
    options = {"mono": rng.random() < 0.5, "scan": rng.choice(["full", "quick"])}
    rate = rng.choice([-1, 8000, 44100])

    def open_reader(data):
        return AudioReader(data, sample_rate=rate, **options)

    with file_or_entry_spoiled(seed, rng, open_reader) as data:
        reader = open_reader(data)
        if rng.random() < 0.2:
            reader.add_padding()
        channels, count = reader.shape
        # A late range comes first, so that the reader has to seek.
        for start in max(count - 3000, 0), rng.randrange(count + 1), 0:
            assert reader[start : start + 3000].shape == (channels, min(count - start, 3000))
        if seed["has_video"]:
            both = AVReader(data, width=48, height=32, on_error="repeat", **options)
            both.get_batch(some_frames(both, rng))


def fuzz_vectors(seed, rng):
    reader = open_small(spoil_part(seed, rng), rng, scan=rng.choice(["full", "quick"]))
    for frames in some_frames(reader, rng), range(min(len(reader), 6)):
        found = reader.get_motion_vectors(frames)
        assert len(found) == len(frames)
        assert all((vectors["motion_scale"] > 0).all() for vectors in found)


def random_format(rng, height, width):
    """Any treatments, with options that suit an upright picture of this size."""
    switches = "tone_map", "deinterlace", "square_pixels"
    options = {name: rng.random() < 0.7 for name in switches}
    if not options["square_pixels"] and rng.random() < 0.5:
        top, left = rng.randrange(height), rng.randrange(width)
        options["region"] = top, left, rng.randint(1, height - top), rng.randint(1, width - left)
    if height * width > FULL_SIZE_PIXELS or rng.random() < 0.6:
        options["size"] = size = rng.randint(1, 200), rng.randint(1, 200)
        options["crop"] = rng.choice([None, rng.randint(1, min(size))])
        options["fit"] = rng.choice([None, None, "cover", "pad"])
    elif rng.random() < 0.5:
        options["long_side"] = rng.randint(1, 200)
    return FrameFormat(
        interpolation=rng.choice(["nearest", "bilinear", "bicubic", "area"]),
        channels=rng.choice(["rgb", "bgr", "gray", "rgba"]),
        dtype=rng.choice(["uint8", "uint16", "float16", "float32"]),
        layout=rng.choice(["HWC", "CHW"]),
        flip=rng.random() < 0.3,
        **options,
    )


def fuzz_treatments(seed, rng):
    data = spoil_part(seed, rng) if rng.random() < 0.7 else seed["file"]
    reader = VideoReader(data, num_threads=rng.choice([1, 2]), on_error="repeat")
    for _ in range(3):
        treated = random_format(rng, reader.metadata.height, reader.metadata.width)
        with suppress(PydecodeError):
            reader.get_planes(some_frames(reader, rng)[:1])
            frames = reader.get_batch(some_frames(reader, rng), format=treated)
            assert np.isfinite(frames).all()
    reader.get_batch([0], format=FrameFormat(size=16, tone_map=True, deinterlace=True))


TARGETS = {
    "headers": fuzz_headers,
    "index": fuzz_index,
    "files": fuzz_files,
    "streams": fuzz_streams,
    "quick": fuzz_quick,
    "audio": fuzz_audio,
    "vectors": fuzz_vectors,
    "treatments": fuzz_treatments,
}
