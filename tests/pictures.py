"""Small videos that are HDR, anamorphic or interlaced, and what the standards make of them."""

import functools
import itertools
import re
import tempfile
from pathlib import Path

import numpy as np

from tests.converter import formulas
from tests.corpus import encode, ffmpeg, quote, x264
from tests.corpus.bits import escape
from tests.corpus.mp4 import set_matrix

WIDTH, HEIGHT = 96, 64
PQ, HLG = "smpte2084", "arib-std-b67"
LOSSLESS = {
    "ffv1": "-c:v ffv1",
    "hevc": "-c:v libx265 -preset ultrafast -x265-params lossless=1:pools=none:log-level=error",
}
# BT.2087's, and BT.2100's.
BT709_FROM_BT2020 = np.linalg.inv(
    [
        [0.627404, 0.329283, 0.043313],
        [0.069097, 0.919540, 0.011362],
        [0.016391, 0.088013, 0.895595],
    ]
)
LUMINANCE = np.array([0.2627, 0.6780, 0.0593])
M1, M2, C1, C2, C3 = 0.1593017578125, 78.84375, 0.8359375, 18.8515625, 18.6875
A, B, C = 0.17883277, 0.28466892, 0.55991073
# The reader follows PQ along chords 1/256 long, which lie up to this share of the light above it.
CURVE_ERROR = 2e-4

# Options, and the size to which they resize a picture of HEIGHT by WIDTH or its transpose.
GEOMETRIES = [
    ({"size": (21, 34)}, (21, 34)),
    ({"size": (70, 130), "interpolation": "bicubic", "flip": True}, (70, 130)),
    ({"size": 30, "interpolation": "area", "region": (3, 5, 50, 41), "crop": 23}, (30, 30)),
    ({"size": 17, "interpolation": "nearest"}, (17, 17)),
    ({"region": (7, 9, 31, 33), "flip": True}, (31, 33)),
    ({"size": 1}, (1, 1)),
]

_scratch = tempfile.TemporaryDirectory()


def new_path(name):
    return Path(tempfile.mkdtemp(dir=_scratch.name), name)


def pq_signal(nits):
    return ((C1 + C2 * (nits / 1e4) ** M1) / (1 + C3 * (nits / 1e4) ** M1)) ** M2


def pq_nits(signal):
    return 1e4 * ((signal ** (1 / M2) - C1).clip(0) / (C2 - C3 * signal ** (1 / M2))) ** (1 / M1)


def hlg_nits(signal):
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - C) / A) + B) / 12)
    return 1000 * (scene @ LUMINANCE)[..., None] ** 0.2 * scene


def eetf(nits):
    """BT.2390's, as printed, from 1,000 nits to 203."""
    e, top = (pq_signal(nits) / pq_signal(1000)).clip(0, 1), pq_signal(203) / pq_signal(1000)
    knee = 1.5 * top - 0.5
    t = (e - knee) / (1 - knee)
    spline = (2 * t**3 - 3 * t**2 + 1) * knee + (t**3 - 2 * t**2 + t) * (1 - knee)
    spline += (-2 * t**3 + 3 * t**2) * top
    return pq_nits(np.where(e < knee, e, spline) * pq_signal(1000))


def tone_mapped(signal, transfer, gains=1):
    """From BT.2020's HDR signal to BT.709's SDR one, both from 0 to 1."""
    nits = (pq_nits if transfer == PQ else hlg_nits)(signal.clip(0, 1)) * gains
    nits = (nits @ BT709_FROM_BT2020.T).clip(0)
    least, most = nits.min(-1, keepdims=True), nits.max(-1, keepdims=True)
    between = (nits - least) / np.maximum(most - least, 1e-12)
    return ((eetf(least) + between * (eetf(most) - eetf(least))) / 203) ** (1 / 2.4)


def assert_tones(frame, signal, transfer):
    """Near black the signal is so steep that light, and not the signal, shows what is an error."""
    sdr = tone_mapped(signal, transfer)
    assert frame.shape == sdr.shape
    if frame.dtype.kind == "u":
        frame = frame / np.iinfo(frame.dtype).max
    # Far above the peak, a weak channel is a small difference of large amounts of light, so the
    # curves' own error can move it by several levels. Allow what that error explains, and no more.
    is_clipped = sdr.max(-1) > 0.99999
    explained = [
        tone_mapped(signal[is_clipped], transfer, np.array(gains))
        for gains in itertools.product([1, 1 + CURVE_ERROR], repeat=3)
    ]
    assert (frame[is_clipped] > np.min(explained, 0) - 0.7 / 255).all()
    assert (frame[is_clipped] < np.max(explained, 0) + 0.7 / 255).all()
    frame, sdr = frame[~is_clipped], sdr[~is_clipped]
    assert np.abs(frame - sdr)[sdr > 0.2].max(initial=0) < 0.7 / 255
    assert np.abs(frame**2.4 - sdr**2.4)[sdr <= 0.2].max(initial=0) < 1e-3


