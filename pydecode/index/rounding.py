"""Recovering frames' true times from a clock too coarse for them, such as Matroska's. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

MILLISECOND = Fraction(1, 1000)
# A coarser clock counts frames, so its times are not rounded.
MAX_RESOLUTION = Fraction(1, 500)
# So many equal steps are no accident of rounding.
EVEN_STEPS = 8
# Headers give standard rates only about this closely: Matroska has 19001/317 for 60000/1001.
RATE_ERROR = 1e-5
NTSC = Fraction(1000, 1001)


@dataclass(frozen=True)
class Rounding:
    # The step in seconds to which the container's times were rounded; 0 if they are exact.
    resolution: float = 0.0
    # The rate on whose beat all frames begin, though some beats may have none; 0 if none does.
    frames: int = 0
    seconds: int = 1

    @property
    def slack(self) -> float:
        """How much earlier than `restore` says a frame may really begin."""
        return 0.0 if self.frames else self.resolution / 2

    def restore(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """Move the times that are near a beat onto it. A frame's end was rounded twice."""
        if not self.frames:
            return times
        exact = np.rint(times * self.frames / self.seconds) * self.seconds / self.frames
        return np.where(np.abs(exact - times) <= 2 * self.resolution, exact, times)


def standard_rates(rate: float) -> list[Fraction]:
    rates = Fraction(round(rate)), round(rate / NTSC) * NTSC
    return sorted(rates, key=lambda standard: abs(standard - rate))


def _likely_rates(
    stated: Sequence[Fraction], steps: NDArray[np.float64], error: float
) -> Iterator[Fraction]:
    """A short video fits several, so the headers' come first, if they are standard."""
    for rate in stated:
        if abs((nearest := standard_rates(float(rate))[0]) - rate) <= RATE_ERROR * rate:
            yield nearest
    if len(steps := steps[steps > 0]):
        usual = np.partition(steps, len(steps) // 4)[len(steps) // 4]
        yield from standard_rates(1 / steps[np.abs(steps - usual) <= 1.5 * error].mean())
    # An average over rounded times is only near a rate such as 7.5.
    yield from (rate.limit_denominator(10) for rate in stated)
    yield from stated


def find_rounding(start: NDArray[np.int64], tick: Fraction, stated: Sequence[Fraction]) -> Rounding:
    """`start` has the frames' times in ticks, and `stated` the rates that the headers give."""
    steps = np.diff(start)
    if tick > MAX_RESOLUTION or (len(steps) >= EVEN_STEPS and steps.min() == steps.max()):
        return Rounding()
    # A file that was once Matroska keeps its milliseconds on any finer clock.
    is_in_milliseconds = (int(np.gcd.reduce(steps)) * tick) % MILLISECOND == 0
    resolution = max(tick, MILLISECOND) if is_in_milliseconds else tick
    times, error = start * float(tick), float(resolution)
    for rate in _likely_rates(stated, np.diff(times), error):
        if 0 < rate * resolution <= 0.5 and max(rate.as_integer_ratio()) < 2**31:
            beats = times * float(rate)
            if np.ptp(beats - np.rint(beats)) <= 1.001 * error * rate:
                is_exact = (1 / rate) % resolution == 0
                return Rounding() if is_exact else Rounding(error, *rate.as_integer_ratio())
    return Rounding(error)
