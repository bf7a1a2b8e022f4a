"""The pictures in an NVDEC session that a lane may still want.

The parser hands out slots with no regard for what we have read. A picture that matters is
therefore copied out before its slot is decoded into again. Others are never mapped.
"""

from libc.string cimport memset

from pydecode._ext.cuda cimport abi
from pydecode._ext.cuda.driver cimport check, cu, name_error, nv
from pydecode._ext.cuda.session cimport OUTPUTS
from pydecode._ext.cuda.surface cimport kernel_plane
from pydecode._ext.interfaces cimport Interest
from pydecode._ext.platform cimport sleep_microseconds

from pydecode._ext.cuda.driver import CudaError


cdef enum:
    # Mapping waits for the picture, so this many later ones are queued first to occupy the engine.
    LAG = 2
    # A status is waited for this many times this many microseconds.
    POLLS = 200
    POLL_INTERVAL = 500

# It is the driver's way, and finding out takes all the polls, so one lane does that for all.
cdef bint asks_of_unmapped = True


cdef size_t plane_bytes(const Kept* kept) noexcept nogil:
    return <size_t>kept.pitch * (kept.geometry.coded_height + 1 & -2)


cdef class Surfaces:
    def __cinit__(self, Queue queue not None, allocate):
        self.queue, self.allocate = queue, allocate
        self.copies = {}
        self.forget()

    cdef int fail(self, const char* what, int code) except -1 with gil:
        """Note what is wrong with the run. Only a lack of memory is an exception."""
        if code == abi.CU_OUT_OF_MEMORY:
            check(code, "decode")
        if not self.failed:
            self.failed = True
            self.failure = what.decode() + (f" ({name_error(code)})" if code else "")
        return 0

    cdef Session replace_session(self, Session session):
        """Return the old one. Kept pictures outlive it."""
        cdef Session old = self.session
        for slot in range(self.count):
            self.vacate(slot)
        self.unmap()
        self.session, self.count = session, 0
        if session is not None:
            self.count = session.shape.slots
            self.has_status = session.shape.kind.codec in ("h264", "hevc")
        return old

    cdef int forget(self) except -1:
        for i in range(MAX_KEPT):
            self.kept[i].tag, self.kept[i].room = -1, 0
        memset(self.unchecked, 0, sizeof(self.unchecked))
        self.unmap()
        self.copies.clear()
        self.failed, self.failure = False, ""
        return 0

    cdef int decode(self, nv_picture* picture, bint watched) except -1 nogil:
        """The slot must be vacant. With `watched`, damage to the picture fails the run."""
        if self.busy_slots >> picture.slot & 1:
            self.unmap()
        cdef int code = nv.decode(self.session.handle, picture)
        if code:
            return self.fail("NVDEC refused a picture", code)
        self.submitted += 1
        self.unchecked[picture.slot] = self.submitted if watched and self.has_status else 0
        return 0

    cdef void keep(self, int64_t tag, int slot, const Geometry* geometry) noexcept nogil:
        # No valid stream reorders more pictures than fit. One that is left out is read again.
        cdef Kept* kept
        for i in range(MAX_KEPT):
            kept = &self.kept[i]
            if kept.tag < 0:
                kept.tag, kept.slot, kept.serial = tag, slot, self.submitted
                kept.announced, kept.geometry = False, geometry[0]
                return

    cdef int vacate(self, int slot) except -1 nogil:
        cdef Kept passing
        if not 0 <= slot < self.count:
            return self.fail("NVDEC's parser named a surface that does not exist", 0)
        for i in range(MAX_KEPT):
            if self.kept[i].tag >= 0 and self.kept[i].slot == slot:
                self.copy_out(&self.kept[i])
        if (
            self.unchecked[slot] and not self.failed
            and self.read_status(slot) == abi.NV_PICTURE_BUSY
        ):
            # Mapping is the only way to wait for a picture.
            passing.slot = slot
            self.attach(&passing)
            self.mapped = NULL
            return self.check_status(slot, True)
        return self.check_status(slot, False)

    cdef int copy_out(self, Kept* kept) except -1 nogil:
        cdef size_t size
        self.map(kept)
        if self.failed:
            kept.tag = -1
            return self.unmap()
        size = plane_bytes(kept) * 3 >> kept.geometry.source.chroma_shift_y
        if kept.room < size:
            self.make_room(kept, size)
        self.queue.finish(
            cu.copy(kept.copy, self.mapped_at, size, self.queue.handle), "set a picture aside"
        )
        kept.slot = -1
        return self.unmap()

    cdef int make_room(self, Kept* kept, size_t size) except -1 with gil:
        memory = self.copies[kept - &self.kept[0]] = self.allocate(size)
        kept.copy, kept.room = memory.address, size
        return 0

    cdef int read_status(self, int slot) except -1 nogil:
        cdef abi.nv_status status
        memset(&status, 0, sizeof(status))
        cdef int code = nv.get_status(self.session.handle, slot, &status)
        # NVIDIA's own decoder too goes on without a status.
        return 0 if code else max(status.status, 0)

    cdef int check_status(self, int slot, bint is_mapped) except -1 nogil:
        """Wait for the verdict on a watched picture, which the slot's next one would erase."""
        global asks_of_unmapped
        cdef int status, polls = 0
        if not self.unchecked[slot] or self.failed:
            return 0
        self.unchecked[slot] = 0
        status = self.read_status(slot)
        while status == abi.NV_PICTURE_BUSY and (is_mapped or asks_of_unmapped):
            if polls == POLLS and is_mapped:
                return self.fail("NVDEC did not finish a picture", 0)
            # A later picture is done, so this driver keeps no status for those never mapped.
            asks_of_unmapped &= polls < POLLS
            if polls:
                sleep_microseconds(POLL_INTERVAL)
            else:
                self.queue.finish(0, "wait for a picture")
            status, polls = self.read_status(slot), polls + 1
        if status in (abi.NV_PICTURE_BROKEN, abi.NV_PICTURE_CONCEALED):
            self.fail("NVDEC found a damaged picture", 0)
        return 0

    cdef void prune(self, const Audience* audience) noexcept nogil:
        for i in range(MAX_KEPT):
            if self.kept[i].tag >= 0:
                if audience.interest(audience.lane, self.kept[i].tag) < Interest.WANTED:
                    self.kept[i].tag = -1

    cdef Kept* next_due(self, const Audience* audience, bint at_end) noexcept nogil:
        """Return the wanted picture that was decoded first, if it is time to wait for it."""
        cdef Kept* first = NULL
        cdef Kept* kept
        cdef int ready = 0
        for i in range(MAX_KEPT):
            kept = &self.kept[i]
            if kept.tag >= 0 and not kept.announced:
                if audience.interest(audience.lane, kept.tag) == Interest.WANTED:
                    ready += 1
                    if not first or kept.serial < first.serial:
                        first = kept
        if not first or at_end or ready == audience.missing[0] or first.slot < 0:
            return first
        return first if self.submitted - first.serial >= LAG else NULL

    cdef int attach(self, Kept* kept) except -1 nogil:
        cdef abi.nv_map_options options
        cdef int code
        memset(&options, 0, sizeof(options))
        if self.output_count == OUTPUTS:
            self.unmap()
        self.mapped = NULL
        # Mapping queues a copy. On the kernel's stream, it is sure to come first.
        options.progressive, options.stream = 1, self.queue.handle
        code = nv.map(self.session.handle, kept.slot, &self.mapped_at, &kept.pitch, &options)
        if code:
            return self.fail("NVDEC could not map a picture", code)
        self.mapped, self.outputs[self.output_count] = kept, self.mapped_at
        self.output_count += 1
        self.busy_slots |= 1ULL << kept.slot
        return 0

    cdef int map(self, Kept* kept) except -1 nogil:
        cdef int slot
        if kept.slot < 0 or kept == self.mapped:
            return 0
        self.attach(kept)
        self.check_status(kept.slot, True)
        # The engine works in order, so all that the picture depends on is done before it.
        for slot in range(self.count):
            if self.unchecked[slot] <= kept.serial:
                self.check_status(slot, False)
        return 0

    cdef int unmap(self) except -1 nogil:
        """Wait once for all the pictures that are mapped, and let go of them."""
        cdef int code, count = self.output_count, other
        if not count:
            return 0
        self.mapped, self.output_count, self.busy_slots = NULL, 0, 0
        code = cu.finish_stream(self.queue.handle)
        for i in range(count):
            other = nv.unmap(self.session.handle, self.outputs[i])
            code = code or other
        return check(code, "release a decoded picture")

    cdef int describe(self, int64_t tag, Surface* surface) except -1 nogil:
        """The addresses hold for work on the queue, until `unmap`."""
        cdef Kept* kept = NULL
        for i in range(MAX_KEPT):
            if self.kept[i].tag == tag:
                kept = &self.kept[i]
        if kept:
            self.map(kept)
        if not kept or self.failed:
            with gil:
                raise CudaError(self.failure or f"the picture of packet {tag} has left the GPU")

        cdef const Geometry* geometry = &kept.geometry
        cdef cu_address base = kept.copy if kept.slot < 0 else self.mapped_at
        cdef size_t plane = plane_bytes(kept), pitch = kept.pitch
        cdef int size = 2 if geometry.source.depth > 8 else 1
        cdef cu_address at = base + geometry.top * pitch + geometry.left * size
        surface.source = geometry.source
        surface.planes[0] = kernel_plane(at, kept.pitch, size)
        if geometry.source.chroma_shift_y:
            at = base + plane + geometry.top // 2 * pitch + geometry.left // 2 * 2 * size
            surface.planes[1] = kernel_plane(at, kept.pitch, 2 * size)
            surface.planes[2] = kernel_plane(at + size, kept.pitch, 2 * size)
        else:
            surface.planes[1] = kernel_plane(at + plane, kept.pitch, size)
            surface.planes[2] = kernel_plane(at + 2 * plane, kept.pitch, size)
        return 0
