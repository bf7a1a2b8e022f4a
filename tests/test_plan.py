"""The planner alone, against a brute-force reading of the table's rule."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from pydecode._devices.schedule import Staffing, staff_cpu
from pydecode._read import plan
from pydecode.index.table import LOST, UNBOUNDED, Table


@st.composite
def tables(draw):
    """GOPs, open or closed, of references that each come before the pictures they follow."""
    entry, lifetime, order, barrier = [], [], [], []
    previous = LOST
    for _ in range(draw(st.integers(1, 5))):
        start = len(entry)
        is_open = draw(st.booleans())
        for group in range(draw(st.integers(1, 4))):
            count = draw(st.integers(0, 3)) if group or is_open else 0
            base = len(entry)
            entry.append(start)
            lifetime.append(UNBOUNDED)
            order.append(base + count)
            barrier.append(group == 0 and not is_open and draw(st.booleans()))
            for i, place in enumerate(draw(st.permutations(range(count)))):
                entry.append(start if group or draw(st.booleans()) else previous)
                lifetime.append(draw(st.sampled_from([0, 0, count - 1 - i, UNBOUNDED])))
                order.append(base + place)
                barrier.append(False)
        previous = start
    count = len(entry)
    hidden = draw(st.sets(st.integers(1, count), max_size=3))
    row = [r for r in np.argsort(order) if r not in hidden and entry[r] != LOST]
    frame = np.full(count, -1, np.int32)
    frame[row] = range(len(row))
    flags = np.zeros(count, bool)
    return Table(
        entry=np.array(entry, np.int32),
        frame=frame,
        lifetime=np.array(lifetime, np.uint8),
        state=np.zeros(count, np.int32),
        barrier=np.array(barrier),
        first_field=flags,
        side_data=flags,
        reads=np.zeros(0, np.uint64),
        writes=np.zeros(0, np.uint64),
        row=np.array(row, np.int32),
    )


def wanted_in(table):
    return st.sets(st.integers(0, len(table.row) - 1), min_size=1, max_size=12).map(sorted)


def needs(table, frames):
    """The rows that the frames need, by the definition."""
    return {
        r
        for w in table.row[list(frames)].tolist()
        for r in range(table.entry[w], w + 1)
        if table.lifetime[r] == UNBOUNDED or w <= r + int(table.lifetime[r])
    }


def sent(run):
    return {run.start + i for i, flag in enumerate(run.needed) if flag}


@settings(max_examples=400)
@given(tables(), st.data())
def test_runs_send_exactly_what_their_frames_need(table, data):
    frames = data.draw(wanted_in(table))
    separate = plan.plan_runs(table, frames)
    for runs in (separate, plan.join_runs(table, separate, None)):
        assert sorted(frame for run in runs for frame in run.frames) == frames
        for run in runs:
            assert list(run.frames) == sorted(run.frames)
            assert sent(run) == needs(table, run.frames)
            assert run.start == table.entry[table.row[run.frames]].min()
            assert run.stop == table.row[run.frames].max() + 1


@settings(max_examples=400)
@given(tables(), st.data())
def test_no_packet_is_sent_twice_but_at_an_open_boundary(table, data):
    separate = plan.plan_runs(table, data.draw(wanted_in(table)))
    for i, earlier in enumerate(separate):
        for later in separate[i + 1 :]:
            shared = sent(earlier) & sent(later)
            assert all(row == later.start or row < later.start + 4 for row in shared)
    joined = plan.join_runs(table, separate, None)
    assert sum(run.cost for run in joined) == len(set().union(*map(sent, joined)))
    for run in joined:
        entries = table.entry[table.row[run.frames]]
        assert not table.barrier[run.start + 1 : entries.max() + 1].any()


@settings(max_examples=600)
@given(tables(), st.data())
def test_a_decoder_that_goes_on_has_been_given_all_that_it_needs(table, data):
    cursor, given_rows, last_frame = None, set(), -1
    for frames in data.draw(st.lists(wanted_in(table), min_size=2, max_size=5).map(sorted)):
        frames = frames[: data.draw(st.integers(1, 4))]
        fresh = plan.plan_runs(table, frames)
        runs = plan.join_runs(table, fresh, cursor)
        assert sorted(frame for run in runs for frame in run.frames) == frames
        assert sum(run.cost for run in runs) <= sum(run.cost for run in fresh)
        for run in runs:
            if run.resumes:
                assert run.start == cursor.next_row
                assert run.frames[0] >= last_frame, "that picture has already come out"
                assert not (cursor.is_spent and run.needed)
                first_row = cursor.first_row
            else:
                given_rows, first_row = set(), run.start
            given_rows |= sent(run)
            assert needs(table, run.frames) <= given_rows
            drained = data.draw(st.booleans())
            lane = SimpleNamespace(first_row=first_row, next_row=run.stop, drained=drained)
            cursor, last_frame = plan.cursor_after(table, run, cursor, lane, True), run.frames[-1]


@given(tables(), st.data())
def test_each_step_of_caution_sends_more(table, data):
    frames = data.draw(wanted_in(table))
    plans = [plan.plan_runs(table, frames, caution) for caution in plan.Caution]
    for steps in zip(*plans, strict=True):
        assert all(sent(a) <= sent(b) for a, b in pairwise(steps))
        assert all(all(run.needed) for run in steps[1:])
        assert steps[-1].start == 0
        assert steps[2].start < steps[1].start or steps[1].start == 0


@given(tables(), st.data())
def test_damage_loses_every_frame_that_needs_the_packet_and_no_other_gop(table, data):
    row = data.draw(st.sampled_from(np.flatnonzero(table.entry != LOST).tolist()))
    reduced = table.copy()
    reduced.give_up(reduced.dependents(row))
    for frame, own_row in enumerate(table.row):
        if row not in needs(table, [frame]):
            assert not reduced.is_lost(frame)
        elif table.entry[own_row] <= table.entry[row]:
            assert reduced.is_lost(frame)


@given(st.lists(st.integers(1, 300), min_size=1, max_size=40), st.integers(1, 64), st.booleans())
def test_staffing_stays_within_the_threads(costs, threads, decoder_threads):
    staffing = staff_cpu(costs, threads, decoder_threads)
    assert 1 <= staffing.lanes <= len(costs)
    assert 1 <= staffing.lanes * staffing.threads <= threads
    assert decoder_threads or staffing.threads == 1


def test_a_lone_run_gets_threads_and_many_get_lanes():
    assert staff_cpu([200], 4, True) == Staffing(1, 4)
    assert staff_cpu([200, 5, 5], 2, True) == Staffing(1, 2)
    assert staff_cpu([50] * 4, 4, True) == Staffing(4, 1)
    assert staff_cpu([100, 100], 8, True) == Staffing(2, 4)
