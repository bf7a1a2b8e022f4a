"""Images of more than 8 bits, in the stand-in for torchcodec."""

import io

import numpy as np
import pytest
from PIL import Image

from tests.png import TURNED, deep_png, deep_samples


@pytest.fixture
def decode(torch):
    from pydecode.compat.torchcodec_media import decode_image

    return lambda *given, **options: decode_image(*given, **options).permute(1, 2, 0).numpy()


def saved(samples, kind):
    Image.fromarray(samples).save(file := io.BytesIO(), kind)
    return file.getvalue()


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_deep_png_is_scaled_or_kept(decode, channels, tmp_path):
    samples = deep_samples(channels)
    (tmp_path / "a.png").write_bytes(deep_png(samples))
    color = samples[..., [0, 0, 0] if channels < 3 else [0, 1, 2]]
    assert np.array_equal(decode(tmp_path / "a.png"), np.rint(color / 257))
    kept = decode(deep_png(samples, eXIf=TURNED), mode="UNCHANGED", output_dtype="auto")
    assert np.array_equal(kept, np.rot90(samples, -1))


@pytest.mark.parametrize("kind", ["TIFF", "PPM"])
def test_other_deep_gray_images_are_scaled(decode, kind):
    samples = deep_samples(1)
    assert np.array_equal(decode(saved(samples[..., 0], kind), mode="GRAY"), np.rint(samples / 257))


@pytest.mark.parametrize("samples", [np.full((2, 2), 0.5, "f4"), np.full((2, 2), 2**20, "i4")])
def test_samples_without_a_known_white_are_refused(decode, samples):
    with pytest.raises(RuntimeError, match="at most 16 bits"):
        decode(saved(samples, "TIFF"))


def test_8_bits_are_stretched_to_16(decode, torch):
    image = saved(np.array([[0, 1, 255]], np.uint8), "PNG")
    assert decode(image, mode="GRAY", output_dtype=torch.uint16).ravel().tolist() == [0, 257, 65535]
