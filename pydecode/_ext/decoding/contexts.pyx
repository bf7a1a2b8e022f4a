"""libavcodec's contexts, and the spare ones that wait for another video."""

cimport cython
from libc.errno cimport ENOMEM, ERANGE
from libc.stdint cimport INT64_MAX

from pydecode._ext.av_log cimport enter, leave, watch_decoder
from pydecode._ext.converting.scaler cimport picture_bytes
from pydecode._ext.platform cimport process_id


cdef enum:
    # For a decoder that does not ask us for its buffers: AV1's slots, and those in flight.
    USUAL_BUFFERS = 12
    # What each thread's context takes, whatever the pictures' size.
    CONTEXT_BYTES = 5 << 18
    # One for each of a large machine's threads; but few of kinds that nobody asks for.
    MAX_SPARES = 64
    MAX_OTHER_SPARES = 3

# The oldest first. Only code that keeps the GIL changes it.
cdef list spares = []
cdef size_t spare_limit = 0


cdef void note_buffer(Watch* watch, const av.AVFrame* picture) noexcept nogil:
    """FFmpeg's threads take turns to allocate."""
    cdef int i
    for i in range(watch.buffer_count):
        if watch.buffers[i] == picture.data[0]:
            return
    if watch.buffer_count < MAX_BUFFERS:
        watch.buffers[watch.buffer_count] = picture.data[0]
        watch.buffer_count += 1
    watch.picture_bytes = max(watch.picture_bytes, picture_bytes(picture))


cdef int allocate_picture(
    av.AVCodecContext* context, av.AVFrame* picture, int flags
) noexcept nogil:
    cdef Watch* watch = <Watch*>context.opaque
    if 0 < watch.most_pixels < <int64_t>context.width * context.height:
        watch.refused_width, watch.refused_height = context.width, context.height
        return av.AVERROR(ERANGE)
    cdef int code = av.avcodec_default_get_buffer2(context, picture, flags)
    if code == av.AVERROR(ENOMEM) or (
        code >= 0 and watch.coverage != NULL and not (<SliceCoverage>watch.coverage).mark(picture)
    ):
        watch.starved = True
    elif code >= 0:
        note_buffer(watch, picture)
    return code


# Freeing the decoder needs `coverage`.
@cython.no_gc
cdef class Context:
    """It is empty until `allocate`."""

    def __dealloc__(self):
        # A fork leaves the decoder's threads behind, and freeing it would wait for them forever.
        if self.pointer and self.owner == process_id():
            with nogil:
                av.avcodec_free_context(&self.pointer)
                if self.watch.coverage:
                    self.coverage.has_gaps(INT64_MAX)

    cdef int allocate(self, const av.AVCodec* codec) except -1:
        self.pointer, self.owner = av.avcodec_alloc_context3(codec), process_id()
        if not self.pointer:
            raise MemoryError
        if codec.id == av.AV_CODEC_ID_HEVC:
            self.coverage = SliceCoverage()
            self.watch.coverage = <void*>self.coverage
        watch_decoder(self.pointer, &self.watch.complaints)
        self.pointer.get_buffer2 = allocate_picture
        av.allow_callbacks_on_any_thread(self.pointer)
        return 0

    cdef void flush(self) noexcept nogil:
        enter()
        av.avcodec_flush_buffers(self.pointer)
        leave(0)
        if self.watch.coverage:
            self.coverage.has_gaps(INT64_MAX)

    cdef size_t held_bytes(self) noexcept:
        if not self.pointer:
            return 0
        cdef size_t threads = max(self.pointer.thread_count, 1)
        cdef size_t buffers = self.watch.buffer_count or USUAL_BUFFERS + 2 * threads
        # Motion vectors and the like come with each picture, and each thread has tables.
        return self.watch.picture_bytes * (3 * buffers + 2 * threads) // 2 + threads * CONTEXT_BYTES


cpdef size_t limit_spare_decoders(size_t size) except? 0:
    """Return what they take then."""
    global spare_limit, spares
    cdef list before = spares, kept = []
    cdef Context context
    cdef size_t total = 0
    cdef int others = 0
    for context in reversed(before):
        others += context.key != (<Context>before[-1]).key
        if (
            total + context.held_bytes() <= size and len(kept) < MAX_SPARES
            and others <= MAX_OTHER_SPARES and context.owner == process_id()
        ):
            total += context.held_bytes()
            kept.append(context)
    kept.reverse()
    # The others are freed only on return, since that lets go of the GIL.
    spare_limit, spares = size, kept
    return total


cdef void give_spare(Context context) noexcept:
    if context.owner == process_id() and context.held_bytes() <= spare_limit:
        spares.append(context)
        limit_spare_decoders(spare_limit)


cdef Context take_spare(tuple key):
    """One that was opened just so, and has yet to be flushed; or None."""
    for at in reversed(range(len(spares))):
        if (<Context>spares[at]).key == key and (<Context>spares[at]).owner == process_id():
            return spares.pop(at)
    return None
