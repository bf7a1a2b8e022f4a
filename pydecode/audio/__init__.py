"""Reading audio, alone and with video."""

from pydecode.audio.readers import AudioReader, AVReader

__all__ = ["AVReader", "AudioReader"]
