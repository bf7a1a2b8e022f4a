import random
from fractions import Fraction

import pytest

from pydecode.data import ClipInfo, make_clip_sampler
from pydecode.data.clip_sampling import clips_of


def starts(sampler, duration):
    return [float(clip.clip_start_sec) for clip in clips_of(sampler, duration, {})]


@pytest.mark.parametrize(
    ("arguments", "duration", "expected"),
    [
        (("uniform", 1), 3.0, [0, 1, 2]),
        (("uniform", 1), 3.9, [0, 1, 2]),
        (("uniform", 5), 3.0, [0]),
        (("uniform", 0.8), 3.2, [0, 0.8, 1.6, 2.4]),
        (("uniform", 2, 0.5), 3.2, [0, 0.5, 1]),
        (("uniform", 1, 2), 5.0, [0, 2, 4]),
        (("uniform", 1, None, True), 2.5, [0, 1, 1.5]),
        (("uniform", 1, None, True), 3.0, [0, 1, 2]),
        (("uniform", 5, None, True), 3.0, [0]),
        (("constant_clips_per_video", 1, 3), 4.0, [0, 1.5, 3]),
        (("constant_clips_per_video", 1, 1), 4.0, [0]),
        (("constant_clips_per_video", 5, 2), 4.0, [0, 0]),
        (("constant_clips_per_video", 1, 2, 2), 4.0, [0, 0, 3, 3]),
        (("random", 5), 4.0, [0]),
    ],
)
def test_clips_start_where_the_contract_says(arguments, duration, expected):
    sampler = make_clip_sampler(*arguments)
    assert starts(sampler, duration) == pytest.approx(expected)
    assert starts(sampler, duration) == pytest.approx(expected)


def test_clips_and_augmentations_are_numbered():
    sampler = make_clip_sampler("constant_clips_per_video", 1, 2, 2)
    assert [clip[2:] for clip in clips_of(sampler, 4.0, {})] == [
        (0, 0, False),
        (0, 1, False),
        (1, 0, False),
        (1, 1, True),
    ]


def test_random_clips_follow_pythons_generator_and_cover_the_video():
    sampler = make_clip_sampler("random", Fraction(1, 2))
    random.seed(3)
    clips = [sampler(None, 4.0, {}) for _ in range(200)]
    random.seed(3)
    assert sampler(None, 4.0, {}) == clips[0]
    assert {clip.clip_end_sec - clip.clip_start_sec for clip in clips} == {Fraction(1, 2)}
    assert 0 <= min(clips).clip_start_sec < 0.2
    assert 3.8 < max(clips).clip_end_sec <= 4


def test_random_multi_gives_lists():
    clip = make_clip_sampler("random_multi", 1, 3)(None, 4.0, {})
    assert len(set(clip.clip_start_sec)) == 3
    assert clip[2:] == ([0] * 3, [0] * 3, [True] * 3)


@pytest.mark.parametrize(
    "sampler",
    [
        lambda last, duration: ClipInfo(last, last + 2, 0, 0, last + 4 > duration),
        lambda last, duration, annotation: (last, last + 2, 0, 0, last + 4 > duration),
        lambda last, duration, annotation: (last or 0, (last or 0) + 2, 0, 0, False),
    ],
    ids=["two arguments", "starts from 0.0", "never says last"],
)
def test_other_samplers_work(sampler):
    assert starts(sampler, 4.0) == [0, 2]


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        (("evenly", 1), NotImplementedError, "one of uniform, random"),
        (("random", 0), ValueError, "clip_duration must be a positive"),
        (("random", "2"), ValueError, "clip_duration must be a positive"),
        (("uniform", 1, 0), AssertionError, "stride must be a positive"),
        (("random_multi", 1, 0), ValueError, "num_clips must be positive"),
        (("constant_clips_per_video", 1, 1.5), TypeError, "clips_per_video must be an integer"),
    ],
)
def test_bad_arguments_are_refused(arguments, error, text):
    with pytest.raises(error, match=text):
        make_clip_sampler(*arguments)
