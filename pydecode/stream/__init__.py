"""Reading forwards from what cannot seek, and may never end."""

from pydecode.stream.reader import VideoStream

__all__ = ["VideoStream"]
