"""decord's phrases stand in sentences."""

import pytest

from pydecode import AudioReader, PydecodeError, VideoReader
from tests.corpus import video

NO_STREAM = "pydecode cannot find video stream with wanted index"


@pytest.mark.parametrize(
    ("reader", "case", "options", "message"),
    [
        (VideoReader, None, {}, "Error reading {}: No such file or directory"),
        (AudioReader, None, {}, "ERROR opening the audio of {}: No such file or directory"),
        (AudioReader, "h264_plain", {}, "Error reading {}: Can't find audio stream"),
        (
            VideoReader,
            "audio_only",
            {},
            f"Error reading {{}}: {NO_STREAM}: -1 (any that it can decode) among its 1 stream(s)",
        ),
        (
            VideoReader,
            "h264_plain",
            {"stream_index": 4},
            f"Error reading {{}}: {NO_STREAM}: 4 among its 1 stream(s)",
        ),
    ],
)
def test_a_failed_open(reader, case, options, message, tmp_path):
    path = video(case) if case else tmp_path / "absent.mp4"
    with pytest.raises(PydecodeError) as caught:
        reader(path, **options)
    assert str(caught.value) == message.format(path)
