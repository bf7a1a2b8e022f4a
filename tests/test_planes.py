"""What the decoder has beyond RGB: its own samples, and alpha."""

from dataclasses import replace

import numpy as np
import pytest

from pydecode import FrameFormat, LostFrameError, VideoReader
from tests.corpus import ffmpeg, quote, video
from tests.helpers import truth, write_depth

WIDTH, HEIGHT = 38, 26


def raw(path, pixel_format):
    return ffmpeg(
        f"-i {quote(path)} -fps_mode passthrough -f rawvideo -pix_fmt {pixel_format}", "-"
    )


def noise(folder, pixel_format, codec):
    """A video with noise in every component, alpha too."""
    samples = np.random.default_rng(0).integers(0, 2**16, (3, HEIGHT, WIDTH, 4)).astype("<u2")
    source = f"-f rawvideo -pix_fmt rgba64le -s {WIDTH}x{HEIGHT} -i pipe:0"
    path = folder / ("noise.nut" if codec in ("ffv1", "rawvideo") else "noise.mov")
    ffmpeg(f"{source} -pix_fmt {pixel_format} -c:v {codec}", path, samples.tobytes())
    return path


def joined(frames):
    return b"".join(plane.tobytes() for planes in frames for plane in planes)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    "name", ["h264_bpyramid", "hevc_10bit", "odd_size_420", "h264_422", "av1_film_grain", "wmv"]
)
def test_planes_are_the_decoders_samples_in_any_order(name, threads):
    reader = VideoReader(video(name), num_threads=threads, format=FrameFormat(size=8))
    frames = reader.get_planes(range(len(reader)))
    assert joined(frames) == raw(video(name), reader.metadata.pixel_format)
    assert frames[0][0].shape == (reader.metadata.height, reader.metadata.width)
    assert frames[0][0].dtype == (np.uint16 if "10" in name else np.uint8)
    for order in [40, 3, 40, -1], [4], [5], [6], [4, 5], [4, 5], [4, 5], []:
        found = reader.get_planes(order)
        assert joined(found) == joined(frames[i] for i in order)
        for planes in found:
            planes[0][:] = 0
    assert reader.stats.hits > 0


@pytest.mark.parametrize("name", ["rotate_90", "rotate_180", "rotate_270", "phone_mirrored"])
def test_planes_are_upright(name):
    reader = VideoReader(video(name))
    frames = reader.get_planes(range(len(reader)))
    assert joined(frames) == raw(video(name), reader.metadata.pixel_format)
    assert all(plane.flags.c_contiguous for plane in frames[0])


@pytest.mark.parametrize(
    ("stored", "codec", "packed", "count"),
    [
        ("rgb24", "png", "rgb24", 3),
        ("bgra", "ffv1", "rgba", 4),
        ("gbrp16le", "ffv1", "rgb48le", 3),
        ("rgba64be", "png", "rgba64le", 4),
        ("pal8", "png", "rgba", 4),
        ("ya8", "png", "ya8", 2),
    ],
)
def test_other_formats_are_split_into_their_components(tmp_path, stored, codec, packed, count):
    frames = VideoReader(path := noise(tmp_path, stored, codec)).get_planes([0, 1, 2])
    assert np.shape(frames) == (3, count, HEIGHT, WIDTH)
    assert np.moveaxis(frames, 1, -1).tobytes() == raw(path, packed)


def test_packed_yuv_is_split_too(tmp_path):
    path = noise(tmp_path, "uyvy422", "rawvideo")
    assert joined(VideoReader(path).get_planes([0, 1, 2])) == raw(path, "yuv422p")


def test_a_depth_map_has_its_codes(tmp_path, torch):
    path, codes = write_depth(tmp_path, 12)
    [(plane,)] = VideoReader(path, output="torch").get_planes([1])
    assert isinstance(plane, torch.Tensor)
    assert np.array_equal(plane.numpy(), codes[1])


def test_a_picture_of_another_size_keeps_it():
    first, last = VideoReader(video("resolution_change")).get_planes([0, -1])
    assert first[0].shape != last[0].shape


