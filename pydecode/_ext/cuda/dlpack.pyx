"""DLPack capsules for arrays in GPU memory."""

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid, PyCapsule_New
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t
from libc.stdlib cimport calloc, free


cdef extern from "Python.h" nogil:
    int Py_IsInitialized()


cdef extern from "abi/dlpack.h" nogil:
    enum:
        DL_CUDA
        DL_SIGNED
        DL_UNSIGNED
        DL_FLOAT
        DL_COMPLEX
        DL_BOOL
        DL_IS_A_COPY

    ctypedef struct dl_tensor:
        void* data
        int32_t device_type, device_id, axes
        uint8_t kind, bits
        uint16_t lanes
        int64_t* shape
        int64_t* strides

    ctypedef struct dl_legacy:
        dl_tensor tensor
        void* owner
        void (*release)(dl_legacy*) noexcept nogil

    ctypedef struct dl_versioned:
        uint32_t major, minor
        void* owner
        void (*release)(dl_versioned*) noexcept nogil
        uint64_t flags
        dl_tensor tensor


KINDS = {
    "i": <int>DL_SIGNED,
    "u": <int>DL_UNSIGNED,
    "f": <int>DL_FLOAT,
    "c": <int>DL_COMPLEX,
    "b": <int>DL_BOOL,
}


cdef void release(void* block, void* owner) noexcept nogil:
    # Consumers call this from any thread, and may do so after the interpreter has gone.
    free(block)
    if Py_IsInitialized():
        with gil:
            Py_DECREF(<object>owner)


cdef void release_legacy(dl_legacy* block) noexcept nogil:
    release(block, block.owner)


cdef void release_versioned(dl_versioned* block) noexcept nogil:
    release(block, block.owner)


cdef void release_unconsumed(object capsule) noexcept:
    # A consumer renames the capsule when it takes over the duty to release.
    if PyCapsule_IsValid(capsule, "dltensor"):
        release_legacy(<dl_legacy*>PyCapsule_GetPointer(capsule, "dltensor"))
    elif PyCapsule_IsValid(capsule, "dltensor_versioned"):
        release_versioned(<dl_versioned*>PyCapsule_GetPointer(capsule, "dltensor_versioned"))


def make_capsule(
    owner, uintptr_t address, int device_id, dtype, tuple shape, tuple strides, bint versioned,
    bint copied,
):
    """Describe memory that lives as long as `owner`. Strides are in bytes, as NumPy's."""
    cdef int axes = len(shape), i
    cdef size_t head = sizeof(dl_versioned) if versioned else sizeof(dl_legacy)
    cdef char* block = <char*>calloc(1, head + 2 * axes * sizeof(int64_t))
    if not block:
        raise MemoryError
    cdef dl_versioned* new = <dl_versioned*>block
    cdef dl_legacy* old = <dl_legacy*>block
    cdef dl_tensor* tensor = &new.tensor if versioned else &old.tensor
    try:
        tensor.data, tensor.device_type, tensor.device_id = <void*>address, DL_CUDA, device_id
        tensor.kind = KINDS[dtype.kind]
        tensor.bits, tensor.lanes, tensor.axes = 8 * dtype.itemsize, 1, axes
        tensor.shape = <int64_t*>(block + head)
        tensor.strides = tensor.shape + axes
        for i in range(axes):
            tensor.shape[i], tensor.strides[i] = shape[i], strides[i] // dtype.itemsize
        if versioned:
            new.major, new.flags = 1, DL_IS_A_COPY if copied else 0
            new.owner, new.release = <void*>owner, release_versioned
            capsule = PyCapsule_New(block, "dltensor_versioned", release_unconsumed)
        else:
            old.owner, old.release = <void*>owner, release_legacy
            capsule = PyCapsule_New(block, "dltensor", release_unconsumed)
    except BaseException:
        free(block)
        raise
    Py_INCREF(owner)
    return capsule
