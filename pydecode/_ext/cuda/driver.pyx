"""NVIDIA's libraries, loaded on first use, and one owner for each kind of CUDA handle."""

cimport cython
from libc.stdint cimport uint8_t, uintptr_t

from pydecode._ext.cuda cimport abi
from pydecode._ext.platform cimport (
    CUDA_LIBRARY,
    CUVID_LIBRARY,
    find_symbol,
    library_error,
    library_holding,
    load_library,
    process_id,
)

import atexit
import os


cdef extern from *:
    """static _Thread_local int context_depth, outer_capture_mode;"""
    int context_depth, outer_capture_mode


cdef enum:
    # The driver takes the nearest that it has. Else each wait queues behind training's kernels.
    HIGHEST_PRIORITY = -100
    MAX_SPARE_STREAMS = 64

FORK_CURE = (
    "CUDA cannot be used in a process that was forked after its parent used CUDA; start workers"
    " with the 'spawn' method, as in DataLoader(multiprocessing_context='spawn'), or use threads"
)
DRIVER_CURE = (
    "install NVIDIA's driver, release 520 or later, or start the container with --gpus all"
)
NVDEC_CURE = (
    "it comes with NVIDIA's driver (Debian: libnvcuvid1; Ubuntu: libnvidia-decode-<release>), and"
    " a container gets it only with NVIDIA_DRIVER_CAPABILITIES=compute,utility,video, which on"
    " Kubernetes belongs in the pod spec"
)
CURES = {
    <int>abi.CU_OUT_OF_MEMORY: "read fewer or smaller frames at a time, or free GPU memory",
    <int>abi.CU_NOT_INITIALISED: FORK_CURE,
    <int>abi.CU_STUB_LIBRARY: "take the CUDA toolkit's stubs folder out of LD_LIBRARY_PATH",
    <int>abi.CU_NO_DEVICE: "no GPU is visible; check nvidia-smi and CUDA_VISIBLE_DEVICES",
    <int>abi.CU_JIT_MISSING: "install the driver's libnvidia-ptxjitcompiler.so.1",
    <int>abi.CU_PTX_TOO_NEW: "update NVIDIA's driver to release 520 or later",
    <int>abi.CU_JIT_DISABLED: "unset CUDA_DISABLE_PTX_JIT",
    <int>abi.CU_DRIVER_MISMATCH: "the driver's libraries and kernel module differ; reboot",
}

# The process that initialised CUDA, or 0.
cdef int owner = 0
cdef bint exiting = False


class CudaError(Exception):
    """The text is the cause and the cure; callers add the file's name."""


class CudaMemoryError(CudaError):
    pass


cdef str name_error(int code):
    cdef const char* name = NULL
    cu.error_name(code, &name)
    return name.decode() if name else f"CUDA error {code}"


cdef int complain(int code, const char* action) except -1 with gil:
    """Apart from `check`, which these variables would make take the GIL on every return."""
    cure = f": {CURES[code]}" if code in CURES else ""
    kind = CudaMemoryError if code == abi.CU_OUT_OF_MEMORY else CudaError
    raise kind(f"cannot {action.decode()} ({name_error(code)}){cure}")


cdef int check(int code, const char* action) except -1 nogil:
    return complain(code, action) if code else 0


cdef int refuse_fork() except -1 nogil:
    if owner and owner != process_id():
        with gil:
            raise CudaError(FORK_CURE)
    return 0


cdef int load(str library, const char* const* symbols, void** table, str cure) except -1:
    cdef void* handle = load_library(library.encode())
    cdef int i = 0
    if not handle:
        cause = library_error().decode("utf-8", "replace")
        raise CudaError(f"cannot load {library} ({cause}): {cure}")
    while symbols[i]:
        table[i] = find_symbol(handle, symbols[i])
        if not table[i]:
            raise CudaError(
                f"{library} lacks {symbols[i].decode()}: {CURES[<int>abi.CU_PTX_TOO_NEW]}"
            )
        i += 1
    return 0


def start_cuda():
    """Return the CUDA version that the driver supports, as in 12040, and the number of GPUs."""
    global owner
    cdef int code, version = 0, count = 0
    refuse_fork()
    if not owner:
        load(CUDA_LIBRARY.decode(), abi.cu_symbols, <void**>&cu, DRIVER_CURE)
        with nogil:
            code = cu.init(0)
        check(code, "start CUDA")
        owner = process_id()
    check(cu.version(&version), "read the driver's version")
    check(cu.count_devices(&count), "count the GPUs")
    return version, count


def driver_path():
    """The real path of the driver's library. It has the release, which no function tells."""
    cdef const char* path = library_holding(<void*>cu.init)
    return os.path.realpath(os.fsdecode(<bytes>path)) if path else ""


def load_nvdec():
    if not nv.unmap:
        load(CUVID_LIBRARY.decode(), abi.nv_symbols, <void**>&nv, NVDEC_CURE)


@atexit.register
def _stop_freeing():
    # The driver may shut down before our destructors run, and frees everything anyway.
    global exiting
    exiting = True


