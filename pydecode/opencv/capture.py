"""`VideoCapture`: OpenCV's face over the core."""

from __future__ import annotations

import io
import operator
import os
import sys
from abc import ABC
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

from pydecode._base.arguments import integer
from pydecode.errors import ClosedError, PydecodeError
from pydecode.opencv import constants as cv
from pydecode.opencv import real
from pydecode.opencv.file_capture import FileCapture, logger
from pydecode.source.opening import open_from_start
from pydecode.source.remote import urls

# What OpenCV 5 gives for a property that a capture lacks.
UNKNOWN = -1.0
TIMEOUTS = cv.CAP_PROP_OPEN_TIMEOUT_MSEC, cv.CAP_PROP_READ_TIMEOUT_MSEC
# Parameters of an open with these values ask for what pydecode does anyway. The second value of
# the last leaves the choice to the backend.
DEFAULTS = {
    (cv.CAP_PROP_CONVERT_RGB, 1),
    (cv.CAP_PROP_HW_ACCELERATION, 0),
    (cv.CAP_PROP_HW_ACCELERATION, 1),
}
# LRF_HAS_KEY_FRAME, FRAME_TYPE, PTS and DTS_DELAY, which describe the frame last grabbed.
FRAME_PROPERTIES = 67, 69, 71, 72
# OpenCV walks so many frames sooner than it seeks.
LONGEST_WALK = 32
# The flag for which `retrieve` gives the codec's headers.
EXTRADATA = 1
SOURCE_KEYWORDS = "filename", "index", "source"
_NOTHING: Any = object()


