import pytest

from tests.corpus import quote, video
from tests.sound import sweeps, write_audio


@pytest.fixture(scope="session")
def film(tmp_path_factory):
    """100 frames, with stereo AAC at 44.1 kHz."""
    path = tmp_path_factory.mktemp("film") / "film.mp4"
    options = f"-i {quote(video('h264_bpyramid'))} -c:v copy -c:a aac -aac_pns 0"
    return write_audio(path, sweeps(4, 44100), 44100, options)
