"""The asyncio example of docs/serving.md cancels a read, and keeps to its limits."""

import asyncio
import threading

import pytest

from pydecode import ClosedError, LimitError, VideoReader
from pydecode._read import execute
from tests.corpus import video
from tests.helpers import examples_in


@pytest.fixture
def load():
    [example] = [code for code in examples_in("serving.md") if "async def load" in code]
    exec(example.replace("asyncio.run(main())", ""), names := {})
    return names["load"]


def test_cancelling_stops_the_read(load, long_video, monkeypatch):
    has_begun, has_ended, outcomes = threading.Event(), threading.Event(), []
    decode, sample = execute.decode, VideoReader.sample

    def sampling(reader, **options):
        try:
            outcomes.append(sample(reader, **options))
        except ClosedError as error:
            outcomes.append(error)
        has_ended.set()

    monkeypatch.setattr(execute, "decode", lambda *rest: has_begun.set() or decode(*rest))
    monkeypatch.setattr(VideoReader, "sample", sampling)

    async def main():
        task = asyncio.create_task(load(long_video.read_bytes()))
        assert await asyncio.to_thread(has_begun.wait, 60)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert has_ended.wait(60)
    assert [type(outcome) for outcome in outcomes] == [ClosedError]


def test_an_upload_is_read_or_refused(load):
    frames = asyncio.run(load(video("h264_plain").read_bytes()))
    assert frames.data.shape == (8, 140, 196, 3)
    with pytest.raises(LimitError, match="4000x4000"):
        asyncio.run(load(b"YUV4MPEG2 W4000 H4000 F25:1 C420\nFRAME\n" + bytes(1000)))