class VideoCapture(ABC):  # noqa: B024 (OpenCV's class is registered as a subclass.)
    """OpenCV's interface, with the true frames, count and position of a file or a URL.

    Cameras, live streams, pipelines and patterns of images go to OpenCV's own class.
    """

    # So named that a subclass's attributes cannot collide with them, and here for one that skips
    # `__init__`. Beside a file, `__real` answers for the properties that pydecode lacks.
    __file: FileCapture | None = None
    __real: Any = None
    __arguments: tuple[Any, ...] = ()
    __raises = False

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        """Takes the arguments of `open`, or none."""
        if arguments or keywords:
            VideoCapture.open(self, *arguments, **keywords)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For `isinstance` in the modules that imported OpenCV's class before the alias."""
        return real.replaced if real.replaced and type(self) is VideoCapture else type(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __reduce_ex__(self, protocol: object) -> Any:
        raise TypeError("cannot pickle a VideoCapture; a VideoReader can be pickled")

    def open(
        self,
        source: Any = _NOTHING,
        /,
        apiPreference: int | None = cv.CAP_ANY,
        params: Sequence[int] | None = None,
        **named: Any,
    ) -> bool:
        """Open a `filename`, a camera's `index`, or a `source` with `read` and `seek`.

        `params` are pairs of a property and its value. If it fails, the cause is logged.
        """
        given = [*named.values(), *[source] * (source is not _NOTHING)]
        if len(given) != 1 or not named.keys() <= {*SOURCE_KEYWORDS}:
            raise TypeError(f"give one of {', '.join(SOURCE_KEYWORDS)}; then apiPreference, params")
        source = _checked_source(*given)
        backend = cv.CAP_ANY if apiPreference is None else integer("apiPreference", apiPreference)
        pairs = [integer("each of params", each) for each in (() if params is None else params)]
        if len(pairs) % 2:
            raise ValueError("params must be pairs of a property and its value")
        VideoCapture.release(self)
        self.__arguments = (source, backend, pairs) if pairs else (source, backend)
        if hasattr(source, "read"):
            self.__arguments = source, backend or cv.CAP_FFMPEG, pairs
        if cause := self.__open(source, backend, dict(zip(pairs[::2], pairs[1::2], strict=True))):
            VideoCapture.release(self)
            logger.warning("%s", cause)
            return self.__fail(cause)
        return True

    def __open(self, source: Any, backend: int, params: dict[int, int]) -> str:
        """Return why it failed, if it did."""
        threads = max(params.pop(cv.CAP_PROP_N_THREADS, 0), 0)
        timeout = max(0, *(params.pop(name, 0) for name in TIMEOUTS)) / 1000 or None
        is_ours = backend in (cv.CAP_ANY, cv.CAP_FFMPEG) and params.items() <= DEFAULTS
        is_name, cause = isinstance(source, str), ""
        if is_ours and (not real.needs_opencv(source, timeout) if is_name else _is_file(source)):
            options = {"timeout": timeout} if timeout and is_name and urls.is_http(source) else {}
            content = source.getvalue() if type(source) is io.BytesIO else source
            try:
                self.__file = FileCapture(partial(open_from_start, content, options), threads)
                return ""
            except PydecodeError as error:
                cause = str(error)
            # Under the alias, whatever OpenCV could open must still open, such as a playlist.
            if not real.replaced:
                return cause
        if not (capture_class := real.capture_class()):
            return f"Opening {real.shown(source)} in this way needs OpenCV, which is not installed"
        if _is_file(source):
            source.seek(0)
        self.__real = capture_class(*self.__arguments)
        if not self.__real.isOpened():
            return cause or f"OpenCV cannot open {real.shown(source)}"
        self.__real.setExceptionMode(self.__raises)
        return ""

    def __ask_real(self) -> Any:
        """OpenCV's capture of the same source, opened on first use; None without OpenCV."""
        if self.__real or not (capture_class := real.capture_class()):
            return self.__real
        if not (file := self.__file):
            return capture_class()
        source, *rest = self.__arguments
        if _is_file(source):
            # OpenCV counts on a file's position, which pydecode moves.
            source = io.BytesIO(file.video.storage.read(0, file.video.storage.size))
        self.__real = capture_class(source, *rest)
        return self.__real

    def __align_real(self, position: int) -> None:
        gap = position - int(self.__real.get(cv.CAP_PROP_POS_FRAMES))
        if not 0 <= gap <= LONGEST_WALK:
            self.__real.set(cv.CAP_PROP_POS_FRAMES, position)
            return
        for _ in range(gap):
            self.__real.grab()

    def __fail(self, cause: object) -> bool:
        if self.__raises:
            raise getattr(sys.modules.get("cv2"), "error", PydecodeError)(str(cause))
        return False

    def isOpened(self) -> bool:
        return bool(self.__file or (self.__real and self.__real.isOpened()))

    def release(self) -> None:
        """Free the file and the decoders. A read on another thread is stopped, and fails."""
        file, capture = self.__file, self.__real
        self.__file, self.__real, self.__arguments = None, None, ()
        if file:
            file.video.close()
        if capture:
            capture.release()

    def grab(self) -> bool:
        """Move on by a frame. In a file, that decodes nothing."""
        if file := self.__file:
            return file.grab() or self.__fail("there is no further frame")
        return self.__real.grab() if self.__real else self.__fail("the capture is not open")

    def retrieve(self, image: Any = None, flag: int = 0) -> tuple[bool, Any]:
        """Decode the frame that was last grabbed, as BGR: into `image`, if that fits."""
        if (file := self.__file) and flag != EXTRADATA:
            is_decoded, frame = self.__decode(file.retrieve, image)
            # Unlike `read`, OpenCV's gives the array back after a failure.
            return is_decoded, frame if is_decoded else image
        if capture := self.__ask_real() if file else self.__real:
            return capture.retrieve(image, flag)
        return self.__fail("there is nothing to retrieve"), image

    def read(self, image: Any = None) -> tuple[bool, Any]:
        """Grab the next frame and retrieve it. At the end, it gives `(False, None)`."""
        if file := self.__file:
            return self.__decode(file.read, image)
        if self.__real:
            return self.__real.read(image)
        return self.__fail("the capture is not open"), None

    def __decode(self, decode: Callable[[Any], Any], image: Any) -> tuple[bool, Any]:
        try:
            frame = decode(image)
        except MemoryError:
            raise
        except PydecodeError as error:
            if not isinstance(error, ClosedError):
                logger.error("%s", str(error))
            return self.__fail(error), None
        if frame is None:
            return self.__fail("there is no frame at this position"), None
        return True, type(image)(frame) if type(image).__name__ == "UMat" else frame

    def get(self, propId: int) -> float:
        """A property's value. Those that pydecode lacks are OpenCV's."""
        name, file = integer("propId", propId), self.__file
        if file and (value := file.get(name)) is not None:
            return float(value)
        if not (capture := self.__ask_real()):
            return UNKNOWN
        if file and name in FRAME_PROPERTIES:
            self.__align_real(file.position)
        return capture.get(name)

    def set(self, propId: int, value: float) -> bool:
        """Return whether the property took the value."""
        name, file = integer("propId", propId), self.__file
        if not file and self.__real:
            return self.__real.set(name, value)
        if isinstance(value, str | bytes):
            raise TypeError(f"value must be a number, not {value!r}")
        value = float(0 if value is None else value)
        is_set = file.set(name, value) if file else False
        if file and is_set is None and self.__ask_real() and self.__real.set(name, value):
            # Frames are now something that only OpenCV gives, such as raw packets.
            self.__real.set(cv.CAP_PROP_ORIENTATION_AUTO, float(file.is_upright))
            self.__align_real(file.position)
            self.__real.setExceptionMode(self.__raises)
            self.__file, is_set = None, True
            file.video.close()
        return is_set or self.__fail(f"property {name} cannot be set to {value}")

    def getBackendName(self) -> str:
        """For a file it is FFMPEG, as programs expect."""
        if self.__file:
            return "FFMPEG"
        if not (capture := self.__ask_real()):
            raise ClosedError("the capture is not open, so it has no backend")
        return capture.getBackendName()

    def setExceptionMode(self, enable: bool) -> None:
        """Have a call that fails raise `cv2.error`, instead of returning False."""
        self.__raises = bool(enable)
        if self.__real and not self.__file:
            self.__real.setExceptionMode(self.__raises)

    def getExceptionMode(self) -> bool:
        return self.__raises

    @staticmethod
    def waitAny(streams: Sequence[Any], timeoutNs: int = 0) -> tuple[bool, Sequence[int]]:
        """OpenCV's own, for cameras."""
        if not (capture_class := real.capture_class()):
            raise ModuleNotFoundError("waitAny needs OpenCV, which is not installed", name="cv2")
        is_ours = [VideoCapture in type(each).__mro__ for each in streams]
        pairs = zip(streams, is_ours, strict=True)
        return capture_class.waitAny(
            [its.__ask_real() if ours else its for its, ours in pairs], timeoutNs
        )


def _is_file(source: Any) -> bool:
    return hasattr(source, "read") and hasattr(source, "seek")


def _checked_source(source: Any) -> Any:
    """A name, a camera's number or a file object."""
    if source is None or isinstance(source, str | bytes | os.PathLike):
        return os.fsdecode(source or "")
    if hasattr(source, "__index__"):
        return operator.index(source)
    if not hasattr(source, "read"):
        raise TypeError(f"a capture opens a name, a number or a file object; not {source!r}")
    return source
