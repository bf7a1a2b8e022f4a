# Following H.264's reference pictures (clauses 8.2.4, 8.2.5), to see how far back a slice reaches.
#
# A GOP here runs from one recovery point to the next. Following starts at the first of them, as
# GOP 1, so any picture that is not known belongs to GOP 0. Fields count as their frames.

from libc.stdint cimport int64_t


cdef enum:
    MAX_REFERENCES = 17
    MAX_COMMANDS = 66
    SHORT_TERM = -1
    # Operations of reference marking.
    DROP_SHORT = 1
    DROP_LONG = 2
    MAKE_LONG = 3
    LIMIT_LONG = 4
    DROP_ALL = 5
    CURRENT_IS_LONG = 6


cdef struct Command:
    int operation
    int value
    int long_index


cdef struct ReferenceList:
    # The active entries, and the commands that name the first of them.
    int length
    int count
    Command commands[32]


cdef struct Marking:
    int count
    Command commands[MAX_COMMANDS]


# The picture that is being decoded.
cdef struct Current:
    int64_t order
    int frame_num
    int frame_num_span
    bint is_field


cdef struct Reference:
    int64_t order
    int frame_num
    int long_index
    # The earliest GOP that it needs.
    int gop


cdef struct References:
    # The current GOP; 0 while there is nothing to follow.
    int gop
    # Whether the decoder may still hold pictures of GOP 0.
    bint has_unknown
    int count
    # In decode order.
    Reference known[MAX_REFERENCES]


cdef inline int find(const References* held, int frame_num, int long_index) noexcept nogil:
    cdef int i
    for i in range(held.count - 1, -1, -1):
        if held.known[i].long_index == long_index and (
            long_index != SHORT_TERM or held.known[i].frame_num == frame_num
        ):
            return i
    return -1


cdef inline int frame_at(const Current* picture, int distance) noexcept nogil:
    """The frame_num of the picture that lies so many picture numbers back."""
    cdef int number = (picture.frame_num << picture.is_field) + picture.is_field - distance
    return number >> picture.is_field & (picture.frame_num_span - 1)


cdef inline int next_by_default(
    const References* held, int64_t order, int direction, int taken
) noexcept nogil:
    """The next short-term entry of an initial list, or -1 where that comes to the unknown ones.

    `direction` is 0 for a P slice; -1 and 1 for a B slice's lists, which begin with the pictures
    before and after it. `taken` has a bit for each picture that the list has already.
    """
    cdef int latest = -1, before = -1, after = -1, i
    for i in range(held.count):
        if not taken >> i & 1 and held.known[i].long_index == SHORT_TERM:
            latest = i
            if held.known[i].order > order:
                after = i if after < 0 or held.known[i].order < held.known[after].order else after
            elif before < 0 or held.known[i].order > held.known[before].order:
                before = i
    if direction == 0:
        return latest
    if direction > 0:
        return after if after >= 0 else before
    return before if before >= 0 or held.has_unknown else after


cdef inline int earliest_gop(
    const References* held, const Current* picture, const ReferenceList* entries, int direction
) noexcept nogil:
    """The earliest GOP that any active entry of this list needs."""
    cdef int gop = held.gop, distance = 0, taken = 0, found, i
    cdef int by_default = entries.length - entries.count
    cdef Command command
    for i in range(entries.count):
        command = entries.commands[i]
        if command.operation == 2:
            found = find(held, 0, command.value >> picture.is_field)
        else:
            distance += (command.value + 1) * (-1 if command.operation else 1)
            found = find(held, frame_at(picture, distance), SHORT_TERM)
        if found >= 0:
            gop = min(gop, held.known[found].gop)
            taken |= (not picture.is_field) << found
        elif held.has_unknown:
            return 0
    while by_default > 0:
        found = next_by_default(held, picture.order, direction, taken)
        if found < 0:
            break
        gop, taken = min(gop, held.known[found].gop), taken | 1 << found
        # A second field has only one field of its own frame to refer to.
        by_default -= 1 + (picture.is_field and held.known[found].frame_num != picture.frame_num)
    if by_default > 0:
        for i in range(held.count):
            gop = min(gop, held.known[i].gop)
    return 0 if by_default > 0 and held.has_unknown else gop


cdef inline void drop(References* held, int at) noexcept nogil:
    cdef int i
    if at >= 0:
        held.count -= 1
        for i in range(at, held.count):
            held.known[i] = held.known[i + 1]


cdef inline void add_reference(
    References* held, const Current* picture, const Marking* marking, int gop, int capacity
) noexcept nogil:
    """Carry out a reference picture's marking, and keep the picture."""
    cdef int long_index = SHORT_TERM, found, i
    cdef Command command
    for i in range(marking.count):
        command = marking.commands[i]
        if command.operation == DROP_LONG:
            drop(held, find(held, 0, command.value >> picture.is_field))
        elif command.operation == DROP_SHORT:
            # One field may go while the other stays, so such a frame is left to slide out.
            if not picture.is_field:
                drop(held, find(held, frame_at(picture, command.value + 1), SHORT_TERM))
        elif command.operation in (MAKE_LONG, CURRENT_IS_LONG):
            drop(held, find(held, 0, command.long_index))
            if command.operation == CURRENT_IS_LONG:
                long_index = command.long_index
            else:
                found = find(held, frame_at(picture, command.value + 1), SHORT_TERM)
                if found >= 0:
                    held.known[found].long_index = command.long_index
        elif command.operation == DROP_ALL:
            held.count, held.has_unknown = 0, False
    found = find(held, picture.frame_num, SHORT_TERM)
    if picture.is_field and found >= 0:
        gop = min(gop, held.known[found].gop)
        drop(held, found)
    if held.count >= capacity:
        found = 0
        while found < held.count - 1 and held.known[found].long_index != SHORT_TERM:
            found += 1
        drop(held, found)
    held.known[held.count] = Reference(picture.order, picture.frame_num, long_index, gop)
    held.count += 1
    held.has_unknown &= held.count < capacity