def test_lost_planes_follow_on_error():
    path = video("h264_key_zeroed")
    repeating = VideoReader(path, on_error="repeat")
    frames = repeating.get_planes(range(len(repeating)))
    lost = repeating.stats.substituted[0]
    assert joined([frames[lost]]) == joined([frames[lost - 1]])
    [black] = VideoReader(path, on_error="black").get_planes([lost])
    assert [np.unique(plane).tolist() for plane in black] == [[16], [128], [128]]
    assert [plane.shape for plane in black] == [plane.shape for plane in frames[0]]
    with pytest.raises(LostFrameError):
        VideoReader(path).get_planes([lost])


ALPHAS = [
    ("yuva420p", "ffv1"),
    ("yuva444p10le", "prores_ks"),
    ("argb", "qtrle"),
    ("rgba64be", "png"),
    ("ya8", "png"),
]


@pytest.mark.parametrize(("stored", "codec"), ALPHAS)
def test_rgba_is_rgb_with_the_decoders_alpha(tmp_path, stored, codec):
    reader = VideoReader(noise(tmp_path, stored, codec))
    alpha = np.array([planes[-1] for planes in reader.get_planes([0, 2])])
    alpha = alpha / (2**reader.metadata.bit_depth - 1)
    assert alpha.std() > 0.2
    for dtype, white in ("uint8", 255), ("uint16", 65535):
        frames = reader.get_batch([0, 2], format=FrameFormat(channels="rgba", dtype=dtype))
        assert np.array_equal(
            frames[..., :3], reader.get_batch([0, 2], format=FrameFormat(dtype=dtype))
        )
        assert np.abs(frames[..., 3] - alpha * white).max() <= 0.51


@pytest.mark.parametrize(
    "options",
    [
        {"size": (13, 50), "flip": True, "layout": "CHW"},
        {"region": (1, 3, 20, 20), "size": 9, "dtype": "float32", "mean": 0.5, "std": 0.5},
        {"size": 40, "fit": "pad", "dtype": "float16"},
    ],
    ids=str,
)
def test_alpha_is_resized_as_a_colour_is(tmp_path, options):
    samples = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 1), np.uint8).repeat(4, 2)
    source = f"-f rawvideo -pix_fmt rgba -s {WIDTH}x{HEIGHT} -i pipe:0"
    ffmpeg(source, tmp_path / "gray.png", samples.tobytes())
    frame_format = FrameFormat(channels="rgba", **options)
    frame = VideoReader(tmp_path / "gray.png", format=frame_format)[0]
    red, _, _, alpha = frame if "layout" in options else np.moveaxis(frame, 2, 0)
    if "fit" in options:
        assert (alpha[:6] == 1).all()
        assert not red[:6].any()
        red, alpha = red[6:33], alpha[6:33]
    assert np.allclose(red, alpha, atol=1e-3)
    assert red.std() > 0.05


def test_a_palette_gives_its_transparency(tmp_path):
    from PIL import Image

    picture = Image.new("P", (8, 8))
    picture.putpalette([255, 0, 0, 0, 255, 0])
    picture.putpixel((2, 1), 1)
    picture.save(tmp_path / "dot.png", transparency=bytes([7, 200]))
    frame = VideoReader(tmp_path / "dot.png", format=FrameFormat(channels="rgba"))[0]
    assert (frame[0, 0].tolist(), frame[1, 2].tolist()) == ([255, 0, 0, 7], [0, 255, 0, 200])


def test_a_video_without_alpha_is_opaque_and_so_is_a_black_substitute():
    rgba = FrameFormat(channels="rgba")
    found = VideoReader(video("h264_plain")).sample(count=2, format=rgba)
    assert np.array_equal(found.data[..., :3], truth("h264_plain")[[0, -1]])
    assert (found.data[..., 3] == 255).all()
    assert found._repr_png_().startswith(b"\x89PNG")
    reader = VideoReader(video("h264_key_zeroed"), on_error="black")
    frames = reader.get_batch(range(100), format=replace(rgba, dtype="float32"))
    assert (frames[reader.stats.substituted[0]] == (0, 0, 0, 1)).all()
