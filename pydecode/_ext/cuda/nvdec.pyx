"""The decoder on the GPU: cuvid's parser in front of an NVDEC session.

Only the parameters that NVDEC needs come from that parser. It invents timestamps, overlooks crops
and keeps silent about some frames, so ours says what each packet holds and where the picture lies.
A packet that gives another number of pictures than that fails the run.

A nogil function with Python variables takes the GIL on every return, even if it never set them.
So the rare work that needs the GIL has functions of its own.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from pydecode._ext cimport libav as av
from pydecode._ext.bitstream.parser cimport REFERENCE_SLOTS, Layout, Step
from pydecode._ext.cuda cimport abi
from pydecode._ext.cuda.driver cimport Context, check, nv
from pydecode._ext.cuda.feed cimport Feed, Payload
from pydecode._ext.cuda.session cimport Session
from pydecode._ext.cuda.surfaces cimport Geometry, Kept, Surfaces
from pydecode._ext.interfaces cimport Decoder, Interest, Status

from pydecode._base.colour import Tags
from pydecode._ext.cuda.driver import CudaError
from pydecode._ext.cuda.session import CODECS


# What NVDEC may get wrong about some pictures of a kind, while it gets the others right.
cpdef enum Trait:
    ODD = 1
    CROP = 2
    OFFSET = 4
    GRAIN = 8
    SKIP = 16
    RESIZE = 32


cpdef int size_traits(int width, int height) noexcept nogil:
    return (ODD if (width | height) & 1 else 0) | (CROP if (width | height) & 15 else 0)


cdef int on_sequence(void* user, abi.nv_sequence* sequence) noexcept nogil:
    return (<NvdecDecoder>user).begin_sequence(sequence)


cdef int on_picture(void* user, abi.nv_picture* picture) noexcept nogil:
    if (<NvdecDecoder>user).proceeds():
        (<NvdecDecoder>user).raised = take_picture_quietly(user, picture) < 0
    return (<NvdecDecoder>user).proceeds()


cdef int on_display(void* user, void* display) noexcept nogil:
    return (<NvdecDecoder>user).proceeds()


cdef int take_picture(void* user, void* picture) except -1 nogil:
    return (<NvdecDecoder>user).take_picture(<abi.nv_picture*>picture)


# Called as this, the function leaves an exception parked in the thread until the parser returns.
# `try` would cost a callback the GIL.
ctypedef int (*Quiet)(void*, void*) noexcept nogil
cdef Quiet take_picture_quietly = <Quiet><void*>take_picture


@cython.no_gc_clear
cdef class NvdecDecoder(Decoder):
    """Its pictures hold only a tag, which `slots` turns into a surface."""

    cdef Context context
    cdef Surfaces slots
    cdef object fallback
    cdef Feed feed
    cdef int codec
    cdef bint skips
    cdef abi.cu_handle parser
    # Of the sequence. Each picture adds its own size and place.
    cdef Geometry geometry
    cdef int session_width
    cdef bint wants_parser, started, in_sequence, ended, raised, sound
    cdef object error
    cdef bytes headers
    # Those that the parser has yet to see.
    cdef const uint8_t* header_data
    cdef int64_t header_bytes
    cdef list trace
    # The traits last told of in this run, or -1; the first row that it skipped, or -1.
    cdef int traits
    cdef int64_t skipped_row
    # Traits, with SKIP, that need no telling of in this sequence; or -1.
    cdef int vouched
    cdef bint adds_grain, has_told_failure
    # For each of VP9's or AV1's reference slots, the surface that has its picture; or -1.
    cdef int references[REFERENCE_SLOTS]
    # The packet being parsed.
    cdef int64_t tag
    cdef Payload payload
    cdef bint needed
    cdef int omitted, pictures, next_step

    def __cinit__(
        self, Context context not None, Surfaces slots not None, fallback, codec, bint skips,
        list trace,
    ):
        self.context, self.slots, self.fallback = context, slots, fallback
        self.feed, self.codec = Feed(codec), CODECS[codec.name]
        self.skips, self.trace = skips, trace
        self.parses_unneeded = self.takes_parts = self.sound = True

    def __dealloc__(self):
        if self.fallback is not None:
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
            self.fallback.give_back(session, self.sound)
        self.sound = True
        return 0

    cdef int start_parser(self) except -1 nogil:
        """With the first packet, when the thread has given up the GIL anyway."""
        cdef abi.nv_parser_options options
        cdef abi.cu_handle parser = NULL
        memset(&options, 0, sizeof(options))
        options.codec, options.max_surfaces, options.user = self.codec, 1, <void*>self
        options.on_sequence, options.on_picture = on_sequence, on_picture
        options.on_display = on_display
        check(nv.create_parser(&parser, &options), "create an NVDEC parser")
        self.parser, self.wants_parser = parser, False
        return 0

    cdef int stop_parser(self) except -1:
        self.wants_parser = False
        if self.parser:
            with nogil:
                nv.destroy_parser(self.parser)
            self.parser = NULL
        self.sound &= not self.slots.failed
        return self.slots.forget()

    def restart(self, state, int threads, bint careful):
        """A parser cannot be told to forget, so each run gets a new one."""
        with self.context:
            self.stop_parser()
            if not self.sound:
                self.give_back(self.slots.replace_session(None))
        self.wants_parser, self.traits, self.skipped_row = True, -1, -1
        self.started = self.in_sequence = self.ended = self.has_told_failure = False
        self.omitted = 0
        self.forget_references()
        self.feed.restart()
        self.note("restart", -1)
        self.change_state(state)

    def change_state(self, state):
        self.headers = self.feed.configure(state.extradata, state.headers)
        self.header_data, self.header_bytes = self.headers, len(self.headers)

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
        cdef Layout layout = self.feed.coding.layout
        self.note("sequence", sequence.min_surfaces)
        plan = self.fallback.plan_sequence(
            # A parser may want more padding than the standard does.
            coded=(
                max(layout.coded_width, <int64_t>sequence.coded_width),
                max(layout.coded_height, <int64_t>sequence.coded_height),
            ),
            visible=(layout.width, layout.height),
            depths=(8 + sequence.extra_luma_depth, 8 + sequence.extra_chroma_depth),
            chroma={<int>abi.NV_CHROMA_420: "4:2:0", <int>abi.NV_CHROMA_444: "4:4:4"}.get(
                sequence.chroma
            ),
            progressive=sequence.progressive != 0,
            min_slots=sequence.min_surfaces,
            tags=Tags(sequence.transfer, sequence.primaries, sequence.matrix),
            full_range=sequence.signal & abi.NV_FULL_RANGE != 0,
        )
        if plan is not None and (session is None or not session.shape.serves(plan.shape)):
            if self.started and not self.payload.entry:
                return self.give_up("the picture size changes between keyframes")
            self.give_back(self.slots.replace_session(None))
            self.forget_references()
            session = None
            session = self.fallback.lease(plan.shape)
            self.slots.replace_session(session)
        if plan is None or session is None:
            return self.slots.fail("NVDEC cannot decode this sequence", 0)
        self.geometry = Geometry(plan.source._asdict(), 0, 0, plan.shape.height)
        self.session_width, self.in_sequence, self.traits = plan.shape.width, True, -1
        # Asked now, so that the run need not stop for the GIL again.
        cdef int expected = self.traits_of(&layout) | SKIP
        self.vouched = expected if self.fallback.vouches_for(plan.shape, expected) else -1
        return 0

    cdef int give_up(self, const char* obstacle) except -1 with gil:
        self.fallback.note_obstacle(obstacle.decode())
        return self.slots.fail(obstacle, 0)

    cdef Interest interest(self) noexcept nogil:
        return self.audience.interest(self.audience.lane, self.tag)

    cdef void forget_references(self) noexcept nogil:
        cdef int i
        for i in range(REFERENCE_SLOTS):
            self.references[i] = -1

    cdef int take_picture(self, abi.nv_picture* picture) except -1 nogil:
        self.note("picture", picture.slot)
        self.pictures += 1
        self.started = True
        if not self.in_sequence or picture.is_field:
            return self.slots.fail("NVDEC's parser gave a picture outside a known sequence", 0)
        return self.take_slices(picture) if self.feed.has_units else self.take_frame(picture)

    cdef int skip(self, int slot) except -1 nogil:
        self.skipped_row = self.tag if self.skipped_row < 0 else self.skipped_row
        return self.note("skip", slot)

    cdef int traits_of(self, const Layout* layout) noexcept nogil:
        cdef int traits = size_traits(layout.width, layout.height)
        traits |= OFFSET if layout.left or layout.top else 0
        traits |= GRAIN if self.adds_grain else 0
        traits |= RESIZE if self.slots.session.was_resized else 0
        return traits | (SKIP if self.skipped_row >= 0 else 0)

    cdef int tell_traits(self, const Layout* layout) except -1 nogil:
        cdef int traits = self.traits_of(layout)
        if traits == self.traits or traits | SKIP == self.vouched:
            return 0
        self.traits = traits
        return self.note_traits()

    cdef int note_traits(self) except -1 with gil:
        shape = self.slots.session.shape
        if not self.fallback.note_traits(shape, self.traits, self.tag, self.skipped_row):
            self.slots.fail("NVDEC is not used for such pictures", 0)
        return 0

    cdef int take_slices(self, abi.nv_picture* picture) except -1 nogil:
        cdef bint may_lead = self.payload.is_leading and self.interest() == Interest.NOT_A_FRAME
        # In HEVC, only others of their kind refer to leading pictures.
        if (may_lead and self.feed.hevc) or (self.skips and not self.needed):
            return self.skip(picture.slot)
        self.decode(picture, self.needed and not may_lead)
        return self.show(picture.slot) if self.needed else 0

    cdef int take_frame(self, abi.nv_picture* picture) except -1 nogil:
        """The callbacks of a packet are those of its coded frames, in order."""
        cdef const Layout* layout = &self.feed.coding.layout
        self.take_repeats()
        if self.next_step == self.feed.coding.step_count:
            return self.slots.fail("NVDEC's parser gave a picture that no packet holds", 0)
        # Our parser reads AV1's size from the sequence, which a frame may override.
        if self.codec == abi.NV_AV1 and not (
            <int>picture.width == layout.width and <int>picture.height == layout.height
        ):
            return self.give_up("a picture has another size than its sequence")
        if self.skips and not self.needs_step():
            self.skip(picture.slot)
            return self.finish_step(-1)
        self.decode(picture, False)
        return self.finish_step(picture.slot)

    cdef bint needs_step(self) noexcept nogil:
        return self.needed and not (self.next_step < 8 and self.omitted >> self.next_step & 1)

    cdef int take_repeats(self) except -1 nogil:
        cdef int slot
        while self.next_step < self.feed.coding.step_count:
            slot = self.feed.coding.steps[self.next_step].repeats
            if slot < 0:
                break
            self.note("repeat", self.references[slot])
            self.finish_step(self.references[slot])
        return 0

    cdef int finish_step(self, int surface) except -1 nogil:
        """`surface` is -1 if the step's picture is in none."""
        cdef Step step = self.feed.coding.steps[self.next_step]
        cdef int i
        for i in range(REFERENCE_SLOTS):
            if step.refreshes >> i & 1:
                self.references[i] = surface
        if step.shown and self.needs_step():
            self.show(surface)
        self.next_step += 1
        return 0

    cdef int decode(self, abi.nv_picture* picture, bint watched) except -1 nogil:
        cdef int i, twin = picture.grainless_slot if self.codec == abi.NV_AV1 else picture.slot
        for i in range(REFERENCE_SLOTS):
            if self.references[i] == picture.slot or self.references[i] == twin:
                self.references[i] = -1
        self.slots.vacate(picture.slot)
        if twin != picture.slot:
            self.adds_grain = True
            self.slots.vacate(twin)
        return 0 if self.slots.failed else self.slots.decode(picture, watched)

    cdef int show(self, int surface) except -1 nogil:
        """The packet's frame is the picture in this surface."""
        cdef Interest interest = self.interest()
        cdef const Layout* layout = &self.feed.coding.layout
        cdef Geometry geometry = self.geometry
        if surface < 0 and interest == Interest.WANTED:
            return self.slots.fail("a frame repeats a picture that is in no surface", 0)
        if surface < 0 or interest < Interest.WANTED or self.slots.failed:
            return 0
        if not (
            0 < layout.coded_width <= self.session_width
            and layout.coded_height <= geometry.coded_height
        ):
            return self.slots.fail("NVDEC's parser overlooked a change of size", 0)
        self.tell_traits(layout)
        geometry.source.width, geometry.source.height = layout.width, layout.height
        geometry.left, geometry.top = layout.left, layout.top
        self.slots.keep(self.tag, surface, &geometry)
        return 0

    cdef int parse(self, const uint8_t* data, int64_t size, int flags) except -1 nogil:
        cdef abi.nv_packet packet
        cdef int code
        if self.wants_parser:
            self.start_parser()
        if not self.parser:
            return self.slots.fail("NVDEC's parser was closed in the middle of a run", 0)
        memset(&packet, 0, sizeof(packet))
        packet.data, packet.size, packet.flags = data, <unsigned long>size, flags
        self.slots.mapped = NULL
        # The parser may swallow a callback's failure, so its code is only the last word.
        code = nv.parse(self.parser, &packet)
        if self.raised:
            self.raised = self.sound = False
            self.raise_kept_error()
            return -1
        return self.slots.fail("NVDEC's parser refused a packet", code) if code else 0

    cdef int raise_kept_error(self) except -1 with gil:
        error, self.error = self.error, None
        if error is not None:
            raise error
        return 0

    cdef int submit(self, const av.AVPacket* packet, bint needed) except -1 nogil:
        cdef bint first = not self.started
        self.tag, self.needed, self.pictures, self.next_step = packet.pts, needed, 0, 0
        self.feed.prepare(packet.data, packet.size, &self.payload)
        if self.payload.malformed:
            self.slots.fail("a packet is malformed", 0)
        elif self.feed.coding.is_field:
            self.give_up("the stream codes its fields as pictures of their own")
        elif self.feed.coding.is_irregular:
            self.give_up("the stream has layers, or changes its size between keyframes")
        elif self.feed.has_units and self.feed.unit_parser.has_film_grain:
            # No check could vouch for it, since the strength changes from picture to picture.
            self.give_up("only libavcodec adds the stream's film grain")
        if self.header_bytes and not self.slots.failed:
            self.parse(self.header_data, self.header_bytes, 0)
            self.header_bytes = 0
        if self.payload.size and not self.slots.failed:
            # Without this flag slices come one packet late; with it, nothing may follow them.
            self.parse(
                self.payload.data, self.payload.size,
                abi.NV_ENDS_PICTURE if self.payload.has_slices else 0,
            )
        if not self.feed.has_units:
            self.take_repeats()
            if self.next_step != self.feed.coding.step_count:
                self.slots.fail("NVDEC's parser did not find every picture of a packet", 0)
        elif self.pictures != self.payload.has_slices:
            # The parser may drop pictures that need what lies before the run's start.
            if first or self.pictures or not self.may_be_dropped():
                self.slots.fail("NVDEC's parser did not find one picture in a packet", 0)
        self.omitted = 0
        return self.verdict(Status.DONE)

    cdef bint may_be_dropped(self) noexcept nogil:
        if self.interest() != Interest.NOT_A_FRAME:
            return False
        return self.payload.is_leading or not self.needed

    cdef int verdict(self, int otherwise) except -1 nogil:
        if not self.slots.failed:
            return otherwise
        if not self.has_told_failure:
            self.has_told_failure = True
            with gil:
                self.fallback.note_failure(self.slots.failure)
        return Status.REJECTED

    cdef int send(self, av.AVPacket* packet) except -1 nogil:
        return self.submit(packet, True)

    cdef int leave_out(self, av.AVPacket* packet, int pictures) except -1 nogil:
        # The parser must still see them, to keep its own reference slots in step.
        self.omitted = pictures
        return 0

    cdef int pass_over(self, av.AVPacket* packet) except -1 nogil:
        cdef int64_t submitted = self.slots.submitted
        cdef int status = self.submit(packet, False)
        if status == Status.DONE and self.slots.submitted != submitted:
            return Status.DECODED_ANYWAY
        return status

    cdef int drain(self) except -1 nogil:
        self.ended = True
        return self.verdict(Status.DONE)

    cdef int receive(self, av.AVFrame* picture) except -1 nogil:
        cdef Kept* kept
        av.av_frame_unref(picture)
        self.slots.mapped = NULL
        self.slots.prune(&self.audience)
        kept = self.slots.next_due(&self.audience, self.ended)
        if not kept:
            return self.verdict(Status.DRAINED if self.ended else Status.NEEDS_PACKET)
        # Mapped already here, because only then can NVDEC say whether the picture is intact.
        self.slots.map(kept)
        kept.announced = True
        picture.format, picture.pts = av.AV_PIX_FMT_CUDA, kept.tag
        return self.verdict(Status.DONE)

    cdef int end_run(self) except -1 nogil:
        return self.slots.unmap()
