"""The decoder on the GPU: cuvid's parser in front of an NVDEC session.

The parser invents, reorders and swaps timestamps, so it is given none. A picture is known by the
packet whose parsing announced it, and a count that does not add up fails the run.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from pydecode._ext cimport libav as av
from pydecode._ext.cuda cimport abi
from pydecode._ext.cuda.driver cimport Context, check, nv
from pydecode._ext.cuda.feed cimport Feed, Payload
from pydecode._ext.cuda.session cimport Session
from pydecode._ext.cuda.slots cimport Geometry, Kept, Slots
from pydecode._ext.seams cimport Decoder, Interest, Status

from pydecode._ext.cuda.driver import CudaError
from pydecode._ext.cuda.session import CODECS


cdef enum:
    MAX_AWAITED = 16


# A VP8, VP9 or AV1 packet that shows a picture, which the parser has yet to announce.
cdef struct Awaited:
    int64_t tag
    # The slot of the last picture that the packet coded, or -1 if it repeats an earlier one.
    int slot
    # Whether that picture was not decoded, so that its slot holds another.
    bint skipped


cdef int on_sequence(void* user, abi.nv_sequence* sequence) noexcept nogil:
    return (<NvdecDecoder>user).begin_sequence(sequence)


cdef int on_picture(void* user, abi.nv_picture* picture) noexcept nogil:
    if (<NvdecDecoder>user).proceeds():
        (<NvdecDecoder>user).raised = take_picture_quietly(user, picture) < 0
    return (<NvdecDecoder>user).proceeds()


cdef int on_display(void* user, abi.nv_display* display) noexcept nogil:
    if display and (<NvdecDecoder>user).proceeds():
        (<NvdecDecoder>user).raised = take_display_quietly(user, display) < 0
    return (<NvdecDecoder>user).proceeds()


cdef int take_picture(void* user, void* picture) except -1 nogil:
    return (<NvdecDecoder>user).take_picture(<abi.nv_picture*>picture)


cdef int take_display(void* user, void* display) except -1 nogil:
    return (<NvdecDecoder>user).take_display((<abi.nv_display*>display).slot)


# Called as these, the functions leave an exception parked in the thread until the parser returns.
# `try` would cost a callback the GIL.
ctypedef int (*Quiet)(void*, void*) noexcept nogil
cdef Quiet take_picture_quietly = <Quiet><void*>take_picture
cdef Quiet take_display_quietly = <Quiet><void*>take_display


@cython.no_gc_clear
cdef class NvdecDecoder(Decoder):
    """Its pictures hold only a tag, which `slots` turns into a surface."""

    cdef Context context
    cdef Slots slots
    cdef object supplier
    cdef Feed feed
    cdef int codec
    cdef bint skips
    cdef abi.cu_handle parser
    cdef Geometry geometry
    cdef bint started, in_sequence, ended, raised, sound
    # Whether the run began in an open GOP of H.264, whose leading pictures lack their references.
    cdef bint began_open
    cdef object error
    cdef bint has_headers
    cdef bytes headers
    cdef list trace
    # The packet being parsed.
    cdef int64_t tag
    cdef Payload payload
    cdef bint needed
    cdef int pictures
    cdef Awaited awaited[MAX_AWAITED]
    cdef int64_t awaited_first, awaited_end

    def __cinit__(
        self, Context context not None, Slots slots not None, supplier, str codec not None,
        bint skips, list trace,
    ):
        self.context, self.slots, self.supplier = context, slots, supplier
        self.feed, self.codec = Feed(codec), CODECS[codec]
        self.skips, self.trace = skips, trace
        self.parses_unneeded = self.sound = True

    def __dealloc__(self):
        if self.supplier is not None:
            self.release()

    def close(self):
        self.release()

    cdef int release(self) except -1:
        if not self.context.enter_to_free():
            return 0
        try:
            self.stop_parser()
        except CudaError:
            # Closing follows a failure, which this must not hide; or it is another reader's doing.
            self.sound = False
        finally:
            self.context.leave()
            self.give_back(self.slots.replace_session(None))
        return 0

    cdef int give_back(self, Session session) except -1:
        # Nobody knows what state a failure leaves a session in.
        if session is not None:
            self.supplier.give_back(session, self.sound)
        self.sound = True
        return 0

    cdef int stop_parser(self) except -1:
        if self.parser:
            nv.destroy_parser(self.parser)
            self.parser = NULL
        self.sound &= not self.slots.failed
        return self.slots.forget()

    def restart(self, state, int threads, bint careful):
        """A parser cannot be told to forget, so each run gets a new one."""
        cdef abi.nv_parser_options options
        cdef abi.cu_handle parser = NULL
        memset(&options, 0, sizeof(options))
        options.codec, options.max_surfaces, options.user = self.codec, 1, <void*>self
        options.on_sequence, options.on_picture = on_sequence, on_picture
        options.on_display = on_display
        with self.context:
            self.stop_parser()
            if not self.sound:
                self.give_back(self.slots.replace_session(None))
            check(nv.create_parser(&parser, &options), "create an NVDEC parser")
        self.parser = parser
        self.started = self.in_sequence = self.ended = False
        self.awaited_first = self.awaited_end = 0
        self.note("restart", -1)
        self.change_state(state)

    def change_state(self, state):
        self.headers = self.feed.configure(state.extradata, state.headers)
        self.has_headers = bool(self.headers)

    def explain(self):
        return self.slots.failure

    cdef int note(self, const char* event, int slot) except -1 nogil:
        if self.trace is not None:
            with gil:
                self.trace.append((event.decode(), self.tag, slot))
        return 0

    cdef bint proceeds(self) noexcept nogil:
        return not self.raised and not self.slots.failed

    cdef int begin_sequence(self, const abi.nv_sequence* sequence) noexcept with gil:
        """Return the number of slots, or 0 to stop the parser."""
        if self.proceeds():
            try:
                self.adopt(sequence)
            except BaseException as error:
                self.error, self.raised = error, True
        return self.slots.count if self.proceeds() else 0

    cdef int adopt(self, const abi.nv_sequence* sequence) except -1:
        cdef Session session = self.slots.session
        self.note("sequence", sequence.min_surfaces)
        if self.awaited_end - self.awaited_first > self.payload.has_picture:
            return self.slots.fail("NVDEC's parser held pictures back at a change of format", 0)
        plan = self.supplier.plan_sequence(
            coded=(sequence.coded_width, sequence.coded_height),
            visible=(sequence.left, sequence.top, sequence.right, sequence.bottom),
            depths=(8 + sequence.extra_luma_depth, 8 + sequence.extra_chroma_depth),
            chroma={<int>abi.NV_CHROMA_420: "4:2:0", <int>abi.NV_CHROMA_444: "4:4:4"}.get(
                sequence.chroma
            ),
            progressive=sequence.progressive != 0,
            min_slots=sequence.min_surfaces,
            matrix=sequence.matrix,
            full_range=sequence.signal & abi.NV_FULL_RANGE != 0,
        )
        if plan is not None and (session is None or not session.shape.serves(plan.shape)):
            if self.started and not self.payload.entry:
                return self.slots.fail("the picture size changes between keyframes", 0)
            self.give_back(self.slots.replace_session(None))
            session = None
            session = self.supplier.lease(plan.shape)
            self.slots.replace_session(session)
        if plan is None or session is None:
            return self.slots.fail("NVDEC cannot decode this sequence", 0)
        self.geometry = Geometry(plan.source._asdict(), plan.left, plan.top, plan.shape.height)
        self.in_sequence = True
        return 0

    cdef int take_picture(self, abi.nv_picture* picture) except -1 nogil:
        cdef Interest interest = self.audience.interest(self.audience.lane, self.tag)
        cdef bint skipped, may_lead
        self.note("picture", picture.slot)
        self.pictures += 1
        if not self.started:
            self.started, self.began_open = True, not self.payload.entry
        if not self.in_sequence or picture.is_field:
            return self.slots.fail("NVDEC's parser gave a picture outside a known sequence", 0)
        if not self.feed.has_units and not self.fits(picture):
            return self.slots.fail("a picture has another size than its sequence", 0)
        # H.264 and HEVC name all that a picture depends on. For the others, the driver carries
        # state between reference pictures in ways that NVIDIA does not describe.
        skipped = self.skips and not self.needed and (
            self.feed.has_units or not picture.is_reference
        )
        if self.payload.has_picture and self.awaited_end > self.awaited_first:
            self.awaited[(self.awaited_end - 1) % MAX_AWAITED] = Awaited(
                self.tag, picture.slot, skipped
            )
        if skipped:
            return self.note("skip", picture.slot)
        self.slots.vacate(picture.slot)
        if self.codec == abi.NV_AV1:
            self.slots.vacate(picture.grainless_slot)
        if not self.slots.failed:
            may_lead = self.began_open and interest == Interest.NOT_A_FRAME
            self.slots.decode(picture, self.needed and not may_lead)
        if self.feed.has_units and self.needed and interest >= Interest.WANTED:
            self.slots.keep(self.tag, picture.slot, &self.geometry)
        return 0

    cdef bint fits(self, const abi.nv_picture* picture) noexcept nogil:
        """A sequence may give the size to render at, which libavcodec ignores."""
        cdef int64_t wider = <int64_t>picture.width - self.geometry.source.width
        cdef int64_t taller = <int64_t>picture.height - self.geometry.source.height
        # VP8 is decoded in whole macroblocks. The others need their exact size.
        cdef int padding = 15 if self.codec == abi.NV_VP8 else 0
        return 0 <= wider <= padding and 0 <= taller <= padding

    cdef int take_display(self, int slot) except -1 nogil:
        cdef Awaited shown = self.awaited[self.awaited_first % MAX_AWAITED]
        self.note("display", slot)
        if self.feed.has_units:
            return 0
        if self.awaited_first == self.awaited_end or shown.slot not in (-1, slot):
            return self.slots.fail("NVDEC's parser showed a picture that no packet shows", 0)
        self.awaited_first += 1
        if shown.skipped:
            return 0
        if self.audience.interest(self.audience.lane, shown.tag) >= Interest.WANTED:
            self.slots.keep(shown.tag, slot, &self.geometry)
        return 0

    cdef int parse(self, const uint8_t* data, int64_t size, int flags) except -1 nogil:
        cdef abi.nv_packet packet
        cdef int code
        if not self.parser:
            return self.slots.fail("NVDEC's parser was closed in the middle of a run", 0)
        memset(&packet, 0, sizeof(packet))
        packet.data, packet.size, packet.flags = data, size, flags
        self.slots.unmap()
        # The parser may swallow a callback's failure, so its code is only the last word.
        code = nv.parse(self.parser, &packet)
        if self.raised:
            self.raised = self.sound = False
            with gil:
                if self.error is not None:
                    error, self.error = self.error, None
                    raise error
            return -1
        return self.slots.fail("NVDEC's parser refused a packet", code) if code else 0

    cdef int parse_headers(self) except -1 with gil:
        cdef bytes headers = self.headers
        cdef const char* data = headers
        self.has_headers = False
        self.payload = Payload(<const uint8_t*>data, len(headers), False, True, False)
        with nogil:
            return self.parse(self.payload.data, self.payload.size, 0)

    cdef int submit(self, const av.AVPacket* packet, bint needed) except -1 nogil:
        cdef bint first = not self.started, whole
        self.tag, self.needed, self.pictures = packet.pts, needed, 0
        if self.has_headers:
            self.parse_headers()
        self.feed.prepare(packet.data, packet.size, &self.payload)
        if self.payload.malformed:
            self.slots.fail("a packet is malformed", 0)
        elif self.payload.has_picture and not self.feed.has_units:
            if self.awaited_end - self.awaited_first == MAX_AWAITED:
                self.slots.fail("NVDEC's parser shows no pictures", 0)
            self.awaited[self.awaited_end % MAX_AWAITED] = Awaited(self.tag, -1, False)
            self.awaited_end += 1
        # Without this flag the picture comes one packet late; with it, nothing may follow it.
        whole = self.feed.has_units and self.payload.has_picture
        if self.payload.size and not self.slots.failed:
            self.parse(self.payload.data, self.payload.size, abi.NV_ENDS_PICTURE if whole else 0)
        if self.feed.has_units and self.pictures != whole:
            # The parser drops pictures that need what lies before the run's start.
            if first or self.pictures or (
                self.audience.interest(self.audience.lane, self.tag) != Interest.NOT_A_FRAME
            ):
                self.slots.fail("NVDEC's parser did not find one picture in a packet", 0)
        return self.verdict(Status.DONE)

    cdef int verdict(self, int otherwise) except -1 nogil:
        if not self.slots.failed:
            return otherwise
        with gil:
            self.supplier.note_failure(self.slots.failure)
        return Status.REJECTED

    cdef int send(self, av.AVPacket* packet) except -1 nogil:
        return self.submit(packet, True)

    cdef int pass_over(self, av.AVPacket* packet) except -1 nogil:
        cdef int64_t submitted = self.slots.submitted
        cdef int status = self.submit(packet, False)
        if status == Status.DONE and self.slots.submitted != submitted:
            return Status.DECODED_ANYWAY
        return status

    cdef int drain(self) except -1 nogil:
        self.ended = True
        if self.awaited_first != self.awaited_end:
            self.parse(NULL, 0, abi.NV_ENDS_STREAM)
        if self.awaited_first != self.awaited_end:
            self.slots.fail("NVDEC's parser did not show a packet's picture", 0)
        return self.verdict(Status.DONE)

    cdef int receive(self, av.AVFrame* picture) except -1 nogil:
        cdef Kept* kept
        av.av_frame_unref(picture)
        self.slots.unmap()
        self.slots.prune(&self.audience)
        kept = self.slots.next_due(&self.audience, self.ended)
        if not kept:
            return self.verdict(Status.DRAINED if self.ended else Status.NEEDS_PACKET)
        # Mapped already here, because only then can NVDEC say whether the picture is intact.
        self.slots.map(kept)
        kept.announced = True
        picture.format, picture.pts = av.AV_PIX_FMT_CUDA, kept.tag
        return self.verdict(Status.DONE)
