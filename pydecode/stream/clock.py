"""Times for a stream's frames, from what has arrived so far."""

from __future__ import annotations

from fractions import Fraction

from pydecode.index.build.builder import fallback_fps
from pydecode.index.build.scanning import Heading
from pydecode.index.rounding import MILLISECOND, standard_rates
from pydecode.index.stamps import MAX_PAUSE_SECONDS, NO_TIME

# FLV has 989/33 for 30000/1001.
RATE_ERROR = 1e-4
# In any container, a longer step is no pause.
JUMP_SECONDS = 10**6


def _meant(stated: Fraction) -> Fraction:
    near = [rate for rate in standard_rates(float(stated)) if abs(rate / stated - 1) < RATE_ERROR]
    return near[0] if near else stated


class StreamClock:
    """They count from the first frame, and run on where the stream's own clock starts anew."""

    def __init__(self, heading: Heading) -> None:
        self.header, self.tick = heading.header, Fraction(*heading.tick)
        stated = self.header["average_rate"]
        # Such a clock rounds the times of most rates.
        is_rounded = self.tick == MILLISECOND and min(stated) > 0
        self.rate = _meant(Fraction(*stated)) if is_rounded else None
        # In ticks: the latest frame's length and time, and what turns a stamp into a time.
        self.step = 1 / (fallback_fps(heading) * float(self.tick))
        self.ticks = 0.0
        self.offset: float | None = None
        self.number, self.stamp = -1, NO_TIME
        # For bare H.264, libavformat counts fields as frames until it has decoded some.
        self.trusts_durations = (
            heading.header["has_timestamps"] or heading.setup.codec.name != "h264"
        )

    def time(self, number: int, stamp: int, duration: int, stated_seconds: float) -> float:
        """The packet's duration is in ticks. The last is what the codec's headers say, or 0."""
        ticks = self.ticks + self.step * (number - self.number) if self.number >= 0 else 0.0
        if stamp != NO_TIME and self.header["has_timestamps"]:
            if self.offset is None or not self._follows(stamp + self.offset, ticks):
                self.offset = round(ticks) - stamp
            ticks = stamp + self.offset
            if self.number >= 0 and ticks > self.ticks:
                self.step = (ticks - self.ticks) / (number - self.number)
        self.ticks, self.number, self.stamp = ticks, number, stamp
        if not self.trusts_durations:
            duration = round(stated_seconds / self.tick)
        self.step = duration if duration > 1 else self.step
        seconds = Fraction(ticks) * self.tick
        if (
            self.rate
            and abs((exact := round(seconds * self.rate) / self.rate) - seconds) < self.tick
        ):
            return float(exact)
        return float(seconds)

    def _follows(self, ticks: float, expected: float) -> bool:
        longest = MAX_PAUSE_SECONDS if self.header["clock_may_jump"] else JUMP_SECONDS
        return ticks >= self.ticks and (ticks - expected) * self.tick <= longest
