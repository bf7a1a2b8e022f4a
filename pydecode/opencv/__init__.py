"""OpenCV's `VideoCapture`, and the constants that it takes. Files and URLs need no OpenCV."""

from pydecode.opencv.capture import VideoCapture as VideoCapture
from pydecode.opencv.constants import *  # noqa: F403
