# cython: show_performance_hints=False
"""A lane executes runs without the GIL: packets in, wanted frames out, each into its place."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uintptr_t
from libc.stdlib cimport free, malloc

from pydecode._ext cimport libav as av
from pydecode._ext.demuxing.packets cimport PacketReader
from pydecode._ext.interfaces cimport Audience, Converter, Decoder, Interest, Status
from pydecode._ext.platform cimport process_id


cdef extern from "<libavutil/frame.h>" nogil:
    ctypedef struct Margins "AVFrame":
        size_t crop_left, crop_right, crop_top, crop_bottom


cpdef enum Outcome:
    COMPLETE
    # The decoder ran dry before every wanted frame had come out.
    INCOMPLETE
    # The decoder rejected or patched up a packet: `faulty_row`, or -1 if it cannot say which.
    FAULT
    STOPPED


cdef enum:
    # Not an Outcome: the run goes on.
    RUNNING = 100
    # No decoder holds a picture back for this many packets.
    MAX_FEED_ON = 128
    # A demuxer's buffers, and the like.
    LANE_BYTES = 1 << 17
    KEPT_CONVERTERS = 2


# A frame has one for each of its conversions.
cdef struct Wanted:
    int frame
    void* converter
    # NULL once the frame has been delivered.
    uint8_t* target


cdef struct Work:
    const uint8_t* needed
    const uint8_t* omitted
    int start
    int stop
    bint feeds_on
    Wanted* wanted
    int count
    # In frames.
    int missing


cdef Wanted* find_wanted(const Work* work, int frame) noexcept nogil:
    """Return the frame's first entry if it has yet to be delivered."""
    cdef int low = 0, high = work.count - 1, middle
    while low < high:
        middle = (low + high) // 2
        if work.wanted[middle].frame < frame:
            low = middle + 1
        else:
            high = middle
    cdef Wanted* found = &work.wanted[low]
    return found if found.frame == frame and found.target else NULL


cdef Interest tell_interest(void* lane, int64_t tag) noexcept nogil:
    return (<Lane>lane).interest(tag)


