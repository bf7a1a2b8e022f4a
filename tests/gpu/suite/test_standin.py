"""The stand-in does notice mistakes. Otherwise the other tests would prove little."""

from ctypes import byref, c_size_t, c_uint64

import numpy as np
import pytest

from pydecode._devices import kernel_params
from tests.gpu.suite.helpers import open_gpu

pytestmark = pytest.mark.usefixtures("driver")


def take(breaches):
    text = breaches.read_text()
    breaches.write_text("")
    return text


def test_a_call_without_a_context(consumer, breaches):
    assert consumer.cuda.cuMemAlloc_v2(byref(c_uint64()), c_size_t(8)) != 0
    assert "no current context" in take(breaches)


def test_work_is_lazy_and_keeps_its_memory_in_use(consumer, breaches):
    address, host = consumer.allocate(8), np.zeros(8, np.uint8)
    consumer.queue_fill(address, 8, 1)
    with pytest.raises(AssertionError):
        consumer.call("cuMemFree_v2", c_uint64(address))
    assert "queued work still uses this memory" in take(breaches)
    assert not np.array_equal(consumer.read(consumer.allocate(8), 8), host)
    consumer.read(address, 9)
    assert "outside any live allocation" in take(breaches)


def test_a_kernel_that_would_read_outside_its_picture(breaches, monkeypatch):
    honest = kernel_params.filter_table

    def shifted(*arguments):
        table = honest(*arguments)
        np.frombuffer(table[0], np.int32)[0] += 1000
        return table

    monkeypatch.setattr(kernel_params, "filter_table", shifted)
    reader = open_gpu("h264_plain", width=77)
    reader[0]
    assert "the kernel: outside any live allocation" in take(breaches)
