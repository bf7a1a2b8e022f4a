"""Past a limit comes a quick, clear refusal, even under a memory cap."""

import shutil
import struct
import sys
import zlib

import pytest

from pydecode import LimitError, OpenError, PydecodeError, VideoReader, limits
from tests.corpus import ffmpeg, quote, video
from tests.corpus.mp4 import patch_box
from tests.helpers import run_python

CAPPED = """
    import os, resource, sys
    from pydecode import PydecodeError, VideoReader
    used = int(open("/proc/self/statm").read().split()[0]) * 4096
    resource.setrlimit(resource.RLIMIT_AS, (used + 2**29, used + 2**29))
    try:
        reader = VideoReader(sys.argv[1], num_threads=1, index=False)
        reader[:]
    except MemoryError as error:
        print(error, reader[-1].shape)
    except PydecodeError as error:
        print(error)
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")


@linux
def test_a_whole_film_is_refused_with_advice(long_video):
    message = run_python(CAPPED, long_video)
    assert "90,000 frames of" in message
    assert "hour.mp4 need 7.0 GiB" in message
    assert "iter_batches" in message
    assert message.endswith("(144, 192, 3)\n")


def test_a_batch_larger_than_the_machine_is_refused_before_it_is_promised(long_video):
    reader = VideoReader(long_video, width=8000, height=8000)
    with pytest.raises(MemoryError, match="iter_batches"):
        reader[:]


@linux
def test_a_header_that_claims_a_giant_picture_is_refused(tmp_path):
    path = tmp_path / "giant.y4m"
    path.write_bytes(b"YUV4MPEG2 W16000 H16000 F25:1 C420\nFRAME\n" + bytes(1000))
    assert "giant.y4m: its 16000x16000 pictures pass the limit" in run_python(CAPPED, path)


@linux
def test_a_bitstream_that_claims_a_giant_picture_is_refused(tmp_path):
    data = video("vp8_altref").read_bytes()
    start = b"\x9d\x01\x2a"
    path = tmp_path / "giant.webm"
    path.write_bytes(data.replace(start + struct.pack("<HH", 192, 144), start + b"\x80\x3e" * 2))
    message = run_python(CAPPED, path)
    assert "giant.webm" in message
    assert "16000x16000" in message


def test_8k_is_within_the_limits(tmp_path):
    ffmpeg("-f lavfi -i color=red:8192x4320 -frames:v 1 -c:v mjpeg", tmp_path / "8k.avi")
    frame = VideoReader(tmp_path / "8k.avi")[0]
    assert frame.shape == (4320, 8192, 3)
    assert frame[-1, -1, 0] > 240


def test_too_many_packets_are_refused(long_video, monkeypatch):
    assert limits.PACKETS.most(2**30) > 24 * 3600 * 60
    monkeypatch.setitem(vars(limits.PACKETS), "ceiling", 5000)
    with pytest.raises(PydecodeError, match=r"hour\.mp4.*more packets than the limit of 5,000"):
        VideoReader(long_video, index=False, scan="quick")


def test_a_table_of_absurd_size_is_an_open_error(tmp_path):
    path = shutil.copy(video("h264_plain"), tmp_path / "absurd.mp4")
    patch_box(path, "moov/trak/mdia/minf/stbl/stsz", 12, struct.pack(">II", 1, 2**31 - 1))
    patch_box(path, "moov/trak/mdia/minf/stbl/stco", 12, struct.pack(">I", 2**28))
    with pytest.raises(PydecodeError, match=r"absurd\.mp4"):
        VideoReader(path)


def box(name, *parts):
    return struct.pack(">I4s", 8 + sum(map(len, parts)), name) + b"".join(parts)


def words(*values):
    return struct.pack(f">{len(values)}I", *values)


def overlapping(real, chunks, samples, size=8, kind=b"vide", edits=0, wrap=lambda moov: moov):
    """A real MP4's description, with chunks that all lie at one place."""

    def old(name):
        at = real.rindex(name) - 4
        return real[at : at + int.from_bytes(real[at : at + 4])]

    count, start = chunks * samples, len(old(b"ftyp")) + 8
    table = box(
        b"stbl",
        old(b"stsd"),
        box(b"stts", words(0, 1, count, 512)),
        box(b"stsc", words(0, 1, 1, samples, 1)),
        box(b"stsz", words(0, size, count)),
        box(b"stco", words(0, chunks, *[start] * chunks)),
    )
    media = old(b"mdhd"), box(b"hdlr", bytes(8), kind, bytes(13)), box(b"minf", table)
    listing = box(b"edts", box(b"elst", words(0, edits, *[2**30, 0, 2**16] * edits)))
    track = box(b"trak", old(b"tkhd"), listing * bool(edits), box(b"mdia", *media))
    return old(b"ftyp") + box(b"mdat", b"\1" * 32000) + wrap(box(b"moov", old(b"mvhd"), track))


def compressed(moov):
    packed = box(b"cmvd", words(len(moov)), zlib.compress(moov))
    return box(b"moov", box(b"cmov", box(b"dcom", b"zlib"), packed))


def made(folder, name, arguments):
    ffmpeg(arguments, folder / name)
    return (folder / name).read_bytes()


def small_mp4(folder, *options):
    return made(folder, "v.mp4", " ".join(["-f lavfi -i color=s=64x48:d=0.2", *options]))