# The table may come from a stored index, so bounds stay checked.
cdef class Lane:
    cdef readonly PacketReader packets
    cdef readonly Decoder decoder
    # By conversion, the most recently used last.
    cdef dict converters
    cdef object latest_conversion, latest_converter
    # For the planner: where the last read left this lane, and what it says about the next.
    cdef public object cursor, pace
    cdef object make_converter
    cdef object table
    cdef tuple states
    cdef int owner
    cdef const int32_t[::1] entry, frame, state, row
    cdef const uint8_t[::1] lifetime, barrier, first_field, side_data
    cdef const Work* work
    cdef av.AVPacket* packet
    cdef av.AVFrame* picture
    # The last wanted picture, so that asking for it again costs no decoding.
    cdef av.AVFrame* held
    cdef int held_frame
    cdef int64_t last_sent, last_tag
    cdef int pictures_of_tag
    cdef readonly int first_row, next_row, faulty_row
    # No barrier lies after `first_row`, up to this one.
    cdef int open_row
    cdef readonly bint drained
    cdef bint careful, always_feeds_on
    cdef readonly int64_t packets_sent, seeks
    # The frames that the last run did not deliver.
    cdef readonly list missing

    def __cinit__(
        self, PacketReader packets not None, Decoder decoder not None, make_converter, tuple states
    ):
        self.packets, self.decoder, self.make_converter = packets, decoder, make_converter
        self.states, self.owner, self.converters = states, process_id(), {}
        self.always_feeds_on = decoder.loses_by_draining
        self.packet = av.av_packet_alloc()
        self.picture, self.held = av.av_frame_alloc(), av.av_frame_alloc()
        if not (self.packet and self.picture and self.held):
            raise MemoryError

    def __dealloc__(self):
        av.av_packet_free(&self.packet)
        # After a fork, a decoder's thread that stayed behind may hold the lock of their pool.
        if self.owner == process_id():
            av.av_frame_free(&self.picture)
            av.av_frame_free(&self.held)

    @property
    def held_bytes(self):
        """An estimate of the host's memory that the lane keeps."""
        size = LANE_BYTES + self.packet.size + self.decoder.held_bytes
        for converter in self.converters.values():
            size += converter.held_bytes
        return size

    def close(self):
        self.cursor = None
        av.av_frame_unref(self.picture)
        av.av_frame_unref(self.held)
        self.decoder.close()

    def restart(self, table, int row, int threads, bint careful):
        """Get ready for a run that begins at an entry point of `table`."""
        if table is not self.table:
            self.entry, self.frame, self.state = table.entry, table.frame, table.state
            self.lifetime, self.row = table.lifetime, table.row
            self.barrier = table.barrier.view("u1")
            self.first_field = table.first_field.view("u1")
            self.side_data = table.side_data.view("u1")
            self.table = table
        av.av_frame_unref(self.held)
        self.held_frame = self.last_tag = -1
        self.seeks += row != self.next_row
        self.first_row = self.next_row = self.last_sent = self.open_row = row
        self.drained, self.careful = False, careful
        self.decoder.restart(self.states[self.state[row]], threads, careful)

    cdef list find_targets(self, frames, dict slots):
        """Each frame with a converter and an address, once for each of its conversions."""
        cdef dict earlier = self.converters, used = {}
        cdef list targets = []
        latest = converter = None
        for frame in frames:
            for conversion, address in (<dict>slots[frame]).items():
                if conversion is not latest:
                    converter = used.get(conversion) or earlier.pop(conversion, None)
                    converter = used[conversion] = converter or self.make_converter(conversion)
                    latest = conversion
                targets.append((frame, converter, address))
        while earlier and len(earlier) + len(used) > KEPT_CONVERTERS:
            del earlier[next(iter(earlier))]
        earlier.update(used)
        self.latest_conversion, self.latest_converter = latest, converter
        return targets

    def run(self, run, dict slots not None, bint feeds_on):
        """Go on from `next_row`, and write the run's frames to their slots.

        If a frame is still inside the decoder after the run's last row, it is drained out; with
        `feeds_on` later packets push it out instead.
        """
        cdef bytes needed = run.needed, omitted = run.omitted.ljust(len(needed), b"\0")
        frames = run.frames
        cdef list targets = self.find_targets(frames, slots)
        cdef Work work = Work(
            <const uint8_t*><const char*>needed, <const uint8_t*><const char*>omitted,
            self.next_row, self.next_row + len(needed), feeds_on or self.always_feeds_on,
            <Wanted*>malloc(len(targets) * sizeof(Wanted)), len(targets), len(frames),
        )
        cdef int outcome
        if not work.wanted:
            raise MemoryError
        try:
            for i in range(work.count):
                frame, converter, address = targets[i]
                work.wanted[i] = Wanted(frame, <void*>converter, <uint8_t*><uintptr_t>address)
            with nogil:
                outcome = self.execute(&work)
            self.missing = [frame for frame in frames if find_wanted(&work, frame)]
        finally:
            free(work.wanted)
        return outcome

    def is_next(self, table, int frame):
        """Whether this is a loop's next frame, which needs no plan but to feed the decoder on."""
        cursor, pace = self.cursor, self.pace
        if cursor is None or pace is None or table is not self.table:
            return False
        if frame != pace.last_frame + 1 or frame < cursor.floor or cursor.is_spent:
            return False
        cdef int row = self.row[frame]
        if self.entry[row] < self.first_row or row > self.next_row:
            return False
        while self.open_row < row and not self.barrier[self.open_row + 1]:
            self.open_row += 1
        return row <= self.open_row

    def step(self, int frame, conversion, uintptr_t address):
        """Write the frame that `is_next`, and return whether that worked."""
        if conversion is not self.latest_conversion:
            self.find_targets((frame,), {frame: {conversion: address}})
        cdef Wanted wanted = Wanted(frame, <void*>self.latest_converter, <uint8_t*>address)
        cdef Work work = Work(NULL, NULL, self.next_row, self.next_row, True, &wanted, 1, 1)
        cdef int outcome
        with nogil:
            outcome = self.execute(&work)
        return outcome == COMPLETE

    cdef int execute(self, Work* work) except -1 nogil:
        try:
            return self.decode(work)
        finally:
            self.decoder.end_run()

    cdef int decode(self, Work* work) except -1 nogil:
        cdef int status, outcome = RUNNING
        self.work = work
        self.decoder.audience = Audience(<void*>self, tell_interest, &work.missing)
        self.deliver(work, self.held, self.held_frame)
        while work.missing and outcome == RUNNING:
            if self.packets.halt.should_stop():
                return STOPPED
            status = self.decoder.receive(self.picture)
            if status == Status.DONE:
                outcome = self.take_picture(work)
            elif status == Status.REJECTED:
                outcome = self.blame(self.last_sent if self.decoder.rejects_promptly else -1)
            elif status == Status.NEEDS_PACKET and not self.drained:
                outcome = self.feed(work)
            else:
                outcome = INCOMPLETE
        return COMPLETE if outcome == RUNNING else outcome

    cdef Interest interest(self, int64_t tag) noexcept nogil:
        cdef int frame = self.frame[tag]
        if frame < 0 or self.entry[tag] < self.first_row:
            return Interest.NOT_A_FRAME
        if find_wanted(self.work, frame):
            return Interest.WANTED
        if frame >= self.work.wanted[self.work.count - 1].frame:
            return Interest.WANTED_LATER
        return Interest.UNWANTED

    cdef int blame(self, int64_t row) except -1 nogil:
        # Pictures that depend on what lies before this run's start are expected to fail.
        if row >= 0 and self.entry[row] < self.first_row:
            return RUNNING
        self.faulty_row = <int>row
        return FAULT

    cdef int feed(self, Work* work) except -1 nogil:
        cdef int row = self.next_row, status
        cdef bint needed
        if row < work.stop:
            needed = work.needed[row - work.start]
        elif work.feeds_on and row < min(self.entry.shape[0], work.stop + MAX_FEED_ON) and (
            self.careful or self.always_feeds_on or not self.barrier[row]
        ):
            # Reads that move forward never come back for a frame before the last one wanted.
            needed = (
                self.lifetime[row] or not 0 <= self.frame[row] < work.wanted[work.count - 1].frame
                or self.first_field[row - 1]
            ) and (self.lifetime[row] or self.entry[row] >= 0 or self.frame[row] >= 0)
            # Drained after an uncoded picture, FFmpeg 8 gives the last picture that packet's tag.
            if self.frame[row] < 0 and row + 1 < self.entry.shape[0] and self.barrier[row + 1]:
                needed &= self.careful or self.always_feeds_on
        else:
            self.drained = True
            return self.blame(-1) if self.decoder.drain() == Status.REJECTED else RUNNING
        self.next_row += 1
        if not needed and not self.decoder.parses_unneeded:
            return RUNNING
        if self.side_data[row] and row != self.first_row:
            with gil:
                self.decoder.change_state(self.states[self.state[row]])
        # A frame's fields travel together: on different threads, FFmpeg takes them for damaged.
        if self.first_field[row]:
            return RUNNING
        cdef bint paired = row > self.first_row and self.first_field[row - 1]
        if not self.packets.read(row - paired, self.packet):
            return STOPPED
        if paired and not self.packets.append(row, self.packet):
            return STOPPED
        if row < work.stop and work.omitted[row - work.start]:
            self.decoder.leave_out(self.packet, work.omitted[row - work.start])
        if needed:
            self.last_sent = row
            self.packets_sent += 1 + paired
            status = self.decoder.send(self.packet)
        else:
            status = self.decoder.pass_over(self.packet)
            self.packets_sent += status == Status.DECODED_ANYWAY
        if status == Status.REJECTED:
            return self.blame(row if self.decoder.rejects_promptly else -1)
        return RUNNING

    cdef int take_picture(self, Work* work) except -1 nogil:
        cdef int64_t tag = self.picture.pts
        cdef int frame
        # A decoder of motion vectors leaves the padding on.
        cdef const Margins* margins = <const Margins*>self.picture
        self.decoder.check_picture(
            self.picture.width - <int>(margins.crop_left + margins.crop_right),
            self.picture.height - <int>(margins.crop_top + margins.crop_bottom),
        )
        if tag == av.AV_NOPTS_VALUE and self.decoder.rejects_promptly:
            tag = self.last_sent
        if not self.first_row <= tag < self.next_row:
            return RUNNING
        self.pictures_of_tag = self.pictures_of_tag + 1 if tag == self.last_tag else 0
        self.last_tag = tag
        if self.picture.decode_error_flags:
            return self.blame(tag)
        if self.frame[tag] < 0 or self.entry[tag] < self.first_row:
            return RUNNING
        frame = self.frame[tag] + self.pictures_of_tag
        if self.pictures_of_tag and not self.yields(tag, frame):
            return RUNNING
        self.deliver(work, self.picture, frame)
        if frame == work.wanted[work.count - 1].frame:
            av.av_frame_unref(self.held)
            av.av_frame_move_ref(self.held, self.picture)
            self.held_frame = frame
        return RUNNING

    cdef int yields(self, int64_t row, int frame) except -1 nogil:
        """Tell whether a packet's second or later picture is one that the index knows."""
        return frame < self.row.shape[0] and self.row[frame] == row

    cdef int deliver(self, Work* work, const av.AVFrame* picture, int frame) except -1 nogil:
        cdef Wanted* wanted = find_wanted(work, frame)
        if not wanted:
            return 0
        while wanted < work.wanted + work.count and wanted.frame == frame:
            (<Converter>wanted.converter).convert(picture, wanted.target)
            wanted.target = NULL
            wanted += 1
        work.missing -= 1
        return 0
