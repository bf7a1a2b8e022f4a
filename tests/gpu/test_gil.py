"""An engine stands idle whenever the thread that feeds it has to wait for the GIL."""

import subprocess

import pytest

from tests.corpus import encode, x264
from tests.gpu import standin
from tests.helpers import run_python

COUNTER = """
#include <dlfcn.h>
extern "C" {
long takings;
int PyGILState_Ensure()
{
    const int was_free = ((int (*)())dlsym(RTLD_NEXT, "PyGILState_Ensure"))();
    takings += was_free;
    return was_free;
}
}
"""
READ = """
    import ctypes, sys
    from pydecode import FrameFormat, VideoReader
    takings = ctypes.c_long.in_dll(ctypes.CDLL(sys.argv[2]), "takings")
    # The first has the checks made.
    for _ in range(2):
        reader = VideoReader(sys.argv[1], "cuda:0", format=FrameFormat(size=16))
        takings.value = 0
        reader[3::3]
    print(takings.value, reader.stats.packets, reader.stats.decoder)
"""


def test_a_run_does_not_take_the_gil_for_each_packet(tmp_path):
    counter, path = tmp_path / "counter.so", tmp_path / "one_gop.mp4"
    command = ["g++", "-shared", "-fPIC", "-o", counter, "-xc++", "-", "-ldl"]
    subprocess.run(command, input=COUNTER, text=True, check=True)
    encode(path, x264("keyint=200"), (64, 48), 200)
    variables = standin.environment() | {"LD_PRELOAD": str(counter)}
    takings, packets, decoder = run_python(READ, path, counter, env=variables).split()
    if takings == "0":
        pytest.skip("this Python has its functions in the program, where none can replace them")
    assert decoder == "nvdec"
    # Besides two at the start, there is a look for signals now and then.
    assert int(takings) < int(packets) // 4
