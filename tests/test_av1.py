"""AV1's pictures are left out singly. A wrong skip would be silent, so every frame is tried."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pydecode import VideoReader
from pydecode._read import plan
from pydecode.index.table import UNBOUNDED, Table
from tests.corpus import encode, video
from tests.helpers import truth
from tests.oracle import reference_frames

SVT = "-c:v libsvtav1 -crf 35 -svtav1-params lp=1"
AOM = "-c:v libaom-av1 -cpu-used 8 -crf 35"
RAV1E = "-c:v librav1e -speed 10 -qp 90"
SETTINGS = {
    "svt": f"{SVT} -preset 10",
    "svt slower": f"{SVT} -preset 7",
    "svt 3 layers": f"{SVT}:hierarchical-levels=3 -preset 12 -g 20",
    "svt 6 layers": f"{SVT}:hierarchical-levels=5 -preset 10",
    "svt low delay": f"{SVT}:pred-struct=1 -preset 12",
    "svt open gop": f"{SVT}:irefresh-type=1 -preset 10 -g 16",
    "svt overlays": f"{SVT}:enable-overlays=1 -preset 10",
    "svt grain": f"{SVT}:film-grain=12 -preset 12",
    "aom": AOM,
    "aom realtime": f"{AOM} -usage realtime",
    "aom few references": f"{AOM} -aom-params max-reference-frames=3",
    "aom resilient": f"{AOM} -usage realtime -error-resilience default",
    "aom no order hints": f"{AOM} -aom-params enable-order-hint=0",
    "aom timing model": f"{AOM} -usage realtime -aom-params timing-info=model -b:v 100k",
    "aom tile groups": f"{AOM} -tiles 2x1 -aom-params num-tile-groups=2 -aq-mode 1",
    "rav1e": RAV1E,
    "rav1e low latency": f"{RAV1E} -rav1e-params low_latency=true:switch_frame_interval=8",
}


@pytest.mark.parametrize("name", SETTINGS)
def test_every_frame_alone_and_in_batches(name, tmp_path):
    path, count = tmp_path / "video.mkv", 50
    encode(path, f"{SETTINGS[name]} -pix_fmt yuv420p", (128, 96), count)
    expected, generator = reference_frames(path), random.Random(0)
    reads = [[i] for i in reversed(range(count))]
    reads += [generator.sample(range(count), 4) for _ in range(15)]
    reads += [[i] for step in (3, 7, 11) for i in range(0, count, step)]
    for threads in (1, 3):
        reader = VideoReader(path, num_threads=threads)
        assert len(reader.frame_index._inner.table.reads) == count
        for frames in reads:
            assert np.array_equal(reader[frames], expected[frames]), frames
        assert reader.stats.recoveries == 0


def test_a_late_frame_of_a_layered_gop_takes_few_packets():
    reader = VideoReader(video("av1_hidden_frames"), num_threads=1)
    assert np.array_equal(reader[63], truth("av1_hidden_frames")[63])
    assert reader.stats.packets <= 8


def test_leaving_out_one_more_picture_would_be_noticed(monkeypatch):
    honest = plan.thin

    def careless(table, run, keeps_going):
        run = honest(table, run, keeps_going)
        return run._replace(omitted=run.omitted[:1] + bytes([run.omitted[1] | 1]) + run.omitted[2:])

    monkeypatch.setattr(plan, "thin", careless)
    reader = VideoReader(video("av1_hidden_frames"), num_threads=1)
    is_right = np.array_equal(reader[63], truth("av1_hidden_frames")[63])
    assert not is_right or reader.stats.recoveries


pictures = st.tuples(st.integers(1, 255), st.sampled_from([0, 0, 1, 2, 4, 8, 16, 32, 64, 128, 6]))
sparse = st.tuples(st.sampled_from([1, 2, 4, 3, 12, 128]), st.sampled_from([0, 1, 2, 4, 8, 128]))
streams = st.lists(st.lists(sparse | sparse | pictures, min_size=1, max_size=4), max_size=12)


def table_of(rows):
    count = len(rows)
    flags, zeros = np.zeros(count, bool), np.zeros(count, np.int32)
    reads, writes = (
        np.array([int.from_bytes([use[i] for use in row], "little") for row in rows], np.uint64)
        for i in range(2)
    )
    numbers = np.arange(count, dtype=np.int32)
    lifetime = np.full(count, UNBOUNDED, np.uint8)
    return Table(zeros, numbers, lifetime, zeros, flags, flags, flags, reads, writes, numbers)


def ancestry(rows):
    """For each (row, place), the pictures that it depends on; and those left in the slots."""
    slots, found = [set()] * 8, {}
    for row, uses in enumerate(rows):
        for place, (reads, writes) in enumerate(uses):
            own = {(row, place)}.union(*(slots[i] for i in range(8) if reads >> i & 1))
            slots = [own if writes >> i & 1 else slots[i] for i in range(8)]
            found[row, place] = own
    return found, set().union(*slots)


@given(streams, st.booleans(), st.data())
def test_a_thinned_run_is_exactly_the_transitive_closure(rows, keeps_going, data):
    rows = [[(0, 255)], *rows]
    frames = sorted(data.draw(st.sets(st.integers(0, len(rows) - 1), min_size=1, max_size=3)))
    table = table_of(rows)
    run = plan.thin(table, plan.plan_runs(table, frames)[0], keeps_going)
    omitted = run.omitted or bytes(run.stop)
    sent = {
        (row, place)
        for row in range(run.stop)
        for place in range(len(rows[row]))
        if run.needed[row] and not omitted[row] >> place & 1
    }
    found, held = ancestry(rows[: run.stop])
    closure = set().union(*(found[frame, len(rows[frame]) - 1] for frame in frames))
    assert sent == closure | (held if keeps_going else set())


@given(streams, st.data())
def test_damage_loses_exactly_the_frames_that_depend_on_it(rows, data):
    rows = [[(0, 255)], *rows]
    damaged = data.draw(st.integers(0, len(rows) - 1))
    table, (found, _) = table_of(rows).copy(), ancestry(rows)
    table.give_up(table.dependents(damaged))
    for frame, uses in enumerate(rows):
        assert table.is_lost(frame) == any(row == damaged for row, _ in found[frame, len(uses) - 1])
