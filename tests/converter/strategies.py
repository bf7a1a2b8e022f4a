from hypothesis import strategies as st

from pydecode import FrameFormat
from pydecode.format import DTYPES, INTERPOLATIONS, LAYOUTS, Orientation
from tests.converter.noise import SUBSAMPLING, Noise

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# Most are long enough for vectors, and end anywhere within one.
SIDES = st.integers(8, 70) | st.integers(60, 200) | st.integers(1, 9)


@st.composite
def pictures(draw, transfers=("unknown",)):
    chroma = draw(st.sampled_from(["420", *SUBSAMPLING]))
    depth = 8 if chroma == "411" else draw(st.sampled_from([8, 8, 10, 12, 16]))
    height, width = draw(SIDES), draw(SIDES)
    # FFmpeg 5.1 takes a deep picture's odd column for half a chroma sample.
    width += width % 2 * (depth > 8 and chroma in ("420", "422"))
    turn = Orientation(*(draw(st.booleans()) for _ in range(3)))
    tags = draw(st.booleans()), draw(st.sampled_from("pptb"))
    return Noise(height, width, chroma, depth, *tags, turn, draw(st.sampled_from(transfers)))


@st.composite
def boxes(draw, height, width):
    """None, or a part that leaves out up to half of each side."""
    if not draw(st.booleans()):
        return None
    top, bottom, left, right = (
        draw(st.integers(0, n // 4)) for n in (height, height, width, width)
    )
    return top, left, height - top - bottom, width - left - right


@st.composite
def conversions(draw, transfers=("unknown",)):
    """A picture, and a format for it."""
    picture = draw(pictures(transfers))
    upright = picture[:2][:: -1 if picture.orientation.transpose else 1]
    region = draw(boxes(*upright))
    size = [draw(SIDES | st.just(side)) for side in (region or upright)[-2:]]
    channels, dtype = draw(st.sampled_from(["rgb", "bgr", "gray"])), draw(st.sampled_from(DTYPES))
    count = 1 if channels == "gray" else 3
    scaling = {"mean": MEAN[:count], "std": STD[:count]} if dtype.startswith("float") else {}
    return picture, FrameFormat(
        size=size,
        region=region,
        crop=draw(boxes(*size)),
        interpolation=draw(st.sampled_from(INTERPOLATIONS)),
        channels=channels,
        dtype=dtype,
        layout=draw(st.sampled_from(LAYOUTS)),
        flip=draw(st.booleans()),
        deinterlace=picture.scan != "p",
        tone_map=picture.transfer != "unknown",
        **scaling,
    )


ANY_CONVERSION = conversions(("unknown", "unknown", "smpte2084", "arib-std-b67"))
