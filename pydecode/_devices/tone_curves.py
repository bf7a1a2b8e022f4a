"""From HDR to SDR, as the curves and matrices that the kernel follows.

Light is measured in diffuse whites of 203 nits (BT.2408), the brightest that SDR shows. PQ and HLG
become display light by BT.2100, in BT.709's primaries. BT.2390's EETF, applied to the largest and
the smallest of red, green and blue, fits 1,000 nits into that: a highlight keeps its hue and fades
towards white. The result is coded for a BT.1886 display.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydecode._base.colour import BT709, BT2020, HLG, Tags

Values = NDArray[np.float64]

WHITE_NITS = 203
# HLG's nominal peak, and that of most PQ masters. It is fixed, so that a level of light gives the
# same value in every video and frame, whatever metadata they have or lack.
PEAK_NITS = 1000
PQ_NITS = 10_000
HLG_GAMMA, SDR_GAMMA = 1.2, 2.4
# BT.2100's constants.
M1, M2, C1, C2, C3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128
HLG_A = 0.17883277
HLG_B, HLG_C = 1 - 4 * HLG_A, 0.5 - HLG_A * np.log(4 * HLG_A)
ICTCP = 14
LMS_FROM_RGB = np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]) / 4096
PQ_ICTCP = np.array([[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]]) / 4096
HLG_ICTCP = np.array([[2048, 2048, 0], [3625, -7465, 3840], [9500, -9212, -288]]) / 4096

# The x and y of red, green and blue, by the primaries' number in H.273. Others count as BT.2020.
P3 = (0.680, 0.320), (0.265, 0.690), (0.150, 0.060)
PRIMARIES = {
    BT709: ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060)),
    BT2020: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
    11: P3,
    12: P3,
}
D65 = 0.3127, 0.3290

# As in kernel_job.h.
LOWEST_OCTAVE, OCTAVES, STEPS = -33, 40, 128


class Tones(NamedTuple):
    """The fields of a `kernel_tones`."""

    curves: NDArray[np.float32]
    is_scene_light: bool
    luminance: Values
    gamut: Values
    mix: Values


def _pq_nits(signal: Values) -> Values:
    root = signal ** (1 / M2)
    return np.asarray(PQ_NITS * (np.maximum(root - C1, 0) / (C2 - C3 * root)) ** (1 / M1))


def _pq_signal(nits: Values | float) -> Values:
    power = (np.asarray(nits) / PQ_NITS) ** M1
    return np.asarray(((C1 + C2 * power) / (1 + C3 * power)) ** M2)


def _hlg_scene_light(signal: Values) -> Values:
    return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - HLG_C) / HLG_A) + HLG_B) / 12)


def _roll_off(light: Values) -> Values:
    """BT.2390's EETF. It changes nothing below 88 nits."""
    peak = _pq_signal(PEAK_NITS)
    top = _pq_signal(WHITE_NITS) / peak
    knee = 1.5 * top - 0.5
    along = np.clip((_pq_signal(light * WHITE_NITS) / peak - knee) / (1 - knee), 0, 1)
    # With this knee, the report's Hermite spline comes down to one cubic term.
    dimmed = _pq_nits(peak * (top - (top - knee) * (1 - along) ** 3)) / WHITE_NITS
    return np.where(along > 0, dimmed, light)


@cache
def _curves(is_hlg: bool) -> NDArray[np.float32]:
    """The value at 0 and the slope of each piece of each curve."""
    octave, step = np.divmod(np.arange(OCTAVES * STEPS + 1), STEPS)
    knots = np.ldexp(1 + step / STEPS, octave + LOWEST_OCTAVE)
    knots[0] = 0
    unit = np.minimum(knots, 1)
    values = np.array(
        [
            _hlg_scene_light(unit) if is_hlg else _pq_nits(unit) / WHITE_NITS,
            PEAK_NITS / WHITE_NITS * unit ** (HLG_GAMMA - 1),
            _roll_off(knots),
            unit ** (1 / SDR_GAMMA),
        ]
    )
    slopes = np.diff(values) / np.diff(knots)
    return np.stack([values[:, :-1] - slopes * knots[:-1], slopes], axis=-1).astype(np.float32)


def _xyz_from_rgb(primaries: int) -> Values:
    x, y = np.array([*PRIMARIES.get(primaries, PRIMARIES[BT2020]), D65]).T
    xyz = np.array([x, y, 1 - x - y]) / y
    return np.asarray(xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3]))


def lms_from_ictcp(transfer: int) -> Values:
    return np.asarray(np.linalg.inv(HLG_ICTCP if transfer == HLG else PQ_ICTCP), np.float64)


def make_tones(tags: Tags, channels: str) -> Tones:
    source, target = _xyz_from_rgb(tags.primaries), _xyz_from_rgb(BT709)
    if tags.matrix == ICTCP:
        source = source @ np.linalg.inv(LMS_FROM_RGB)
    mix = {"rgb": np.eye(3), "bgr": np.eye(3)[::-1], "gray": np.tile(target[1], (3, 1))}[channels]
    is_hlg = tags.transfer == HLG
    return Tones(_curves(is_hlg), is_hlg, source[1], np.linalg.inv(target) @ source, mix)