cdef class Context:
    """A GPU's primary context, which torch uses too. It is kept until the process ends."""

    def __cinit__(self, int ordinal):
        cdef char name[256]
        cdef int device, code
        count = start_cuda()[1]
        if not 0 <= ordinal < count:
            raise CudaError(
                f"there is no GPU {ordinal}: this process sees {count}, numbered from 0;"
                " check nvidia-smi and CUDA_VISIBLE_DEVICES"
            )
        check(cu.get_device(&device, ordinal), "find the GPU")
        check(cu.device_name(name, sizeof(name), device), "read the GPU's name")
        with nogil:
            code = cu.retain_context(&self.handle, device)
        check(code, "open the GPU")
        self.ordinal, self.name = ordinal, name.decode("utf-8", "replace")
        self.spare_streams = []

    def drop_spare_streams(self):
        while self.spare_streams and self.enter_to_free():
            cu.destroy_stream(<cu_handle><uintptr_t>self.spare_streams.pop())
            self.leave()

    cdef int push(self) noexcept nogil:
        global context_depth, outer_capture_mode
        cdef int code = cu.push_context(self.handle)
        if not code:
            context_depth += 1
            # Otherwise our allocations and waits spoil a graph that another thread is capturing.
            if context_depth == 1:
                outer_capture_mode = abi.CU_RELAXED_CAPTURE
                cu.exchange_capture_mode(&outer_capture_mode)
        return code

    cdef int enter(self) except -1 nogil:
        refuse_fork()
        return check(self.push(), "switch to the GPU")

    cdef bint enter_to_free(self) noexcept nogil:
        """For destructors. If this returns false, they leave their handles alone."""
        return not exiting and owner == process_id() and self.push() == 0

    cdef void leave(self) noexcept nogil:
        global context_depth
        cdef cu_handle popped
        context_depth -= 1
        if not context_depth:
            cu.exchange_capture_mode(&outer_capture_mode)
        cu.pop_context(&popped)

    def __enter__(self):
        self.enter()

    def __exit__(self, kind, error, traceback):
        self.leave()

    def finish(self):
        """Wait for all work on this GPU, that of other libraries included."""
        cdef int code
        with self, nogil:
            code = cu.finish_context()
        check(code, "wait for the GPU")

    def free_bytes(self):
        cdef size_t available = 0, total = 0
        with self:
            check(cu.memory_info(&available, &total), "measure the GPU's memory")
        return available

    def holds(self, cu_address address):
        cdef int ordinal = -1
        with self:
            cu.pointer_attribute(&ordinal, abi.CU_POINTER_DEVICE, address)
        return ordinal == self.ordinal

    def load_kernel(self, bytes ptx not None, bytes name not None):
        """Return the function's handle. Its module stays loaded."""
        cdef const char* image = ptx
        cdef cu_handle module, function
        cdef int code
        with self:
            with nogil:
                code = cu.load_module(&module, image)
            check(code, "load the conversion kernel")
            check(cu.get_function(&function, module, name), "find the conversion kernel")
        return <uintptr_t>function


@cython.no_gc_clear
cdef class Allocation:
    def __cinit__(self, Context context not None, size_t size):
        cdef cu_address address = 0
        cdef int code
        self.context = context
        with context, nogil:
            code = cu.allocate(&address, size)
        check(code, f"allocate {size:,} bytes on the GPU".encode())
        self.address, self.size = address, size

    def __dealloc__(self):
        if self.address:
            with nogil:
                if self.context.enter_to_free():
                    if self.shared:
                        cu.finish_context()
                    cu.free(self.address)
                    self.context.leave()


@cython.no_gc_clear
cdef class Event:
    """A point in another library's stream. Until it is recorded, waiting for it costs nothing."""

    def __cinit__(self, Context context not None):
        self.context = context
        with context:
            check(cu.create_event(&self.handle, abi.CU_UNTIMED_EVENT), "create an event")

    def __dealloc__(self):
        if self.handle and self.context.enter_to_free():
            cu.destroy_event(self.handle)
            self.context.leave()

    def record(self, uintptr_t stream):
        with self.context:
            check(cu.record_event(self.handle, <cu_handle>stream), "record an event")


@cython.no_gc_clear
cdef class Queue:
    """A CUDA stream that does not wait for the default one. Copies are complete on return."""

    def __cinit__(self, Context context not None):
        cdef cu_handle handle = NULL
        cdef int code
        self.context = context
        refuse_fork()
        if context.spare_streams:
            self.handle = <cu_handle><uintptr_t>context.spare_streams.pop()
            return
        with context, nogil:
            code = cu.create_stream(&handle, abi.CU_INDEPENDENT_STREAM, HIGHEST_PRIORITY)
        check(code, "create a stream")
        self.handle = handle

    def __dealloc__(self):
        # The garbage collector may have emptied the context already.
        cdef list spares = self.context.spare_streams if self.handle else None
        if spares is not None and len(spares) < MAX_SPARE_STREAMS:
            spares.append(<uintptr_t>self.handle)
        elif self.handle and self.context.enter_to_free():
            cu.destroy_stream(self.handle)
            self.context.leave()

    cdef int finish(self, int code, const char* action) except -1 nogil:
        """Wait even if queueing failed with `code`: no work may outlive the memory it uses."""
        cdef int waited = cu.finish_stream(self.handle)
        return check(code or waited, action)

    @property
    def stream(self):
        return <uintptr_t>self.handle

    def wait_for(self, Event event not None):
        with self.context:
            check(cu.wait_for_event(self.handle, event.handle, 0), "wait for an event")

    @cython.boundscheck(False)
    def upload(self, cu_address target, const uint8_t[::1] source not None):
        cdef size_t size = source.shape[0]
        if size:
            with self.context, nogil:
                self.finish(cu.upload(target, &source[0], size, self.handle), "copy to the GPU")

    @cython.boundscheck(False)
    def download(self, uint8_t[::1] target not None, cu_address source):
        cdef size_t size = target.shape[0]
        if size:
            with self.context, nogil:
                self.finish(cu.download(&target[0], source, size, self.handle), "copy to the host")

    def copy(self, cu_address target, cu_address source, size_t size):
        if size:
            with self.context, nogil:
                self.finish(cu.copy(target, source, size, self.handle), "copy on the GPU")