def shaped(image, frame_format, resized):
    """An upright picture's region, at the size `resized`, cropped in its centre and mirrored."""
    top, left, height, width = frame_format.region or (0, 0, *image.shape[:2])
    image = image[top : top + height, left : left + width]
    image = formulas.resize(image, *resized, frame_format.interpolation)
    if side := frame_format.crop:
        top, left = ((length - side) // 2 for length in resized)
        image = image[top : top + side, left : left + side]
    return image[:, ::-1] if frame_format.flip else image


def encoded_tags(transfer, primaries="bt2020", matrix="bt2020nc"):
    """Options for `encode`. FFmpeg 9 takes two of the tags from the frames alone."""
    frames = f"setparams=color_trc={transfer}:color_primaries={primaries}"
    return f"-vf {frames} -colorspace {matrix} -color_range tv"


def hdr_tags(transfer, full_range=False):
    """Options for `write_samples`, which gives them to the input too."""
    color_range = "pc" if full_range else "tv"
    tags = f"-color_trc {transfer} -color_primaries bt2020 -colorspace bt2020nc"
    return f"{tags} -color_range {color_range}"


def write_samples(name, samples, pixel_format, options, tags="", size=(WIDTH, HEIGHT)):
    source = f"-f rawvideo -pix_fmt {pixel_format} -s {size[0]}x{size[1]} {tags} -i -"
    ffmpeg(f"{source} {options} {tags}", path := new_path(name), samples.tobytes())
    return path


def noise_samples(pixel_format, size, chroma=1.0):
    """`chroma` is the share of its range that chroma takes up."""
    top, rng = 2 ** formulas.depth_of(pixel_format), np.random.default_rng(0)
    shapes = formulas.plane_shapes(pixel_format, *size)
    planes = [
        top / 2 + (rng.random(shape).ravel() - 0.5) * top * share
        for shape, share in zip(shapes, (1, chroma, chroma), strict=True)
    ]
    return np.concatenate(planes).astype("<u2" if top > 256 else "u1")


@functools.cache
def hdr_noise(transfer, pixel_format="yuv420p10le", codec="hevc", full=False, size=(WIDTH, HEIGHT)):
    """A file of one picture, and its unclipped HDR signal."""
    samples, tags = noise_samples(pixel_format, size, 0.15), hdr_tags(transfer, full)
    path = write_samples("hdr.mkv", samples, pixel_format, LOSSLESS[codec], tags, size)
    planes = formulas.decode_planes(path, pixel_format, *size)
    return path, formulas.to_rgb(planes, formulas.depth_of(pixel_format), "bt2020nc", full)


def rotated(path):
    """A copy that is shown a quarter turn clockwise."""
    ffmpeg(f"-i {quote(path)} -c copy", out := new_path("turned.mp4"))
    set_matrix(out, 0, 1, -1, 0)
    return out


def spread(plane, first):
    """Keep the rows of the field that starts at row `first`, and interpolate the others."""
    rows = np.arange(len(plane))
    return np.stack([np.interp(rows, rows[first::2], each[first::2]) for each in plane.T], 1)


@functools.cache
def woven_noise(order, pixel_format="yuv420p", size=(WIDTH, HEIGHT), tags=""):
    """An interlaced picture; and a progressive file of what its first field should become."""
    samples = noise_samples(pixel_format, size, 0.15 if tags else 1.0)
    shapes = formulas.plane_shapes(pixel_format, *size)
    planes = np.split(samples, np.cumsum([np.prod(shape) for shape in shapes[:2]]))
    # Even samples, so that no mean has to be rounded.
    planes = [(plane // 2 * 2).reshape(shape) for plane, shape in zip(planes, shapes, strict=True)]
    whole = [spread(plane, order == "bff").astype(samples.dtype) for plane in planes]

    def write(planes, options):
        samples = np.concatenate([plane.ravel() for plane in planes])
        return write_samples("a.mkv", samples, pixel_format, options, tags, size)

    # FFmpeg 5.1 loses rows of a tiny picture when it codes it in several slices.
    woven = write(planes, f"-vf setfield={order} -c:v ffv1 -level 3 -slices 1")
    return woven, write(whole, "-c:v ffv1")


@functools.cache
def mixed_mpeg2():
    """Twelve frames each: progressive, top field first, and bottom field first."""
    kinds = ("", "-vf setfield=tff -flags +ilme+ildct", "-vf setfield=bff -flags +ilme+ildct")
    codec = "-c:v mpeg2video -q:v 4 -g 6 -bf 2 -f mpeg2video"
    parts = [
        encode(None, f"{kind} {codec}", count=12, first=12 * n) for n, kind in enumerate(kinds)
    ]
    (path := new_path("mixed.m2v")).write_bytes(b"".join(parts))
    return path


@functools.cache
def telecined(*params):
    """Film in H.264, whose messages have a player repeat fields: 3, 2, 3, 2."""
    stream = encode(
        None, f"{x264('pic-struct=1', 'bframes=0', 'keyint=5', *params)} -f h264", count=20
    )
    # Each with its flags for clock timestamps.
    structures = iter(["001100", "0101000", "010000", "0110000"] * 5)

    def retime(found):
        payload = found[1].replace(b"\0\0\3", b"\0\0")
        bits = "".join(f"{byte:08b}" for byte in payload).rstrip("0")
        assert bits.endswith("000001")
        bits = bits[:-6] + next(structures) + "1"
        bits += "0" * (-len(bits) % 8)
        payload = int(bits, 2).to_bytes(len(bits) // 8)
        return b"\0\0\1\6" + escape(bytes([1, len(payload)]) + payload + b"\x80")

    stream = re.sub(rb"\0\0\x01\x06\x01.(.+?)\x80(?=\0\0\0?\x01)", retime, stream, flags=re.DOTALL)
    assert next(structures, None) is None
    (path := new_path("film.h264")).write_bytes(stream)
    return path
