"""The conversion that gives OpenCV's bytes."""

from __future__ import annotations

from dataclasses import dataclass

from pydecode._devices.cpu import make_converter
from pydecode._ext.converting.bgr import BgrConverter
from pydecode._ext.converting.swscale import SwscaleConverter
from pydecode.format import Conversion, FrameFormat, Orientation, plan_conversion
from pydecode.index.stream import Stream

BGR = FrameFormat(channels="bgr", interpolation="bicubic")


@dataclass(frozen=True)
class BgrConversion(Conversion):
    __hash__ = Conversion.__hash__


@make_converter.register
def _converter_for(conversion: BgrConversion) -> BgrConverter:
    return BgrConverter(conversion, SwscaleConverter(conversion))


def plan_bgr(stream: Stream, is_upright: bool) -> BgrConversion:
    stored = Orientation(), (stream.picture.height, stream.picture.width)
    orientation, size = (stream.orientation, stream.upright_size) if is_upright else stored
    return BgrConversion.like(plan_conversion(BGR, orientation, size, (-1, -1)))