def long_fragment(folder):
    run = box(b"traf", box(b"tfhd", words(0x20018, 1, 512, 1)), box(b"trun", words(0, 40_000_000)))
    return small_mp4(folder, "-movflags frag_keyframe+empty_moov") + box(b"moof", run)


def dots(side, count):
    dot = b"\x21\xf9\x04\x04\x04\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0"
    head = b"GIF89a" + struct.pack("<HH", side, side) + b"\x80\0\0\0\0\0\xff\xff\xff"
    return head + dot * count + b";"


def understated(folder):
    """Its header says 16x16."""
    first = made(folder, "a.h264", "-f lavfi -i color=s=4000x4000:d=0.08 -preset ultrafast -qp 51")
    # Without a keyframe whose headers prove it, the stream has to be decoded.
    second = first[first.rindex(b"\0\0\0\1") :]
    (folder / "b.h264").write_bytes(first[: first.index(b"\0\0\1\x65")] + second * 2000)
    data = made(folder, "b.mov", f"-r 25 -f h264 -i {quote(folder / 'b.h264')} -c copy -copyinkf")
    return data.replace(struct.pack(">HH", 4000, 4000), struct.pack(">HH", 16, 16))


def repeated_silence(folder):
    """WavPack that states no length."""
    one = ffmpeg("-f lavfi -i anullsrc=mono:262144 -t 1 -frame_size 131072 -f wv", "-")
    block = one[: one.index(b"wvpk", 1)]
    block = block[:12] + b"\xff" * 4 + block[16:]
    return block * (140_000 // len(block))


COSTLY = {
    "many samples": (lambda at: overlapping(small_mp4(at), 1, 19_000_000), "in its tables"),
    "overlap": (lambda at: overlapping(small_mp4(at), 4000, 4000), "in its tables"),
    "less overlap": (lambda at: overlapping(small_mp4(at), 400, 4000), "more packets than"),
    "large packets": (lambda at: overlapping(small_mp4(at), 8000, 1, 32000), "bytes in its"),
    "edits": (lambda at: overlapping(small_mp4(at), 10, 4000, edits=500), "in its tables"),
    "compressed": (lambda at: overlapping(small_mp4(at), 1, 2**25, wrap=compressed), "tables"),
    "fragment": (long_fragment, "in its tables"),
    "huge gif": (lambda at: dots(11000, 300), "11000x11000 pictures pass the limit"),
    "long gif": (lambda at: dots(4000, 300), "pixels to decode"),
    "understated": (understated, "pixels to decode"),
    "audio overlap": (
        lambda at: overlapping(
            made(at, "a.m4a", "-f lavfi -i sine=d=0.2"), 4000, 4000, kind=b"soun"
        ),
        "in its tables",
    ),
    "audio silence": (repeated_silence, "samples to decode"),
}
OPEN_CAPPED = """
    import resource, sys
    from pydecode import AudioReader, LimitError, OpenError, VideoReader
    used = int(open("/proc/self/statm").read().split()[0]) * 4096
    resource.setrlimit(resource.RLIMIT_AS, (used + 450_000_000,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    for scan in ("full", "quick")[: 1 + ("mp4" in sys.argv[1])]:
        try:
            (AudioReader if "audio" in sys.argv[2] else VideoReader)(sys.argv[1], scan=scan)
        except LimitError as error:
            print(isinstance(error, OpenError), error)
"""


@linux
@pytest.mark.parametrize("name", COSTLY)
def test_a_small_file_cannot_cost_much_to_open(tmp_path, name):
    make, cause = COSTLY[name]
    data = make(tmp_path)
    assert len(data) < 150_000
    path = tmp_path / ("upload.mp4" if b"ftyp" in data[:8] else "upload")
    path.write_bytes(data)
    lines = run_python(OPEN_CAPPED, path, name).splitlines()
    assert len(lines) == 1 + (path.suffix == ".mp4")
    assert all(line.startswith("True") and "upload" in line and cause in line for line in lines)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("black.mov", "-f lavfi -i color=s=1920x1080:d=24,format=rgb24 -c:v qtrle -g 1000"),
        ("sound.mov", "-f lavfi -i color=s=64x48:r=1:d=400 -f lavfi -i anullsrc=mono:8000"
         " -t 400 -c:a adpcm_ima_qt"),
    ],
)  # fmt: skip
def test_files_that_compress_as_well_as_real_ones_can_are_within_the_limits(
    tmp_path, name, arguments
):
    assert len(VideoReader(made(tmp_path, name, arguments))) >= 400


@linux
@pytest.mark.parametrize(
    "call", ["sample(count=10**8)", "sample(fps=1e8)", "iter_batches(1, 1e-9)"]
)
def test_an_absurd_sample_is_refused_before_it_is_listed(call):
    program = CAPPED.replace("reader[:]", f"reader.{call}").replace("2**29", "2**27")
    message = run_python(program, video("h264_plain"))
    assert "h264_plain" in message
    assert "iter_batches()" in message or "the limit is 20,000,000" in message


def test_a_default_limit_raises_both_errors():
    with pytest.raises(LimitError) as caught:
        VideoReader(dots(11000, 2))
    assert isinstance(caught.value, OpenError)
